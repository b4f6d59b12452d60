// Taking things out of the page: to the clipboard, as a Python call, as CSV.
import { fullName } from "./answers.js";
import { datasetOf, pathOf } from "./data.js";
import { announce, button, h, icon } from "./dom.js";

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Notebook frames and plain http pages have no clipboard API.
    const [area, focused] = [h("textarea.unseen", text), document.activeElement];
    document.body.append(area);
    area.select();
    const copied = document.execCommand("copy");
    area.remove();
    focused.focus();
    if (!copied) return announce("The browser did not allow copying");
  }
  announce("Copied");
}

export const copyButton = (label, text) =>
  button("button", { "aria-label": `Copy ${label}`, onclick: () => copy(text()) }, icon("copy"), label);

const nameInPython = (subject) => fullName(datasetOf(subject).name, pathOf(subject));

/** A subject's name as one word of a shell. */
export function quotedName(subject) {
  const name = nameInPython(subject);
  return /^[\w./-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
}

/** A frame that was not written is in no store, so only `spl.lineage` knows it. */
function pythonCall(subject, question) {
  const { domain, title, writes } = datasetOf(subject);
  if (domain !== "MEMORY" || !writes.length)
    return `spl.${question}(${JSON.stringify(nameInPython(subject))})`;
  const variable = /^[A-Za-z_]\w*$/.test(title) ? title : "df";
  return `spl.lineage(${variable})${subject.column ? `[${JSON.stringify(subject.column.name)}]` : ""}`;
}

/** `spl.why` refuses a column that is gone. */
export const pythonButton = (subject, question) =>
  !(question === "why" && (subject.column.isGone || subject.dataset.dropped)) &&
  copyButton("Python call", () => pythonCall(subject, question));

/** A spreadsheet would run a cell that starts like a formula. */
const csvCell = (value) =>
  `"${`${value ?? ""}`.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;

function downloadCsv(name, rows) {
  const text = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
  // Without the byte order mark, Excel does not take it for UTF-8.
  const href = URL.createObjectURL(new Blob([`\ufeff${text}`], { type: "text/csv" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `rows` gives objects, of which the file has the `fields`. */
export function csvButton(label, name, fields, rows) {
  const cell = (row, field) =>
    Array.isArray(row[field]) ? row[field].join(field === "path" ? "." : "; ") : row[field];
  const onclick = () =>
    downloadCsv(name, [fields, ...rows().map((row) => fields.map((field) => cell(row, field)))]);
  return button("button", { onclick }, icon("download"), label);
}
