// The rows of `spl.impact` and `spl.why`. Each has the fields of Python's, and what the page links it to.
import { partOf } from "./branches.js";
import { contentOf, OF_VIEW } from "./contents.js";
import { columnNamed, datasetOf, datasets, fieldAt, NONE, report } from "./data.js";
import { grouped, remembered, unique } from "./dom.js";
import { pathToday, reach, statusOf } from "./reach.js";
import {
  callsFrom,
  currentCells,
  currentWrites,
  fieldRead,
  makersOf,
  stepsOf,
  upstream,
  writesBefore,
} from "./trace.js";

const BEST_FIRST = ["ACTIVE", "EARLIER_OBJECT", "EARLIER_RUN", "OVERWRITTEN", "DROPPED"];
const WORD = /[\p{L}\p{N}_]/u;

export const quoted = (name) =>
  /^[\p{L}\p{N}_]+$/u.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;

/** Mirrors `column_name`. */
export function fullName(dataset, path) {
  const isPath = !dataset.startsWith("`") && dataset.includes("/");
  return [path.length && isPath ? quoted(dataset) : dataset, ...path.map(quoted)].join(".");
}

export function hasWord(text, word) {
  const [lower, wanted] = [text.toLowerCase(), word.toLowerCase()];
  for (let at = lower.indexOf(wanted); at >= 0 && wanted; at = lower.indexOf(wanted, at + 1))
    if (!WORD.test(lower[at - 1] ?? " ") && !WORD.test(lower[at + wanted.length] ?? " ")) return true;
  return false;
}

/** A call may go on for many lines. */
function lineNaming(site, word) {
  const later = site.statement.text.split("\n").slice(site.line - site.statement.line);
  return {
    ...site,
    line:
      site.line +
      Math.max(
        0,
        later.findIndex((line) => hasWord(line, word)),
      ),
  };
}

/** Mirrors `site_of`: the first formula that names the column, else a call that does, else the last step. */
export function useOf({ write, series, way: { link } }) {
  const word = link.path.at(-1) ?? link.column;
  // A read of a folder is shown as a read of each dataset in it.
  const byName = write.reads.filter((read) => read.name === series.name);
  const reads = byName.length
    ? byName
    : write.reads.filter((read) => read.dataset === series.source.dataset);
  const isIt = ({ read, name, subtype }) =>
    reads.includes(read) && name === link.column && subtype === link.subtype;
  const made = link.output
    ? write.cells.filter((cell) => cell.name === link.output)
    : write.conditions.filter((condition) => link.use === "INPUT" && condition.inputs.some(isIt));
  const steps = made.flatMap((derivation) => stepsOf(write, [derivation]));
  write.readers ??= new Map();
  const readers = remembered(write.readers, series, () =>
    callsFrom(
      write,
      reads.map((read) => read.call),
    ),
  );
  const step = steps.find((each) => hasWord(each.expression, word) && readers.includes(each.call));
  if (step) return { step, call: step.call, site: step.site };
  const isNamed = ({ name, column, path }) =>
    name === series.name && column === link.column && `${path}` === `${link.path}`;
  const call =
    link.use === "NAMED"
      ? write.named.find((named) => isNamed(named) && named.call?.site)?.call
      : readers.find((each) => each.site && hasWord(each.args.join(" "), word));
  if (call) return { call, site: lineNaming(call.site, word) };
  const last = steps.at(-1);
  return last
    ? { step: last, call: last.call, site: last.site }
    : { call: write.call, site: write.call.site };
}

const placeFields = (write, call, site) => ({
  job: write.job,
  file: site?.file,
  line: site?.line,
  function: site?.name,
  callers: call.callers.map(({ file, line }) => `${file}:${line}`),
  tool: write.tool,
  write,
  site,
});

function impactRow(stop) {
  const { way, content, path, subject, write } = stop;
  return {
    distance: way.distance,
    dataset: content?.name ?? write.dataset.name,
    column: content && subject.column ? subject.column.name : path[0],
    path: path.length > 1 ? path.slice(1) : NONE,
    why: way.link.why,
    status: statusOf(stop),
    job: write.job,
    subject,
    stop,
  };
}

