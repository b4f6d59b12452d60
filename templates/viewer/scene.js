// Which datasets the graph shows. It is always a small neighbourhood, however large the report.
import { columnOfKey, datasetNamed, datasets } from "./data.js";
import { state } from "./state.js";
import { closure, downstream, upstream } from "./trace.js";

const WHOLE_GRAPH = 40;
const FAN_OUT = 8;
const MOST_CARDS = 60;
const UNASKED_CARDS = 48; // leaves room to expand

export const isLarge = datasets.length > WHOLE_GRAPH;

const links = ({ up, down }) => Math.min(up.size, FAN_OUT / 2) + Math.min(down.size, FAN_OUT / 2);
const hub = datasets.reduce((best, each) => (links(each) > links(best) ? each : best), datasets[0]);

export const focused = () => datasetNamed(state.focus) ?? (isLarge ? hub : undefined);

export const defaultFocus = () => datasetNamed(state.dataset) ?? focused() ?? hub;

export const depthShown = () => (state.only ? "all" : state.depth || (isLarge ? "1" : "all"));

const sidesShown = () => (["up", "down"].includes(state.direction) ? [state.direction] : ["up", "down"]);

/** The inputs on the way into and out of some columns, and the conditions of the writes on it. */
export function pathOf(columns) {
  const before = upstream(columns.flatMap((column) => column.cells));
  const writes = new Set([...before.cells].map((cell) => cell.write));
  const conditions = state.rows ? [...writes].flatMap((write) => write.conditions) : [];
  return {
    up: [...before.inputs.keys(), ...conditions.flatMap((condition) => condition.inputs)],
    down: [...downstream(columns).keys()].filter((input) => state.rows || input.owner.column),
  };
}

function pathScene(column) {
  const path = pathOf([column]);
  const inputs = sidesShown().flatMap((side) => path[side]);
  const next = new Map();
  for (const { read, owner } of inputs) {
    for (const [a, b] of [
      [read.dataset, owner.write.dataset],
      [owner.write.dataset, read.dataset],
    ]) {
      next.set(a, (next.get(a) ?? new Set()).add(b));
    }
  }
  const nearest = [...closure([column.dataset], (dataset) => next.get(dataset) ?? []).keys()];
  const columns = new Set([column, ...inputs.flatMap((input) => [input.column, input.owner.column])]);
  const joins = (from, to) => next.get(from)?.has(to);
  return { shown: new Set(nearest.slice(0, MOST_CARDS)), folds: [], columns, joins };
}

function neighbourhood(focus) {
  const shown = new Set([focus, ...state.picked.flatMap((title) => datasetNamed(title) ?? [])]);
  const crowded = [];
  const open = (dataset, side, limit) => {
    const fresh = [...dataset[side]].filter(
      (other) => !shown.has(other) || state.picked.includes(other.title),
    );
    const taken = fresh.slice(0, FAN_OUT);
    if (shown.size + taken.length > limit) return [];
    for (const other of taken) shown.add(other);
    if (fresh.length > FAN_OUT) crowded.push([dataset, side]);
    return taken;
  };
  const depth = Number(depthShown()) || Infinity;
  const queue = sidesShown().map((side) => [focus, side, 0]);
  for (const [dataset, side, distance] of queue) {
    if (distance < depth)
      for (const other of open(dataset, side, UNASKED_CARDS)) queue.push([other, side, distance + 1]);
  }
  for (const entry of state.grown) {
    const [side, title] = entry.split(/:(.*)/s);
    const dataset = datasetNamed(title);
    if (shown.has(dataset) && ["up", "down"].includes(side)) open(dataset, side, MOST_CARDS);
  }
  const folds = crowded.map(([dataset, side]) => ({
    dataset,
    side,
    rest: [...dataset[side]].filter((d) => !shown.has(d)),
  }));
  return { shown, folds: folds.filter((fold) => fold.rest.length) };
}

export function currentScene() {
  const [only, focus] = [columnOfKey(state.only), focused()];
  if (only) return pathScene(only);
  return focus ? neighbourhood(focus) : { shown: new Set(datasets), folds: [] };
}

export const hasRoom = (scene, extra) => scene.shown.size + Math.min(extra, FAN_OUT) <= MOST_CARDS;

export const centredOn = (dataset) => ({ focus: dataset?.title ?? "", only: "", grown: [], picked: [] });
