// How a column is made: from its sources, step by step, through every job.
import { branchesOf, labelOfStep } from "./branches.js";
import { alikeSteps, partsOf } from "./conditions.js";
import { button, count, folded, grouped, h, icon, paged, unique } from "./dom.js";
import { excerpt, sqlListing, statementOf, stepsIn } from "./excerpt.js";
import { traceOf } from "./origins.js";
import {
  empty,
  formula,
  jobBadge,
  link,
  maskedBadge,
  meta,
  operation,
  partBadge,
  section,
  siteLink,
  subtypeBadge,
  term,
  toolBadge,
  typeLabel,
  writeMeta,
} from "./parts.js";
import { TERMS } from "./terms.js";
import {
  carriersOf,
  fieldRead,
  finalSteps,
  lastSteps,
  makersOf,
  rootsOf,
  stepsOf,
  upstream,
} from "./trace.js";

/** The trace of a field in one write, with its `chapters`: the writes that it runs through, oldest first. */
export function storyOf(field, cell) {
  const visits = upstream(field, [cell]);
  const handed = visits.flatMap(({ inputs }) =>
    inputs.flatMap((input) => makersOf(input).map(({ write }) => [write, input.read])),
  );
  const readers = grouped(handed, ([write]) => write);
  const chapters = [...grouped(visits, (visit) => visit.cell.write)].map(([write, own]) => {
    const cells = unique(own.map((visit) => visit.cell));
    const reads = unique(readers.get(write)?.map(([, read]) => read));
    return {
      write,
      cells,
      fields: unique(own.map((visit) => visit.field)),
      reads,
      steps: stepsOf(write, cells),
    };
  });
  return {
    ...traceOf(cell, field.path),
    field,
    cell,
    chapters: chapters.sort((a, b) => a.write.order - b.write.order),
  };
}

const stop = (kind, label, ...content) =>
  h(`li.stop.${kind}`, h("div.stop-label", label), h("div.stop-body", content));

function sourceRow(source) {
  const field = fieldRead(source);
  const kind = subtypeBadge(source.possible ? "POSSIBLE" : source.subtype);
  return h(
    "li",
    link(field),
    typeLabel(field.type),
    h("span.badges", source.masking && maskedBadge(), kind),
  );
}

/** The groupings that a count is taken within: those of its own call, and of its own part of a statement. */
function groupingsOf(cell) {
  const counts = stepsOf(cell.write, [cell]);
  const isOwn = (step) =>
    /^GROUP BY /.test(step.expression) &&
    counts.some(({ call, part }) => call === step.call && part === step.part);
  return cell.write.conditions
    .flatMap(lastSteps)
    .filter(isOwn)
    .map((step) => step.expression.slice("GROUP BY ".length));
}

function fromStop({ cell, origin, notes, sources, chapters }) {
  const counted =
    origin === "row_count"
      ? chapters.flatMap(({ cells }) => cells).filter((each) => each.origin === origin)
      : [];
  const groups = unique(counted.flatMap(groupingsOf)).map((keys) =>
    h("p", "A count for each group of ", h("code", keys)),
  );
  const words = h(
    "div",
    h("p", TERMS[origin]?.[1]),
    groups,
    notes.map((text) => h("p", h("b", text))),
  );
  const note = origin !== "columns" && h(`div.note.${origin}`, icon(origin), words);
  const roots = unique(counted.flatMap((each) => rootsOf(each.write)));
  const list = sources.length > 0 && paged(h("ul.rows.boxed"), sources, sourceRow, 12);
  return stop(
    "from",
    "From",
    note,
    roots.length > 0 &&
      meta(
        "Counts rows from",
        roots.map((root) => link(root)),
      ),
    list || (cell.origin === "columns" && !note && empty("No source column.")),
  );
}

function stepStop(alike, role) {
  const [step] = alike;
  const isVia = role === "intermediate";
  const name = isVia ? "Via" : h("span", { tabindex: 0, "data-term": role }, TERMS[role][0]);
  const sites = [...grouped(alike, ({ site }) => `${site?.file}:${site?.line}`).values()]
    .slice(0, 4)
    .map(([{ site }]) => siteLink(site));
  const label = [
    name,
    meta(operation(step.call), sites, partsOf(alike).map(partBadge)),
    isVia && term(role),
  ];
  return stop(`step.${role}`, label, formula(step), !step.sqlLine && excerpt(step.site, step.made));
}

