// The small pieces that every view is made of.
import { datasetOf, jobs } from "./data.js";
import { button, h, icon, number } from "./dom.js";
import { traceOf } from "./origins.js";
import { commitAddress, lineAddress } from "./repository.js";
import { formulaLines } from "./sql.js";
import { explain, update } from "./state.js";
import { sqlLine } from "./syntax.js";
import { TERMS } from "./terms.js";
import { currentCells, isDirect, overlap } from "./trace.js";

const DOMAINS = { TABLE: "table", VIEW: "view", STAGE: "files", MEMORY: "frame" };
const STATUSES = {
  EARLIER_OBJECT:
    "The job read an object or column that has since been replaced by another of the same name.",
  EARLIER_RUN:
    "Older rows were made from an earlier object or column of the same name. The job that read it has since run without that read.",
  OVERWRITTEN: "The values passed through, and have been overwritten since.",
  DROPPED: "The values passed through, and the dataset has been dropped since.",
};

export const kindOf = (dataset) => DOMAINS[dataset.domain];

export const datasetIcon = (dataset) => icon(kindOf(dataset));

/** A name that loses its start where it does not fit, as the end tells it from its like. */
export const title = (text) => h("span.name", h("bdi", text));

/** A role or an origin, with its definition in a tooltip. */
export const term = (name) =>
  h(`span.badge.term.${name}`, { tabindex: 0, "data-term": name }, icon(name), TERMS[name][0]);

export const originTerm = (origin) => origin !== "columns" && term(origin);

export const subtypeName = (subtype) => subtype.toLowerCase().replace("_", " ");

export function subtypeBadge(subtype) {
  const tone =
    { OPAQUE: "opaque", UNKNOWN: "unknown" }[subtype] ?? (isDirect(subtype) ? "" : "indirect");
  return h(`span.badge.${tone}`, subtypeName(subtype));
}

export const maskedBadge = (text = "masked") => h("span.badge.masked", icon("lock"), text);

export const statusBadge = (status) =>
  status in STATUSES && h("span.badge.indirect", { title: STATUSES[status] }, subtypeName(status));

export const outcomeBadge = (run) =>
  run?.outcome && h(`span.badge.${run.outcome}`, run.outcome, run.error && `: ${run.error}`);

export function tagBadge(state, text = state) {
  if (state === "approved") return h("span.badge.succeeded", icon("check"), text);
  return state === "masked"
    ? maskedBadge(text)
    : h(`span.badge.${state === "unknown" ? state : "raw"}`, icon("tag"), text);
}

/** The marks on a field, on those around it and on those within it. */
export const marksOn = (field) =>
  field.column.marks.filter((mark) => overlap(mark.field.path, field.path));

export const changeName = ({ change, what, column }) =>
  `${column === null && what !== "dataset" ? "row " : ""}${what}${change === "could not tell" ? ":" : ""} ${change}`;

function markBadge(mark, field) {
  const inner = mark.field.path.slice(field.path.length).join(".");
  const where = inner && ` in ${inner}`;
  if (mark.kind === "mask") return maskedBadge(`masked by ${mark.label}${where}`);
  if (mark.kind === "change") return h("span.badge.change", icon("change"), changeName(mark));
  if (mark.kind === "leak") return h("span.badge.breaks", icon("tag"), `new leak of ${mark.label}`);
  if (mark.kind === "unused") return h("span.badge.indirect", `${inner} unused`.trim());
  return tagBadge(mark.state, `${mark.label}${where} · ${mark.state}`);
}

export const markBadges = (field) => marksOn(field).map((mark) => markBadge(mark, field));

/** For each tone that applies to a field, an icon and its meaning. */
export function warningsOn(field) {
  const found = new Map();
  for (const { origin, sources } of currentCells(field.column).map((cell) =>
    traceOf(cell, field.path),
  )) {
    if (origin !== "columns") found.set(origin, [origin, TERMS[origin][0]]);
    else if (sources.length && sources.every((link) => link.masking && link.subtype !== "AGGREGATION"))
      found.set("masked", ["lock", "Masked"]);
  }
  for (const mark of marksOn(field)) {
    const { kind, label, state } = mark;
    if (kind === "change")
      found.set(mark.severity === "breaking" ? "breaks" : "change", ["change", changeName(mark)]);
    else if (kind === "leak") found.set("raw", ["tag", `New leak: ${label}`]);
    else if (kind === "mask" || state === "masked") found.set("masked", ["lock", `Masked: ${label}`]);
    else if (state === "approved") found.set("succeeded", ["check", `Approved: ${label}`]);
    else if (kind === "tag")
      found.set("raw", ["tag", `${state === "raw" ? "Raw" : "May be raw"}: ${label}`]);
  }
  return found;
}

