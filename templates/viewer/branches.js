// Which branch of a union, CTE or subquery a formula belongs to. This mirrors `query/branches.py`.
import { grouped, remembered } from "./dom.js";
import { closure, lastSteps, makersOf, stepsOf } from "./trace.js";

const UNIONS = ["union", "unionAll", "unionByName"];
const VALUE = String.raw`(?:null|true|false|-?\d[\d.]*[a-z]{0,2}|(?:[a-z_]+ ?)?'[^']*')`;
const LITERAL = new RegExp(String.raw`^(?:${VALUE}|cast\(${VALUE} as \w+(?:\([\d, ]+\))?\))$`, "i");
const REFERENCE = /^(?:[\p{L}\p{N}_.]|`[^`]*`)+$/u;

const withCommas = (...words) => words.filter(Boolean).join(", ");

const isLiteral = (step) => LITERAL.test(step.expression);

export const isCopy = ({ subtype, into, possible }) =>
  subtype === "IDENTITY" && !into.length && !possible;

function holdsClause({ call, expression }, step) {
  const at = expression.indexOf(
    ` ${step.expression}`,
    expression.indexOf("(SELECT ") + "(SELECT ".length,
  );
  const rest = expression.slice(at + 1 + step.expression.length);
  return call === step.call && at >= 0 && /^(\)| (?!AND |OR )[A-Z])/.test(rest);
}

function conditionsInSubqueries({ steps }) {
  const holders = steps.filter((step) => step.expression.includes("(SELECT "));
  const alike = grouped(steps, (step) => step.expression);
  // If the outer query has the same words too, it cannot be told which step is which.
  const isInner = (step) =>
    alike.get(step.expression).filter(({ call }) => call === step.call).length <=
    holders.filter((holder) => holdsClause(holder, step)).length;
  return new Set(holders.length ? steps.filter((step) => !step.made && isInner(step)) : []);
}

export function isInSubquery(step) {
  step.write.inner ??= conditionsInSubqueries(step.write);
  return step.write.inner.has(step);
}

/** The calls that feed only one side of a union, by the nearest. */
function branchesOfCalls({ calls }) {
  const [found, fed] = [new Map(), new Map()];
  for (const call of calls.toReversed()) {
    found.set(call, fed.get(call)?.size === 1 ? [...fed.get(call)][0] : "");
    const union = call.site ? `union at line ${call.site.line}` : "union";
    for (const [side, parent] of call.parents.entries()) {
      const branch = UNIONS.includes(call.operation) ? `${union}, branch ${side + 1}` : found.get(call);
      remembered(fed, calls[parent], () => new Set()).add(branch);
    }
  }
  return found;
}

export const partOf = (step) => withCommas(step.part, isInSubquery(step) && "inside a subquery");

export function labelOfStep(step) {
  step.write.branches ??= branchesOfCalls(step.write);
  return withCommas(step.write.branches.get(step.call), partOf(step));
}

/** The steps that may lie between some of a cell's inputs and the cell, oldest first. */
export function stepsFor(cell, inputs) {
  const { write } = cell;
  if (!inputs.length || cell.origin !== "columns" || inputs.some((input) => input.possible))
    return stepsOf(write, [cell]);
  const heads = cell.steps.filter((at) => !isLiteral(write.steps[at]));
  const behind = stepsOf(write, [{ steps: heads }]);
  if (!inputs.every(isCopy)) return behind;
  const found = behind.filter((step) => !isLiteral(step));
  if (cell.inputs.every(isCopy)) return found;
  const plain = (some) => some.filter((at) => REFERENCE.test(write.steps[at].expression));
  const references = closure(plain(heads), (at) => plain(write.steps[at].parents));
  return found.filter((step) => references.has(write.steps.indexOf(step)));
}

/** The ways in which a cell gets its final value: the formula of each branch, and the inputs that one copies. */
export function branchesOf(cell) {
  const cells = [
    ...closure([cell], (each) => (each.steps.length ? [] : each.inputs.flatMap(makersOf))).keys(),
  ];
  const copiesOf = (each) => {
    if (!each.steps.length)
      return each.inputs.filter((input) => isCopy(input) && !makersOf(input).length);
    // A formula that is left for the only input already tells of it.
    if (each.inputs.length === 1 && stepsFor(each, each.inputs).length) return [];
    const heads = lastSteps(each);
    const isBranched = heads.some((step) => isLiteral(step) || /branch \d/.test(labelOfStep(step)));
    return isBranched || heads.length > 1 ? each.inputs.filter(isCopy) : [];
  };
  return { steps: cells.flatMap(lastSteps), copies: cells.flatMap(copiesOf) };
}
