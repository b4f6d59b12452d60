// Colours Python statements and SQL expressions.
import { h } from "./dom.js";

const PYTHON_WORDS =
  "and as assert async await def elif else for from if import in is lambda not or return while with " +
  "yield None True False";
const SQL_WORDS =
  "ALL AND AS ASC BETWEEN BY CASE CREATE CURRENT DELETE DESC DISTINCT ELSE END EXISTS FILTER FIRST " +
  "FOLLOWING FROM GROUP HAVING IN INSERT INTO IS JOIN LAST LEFT LIKE LIMIT MATCHED MERGE NOT NULL NULLS " +
  "ON OR ORDER OVER OVERWRITE PARTITION PRECEDING RANGE ROW ROWS SELECT SET TABLE THEN UNBOUNDED UNION " +
  "UPDATE USING VIEW WHEN WHERE WITH true false";
const QUOTED_SQL = /^("""|''')(\s*(?:CREATE|DELETE|INSERT|MERGE|SELECT|UPDATE|WITH)\s[\s\S]*)\1$/i;

function tokenizer(quoted, words) {
  const keyword = `\\b(?:${words.replaceAll(" ", "|")})\\b`;
  const rest = String.raw`(?<call>\b[A-Za-z_]\w*(?=\())|(?<number>\b\d[\d_.]*\b)|\w+|[^]`;
  return new RegExp(`${quoted.source}|(?<keyword>${keyword})|${rest}`, "g");
}

const PYTHON = tokenizer(
  /(?<comment>#.*)|(?<string>\b[rbfRBF]{1,2}(?=["'])|"""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/,
  PYTHON_WORDS,
);
const SQL = tokenizer(/`[^`]*`|(?<string>'(?:\\.|[^'\\])*'|\*\*\*)/, SQL_WORDS);

function* tokens(text, pattern) {
  for (const { 0: token, groups } of text.matchAll(pattern)) {
    const [, quotes, query] = (pattern === PYTHON && token.match(QUOTED_SQL)) || [];
    if (query) yield* [[quotes, "string"], ...tokens(query, SQL), [quotes, "string"]];
    else yield [token, Object.keys(groups).find((name) => groups[name])];
  }
}

/** One list of nodes for each line of the text. Lines that are not `wanted` stay empty. */
function coloured(text, pattern, wanted) {
  const lines = [[]];
  for (const [token, kind] of tokens(text, pattern)) {
    for (const [at, part] of token.split("\n").entries()) {
      if (at) lines.push([]);
      if (wanted && !wanted.includes(lines.length - 1)) continue;
      const line = lines.at(-1);
      if (kind) line.push(h(`span.syntax-${kind}`, part));
      else if (typeof line.at(-1) === "string") line[line.length - 1] += part;
      else line.push(part);
    }
  }
  return lines;
}

export const sql = (text) => coloured(text.replace(/\s*\n\s*/g, " "), SQL);

export const python = (text, wanted) => coloured(text.replaceAll("\r\n", "\n"), PYTHON, wanted);
