// The page of a column or struct field: where it comes from, how it has changed, and what depends on it.
import { useOf } from "./answers.js";
import { blameOf } from "./blame.js";
import { changeLines, findLine } from "./changes.js";
import { conditionsSection } from "./conditions.js";
import { fieldAt, fieldsIn } from "./data.js";
import { pageActions, writeSwitch } from "./dataset.js";
import { count, folded, grouped, h, paged, unique } from "./dom.js";
import { copyButton, pythonButton, quotedName } from "./export.js";
import { doubtsAbout } from "./impact.js";
import { storiesMarkdown } from "./markdown.js";
import {
  commitLink,
  empty,
  endLink,
  formula,
  glyphs,
  jobBadge,
  link,
  markBadges,
  marksOn,
  meta,
  moment,
  originTerm,
  pageHead,
  runName,
  section,
  siteLink,
  statusBadge,
  subtypeBadge,
  term,
  toolBadge,
  typeLabel,
  writeMeta,
} from "./parts.js";
import { reach, statusOf } from "./reach.js";
import { branchLines, sqlSection, storyList, storyOf } from "./story.js";
import { cellsOf, currentCells, fieldRead, lastSteps } from "./trace.js";

function dependentsSection(field) {
  const { stops } = reach(field);
  const subjects = unique(stops.map((stop) => stop.subject)).filter((subject) => subject !== field);
  const found = [...subjects.filter((each) => each.column), ...subjects.filter((each) => !each.column)];
  const draw = (subject) => {
    const own = stops.filter((stop) => stop.subject === subject);
    const statuses = own.map(statusOf);
    const kinds = unique(own.map(({ way }) => way.link.why)).map(subtypeBadge);
    const hops = h("span.hops", count(Math.min(...own.map(({ way }) => way.distance)), "hop"));
    return h(
      "li",
      endLink(subject),
      h("span.badges", !statuses.includes("ACTIVE") && statusBadge(statuses[0]), kinds, hops),
    );
  };
  const doubts = doubtsAbout(field);
  const list = found.length
    ? paged(h("ul.rows"), found, draw, 15, 50)
    : !doubts.length && empty("No recorded job uses it.");
  return section("What depends on it", found.length, list, doubts);
}

/** The writes that use a field themselves, each with the line that does. */
function readersSection(field) {
  const first = reach(field).stops.filter(({ way }) => way.distance === 1);
  const readers = [...grouped(first, (stop) => stop.write)];
  const draw = ([write, stops]) => {
    const kinds = unique(stops.map(({ way }) => way.link.why)).map(subtypeBadge);
    return h(
      "li",
      meta(
        jobBadge(write.job),
        toolBadge(write.tool),
        link(write.dataset),
        siteLink(useOf(stops[0]).site),
      ),
      h("span.badges", kinds),
    );
  };
  const list = readers.length
    ? paged(h("ul.rows"), readers, draw, 15)
    : empty("No write of this report reads it.");
  return section(
    "Where it is read",
    readers.length,
    empty("No recorded write makes it: traces start here."),
    list,
  );
}

/** The report has only the nearest sources of a write that is behind nothing else in it. */
function asideSection(cell) {
  const sources = unique(cell.inputs.map(fieldRead));
  const from =
    sources.length > 0 &&
    h(
      "div.names",
      h("span.muted", "from"),
      sources.map((source) => link(source)),
    );
  return section(
    "How it was made",
    undefined,
    h("ul.stack", h("li", lastSteps(cell).map(formula), from, writeMeta(cell.write))),
  );
}

function fieldsSection(field) {
  const draw = (inner) =>
    h("li", link(inner), glyphs(inner), typeLabel(inner.type), h("span.badges", markBadges(inner)));
  return (
    field.inner.length > 0 &&
    section("Its fields", field.inner.length, paged(h("ul.rows"), fieldsIn(field), draw, 20))
  );
}

