// The cards of the graph. A card's size is fixed when it is made, so that selecting moves nothing.
import { button, count, fill, h, icon, number, unique } from "./dom.js";
import { CARD, cardHeight } from "./layout.js";
import { datasetIcon, glyphs, jobBadge, kindOf } from "./parts.js";
import { centredOn, hasRoom } from "./scene.js";
import { explain, flip, selecting, state, update } from "./state.js";

const TALL_ROWS = 100;
const FOLD_ROWS = 4;

/** The dataset or column that an element of the graph stands for. */
export const subjects = new WeakMap();

function selectable(item, classes, attributes, ...children) {
  const handlers = { onclick: () => update(selecting(item)), ondblclick: () => explain(item) };
  const element = button(classes, { ...handlers, ...attributes }, ...children);
  subjects.set(element, item);
  return element;
}

function rowOf(column) {
  const attributes = {
    tabindex: -1,
    title: `${column.name} ${column.type}`,
    "data-column": column.name,
  };
  return selectable(
    column,
    "row",
    attributes,
    h("span.name", column.name),
    glyphs(column),
    h("span.type", column.type.split(/[<(]/)[0]),
  );
}

function expander(card, side, scene, anchor) {
  const { dataset } = card;
  const entry = `${side}:${dataset.title}`;
  const hidden = [...dataset[side]].filter((other) => !scene.shown.has(other)).length;
  const grown = state.grown.includes(entry);
  const hasFold = scene.folds.some((fold) => fold.dataset === dataset && fold.side === side);
  if (scene.columns || !(grown || (hidden && !hasFold))) return undefined;
  const onclick = () => {
    anchor(card);
    if (grown || hasRoom(scene, hidden)) flip("grown", entry);
    else update({ ...centredOn(dataset), direction: "", depth: "1" });
  };
  const label = `${grown ? "Hide" : `Show ${number(hidden)} more`} ${side}stream of ${dataset.title}`;
  return button(
    `expander.${side}`,
    { onclick, title: label, "aria-label": label, "data-key": entry },
    grown ? "−" : `+${number(hidden)}`,
  );
}

export class Card {
  /** `anchor` is told of a card that must stay where it is through the next layout. */
  constructor(dataset, scene, rows, anchor) {
    this.dataset = dataset;
    const columns = scene.columns
      ? dataset.columns.filter((c) => scene.columns.has(c))
      : dataset.columns;
    const tall = state.tall.includes(dataset.title);
    const room = tall ? TALL_ROWS : rows;
    this.slots = columns.slice(0, columns.length === room + 1 ? room + 1 : room);
    this.rows = this.slots.map(rowOf);
    const hidden = columns.length - this.slots.length;
    const onclick = () => {
      anchor(this);
      flip("tall", dataset.title);
    };
    const text = tall
      ? `Show fewer${hidden ? ` (${number(hidden)} hidden)` : ""}`
      : count(hidden, "more column");
    this.foot =
      (hidden || tall) &&
      button("row.foot", { tabindex: -1, onclick, "data-key": `rest:${dataset.title}` }, text);
    this.height = cardHeight(this.slots.length + (this.foot ? 1 : 0));

    const jobs = unique(dataset.writes.map((write) => write.job)).filter(Boolean);
    const role = dataset.writes.length ? kindOf(dataset) : `source ${kindOf(dataset)}`;
    const below = jobs.length ? [jobBadge(jobs.at(-1)), jobs.length > 1 && `+${jobs.length - 1}`] : role;
    this.head = selectable(
      dataset,
      "card-head",
      { title: dataset.name, "data-key": dataset.title },
      h("span.card-icon", datasetIcon(dataset)),
      h(
        "span.name",
        dataset.title.split(/(?<=[./])/).map((part) => h("span", part)),
      ),
      h("span.below", below, dataset.dropped && " · dropped"),
    );
    this.element = h(
      `div.card.${kindOf(dataset)}.${dataset.writes.length ? "" : "root"}`,
      { role: "group", "aria-label": dataset.title, "data-dataset": dataset.title },
      this.head,
      this.height > CARD.head && h("div.card-rows", this.rows, this.foot),
      ["up", "down"].map((side) => expander(this, side, scene, anchor)),
    );
  }

  /** Swaps wanted columns that are out of sight for the last rows that are not wanted. */
  bringIntoView(wanted) {
    const free = [...this.slots.keys()].filter((at) => !wanted.has(this.slots[at]));
    const missing = [...wanted].filter((column) => !this.slots.includes(column));
    // The first wanted column is the selected one, which may take any row.
    if (!free.length && this.slots.length && missing[0] === [...wanted][0])
      free.push(this.slots.length - 1);
    for (const [n, at] of free.slice(Math.max(0, free.length - missing.length)).entries()) {
      const row = rowOf(missing[n]);
      this.rows[at].replaceWith(row);
      [this.slots[at], this.rows[at]] = [missing[n], row];
    }
  }

  /** The element that a column's edges end at: its row, else the row that counts the hidden ones. */
  rowFor(column) {
    return this.rows[this.slots.indexOf(column)] || this.foot || this.head;
  }

  offsetOf(column) {
    const at = this.slots.indexOf(column);
    if (!column || (at < 0 && !this.foot)) return CARD.head / 2;
    return CARD.head + CARD.pad + CARD.row * ((at < 0 ? this.slots.length : at) + 0.5);
  }
}

/** Stands for the neighbours beyond the first few, and finds one of them. */
export function foldCard({ dataset, side, rest }, scene, anchor) {
  const list = h("div.card-rows");
  const pick = (other) => {
    anchor();
    if (hasRoom(scene, 1)) flip("picked", other.title);
    else update(centredOn(other));
  };
  const draw = (query) => {
    const found = rest.filter((other) => other.title.toLowerCase().includes(query.trim().toLowerCase()));
    const rows = found
      .slice(0, FOLD_ROWS)
      .map((other) =>
        button("row", { onclick: () => pick(other) }, icon("plus"), h("span.name", other.title)),
      );
    fill(list, rows.length ? rows : h("p.empty", "No match"));
  };
  draw("");
  const title = `${number(rest.length)} more ${side}stream`;
  const box = h("input", {
    type: "search",
    placeholder: "Find one…",
    "aria-label": `${title} of ${dataset.title}`,
    oninput: (event) => draw(event.target.value),
  });
  return { element: h("div.card.fold", h("b", title), box, list) };
}
