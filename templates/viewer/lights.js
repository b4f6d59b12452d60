// Lights a column's path on the cards that are already drawn.
import { byId, fill, grouped, h } from "./dom.js";
import { route } from "./layout.js";
import { pathOf } from "./scene.js";
import { chosenColumns, selecting, selection, state, update } from "./state.js";

const MOST_WIRES = 600;

let lit = [];

function mark(element, ...classes) {
  element.classList.add(...classes);
  lit.push([element, classes]);
}

export function wire(classes, path, to, from) {
  const name = (item) => (item.dataset ? `${item.dataset.title}.${item.name}` : item.title);
  const attributes = {
    "data-edge": `${name(from)} → ${name(to)}`,
    onclick: () => update(selecting(to, from)),
  };
  return h(`g.edge.${classes}`, attributes, h("path.reach", { d: path }), h("path.line", { d: path }));
}

/** The columns whose path is lit while the pointer previews none. */
export function pinnedColumns() {
  const { column, fromColumn } = selection();
  return column || fromColumn ? [column ?? fromColumn] : chosenColumns();
}

function drawWires(picture, path) {
  const { dataset, column, fromColumn } = selection();
  const wires = new Map();
  for (const [side, inputs] of Object.entries(path)) {
    for (const { column: from, owner } of inputs) {
      const edge = picture.edges.get(from.dataset)?.get(owner.write.dataset);
      if (!edge || wires.size >= MOST_WIRES) continue;
      const line = route(edge, edge.from.offsetOf(from), edge.to.offsetOf(owner.column));
      const to = owner.column ?? owner.write.dataset;
      const chosen = from === fromColumn && to === (column ?? dataset);
      const classes = `wire.${side}.${owner.column ? "" : "dashed"}.${chosen ? "chosen" : ""}`;
      if (chosen || !wires.has(line)) wires.set(line, wire(classes, line, to, from));
    }
  }
  fill(byId("wires"), [...wires.values()]);
}

/** With nothing lit, the dashed layer shows every condition on the canvas. */
function allConditions(picture) {
  const writes = state.rows ? [...picture.cards.keys()].flatMap((dataset) => dataset.writes) : [];
  return { plain: writes.flatMap((write) => write.conditions.flatMap((condition) => condition.inputs)) };
}

/** Lights the path of `preview`, or else of the selection. Returns how many datasets on it are not drawn. */
export function light(picture, preview) {
  for (const [element, classes] of lit) element.classList.remove(...classes);
  lit = [];
  const columns = preview ? [preview] : pinnedColumns();
  const path = columns.length ? pathOf(columns) : allConditions(picture);
  const tones = new Map(columns.map((column) => [column, "start"]));
  const keys = [];
  const touched = new Set(columns.map((column) => column.dataset));
  for (const [side, inputs] of Object.entries(path)) {
    for (const { column, owner } of inputs) {
      for (const each of owner.column ? [column, owner.column] : [])
        if (!tones.has(each)) tones.set(each, side);
      if (!owner.column) keys.push(column);
      touched.add(column.dataset).add(owner.write.dataset);
    }
  }
  for (const key of keys) if (!tones.has(key)) tones.set(key, "plain");
  const byDataset = grouped(tones.keys(), (column) => column.dataset);
  for (const [dataset, card] of picture.cards) {
    const own = byDataset.get(dataset) ?? [];
    if (!preview && columns.length && own.length) card.bringIntoView(new Set(own));
    for (const column of own) mark(card.rowFor(column), "lit", tones.get(column));
    if (columns.length && !touched.has(dataset)) mark(card.element, "aside");
  }
  if (columns.length) mark(byId("world"), "tracing");
  drawWires(picture, path);

  const { dataset, column, from, fromColumn } = selection();
  const card = picture.cards.get(dataset);
  if (card && column) mark(card.rowFor(column), "chosen");
  else if (card && !from) mark(card.element, "chosen");
  for (const [source, ends] of fromColumn || column ? [] : picture.edges) {
    for (const [target, edge] of ends) {
      if (from ? source === from && target === dataset : source === dataset || target === dataset)
        mark(edge.element, "chosen");
    }
  }
  return columns.length ? [...touched].filter((each) => !picture.cards.has(each)).length : 0;
}
