// A column's page: where it comes from, step by step, and what depends on it.
import { count, folded, grouped, h, icon, paged, unique } from "./dom.js";
import { copyButton, pythonCall, traceMarkdown } from "./export.js";
import { traceOf, wholeSubtype } from "./origins.js";
import { conditionsSection, pageActions, writeSwitch } from "./overview.js";
import {
  columnLink,
  datasetLink,
  droppedBadge,
  empty,
  excerpt,
  formula,
  jobBadge,
  markBadge,
  meta,
  operation,
  originTerm,
  pageHead,
  replacedBadge,
  section,
  siteLink,
  sourceRow,
  subtypeBadge,
  TERMS,
  term,
  typeLabel,
  writeMeta,
} from "./parts.js";
import { carriersOf, downstream, finalSteps, makersOf, rootsOf, stepsOf, upstream } from "./trace.js";

/** The writes that a trace runs through, oldest first, each with its own cells and formulas. */
function storyOf(trace) {
  const inputs = [...trace.cells].flatMap((each) => each.inputs);
  const readers = grouped(
    inputs.flatMap((input) => makersOf(input).map((maker) => [maker.write, input.read])),
    ([write]) => write,
  );
  return [...grouped(trace.cells, (each) => each.write)]
    .sort(([a], [b]) => a.order - b.order)
    .map(([write, cells]) => {
      const reads = unique(readers.get(write)?.map(([, read]) => read));
      return { write, cells, reads, steps: stepsOf(write, cells) };
    });
}

const stop = (kind, label, ...content) =>
  h(`li.stop.${kind}`, h("div.stop-label", label), h("div.stop-body", content));

function fromStop(cell, trace) {
  const note =
    trace.origin !== "columns" &&
    h(
      `div.note.${trace.origin}`,
      icon(trace.origin),
      h(
        "div",
        h("p", TERMS[trace.origin][1]),
        trace.notes.map((text) => h("p", h("b", text))),
      ),
    );
  const counted = [...trace.cells].filter((each) => each.origin === "row_count");
  const context =
    trace.origin === "row_count" &&
    meta("Counts rows from", unique(counted.flatMap((each) => rootsOf(each.write))).map(datasetLink));
  const list = trace.sources.length > 0 && paged(h("ul.rows.boxed"), trace.sources, sourceRow, 12);
  return stop(
    "from",
    "From",
    note,
    context,
    list || (cell.origin === "columns" && !note && empty("No source column.")),
  );
}

function stepStop(step, role) {
  const isVia = role === "intermediate";
  const name = isVia ? "Via" : h("span", { tabindex: 0, "data-term": role }, TERMS[role][0]);
  const label = [name, meta(operation(step.call), siteLink(step.call.site)), isVia && term(role)];
  return stop(`step.${role}`, label, formula(step), excerpt(step.call.site, step.made));
}

function crossingStop({ write, cells, reads }) {
  const line = (verb, job, call) =>
    meta(h("span.verb", verb), jobBadge(job), operation(call), siteLink(call.site));
  const sameJob = reads.every((read) => read.write.job === write.job);
  const names = cells.map(({ column }) => columnLink(column));
  const lines = [
    line("written by", write.job, write.call),
    reads.map((read) => line("read by", read.write.job, read.call)),
  ];
  return stop(
    "crossing",
    sameJob ? "Stored" : "Next job",
    h("div.handover", h("div.names", icon("cross"), names), lines),
  );
}

function carriedStop(cell) {
  const calls = carriersOf(cell);
  const draw = (call) =>
    h(
      "li",
      operation(call),
      h("span.type", call.args.join(", ")),
      h("span.badges", siteLink(call.site)),
    );
  const list = () => paged(h("ol.rows"), calls, draw);
  return (
    calls.length > 0 &&
    stop("carried", "", folded("", `carried through ${count(calls.length, "step")}`, list))
  );
}

function traceList(cell, trace, story) {
  const final = finalSteps(cell);
  const stops = story.flatMap((part) => [
    ...part.steps.map((step) => () => stepStop(step, final.has(step) ? trace.role : "intermediate")),
    ...(part.write === cell.write ? [] : [() => crossingStop(part)]),
  ]);
  const output = h(
    "div.output",
    h("div.names", columnLink(cell.column), typeLabel(cell.column.type)),
    writeMeta(cell.write),
  );
  return h(
    "div.trace",
    h("ol", fromStop(cell, trace)),
    stops.length > 0 && paged(h("ol"), stops, (draw) => draw(), 24),
    h("ol", carriedStop(cell), stop("end", "Output", output)),
  );
}

function dependentsSection(column) {
  const inputs = [...downstream([column])];
  const found = [...grouped(inputs, ([{ owner }]) => owner.column ?? owner.write.dataset)].filter(
    ([to]) => to !== column,
  );
  const draw = ([to, links]) => {
    const name = to.dataset ? columnLink(to) : [h("span.muted", "rows of"), datasetLink(to)];
    const kinds = unique(links.map(([input]) => wholeSubtype(input))).map(subtypeBadge);
    return h(
      "li",
      name,
      h(
        "span.badges",
        droppedBadge(to.dataset ?? to),
        replacedBadge(links.map(([input]) => input.read)),
        kinds,
        h("span.hops", count(links[0][1], "hop")),
      ),
    );
  };
  const list = found.length
    ? paged(h("ul.rows"), found, draw, 15)
    : empty("Nothing in this report uses it.");
  return section("What depends on it", found.length, list);
}

function sourceSection(column) {
  const draw = (read) =>
    h(
      "li",
      meta(jobBadge(read.write.job), operation(read.call), siteLink(read.call.site)),
      excerpt(read.call.site),
    );
  const reads = [...grouped(column.dataset.reads, (read) => read.call.site)].map(([, [first]]) => first);
  const note = empty("No recorded write makes this column: traces start here.");
  return section("Where it is read", reads.length, note, paged(h("ul.stack"), reads, draw, 5));
}

export function columnPage(column) {
  const [write, switcher] = writeSwitch(
    column.dataset,
    column.cells.map((cell) => cell.write),
  );
  const cell = column.cells.find((each) => each.write === write);
  const trace = cell && { ...traceOf(cell), cells: upstream([cell]).cells };
  const story = cell && storyOf(trace);
  const direction = cell ? "UPSTREAM" : "DOWNSTREAM";
  const head = pageHead(
    datasetLink(column.dataset),
    h("code", column.name),
    meta(
      typeLabel(column.type),
      trace ? [term(trace.role), originTerm(trace.origin)] : h("span.badge", "source column"),
      column.marks.map(markBadge),
    ),
    story?.flatMap((part) => part.steps).length > 1 && [...finalSteps(cell)].slice(0, 2).map(formula),
    pageActions(
      cell && copyButton("Markdown", () => traceMarkdown(cell, trace, story)),
      copyButton("Python call", () => pythonCall(column.dataset, column, direction)),
    ),
  );
  const main = cell
    ? section("How it is made", undefined, switcher, traceList(cell, trace, story))
    : sourceSection(column);
  return [
    head,
    h("div.split", main, h("div", cell && conditionsSection(write), dependentsSection(column))),
  ];
}
