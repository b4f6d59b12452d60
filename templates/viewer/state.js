// What is on screen, as plain strings that live in the address bar.
import { keyOf, namesOf, subjectNamed, subjectOfKey } from "./data.js";
import { noteWork } from "./memory.js";

const TEXTS = [
  ...["view", "dataset", "column", "write", "from", "to"], // the selection
  ...["group", "rows", "zoom"], // the graph
  ...["unread", "way", "sort", "file", "line", "step"],
];
const LISTS = ["field", "sources", "columns", "open", "shown", "tall"];

export const state = {};
const listeners = [];

/** Earlier states, where the page has no address of its own to keep them in: in a notebook's frame. */
export const earlierStates = [];

export const wideScreen = matchMedia("(min-width: 1600px)");

function readAddress() {
  const found = new URLSearchParams(location.hash.slice(1));
  for (const key of TEXTS) state[key] = found.get(key) ?? "";
  for (const key of LISTS) state[key] = found.getAll(key);
}

function address() {
  const pairs = Object.entries(state).flatMap(([key, value]) => [value].flat().map((one) => [key, one]));
  return `#${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}

export function redraw() {
  for (const listener of listeners) listener();
}

/** With `replaceState`, Back does not stop at the state that is left. */
export function update(changes, method = "pushState") {
  noteWork();
  const [before, left] = [address(), { ...state }];
  Object.assign(state, changes);
  if (address() !== before) {
    if (location.protocol !== "about:") history[method](null, "", address());
    else if (method === "pushState") earlierStates.push(left);
  }
  redraw();
}

/** Calls `draw` whenever what `depends` returns has changed. */
export function watch(depends, draw) {
  let last;
  listeners.push(() => {
    const now = JSON.stringify(depends());
    if (now === last) return;
    last = now;
    draw(now);
  });
}

export const flipped = (list, item) =>
  list.includes(item) ? list.filter((other) => other !== item) : [...list, item];

export const flip = (key, item, method) => update({ [key]: flipped(state[key], item) }, method);

export const selectedNames = () => [state.dataset, state.column, ...state.field].filter(Boolean);

/** The selected dataset or field. Every view is about it. */
export const selected = () => subjectNamed(selectedNames());

/** An edge of the selection's picture that is being looked at. */
export function selectedEdge() {
  const [from, to] = [state.from, state.to].map(subjectOfKey);
  return from && to && { from, to };
}

export const selectionKey = () => [selectedNames(), state.write, state.from, state.to];

/** The changes that select a subject, or nothing. Columns picked in the left pane stay while it is one of them. */
export function selecting(subject) {
  const [dataset = "", column = "", ...field] = subject ? namesOf(subject) : [];
  const keepsPicks = subject && (!subject.column || state.columns.includes(keyOf(subject)));
  const picture = { shown: [], tall: [], columns: keepsPicks ? state.columns : [] };
  return {
    dataset,
    column,
    field,
    write: "",
    from: "",
    to: "",
    file: "",
    line: "",
    step: "",
    ...picture,
  };
}

export const selectingEdge = (from, to) => ({ from: keyOf(from), to: keyOf(to) });

export const explain = (subject) => update({ ...selecting(subject), view: "details" });

/** The columns that the left pane goes by: those picked there, else the selected one. */
export function pickedColumns() {
  const picked = state.columns.map(subjectOfKey);
  return (picked.length ? picked : [selected()]).filter((subject) => subject?.column);
}

export const pickedSources = () => state.sources.flatMap((key) => subjectOfKey(key) ?? []);

readAddress();
addEventListener("popstate", () => {
  noteWork();
  readAddress();
  redraw();
});
wideScreen.addEventListener("change", redraw);
