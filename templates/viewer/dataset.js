// A dataset's page: its columns by role, what shaped its rows, its neighbours and its last run.
import { conditionsSection } from "./conditions.js";
import { lastRuns } from "./data.js";
import { button, count, grouped, h, icon, paged, unique } from "./dom.js";
import { pythonButton } from "./export.js";
import { flagBadges } from "./flags.js";
import { showInGraph } from "./graph.js";
import { mappingButton } from "./mapping.js";
import { traceOf } from "./origins.js";
import {
  commitLink,
  datasetIcon,
  glyphs,
  jobBadge,
  kindOf,
  link,
  meta,
  moment,
  originTerm,
  outcomeBadge,
  pageHead,
  place,
  runName,
  section,
  term,
  timeText,
  typeLabel,
  writeMeta,
} from "./parts.js";
import { reach } from "./reach.js";
import { explain, pickedColumns, selectingEdge, state, update, wideScreen } from "./state.js";
import { currentWrites, fieldRead } from "./trace.js";

const SOURCES_IN_A_ROW = 4;

export const pageActions = (...more) =>
  h(
    "div.actions.beside",
    !wideScreen.matches &&
      button("button", { onclick: () => showInGraph() }, icon("graph"), "Show in graph"),
    button("button", { onclick: () => update({ view: "impact", way: "" }) }, icon("impact"), "Impact"),
    more,
  );

/** Tells a write from the others of its dataset. */
export function writeLabel(write) {
  const { job, run, time, checkout, call, dataset } = write;
  const isReplaced = !currentWrites(dataset).includes(write);
  const words = [
    dataset.dropped ? "dropped" : isReplaced ? "earlier" : "current",
    job,
    call.site && place(call.site),
    timeText(time),
    checkout.commit?.slice(0, 8),
    run && `run ${run}`,
  ];
  return words.filter(Boolean).join(" · ");
}

/** The write to show, of several to one dataset, and the control that picks another. */
export function writeSwitch(dataset, candidates) {
  const current = candidates.filter((write) => currentWrites(dataset).includes(write));
  const best = (current.length ? current : candidates)
    .toSorted((a, b) => a.cells.length - b.cells.length || a.time - b.time)
    .at(-1);
  const chosen = candidates.find((write) => write === dataset.writes[state.write]) ?? best;
  if (candidates.length < 2) return [chosen];
  const options = candidates.map((write) =>
    h(
      "option",
      { value: dataset.writes.indexOf(write), selected: write === chosen ? "" : null },
      writeLabel(write),
    ),
  );
  const onchange = (event) => update({ write: event.target.value });
  return [
    chosen,
    h(
      "label.switch",
      `${candidates.length} writes make it`,
      h("select", { onchange, "data-key": "write" }, options),
    ),
  ];
}

function columnRow(column, influenced, ...detail) {
  const name = button(
    "link.column-name",
    { onclick: () => explain(column) },
    h("span", column.name),
    glyphs(column),
  );
  const hit = influenced.has(column) && h("span.badge.hit", "influenced");
  return h(
    `li.${hit ? "influenced" : ""}`,
    name,
    typeLabel(column.type) || h("span"),
    h("div.names", detail, hit),
  );
}

function roleSections(write, influenced) {
  const groups = grouped(
    write.cells.map((cell) => [cell, traceOf(cell)]),
    ([, trace]) => trace.role,
  );
  const draw = ([cell, { sources, origin }]) => {
    const fields = unique(sources.map(fieldRead));
    const rest =
      fields.length > SOURCES_IN_A_ROW && h("span.muted", `+${fields.length - SOURCES_IN_A_ROW} more`);
    return columnRow(
      cell.column,
      influenced,
      originTerm(origin),
      fields.slice(0, SOURCES_IN_A_ROW).map((field) => link(field)),
      rest,
    );
  };
  return ["created", "modified", "passthrough"]
    .filter((role) => groups.has(role))
    .map((role) =>
      section(
        term(role),
        groups.get(role).length,
        paged(h(`ul.columns.${role}-columns`), groups.get(role), draw, 30, 100),
      ),
    );
}

