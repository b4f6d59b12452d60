// What is on screen, as plain strings that live in the address bar.
import { columnNamed, columnOfKey, datasetNamed } from "./data.js";

const TEXTS = [
  ...["view", "dataset", "column", "write", "from", "fromColumn"], // the selection
  ...["focus", "direction", "depth", "only", "rows"], // the graph
  ...["unread", "way", "hops", "file", "line"],
];
const LISTS = ["sources", "columns", "grown", "picked", "tall"];

export const state = {};
const listeners = [];

export const wideScreen = matchMedia("(min-width: 1600px)");

function readAddress() {
  const found = new URLSearchParams(location.hash.slice(1));
  for (const key of TEXTS) state[key] = found.get(key) ?? "";
  for (const key of LISTS) state[key] = found.getAll(key);
}

function writeAddress(method) {
  const pairs = Object.entries(state).flatMap(([key, value]) => [value].flat().map((one) => [key, one]));
  const hash = new URLSearchParams(pairs.filter(([, value]) => value));
  try {
    if (`${hash}` !== location.hash.slice(1)) history[method](null, "", `#${hash}`);
  } catch {
    // A notebook's frame may have no address of its own.
  }
}

export function redraw() {
  for (const listener of listeners) listener();
}

export function update(changes, method = "pushState") {
  Object.assign(state, changes);
  writeAddress(method);
  redraw();
}

/** Calls `draw` whenever what `depends` returns has changed. */
export function watch(depends, draw) {
  let last;
  listeners.push(() => {
    const now = JSON.stringify(depends());
    if (now === last) return;
    last = now;
    draw();
  });
}

export function flip(key, item) {
  const rest = state[key].filter((other) => other !== item);
  update({ [key]: rest.length < state[key].length ? rest : [...rest, item] });
}

export const selectionKey = () => [
  state.dataset,
  state.column,
  state.write,
  state.from,
  state.fromColumn,
];

/** The selected dataset and column and, for an edge, those that it starts from. */
export const selection = () => ({
  dataset: datasetNamed(state.dataset),
  column: columnNamed(state.dataset, state.column),
  from: datasetNamed(state.from),
  fromColumn: columnNamed(state.from, state.fromColumn),
});

/** The changes that select a dataset, a column, or the edge to it from another. */
export function selecting(to, from) {
  const names = (item) => (item?.dataset ? [item.dataset.title, item.name] : [item?.title ?? "", ""]);
  const [dataset, column] = names(to);
  const [fromDataset, fromColumn] = names(from);
  return { dataset, column, write: "", from: fromDataset, fromColumn };
}

export const explain = (to, from) => update({ ...selecting(to, from), view: "details" });

export const chosenColumns = () => state.columns.flatMap((key) => columnOfKey(key) ?? []);

export const chosenSources = () => state.sources.flatMap((title) => datasetNamed(title) ?? []);

readAddress();
addEventListener("popstate", () => {
  readAddress();
  redraw();
});
wideScreen.addEventListener("change", redraw);