/** They warn of something about a field where there is no room for words. */
export const glyphs = (field) =>
  [...warningsOn(field)].map(([tone, [name, text]]) =>
    h(`span.glyph.${tone}`, { title: text, role: "img", "aria-label": text }, icon(name)),
  );

export function link(subject, onclick = () => explain(subject)) {
  const attributes = { title: datasetOf(subject).name, onclick };
  if (!subject.column) return button("link", attributes, datasetIcon(subject), h("span", subject.title));
  const name = h("span", h("span.muted", `${subject.dataset.title}.`), h("wbr"), subject.name);
  return button("link.column-link", attributes, name);
}

/** Where a dataset stands for its rows. */
export const endLink = (subject) =>
  subject.column ? link(subject) : [h("span.muted", "rows of"), link(subject)];

export const place = ({ file, line }) => `${file.split(/[\\/]/).at(-1)}:${line}`;

/** One line may run many statements, so the address also has the write and its step. */
export function showLine({ file, line, write, step }) {
  update({ view: "code", file, line: `${line}`, step: `${write.order} ${write.steps.indexOf(step)}` });
}

const outLink = (href, label, ...children) =>
  href &&
  h(
    "a.link.out",
    { href, target: "_blank", rel: "noreferrer", title: label, "aria-label": label },
    children,
  );

export const repositoryLink = (checkout, { file, line }) =>
  outLink(lineAddress(checkout, file, line), `Open ${file}:${line} in the repository`, icon("out"));

/** A line of code. One that no write of the report has is only named. */
export function siteLink(site, checkout = site?.write?.checkout) {
  if (!site?.file) return undefined;
  const attributes = { title: `${site.file}, in ${site.name}`, onclick: () => showLine(site) };
  const inPage = site.write
    ? button("link.site", attributes, icon("code"), title(place(site)))
    : h("span.site.plain", { title: site.file }, place(site));
  return h("span.place", inPage, repositoryLink(checkout, site));
}

export function commitLink(checkout) {
  const { commit, dirty } = checkout;
  const name = commit && h("code.commit", /^[\da-f]{12,}$/.test(commit) ? commit.slice(0, 8) : commit);
  const linked =
    outLink(commitAddress(checkout), `Open commit ${commit} in the repository`, name) || name;
  return [linked, dirty && h("span.badge.indirect", "uncommitted changes")];
}

export const jobBadge = (job) => job && h(`span.job.job-${(jobs.get(job) ?? 0) % 6}`, title(job));

export const toolBadge = (tool) =>
  tool && h("span.badge.tool", tool === "declared" ? tool : `from ${tool}`);

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const timeText = (seconds) => TIME.format(seconds * 1000);

export const moment = (seconds) =>
  h("time", { datetime: new Date(seconds * 1000).toISOString() }, timeText(seconds));

export const meta = (...children) => h("div.meta", children);

export const operation = (call) =>
  call.operation && h("code.operation", { title: call.args.join(", ") || null }, call.operation);

export const runName = (run) =>
  run && h("span.run", { title: run }, `run ${/^[\da-f-]{20,}$/.test(run) ? run.slice(0, 8) : run}`);

export const writeMeta = (write) =>
  meta(
    jobBadge(write.job),
    toolBadge(write.tool),
    operation(write.call),
    siteLink(write.call.site),
    moment(write.time),
    commitLink(write.checkout),
  );

/** The CTE or branch of a union that a step is in. */
export const partBadge = (part) => part && h("span.badge.part", part);

export function formula({ made, expression }) {
  const short = expression.replace(
    /'\*\*\*'(, '\*\*\*'){9,}/g,
    (list) => `'***' … ${number(list.split(",").length)} values`,
  );
  const [first = h("span.sql-line"), ...rest] = formulaLines(short, !made).map(sqlLine);
  if (made) first.prepend(h("b", made), h("span.muted", " = "));
  return h("code.formula", first, rest);
}

/** What a condition is, in the words that it starts with: LEFT JOIN, GROUP BY, LIMIT. */
export function conditionKind({ expression }) {
  const [, generator] = expression.match(/^LATERAL VIEW (?:OUTER )?(\w+)/) ?? [];
  const [words = "condition"] = expression.match(/^(?:[A-Z]+ )*JOIN|^[A-Z]+(?: BY)?\b/) ?? [];
  return generator ?? (words === "WHERE" ? "filter" : words.toLowerCase());
}

export const typeLabel = (type) => type && h("span.type", { title: type }, type);

export const section = (heading, total, ...children) =>
  h(
    "section.section",
    h("h3", heading, total !== undefined && h("span.total", number(total))),
    children,
  );

export const empty = (text) => h("p.empty", text);

export const notice = (text) => h("p.notice", icon("unknown"), h("span", text));

export const pageHead = (above, heading, ...children) =>
  h("header.page-head", above && h("div.crumbs", above), h("h2", heading), children);
