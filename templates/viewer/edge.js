// An edge's page: the writes that join two datasets or two columns.
import { h, icon, paged } from "./dom.js";
import { conditionRow } from "./overview.js";
import {
  columnLink,
  datasetLink,
  empty,
  excerpt,
  formula,
  meta,
  operation,
  pageHead,
  section,
  siteLink,
  writeMeta,
} from "./parts.js";
import { lastSteps, stepsOf } from "./trace.js";

/** For each write along the selected edge, the cells and conditions that the edge stands for. */
export function edgeWrites({ dataset, column, from, fromColumn }) {
  const along = (input) => (fromColumn ? input.column === fromColumn : input.read.dataset === from);
  const uses = (derivation) => derivation.inputs.some(along);
  return dataset.writes
    .filter((write) => write.reads.some((read) => read.dataset === from))
    .map((write) => ({
      write,
      cells: write.cells.filter((cell) => (column ? cell.column === column : !fromColumn) && uses(cell)),
      conditions: column ? [] : write.conditions.filter(uses),
    }))
    .filter(({ cells, conditions }) => !fromColumn || cells.length || conditions.length);
}

export const edgeEnds = ({ dataset, column, from, fromColumn }) => [
  fromColumn ? columnLink(fromColumn) : datasetLink(from),
  icon("arrow"),
  column ? columnLink(column) : [fromColumn && h("span.muted", "rows of"), datasetLink(dataset)],
];

export function edgePage(selected) {
  const draw = (cell) => {
    const steps = selected.column ? stepsOf(cell.write, [cell]) : lastSteps(cell);
    const lines = steps.map((step) => [
      formula(step),
      meta(operation(step.call), siteLink(step.call.site)),
      selected.column && excerpt(step.call.site, step.made),
    ]);
    return h("li", h("div.names", columnLink(cell.column)), lines);
  };
  const cellSections = (cells) => {
    const [made, copied] = [true, false].map((wanted) =>
      cells.filter((cell) => cell.steps.length > 0 === wanted),
    );
    return [
      made.length > 0 && section("Computed", made.length, paged(h("ul.stack"), made, draw)),
      copied.length > 0 &&
        section(
          "Copied",
          copied.length,
          paged(h("div.names"), copied, (cell) => columnLink(cell.column)),
        ),
    ];
  };
  const parts = edgeWrites(selected).map(({ write, cells, conditions }) => [
    section(
      "Written by",
      undefined,
      writeMeta(write),
      write.run && h("p.full-name", `run ${write.run}`),
      excerpt(write.call.site),
    ),
    h(
      "div.split",
      cells.length > 0 && h("div", cellSections(cells)),
      conditions.length > 0 &&
        section("Conditions on rows", conditions.length, paged(h("ul.stack"), conditions, conditionRow)),
    ),
    !cells.length && !conditions.length && empty("Only its rows are read: no column is used."),
  ]);
  return [pageHead("edge", h("span.names", edgeEnds(selected))), parts];
}
