// Walks over the lineage. None of them recurses, and all of them end on cycles.

const DIRECT = ["IDENTITY", "TRANSFORMATION", "AGGREGATION"];
const ORIGINS = ["constant", "row_count", "columns", "opaque", "unknown"];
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

const sameName = (a, b) => a.toLowerCase() === b.toLowerCase();
const overlap = (a, b) => a.every((field, at) => at >= b.length || sameName(field, b[at]));

function chained(earlier, later) {
  if (!isDirect(later)) return later;
  return !isDirect(earlier) || DIRECT.indexOf(earlier) > DIRECT.indexOf(later) ? earlier : later;
}

/** The subtype as seen from the whole output column: packing into a struct transforms. */
export const wholeSubtype = ({ subtype, into }) =>
  into.length ? chained(subtype, "TRANSFORMATION") : subtype;

/** What `link` stands for, given one input of the column that it reads. Mirrors `Input.through`. */
function through(link, input) {
  if (!overlap(link.path, input.into)) return undefined;
  let into = input.into.slice(link.path.length);
  let path = [...input.path, ...(input.shape === "kept" ? link.path.slice(input.into.length) : [])];
  if (into.length && link.shape === "shell") {
    if (!path.length) return undefined;
    [path, into] = [path.slice(0, -into.length), []];
  }
  return {
    ...input,
    path: path.slice(0, DEEPEST_FIELD),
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

export const makersOf = ({ column, read }) =>
  column.cells.filter(({ write }) => read.producers.get(write)?.includes(column) === false);

/** The inputs behind some cells or conditions, with their distance, and the links at which they end. */
export function upstream(starts) {
  const found = { inputs: new Map(), cells: new Set(starts), ends: [] };
  const isNew = firstSight();
  const queue = starts.flatMap((start) => start.inputs.map((input) => [input, input, 1]));
  for (const [input, link, distance] of queue) {
    if (
      !isNew(input, [link.path, link.subtype, link.masking, link.shape, link.into.length > 0].join("|"))
    )
      continue;
    if (!found.inputs.has(input)) found.inputs.set(input, distance);
    const makers = makersOf(input);
    if (!makers.length) found.ends.push(link);
    for (const cell of makers) {
      found.cells.add(cell);
      for (const earlier of cell.inputs) {
        const next = through(link, earlier);
        if (next) queue.push([earlier, next, distance + 1]);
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

/** Links merged by column, field and subtype. One is masked if every way from it is. */
export function merged(links) {
  const isNew = firstSight();
  return links
    .map((link) => ({ ...link, subtype: wholeSubtype(link) }))
    .sort((a, b) => a.masking - b.masking)
    .filter((link) => isNew(link.column, [link.subtype, ...link.path].join("|")))
    .sort((a, b) => isDirect(b.subtype) - isDirect(a.subtype));
}

function roleOf(cell, origin, links) {
  if (origin !== "columns" || !links.length) return "created";
  const named = (link) => sameName(link.column.name, cell.column.name.replace(/#\d+$/, ""));
  if (links.every((link) => wholeSubtype(link) === "IDENTITY")) {
    return links.every((link) => named(link) && !link.path.length) ? "passthrough" : "modified";
  }
  return links.some(named) ? "modified" : "created";
}

/** A cell's original sources, origin and role, as the JSON report has them. */
export function traceOf(cell) {
  const { cells, ends } = upstream([cell]);
  const causes = [...cells].filter(({ origin, inputs }) => origin !== "columns" || !inputs.length);
  const origins = new Set([
    ...causes.map((cause) => cause.origin),
    ends.length ? "columns" : "constant",
  ]);
  const origin = ORIGINS.findLast((each) => origins.has(each));
  const notes = new Set(causes.filter((cause) => cause.origin === origin).flatMap((c) => c.note ?? []));
  return { cells, origin, notes: [...notes], sources: merged(ends), role: roleOf(cell, origin, ends) };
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
