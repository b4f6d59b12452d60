// The small pieces that every view is made of.
import { jobs } from "./data.js";
import { button, h, icon } from "./dom.js";
import { traceOf } from "./origins.js";
import { explain, update } from "./state.js";
import { python, sql } from "./syntax.js";
import { isDirect } from "./trace.js";

const EXCERPT_LINES = 8;

export const TERMS = {
  created: [
    "Created",
    "Did not exist in the source: this pipeline computes it.",
    'df.withColumn("revenue", df.price * df.units)',
  ],
  modified: [
    "Modified",
    "A source column that was renamed, or changed under its own name.",
    'df.withColumn("price", df.price.cast("double"))',
  ],
  passthrough: [
    "Passthrough",
    "Copied from the source unchanged, under the same name.",
    'df.select("order_id")',
  ],
  intermediate: [
    "Intermediate",
    "Computed on the way, and used by a later step.",
    'df.withColumn("net", df.gross - df.tax)\n  .agg(F.sum("net"))',
  ],
  constant: [
    "Constant",
    "No source column feeds it: it is a literal or a generated value.",
    'df.withColumn("version", F.lit(2))',
  ],
  row_count: [
    "Row count",
    "A whole-dataset aggregate: it counts rows, and reads no particular column.",
    'df.groupBy("day").agg(F.count("*"))',
  ],
  opaque: [
    "Opaque",
    "Made by code that cannot be seen into, so every column that went in is listed.",
    "df.mapInPandas(score, schema)",
  ],
  unknown: [
    "Unknown",
    "Its lineage could not be resolved. It may have sources that are not listed.",
    "",
  ],
};

const DOMAINS = { TABLE: "table", VIEW: "view", STAGE: "files", MEMORY: "frame" };

export const kindOf = (dataset) => DOMAINS[dataset.domain];

export const datasetIcon = (dataset) => icon(kindOf(dataset));

/** A role or an origin, with its definition in a tooltip. */
export const term = (name) =>
  h(`span.badge.term.${name}`, { tabindex: 0, "data-term": name }, icon(name), TERMS[name][0]);

export const originTerm = (origin) => origin !== "columns" && term(origin);

export const subtypeName = (subtype) => subtype.toLowerCase().replace("_", " ");

export const subtypeBadge = (subtype) =>
  h(`span.badge.${isDirect(subtype) ? "" : "indirect"}`, subtypeName(subtype));

export const maskedBadge = (text = "masked") => h("span.badge.masked", icon("lock"), text);

export const droppedBadge = (dataset) => dataset.dropped && h("span.badge.indirect", "dropped");

export const replacedBadge = (reads) =>
  reads.every((read) => read.replaced) &&
  h(
    "span.badge.indirect",
    { title: "It read an object that has since been replaced by another of the same name." },
    "earlier object",
  );

export const fieldName = (column, path = []) => [column.name, ...path].join(".");

export const tagBadge = (state, text = state) =>
  state === "masked" ? maskedBadge(text) : h(`span.badge.${state}`, icon("tag"), text);

export function markBadge({ kind, label, path, state }) {
  const where = path.length ? ` in ${path.join(".")}` : "";
  if (kind === "mask") return maskedBadge(`masked by ${label}${where}`);
  if (kind === "change") return h("span.badge.change", icon("change"), label);
  if (kind === "unused")
    return h("span.badge.indirect", path.length ? `${path.join(".")} unused` : "unused");
  return tagBadge(state, `${label}${where} · ${state}`);
}

/** The glyphs that warn of something about a column where there is no room for words. */
export function glyphs(column) {
  const found = new Map();
  for (const { origin, sources } of column.cells.map(traceOf)) {
    if (origin !== "columns") found.set(origin, [origin, TERMS[origin][0]]);
    else if (sources.every((link) => link.masking && link.subtype !== "AGGREGATION")) {
      found.set("masked", ["lock", "Masked"]);
    }
  }
  for (const { kind, label, state } of column.marks) {
    if (kind === "change") found.set("change", ["change", label]);
    else if (kind === "mask" || state === "masked") found.set("masked", ["lock", `Masked: ${label}`]);
    else if (kind === "tag")
      found.set("raw", ["tag", `${state === "raw" ? "Raw" : "May be raw"}: ${label}`]);
  }
  return [...found].map(([tone, [name, title]]) =>
    h(`span.glyph.${tone}`, { title, role: "img", "aria-label": title }, icon(name)),
  );
}

