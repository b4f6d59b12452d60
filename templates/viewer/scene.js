// What the graph is about. The selection decides it: a column's path, a dataset's, or else the whole report.
// A link runs `from` a field or dataset `to` another. One that ends at a dataset concerns its rows.
import { charted, comparison, datasetOf, isLarge, keyOf, writes } from "./data.js";
import { grouped, remembered, unique } from "./dom.js";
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

const hopLinks = (hops) =>
  hops.map(({ from, to, stop }) => ({ from, to, side: "down", why: stop.way.link.why }));

export function linksOfField(field) {
  const visits = upstream(field);
  const behind = visits.flatMap(({ field: to, inputs }) =>
    inputs.map((input) => ({ from: fieldRead(input), to, side: "up" })),
  );
  const conditions = state.rows
    ? conditionLinks(unique(visits.map(({ cell }) => cell.write)), "up")
    : [];
  return [...behind, ...conditions, ...hopLinks(reach(field).hops)];
}

const readLinks = (some, side) =>
  some.flatMap((write) => write.reads.map((read) => ({ from: read.dataset, to: write.dataset, side })));

const linksOfDataset = (dataset) => [
  ...readLinks([...writesBefore(currentWrites(dataset)).keys()], "up"),
  ...hopLinks(reachOfRows(dataset).hops),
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
  const links = unique(spreading).flatMap((subject) =>
    hopLinks((subject.column ? reach(subject) : reachOfRows(subject)).hops),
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
      links: starts.flatMap(isPath ? linksOfField : linksOfDataset),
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

/** One link for each pair of ends, with all its kinds of use. */
export function distinctLinks(links) {
  return [...grouped(links, (link) => link.from).values()]
    .flatMap((some) => [...grouped(some, (link) => link.to).values()])
    .filter(([{ from, to }]) => from !== to)
    .map((same) => ({ ...same[0], whys: unique(same.flatMap((link) => link.why ?? [])) }));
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
  const position = new Map(order.map((node, at) => [node, at]));
  const later = (node) => [...node.after].filter((next) => position.get(next) < position.get(node));
  for (const node of order.toReversed())
    for (const next of later(node)) next.rank = Math.max(next.rank, node.rank + 1);
  // A source stands just before its first reader.
  for (const node of order.filter((each) => each.side !== "down" && later(each).length))
    node.rank = later(node).reduce((least, next) => Math.min(least, next.rank - 1), Infinity);
}

/** A node is a dataset with its `fields` on the path, each with its side, and the `uses` that reach only its rows. */
export function currentScene() {
  const scene = chosenScene();
  const nodes = new Map();
  const visit = (subject, side) => {
    const dataset = datasetOf(subject);
    const node = remembered(nodes, dataset, () => {
      return {
        dataset,
        side,
        rank: 0,
        fields: new Map(),
        uses: new Set(),
        before: new Set(),
        after: new Set(),
      };
    });
    if (subject.column) remembered(node.fields, subject, () => side);
    return node;
  };
  for (const start of scene.starts)
    visit(start, scene.isSelection ? "start" : scene.isPath ? "marked" : "plain");
  const links = distinctLinks(scene.links);
  for (const { from, to, side, whys } of links) {
    const [a, b] = [visit(from, side), visit(to, side)];
    if (!to.column && scene.isPath && side === "down") for (const why of whys) b.uses.add(why);
    if (a !== b) {
      a.after.add(b);
      b.before.add(a);
    }
  }
  rank([...nodes.values()]);
  return { ...scene, nodes, links };
}