function historySection(column) {
  const { rows, isCut } = blameOf(column);
  const draw = ({ edition, subject, what, before, after, file, line }) => {
    const { since, run, job, checkout } = edition;
    const site = findLine(file, line, (write) => write.run === run && write.job === job) ?? {
      file,
      line,
    };
    return h(
      "li.edit",
      meta(moment(since), commitLink(checkout), jobBadge(job), runName(run)),
      h(
        "div.names",
        h(`span.badge.${what === "could not tell" ? "indirect" : "change"}`, what),
        endLink(subject),
        siteLink(site, checkout),
      ),
      changeLines(before, after, what !== "could not tell"),
    );
  };
  const list = (some) => paged(h("ul.stack"), some, draw, 5, 20);
  const [sure, untold] = [false, true].map((wanted) =>
    rows.filter((row) => (row.what === "could not tell") === wanted),
  );
  const command = h("code", `spark-lineage blame ${quotedName(column)}`);
  return section(
    "History",
    sure.length,
    rows.length || isCut
      ? list(sure)
      : empty(
          "No recorded run changed a formula or a source on its way. Values that arrive at run time are not compared.",
        ),
    untold.length > 0 &&
      folded("earlier", `${count(untold.length, "time")} a masked literal may have changed`, () =>
        list(untold),
      ),
    (rows.length > 0 || isCut) &&
      h(
        "p.empty",
        isCut ? "Older changes are left out. " : "",
        "In a checkout, ",
        command,
        " adds authors and masked literals.",
      ),
  );
}

/** A table that is appended to holds the rows of several writes. */
function storiesWith(story) {
  const current = currentCells(story.field.column);
  return current.includes(story.cell) ? current.map((cell) => storyOf(story.field, cell)) : [story];
}

export function columnPage(field) {
  const { column, dataset } = field;
  const cells = currentCells(column).length ? cellsOf(column) : [];
  const [write, switcher] = writeSwitch(
    dataset,
    cells.map((each) => each.write),
  );
  const cell = cells.find((each) => each.write === write);
  const aside =
    !cell &&
    !dataset.writes.length &&
    dataset.asides.flatMap((each) => each.cells).findLast((each) => each.column === column);
  const story = cell && storyOf(field, cell);
  const branches = cell ? branchLines(cell) : [];
  const around = field.path.map((_, size) => fieldAt(column, field.path.slice(0, size))).at(-1);
  const head = pageHead(
    link(around ?? dataset),
    h("code", field.name),
    meta(
      typeLabel(field.type),
      story ? [term(story.role), originTerm(story.origin)] : !aside && h("span.badge", "source column"),
      column.isGone && h("span.badge.indirect", "not in the dataset today"),
      dataset.dropped && statusBadge("DROPPED"),
      markBadges(field),
    ),
    marksOn(field).map(
      (mark) =>
        mark.state === "approved" && h("p.muted", `${mark.label} is approved here: ${mark.note}`),
    ),
    branches.length > 1
      ? [
          h("p.muted", "Each row takes one of these:"),
          paged(h("div.branches"), branches, (line) => line, 6),
        ]
      : story?.chapters.flatMap(({ steps }) => steps).length > 2 && branches,
    pageActions(
      story && copyButton("Markdown", () => storiesMarkdown(storiesWith(story))),
      pythonButton(field, story ? "why" : "impact"),
    ),
  );
  if (!story)
    return [
      head,
      h(
        "div.split",
        h("div", aside ? asideSection(aside) : readersSection(field), fieldsSection(field)),
        dependentsSection(field),
      ),
    ];
  const made = [section("How it is made", undefined, switcher, storyList(story)), fieldsSection(field)];
  const [sql, conditions] = [sqlSection(story), conditionsSection(write)];
  const since = [dependentsSection(field), historySection(column)];
  const parts = (sql ? [made, sql, since] : [made, since, conditions]).map((part) => h("div", part));
  return [head, h("div.split.three", parts), sql && conditions];
}
