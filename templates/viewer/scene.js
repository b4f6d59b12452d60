// What the graph is about. The selection decides it: a column's path, a dataset's, or else the whole report.
// A link runs `from` a field or dataset `to` another. One that ends at a dataset concerns its rows.
import { charted, comparison, datasetOf, isLarge, keyOf, writes } from "./data.js";
import { memoized, unique } from "./dom.js";
import { reach, reachOfRows } from "./reach.js";
import { pickedColumns, selected, state } from "./state.js";
import { currentWrites, fieldRead, upstream, writesBefore } from "./trace.js";

/** The ways to show a report while nothing is selected. The first is the one that it opens on. */
export const GROUPINGS = {
  ...(comparison &&
    (comparison.jobs || comparison.changes.length) && { changes: comparison.jobs ? "Plan" : "Changes" }),
  ...(!isLarge && { all: "Whole graph" }),
  folder: "By schema or folder",
  job: "By job",
};

export const grouping = () =>
  Object.hasOwn(GROUPINGS, state.group) ? state.group : Object.keys(GROUPINGS)[0];

export const isOverview = () => !selected() && ["folder", "job"].includes(grouping());

/** The subjects whose paths are drawn. */
export function traced() {
  const subject = selected();
  if (!subject) return [];
  return subject.column && state.columns.includes(keyOf(subject)) ? pickedColumns() : [subject];
}

const conditionLinks = (some, side) =>
  some.flatMap((write) =>
    write.conditions.flatMap(({ inputs }) =>
      inputs.map((input) => ({ from: fieldRead(input), to: write.dataset, side, why: input.subtype })),
    ),
  );

export function linksOfField(field) {
  const visits = upstream(field);
  const behind = visits.flatMap(({ field: to, inputs }) =>
    inputs.map((input) => ({ from: fieldRead(input), to, side: "up" })),
  );
  const conditions = state.rows
    ? conditionLinks(unique(visits.map(({ cell }) => cell.write)), "up")
    : [];
  return behind.concat(conditions, reach(field).hops);
}

const readLinks = (some, side) =>
  some.flatMap((write) => write.reads.map((read) => ({ from: read.dataset, to: write.dataset, side })));

const linksOfDataset = (dataset) => [
  ...readLinks([...writesBefore(currentWrites(dataset)).keys()], "up"),
  ...reachOfRows(dataset).hops,
];

/** The datasets that a job of a plan writes. */
export const writtenBy = (job) =>
  unique(
    writes.flatMap((write) =>
      write.job === job && (write.isTarget || write.isAside) ? write.dataset : [],
    ),
  );

/** What a diff or a plan concerns, and where that goes. */
function changeScene() {
  const { changes, leaks, jobs = [] } = comparison;
  const subjectOf = ({ place }) => place.subject ?? place.dataset ?? [];
  const hurt = [
    ...jobs.filter((job) => job.status !== "ok").map(({ job }) => job),
    ...changes.flatMap((c) => c.needed_by ?? []),
  ];
  const [changed, others] = [
    changes.flatMap(subjectOf),
    [...leaks.flatMap(subjectOf), ...hurt.flatMap(writtenBy)],
  ];
  const spreading = changes
    .filter(({ change }) => change !== "added")
    .flatMap(({ place }) => place.subject ?? []);
  const links = unique(spreading).flatMap(
    (subject) => (subject.column ? reach(subject) : reachOfRows(subject)).hops,
  );
  const starts = unique([...changed, ...others]);
  const concerned = new Set([...starts, ...links.map(({ to }) => to)].map(datasetOf));
  const linked = new Set(links.map(({ from, to }) => `${datasetOf(from).order} ${datasetOf(to).order}`));
  const between = readLinks([...concerned].flatMap(currentWrites), "plain").filter(
    ({ from, to }) => concerned.has(from) && !linked.has(`${from.order} ${to.order}`),
  );
  return { starts, links: [...links, ...between], isPath: true };
}

function chosenScene() {
  const starts = traced();
  if (starts.length) {
    const isPath = Boolean(starts[0].column);
    return {
      starts,
      isPath,
      isSelection: true,
      links: [].concat(...starts.map(isPath ? linksOfField : linksOfDataset)),
    };
  }
  if (grouping() === "changes") return changeScene();
  const all = charted.flatMap((dataset) => dataset.writes);
  return {
    starts: charted,
    links: readLinks(all, "plain"),
    layer: state.rows ? conditionLinks(all, "plain") : [],
  };
}

/** Gives each node the number of its column of cards, so that links run to the right where they can. */
function rank(nodes) {
  const [order, seen] = [[], new Set()];
  for (const root of nodes) {
    const path = seen.has(root) ? [] : [[root, root.after.values()]];
    seen.add(root);
    while (path.length) {
      const { value: next, done } = path.at(-1)[1].next();
      if (done) order.push(path.pop()[0]);
      else if (!seen.has(next) && seen.add(next)) path.push([next, next.after.values()]);
    }
  }
  for (const [at, node] of order.entries()) node.finished = at;
  // A link to a node that was finished later closes a cycle.
  const later = new Map(
    order.map((node) => [node, [...node.after].filter((next) => next.finished < node.finished)]),
  );
  for (const node of order.toReversed())
    for (const next of later.get(node)) next.rank = Math.max(next.rank, node.rank + 1);
  // A source stands just before its first reader.
  for (const [node, readers] of later)
    if (node.side !== "down" && readers.length)
      node.rank = readers.reduce((least, next) => Math.min(least, next.rank - 1), Infinity);
}

/** A node is a dataset with its `fields` on the path, each with its side, and the `uses` that reach only its rows. */
function withNodes(scene) {
  const nodes = new Map();
  const visit = (subject, side) => {
    const dataset = datasetOf(subject);
    let node = nodes.get(dataset);
    if (!node) {
      node = {
        dataset,
        side,
        rank: 0,
        finished: 0,
        fields: new Map(),
        uses: new Set(),
        before: new Set(),
        after: new Set(),
      };
      nodes.set(dataset, node);
    }
    if (subject.column && !node.fields.has(subject)) node.fields.set(subject, side);
    return node;
  };
  for (const start of scene.starts)
    visit(start, scene.isSelection ? "start" : scene.isPath ? "marked" : "plain");
  for (const { from, to, side, why } of scene.links) {
    if (from === to) continue;
    const a = visit(from, side);
    const b = visit(to, side);
    if (!to.column && scene.isPath && side === "down") b.uses.add(why);
    if (a !== b && !a.after.has(b)) {
      a.after.add(b);
      b.before.add(a);
    }
  }
  rank([...nodes.values()]);
  return { ...scene, nodes };
}

/** Equal for two states that have the same picture, however it is folded and zoomed. */
export const pictureKey = () => JSON.stringify([traced().map(keyOf), grouping()]);

const sceneFor = memoized(1, () => withNodes(chosenScene()));

export const currentScene = () => sceneFor(pictureKey() + state.rows);
