// A dataset's page: its columns by role, what shaped its rows, and its neighbours.
import { button, count, folded, grouped, h, icon, paged, unique } from "./dom.js";
import { copyButton, pythonCall } from "./export.js";
import { showInGraph } from "./graph.js";
import { traceOf } from "./origins.js";
import {
  columnLink,
  datasetIcon,
  datasetLink,
  droppedBadge,
  empty,
  formula,
  glyphs,
  jobBadge,
  kindOf,
  meta,
  operation,
  originTerm,
  pageHead,
  place,
  section,
  siteLink,
  subtypeBadge,
  term,
  typeLabel,
  writeMeta,
} from "./parts.js";
import { chosenColumns, explain, state, update } from "./state.js";
import { columnsFed, downstream, lastSteps, writesBefore } from "./trace.js";

const SOURCES_IN_A_ROW = 4;

export const pageActions = (...more) =>
  h(
    "div.actions.beside",
    button("button", { onclick: () => showInGraph() }, icon("graph"), "Show in graph"),
    button("button", { onclick: () => update({ view: "impact", way: "" }) }, icon("impact"), "Impact"),
    more,
  );

/** The write to show, of several to one dataset, and the control that picks another. */
export function writeSwitch(dataset, candidates) {
  const fullest = candidates.reduce((a, b) => (b.cells.length >= a.cells.length ? b : a), candidates[0]);
  const chosen = candidates.find((write) => write === dataset.writes[state.write]) ?? fullest;
  if (candidates.length < 2) return [chosen];
  const options = candidates.map((write) => {
    const words = [write.job, write.call.operation, write.call.site && place(write.call.site)];
    const attributes = { value: dataset.writes.indexOf(write), selected: write === chosen ? "" : null };
    return h("option", attributes, words.filter(Boolean).join(" · "));
  });
  const onchange = (event) => update({ write: event.target.value });
  return [
    chosen,
    h("label.switch", `${candidates.length} writes make it`, h("select", { onchange }, options)),
  ];
}

export function conditionRow(condition) {
  const steps = lastSteps(condition);
  const links = [...grouped(condition.inputs, (input) => input.column)].flatMap(([column, inputs]) =>
    [...grouped(inputs, (input) => input.path.join(".")).values()].map(([input]) =>
      columnLink(column, input.path),
    ),
  );
  const kinds = unique(condition.inputs.map((input) => input.subtype)).map(subtypeBadge);
  const gap = ["opaque", "unknown"].includes(condition.origin) && originTerm(condition.origin);
  return h(
    "li",
    meta(
      kinds,
      gap,
      unique(steps.map((step) => step.call)).map((call) => siteLink(call.site)),
    ),
    steps.map(formula),
    condition.note && h("p.muted", condition.note),
    paged(h("div.names"), links, (link) => link, 12),
  );
}

export function conditionsSection(write) {
  const list = (each) => paged(h("ul.stack"), each.conditions, conditionRow, 10);
  const earlier = [...writesBefore(write).keys()].filter(
    (each) => each !== write && each.conditions.length,
  );
  const fold = (each) =>
    folded(
      "earlier",
      `${count(each.conditions.length, "condition")} earlier, in ${each.dataset.title}`,
      () => list(each),
    );
  const own = write.conditions.length
    ? list(write)
    : empty("This write has no filter, join, grouping or sort.");
  return section(
    "What shaped its rows",
    write.conditions.length,
    own,
    paged(h("div"), earlier, fold, 8),
  );
}

function columnRow(column, influenced, ...detail) {
  const onclick = () => update({ column: column.name, view: "details" });
  const name = button("link.column-name", { onclick }, h("span", column.name), glyphs(column));
  const hit = influenced.has(column) && h("span.badge.hit", "influenced");
  return h(
    `li.${hit ? "influenced" : ""}`,
    name,
    typeLabel(column.type) || h("span"),
    h("div.names", detail, hit),
  );
}

function roleSections(write, influenced) {
  const groups = grouped(
    write.cells.map((cell) => [cell, traceOf(cell)]),
    ([, trace]) => trace.role,
  );
  const draw = ([cell, { sources, origin }]) => {
    const field = ({ column, path }) => [column.dataset.title, column.name, path].join("|");
    const links = [...grouped(sources, field).values()];
    const shown = links.slice(0, SOURCES_IN_A_ROW).map(([link]) => columnLink(link.column, link.path));
    const rest = links.length > shown.length && h("span.muted", `+${links.length - shown.length} more`);
    return columnRow(cell.column, influenced, originTerm(origin), shown, rest);
  };
  return ["created", "modified", "passthrough"]
    .filter((role) => groups.has(role))
    .map((role) =>
      section(
        term(role),
        groups.get(role).length,
        paged(h(`ul.columns.${role}-columns`), groups.get(role), draw, 100),
      ),
    );
}

function plainSection(title, columns, influenced) {
  const draw = (column) => {
    const fed = columnsFed(downstream([column])).size;
    const idle = column.uses.length ? "only shapes rows" : "not used here";
    return columnRow(column, influenced, h("span.muted", fed ? `feeds ${count(fed, "column")}` : idle));
  };
  return (
    columns.length > 0 && section(title, columns.length, paged(h("ul.columns"), columns, draw, 100))
  );
}

function neighbourSection(title, neighbours, edge) {
  const draw = (other) => {
    const how = button(
      "link.site",
      { "aria-label": `Edge with ${other.title}`, onclick: () => explain(...edge(other)) },
      "how",
      icon("chevron"),
    );
    return h("li", datasetLink(other), h("span.badges", how));
  };
  return (
    neighbours.size > 0 &&
    section(title, neighbours.size, paged(h("ul.rows"), [...neighbours], draw, 10))
  );
}

export function datasetPage(dataset) {
  const [write, switcher] = writeSwitch(dataset, dataset.writes);
  const influenced = columnsFed(downstream(chosenColumns()));
  const written = new Set(write?.cells.map((cell) => cell.column));
  const [read] = dataset.reads;
  const head = pageHead(
    [datasetIcon(dataset), `${write ? "" : "source "}${kindOf(dataset)}`, droppedBadge(dataset)],
    dataset.title,
    unique([dataset.name, dataset.location]).map(
      (name) => name && name !== dataset.title && h("p.full-name", name),
    ),
    write
      ? writeMeta(write)
      : read && meta(jobBadge(read.write.job), operation(read.call), siteLink(read.call.site)),
    pageActions(
      copyButton("Python call", () => pythonCall(dataset, undefined, write ? "UPSTREAM" : "DOWNSTREAM")),
    ),
  );
  const others = dataset.columns.filter((column) => !written.has(column));
  const main = h(
    "div",
    switcher,
    write && roleSections(write, influenced),
    plainSection(write ? "Not set by this write" : "Columns", others, influenced),
  );
  const side = h(
    "div",
    neighbourSection("Made from", dataset.up, (other) => [dataset, other]),
    neighbourSection("Read into", dataset.down, (other) => [other, dataset]),
    write && conditionsSection(write),
  );
  return [head, h("div.split", main, side)];
}