function crossingStop({ write, fields, reads }) {
  const line = (verb, call) =>
    meta(
      h("span.verb", verb),
      jobBadge(call.write.job),
      toolBadge(call.write.tool),
      operation(call),
      siteLink(call.site),
    );
  const sameJob = reads.every((read) => read.write.job === write.job);
  const lines = [
    line("written by", write.call),
    reads.slice(0, 6).map((read) => line("read by", read.call)),
  ];
  const names = h(
    "div.names",
    icon("cross"),
    fields.map((field) => link(field)),
  );
  return stop("crossing", sameJob ? "Stored" : "Next job", h("div.handover", names, lines));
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

/** A line for each way in which a cell gets its final value, and none if it is only copied. */
export function branchLines(cell) {
  const { steps, copies } = branchesOf(cell);
  const copied = unique(copies.map(fieldRead)).map((field) =>
    h("div.branch", h("span.muted", "copied from"), link(field)),
  );
  const computed = alikeSteps(steps).map((alike) => {
    const parts = partsOf(alike.map((step) => ({ part: labelOfStep(step) })));
    return h("div.branch", formula(alike[0]), parts.map(partBadge));
  });
  return steps.length ? [...copied, ...computed] : [];
}

export function storyList(story) {
  const { cell, field, role, chapters } = story;
  const final = finalSteps(cell);
  const stops = chapters.flatMap((chapter) => [
    ...[...grouped(chapter.steps, (step) => step.call).values()]
      .flatMap(alikeSteps)
      .map(
        (alike) => () => stepStop(alike, alike.some((step) => final.has(step)) ? role : "intermediate"),
      ),
    ...(chapter.write === cell.write ? [] : [() => crossingStop(chapter)]),
  ]);
  const output = h(
    "div.output",
    h("div.names", link(field), typeLabel(field.type)),
    writeMeta(cell.write),
  );
  return h(
    "div.trace",
    h("ol", fromStop(story)),
    stops.length > 0 && paged(h("ol"), stops, (draw) => draw(), 16, 32),
    h("ol", carriedStop(cell), stop("end", "Output", output)),
  );
}

/** The class of each line of a call's SQL that makes some cells. */
function litLines(call, cells) {
  const statement = statementOf(call);
  const own = stepsOf(call.write, cells).filter((step) => step.call === call && step.sqlLine);
  const isPassed = (cell) => lastSteps(cell).every((step) => step.part);
  const lines = [
    ...own.flatMap((step) => statement.of(step)),
    ...cells.filter(isPassed).flatMap((cell) => statement.passing(cell.name)),
  ];
  return new Map(lines.map((line) => [line, "own"]));
}

function sqlBox(call, cells) {
  const box = h(
    "div.sql-box.scrolls",
    { tabindex: 0, role: "group", "aria-label": "SQL" },
    sqlListing(call, litLines(call, cells)),
  );
  const places = [...box.querySelectorAll(".own:not(.own + .own)")];
  let at = 0;
  const next = () => {
    at = (at + 1) % places.length;
    scrollToLine(box, places[at]);
  };
  return [
    box,
    meta(
      siteLink(stepsIn(call)[0]?.site ?? call.site),
      places.length > 1 && button("link.site", { onclick: next }, `next of ${places.length} lit places`),
      statementOf(call).isLaidOut && "with line breaks added",
    ),
  ];
}

export const scrollToLine = (box, line = box.querySelector(".own")) =>
  box.scrollTo(0, (line?.offsetTop ?? 0) - box.clientHeight / 4);

/** Each SQL statement on the way, whole, with the column's own lines lit. The last one is open. */
export function sqlSection({ chapters }) {
  const found = chapters.toReversed().flatMap(({ write, cells }) =>
    write.calls
      .filter((call) => call.sql)
      .reverse()
      .map((call) => [call, cells]),
  );
  const draw = ([call, cells]) =>
    found.length > 1
      ? folded(
          "earlier",
          `in ${call.write.dataset.title}`,
          () => sqlBox(call, cells),
          call === found[0][0],
        )
      : sqlBox(call, cells);
  return found.length > 0 && section("Its SQL", undefined, paged(h("div"), found, draw, 8));
}
