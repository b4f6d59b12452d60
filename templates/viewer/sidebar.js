// The left pane: sources with their columns, and the targets that they feed.
import { datasetOf, keyOf, sources, targets } from "./data.js";
import {
  button,
  byId,
  chipList,
  count,
  fill,
  grouped,
  h,
  icon,
  number,
  paged,
  remembered,
  unique,
} from "./dom.js";
import { restoreWork } from "./memory.js";
import { datasetIcon, empty, glyphs, showLine, title } from "./parts.js";
import { reach, reachOfRows } from "./reach.js";
import {
  explain,
  flip,
  flipped,
  pickedColumns,
  pickedSources,
  selected,
  selecting,
  state,
  update,
  watch,
} from "./state.js";
import { rootsOf } from "./trace.js";

const CHIPS_ON_A_TARGET = 3;
const SHORT_LIST = 8; // of targets, which keeps its order so that nothing moves

const chipTotal = sources.reduce((total, dataset) => total + dataset.columns.length, 0);
const startsOpen = sources.length === 1 || chipTotal <= 20;
const sourceSet = new Set(sources);

const feedsNothing = (column) => column.uses.every((input) => !input.owner.column);

/** A selected column that is only an end leaves the list of targets as it is. */
const filtering = () =>
  pickedColumns().filter((field) => sourceSet.has(field.dataset) || reach(field).stops.length);

function sourceFilter(classes, dataset, attributes, ...children) {
  const own = { "data-source": dataset.title, "aria-pressed": state.sources.includes(dataset.title) };
  return button(
    classes,
    { ...own, ...attributes, onclick: () => flip("sources", dataset.title) },
    ...children,
  );
}

/** Adds a column to those that are picked, or takes it away. The last one picked is the selection. */
function pick(column) {
  const picked = flipped(
    pickedColumns().filter((field) => sourceSet.has(field.dataset)),
    column,
  );
  update({ ...selecting(picked.at(-1)), columns: picked.map(keyOf) });
}

function columnChip(column) {
  const note = state.unread && column.uses.length > 0 && h("em", "key or filter");
  const attributes = {
    title: `${column.name} ${column.type}`,
    "data-key": keyOf(column),
    "aria-pressed": pickedColumns().includes(column),
    onclick: () => pick(column),
  };
  return button("chip.mono", attributes, title(column.name), glyphs(column), note);
}

function sourceEntry([dataset, columns]) {
  const { site } = dataset.reads.find((read) => !read.producers.size).call;
  const isOpen = state.unread ? true : startsOpen !== state.open.includes(dataset.title);
  const head = button(
    "source-head",
    {
      title: dataset.name,
      "aria-expanded": isOpen,
      "data-key": dataset.title,
      onclick: () => flip("open", dataset.title, "replaceState"),
    },
    icon("chevron"),
    datasetIcon(dataset),
    title(dataset.title),
    h("span.total", number(columns.length)),
  );
  const label = `Targets fed by ${dataset.title}`;
  return h(
    "li.source",
    h(
      "div.source-line",
      head,
      sourceFilter(
        "icon-button",
        dataset,
        { title: label, "aria-label": label, "data-key": label },
        icon("filter"),
      ),
    ),
    site &&
      (isOpen || sources.length <= SHORT_LIST) &&
      button(
        "link.site.caller",
        { title: site.file, onclick: () => showLine(site) },
        title(`${site.name}:${site.line}`),
      ),
    isOpen && h("div.source-body", paged(h("div.chips"), columns, columnChip, 60)),
  );
}

function drawSources() {
  const entries = sources
    .map((dataset) => [dataset, state.unread ? dataset.columns.filter(feedsNothing) : dataset.columns])
    .filter(([, columns]) => columns.length || !state.unread);
  byId("unread").setAttribute("aria-pressed", Boolean(state.unread));
  const note =
    state.unread &&
    empty(
      entries.length
        ? "Columns that reach no output in this report."
        : "Every source column reaches an output.",
    );
  fill(byId("sources"), note, paged(h("ul"), entries, sourceEntry, 30));
  restoreWork(byId("sources"), state.unread);
}

function markSources() {
  const picked = pickedColumns().map(keyOf);
  const own = selected() && datasetOf(selected()).title;
  const mark = (selector, name, isSet) => {
    for (const element of byId("sources").querySelectorAll(selector))
      element.setAttribute(name, isSet(element.dataset));
  };
  mark(".chip", "aria-pressed", ({ key }) => picked.includes(key));
  mark("[data-source]", "aria-pressed", ({ source }) => state.sources.includes(source));
  mark(".source-head", "aria-current", ({ key }) => key === own);
}

