// Puts the views together, and binds the keys.
import { zoomBy } from "./camera.js";
import { changesPage } from "./changes.js";
import { codePage, moveLine, showCurrentLine } from "./code.js";
import { columnPage } from "./column.js";
import { comparison, report } from "./data.js";
import { datasetPage } from "./dataset.js";
import { button, byId, fill, h, icon, number } from "./dom.js";
import { edgePage } from "./edge.js";
import { hasUnusedPage, marksByKind, tagsPage, unusedPage } from "./findings.js";
import { centreSelection, graphIsShown, showInGraph, startGraph } from "./graph.js";
import { impactPage } from "./impact.js";
import { restoreWork, withStorage } from "./memory.js";
import { startPeek } from "./peek.js";
import { startSearch } from "./search.js";
import { startSidebar } from "./sidebar.js";
import {
  earlierStates,
  redraw,
  selected,
  selectedEdge,
  selectedNames,
  selecting,
  selectionKey,
  state,
  update,
  watch,
  wideScreen,
} from "./state.js";
import { scrollToLine } from "./story.js";
import { summaryPage } from "./summary.js";
import { hideTooltip, startTooltips } from "./tooltip.js";

const THEME_KEY = "spark-lineage.theme";

function detailsPage() {
  const [subject, edge] = [selected(), selectedEdge()];
  if (edge) return edgePage(edge);
  if (!subject) return summaryPage();
  return subject.column ? columnPage(subject) : datasetPage(subject);
}

const found = (kind) => marksByKind.get(kind)?.length;

/** Each view's label, icon, page, what that page depends on besides the selection, and how many findings it has. */
const VIEWS = {
  graph: { label: "Graph", glyph: "graph" },
  details: {
    label: "Details",
    glyph: "details",
    page: detailsPage,
    depends: () => [state.columns, wideScreen.matches],
  },
  impact: { label: "Impact", glyph: "impact", page: impactPage, depends: () => [state.way, state.sort] },
  code: { label: "Code", glyph: "code", page: codePage, depends: () => [state.file, state.step] },
  ...(found("tag") && { tags: { label: "Tags", glyph: "tag", page: tagsPage } }),
  ...(hasUnusedPage && {
    unused: { label: "Unused", glyph: "unused", page: unusedPage, total: found("unused") },
  }),
  ...(comparison && {
    changes: {
      label: comparison.jobs ? "Plan" : "Changes",
      glyph: "change",
      page: changesPage,
      total: comparison.changes.length,
    },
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
  byId("mask-note").classList.toggle("floating", graphIsShown());
}

function drawPage(key) {
  const page = byId("page");
  const { activeElement } = document;
  const wasInside =
    page.contains(activeElement) || activeElement === document.body || !activeElement.checkVisibility();
  fill(page, h("div.page-content", VIEWS[pageName()].page?.()));
  page.scrollTop = 0;
  const line = pageName() === "code" && showCurrentLine();
  if (line) line.scrollIntoView({ block: "center" });
  for (const box of page.querySelectorAll(".sql-box")) scrollToLine(box);
  restoreWork(page, key);
  if (wasInside && !page.contains(document.activeElement))
    (page.hidden ? byId("main") : page).focus({ preventScroll: true });
}

function drawNotes() {
  const isMissing = state.dataset && !selected();
  fill(
    byId("missing"),
    isMissing &&
      `This report has no ${selectedNames().join(".")}. It may have been renamed or dropped, or be in another report.`,
  );
  byId("back").hidden = !earlierStates.length;
}

/** Wherever a masked literal shows, one line says why. */
function showMaskNote() {
  const panes = ["page", "peek", "cards"].map(byId).filter((pane) => !pane.closest("[hidden]"));
  byId("mask-note").hidden = !panes.some((pane) => pane.textContent.includes("***"));
}

function clear() {
  if (hideTooltip()) return;
  if (selectedEdge()) update({ from: "", to: "" });
  else update(state.dataset ? selecting() : { sources: [], columns: [] });
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  withStorage(() => localStorage.setItem(THEME_KEY, dataset.theme));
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
  f: inGraph(centreSelection),
  "+": inGraph(() => zoomBy(1)),
  "=": inGraph(() => zoomBy(1)),
  "-": inGraph(() => zoomBy(-1)),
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
byId("back").addEventListener("click", () => update(earlierStates.pop(), "replaceState"));
byId("mask-note").textContent = report.maskNote;
new MutationObserver(showMaskNote).observe(byId("views"), {
  childList: true,
  subtree: true,
  attributeFilter: ["hidden"],
});

document.documentElement.dataset.theme = withStorage(() => localStorage.getItem(THEME_KEY)) ?? "";
watch(() => [state.view, wideScreen.matches], drawTabs);
watch(() => state, drawNotes);
startPeek(); // before the graph, which is fitted into the room that it leaves
startGraph();
watch(() => [pageName(), selectionKey(), VIEWS[pageName()].depends?.()], drawPage);
startSidebar();
startSearch();
startTooltips();
redraw();
document.body.dataset.ready = "true";
