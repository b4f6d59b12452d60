// The source listing: from a line of code to the columns that it makes. The selection's lines are lit.
import { writes } from "./data.js";
import { writeLabel } from "./dataset.js";
import { button, byId, chipList, count, folded, grouped, h, paged, unique } from "./dom.js";
import { causesOf, codeFiles, effectsOf, endsOf } from "./effects.js";
import { fileLines, sqlListing, statementOf } from "./excerpt.js";
import { empty, formula, link, meta, pageHead, partBadge, repositoryLink, title } from "./parts.js";
import { explain, selected, selectedEdge, state, update } from "./state.js";
import { python } from "./syntax.js";

const effectsOn = new WeakMap();

function selectionCauses() {
  const subject = selectedEdge()?.to ?? selected();
  return subject ? causesOf(subject) : new Map();
}

/** The write, and perhaps the step, whose link led here. */
function linked() {
  const [write, step] = state.step.split(" ").map((at) => Number.parseInt(at, 10));
  return { write: writes[write], step: writes[write]?.steps[step] };
}

const filesOf = (causes) => unique([...causes.values()].flatMap((site) => site?.file ?? []));

const currentFile = (causes) =>
  codeFiles().has(state.file) ? state.file : (filesOf(causes)[0] ?? [...codeFiles().keys()][0]);

function effectChip([{ verb, label, subject }]) {
  const attributes = { title: `${verb} ${label}`, onclick: () => explain(subject) };
  if (verb === "makes") return button("chip.mono.made", attributes, title(label));
  return button("chip", attributes, h("em", verb), title(label));
}

function effectDetail({ step }) {
  const { columns, shapesRows } = endsOf(step);
  const ends = [
    partBadge(step.part),
    columns.length > 0 && [h("span.muted", "ends up in"), paged(h("div.names"), columns, link, 6)],
    shapesRows && [h("span.muted", "shapes the rows of"), link(step.write.dataset)],
  ];
  return h("li", formula(step), h("div.names", ends));
}

/** Puts what a line does beside it, with what concerns the selection first. */
function marked(row, effects, { causes }, line) {
  if (!effects?.length) return row;
  const isOwn = ({ cause }) => causes.has(cause);
  const isNear = ({ write }) => causes.has(write);
  const sorted = effects.toSorted((a, b) => isOwn(b) - isOwn(a) || isNear(b) - isNear(a));
  const chips = [...grouped(sorted, ({ verb, label }) => `${verb} ${label}`).values()];
  row.append(chipList(chips, effectChip, chips.length > 12 ? 4 : 12));
  row.classList.add("marked");
  if (effects.some(isOwn)) row.classList.add("own");
  Object.assign(row, {
    tabIndex: -1,
    onclick: ({ target }) => target.closest("button, a") || openLine(row),
  });
  if (line) row.dataset.line = line;
  effectsOn.set(row, sorted);
  return row;
}

function pythonBlock(statement, effects, view) {
  const byLine = grouped(effects, ({ site }) => site.line);
  const lines = statement.text
    ? python(statement.text)
    : [[h("span.syntax-comment", "# source not available")]];
  return lines.map((nodes, at) => {
    const line = statement.line + at;
    const row = h("div.code-line", h("span.line-number", `${line}`), h("span.code-text", nodes));
    return marked(row, byLine.get(line), view, line);
  });
}

/** A statement whose text is not that of the Python around it: it is in a file of its own, or was put together. */
function sqlBlock(call, effects, view) {
  const [statement, inFile] = [statementOf(call), fileLines(call)];
  const placed = effects.map((effect) => [statement.of(effect.step), effect]);
  const byLine = grouped(placed, ([lines]) => lines[0] ?? statement.lines[0]);
  const tones = new Map(
    placed.flatMap(([lines, { cause }]) =>
      view.causes.has(cause) ? lines.map((line) => [line, "own"]) : [],
    ),
  );
  const isItsFile = effects.some(({ step }) => step.hasOwnLine);
  const beside = (row, line) =>
    marked(
      row,
      byLine.get(line)?.map(([, effect]) => effect),
      view,
      isItsFile && inFile(line.tokens[0].line),
    );
  return sqlListing(call, tones, beside);
}

/** A file may have run in several versions. Statements that cover one line differently are told apart. */
function versionOf(statement, all, effects) {
  const end = (each) => each.line + each.text.split("\n").length;
  const rivals = all.filter(
    (other) =>
      other !== statement && other.text && other.line < end(statement) && statement.line < end(other),
  );
  const newest = effects.map(({ write }) => write).reduce((a, b) => (b.time > a.time ? b : a));
  return statement.text && rivals.length > 0 && h("p.version", writeLabel(newest));
}

