// Quotes the job's code: the lines of one call, or a whole SQL statement with some of its lines lit.
import { button, h, paged, remembered } from "./dom.js";
import { showLine } from "./parts.js";
import { statementLines } from "./sql.js";
import { python, sqlLine } from "./syntax.js";

const EXCERPT_LINES = 8;
const SQL_LINES = 400; // that are drawn at once

/** The indexes of one call's lines in its statement: its own, down to the bracket that closes it. */
function linesOfCall(lines, first) {
  const indent = (at) => lines[at].search(/\S|$/);
  const closes = (at) => indent(at) === indent(first) && /^\s*([)\]]|""")/.test(lines[at]);
  const found = [first];
  for (let at = first + 1; at < lines.length && (indent(at) > indent(first) || closes(at)); at++)
    found.push(at);
  return found;
}

/** Quotes a call. Of a long one, only the lines that have the name of the column `made`, if any do. */
export function excerpt(site, made) {
  if (!site?.statement?.text) return undefined;
  const { text, line } = site.statement;
  const lines = text.split("\n");
  const all = linesOfCall(lines, site.line - line);
  const naming =
    all.length > 4 ? all.slice(1).filter((at) => lines[at].split(/\W+/).includes(made)) : [];
  const shown = (naming.length ? [all[0], ...naming] : all).slice(0, EXCERPT_LINES);
  const coloured = python(text, shown);
  const margin = new RegExp(`^\\s{0,${lines[all[0]].search(/\S|$/)}}`);
  const rows = shown.map((at) => {
    const [start, ...rest] = coloured[at];
    const nodes = [typeof start === "string" ? start.replace(margin, "") : start, rest];
    const cut = at !== all.at(-1) && !shown.includes(at + 1) && h("span.muted", " …");
    return h("span.code-line", h("span.line-number", `${line + at}`), h("span.code-text", nodes, cut));
  });
  return button("excerpt", { title: "Open in the code", onclick: () => showLine(site) }, rows);
}

const laidOut = new Map();

export const statementOf = (call) => remembered(laidOut, call.sql, () => statementLines(call.sql));

export const stepsIn = (call) => call.write.steps.filter((step) => step.call === call && step.sqlLine);

/** The line in its file of each line of a statement. A template may have more or fewer, so gaps may stay. */
export function fileLines(call) {
  const placed = stepsIn(call).filter((step) => step.hasOwnLine);
  const shifts = new Set(placed.map((step) => step.site.line - step.sqlLine));
  const [shift = 0] = shifts;
  return (line) =>
    shifts.size > 1 ? placed.find((step) => step.sqlLine === line)?.site.line : line + shift;
}

/** A call's SQL. `tones` has the class of each lit line, and `beside` gives what is to follow a line. */
export function sqlListing(call, tones, beside) {
  const [{ lines, isLaidOut }, inFile] = [statementOf(call), fileLines(call)];
  const draw = (line) => {
    const number =
      line.number && !(isLaidOut && lines.at(-1).tokens[0].line === 1) && inFile(line.number);
    const row = h(
      `div.code-line.${tones.get(line) ?? ""}`,
      h("span.line-number", `${number || ""}`),
      sqlLine(line),
    );
    return beside?.(row, line) ?? row;
  };
  const last = lines.findLastIndex((line) => tones.has(line));
  return paged(
    h(`div.sql.${isLaidOut ? "laid-out" : ""}`),
    lines,
    draw,
    Math.max(SQL_LINES, Math.min(last + 20, 5 * SQL_LINES)),
  );
}
