// An edge's page: the writes that join two datasets or two fields.
import { stepsFor } from "./branches.js";
import { conditionRow } from "./conditions.js";
import { datasetOf } from "./data.js";
import { h, icon, paged } from "./dom.js";
import { excerpt } from "./excerpt.js";
import {
  empty,
  endLink,
  formula,
  link,
  meta,
  operation,
  pageHead,
  partBadge,
  runName,
  section,
  siteLink,
  writeMeta,
} from "./parts.js";
import { lastSteps, overlap } from "./trace.js";

const isAlong = ({ from }, input) =>
  from.column
    ? input.column === from.column && overlap(input.path, from.path)
    : input.read.dataset === from;

/** The steps of a cell, without the branches that cannot be this edge's. */
export const stepsAlong = (edge, cell) =>
  stepsFor(
    cell,
    cell.inputs.filter((input) => isAlong(edge, input)),
  );

/** For each write along an edge, the cells and conditions that the edge stands for. */
export function edgeWrites({ from, to }) {
  const along = (input) => isAlong({ from }, input);
  const uses = (derivation) => derivation.inputs.some(along) || derivation.origin === "unknown";
  const { asides, writes } = datasetOf(to);
  const found = (some) =>
    some
      .filter((write) => write.reads.some((read) => read.dataset === datasetOf(from)))
      .map((write) => ({
        write,
        cells: write.cells.filter(
          (cell) => (to.column ? cell.column === to.column : !from.column) && uses(cell),
        ),
        conditions: to.column ? [] : write.conditions.filter(uses),
      }))
      .filter(({ cells }) => !to.column || cells.length);
  return found(writes).length ? found(writes) : found(asides);
}

export const edgeEnds = ({ from, to }) => [
  link(from),
  icon("arrow"),
  from.column ? endLink(to) : link(to),
];

/** For a write that makes no column from the edge's start, and has no condition on it. */
export const idleText = ({ from }) =>
  from.column
    ? "The job names it, and so needs it, but no value and no row depends on it."
    : "Only its rows are read: no column is used.";

export function edgePage(edge) {
  const draw = (cell) => {
    const steps = edge.to.column ? stepsAlong(edge, cell) : lastSteps(cell);
    const lines = steps.map((step) => [
      h(
        "div.step-line",
        formula(step),
        meta(partBadge(step.part), operation(step.call), siteLink(step.site)),
      ),
      edge.to.column && !step.sqlLine && excerpt(step.site, step.made),
    ]);
    return h("li", h("div.names", link(cell.column)), lines, cell.note && h("p.muted", cell.note));
  };
  const cellSections = (cells) => {
    const [made, copied] = [true, false].map((wanted) =>
      cells.filter((cell) => stepsAlong(edge, cell).length > 0 === wanted),
    );
    return [
      made.length > 0 && section("Computed", made.length, paged(h("ul.stack"), made, draw, 25)),
      copied.length > 0 &&
        section(
          "Copied",
          copied.length,
          paged(h("div.names"), copied, (cell) => link(cell.column)),
        ),
    ];
  };
  const part = ({ write, cells, conditions }) => [
    section(
      "Written by",
      undefined,
      writeMeta(write),
      meta(runName(write.run)),
      !write.call.sql && excerpt(write.call.site),
    ),
    h(
      "div.split",
      cells.length > 0 && h("div", cellSections(cells)),
      conditions.length > 0 &&
        section("Conditions on rows", conditions.length, paged(h("ul.stack"), conditions, conditionRow)),
    ),
    !cells.length && !conditions.length && empty(idleText(edge)),
  ];
  return [
    pageHead("Edge", h("span.names", edgeEnds(edge))),
    paged(h("div"), edgeWrites(edge).reverse(), part, 3),
  ];
}
