// What ran before or after the selection, as a table with the columns of `get_lineage`.
import { DEPTHS, rowsToggle } from "./controls.js";
import { button, choice, count, fill, grouped, h, icon, paged } from "./dom.js";
import { copyButton, downloadCsv, pythonCall } from "./export.js";
import { wholeSubtype } from "./origins.js";
import {
  columnLink,
  datasetLink,
  droppedBadge,
  empty,
  jobBadge,
  maskedBadge,
  meta,
  pageHead,
  replacedBadge,
  siteLink,
  subtypeBadge,
} from "./parts.js";
import { explain, selection, state, update } from "./state.js";
import { downstream, readsAfter, readsBefore, upstream } from "./trace.js";

const statusOf = (column) => (column?.marks.some((mark) => mark.kind === "mask") ? "MASKED" : "ACTIVE");

const process = ({ write }) =>
  JSON.stringify({
    query_id: write.id,
    query_kind: write.call.operation,
    lineage_kind: write.kind,
    event_time: new Date(write.time * 1000).toISOString(),
    job: write.job,
    run_id: write.run,
  });

const word = (text) => h("span.muted", text.toLowerCase());
const nameLink = (column) =>
  column && button("link.column-link", { onclick: () => explain(column) }, h("span", column.name));

/** For each result column: its heading, its value, and how a row shows it. */
const FIELDS = {
  distance: ["Hops", (row) => row.distance, (row) => `${row.distance}`],
  source_object_domain: ["Domain", (row) => row.from.domain, (row) => word(row.from.domain)],
  source_object_name: ["Source", (row) => row.from.name, (row) => datasetLink(row.from)],
  source_column_name: ["Column", (row) => row.fromColumn?.name, (row) => nameLink(row.fromColumn)],
  target_object_domain: ["Domain", (row) => row.to.domain, (row) => word(row.to.domain)],
  target_object_name: ["Target", (row) => row.to.name, (row) => datasetLink(row.to)],
  target_column_name: [
    "Column",
    (row) => row.toColumn?.name,
    (row) => [
      nameLink(row.toColumn) ?? (row.subtypes.length > 0 && word("its rows")),
      meta(row.subtypes.map(subtypeBadge)),
    ],
  ],
  target_status: [
    "Status",
    (row) => statusOf(row.toColumn),
    (row) =>
      meta(
        statusOf(row.toColumn) === "MASKED" ? maskedBadge() : droppedBadge(row.to) || word("active"),
        replacedBadge(row.write.reads.filter((read) => read.dataset === row.from)),
      ),
  ],
  process: ["Process", process, (row) => [meta(jobBadge(row.write.job)), siteLink(row.call.site)]],
};

const newest = (writes) => writes.reduce((a, b) => (b.time >= a.time ? b : a));

function objectRows(dataset, side) {
  const found =
    side === "up"
      ? readsBefore(dataset.writes.flatMap((write) => write.reads))
      : readsAfter(dataset.reads);
  const reads = [...found.keys()].filter((read) => read.dataset !== read.write.dataset);
  const pairs = [...grouped(reads, (read) => read.dataset).values()].flatMap((some) => [
    ...grouped(some, (read) => read.write.dataset).values(),
  ]);
  return pairs.map((some) => {
    const [[nearest], write] = [some, newest(some.map((read) => read.write))];
    const distance = found.get(nearest) + 1;
    return { distance, from: nearest.dataset, to: write.dataset, write, call: write.call, subtypes: [] };
  });
}

function upstreamInputs(column) {
  const { inputs } = upstream(column.cells);
  const depths = new Map(column.cells.map((cell) => [cell.write, 1]));
  for (const [{ owner }, distance] of inputs)
    if (!depths.has(owner.write)) depths.set(owner.write, distance);
  const conditions = [...depths].flatMap(([write, distance]) =>
    write.conditions.flatMap((c) => c.inputs.map((input) => [input, distance])),
  );
  return [...inputs, ...conditions];
}

