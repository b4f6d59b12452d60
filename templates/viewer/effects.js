// What each line of the jobs' code does: what it reads, makes, filters and writes.
import { useOf } from "./answers.js";
import { datasetOf, writes } from "./data.js";
import { grouped } from "./dom.js";
import { conditionKind } from "./parts.js";
import { reach } from "./reach.js";
import { currentWrites, lastSteps, stepsOf, upstream } from "./trace.js";

let byFile;

/** The writes that have a line in each file. One that is aside counts only where nothing else has the file. */
export function codeFiles() {
  const pairs = (write) =>
    [...new Set([...write.calls, ...write.steps].flatMap(({ site }) => site?.file ?? []))].map(
      (file) => [file, write],
    );
  byFile ??= new Map(
    [...grouped(writes.flatMap(pairs), ([file]) => file)].map(([file, own]) => [
      file,
      own.map(([, write]) => write),
    ]),
  );
  return byFile;
}

/** For each step of a write, the cell or condition that it ends up in, the nearest first. */
function destinations(write) {
  const found = [];
  for (const owner of [...write.cells, ...write.conditions])
    for (const at of owner.steps) found[at] ??= owner;
  for (let at = write.steps.length - 1; at >= 0; at--)
    for (const parent of write.steps[at].parents) found[parent] ??= found[at];
  return found;
}

/** Each has its `site`, a `verb` and `label` that say what happens there, a `subject`, and its `cause`: a step, read or write. */
export function effectsOf(write) {
  const { dataset, call } = write;
  const owners = destinations(write);
  const made = write.steps.map((step, at) => {
    const words = step.made
      ? { verb: "makes", label: step.made }
      : { verb: `${conditionKind(step)} →`, label: dataset.title };
    return {
      ...words,
      write,
      site: step.site,
      subject: (step.made && owners[at]?.column) || dataset,
      cause: step,
      step,
    };
  });
  const reads = write.reads.map((read) => {
    return {
      verb: "reads",
      label: read.dataset.title,
      write,
      site: read.call.site,
      subject: read.dataset,
      cause: read,
    };
  });
  const verb = dataset.domain === "MEMORY" ? "frame" : "writes";
  return [
    ...reads,
    ...made,
    { verb, label: dataset.title, write, site: call.site, subject: dataset, cause: write },
  ].filter(({ site }) => site);
}

/** The steps, reads and writes that make a subject, the last first; for a source, those that use it. Each has its site. */
export function causesOf(subject) {
  const dataset = datasetOf(subject);
  const ofSteps = (steps) => steps.toReversed().map((step) => [step, step.site]);
  if (!subject.column) {
    const own = currentWrites(dataset).length ? currentWrites(dataset) : dataset.asides.slice(-1);
    const made = own.flatMap((write) => [
      [write, write.call.site],
      ...ofSteps([...write.cells, ...write.conditions].flatMap(lastSteps)),
    ]);
    return new Map(made.length ? made : dataset.reads.map((read) => [read, read.call.site]));
  }
  const behind = upstream(subject).flatMap(({ cell }) => [
    ...ofSteps(stepsOf(cell.write, [cell])),
    [cell.write, cell.write.call.site],
  ]);
  const uses = () =>
    reach(subject)
      .stops.filter(({ way }) => way.distance === 1)
      .map(useOf)
      .map(({ step, call, site }) => [step ?? call.write, site]);
  return new Map(behind.length ? behind : uses());
}

/** Every written column that a formula ends up in, and whether it shapes the write's rows. */
export function endsOf(step) {
  const { steps, cells, conditions } = step.write;
  const reached = new Set([steps.indexOf(step)]);
  for (const [at, { parents }] of steps.entries())
    if (parents.some((n) => reached.has(n))) reached.add(at);
  const uses = (derivation) => derivation.steps.some((at) => reached.has(at));
  return { columns: cells.filter(uses).map((cell) => cell.column), shapesRows: conditions.some(uses) };
}
