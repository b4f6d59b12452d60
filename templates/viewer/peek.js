// The strip below the graph that sums up the selection, on a screen with no room for its page beside it.
import { button, byId, count, fill, h, icon } from "./dom.js";
import { edgeEnds, edgeWrites, idleText, stepsAlong } from "./edge.js";
import { flagBadges } from "./flags.js";
import { traceOf } from "./origins.js";
import {
  formula,
  jobBadge,
  link,
  markBadges,
  meta,
  moment,
  operation,
  originTerm,
  partBadge,
  siteLink,
  term,
  toolBadge,
  typeLabel,
  writeMeta,
} from "./parts.js";
import { selected, selectedEdge, selecting, selectionKey, update, watch, wideScreen } from "./state.js";
import { branchLines } from "./story.js";
import { currentCells, currentWrites, finalSteps, lastSteps } from "./trace.js";

const HINT = "Choose a dataset or a column, or press / to find one. The graph then shows its path.";

const stepLine = (step) =>
  h(
    "div.peek-step",
    formula(step),
    meta(partBadge(step.part), operation(step.call), siteLink(step.site)),
  );

function fieldPeek(field) {
  const cell = currentCells(field.column).at(-1);
  const trace = cell && traceOf(cell, field.path);
  const step = cell && [...finalSteps(cell)].at(-1);
  const branches = cell ? branchLines(cell) : [];
  const isSource = !cell && (field.dataset.writes.length || !field.dataset.asides.length);
  const badges = trace
    ? [term(trace.role), originTerm(trace.origin)]
    : isSource && h("span.badge", "source column");
  const words = cell
    ? "No formula: it is carried as it was read."
    : isSource && "No recorded write makes it.";
  return [
    meta(link(field), typeLabel(field.type), badges, markBadges(field).slice(0, 2)),
    branches.length > 1
      ? meta("One of:", branches.slice(0, 3), branches.length > 3 && `and ${branches.length - 3} more`)
      : step
        ? stepLine(step)
        : meta(words),
  ];
}

function edgePeek(edge) {
  const last = edgeWrites(edge).at(-1);
  if (!last) return meta(edgeEnds(edge));
  const { write, cells, conditions } = last;
  const heads = (cell) => stepsAlong(edge, cell).filter((step) => lastSteps(cell).includes(step));
  const [step] = edge.from.column ? [...cells.flatMap(heads), ...conditions.flatMap(lastSteps)] : [];
  const tally = edge.to.column
    ? "Copied unchanged"
    : `${count(cells.length, "column")}, ${count(conditions.length, "condition")} on rows`;
  return [
    meta(edgeEnds(edge), jobBadge(write.job), toolBadge(write.tool), moment(write.time)),
    step
      ? stepLine(step)
      : meta(
          cells.length + conditions.length ? tally : idleText(edge),
          operation(write.call),
          siteLink(write.call.site),
        ),
  ];
}

function datasetPeek(dataset) {
  const write = currentWrites(dataset).at(-1) ?? dataset.asides.at(-1);
  const tally = `${count(dataset.columns.length, "column")} · made from ${dataset.up.size} · read into ${dataset.down.size}`;
  return [meta(link(dataset), flagBadges(dataset), tally), write && writeMeta(write)];
}

function drawPeek() {
  const [subject, edge] = [selected(), selectedEdge()];
  byId("peek").hidden = wideScreen.matches;
  if (wideScreen.matches) return;
  if (!subject && !edge) return fill(byId("peek"), h("p.muted", HINT));
  const clear = () => update(edge ? { from: "", to: "" } : selecting());
  fill(
    byId("peek"),
    h(
      "div.peek-body",
      edge ? edgePeek(edge) : subject.column ? fieldPeek(subject) : datasetPeek(subject),
    ),
    button("button.primary", { onclick: () => update({ view: "details" }) }, "Explain", icon("arrow")),
    button("icon-button", { "aria-label": "Clear the selection", onclick: clear }, icon("close")),
  );
}

export const startPeek = () => watch(() => [selectionKey(), wideScreen.matches], drawPeek);