function columnRows(column, side) {
  const inputs = (side === "up" ? upstreamInputs(column) : [...downstream([column])]).filter(
    ([{ owner, column }]) => owner.column !== column,
  );
  const pairs = [...grouped(inputs, ([input]) => input.column).values()].flatMap((links) => [
    ...grouped(links, ([{ owner }]) => owner.column ?? owner.write.dataset).values(),
  ]);
  return pairs.map((links) => {
    const write = newest(links.map(([input]) => input.owner.write));
    const [{ column: fromColumn, owner }] = links.find(([input]) => input.owner.write === write);
    return {
      distance: Math.min(...links.map(([, distance]) => distance)),
      ...{ from: fromColumn.dataset, fromColumn, to: write.dataset, toColumn: owner.column, write },
      call: write.steps[owner.steps.at(-1)]?.call ?? write.call,
      subtypes: [...new Set(links.map(([input]) => wholeSubtype(input)))],
    };
  });
}

/** Sorts `rows` in place, so that the CSV comes in the order on screen. */
function resultTable(rows) {
  const holder = h("div.table-holder");
  const draw = (by, order) => {
    const values = new Map(rows.map((row) => [row, FIELDS[by][1](row) ?? ""]));
    rows.sort((a, b) => order * ((values.get(a) > values.get(b)) - (values.get(a) < values.get(b))));
    const heads = Object.entries(FIELDS).map(([name, [label]]) => {
      const sorted = name === by ? (order > 0 ? "ascending" : "descending") : null;
      const onclick = () => draw(name, name === by ? -order : 1);
      return h(
        "th",
        { "aria-sort": sorted, scope: "col" },
        button(
          "",
          { onclick, title: name, "aria-label": name, "data-key": name },
          label,
          icon("chevron"),
        ),
      );
    });
    const line = (row) =>
      h(
        "tr",
        Object.values(FIELDS).map(([, , show]) => h("td", show(row))),
      );
    const [body, more] = paged(h("tbody"), rows, line);
    fill(holder, h("table", h("thead", h("tr", heads)), body), more);
  };
  draw("distance", 1);
  return holder;
}

export function impactPage() {
  const { dataset, column } = selection();
  if (!dataset)
    return [
      pageHead("impact", "What breaks if I change it?"),
      empty("Select a dataset or a column, or press / to find one."),
    ];
  const isEnd = column ? !column.uses.length : !dataset.down.size;
  const side = ["up", "down"].includes(state.way) ? state.way : isEnd ? "up" : "down";
  const hops = Number(state.hops) || Infinity;
  const all = (column ? columnRows(column, side) : objectRows(dataset, side)).filter(
    (row) => row.distance <= hops,
  );
  const rows = all.filter((row) => state.rows || !column || row.toColumn);
  const unseen = all.length > rows.length && `. Filters and joins add ${all.length - rows.length}.`;
  const csv = () =>
    downloadCsv("lineage.csv", [
      Object.keys(FIELDS),
      ...rows.map((row) => Object.values(FIELDS).map(([, value]) => value(row))),
    ]);
  const others = new Set(rows.map((row) => (side === "up" ? row.from : row.to)));
  const actions = h(
    "div.actions",
    choice("Direction", { up: "Upstream", down: "Downstream" }, side, (way) => update({ way })),
    h(
      "span.labelled",
      "Depth",
      choice("Depth", DEPTHS, state.hops || "all", (hops) => update({ hops })),
    ),
    column && rowsToggle(),
    h("span.spacer"),
    copyButton("Python call", () =>
      pythonCall(dataset, column, `${side.toUpperCase()}STREAM`, hops, column && state.rows),
    ),
    button("button", { onclick: csv }, icon("download"), "CSV"),
  );
  const tally = h(
    "p.muted",
    `${count(rows.length, "edge")} ${side}stream, in ${count(others.size, "dataset")}`,
    unseen,
  );
  const head = pageHead("impact", column ? columnLink(column) : datasetLink(dataset), tally, actions);
  return [head, rows.length ? resultTable(rows) : empty(`This report has nothing ${side}stream of it.`)];
}
