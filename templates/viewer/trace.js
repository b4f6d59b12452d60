// Walks over the lineage. None of them recurses, and all of them end on cycles.

const DIRECT = ["IDENTITY", "TRANSFORMATION", "AGGREGATION"];
const DEEPEST_FIELD = 16; // A table that is rewritten from a field of itself would nest for ever.

export const isDirect = (subtype) => DIRECT.includes(subtype);

/** Everything that `next` leads to, the starts included, mapped to its distance. */
export function closure(starts, next) {
  const found = new Map([...starts].map((start) => [start, 0]));
  for (const [item, distance] of found) {
    for (const other of next(item)) if (!found.has(other)) found.set(other, distance + 1);
  }
  return found;
}

export const sameName = (a, b) => a.toLowerCase() === b.toLowerCase();

export const overlap = (a, b) => a.every((field, at) => at >= b.length || sameName(field, b[at]));

/** Tells whether an item is being seen for the first time in a given state. */
function firstSight() {
  const seen = new Map();
  return (item, state) => {
    if (!seen.has(item)) seen.set(item, new Set());
    return !seen.get(item).has(state) && seen.get(item).add(state);
  };
}

export const makersOf = ({ column, read }) =>
  column.cells.filter(({ write }) => read.producers.get(write)?.includes(column) === false);

/** The cells behind some cells, and their inputs with their distance. A struct field is followed alone. */
export function upstream(starts) {
  const found = { inputs: new Map(), cells: new Set(starts) };
  const isNew = firstSight();
  const queue = starts.flatMap((start) => start.inputs.map((input) => [input, input.path, 1]));
  for (const [input, path, distance] of queue) {
    if (!isNew(input, path.join("|"))) continue;
    if (!found.inputs.has(input)) found.inputs.set(input, distance);
    for (const cell of makersOf(input)) {
      found.cells.add(cell);
      for (const earlier of cell.inputs.filter(({ into }) => overlap(path, into))) {
        const below = earlier.shape === "kept" ? path.slice(earlier.into.length) : [];
        queue.push([earlier, [...earlier.path, ...below], distance + 1]);
      }
    }
  }
  return found;
}

/** The inputs that some columns flow into, conditions on rows included, with their distance. */
export function downstream(columns) {
  const inputs = new Map();
  const isNew = firstSight();
  const queue = columns.map((column) => [column, [], 1]);
  for (const [column, path, distance] of queue) {
    if (!isNew(column, path.join("|"))) continue;
    for (const input of column.uses) {
      const below = path.slice(input.path.length);
      if (!overlap(path, input.path) || (below.length && input.shape === "shell")) continue;
      if (!inputs.has(input)) inputs.set(input, distance);
      const reached = [...input.into, ...(input.shape === "kept" ? below : [])].slice(0, DEEPEST_FIELD);
      if (input.owner.column) queue.push([input.owner.column, reached, distance + 1]);
    }
  }
  return inputs;
}

export const columnsFed = (inputs) => new Set([...inputs.keys()].flatMap((i) => i.owner.column ?? []));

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

/** The calls that only carried a cell, between its last formula (or its read) and the write. */
export function carriersOf(cell) {
  const { calls, call: end } = cell.write;
  const starts = new Set(
    (cell.steps.length ? lastSteps(cell) : cell.inputs.map((i) => i.read)).map((s) => s.call),
  );
  const after = new Set(starts);
  for (const call of calls) if (call.parents.some((at) => after.has(calls[at]))) after.add(call);
  return calls.filter((call) => after.has(call) && !starts.has(call) && call !== end);
}

export const writesBefore = (write) =>
  closure([write], (w) => w.reads.flatMap((r) => [...r.producers.keys()]));

/** The original datasets behind a write, also those that gave it only rows. */
export function rootsOf(write) {
  const reads = [...writesBefore(write).keys()].flatMap((each) => each.reads);
  return [...new Set(reads.filter((read) => !read.producers.size).map((read) => read.dataset))];
}
