// A column's history. This mirrors `query/blame.py`, over the editions that `output/history.py` embeds.
import { datasetOf, datasets, NONE, report } from "./data.js";
import { grouped, remembered } from "./dom.js";
import { closure, makersOf } from "./trace.js";

/** What some writes read for a column or, with none, for their rows. It passes through scratch tables. */
function sourcesIn(writes, column) {
  const scratchWrites = (write) =>
    write.reads.flatMap((read) => (read.isScratch ? [...read.producers.keys()] : []));
  const behind = column ? NONE : [...closure(writes, scratchWrites).keys()];
  const made = column
    ? writes.flatMap((write) => write.cells.filter((cell) => cell.column === column))
    : behind.flatMap((write) => write.conditions);
  const certain = ({ inputs }) => inputs.filter((input) => !input.possible);
  const earlier = (each) =>
    certain(each).flatMap((input) => (input.read.isScratch ? makersOf(input) : []));
  const inputs = [...closure(made, earlier).keys()].flatMap(certain);
  return [
    ...behind.flatMap((write) => write.reads.flatMap((read) => (read.isScratch ? [] : read.dataset))),
    ...inputs.flatMap((input) => (input.read.isScratch ? [] : input.column)),
  ];
}

/** Each way in which a job has made a column or a dataset's rows: when, from what, and what it changed. */
function editionsOf(subject) {
  const dataset = datasetOf(subject);
  const history = report.histories[dataset.order];
  if (!history) return NONE;
  if (!history.editions) {
    const sources = sourcesIn([...dataset.writes, ...dataset.asides], subject.column);
    return [{ edition: history, sources, changes: NONE }];
  }
  const at = dataset.columns.indexOf(subject);
  return history.editions.map((edition) => {
    edition.byColumn ??= grouped(edition.changes, ([column]) => column);
    const places = history.sources[edition.sources][at + 1];
    const sources = places.map(
      ([source, column]) => datasets[source].columns[column] ?? datasets[source],
    );
    return { edition, sources, changes: edition.byColumn.get(at) ?? NONE };
  });
}

const hasEdits = report.histories.some((history) => history?.editions);

/** The `rows` of `spl.blame`, newest first, and whether older ones were left out of the report. */
export function blameOf(column) {
  const [rows, reached, edited] = [new Map(), new Map(), new Set()];
  // Each with the time until which it fed the column and, in a staging table, the only job whose writes did.
  const queue = hasEdits ? [[column, Infinity, null]] : NONE;
  for (const [subject, until, job] of queue) {
    const byJob = remembered(reached, subject, () => new Map());
    if (byJob.get(job) >= until) continue;
    byJob.set(job, until);
    queue.push([datasetOf(subject), until, job]);
    for (const { edition, sources, changes } of editionsOf(subject)) {
      if (edition.since >= until || (job !== null && job !== edition.job)) continue;
      for (const source of sources) {
        const only = edition.staged.includes(datasetOf(source).order) ? edition.job : null;
        queue.push([source, Math.min(until, edition.until ?? Infinity), only]);
      }
      if (job !== null && edition.takesOver) continue;
      for (const [, what, before, after, file, line] of changes) {
        // A new source shows in each column that is read from it, and in the rows.
        const isEdit = ["formula", "condition", "could not tell"].includes(what);
        const dataset = datasetOf(subject);
        const same = [
          dataset.order,
          edition.since,
          what,
          file,
          line,
          what !== "sources" && [before, after],
        ];
        if ((isEdit || subject.column || !edited.has(edition)) && !rows.has(`${same}`))
          rows.set(`${same}`, { edition, subject, what, before, after, file, line });
        if (what !== "could not tell") edited.add(edition);
      }
    }
  }
  return {
    rows: [...rows.values()].sort((a, b) => b.edition.since - a.edition.since),
    isCut: [...reached.keys()].some((subject) => report.histories[datasetOf(subject).order]?.isCut),
  };
}