/** Which targets the picked sources (all of them) and columns (any of them) reach. */
function influence() {
  const datasetsIn = (stops) => new Set(stops.map((stop) => datasetOf(stop.subject)));
  const reaches = pickedSources().map((source) => datasetsIn(reachOfRows(source).stops));
  const picked = filtering();
  const columns = new Map(); // of each dataset that is reached; none, if only its rows are
  for (const field of picked) {
    for (const { subject } of reach(field).stops) {
      const own = remembered(columns, datasetOf(subject), () => new Set());
      if (subject.column) own.add(subject.column);
    }
  }
  const tier = (dataset) => {
    if (!reaches.every((reached) => reached.has(dataset))) return "dim";
    if (!picked.length) return reaches.length ? "match" : "";
    if (columns.has(dataset)) return columns.get(dataset).size ? "match" : "rows-only";
    return picked.some((field) => field.dataset === dataset) ? "" : "dim";
  };
  return { tier, columns };
}

function targetEntry(dataset, { tier, columns }) {
  const roots = unique(dataset.writes.flatMap(rootsOf));
  const isPicked = (root) => state.sources.includes(root.title);
  const chip = (root) =>
    sourceFilter(
      "chip",
      root,
      { "data-key": `${dataset.title}\t${root.title}`, title: root.name },
      title(root.title),
    );
  const ordered =
    roots.length > CHIPS_ON_A_TARGET ? roots.toSorted((a, b) => isPicked(b) - isPicked(a)) : roots;

  const reached = columns.get(dataset)?.size;
  const tally = reached
    ? h("span.badge.hit", count(reached, "column"))
    : tier(dataset) === "rows-only"
      ? h("span.badge.indirect", "rows only")
      : h("span.total", number(dataset.columns.length));
  const attributes = {
    title: dataset.name,
    "data-target": dataset.title,
    "data-key": dataset.title,
    onclick: () => explain(dataset),
  };
  return h(
    `li.target.${tier(dataset)}`,
    button("target-head", attributes, datasetIcon(dataset), title(dataset.title), tally),
    chipList(
      ordered,
      chip,
      ordered.length > CHIPS_ON_A_TARGET ? CHIPS_ON_A_TARGET - 1 : CHIPS_ON_A_TARGET,
    ),
  );
}

function filterRule(tiers) {
  const rule = (items, word, noun) =>
    items.length > 1
      ? [h("b", word), ` of ${count(items.length, noun)}`]
      : items.length > 0 && h("b", items[0].title ?? items[0].name);
  const [bySources, byColumns] = [
    rule(pickedSources(), "ALL", "source"),
    rule(filtering(), "ANY", "column"),
  ];
  if (!bySources && !byColumns) return undefined;
  const [fed, shaped] = ["match", "rows-only"].map((tier) => tiers.get(tier)?.length ?? 0);
  const text = h(
    "p",
    `${number(fed)} of ${count(targets.length, "target")} fed by `,
    [bySources, bySources && byColumns && " and ", byColumns],
    shaped > 0 && `; ${number(shaped)} more only in their rows`,
  );
  const clear = () => {
    update({ ...(selected()?.column && selecting()), sources: [], columns: [] });
    byId("targets").querySelector("button")?.focus();
  };
  return [text, button("link", { onclick: clear }, "Clear")];
}

function drawTargets(key) {
  const found = influence();
  const tiers = grouped(targets, found.tier);
  const ordered =
    targets.length > SHORT_LIST
      ? ["match", "rows-only", "", "dim"].flatMap((tier) => tiers.get(tier) ?? [])
      : targets;
  fill(byId("filter"), filterRule(tiers));
  fill(
    byId("targets"),
    paged(h("ul"), ordered, (dataset) => targetEntry(dataset, found), 20, 60),
  );
  if (!restoreWork(byId("targets"), key)) byId("targets").scrollTo(0, 0);
}

function markTargets() {
  for (const head of byId("targets").querySelectorAll("[data-target]"))
    head.setAttribute("aria-current", head.dataset.target === state.dataset);
}

export function startSidebar() {
  byId("source-count").textContent = number(sources.length);
  byId("target-count").textContent = number(targets.length);
  byId("unread").addEventListener("click", () => update({ unread: state.unread ? "" : "1" }));
  watch(() => [state.unread, state.open], drawSources);
  watch(() => [state.sources, filtering().map(keyOf)], drawTargets);
  watch(() => state, markSources);
  watch(() => state, markTargets);
}
