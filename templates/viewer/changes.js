// A diff or a plan: what changed between two sides, on which line, and what that breaks.
import { comparison, writes } from "./data.js";
import { button, count, grouped, h, icon, paged } from "./dom.js";
import { tagMeta } from "./findings.js";
import { showInGraph } from "./graph.js";
import {
  changeName,
  empty,
  formula,
  jobBadge,
  link,
  meta,
  notice,
  pageHead,
  section,
  siteLink,
  tagBadge,
} from "./parts.js";
import { writtenBy } from "./scene.js";
import { selected, selecting } from "./state.js";
import { python } from "./syntax.js";

const JOB_STATUSES = {
  fails: ["breaks", "would fail"],
  not_checked: ["change", "not checked"],
  ok: ["succeeded", "ok"],
};
const SEVERITY_TONES = { breaking: "breaks", recomputed: "change", additive: "succeeded" };

let statementsByFile;

/** A site on some line, in the newest write that quotes it and `isWanted`. */
export function findLine(file, line, isWanted) {
  const sitesOf = (write) => [...write.calls, ...write.steps].flatMap(({ site }) => site ?? []);
  statementsByFile ??= grouped(
    writes.toSorted((a, b) => b.time - a.time).flatMap(sitesOf),
    (site) => site.file,
  );
  const covers = ({ statement }) =>
    statement.line <= line && line < statement.line + statement.text.split("\n").length;
  const found = statementsByFile.get(file)?.find((site) => covers(site) && isWanted(site.write));
  return found && { ...found, line };
}

function changeLine(tone, sign, text) {
  const [, made, expression = text] = text.match(/^([^\s=']+) = (.*)$/s) ?? [];
  return h(`div.change-line.${tone}`, h("span.sign", sign), formula({ made, expression }));
}

/** Where it could not be told whether they differ, the two sides read alike, and one is shown. */
export function changeLines(before, after, differ = true) {
  const sides = differ
    ? [
        ["before", "−", before],
        ["after", "+", after],
      ]
    : [["unsure", "?", after]];
  return sides.map(
    ([tone, sign, texts]) =>
      texts.length > 0 &&
      paged(h("div.change-lines"), texts, (text) => changeLine(tone, sign, text), 8, 50),
  );
}

/** What was removed, or is not there yet, has only its name. */
const placeLink = ({ subject, name }) => (subject ? link(subject) : h("code.gone", name));

/** The edited line as the second side has it. A plan's code has not run, so the report has none of it. */
function editedLine({ file, line, change, place }) {
  const site =
    !comparison.jobs &&
    change !== "removed" &&
    findLine(file, line, (write) => write.isTarget && write.dataset === place.dataset);
  const at = site && line - site.statement.line;
  const text =
    site?.statement?.text &&
    h(
      "div.excerpt.edited",
      h(
        "span.code-line",
        h("span.line-number", `${line}`),
        h("span.code-text", python(site.statement.text, [at])[at]),
      ),
    );
  return [siteLink(site || { file, line }), text];
}

function changeRow(row) {
  const { place, before, after, downstream, severity, needed_by: readers = [] } = row;
  const [site, text] = editedLine(row);
  const isUntold = row.change === "could not tell";
  const isSelected = selected() && [place.subject, place.dataset].includes(selected());
  return h(
    `li.${isSelected ? "selected" : ""}`,
    h(
      "div.names",
      placeLink(place),
      h(`span.badge.${isUntold ? "indirect" : "change"}`, icon("change"), changeName(row)),
      severity && h(`span.badge.${SEVERITY_TONES[severity] ?? ""}`, severity),
      site,
    ),
    changeLines(before, after, !isUntold),
    isUntold &&
      h(
        "p.muted",
        row.what === "code"
          ? "The code changed, and Spark's plan does not show this part of it."
          : "The code changed, and a masked literal may have. A checkout that has both commits can tell.",
      ),
    !isUntold &&
      after.length > 0 &&
      `${before}` === `${after}` &&
      h("p.muted", "A masked literal changed. A report does not hold its value."),
    text,
    readers.length > 0 && meta(h("span.badge.breaks", "would break"), readers.map(jobBadge)),
    downstream.length > 0 &&
      h(
        "div.names",
        h("span.muted", "Downstream"),
        paged(h("div.names"), downstream, placeLink, 10, 50),
      ),
  );
}

function jobRow({ job, status, file, line, reason }) {
  const [tone, text] = JOB_STATUSES[status];
  const written = status === "ok" ? [] : writtenBy(job);
  return h(
    "li",
    meta(h(`span.badge.${tone}`, text), jobBadge(job), siteLink({ file, line })),
    reason && h("p.reason", reason),
    written.length > 0 &&
      h("div.names", h("span.muted", "Writes"), paged(h("div.names"), written, link, 8)),
  );
}

const leakRow = (leak) =>
  h(
    "li",
    h("div.names", placeLink(leak.place), tagBadge(leak.state, `${leak.label} · ${leak.state}`)),
    tagMeta(leak),
  );

/** "Nothing breaks" is said only of a plan that checked every job and has no doubt. */
export function planVerdict() {
  const { jobs, changes, leaks, doubts } = comparison;
  const having = (status) => jobs?.filter((job) => job.status === status).length;
  const readers = new Set(changes.flatMap((change) => change.needed_by ?? [])).size;
  const untold = changes.filter(({ change }) => change === "could not tell").length;
  const findings = [
    ["breaks", having("fails"), "job", " would fail"],
    ["breaks", readers, "outside reader", " would break"],
    ["breaks", leaks.length, "new leak", ""],
    ["change", having("not_checked"), "job", " not checked"],
    ["indirect", doubts.length + untold, "thing", " could not be told"],
  ].filter(([, amount]) => amount);
  return [
    findings.map(([tone, amount, noun, rest]) => h(`span.badge.${tone}`, count(amount, noun) + rest)),
    jobs?.length > 0 && !findings.length && h("span.badge.succeeded", "nothing breaks"),
    h("span", count(changes.length - untold, "change")),
  ];
}

export function changesPage() {
  const { sides, jobs, changes, leaks, doubts } = comparison;
  const side = (tone, sign, text) => h(`div.change-line.${tone}`, h("span.sign", sign), text);
  const onclick = () => showInGraph({ ...selecting(), group: "changes" });
  const actions =
    (jobs || changes.length > 0) &&
    h("div.actions.beside", button("button", { onclick }, icon("graph"), "Show in graph"));
  const worstFirst = Object.keys(JOB_STATUSES).flatMap(
    (status) => jobs?.filter((job) => job.status === status) ?? [],
  );
  const isNewDataset = ({ what, change }) => what === "dataset" && change === "added";
  const editsFirst = changes.toSorted((a, b) => isNewDataset(a) - isNewDataset(b));
  const list = changes.length
    ? paged(h("ul.stack.changes"), editsFirst, changeRow, 25)
    : !doubts.length && empty("No lineage changed. Code that only moved is no change.");
  return [
    pageHead(
      jobs ? "Plan" : "Changes",
      jobs ? "What would this change break?" : "What changed?",
      meta(planVerdict()),
      h("div.sides", side("before", "−", sides[0]), side("after", "+", sides[1])),
      actions,
    ),
    doubts.map(notice),
    jobs && section("Jobs", jobs.length, paged(h("ul.stack.jobs"), worstFirst, jobRow, 25)),
    leaks.length > 0 &&
      section("New leaks", leaks.length, paged(h("ul.stack.leaks"), leaks, leakRow, 25)),
    jobs ? section("Changes", changes.length, list) : list,
  ];
}
