// Colours Python statements and SQL.
import { h } from "./dom.js";

const PYTHON_WORDS =
  "and as assert async await def elif else for from if import in is lambda not or return while with " +
  "yield None True False";
const SQL_WORDS =
  "ALL AND ANTI AS ASC BETWEEN BY CASE CREATE CROSS CUBE CURRENT DELETE DESC DISTINCT ELSE END EXCEPT EXISTS " +
  "FILTER FOLLOWING FROM FULL GROUP HAVING IN INNER INSERT INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE " +
  "LIMIT MATCHED MERGE NOT NULL NULLS ON OR ORDER OUTER OVER OVERWRITE PARTITION PRECEDING QUALIFY RANGE RIGHT " +
  "ROLLUP ROW ROWS SELECT SEMI SET TABLE THEN UNBOUNDED UNION UPDATE USING VIEW WHEN WHERE WITH TRUE FALSE";
const QUOTED_SQL = /^("""|''')(\s*(?:CREATE|DELETE|INSERT|MERGE|SELECT|UPDATE|WITH)\s[\s\S]*)\1$/i;

function tokenizer(quoted, words, flags) {
  const keyword = `\\b(?:${words.replaceAll(" ", "|")})\\b`;
  const rest = String.raw`(?<call>\b[A-Za-z_]\w*(?=\())|(?<number>\b\d[\d_.]*\b)|\w+|\s+|[^]`;
  return new RegExp(`${quoted.source}|(?<keyword>${keyword})|${rest}`, flags);
}

const PYTHON = tokenizer(
  /(?<comment>#.*)|(?<string>\b[rbfRBF]{1,2}(?=["'])|"""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/,
  PYTHON_WORDS,
  "g",
);
const SQL = tokenizer(/`[^`]*`|(?<string>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\*\*\*)/, SQL_WORDS, "gi");

function* tokensIn(text, pattern) {
  for (const { 0: token, groups } of text.matchAll(pattern)) {
    const [, quotes, query] = (pattern === PYTHON && token.match(QUOTED_SQL)) || [];
    if (query) yield* [[quotes, "string"], ...tokensIn(query, SQL), [quotes, "string"]];
    else yield [token, Object.keys(groups).find((name) => groups[name])];
  }
}

/** Each has its `text`, `kind`, `start`, `line`, and the `space` before it on that line. */
export function sqlTokens(sql) {
  const found = [];
  let [start, line, space] = [0, 1, ""];
  for (const [text, kind] of tokensIn(sql, SQL)) {
    const isSpace = /^\s/.test(text);
    if (!isSpace) found.push({ text, kind, start, line, space });
    space = isSpace ? text.slice(text.lastIndexOf("\n") + 1).replaceAll("\t", "    ") : "";
    start += text.length;
    line += text.split("\n").length - 1;
  }
  return found;
}

function appendToken(nodes, text, kind) {
  if (kind) nodes.push(h(`span.syntax-${kind}`, text));
  else if (typeof nodes.at(-1) === "string") nodes[nodes.length - 1] += text;
  else nodes.push(text);
}

/** One line of SQL. Where it wraps, it goes on below its own indentation. */
export function sqlLine({ tokens }) {
  const nodes = [];
  for (const [at, { text, kind, space }] of tokens.entries()) {
    if (at) appendToken(nodes, space);
    appendToken(nodes, text, kind);
  }
  const element = h("span.sql-line", nodes);
  if (tokens[0].space) element.style.marginLeft = `${tokens[0].space.length}ch`;
  return element;
}

/** One list of nodes for each line of the text. Lines that are not `wanted` stay empty. */
export function python(text, wanted) {
  const lines = [[]];
  for (const [token, kind] of tokensIn(text.replaceAll("\r\n", "\n"), PYTHON)) {
    for (const [at, part] of token.split("\n").entries()) {
      if (at) lines.push([]);
      if (!wanted || wanted.includes(lines.length - 1)) appendToken(lines.at(-1), part, kind);
    }
  }
  return lines;
}
