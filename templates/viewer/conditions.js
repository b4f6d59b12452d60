// What shaped the rows of a write: its filters, joins, groupings and sorts.
import { isInSubquery } from "./branches.js";
import { count, folded, grouped, h, paged, unique } from "./dom.js";
import {
  empty,
  formula,
  link,
  meta,
  originTerm,
  partBadge,
  section,
  siteLink,
  subtypeBadge,
} from "./parts.js";
import { fieldRead, lastSteps, stepsOf, writesBefore } from "./trace.js";

/** `a = t.a` only says which table a column is taken from. */
export const isQualifying = ({ made, expression }) =>
  expression.toLowerCase().endsWith(`.${made.toLowerCase()}`) && /^[\w`]+\.[\w`]+$/.test(expression);

/** Steps that read alike, as in the branches of a union, are told once, unless one is made from another. */
export function alikeSteps(steps) {
  const byText = [...grouped(steps, (step) => `${step.made} = ${step.expression}`).values()];
  const groups = byText.flatMap((alike) => {
    const before = (step) => stepsOf(step.write, [{ steps: step.parents }]);
    const depth = (step) => before(step).filter((each) => alike.includes(each)).length;
    return alike.length > 1 ? [...grouped(alike, depth).values()] : [alike];
  });
  const places = new Map(steps.map((step, at) => [step, at]));
  return groups.sort((a, b) => places.get(a.at(-1)) - places.get(b.at(-1)));
}

/** `t, branch 1` and `t, branch 2` become `t, branches 1, 2`. */
export function partsOf(steps) {
  const split = unique(steps.flatMap((step) => step.part || [])).map((part) =>
    part.match(/^(.*?)(?:branch (\d+))?$/s),
  );
  return [...grouped(split, ([, name]) => name)].map(([name, own]) =>
    own.length > 1 ? `${name}branches ${own.map((each) => each[2]).join(", ")}` : own[0][0],
  );
}

/** The formulas of the names that a condition uses, the nearest first. */
export function definitionsIn(condition) {
  const own = lastSteps(condition);
  const behind = stepsOf(condition.write, [condition]).filter(
    (step) => step.made && !own.includes(step) && !isQualifying(step),
  );
  return [...grouped(behind.toReversed(), (step) => step.made).values()].flatMap((steps) =>
    alikeSteps(steps.reverse()),
  );
}

export function conditionRow(condition) {
  const [steps, names] = [lastSteps(condition), definitionsIn(condition)];
  const isBare = !steps.some(({ expression }) => /^[A-Z]{4,}/.test(expression));
  const kinds = isBare && unique(condition.inputs.map((input) => input.subtype)).map(subtypeBadge);
  const gap = ["opaque", "unknown"].includes(condition.origin) && originTerm(condition.origin);
  const define = (alike) => h("li", formula(alike[0]), partsOf(alike).map(partBadge));
  const fields = unique(condition.inputs.map(fieldRead));
  const reads = () => paged(h("div.names"), fields, link, 40);
  return h(
    `li.condition.${names.length ? "defining" : ""}`,
    h(
      "div.step-line",
      h("div", steps.map(formula)),
      meta(kinds, gap, partsOf(steps).map(partBadge), siteLink(steps.at(-1)?.site)),
    ),
    condition.note && h("p.muted", condition.note),
    names.length > 0 &&
      h("div.definitions", paged(h("ul", { "aria-label": "Where" }), names, define, 12)),
    fields.length > 4
      ? folded("", `reads ${count(fields.length, "column")}`, reads)
      : fields.length > 0 && reads(),
  );
}

export function conditionsSection(write) {
  const list = (conditions) => paged(h("ul.stack"), conditions, conditionRow, 10);
  const inner = write.conditions.filter((condition) => lastSteps(condition).some(isInSubquery));
  const own = write.conditions.filter((condition) => !inner.includes(condition));
  const earlier = [...writesBefore([write]).keys()].filter(
    (each) => each !== write && each.conditions.length,
  );
  const fold = (each) =>
    folded(
      "earlier",
      `${count(each.conditions.length, "condition")} earlier, in ${each.dataset.title}`,
      () => list(each.conditions),
    );
  return section(
    "What shaped its rows",
    own.length,
    write.conditions.length ? list(own) : empty("This write has no filter, join, grouping or sort."),
    inner.length > 0 &&
      folded("earlier", `${count(inner.length, "condition")} inside subqueries`, () => list(inner)),
    paged(h("div"), earlier, fold, 8),
  );
}
