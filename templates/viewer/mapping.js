// The source-to-target sheet. This mirrors `query/mapping.py`: embedded, its rows would be many times the page.
import { quoted } from "./answers.js";
import { labelOfStep, stepsFor } from "./branches.js";
import { fieldAt, NONE } from "./data.js";
import { grouped, remembered, unique } from "./dom.js";
import { csvButton } from "./export.js";
import { ORIGINS, wholeSubtype } from "./origins.js";
import { closure, currentCells, lastSteps, makersOf, through } from "./trace.js";

const FIELDS =
  "target target_column target_type source source_column source_type subtype formula conditions tags job file line commit tool";
const GAPS = ["UNKNOWN", "OPAQUE", "POSSIBLE"];
// Of several ways from one source, the first of these is shown.
const SHOWN_FIRST = [
  ...GAPS,
  ..."AGGREGATION TRANSFORMATION IDENTITY CONDITIONAL WINDOW FILTER JOIN GROUP_BY SORT ROW_COUNT CONSTANT".split(
    " ",
  ),
];

// A way is how one `source` reaches a cell: by which `input`, with which `origin`, and through what it has `passed`:
// the input by which it entered each cell, or the cell itself if by none.
const waysByCell = new Map();

function subtypeOf({ input, origin }) {
  if (input?.possible) return "POSSIBLE";
  return input && origin === "columns" ? wholeSubtype(input) : origin.toUpperCase();
}

function* eachWay({ write, origin, inputs }) {
  const isLost = origin === "unknown" || (origin === "opaque" && !inputs.length);
  if (isLost && write.reads.length) yield* write.reads.map((read) => ({ source: read.dataset, origin }));
  else if (isLost || !inputs.length) yield { origin };
  for (const input of inputs) {
    if (!makersOf(input).length) yield { source: input.column.dataset, input, origin, passed: [input] };
    for (const way of makersOf(input).flatMap((maker) => waysByCell.get(maker))) {
      const worst =
        origin === "columns"
          ? way.origin
          : ORIGINS.findLast((each) => [origin, way.origin].includes(each));
      const link = way.input && through(input, way.input);
      if (link || !way.input)
        yield { ...way, input: link, origin: worst, passed: [input, ...way.passed] };
    }
  }
}

function waysInto(cell) {
  const behind = closure([cell], (each) =>
    waysByCell.has(each) ? NONE : each.inputs.flatMap(makersOf),
  );
  const identity = ({ source, origin, input: i }) =>
    `${[source?.order, origin, i && [i.column.name, i.path, "|", i.into, i.subtype, i.shape, i.possible]]}`;
  for (const each of [...behind.keys()].sort((a, b) => a.write.order - b.write.order)) {
    remembered(waysByCell, each, () => {
      const ways = [...grouped(eachWay(each), identity).values()].map((alike) => {
        return { ...alike[0], passed: unique(alike.flatMap((way) => way.passed ?? each)) };
      });
      // A constant that is mixed with columns is no source.
      const known = ways.filter((way) => way.source || GAPS.includes(subtypeOf(way)));
      return known.length ? known : ways;
    });
  }
  return waysByCell.get(cell);
}

const labelled = (label, text) => (label ? `[${label}] ${text}` : text);

/** Where a tool has reported no formula, each column and its use stand for it. */
function conditionTexts(condition) {
  const formulas = lastSteps(condition).map((step) => labelled(labelOfStep(step), step.expression));
  const uses = condition.inputs.map(
    ({ subtype, name, path }) => `${subtype} ${[name, ...path].map(quoted).join(".")}`,
  );
  return [formulas, uses, [`${condition.origin}: ${condition.note}`]].find((texts) => texts.length);
}

/** The steps of each cell on some ways, in the order in which they ran. */
function stepsOn(ways) {
  const entered = grouped(unique(ways.flatMap((way) => way.passed)), (each) => each.owner ?? each);
  const inOrder = [...entered].sort(
    ([a], [b]) => a.write.order - b.write.order || (a.name > b.name) - (a.name < b.name),
  );
  return new Map(inOrder.map(([cell, by]) => [cell, stepsFor(cell, by.includes(cell) ? NONE : by)]));
}

function formulaText(onWay) {
  const texts = [...onWay].flatMap(([cell, steps]) => {
    const heads = steps.filter((step) => lastSteps(cell).includes(step));
    return steps.map((step) => {
      const nth = heads.length > 1 && heads.indexOf(step) + 1;
      const label = labelOfStep(step) || (nth && `alternative ${nth}`);
      const named = `${quoted(step.made || cell.name)} = ${step.expression}`;
      return [labelled(label, named), labelled(label, step.expression)];
    });
  });
  const formulas = new Map(texts);
  return [...(formulas.size > 1 ? formulas.keys() : formulas.values())].join("; ");
}

function rowsOfCell(cell) {
  const { write } = cell;
  const bySource = grouped(waysInto(cell), ({ source, input }) =>
    input ? fieldAt(input.column, input.path) : source,
  );
  return [...bySource].map(([source, ways]) => {
    const onWay = stepsOn(ways);
    const site = onWay.get(cell).at(-1)?.site ?? write.call.site;
    const conditions = unique([...onWay.keys()].map((each) => each.write)).flatMap((each) =>
      each.conditions
        .flatMap(conditionTexts)
        .map((text) => (each === write ? text : `${each.dataset.name}: ${text}`)),
    );
    return {
      source: ways[0].source?.name,
      source_column: ways[0].input && [ways[0].input.name, ...source.path].join("."),
      source_type: source?.type,
      subtype: SHOWN_FIRST.find((subtype) => ways.some((way) => subtypeOf(way) === subtype)),
      formula: formulaText(onWay),
      conditions: unique(conditions).join("; "),
      job: write.job,
      file: site?.file,
      line: site?.line,
      commit: write.checkout.commit,
      tool: write.tool,
    };
  });
}

export const mappingRows = (dataset) =>
  dataset.columns
    .filter((column) => !column.isGone)
    .flatMap((column) => {
      const held = column.marks.filter(
        ({ kind, status }) => kind === "tag" && ["ACTIVE", "EARLIER_OBJECT"].includes(status),
      );
      const tags = unique(
        held.map(({ label, state }) => (state === "raw" ? label : `${label} (${state})`)),
      )
        .sort()
        .join("; ");
      const found = grouped(
        currentCells(column).toReversed().flatMap(rowsOfCell),
        (row) => `${[row.source, row.source_column, row.job]}`,
      );
      const rows = found.size ? [...found.values()].map(([first]) => first) : [{ subtype: "UNKNOWN" }];
      return rows.map((row) => ({
        target: dataset.name,
        target_column: column.name,
        target_type: column.type,
        tags,
        ...row,
      }));
    });

export const mappingButton = (some) =>
  csvButton("Mapping", "mapping.csv", FIELDS.split(" "), () => some.flatMap(mappingRows));
