// One box that finds datasets, columns, struct fields and code files.
import { datasets, fieldsIn, titleOf } from "./data.js";
import { byId, fill, h, icon, number } from "./dom.js";
import { codeFiles } from "./effects.js";
import { graphIsShown, showInGraph } from "./graph.js";
import { datasetIcon, kindOf, title } from "./parts.js";
import { selecting, state, update } from "./state.js";

const RESULTS = 30;

let catalogue;

/** A dataset is also found by the jobs that write it. */
const wordsOf = ({ name, writes }) => [name, ...writes.map(({ job }) => job)].join(" ").toLowerCase();

function buildCatalogue() {
  const entries = [];
  const add = (name, context, item) => entries.push({ name, item, own: name.toLowerCase(), context });
  const mostReadFirst = datasets.toSorted((a, b) => b.down.size - a.down.size);
  for (const dataset of mostReadFirst) add(dataset.title, wordsOf(dataset), dataset);
  for (const dataset of mostReadFirst) {
    const [context, fields] = [`${dataset.title} ${dataset.name}`.toLowerCase(), [...dataset.columns]];
    for (const field of fields) {
      add(field.name, context, field);
      if (field.inner.length) fields.push(...fieldsIn(field));
    }
  }
  for (const file of codeFiles().keys()) add(file, "", file);
  return entries;
}

/** Every word must occur. Whole names come first, then names that start so, then the rest. */
function find(query) {
  catalogue ??= buildCatalogue();
  const text = query.toLowerCase().replaceAll("`", "").trim();
  const words = text.split(/[\s./]+/).filter(Boolean);
  if (!words.length) return [];
  const last = words.at(-1);
  const ranks = [[], [], [], [], []];
  for (const entry of catalogue) {
    const { own, context } = entry;
    if (!words.every((word) => own.includes(word) || context.includes(word))) continue;
    const isNamed = own === text || own === last || own.endsWith(`.${last}`);
    if (isNamed)
      ranks[
        `.${entry.item.dataset ? titleOf(entry.item).toLowerCase() : own}`.endsWith(`.${text}`) ? 0 : 1
      ].push(entry);
    else if (own.includes(last)) ranks[own.startsWith(last) ? 2 : 3].push(entry);
    else if (!entry.item.dataset || words.some((word) => own.includes(word))) ranks[4].push(entry);
  }
  return ranks.flat();
}

function visit(item) {
  if (typeof item === "string") return update({ view: "code", file: item, line: "", step: "" });
  const changes = { ...selecting(item), columns: [], sources: [], way: "" };
  if (graphIsShown()) showInGraph(changes);
  else update({ ...changes, view: ["impact", "code"].includes(state.view) ? state.view : "details" });
}

function describe(item) {
  if (typeof item === "string") return [icon("code"), "code"];
  return item.dataset ? [icon("column"), item.dataset.title] : [datasetIcon(item), kindOf(item)];
}

export function startSearch() {
  const [box, list, foot] = ["search", "results", "results-foot"].map(byId);
  let found = [];
  let active = 0;

  const show = (open) => {
    list.parentElement.hidden = !open;
    box.setAttribute("aria-expanded", open);
    if (!open) box.removeAttribute("aria-activedescendant");
  };
  const highlight = (at) => {
    active = (at + found.length) % found.length;
    for (const [n, option] of [...list.children].entries())
      option.setAttribute("aria-selected", n === active);
    box.setAttribute("aria-activedescendant", `result-${active}`);
    list.children[active].scrollIntoView({ block: "nearest" });
  };
  const pick = (at) => {
    box.value = "";
    byId("main").focus();
    visit(found[at].item);
  };
  const draw = () => {
    const all = find(box.value);
    found = all.slice(0, RESULTS);
    const options = found.map(({ name, item }, at) => {
      const [glyph, context] = describe(item);
      return h(
        "li",
        { id: `result-${at}`, role: "option", onclick: () => pick(at) },
        glyph,
        title(name),
        h("span.type", context),
      );
    });
    fill(list, options);
    const more = all.length > RESULTS ? `First ${RESULTS} of ${number(all.length)} · ` : "";
    foot.textContent = found.length ? `${more}↑ ↓ to move, Enter to open` : "Nothing has that name.";
    show(Boolean(box.value.trim()));
    if (found.length) highlight(0);
  };

  box.addEventListener("input", draw);
  box.addEventListener("focus", draw);
  box.addEventListener("blur", () => show(false));
  list.addEventListener("mousedown", (event) => event.preventDefault());
  box.addEventListener("keydown", (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move && found.length) highlight(active + move);
    else if (event.key === "Enter" && found.length) pick(active);
    else if (event.key === "Escape") byId("main").focus();
    else return;
    event.preventDefault();
  });
}