/** How the writes of this report use a column themselves. */
function directUse(column) {
  const fed = new Set(column.uses.flatMap(({ owner }) => owner.column ?? []));
  const shaped = new Set(column.uses.flatMap(({ owner }) => (owner.column ? [] : owner.write.dataset)));
  const words = [
    fed.size && `read into ${count(fed.size, "column")}`,
    shaped.size && `used for the rows of ${shaped.size}`,
  ];
  return words.filter(Boolean).join(", ");
}

function plainSection(heading, columns, influenced) {
  const draw = (column) => {
    const isUnused = column.marks.some((mark) => mark.kind === "unused" && mark.field === column);
    return columnRow(column, influenced, h("span.muted", directUse(column) || (isUnused && "unused")));
  };
  return (
    columns.length > 0 &&
    section(heading, columns.length, paged(h("ul.columns"), columns, draw, 60, 100))
  );
}

function neighbourSection(heading, neighbours, edge) {
  const draw = (other) => {
    const onclick = () => update({ ...selectingEdge(...edge(other)), view: "details" });
    const how = button(
      "link.site",
      { "aria-label": `Edge with ${other.title}`, onclick },
      "how",
      icon("chevron"),
    );
    return h("li", link(other), h("span.badges", how));
  };
  return (
    neighbours.size > 0 &&
    section(heading, neighbours.size, paged(h("ul.rows"), [...neighbours], draw, 10, 50))
  );
}

/** The last run that a job was part of. It may have ended before the job wrote anything. */
export function lastRunMeta(job) {
  const run = lastRuns.get(job);
  const commit =
    run?.commit && !run.commit.includes(" ") && commitLink({ commit: run.commit, dirty: run.dirty });
  return run && [runName(run.run_id), outcomeBadge(run), moment(run.ended), commit];
}

function runSection(dataset) {
  const jobs = unique(currentWrites(dataset).map((write) => write.job)).filter((job) =>
    lastRuns.has(job),
  );
  const draw = (job) => h("li", meta(jobBadge(job), lastRunMeta(job)));
  return jobs.length > 0 && section("Last run", undefined, paged(h("ul.rows"), jobs, draw, 5));
}

/** A dataset whose names have a date or a UUID in them is the sum of its parts. */
function partsSection({ parts }) {
  if (!parts) return undefined;
  const { number: total, first, newest } = parts;
  const between = total - unique([first, ...newest]).length;
  const draw = (name) => h("li", h("code.full-name", name));
  const rest = between > 0 && h("li.muted", `${count(between, "other part")} between`);
  const list = h("ul.rows.parts", newest.map(draw), rest, !newest.includes(first) && draw(first));
  return section("Its parts, newest first", total, list);
}

export function datasetPage(dataset) {
  const [write, switcher] = writeSwitch(dataset, dataset.writes);
  const influenced = new Set(
    pickedColumns().flatMap((field) => reach(field).stops.map((stop) => stop.subject.column)),
  );
  const written = new Set(write?.cells.map((cell) => cell.column));
  const last = write ?? dataset.asides.at(-1);
  const head = pageHead(
    [datasetIcon(dataset), `${last ? "" : "source "}${kindOf(dataset)}`, flagBadges(dataset)],
    dataset.title,
    unique([dataset.name, dataset.location]).map(
      (name) => name && name !== dataset.title && h("p.full-name", name),
    ),
    last && writeMeta(last),
    pageActions(pythonButton(dataset, "impact"), write && mappingButton([dataset])),
  );
  const others = dataset.columns.filter((column) => !written.has(column));
  const main = h(
    "div",
    switcher,
    write && roleSections(write, influenced),
    plainSection(write ? "Not set by this write" : "Columns", others, influenced),
  );
  const side = h(
    "div",
    runSection(dataset),
    partsSection(dataset),
    neighbourSection("Made from", dataset.up, (other) => [other, dataset]),
    neighbourSection("Read into", dataset.down, (other) => [dataset, other]),
  );
  return [head, h("div.split.three", main, side, h("div", last && conditionsSection(last)))];
}
