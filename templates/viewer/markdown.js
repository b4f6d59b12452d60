// A column's story as Markdown that needs nothing else to be understood.
import { labelOfStep } from "./branches.js";
import { definitionsIn, partsOf } from "./conditions.js";
import { report, titleOf } from "./data.js";
import { unique } from "./dom.js";
import { subtypeName } from "./parts.js";
import { lineAddress } from "./repository.js";
import { TERMS } from "./terms.js";
import { fieldRead, lastSteps, writesBefore } from "./trace.js";

function codeSpan(text) {
  const longest = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const [fence, space] = ["`".repeat(longest + 1), longest ? " " : ""];
  return `${fence}${space}${text.replace(/\s+/g, " ")}${space}${fence}`;
}

const spanOf = (subject) => codeSpan(titleOf(subject));

function whereText(call, site, parts = []) {
  const address = site && lineAddress(call.write.checkout, site.file, site.line);
  const line = site && codeSpan(`${site.file}:${site.line}`);
  const at = address ? `[${line}](<${address.replace(/[<>\s]/g, encodeURIComponent)}>)` : line;
  const words = [
    call.operation && codeSpan(call.operation),
    at && `at ${at}`,
    parts.length && `in ${parts.map(codeSpan).join(", ")}`,
  ];
  return words.some(Boolean) ? ` (${words.filter(Boolean).join(" ")})` : "";
}

function stepText(alike) {
  const [{ made, expression, call, site }] = alike;
  const parts = partsOf(alike.map((step) => ({ part: labelOfStep(step) })));
  return codeSpan(made ? `${made} = ${expression}` : expression) + whereText(call, site, parts);
}

function conditionText(condition) {
  const fields = unique(condition.inputs.map(fieldRead));
  const own = lastSteps(condition)
    .map((step) => stepText([step]))
    .join("; ");
  const gap =
    ["opaque", "unknown"].includes(condition.origin) &&
    `${condition.origin}: ${codeSpan(condition.note ?? "")}`;
  const below = [
    gap,
    ...definitionsIn(condition).map((alike) => `where ${stepText(alike)}`),
    fields.length && `reads ${fields.map(spanOf).join(", ")}`,
  ];
  return [`- ${own || "A condition"}`, ...below.filter(Boolean).map((text) => `  - ${text}`)].join("\n");
}

function storyMarkdown({ field, cell, role, origin, notes, sources, chapters }, at, { length }) {
  const from = sources.map(
    ({ subtype, masking, possible, ...read }) =>
      `- ${spanOf(fieldRead(read))}: ${subtypeName(subtype)}${masking ? ", masked" : ""}${possible ? ", possibly" : ""}`,
  );
  const steps = chapters.flatMap(({ write, steps: own, fields }) => [
    ...own.map((step) => stepText([step])),
    `Written to ${fields.map(spanOf).join(", ")}${write.job && ` by ${codeSpan(write.job)}`}${whereText(write.call, write.call.site)}`,
  ]);
  const shaping = [...writesBefore([cell.write]).keys()]
    .filter((write) => write.conditions.length)
    .sort((a, b) => a.order - b.order);
  const { commit, dirty } = cell.write.checkout;
  return [
    `### ${spanOf(field)} (${role}${origin === "columns" ? "" : `, ${TERMS[origin][0].toLowerCase()}`})`,
    length > 1 && `Write ${at + 1} of the ${length} that make it.`,
    notes.map(codeSpan).join("\n"),
    from.length && `From:\n\n${from.join("\n")}`,
    `Steps:\n\n${steps.map((step, before) => `${before + 1}. ${step}`).join("\n")}`,
    ...shaping.map(
      (write) =>
        `What shaped the rows of ${spanOf(write.dataset)}:\n\n${write.conditions.map(conditionText).join("\n")}`,
    ),
    !shaping.length && "No filter, join or grouping shaped its rows.",
    commit && `As it ran at commit ${codeSpan(commit)}${dirty ? ", with uncommitted changes" : ""}.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export function storiesMarkdown(stories) {
  const text = stories.map(storyMarkdown).join("\n\n");
  return `${text}\n${text.includes("***") ? `\n${report.maskNote.replace("***", "`***`")}\n` : ""}`;
}
