// The bar above the graph, and the card below it that sums up the selection.
import { columnKey } from "./data.js";
import { button, byId, choice, count, fill, h, icon, toggle } from "./dom.js";
import { edgeEnds, edgeWrites } from "./edge.js";
import { pinnedColumns } from "./lights.js";
import { traceOf } from "./origins.js";
import {
  columnLink,
  datasetLink,
  formula,
  jobBadge,
  markBadge,
  meta,
  moment,
  operation,
  originTerm,
  siteLink,
  term,
  typeLabel,
  writeMeta,
} from "./parts.js";
import { centredOn, defaultFocus, depthShown, focused, isLarge } from "./scene.js";
import { selecting, selection, selectionKey, state, update, watch } from "./state.js";
import { columnsFed, downstream, finalSteps, lastSteps } from "./trace.js";

export const DEPTHS = { 1: "1", 2: "2", 3: "3", 5: "5", all: "All" };
const HINT =
  "Point at a column to see its path. Click it to keep the path, and to get to the code that made it.";

export const rowsToggle = () =>
  toggle(state.rows, () => update({ rows: state.rows ? "" : "1" }), icon("dashed"), "Filters and joins");

function drawToolbar() {
  const { dataset } = selection();
  const [column] = pinnedColumns();
  const around = (changes) => update({ ...(!state.only && centredOn(defaultFocus())), ...changes });
  const directions = { up: "Upstream", "": "Both", down: "Downstream" };
  const only = toggle(
    state.only,
    () => update({ only: state.only ? "" : columnKey(column) }),
    icon("path"),
    "Only this path",
  );
  only.disabled = !state.only && !column;
  const centre = button(
    "button",
    { onclick: () => update(centredOn(dataset)) },
    icon("centre"),
    "Centre",
  );
  centre.disabled = !dataset || (dataset === focused() && !state.only);
  const everything = () => update({ ...centredOn(), direction: "", depth: "" });
  fill(
    byId("toolbar"),
    choice("Direction", directions, state.direction, (direction) => around({ direction })),
    h(
      "span.labelled",
      "Depth",
      choice("Depth", DEPTHS, depthShown(), (depth) => update({ ...centredOn(defaultFocus()), depth })),
    ),
    only,
    rowsToggle(),
    h("span.spacer"),
    !isLarge && focused() && button("button", { onclick: everything }, "Show all"),
    centre,
  );
}

const stepLine = (step) =>
  h("div.peek-step", formula(step), meta(operation(step.call), siteLink(step.call.site)));

function columnPeek(column) {
  const cell = column.cells.at(-1);
  const trace = cell && traceOf(cell);
  const step = cell && [...finalSteps(cell)].at(-1);
  const badges = trace ? [term(trace.role), originTerm(trace.origin)] : h("span.badge", "source column");
  const from = trace && new Set(trace.sources.map((link) => link.column)).size;
  const tally = [
    from && `from ${count(from, "source column")}`,
    `feeds ${count(columnsFed(downstream([column])).size, "column")}`,
  ];
  return [
    meta(
      columnLink(column),
      typeLabel(column.type),
      badges,
      column.marks.slice(0, 2).map(markBadge),
      tally.filter(Boolean).join(" · "),
    ),
    step
      ? stepLine(step)
      : meta(cell ? "No formula: it is carried as it was read." : "Traces start here."),
  ];
}

function edgePeek(selected) {
  const last = edgeWrites(selected).at(-1);
  if (!last) return meta(edgeEnds(selected));
  const { write, cells, conditions } = last;
  const [step] = selected.fromColumn ? [...cells, ...conditions].flatMap(lastSteps) : [];
  const tally = selected.column
    ? "Copied unchanged"
    : `${count(cells.length, "column")}, ${count(conditions.length, "condition")} on rows`;
  return [
    meta(edgeEnds(selected), jobBadge(write.job), moment(write.time)),
    step ? stepLine(step) : meta(tally, operation(write.call), siteLink(write.call.site)),
  ];
}

function datasetPeek(dataset) {
  const tally = `${count(dataset.columns.length, "column")} · ${dataset.up.size} upstream · ${dataset.down.size} downstream`;
  return [
    meta(datasetLink(dataset), tally),
    dataset.writes.length > 0 && writeMeta(dataset.writes.at(-1)),
  ];
}

function drawPeek() {
  const selected = selection();
  const { dataset, column, from } = selected;
  if (!dataset) return fill(byId("peek"), h("p.muted", HINT));
  const summary = from ? edgePeek(selected) : column ? columnPeek(column) : datasetPeek(dataset);
  fill(
    byId("peek"),
    h("div.peek-body", summary),
    button(
      "button.primary",
      { onclick: () => update({ view: "details" }) },
      column ? "Explain" : "Open",
      icon("arrow"),
    ),
    button(
      "icon-button",
      { "aria-label": "Clear the selection", onclick: () => update(selecting()) },
      icon("close"),
    ),
  );
}

export function startControls() {
  watch(() => state, drawToolbar);
  watch(selectionKey, drawPeek);
}
