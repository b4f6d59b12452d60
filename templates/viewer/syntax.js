// Colours Python statements and SQL expressions.
import { h } from "./dom.js";

const PYTHON_WORDS =
  "and as assert async await def elif else for from if import in is lambda not or return while with " +
  "yield None True False";
const SQL_WORDS =
  "AND AS ASC BETWEEN BY CASE CURRENT DESC DISTINCT ELSE END EXISTS FILTER FOLLOWING IN IS LIKE NOT " +
  "NULL OR ORDER OVER PARTITION PRECEDING RANGE ROW ROWS THEN UNBOUNDED WHEN WHERE true false";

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

/** One list of nodes for each line of the text. */
function coloured(text, pattern) {
  const lines = [[]];
  for (const token of text.matchAll(pattern)) {
    const kind = Object.keys(token.groups).find((name) => token.groups[name]);
    for (const [at, part] of token[0].split(/\r?\n/).entries()) {
      if (at) lines.push([]);
      const line = lines.at(-1);
      if (kind) line.push(h(`span.syntax-${kind}`, part));
      else if (typeof line.at(-1) === "string") line[line.length - 1] += part;
      else line.push(part);
    }
  }
  return lines;
}

export const sql = (text) => coloured(text.replace(/\s*\n\s*/g, " "), SQL);

export const python = (text) => coloured(text.replaceAll("\r\n", "\n"), PYTHON);
