// Walks over what ran. None of them recurses, and all of them end on cycles.
// `tests/viewer/test_walks.py` holds their answers to those of Python.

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

const overlap = (a, b) => a.every((field, at) => at >= b.length || sameName(field, b[at]));

export function chained(earlier, later) {
  if (!isDirect(later)) return later;
  return !isDirect(earlier) || DIRECT.indexOf(earlier) > DIRECT.indexOf(later) ? earlier : later;
}

/** What `link` stands for, given one input of the column that it reads. Mirrors `Input.through`. */
export function through(link, input) {
  if (!overlap(link.path, input.into)) return undefined;
  let into = input.into.slice(link.path.length);
  let path = [...input.path, ...(input.shape === "kept" ? link.path.slice(input.into.length) : [])];
  if (into.length && link.shape === "shell") {
    if (!path.length) return undefined;
    [path, into] = [path.slice(0, -into.length), []];
  }
  return {
    column: input.column,
    path,
    into: link.shape === "kept" ? [...link.into, ...into] : link.into,
    shape: input.shape === "kept" ? link.shape : input.shape,
    subtype: chained(input.subtype, link.subtype),
    masking: input.masking || link.masking,
  };
}

/** Tells whether an item is being seen for the first time in a given state. */
function firstSight() {
  const seen = new Map();
  return (item, state) => {
    if (!seen.has(item)) seen.set(item, new Set());
    return !seen.get(item).has(state) && seen.get(item).add(state);
  };
}

const readsFrom = ({ column, read }, write) => read.producers.get(write)?.includes(column) === false;

/** Whether a job will get the rows of a write to its source when it runs again. */
const willRead = (read, write) => write.holds && !read.moved;

export const makersOf = (input) => input.column.cells.filter(({ write }) => readsFrom(input, write));

/** The cells behind some cells, and their inputs with their distance. A struct field is followed alone. */
export function upstream(starts) {
  const found = { inputs: new Map(), cells: new Set(starts) };
  const isNew = firstSight();
  const queue = starts.flatMap((start) => start.inputs.map((input) => [input, input, 1]));
  for (const [input, link, distance] of queue) {
    if (!link || !isNew(input, `${link.shape}|${link.path.join("|")}`)) continue;
    if (!found.inputs.has(input)) found.inputs.set(input, distance);
    for (const cell of makersOf(input)) {
      found.cells.add(cell);
      for (const earlier of cell.inputs) queue.push([earlier, through(link, earlier), distance + 1]);
    }
  }
  return found;
}

/**
 * The inputs that some columns flow into, conditions on rows included, with their distance.
 * Values go on only to those who read the write that carried them, or will.
 */
export function downstream(columns) {
  const inputs = new Map();
  const isNew = firstSight();
  const queue = columns.map((column) => [{ column }, [], 1]);
  for (const [cell, path, distance] of queue) {
    if (!isNew(cell, path.join("|"))) continue;
    const gets = (input) =>
      !cell.write || willRead(input.read, cell.write) || readsFrom(input, cell.write);
    const values = { path: [], into: path, shape: "kept", subtype: "IDENTITY" };
    for (const input of cell.column.uses) {
      const link = gets(input) && through(input, values);
      if (!link) continue;
      if (!inputs.has(input)) inputs.set(input, distance);
      if (input.owner.column) queue.push([input.owner, link.into.slice(0, DEEPEST_FIELD), distance + 1]);
    }
  }
  return inputs;
}

/** The reads that the rows of some reads go on to, those included, with their distance. */
export const readsAfter = (reads) =>
  closure(reads, ({ write }) =>
    write.dataset.reads.filter((read) => willRead(read, write) || read.producers.has(write)),
  );

export const readsBefore = (reads) =>
  closure(reads, (read) => [...read.producers.keys()].flatMap((write) => write.reads));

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
  const reads = [...readsBefore(write.reads).keys()];
  return [...new Set(reads.filter((read) => !read.producers.size).map((read) => read.dataset))];
}
