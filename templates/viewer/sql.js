// Lays SQL out for reading. Only the white space changes.
import { sqlTokens } from "./syntax.js";

const LONGEST_TYPED = 140; // A statement with a longer line was not laid out by its author.
const CLAUSES = new Set(
  "select from where group having order limit union intersect except qualify lateral join left right inner full cross set".split(
    " ",
  ),
);
const BEFORE_JOIN = new Set("left right inner full cross outer semi anti natural".split(" "));
const INDENT = 2;

/** Gives each token its `depth` in brackets and CASEs, and each opening one the token that is its `closer`. */
function nested(text) {
  const open = [];
  return sqlTokens(text).map((token, at, all) => {
    const isName =
      all[at - 1]?.text === "." || (all[at + 1]?.text === "(" && /^(left|right)$/i.test(token.text));
    token.word = isName || token.kind === "string" ? "" : token.text.toLowerCase();
    if (token.word === { "(": ")", case: "end" }[open.at(-1)?.word]) open.pop().closer = token;
    token.depth = open.length;
    if (["(", "case"].includes(token.word)) open.push(token);
    const before = all[at - 1]?.word;
    const isWindow = token.word === "partition" && all[at - 2]?.word === "over";
    token.isClause =
      (CLAUSES.has(token.word) || isWindow) &&
      !BEFORE_JOIN.has(before) &&
      !(before === "*" && token.word === "except") &&
      !(before === "distinct" && token.word === "from");
    return token;
  });
}

/** Where the column or clause that starts at a token ends: the index of the token after it. */
function itemEnd(tokens, first) {
  const { depth, isClause, word } = tokens[first];
  const endsAtComma = !isClause && !["on", "using", "when"].includes(word);
  const isBeyond = (token) =>
    token.depth < depth ||
    (token.depth === depth && (token.isClause || (endsAtComma && token.word === ",")));
  let at = first + 1;
  while (at < tokens.length && !isBeyond(tokens[at])) at++;
  return at;
}

const flat = (first, last) => last.start + last.text.length - first.start;

/** Whether the WHEN ... THEN ... around a THEN is longer than `width`. */
function isLongBranch(tokens, at, width) {
  const isEdge = ({ word, depth }) =>
    depth < tokens[at].depth || (depth === tokens[at].depth && ["when", "else"].includes(word));
  let [first, last] = [at, at];
  while (first > 0 && !isEdge(tokens[first])) first--;
  while (last + 1 < tokens.length && !isEdge(tokens[last + 1])) last++;
  return flat(tokens[first], tokens[last]) > width;
}

/** Marks where lines start. What fits stays on one line, but for the terms of a condition if `byTerm`. */
function breakLines(tokens, width, byTerm) {
  const groups = [{ indent: 0, isBroken: byTerm || flat(tokens[0], tokens.at(-1)) > width, byTerm }];
  let indent = 0; // of the current line
  const breakAt = (token, by) => {
    if (token && token !== tokens[0]) [token.indent, indent] = [by, by];
  };
  for (const [at, token] of tokens.entries()) {
    const { word } = token;
    if (groups.at(-1).closer === token) {
      const closed = groups.pop();
      if (closed.isBroken && (closed.isQuery || word === "end")) breakAt(token, closed.outer);
    }
    const group = groups.at(-1);
    if (token.isClause && group.isBroken && !group.isCase) {
      group.clause = word;
      group.isLong = flat(token, tokens[itemEnd(tokens, at) - 1]) + group.indent > width;
      breakAt(token, group.indent);
    } else if (word === "between") group.isInBetween = true;
    else if (word === "and" && group.isInBetween) group.isInBetween = false;
    else if (group.isBroken) {
      const isList = ["select", "set"].includes(group.clause);
      if (group.isCase && ["when", "else"].includes(word)) breakAt(token, group.indent);
      else if (
        group.isCase &&
        word === "then" &&
        !tokens[at + 1].closer &&
        isLongBranch(tokens, at, width - indent)
      )
        breakAt(token, group.indent + INDENT);
      else if (["and", "or"].includes(word) && !group.isCase)
        breakAt(token, group.indent + (group.clause || !token.depth ? INDENT : 0));
      else if (word === "," && isList && group.isLong) breakAt(tokens[at + 1], group.indent + INDENT);
      else if (
        word === "," &&
        !token.depth &&
        !group.clause &&
        tokens[at - 1].word === ")" &&
        tokens[at + 2]?.word === "as"
      )
        breakAt(tokens[at + 1], 0);
    }
    if (!token.closer) continue;
    const isQuery = ["select", "with", "partition"].includes(tokens[at + 1].word);
    const isBroken = group.isBroken && indent + flat(token, token.closer) > width;
    groups.push({
      closer: token.closer,
      outer: indent,
      indent: indent + INDENT,
      isBroken,
      isQuery,
      isCase: word === "case",
    });
    if (isBroken && isQuery) breakAt(tokens[at + 1], indent + INDENT);
  }
}

/** Each line is its `tokens`, each with the `space` before it, and the `number` of the typed line that it starts. */
function linesOf(tokens) {
  const lines = [];
  for (const [at, token] of tokens.entries()) {
    const starts = !at || token.indent !== undefined;
    if (starts)
      lines.push({
        tokens: [],
        number: !at || token.line > tokens[at - 1].line ? token.line : undefined,
      });
    token.space = starts ? " ".repeat(token.indent ?? 0) : token.space;
    lines.at(-1).tokens.push(token);
  }
  return lines;
}

/** A formula or a condition. Each AND term of a condition has a line of its own. */
export function formulaLines(text, isCondition, width = 64) {
  const tokens = nested(text.replace(/\s*\n\s*/g, " "));
  if (tokens.length) breakLines(tokens, width, isCondition);
  return linesOf(tokens);
}

/** A statement as it was typed or, if that was in a few very long lines, laid out anew. */
export function statementLines(text) {
  const tokens = nested(text);
  const isTyped = text.split("\n").every((line) => line.length <= LONGEST_TYPED);
  const firsts = tokens.filter((token, at) => !at || token.line > tokens[at - 1].line);
  const margin = firsts.reduce((least, token) => Math.min(least, token.space.length), Infinity);
  for (const token of firsts) {
    if (isTyped) token.indent = token.space.length - margin;
    else token.space = " ";
  }
  if (!isTyped) {
    for (const token of tokens) token.space = token.space && " ";
    breakLines(tokens, 72, false);
  }
  const lines = linesOf(tokens);
  for (const line of lines) for (const token of line.tokens) token.shownIn = line;

  const linesFrom = (first) => [
    ...new Set(tokens.slice(first, itemEnd(tokens, first)).map((token) => token.shownIn)),
  ];
  return {
    lines,
    isLaidOut: !isTyped,
    /** The lines on which a step is written. */
    of({ offset, sqlLine }) {
      const first = offset ? tokens.findIndex((token) => token.start >= offset - 1) : -1;
      return first >= 0 ? linesFrom(first) : lines.filter((line) => isTyped && line.number === sqlLine);
    },
    /** The lines on which the outermost SELECT only passes a column on. */
    passing(name) {
      const isItem = ({ depth, text: typed }, at) =>
        !depth &&
        typed.replaceAll("`", "").toLowerCase() === name.toLowerCase() &&
        [",", "from"].includes(tokens[at + 1]?.word) &&
        tokens.findLast((token, n) => n < at && !token.depth && token.isClause)?.word === "select";
      return tokens.filter(isItem).map((token) => token.shownIn);
    },
  };
}
