// Turns the indexed tables that `output/payload.py` embeds into linked objects.
import { byId } from "./dom.js";

async function readPayload() {
  const payload = JSON.parse(byId("payload").textContent);
  if (typeof payload !== "string") return payload;
  const text = atob(payload);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export const report = await readPayload();

const NONE = Object.freeze([]);

export const statements = report.statements.map(([file, line, text]) => ({ file, line, text }));

export const sites = report.sites.map(([at, line, name]) => ({ statement: statements[at], line, name }));

export const datasets = report.datasets.map(([name, title, domain, location, columns], order) => {
  const dataset = {
    name,
    title,
    domain,
    location,
    order,
    writes: [],
    reads: [],
    up: new Set(),
    down: new Set(),
  };
  dataset.columns = columns.map(([name, type = "", fields = NONE]) => {
    return { dataset, name, type, fields, cells: [], uses: [], marks: NONE };
  });
  return dataset;
});

for (const at of report.dropped) datasets[at].dropped = true;

/** A derivation is a cell (one column of one write) or, without a column, a condition on rows. */
function decodeDerivation(write, [at, inputs = NONE, steps = NONE, origin = 0, note]) {
  const column = write.dataset.columns[at];
  const owner = { write, column, steps, origin: report.origins[origin], note };
  owner.inputs = inputs.map(([source, at, kind = 0, masking, path = NONE, into = NONE, shape = 0]) => {
    const read = write.reads[source];
    const input = { owner, read, column: read.dataset.columns[at], path, into };
    input.subtype = report.subtypes[kind];
    input.masking = Boolean(masking);
    input.shape = report.shapes[shape];
    input.column.uses.push(input);
    return input;
  });
  column?.cells.push(owner);
  return owner;
}

/** Each comes after the writes that it read. */
export const writes = report.writes.map(
  ({ dataset, id, job, run, time, kind, isTarget, holds }, order) => {
    return { dataset: datasets[dataset], order, id, job, run, time, kind, isTarget, holds };
  },
);

for (const [at, write] of writes.entries()) {
  const { calls, steps, reads, columns, rows, keys } = report.writes[at];
  write.calls = calls.map(([operation, site, parents = NONE, args = NONE]) => {
    return { operation, site: sites[site], parents, args };
  });
  write.call = write.calls.at(-1);
  write.steps = steps.map(([call, made, expression, parents = NONE]) => {
    return { write, call: write.calls[call], made, expression, parents };
  });
  write.reads = reads.map(([dataset, call, producers, replaced, moved]) => {
    const read = {
      write,
      dataset: datasets[dataset],
      call: write.calls[call],
      replaced: Boolean(replaced),
      moved: Boolean(moved),
    };
    // Each earlier write, with those of its columns that were dropped before this read.
    read.producers = new Map(
      producers.map(([at, gone]) => [writes[at], gone.map((n) => read.dataset.columns[n])]),
    );
    read.dataset.reads.push(read);
    if (read.dataset !== write.dataset) {
      write.dataset.up.add(read.dataset);
      read.dataset.down.add(write.dataset);
    }
    return read;
  });
  write.cells = columns.map((derivation) => decodeDerivation(write, derivation));
  write.conditions = rows.map((derivation) => decodeDerivation(write, derivation));
  if (keys.length) {
    const note =
      "Changes no value and no row, but the job needs it: to repartition, or as a watermark or metric.";
    write.conditions.push(decodeDerivation(write, [-1, keys, NONE, 0, note]));
    for (const input of write.conditions.at(-1).inputs) input.subtype = "KEY";
  }
}

for (const write of writes.toSorted((a, b) => a.time - b.time)) write.dataset.writes.push(write);

/** What the store knows of columns beyond lineage: masks, tags, fields that nothing uses, changes. */
export const marks = report.marks.map(({ dataset, column, field: path = NONE, ...rest }) => {
  const mark = { ...rest, path, dataset: datasets[dataset], column: datasets[dataset]?.columns[column] };
  if (mark.column) mark.column.marks = [...mark.column.marks, mark];
  return mark;
});

const isSource = (dataset) => dataset.reads.some((read) => !read.producers.size);
export const sources = datasets.filter(isSource);
export const targets = datasets.filter((dataset) => dataset.writes.some((write) => write.isTarget));
export const jobs = [...new Set(writes.map((write) => write.job))];

const byTitle = new Map(datasets.map((dataset) => [dataset.title, dataset]));

export const datasetNamed = (title) => byTitle.get(title);

export const columnNamed = (title, name) => byTitle.get(title)?.columns.find((c) => c.name === name);

/** A column as one string, for the address bar. */
export const columnKey = (column) => `${column.dataset.title}\t${column.name}`;

export const columnOfKey = (key) => columnNamed(...key.split(/\t(.*)/s));
