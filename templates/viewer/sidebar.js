// The left pane: sources with their columns, and the targets that they feed.
import { columnKey, sources, targets } from "./data.js";
import { button, byId, count, fill, grouped, h, icon, number, paged, unique } from "./dom.js";
import { datasetIcon, empty, glyphs, showLine } from "./parts.js";
import { chosenColumns, chosenSources, explain, flip, state, update, watch } from "./state.js";
import { columnsFed, downstream, readsAfter, rootsOf } from "./trace.js";

const CHIPS_ON_A_TARGET = 5;

const chipTotal = sources.reduce((total, dataset) => total + dataset.columns.length, 0);
const opened = new Set(sources.length === 1 || chipTotal <= 20 ? sources : []);

const feedsNothing = (column) => column.uses.every((input) => !input.owner.column);

/** A control that stands for one entry of a list in the state. */
function filterButton(classes, list, item, attributes, ...children) {
  const own = { "data-list": list, "data-item": item, "aria-pressed": state[list].includes(item) };
  return button(classes, { ...own, ...attributes, onclick: () => flip(list, item) }, ...children);
}

function columnChip(column) {
  const note = state.unread && column.uses.length > 0 && h("em", "key or filter");
  const title = `${column.name} ${column.type}`;
  return filterButton(
    "chip.mono",
    "columns",
    columnKey(column),
    { title },
    h("span", column.name),
    glyphs(column),
    note,
  );
}

function sourceEntry([dataset, columns]) {
  const { site } = dataset.reads.find((read) => !read.producers.size).call;
  const body = h("div.source-body");
  const head = button(
    "source-head",
    { title: dataset.name },
    icon("chevron"),
    datasetIcon(dataset),
    h("span.name", dataset.title),
    h("span.total", number(columns.length)),
  );
  const show = (open) => {
    head.setAttribute("aria-expanded", open);
    fill(body, open && paged(h("div.chips"), columns, columnChip, 60));
  };
  head.addEventListener("click", () => show(!opened.delete(dataset) && Boolean(opened.add(dataset))));
  show(opened.has(dataset) || Boolean(state.unread));
  const label = `Targets fed by ${dataset.title}`;
  return h(
    "li.source",
    h(
      "div.source-line",
      head,
      filterButton(
        "icon-button",
        "sources",
        dataset.title,
        { title: label, "aria-label": label },
        icon("filter"),
      ),
    ),
    site &&
      button(
        "link.site.caller",
        { title: site.statement.file, onclick: () => showLine(site) },
        h("span", `${site.name}:${site.line}`),
      ),
    body,
  );
}

function drawSources() {
  const entries = sources
    .map((dataset) => [dataset, state.unread ? dataset.columns.filter(feedsNothing) : dataset.columns])
    .filter(([, columns]) => columns.length || !state.unread);
  if (state.unread) for (const [dataset] of entries) opened.add(dataset);
  byId("unread").setAttribute("aria-pressed", Boolean(state.unread));
  const note =
    state.unread &&
    empty(
      entries.length
        ? "Columns that reach no output in this report."
        : "Every source column reaches an output.",
    );
  fill(byId("sources"), note, paged(h("ul"), entries, sourceEntry, 30));
}

/** Which targets the chosen sources (all of them) and columns (any of them) feed. */
function influence() {
  const targetsOf = (reads) => new Set([...readsAfter(reads).keys()].map((read) => read.write.dataset));
  const reaches = chosenSources().map((source) => targetsOf(source.reads));
  const inputs = downstream(chosenColumns());
  const columns = grouped(columnsFed(inputs), (column) => column.dataset);
  const rows = targetsOf(
    [...inputs.keys()].filter(({ owner }) => !owner.column).map(({ read }) => read),
  );
  const byColumn = (dataset) => !state.columns.length || columns.has(dataset);
  const matches = (dataset) => reaches.every((reach) => reach.has(dataset)) && byColumn(dataset);
  return { matches, columns, rows };
}

function targetEntry(dataset, { matches, columns, rows }) {
  const roots = unique(dataset.writes.flatMap(rootsOf));
  const chosen = (root) => state.sources.includes(root.title);
  const shown =
    roots.length > CHIPS_ON_A_TARGET
      ? roots.toSorted((a, b) => chosen(b) - chosen(a)).slice(0, CHIPS_ON_A_TARGET - 1)
      : roots;
  const chips = shown.map((root) =>
    filterButton(
      "chip",
      "sources",
      root.title,
      { "data-key": `${dataset.title}\t${root.title}`, title: root.name },
      h("span", root.title),
    ),
  );
  const reached = columns.get(dataset)?.length;
  const tally = reached
    ? h("span.badge.hit", count(reached, "column"))
    : rows.has(dataset)
      ? h("span.badge.indirect", "rows only")
      : h("span.total", number(dataset.columns.length));
  const tone = state.sources.length || state.columns.length ? (matches(dataset) ? "match" : "dim") : "";
  const attributes = {
    title: dataset.name,
    "data-target": dataset.title,
    "aria-current": dataset.title === state.dataset,
    onclick: () => explain(dataset),
  };
  return h(
    `li.target.${tone}`,
    button("target-head", attributes, datasetIcon(dataset), h("span.name", dataset.title), tally),
    h(
      "div.chips",
      chips,
      roots.length > shown.length && h("span.muted", `+${roots.length - shown.length}`),
    ),
  );
}

function filterRule(matching) {
  const rule = (items, one, word, noun) =>
    items.length > 1 ? [h("b", word), ` of ${count(items.length, noun)}`] : items.length && h("b", one);
  const [source] = chosenSources();
  const [column] = chosenColumns();
  const bySources = rule(state.sources, source?.title, "ALL", "source");
  const byColumns = rule(state.columns, column?.name, "ANY", "column");
  if (!bySources && !byColumns) return undefined;
  const text = h(
    "p",
    `${number(matching)} of ${count(targets.length, "target")} fed by `,
    bySources,
    bySources && byColumns && " and ",
    byColumns,
  );
  return [text, button("link", { onclick: () => update({ sources: [], columns: [] }) }, "Clear")];
}

function drawTargets() {
  const found = influence();
  const matching = targets.filter(found.matches);
  // A short list keeps its order, so that nothing moves. A paged one would hide the matches.
  const ordered = targets.length > 40 ? unique([...matching, ...targets]) : targets;
  fill(byId("filter"), filterRule(matching.length));
  fill(
    byId("targets"),
    paged(h("ul"), ordered, (dataset) => targetEntry(dataset, found), 40),
  );
  for (const control of byId("sources").querySelectorAll("[data-list]")) {
    control.setAttribute("aria-pressed", state[control.dataset.list].includes(control.dataset.item));
  }
}

export function startSidebar() {
  byId("source-count").textContent = number(sources.length);
  byId("target-count").textContent = number(targets.length);
  byId("unread").addEventListener("click", () => update({ unread: state.unread ? "" : "1" }));
  watch(() => state.unread, drawSources);
  watch(() => [state.sources, state.columns], drawTargets);
  watch(
    () => state.dataset,
    () => {
      for (const head of byId("targets").querySelectorAll("[data-target]")) {
        head.setAttribute("aria-current", head.dataset.target === state.dataset);
      }
    },
  );
}