/** The dataset or field that the write of an Impact row reads. */
export function subjectRead({ source, way: { link } }) {
  const column = link.column && columnNamed(source.dataset, link.column);
  return column ? fieldAt(column, link.path) : source.dataset;
}

/** An Impact row with what it reads, and where. That takes long to find, so it waits until the row is shown. */
export function completed(row) {
  const { stop } = row;
  if (!stop) return row;
  const { link } = stop.way;
  const { call, site } = useOf(stop);
  const via = fullName(stop.source.name, link.column ? [link.column, ...link.path] : NONE);
  return { ...row, via, ...placeFields(stop.write, call, site) };
}

/** A write whose sources are unknown may have read anything. */
function gapRow({ name, job, site }) {
  const [file, line, called] = site ?? NONE;
  const subject = datasets.find((dataset) => dataset.name === name);
  const where = {
    job,
    file,
    line,
    function: called,
    callers: NONE,
    subject,
    site: site && { file, line },
  };
  return { distance: 1, dataset: name, path: NONE, why: "UNKNOWN", via: "", status: "ACTIVE", ...where };
}

const distinct = (rows, keyOf) => {
  const found = new Map();
  for (const row of rows) remembered(found, JSON.stringify(keyOf(row)), () => row);
  return [...found.values()];
};

/** Which stops of a walk say no more than another one does: that a reader's rows depend on the subject. */
function repeatsAmong(stops) {
  const usesOf = grouped(stops, (stop) => stop.series.pattern);
  return ({ series, way: { link, distance } }) => {
    if (link !== OF_VIEW && (link.use !== "ROWS" || !(link.column || distance === 1))) return false;
    const tells = (other) => {
      if (link === OF_VIEW) return other !== OF_VIEW;
      return link.column ? other.use === "NAMED" && other.column === link.column : other.use !== "ROWS";
    };
    return usesOf
      .get(series.pattern)
      .some((other) => other.series.name === series.name && tells(other.way.link));
  };
}

const rankOf = (row) => BEST_FIRST.indexOf(row.status);

/** Mirrors `code_of`. */
const codeOf = ({ checkout, run }) => (!checkout?.dirty && checkout?.commit) || run;

/** Of the rows about one subject, those that differ. Mirrors `_at_newest_lines`. */
function distinctUses(rows) {
  const edge = ({ dataset, column, path, why, job, stop: { source, way } }) =>
    JSON.stringify([
      dataset,
      column,
      path,
      why,
      job,
      source.name,
      way.link.column,
      way.link.column && way.link.path,
    ]);
  const isCurrent = (row) => !["OVERWRITTEN", "DROPPED"].includes(row.status);
  const place = ({ file, line, function: name, callers }) => [file, line, name, callers];
  return [...grouped(rows, edge).values()].flatMap((same) => {
    const best = (same.some(isCurrent) ? same.filter(isCurrent) : same).sort(
      (a, b) => rankOf(a) - rankOf(b) || a.distance - b.distance,
    );
    if (best.length === 1) return best;
    const { stop } = best.reduce((a, b) => (b.stop.time > a.stop.time ? b : a));
    const moved = best.map((row) =>
      codeOf(row.stop.write) === codeOf(stop.write) ? row : { ...row, stop },
    );
    return distinct(moved, (row) => place(completed(row)));
  });
}

/** Mirrors `impact_of`, once each row is `completed`. */
export function impactRows(subject) {
  const [content, path, { stops }] = [contentOf(datasetOf(subject)), pathToday(subject), reach(subject)];
  const isRepeat = repeatsAmong(stops);
  const isNews = (stop) =>
    !(stop.content === content && (!path.length || content.samePath(stop.path, path))) &&
    !isRepeat(stop);
  const rows = [];
  for (const own of grouped(stops.filter(isNews).map(impactRow), (row) => row.subject).values()) {
    const readsDiffer = own.length < 3 && own[0].stop.way.link.column !== own[1]?.stop.way.link.column;
    rows.push(...(readsDiffer ? own : distinctUses(own)));
  }
  const gaps = report.gaps.filter((gap) => gap.name !== content?.name).map(gapRow);
  return rows
    .sort((a, b) => rankOf(a) - rankOf(b))
    .concat(gaps)
    .sort((a, b) => a.distance - b.distance);
}