function blocksOf(view) {
  const effects = codeFiles()
    .get(view.file)
    .flatMap(effectsOf)
    .filter(({ site }) => site.file === view.file);
  const isApart = ({ step, site }) =>
    Boolean(step?.sqlLine) && (!step.hasOwnLine || !site.statement.text);
  const typed = grouped(
    effects.filter((effect) => !isApart(effect)),
    ({ site }) => site.statement,
  );
  const queries = [...grouped(effects.filter(isApart), ({ step }) => step.call)];
  const isOwn = ([call, own]) =>
    2 * (call.write === linked().write) +
    (view.causes.has(call.write) || own.some(({ cause }) => view.causes.has(cause)));
  const query = (found, isOpen) => {
    const summary = [
      `SQL of ${found[0].write.dataset.title}`,
      found[0].write.dataset.writes.length > 1 && ` · ${writeLabel(found[0].write)}`,
    ];
    return folded("query", summary, () => sqlBlock(...found, view), isOpen);
  };
  const queryList = (some) => {
    const sorted = some.toSorted((a, b) => isOwn(b) - isOwn(a));
    return (
      some.length > 0 &&
      paged(
        h("div"),
        sorted,
        (found) => query(found, some.length === 1 || (found === sorted[0] && isOwn(found) > 0)),
        12,
        60,
      )
    );
  };
  const byCaller = grouped(queries, ([call]) =>
    typed.has(call.site?.statement) ? call.site.statement : undefined,
  );
  const statements = [...typed.keys()].sort((a, b) => a.line - b.line);
  const block = (statement) =>
    h(
      "div.statement",
      versionOf(statement, statements, typed.get(statement)),
      pythonBlock(statement, typed.get(statement), view),
      queryList(byCaller.get(statement) ?? []),
    );
  const made = new Set(effects.flatMap(({ verb, subject }) => (verb === "makes" ? subject : [])));
  return [
    [
      statements.map(block),
      byCaller.has(undefined) && h("div.statement", queryList(byCaller.get(undefined))),
    ],
    made.size,
  ];
}

export function codePage() {
  const causes = selectionCauses();
  const file = currentFile(causes);
  if (!file) return [pageHead("Code", "No source"), empty("No call site was recorded.")];
  const [blocks, made] = blocksOf({ file, causes });
  const show = (other) => update({ file: other, line: "", step: "" });
  const names = [...codeFiles().keys()];
  // Thousands of options are slow to draw, and search finds every file.
  const listed = names.length > 200 ? unique([file, ...filesOf(causes)]).slice(0, 200) : names;
  const options = listed.map((value) =>
    h("option", { value, selected: value === file ? "" : null }, value),
  );
  const label =
    listed === names
      ? count(names.length, "file")
      : `${listed.length} of ${count(names.length, "file")}`;
  const actions = h(
    "div.actions.beside",
    names.length > 1 &&
      h(
        "label.switch",
        label,
        h("select", { onchange: (event) => show(event.target.value), "data-key": "file" }, options),
      ),
    button("button", { onclick: () => moveLine(-1) }, "Previous", h("kbd", "k")),
    button("button", { onclick: () => moveLine(1) }, "Next", h("kbd", "j")),
  );
  const others = filesOf(causes).filter((other) => other !== file);
  const subject = selectedEdge()?.to ?? selected();
  const lit =
    subject &&
    meta(
      filesOf(causes).includes(file) ? "Lit for" : "No line here concerns",
      link(subject),
      others.length > 0 && [
        "also in",
        others.slice(0, 4).map((other) => button("link.site", { onclick: () => show(other) }, other)),
      ],
      others.length > 4 && `and ${others.length - 4} more`,
    );
  const note = h(
    "p.muted",
    `The statements that Spark was called from, which make ${count(made, "column")}.`,
  );
  return [pageHead("", h("code", file), lit || note, actions), h("div.listing", blocks)];
}

const markedLines = () =>
  [...byId("page").querySelectorAll(".code-line.marked")].filter((row) => row.checkVisibility());

/** Shows the formulas of one line in place. */
function openLine(row, isByReader = true) {
  const page = byId("page");
  page.querySelector(".line-detail")?.remove();
  page.querySelector(".current")?.classList.remove("current");
  row.classList.add("current");
  const effects = effectsOn.get(row);
  const made = effects.filter(({ step }) => step);
  const out = repositoryLink(effects[0].write.checkout, effects[0].site);
  out?.append("Open in the repository");
  if (made.length || out)
    row.after(h("div.line-detail", paged(h("ul.stack"), made, effectDetail, 12), out));
  if (!isByReader) return;
  update({ line: row.dataset.line ?? "" }, "replaceState");
  page.querySelector(".line-detail")?.scrollIntoView({ block: "nearest" });
  row.scrollIntoView({ block: "nearest" });
  row.focus({ preventScroll: true });
}

export function moveLine(by) {
  const rows = markedLines();
  const at = rows.findIndex((row) => row.matches(".current"));
  if (rows.length) openLine(rows.at(at < 0 ? Math.min(0, by) : (at + by) % rows.length));
}

/** Opens the line that the address names. Returns the row to scroll to: that one, or the selection's own. */
export function showCurrentLine() {
  const [rows, { write, step }] = [markedLines(), linked()];
  const having = (isIt) => (row) => effectsOn.get(row).some(isIt);
  const named = rows.filter((row) => row.dataset.line === state.line);
  const isStillThere = step && `${step.site.line}` === state.line;
  const current =
    (isStillThere && rows.find(having((effect) => effect.step === step))) ||
    named.find(having((effect) => effect.write === write)) ||
    named.at(-1);
  if (current) openLine(current, false);
  return (
    current ??
    rows.findLast((row) => row.matches(".own:has(.made)")) ??
    rows.findLast((row) => row.matches(".own"))
  );
}