export const datasetLink = (dataset) =>
  button(
    "link",
    { title: dataset.name, onclick: () => explain(dataset) },
    datasetIcon(dataset),
    h("span", dataset.title),
  );

export const columnLink = (column, path = []) =>
  button(
    "link.column-link",
    { title: column.dataset.name, onclick: () => explain(column) },
    h("span", h("span.muted", `${column.dataset.title}.`), h("wbr"), fieldName(column, path)),
  );

export const place = (site) => `${site.statement.file.split(/[\\/]/).at(-1)}:${site.line}`;

export const showLine = (site) =>
  update({ view: "code", file: site.statement.file, line: `${site.line}` });

export const siteLink = (site) =>
  site &&
  button(
    "link.site",
    { title: `${site.statement.file}, in ${site.name}`, onclick: () => showLine(site) },
    icon("code"),
    h("span", place(site)),
  );

export const jobBadge = (job) => job && h(`span.job.job-${jobs.indexOf(job) % 6}`, h("span", job));

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const moment = (seconds) =>
  h("time", { datetime: new Date(seconds * 1000).toISOString() }, TIME.format(seconds * 1000));

export const meta = (...children) => h("div.meta", children);

export const operation = (call) =>
  call.operation && h("code.operation", { title: call.args.join(", ") || null }, call.operation);

export const writeMeta = (write) =>
  meta(jobBadge(write.job), operation(write.call), siteLink(write.call.site), moment(write.time));

export const formula = ({ made, expression }) =>
  h("code.formula", made && [h("b", made), h("span.muted", " = ")], sql(expression));

export function typeAt(column, path) {
  let field = column;
  for (const name of path) {
    const found = field.fields.find(([other]) => other.toLowerCase() === name.toLowerCase()) ?? [];
    field = { type: found[1], fields: found[2] ?? [] };
  }
  return field.type;
}

export const typeLabel = (type) => type && h("span.type", { title: type }, type);

export const sourceRow = (link) =>
  h(
    "li",
    columnLink(link.column, link.path),
    typeLabel(typeAt(link.column, link.path)),
    h("span.badges", link.masking && maskedBadge(), subtypeBadge(link.subtype)),
  );

/** The indexes of one call's lines in its statement: its own, down to the bracket that closes it. */
function linesOfCall(lines, first) {
  const indent = (at) => lines[at].search(/\S|$/);
  const closes = (at) => indent(at) === indent(first) && /^\s*([)\]]|""")/.test(lines[at]);
  const found = [first];
  for (let at = first + 1; at < lines.length && (indent(at) > indent(first) || closes(at)); at++)
    found.push(at);
  return found;
}

/** Quotes a call. Of a long one, only the lines that have the name of the column `made`, if any do. */
export function excerpt(site, made) {
  if (!site?.statement.text) return undefined;
  const { text, line } = site.statement;
  const lines = text.split("\n");
  const all = linesOfCall(lines, site.line - line);
  const naming =
    all.length > 4 ? all.slice(1).filter((at) => lines[at].split(/\W+/).includes(made)) : [];
  const shown = (naming.length ? [all[0], ...naming] : all).slice(0, EXCERPT_LINES);
  const coloured = python(text, shown);
  const margin = new RegExp(`^\\s{0,${lines[all[0]].search(/\S|$/)}}`);
  const rows = shown.map((at) => {
    const [start, ...rest] = coloured[at];
    const nodes = [typeof start === "string" ? start.replace(margin, "") : start, rest];
    const cut = at !== all.at(-1) && !shown.includes(at + 1) && h("span.muted", " …");
    return h("span.code-line", h("span.line-number", `${line + at}`), h("span.code-text", nodes, cut));
  });
  return button("excerpt", { title: "Open in the code", onclick: () => showLine(site) }, rows);
}

export const section = (title, total, ...children) =>
  h("section.section", h("h3", title, total !== undefined && h("span.total", `${total}`)), children);

export const empty = (text) => h("p.empty", text);

export const pageHead = (above, title, ...children) =>
  h("header.page-head", above && h("div.crumbs", above), h("h2", title), children);
