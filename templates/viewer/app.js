// Puts the views together, and binds the keys.
import { fit, zoomBy } from "./camera.js";
import { codePage, currentFile, moveLine, showCurrentLine } from "./code.js";
import { columnPage } from "./column.js";
import { startControls } from "./controls.js";
import { report } from "./data.js";
import { button, byId, fill, h, icon, number } from "./dom.js";
import { edgePage } from "./edge.js";
import { changesPage, marksByKind, tagsPage, unusedPage } from "./findings.js";
import { graphIsShown, showInGraph, startGraph } from "./graph.js";
import { impactPage } from "./impact.js";
import { datasetPage } from "./overview.js";
import { startSearch } from "./search.js";
import { startSidebar } from "./sidebar.js";
import {
  redraw,
  selecting,
  selection,
  selectionKey,
  state,
  update,
  watch,
  wideScreen,
} from "./state.js";
import { summaryPage } from "./summary.js";
import { hideTooltip, startTooltips } from "./tooltip.js";

function detailsPage() {
  const selected = selection();
  if (!selected.dataset) return summaryPage();
  if (selected.from) return edgePage(selected);
  return selected.column ? columnPage(selected.column) : datasetPage(selected.dataset);
}

const found = (kind) => marksByKind.get(kind)?.length;

/** Each view's label, icon, page, what that page depends on, and how many findings it has. */
const VIEWS = {
  graph: { label: "Graph", glyph: "graph" },
  details: {
    label: "Details",
    glyph: "details",
    page: detailsPage,
    depends: () => [selectionKey(), state.columns],
  },
  impact: {
    label: "Impact",
    glyph: "impact",
    page: impactPage,
    depends: () => [selectionKey(), state.way, state.hops, state.rows],
  },
  code: { label: "Code", glyph: "code", page: codePage, depends: currentFile },
  ...(found("tag") && { tags: { label: "Tags", glyph: "tag", page: tagsPage } }),
  ...(found("unused") && {
    unused: { label: "Unused", glyph: "unused", page: unusedPage, total: found("unused") },
  }),
  ...(report.compared && {
    changes: { label: "Changes", glyph: "change", page: changesPage, total: found("change") },
  }),
};

/** A wide screen has room for the details beside the graph. */
function pageName() {
  if (graphIsShown()) return wideScreen.matches ? "details" : "graph";
  return Object.hasOwn(VIEWS, state.view) ? state.view : "details";
}

function drawTabs() {
  const current = graphIsShown() ? "graph" : pageName();
  const names = Object.keys(VIEWS).filter((name) => name !== "details" || !wideScreen.matches);
  const tabs = names.map((name) => {
    const { label, glyph, total } = VIEWS[name];
    const onclick = () => (name === "graph" ? showInGraph() : update({ view: name }));
    return button(
      "tab",
      { onclick, "aria-current": name === current },
      icon(glyph),
      label,
      total && h("span.total", number(total)),
    );
  });
  fill(byId("tabs"), tabs);
  byId("graph").hidden = !graphIsShown();
  byId("page").hidden = pageName() === "graph";
  byId("main").dataset.view = current;
}

function drawPage() {
  const page = byId("page");
  const wasInside =
    page.contains(document.activeElement) ||
    document.activeElement === document.body ||
    !document.activeElement.checkVisibility();
  fill(page, h("div.page-content", VIEWS[pageName()].page?.()));
  page.scrollTop = 0;
  if (pageName() === "code") showCurrentLine();
  if (wasInside && !page.contains(document.activeElement))
    (page.hidden ? byId("main") : page).focus({ preventScroll: true });
}

function clear() {
  if (hideTooltip()) return;
  if (state.dataset) update({ ...selecting(), only: "" });
  else update({ sources: [], columns: [], only: "" });
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  try {
    localStorage.setItem("spark-lineage.theme", dataset.theme);
  } catch {
    // A notebook's frame may have no storage.
  }
}

function restoreTheme() {
  try {
    document.documentElement.dataset.theme = localStorage.getItem("spark-lineage.theme") ?? "";
  } catch {
    // As above.
  }
}

const inGraph = (action) => () => graphIsShown() && action();

function stepThroughCode(by) {
  if (state.view !== "code") update({ view: "code" });
  moveLine(by);
}

const KEYS = {
  "/": () => byId("search").select(),
  "?": () => byId("help").showModal(),
  Escape: clear,
  g: () => showInGraph(),
  e: () => update({ view: "details" }),
  i: () => update({ view: "impact" }),
  c: () => update({ view: "code" }),
  j: () => stepThroughCode(1),
  k: () => stepThroughCode(-1),
  f: inGraph(fit),
  "+": inGraph(() => zoomBy(1.25)),
  "=": inGraph(() => zoomBy(1.25)),
  "-": inGraph(() => zoomBy(0.8)),
};

addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key))
    return;
  event.preventDefault();
  KEYS[event.key]();
});
byId("theme").addEventListener("click", switchTheme);
byId("open-help").addEventListener("click", KEYS["?"]);
byId("close-help").addEventListener("click", () => byId("help").close());
byId("skip").addEventListener("click", () => byId("main").focus());

restoreTheme();
watch(() => [state.view, wideScreen.matches], drawTabs);
watch(() => [pageName(), VIEWS[pageName()].depends?.()], drawPage);
watch(
  () => state.line,
  () => pageName() === "code" && showCurrentLine(),
);
startControls(); // first, since the graph is fitted into the room that they leave
startGraph();
startSidebar();
startSearch();
startTooltips();
redraw();
document.body.dataset.ready = "true";
