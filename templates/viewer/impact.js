// The rows of `spl.impact` or of `spl.why`, as a table.
import { completed, impactRows, subjectRead, whyRows, writeRows } from "./answers.js";
import { datasetOf, report, titleOf } from "./data.js";
import { button, choice, count, h, icon, paged } from "./dom.js";
import { csvButton, pythonButton } from "./export.js";
import {
  empty,
  endLink,
  formula,
  jobBadge,
  link,
  maskedBadge,
  meta,
  notice,
  originTerm,
  pageHead,
  partBadge,
  siteLink,
  statusBadge,
  subtypeBadge,
  toolBadge,
  warningsOn,
} from "./parts.js";
import { reach } from "./reach.js";
import { selected, selectedEdge, state, update } from "./state.js";

const PLACE = ["job", "file", "line", "function", "callers", "tool"];

const isMasked = ({ stop, subject }) =>
  stop?.way.link.masking || (subject?.column && warningsOn(subject).has("masked"));

const nameOf = (row) => (row.subject ? titleOf(row.subject) : row.dataset);

// For each column of a table: its heading, what it is sorted by, and how a row shows it.
const HOPS = ["Hops", (row) => row.distance, (row) => `${row.distance}`];
const WHERE = [
  "Job and line",
  (row) => {
    const { job, file, line } = completed(row);
    return `${job}\0${file}\0${`${line}`.padStart(9)}`;
  },
  (row) => meta(jobBadge(row.job), toolBadge(row.tool), siteLink(row.site)),
];

const DOWN = {
  question: "impact",
  fields: ["distance", "dataset", "column", "path", "why", "via", "status", ...PLACE],
  columns: {
    hops: HOPS,
    name: [
      "Affected",
      nameOf,
      (row) =>
        h(
          "div.names",
          row.subject ? endLink(row.subject) : h("code", row.dataset),
          isMasked(row) && maskedBadge(),
          statusBadge(row.status),
        ),
    ],
    use: ["Use", (row) => row.why, (row) => subtypeBadge(row.why)],
    via: [
      "Reads",
      (row) => (row.stop ? titleOf(subjectRead(row.stop)) : ""),
      (row) => (row.stop ? link(subjectRead(row.stop)) : h("span.muted", "sources that are unknown")),
    ],
    where: WHERE,
  },
};

function madeBy(row) {
  const kind =
    row.origin === "source"
      ? "source"
      : row.subject.column && row.origin !== "rows" && !row.formula && "copied";
  const gap = !["source", "rows"].includes(row.origin) && originTerm(row.origin);
  const earlier =
    row.earlier &&
    `earlier: as of ${row.earlier.slice(0, 19)}Z${row.commit ? `, commit ${row.commit.slice(0, 12)}` : ""}`;
  return [row.formula && formula(row.formula), meta(kind, gap, partBadge(row.part), row.note, earlier)];
}

const UP = {
  question: "why",
  fields: [
    "distance",
    "dataset",
    "column",
    "path",
    "origin",
    "inputs",
    "step",
    "expression",
    "operation",
    "part",
    "note",
    ...PLACE,
    "earlier",
    "commit",
  ],
  columns: {
    hops: HOPS,
    name: [
      "Made",
      nameOf,
      (row) => h("div.names", endLink(row.origin === "rows" ? datasetOf(row.subject) : row.subject)),
    ],
    formula: ["Formula", (row) => row.expression ?? "", madeBy],
    via: [
      "From",
      (row) => row.sources.map(titleOf).join(),
      (row) => paged(h("div.names"), row.sources, link, 4, 50),
    ],
    where: WHERE,
  },
};

/** Why an answer about what lies downstream may be incomplete. With any of these, it is no all-clear. */
export const doubtsAbout = (subject) =>
  [
    ...report.problems.slice(0, 3).map((problem) => `A part of the store is left out: ${problem}`),
    ...(datasetOf(subject).doubts ?? []),
    ...(datasetOf(subject).namesakes ?? []),
    report.gaps.length &&
      `The sources of ${count(report.gaps.length, "write")} are unknown, and may include this. Impact lists them.`,
    reach(subject).leftOut &&
      "The store has readers on the way that are no part of this report. The report of the whole store has them, and so has the Python call.",
  ]
    .filter(Boolean)
    .map(notice);

/** Sorts `rows` in place, so that the CSV comes in the order on screen. */
function resultTable(rows, columns) {
  const by = Object.hasOwn(columns, state.sort.replace("-", "")) ? state.sort.replace("-", "") : "hops";
  const order = state.sort === `-${by}` ? -1 : 1;
  const compare = by === "hops" ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const sorted = rows
    .map((row) => ({ row, value: columns[by][1](row) }))
    .sort((a, b) => order * compare(a.value, b.value));
  for (const [at, { row }] of sorted.entries()) rows[at] = row;
  const heads = Object.entries(columns).map(([name, [label]]) => {
    const onclick = () => update({ sort: name === by && order > 0 ? `-${name}` : name }, "replaceState");
    const direction = name === by ? (order > 0 ? "ascending" : "descending") : null;
    return h(
      `th.by-${name}`,
      { "aria-sort": direction, scope: "col" },
      button("", { onclick }, label, icon("chevron")),
    );
  });
  const line = (row) =>
    h(
      "tr",
      Object.values(columns).map(([, , show]) => h("td", show(row))),
    );
  const [body, more] = paged(h("tbody"), rows, (row) => line(completed(row)), 30, 100);
  return [h("table", h("thead", h("tr", heads)), body), more];
}

export function impactPage() {
  const subject = selected() ?? selectedEdge()?.to;
  if (!subject)
    return [
      pageHead("Impact", "What breaks if I change it?"),
      empty("Select a dataset or a column, or press / to find one."),
    ];
  const isUp = state.way === "up";
  const { question, fields, columns } = isUp ? UP : DOWN;
  const rows = isUp ? (subject.column ? whyRows(subject) : writeRows(subject)) : impactRows(subject);
  const doubts = isUp ? [] : doubtsAbout(subject);
  const actions = h(
    "div.actions.beside",
    choice("Direction", { up: "Upstream", "": "Downstream" }, isUp ? "up" : "", (way) =>
      update({ way }),
    ),
    (subject.column || !isUp) && pythonButton(subject, question),
    csvButton("CSV", `${question}.csv`, fields, () => rows.map(completed)),
  );
  const among = count(new Set(rows.map((row) => row.dataset)).size, "dataset");
  const tally =
    rows.length > 0 &&
    h(
      "p.muted",
      `${count(rows.length, isUp ? "step" : "use")} ${isUp ? "up" : "down"}stream, in ${among}`,
    );
  const { formula: _, ...withoutFormula } = columns;
  const nothing = isUp
    ? "No recorded write makes it."
    : doubts.length
      ? "Nothing was found, but that is no all-clear."
      : "No recorded job depends on it.";
  return [
    pageHead("Impact", link(subject), tally, actions),
    doubts,
    rows.length ? resultTable(rows, subject.column ? columns : withoutFormula) : empty(nothing),
  ];
}
