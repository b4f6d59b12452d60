// Turns the indexed tables that `output/payload.py` embeds into linked objects.
import { byId, remembered } from "./dom.js";

async function readPayload() {
  const payload = JSON.parse(byId("payload").textContent);
  if (typeof payload !== "string") return payload;
  const text = atob(payload);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export const report = await readPayload();

export const NONE = Object.freeze([]);

/** Stands for the columns of a write that another tool has reported, but has not listed. */
export const ANY_COLUMN = "*";

export const sameName = (a, b) => a.toLowerCase() === b.toLowerCase();

export const sameItems = (a, b) => a.length === b.length && a.every((item, at) => item === b[at]);

const statements = report.statements.map(([file, line, text]) => ({ file, line, text }));

/** A field is a column, or a struct field at some `path` below its `column`. */
function newField(dataset, column, path, [name, type = "", inner = NONE]) {
  const field = { dataset, path, name: column ? [column.name, ...path].join(".") : name, type, inner };
  field.column = column ?? field;
  return column ? field : Object.assign(field, { cells: NONE, uses: NONE, marks: NONE });
}

/** There is one object for each field, whatever the letter case of its path. */
export function fieldAt(field, path) {
  return path.reduce((outer, name) => {
    outer.known ??= new Map();
    return remembered(outer.known, name.toLowerCase(), () => {
      const row = outer.inner.find(([other]) => sameName(other, name)) ?? [name];
      return newField(outer.dataset, outer.column, [...outer.path, row[0]], row);
    });
  }, field);
}

export const fieldsIn = (field) => field.inner.map(([name]) => fieldAt(field, [name]));

export const columnNamed = ({ columns }, name) =>
  columns.find((column) => column.name === name) ??
  columns.find((column) => sameName(column.name, name));

/** The list with one more item. A report has hundreds of thousands of lists, most of them empty or of one item. */
export function appended(list, item) {
  if (list === NONE) return [item];
  list.push(item);
  return list;
}

export const datasets = report.datasets.map(({ columns = NONE, gone = NONE, ...facts }, order) => {
  const dataset = { ...facts, order, writes: [], asides: [], reads: [], up: new Set(), down: new Set() };
  dataset.columns = columns.map((row) => newField(dataset, undefined, NONE, row));
  dataset.any = dataset.columns.find((column) => column.name === ANY_COLUMN);
  for (const at of gone) dataset.columns[at].isGone = true;
  return dataset;
});

function decodeInput(owner, row) {
  const [source, at, subtype = 0, flags = 0, path = NONE, into = NONE, shape = 0, name] = row;
  const read = owner.write.reads[source];
  const column = read.dataset.columns[at];
  const input = {
    owner,
    read,
    column,
    name: name ?? column.name, // as the job read it
    path,
    into,
    subtype: report.subtypes[subtype],
    shape: report.shapes[shape],
    masking: Boolean(flags & 1),
    unmasking: Boolean(flags & 2),
    possible: Boolean(flags & 4),
  };
  column.uses = appended(column.uses, input);
  return input;
}

/** A derivation is a cell (one column of one write) or, without a column, a condition on rows. */
function decodeDerivation(write, [at, inputs = NONE, steps = NONE, origin = 0, note, name]) {
  const column = write.dataset.columns[at];
  const owner = { write, column, steps, origin: report.origins[origin], note };
  owner.name = name ?? column?.name ?? ""; // as the job wrote it
  owner.inputs = inputs.map((row) => decodeInput(owner, row));
  if (column && !write.isAside) column.cells = appended(column.cells, owner);
  return owner;
}

function decodeCode(write, { calls, steps }) {
  const site = (number) => {
    if (!number) return undefined;
    const [at, line, name] = report.sites[number - 1];
    return { write, statement: statements[at], file: statements[at].file, line, name };
  };
  write.calls = calls.map(([operation, at, parents = NONE, args = NONE, callers = NONE, sql = 0]) => {
    return {
      write,
      operation,
      site: site(at),
      parents,
      args,
      callers: callers.map(site),
      sql: report.sql[sql],
    };
  });
  write.call = write.calls.at(-1);
  write.steps = steps.map(([at, made, expression, parents = NONE, own, sqlLine, offset, part]) => {
    const call = write.calls[at] ?? write.call;
    const step = {
      write,
      call,
      made,
      expression,
      parents,
      sqlLine,
      offset,
      part,
      hasOwnLine: Boolean(own),
    };
    step.site = call.site && { ...(site(own) ?? call.site), step };
    return step;
  });
}

function decodeRead(write, [at, call, name, producers = NONE, isScratch]) {
  const dataset = datasets[at];
  const read = { write, dataset, name, call: write.calls[call] ?? write.call, isScratch };
  // Each earlier write, with those of its columns that were dropped before this read.
  read.producers = new Map(
    producers.map(([n, gone]) => [writes[n], gone.map((c) => dataset.columns[c])]),
  );
  if (write.isAside) return read;
  dataset.reads.push(read);
  if (dataset !== write.dataset) {
    write.dataset.up.add(dataset);
    dataset.down.add(write.dataset);
  }
  return read;
}

/**
 * Each comes after the writes that it read. One that `isAside` is behind nothing that the report shows,
 * and is here because Impact may name it: a read to the driver, or a write that has been replaced.
 */
export const writes = report.writes.map((facts, order) => {
  const { dataset, job = "", run = "", tool, time, isTarget, isCurrent, isAside, checkout } = facts;
  const about = { job, run, tool, time, checkout: report.checkouts[checkout] };
  return { dataset: datasets[dataset], order, isTarget, isCurrent, isAside, ...about };
});

for (const [at, write] of writes.entries()) {
  const {
    reads = NONE,
    columns = NONE,
    rows = NONE,
    keys = NONE,
    named = NONE,
    lost = NONE,
    carried = NONE,
  } = report.writes[at];
  decodeCode(write, report.writes[at]);
  write.reads = reads.map((row) => decodeRead(write, row));
  write.cells = columns.map((row) => decodeDerivation(write, row));
  write.conditions = rows.map((row) => decodeDerivation(write, row));
  write.keys = decodeDerivation(write, [-1, keys]).inputs;
  for (const input of write.keys) input.subtype = "KEY";
  write.named = named.map(([name, column, path, call]) => ({
    name,
    column,
    path,
    call: write.calls[call],
  }));
  write.lost = lost;
  write.carried = carried; // the columns that only `*` gave a table that is gone
}

for (const write of writes.toSorted((a, b) => a.time - b.time))
  write.dataset[write.isAside ? "asides" : "writes"].push(write);

/** What the store knows of fields beyond lineage: masks, tags, and that nothing uses them. */
export const marks = report.marks.map(({ dataset, column, path, ...rest }) => {
  const mark = { ...rest, field: fieldAt(datasets[dataset].columns[column], path) };
  mark.field.column.marks = appended(mark.field.column.marks, mark);
  return mark;
});

/** A diff or a plan. Each of its places has a `subject` if the report has that column or dataset. */
export const comparison = report.comparison;

for (const finding of comparison ? [...comparison.changes, ...comparison.leaks] : NONE) {
  for (const place of [finding.place, ...(finding.downstream ?? NONE)]) {
    place.dataset = datasets[place.dataset];
    const column = place.dataset?.columns[place.column];
    place.subject = column ? fieldAt(column, place.path) : place.own ? undefined : place.dataset;
  }
  const { subject } = finding.place;
  const kind = finding.kind === "tag" ? "leak" : "change";
  if (subject?.column)
    subject.column.marks = appended(subject.column.marks, { ...finding, kind, field: subject });
}

const isSource = (dataset) => dataset.reads.some((read) => !read.producers.size);
const mostReadFirst = (a, b) => b.down.size - a.down.size;

/** Those that hold what ran, without those that only a write aside knows. */
export const charted = datasets.filter((dataset) => dataset.writes.length || dataset.reads.length);
export const isLarge = charted.length > 14;
export const sources = datasets.filter(isSource).sort(isLarge ? mostReadFirst : () => 0);
export const targets = datasets.filter((dataset) => dataset.writes.some((write) => write.isTarget));
export const jobs = new Map([...new Set(writes.map((write) => write.job))].map((job, at) => [job, at]));
export const lastRuns = new Map(report.runs.flatMap((run) => run.jobs.map((job) => [job, run])));

const byTitle = new Map(datasets.map((dataset) => [dataset.title, dataset]));

// A subject is what can be selected: a dataset or a field.

export const datasetOf = (subject) => subject.dataset ?? subject;

export const pathOf = (subject) => (subject.column ? [subject.column.name, ...subject.path] : NONE);

export const namesOf = (subject) => [datasetOf(subject).title, ...pathOf(subject)];

export const titleOf = (subject) => namesOf(subject).join(".");

export function subjectNamed([title, name, ...path]) {
  const dataset = byTitle.get(title);
  if (!dataset || !name) return dataset;
  const column = columnNamed(dataset, name);
  return column && fieldAt(column, path);
}

/** A subject as one string, for the address bar. */
export const keyOf = (subject) => namesOf(subject).join("\t");

export const subjectOfKey = (key) => subjectNamed(key.split("\t"));