/** A link names a column as the job read it, which may not be what it is called today. */
const nameRead = ({ column, name, path }) => fullName(column.dataset.name, [name, ...path]);

function reason(distance, asked, origin, write, call, more) {
  const { column, name, path } = asked;
  const facts = {
    distance,
    dataset: column.dataset.name,
    column: name,
    path,
    origin,
    inputs: NONE,
    sources: NONE,
  };
  return {
    ...facts,
    operation: call.operation,
    subject: fieldRead(asked),
    ...more,
    ...placeFields(write, call, more?.site ?? call.site),
  };
}

function formulaRows({ distance, asked }, made, inputs) {
  const { write, note } = made;
  const read = { note, inputs: unique(inputs.map(nameRead)), sources: unique(inputs.map(fieldRead)) };
  const row = (call, more) =>
    reason(distance, asked, made.column ? made.origin : "rows", write, call, { ...read, ...more });
  const rows = stepsOf(write, [made]).map((formula) => {
    const { made: step, expression, site } = formula;
    return row(formula.call, { step, expression, part: partOf(formula), site, formula });
  });
  return rows.length || !made.column ? rows.reverse() : [row(write.call)];
}

const withoutPlace = (row) => [
  ...(row.origin === "rows" ? NONE : [row.column, row.path]),
  ...[row.dataset, row.origin, row.inputs, row.step, row.expression, row.operation],
  ...[row.job, row.note, row.part, row.tool],
];

/** Mirrors `_newest`. A block has the rows for one column or condition of a write. */
function newestRows(blocks) {
  const target = ({ job, dataset }) => `${job}\0${dataset.name}`;
  const byTime = (some) => some.map(({ write }) => write).sort((a, b) => a.time - b.time);
  const last = new Map(byTime(blocks).map((write) => [target(write), write]));
  const alike = grouped(blocks, ({ rows }) => JSON.stringify(rows.map(withoutPlace)));
  return [...alike.values()].flatMap((same) => {
    const newest = byTime(same).at(-1);
    const when = codeOf(newest) !== codeOf(last.get(target(newest))) && {
      earlier: new Date(Math.floor(newest.time) * 1000).toISOString().replace("Z", "000+00:00"),
      commit: newest.checkout?.commit,
    };
    const distance = same.reduce((least, { rows }) => Math.min(least, rows[0]?.distance), Infinity);
    return same
      .filter(({ write }) => codeOf(write) === codeOf(newest))
      .flatMap(({ rows }) => rows.map((row) => ({ ...row, distance, ...when })));
  });
}

/** Mirrors `reasons`. */
export function whyRows(field) {
  const blocks = [];
  const filtered = new Set();
  for (const visit of upstream(field)) {
    const { write } = visit.cell;
    blocks.push({ write, rows: formulaRows(visit, visit.cell, visit.inputs) });
    for (const made of filtered.has(write) ? NONE : write.conditions)
      blocks.push({ write, rows: formulaRows(visit, made, made.inputs) });
    filtered.add(write);
    for (const input of visit.inputs.filter((each) => !makersOf(each).length))
      blocks.push({
        write,
        rows: [reason(visit.distance + 1, input, "source", write, input.read.call)],
      });
  }
  const rows = newestRows(blocks);
  const asked = { column: field.column, name: field.column.name, path: field.path };
  if (!currentCells(field.column).length)
    rows.push(reason(0, asked, "source", { job: "" }, { operation: "", callers: NONE }));
  const same = ({ distance, subject, sources, write, site, formula, ...fields }) => fields;
  return distinct(
    rows.sort((a, b) => a.distance - b.distance || Boolean(a.earlier) - Boolean(b.earlier)),
    same,
  );
}

/** For a whole dataset: each write behind it, with the datasets that it read. */
export const writeRows = (dataset) =>
  [...writesBefore(currentWrites(dataset))].map(([write, distance]) => {
    const { call, dataset: subject } = write;
    const sources = unique(write.reads.map((read) => read.dataset));
    const facts = {
      distance,
      dataset: subject.name,
      origin: "rows",
      inputs: sources.map(({ name }) => name),
    };
    return {
      ...facts,
      operation: call.operation,
      subject,
      sources,
      ...placeFields(write, call, call.site),
    };
  });
