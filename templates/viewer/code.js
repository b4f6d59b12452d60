// The source listing: from a line of code to the columns that it makes.
import { statements, writes } from "./data.js";
import { button, byId, count, grouped, h, paged } from "./dom.js";
import { columnLink, datasetLink, empty, formula, pageHead, subtypeName } from "./parts.js";
import { explain, state, update } from "./state.js";
import { python } from "./syntax.js";

const files = grouped(statements, (statement) => statement.file);
const formulasOn = new WeakMap();
const fileNames = [...files.keys()];

export const currentFile = () => (files.has(state.file) ? state.file : fileNames[0]);

/** For each step of a write, the cell or condition that it ends up in, the nearest first. */
function destinations(write) {
  const found = [];
  for (const owner of [...write.cells, ...write.conditions])
    for (const at of owner.steps) found[at] ??= owner;
  for (let at = write.steps.length - 1; at >= 0; at--) {
    for (const parent of write.steps[at].parents) found[parent] ??= found[at];
  }
  return found;
}

/** What happens at each call site of a file: `{site, verb, label, subject, step}`. */
function effectsIn(file) {
  const here = (call) => call.site?.statement.file === file;
  const effects = writes
    .filter((write) => write.calls.some(here))
    .flatMap((write) => {
      const owners = destinations(write);
      const of = (verb, call, subject) => ({ call, verb, subject, label: subject.title });
      const made = write.steps.map((step, at) => {
        const subject = owners[at]?.column ?? write.dataset;
        const verb = `${subtypeName(owners[at]?.inputs[0]?.subtype ?? "filter")} →`;
        return {
          ...(step.made
            ? { call: step.call, verb: "makes", subject, label: step.made }
            : of(verb, step.call, subject)),
          step,
        };
      });
      const end = write.dataset.domain === "MEMORY" ? "frame" : "writes";
      return [
        ...write.reads.map((read) => of("reads", read.call, read.dataset)),
        ...made,
        of(end, write.call, write.dataset),
      ];
    });
  return grouped(
    effects.filter(({ call }) => here(call)),
    ({ call }) => call.site.statement,
  );
}

function effectChip([{ verb, label, subject }]) {
  const attributes = { title: `${verb} ${label}`, onclick: () => explain(subject) };
  if (verb === "makes") return button("chip.mono.made", attributes, h("span", label));
  return button("chip", attributes, h("em", verb), h("span", label));
}

/** Every written column that a formula ends up in, and the dataset if it shapes its rows. */
function effectDetail({ step }) {
  const { steps, cells, conditions, dataset } = step.write;
  const reached = new Set([steps.indexOf(step)]);
  for (const [at, { parents }] of steps.entries())
    if (parents.some((n) => reached.has(n))) reached.add(at);
  const uses = (derivation) => derivation.steps.some((at) => reached.has(at));
  const columns = cells.filter(uses).map((cell) => cell.column);
  const ends = [
    columns.length > 0 && [
      h("span.muted", "ends up in"),
      paged(h("div.names"), columns, (column) => columnLink(column), 6),
    ],
    conditions.some(uses) && [h("span.muted", "shapes the rows of"), datasetLink(dataset)],
  ];
  return h("li", formula(step), h("div.names", ends));
}

function codeLine(nodes, line, effects) {
  const text = h("span.code-text", nodes);
  if (!effects) return h("div.code-line", h("span.line-number", `${line}`), text);
  const chips = [...grouped(effects, ({ verb, label }) => `${verb} ${label}`).values()];
  const onclick = () => update({ file: currentFile(), line: `${line}` }, "replaceState");
  const number = button("line-number", { onclick, "aria-label": `Line ${line}` }, `${line}`);
  const element = h(
    "div.code-line.marked",
    { "data-line": line },
    number,
    text,
    h("div.chips", paged(h("div.chips"), chips, effectChip, 12)),
  );
  element.addEventListener("click", ({ target }) => target.closest("button") || onclick());
  formulasOn.set(
    element,
    effects.filter(({ step }) => step),
  );
  return element;
}

function statementBlock(statement, effects = []) {
  const byLine = grouped(effects, ({ call }) => call.site.line);
  const lines = statement.text
    ? python(statement.text)
    : [[h("span.syntax-comment", "# source not available")]];
  return h(
    "div.statement",
    lines.map((nodes, at) => codeLine(nodes, statement.line + at, byLine.get(statement.line + at))),
  );
}

export function codePage() {
  const file = currentFile();
  if (!file) return [pageHead("code", "No source"), empty("No call site was recorded.")];
  const effects = effectsIn(file);
  const own = files.get(file).toSorted((a, b) => a.line - b.line);
  const made = new Set(
    [...effects.values()]
      .flat()
      .filter(({ verb }) => verb === "makes")
      .map(({ label }) => label),
  );
  const onchange = (event) => update({ file: event.target.value, line: "" });
  const options = fileNames.map((value) =>
    h("option", { value, selected: value === file ? "" : null }, value),
  );
  const actions = h(
    "div.actions.beside",
    fileNames.length > 1 &&
      h(
        "label.switch",
        count(fileNames.length, "file"),
        h("select", { onchange, "data-key": "file" }, options),
      ),
    button("button", { onclick: () => moveLine(-1) }, "Previous", h("kbd", "k")),
    button("button", { onclick: () => moveLine(1) }, "Next", h("kbd", "j")),
  );
  const note = `${count(own.length, "statement")} that make ${count(made.size, "column")}. The code between them is not in this report.`;
  const listing = h(
    "div.listing",
    own.map((statement) => statementBlock(statement, effects.get(statement))),
  );
  return [pageHead("", h("code", file), h("p.muted", note), actions), listing];
}

const markedLines = () => [...byId("page").querySelectorAll(".code-line.marked")];

export function moveLine(by) {
  const lines = markedLines().map((element) => Number(element.dataset.line));
  lines.sort((a, b) => a - b);
  const now = Number(state.line);
  const next =
    by > 0
      ? (lines.find((line) => line > now) ?? lines[0])
      : (lines.findLast((line) => line < now) ?? lines.at(-1));
  if (next) update({ file: currentFile(), line: `${next}` }, "replaceState");
}

/** Opens the selected line in place. */
export function showCurrentLine() {
  const page = byId("page");
  for (const detail of page.querySelectorAll(".line-detail")) detail.remove();
  for (const element of markedLines()) {
    const current = element.dataset.line === state.line;
    element.classList.toggle("current", current);
    const made = current ? formulasOn.get(element) : [];
    if (made.length) element.after(h("div.line-detail", paged(h("ul.stack"), made, effectDetail, 12)));
  }
  const first = page.querySelector(".current");
  page.querySelector(".line-detail")?.scrollIntoView({ block: "nearest" });
  first?.scrollIntoView({ block: "nearest" });
  first?.querySelector("button").focus({ preventScroll: true });
}
