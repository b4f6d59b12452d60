// Taking things out of the page: Markdown, a Python call, CSV.
import { announce, button, h, icon } from "./dom.js";
import { fieldName, place, subtypeName, TERMS } from "./parts.js";

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Notebook frames and plain http pages have no clipboard API.
    const area = h("textarea.unseen", text);
    document.body.append(area);
    area.select();
    const copied = document.execCommand("copy");
    area.remove();
    if (!copied) return announce("The browser did not allow copying");
  }
  announce("Copied");
}

export const copyButton = (label, text) =>
  button("button", { "aria-label": `Copy ${label}`, onclick: () => copy(text()) }, icon("copy"), label);

function codeSpan(text) {
  const longest = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const [fence, space] = ["`".repeat(longest + 1), longest ? " " : ""];
  return `${fence}${space}${text.replace(/\s+/g, " ")}${space}${fence}`;
}

export function traceMarkdown(cell, trace, story) {
  const name = (column, path) => codeSpan(`${column.dataset.title}.${fieldName(column, path)}`);
  const at = ({ operation, site }) => `(${operation}${site ? ` at ${codeSpan(place(site))}` : ""})`;
  const origin = trace.origin === "columns" ? "" : `, ${TERMS[trace.origin][0].toLowerCase()}`;
  const sources = trace.sources.map(
    (link) =>
      `- ${name(link.column, link.path)}: ${subtypeName(link.subtype)}${link.masking ? ", masked" : ""}`,
  );
  const steps = story.flatMap(({ write, steps }) => [
    ...steps.map((step) => `${codeSpan(`${step.made} = ${step.expression}`)} ${at(step.call)}`),
    `Written to ${codeSpan(write.dataset.title)}${write.job && ` by ${codeSpan(write.job)}`} ${at(write.call)}`,
  ]);
  const blocks = [
    `### ${name(cell.column)} (${trace.role}${origin})`,
    trace.notes.map(codeSpan).join("\n"),
    sources.length && `From:\n\n${sources.join("\n")}`,
    `Steps:\n\n${steps.map((step, at) => `${at + 1}. ${step}`).join("\n")}`,
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

const quoted = (name) => (/^\w+$/.test(name) ? name : `\`${name.replaceAll("`", "``")}\``);

/** A frame that was not written is in no store, so only `spl.lineage` knows it. */
export function pythonCall(dataset, column, direction, hops = 5, rows = false) {
  const text = JSON.stringify;
  if (dataset.domain === "MEMORY" && dataset.writes.length) {
    const variable = /^[A-Za-z_]\w*$/.test(dataset.title) ? dataset.title : "df";
    return `spl.lineage(${variable})${column ? `[${text(column.name)}]` : ""}`;
  }
  const owner =
    dataset.name.includes("/") && !dataset.name.includes("`") ? quoted(dataset.name) : dataset.name;
  const subject = column
    ? [`${owner}.${quoted(column.name)}`, "COLUMN"]
    : [dataset.name, dataset.domain];
  const args = [...subject, direction].map((value) => text(value));
  if (hops !== 5) args.push(hops === Infinity ? "None" : hops);
  if (rows) args.push("row_inputs=True");
  return `spl.get_lineage(${args.join(", ")})`;
}

/** A spreadsheet would run a cell that starts like a formula. */
const csvCell = (value) =>
  `"${`${value ?? ""}`.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;

export function downloadCsv(name, rows) {
  const text = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
