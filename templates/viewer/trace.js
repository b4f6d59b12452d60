// What ran, followed backwards. No walk recurses, and all of them end on cycles.
// `tests/viewer/test_walks.py` holds their answers to those of Python.
import { fieldAt, NONE, report, sameName } from "./data.js";
import { remembered } from "./dom.js";

const DIRECT = ["IDENTITY", "TRANSFORMATION", "AGGREGATION"];
const DEEPEST_FIELD = 32; // Views that name one another could nest fields for ever.

export const isDirect = (subtype) => DIRECT.includes(subtype);

/** Everything that `next` leads to, the starts included, mapped to its distance. */
export function closure(starts, next) {
  const found = new Map([...starts].map((start) => [start, 0]));
  for (const [item, distance] of found) {
    for (const other of next(item)) if (!found.has(other)) found.set(other, distance + 1);
  }
  return found;
}

/** Whether one path lies within the other. */
export const overlap = (a, b) => a.every((field, at) => at >= b.length || sameName(field, b[at]));

export function chained(earlier, later) {
  if (!isDirect(later)) return later;
  return !isDirect(earlier) || DIRECT.indexOf(earlier) > DIRECT.indexOf(later) ? earlier : later;
}

/** An input that takes one field as it is. */
export const taking = (path, into = NONE) => ({ path, into, shape: "kept", subtype: "IDENTITY" });

/** What `link` stands for, given one input of the column that it reads. Mirrors `Input.through`. */
export function through(link, input) {
  if (!overlap(link.path, input.into)) return undefined;
  let into = input.into.slice(link.path.length);
  let path = [...input.path, ...(input.shape === "kept" ? link.path.slice(input.into.length) : [])];
  let shape = input.shape === "kept" ? link.shape : input.shape;
  if (into.length && link.shape === "shell") {
    if (!path.length) return undefined;
    [path, into, shape] = [path.slice(0, -into.length), [], "shell"];
  }
  return {
    read: input.read,
    column: input.column,
    name: input.name,
    path,
    into: link.shape === "kept" ? [...link.into, ...into] : link.into,
    shape,
    subtype: chained(input.subtype, link.subtype),
    masking: Boolean(link.masking || (input.masking && !link.unmasking)),
    unmasking: Boolean(link.unmasking || (input.unmasking && !link.masking)),
    possible: Boolean(link.possible || input.possible),
  };
}

export const fieldRead = ({ column, path }) => fieldAt(column, path);

/** The cells of a column, with the one for all unlisted columns of each write that has none of its own. */
export function cellsOf(column) {
  const any = column.dataset.any === column ? undefined : column.dataset.any;
  const isListed = ({ write }) => column.cells.some((cell) => cell.write === write);
  return any ? [...column.cells, ...any.cells.filter((cell) => !isListed(cell))] : column.cells;
}

export const makersOf = ({ column, read }) =>
  cellsOf(column).filter(({ write }) => read.producers.get(write)?.includes(column) === false);

/** The writes whose rows a dataset holds. If it is dropped, or a run's report has none of them, all. */
export function currentWrites({ writes, dropped }) {
  const current = writes.filter((write) => write.isCurrent);
  return current.length || (report.whole && !dropped) ? current : writes;
}

/** The cells that make a column what it is. None for a source. */
export function currentCells(column) {
  if (column.isGone) return column.cells;
  const current = currentWrites(column.dataset);
  return cellsOf(column).filter(
    ({ write, name }) => current.includes(write) && !write.lost.includes(name),
  );
}

/**
 * The visits of `query/why.py`, nearest first: each is a `cell`, the `field` of it that is asked for,
 * the link by which it is `asked`, its `inputs` as they feed that, and a `distance` in writes.
 */
export function upstream(field, cells = currentCells(field.column)) {
  const [visits, seen] = [[], new Map()];
  const queue = [[0, { ...taking(field.path), column: field.column, name: field.column.name }, cells]];
  for (const [distance, link, makers] of queue) {
    for (const cell of link.path.length < DEEPEST_FIELD ? makers.toReversed() : NONE) {
      const [ways, way] = [
        remembered(seen, cell, () => new Set()),
        `${link.shape}|${link.column.name}|${link.path.join("|")}`,
      ];
      if (ways.has(way)) continue;
      ways.add(way);
      const inputs = cell.inputs.flatMap((input) => through(link, input) ?? []);
      visits.push({ distance, cell, field: fieldRead(link), asked: link, inputs });
      for (const input of inputs) queue.push([distance + 1, input, makersOf(input)]);
    }
  }
  return visits;
}

export const writesBefore = (writes) =>
  closure(writes, (write) => write.reads.flatMap((read) => [...read.producers.keys()]));

/** The original datasets behind a write, also those that gave it only rows. */
export function rootsOf(write) {
  const reads = () => [...writesBefore([write]).keys()].flatMap((each) => each.reads);
  write.roots ??= [...new Set(reads().flatMap((read) => (read.producers.size ? [] : read.dataset)))];
  return write.roots;
}

/** The formulas behind some derivations of one write, oldest first. */
export function stepsOf(write, derivations) {
  const last = derivations.flatMap((derivation) => derivation.steps);
  const found = closure(last, (at) => write.steps[at].parents);
  return [...found.keys()].sort((a, b) => a - b).map((at) => write.steps[at]);
}

export const lastSteps = ({ write, steps }) => steps.map((at) => write.steps[at]);

/** The formulas that gave a cell its final value: in its own write, or in those that it copies. */
export function finalSteps(cell) {
  const copied = closure([cell], (each) => (each.steps.length ? [] : each.inputs.flatMap(makersOf)));
  return new Set([...copied.keys()].flatMap(lastSteps));
}

/** Some calls of a write, and all that follow from them, in order. */
export function callsFrom({ calls }, starts) {
  const found = new Set(starts);
  for (const call of calls) if (call.parents.some((at) => found.has(calls[at]))) found.add(call);
  return calls.filter((call) => found.has(call));
}

/** The calls that only carried a cell, between its last formula (or its read) and the write. */
export function carriersOf(cell) {
  const before = cell.steps.length ? lastSteps(cell) : cell.inputs.map((input) => input.read);
  const starts = before.map(({ call }) => call);
  return callsFrom(cell.write, starts).filter(
    (call) => !starts.includes(call) && call !== cell.write.call,
  );
}
