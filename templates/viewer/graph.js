// Draws the scene, and decides when the camera moves.
import { fit, follow, reveal, setExtent, startCamera } from "./camera.js";
import { Card, foldCard, subjects } from "./cards.js";
import { datasetNamed, datasets } from "./data.js";
import { byId, count, fill, h, number } from "./dom.js";
import { arrange, CARD, route, rowsPerCard } from "./layout.js";
import { light, wire } from "./lights.js";
import { centredOn, currentScene } from "./scene.js";
import { selection, selectionKey, state, update, watch, wideScreen } from "./state.js";

const PREVIEW_DELAY = 60;

let picture = { cards: new Map(), edges: new Map() };
let anchored;

export const graphIsShown = () =>
  ["", "graph"].includes(state.view) || (state.view === "details" && wideScreen.matches);

const framing = () => [state.focus, state.direction, state.depth, state.only, state.only && state.rows];

function connect(scene, cards, folds) {
  const edges = new Map([...cards.keys()].map((dataset) => [dataset, new Map()]));
  for (const [dataset, to] of cards) {
    for (const other of dataset.up) {
      if (cards.has(other) && (!scene.joins || scene.joins(other, dataset)))
        edges.get(other).set(dataset, { from: cards.get(other), to });
    }
  }
  const loose = scene.folds.map(({ dataset, side }, at) => {
    const ends = [folds[at], cards.get(dataset)];
    const [from, to] = side === "up" ? ends : ends.reverse();
    return { from, to };
  });
  return [edges, loose];
}

function drawEdge(edge) {
  const path = route(edge, CARD.head / 2, CARD.head / 2);
  const [to, from] = [edge.to.dataset, edge.from.dataset];
  edge.element = to && from ? wire("", path, to, from) : h("g.edge.dashed", h("path.line", { d: path }));
  return edge.element;
}

function drawScene() {
  const scene = currentScene();
  const anchor = (card) => {
    anchored = card;
  };
  const rows = rowsPerCard(scene.shown, byId("viewport"));
  const cards = new Map(
    [...scene.shown].map((d) => [d, new Card(d, scene, scene.columns ? 12 : rows.get(d), anchor)]),
  );
  const folds = scene.folds.map((fold) => foldCard(fold, scene, () => anchor(cards.get(fold.dataset))));
  const [edges, loose] = connect(scene, cards, folds);
  const lines = [...[...edges.values()].flatMap((ends) => [...ends.values()]), ...loose];
  const boxes = [...cards.values(), ...folds];
  setExtent(arrange(boxes, lines));
  for (const { element, x, y, height } of boxes) {
    Object.assign(element.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${CARD.width}px`,
      height: `${height}px`,
    });
  }
  fill(
    byId("cards"),
    boxes.sort((a, b) => a.x - b.x || a.y - b.y).map((box) => box.element),
  );
  fill(byId("edges"), lines.map(drawEdge));
  const stays = cards.get(anchored?.dataset);
  if (stays) follow(stays.x - anchored.x, stays.y - anchored.y);
  else fit();
  anchored = undefined;
  picture = { cards, edges };
}

function relight() {
  const beyond = light(picture);
  const shown = picture.cards.size;
  const total = count(datasets.length, "dataset");
  const hidden = shown < datasets.length ? `${number(shown)} of ${total} shown` : total;
  byId("status").textContent = beyond ? `${hidden} · this path reaches ${number(beyond)} more` : hidden;
}

/** Goes to the selection, drawing its neighbourhood if it is not on the canvas. */
export function showInGraph(changes = {}) {
  const dataset = datasetNamed(changes.dataset ?? state.dataset);
  const away = dataset && !currentScene().shown.has(dataset);
  update({ ...changes, ...(away && centredOn(dataset)), view: "" });
  const card = picture.cards.get(dataset);
  const { column } = selection();
  const element = column ? card?.rowFor(column) : card?.head;
  if (!element) return;
  reveal(element);
  element.focus({ preventScroll: true });
}

/** Up and down move within a card; left and right go to the nearest row in the next cards. */
function moveFocus(event) {
  const { target, key } = event;
  const card = target.closest(".card:not(.fold)");
  if (!card || !key.startsWith("Arrow")) return;
  event.preventDefault();
  const stops = (parent) => [...parent.querySelectorAll(".card-head, .card:not(.fold) .row")];
  if (key === "ArrowUp" || key === "ArrowDown") {
    return stops(card)[stops(card).indexOf(target) + (key === "ArrowUp" ? -1 : 1)]?.focus();
  }
  const here = target.getBoundingClientRect();
  const cost = (element) => {
    const { x, y } = element.getBoundingClientRect();
    const ahead = (x - here.x) * (key === "ArrowLeft" ? -1 : 1);
    return ahead < here.width / 2
      ? Infinity
      : ahead * 4 + Math.abs(y - here.y) + (element.matches(".lit") ? 0 : 1e5);
  };
  const [[best, next]] = stops(byId("cards"))
    .map((element) => [cost(element), element])
    .sort(([a], [b]) => a - b);
  if (best < Infinity) next.focus();
}

function startPreview() {
  let timer;
  let previewed;
  const preview = (element) => {
    const subject = subjects.get(element?.closest?.(".row"));
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (subject !== previewed) light(picture, subject);
      previewed = subject;
    }, PREVIEW_DELAY);
  };
  const cards = byId("cards");
  // A pinned path stays lit, so that the pointer can travel along it to one of its edges.
  const unlessPinned = (element) => preview(state.column || state.fromColumn ? undefined : element);
  cards.addEventListener("pointerover", (event) => unlessPinned(event.target));
  cards.addEventListener("pointerleave", () => preview());
  cards.addEventListener("focusin", (event) => unlessPinned(event.target));
  cards.addEventListener("focusout", () => preview());
  watch(selectionKey, () => preview());
}

export function startGraph() {
  if (!datasets.length) byId("status").textContent = "No lineage has been recorded yet.";
  startCamera();
  startPreview();
  byId("cards").addEventListener("keydown", moveFocus);
  // A hidden graph has no size to fit into, so it is drawn when it comes into view.
  let drawn;
  const scene = () =>
    JSON.stringify([framing(), state.grown, state.picked, state.tall, wideScreen.matches]);
  watch(
    () => [graphIsShown(), scene(), selectionKey(), state.columns, state.rows],
    () => {
      if (!graphIsShown() || !datasets.length) return;
      if (drawn !== scene()) drawScene();
      drawn = scene();
      relight();
    },
  );
}
