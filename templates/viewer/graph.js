// Draws the scene, and the bar above it.
import { centreOn, room, setExtent, showOverflow, startCamera } from "./camera.js";
import { Card, Fold, subjects } from "./cards.js";
import { planVerdict } from "./changes.js";
import { charted, datasetOf } from "./data.js";
import { button, byId, choice, count, fill, h, icon, number, toggle } from "./dom.js";
import { stacksOf } from "./fitting.js";
import { arrange } from "./layout.js";
import { restoreWork } from "./memory.js";
import { overview, reportTally } from "./overview.js";
import {
  currentScene,
  GROUPINGS,
  grouping,
  isOverview,
  linksOfField,
  pictureKey,
  traced,
} from "./scene.js";
import { selected, selectedNames, selecting, state, update, watch, wideScreen } from "./state.js";
import {
  drawWires,
  emphasize,
  markChosenWire,
  startWires,
  wireBeside,
  wireElement,
  wiresOf,
} from "./wires.js";

const PREVIEW_DELAY = 60;

let picture = { boxes: new Map(), scene: {} };

export const graphIsShown = () =>
  ["", "graph"].includes(state.view) || (state.view === "details" && wideScreen.matches);

function tally({ nodes, isPath, isSelection }) {
  if (!isSelection) return grouping() === "changes" ? planVerdict() : reportTally();
  const all = [...nodes.values()];
  const on = (side) => all.filter((node) => node.side === side);
  const spread = (side) => {
    let [fields, holders] = [0, 0];
    for (const node of all) {
      const before = fields;
      for (const each of node.fields.values()) fields += each === side;
      holders += fields > before;
    }
    return fields > 0 && `${count(fields, "column")} in ${count(holders, "dataset")}`;
  };
  const key = (classes, words, amount) => amount && h(`span.key.${classes}`, words(amount));
  const keys = isPath
    ? [
        key("up", (some) => `from ${some}`, spread("up")),
        key("down", (some) => `feeds ${some}`, spread("down")),
        key(
          "down.dashed",
          (some) => `used for the rows of ${number(some)}`,
          all.filter((node) => node.uses.size).length,
        ),
      ]
    : ["up", "down"].map((side) =>
        key(side, (some) => `${number(some)} ${side}stream`, on(side).length),
      );
  if (keys.some(Boolean)) return keys;
  return isPath ? "No column feeds it, and no job uses it" : "No recorded write leads to it or from it";
}

function drawToolbar(scene) {
  const rows = () => update({ rows: state.rows ? "" : "1" }, "replaceState");
  const hasConditions = scene.isSelection
    ? scene.isPath && traced().some((field) => field.column.cells.length)
    : scene.layer;
  fill(
    byId("toolbar"),
    scene.isSelection
      ? button("button", { onclick: () => update(selecting()) }, icon("overview"), "Overview")
      : choice("Overview", GROUPINGS, grouping(), (group) => update({ group })),
    h(
      "p",
      { id: "status", role: "status" },
      charted.length ? tally(scene) : "No lineage has been recorded yet.",
    ),
    hasConditions && toggle(state.rows, rows, icon("dashed"), "Filters and joins"),
  );
}

function drawScene(scene) {
  const [boxes, space] = [new Map(), room()];
  const stacks = stacksOf(scene, space.height);
  const columns = stacks.map(({ cards, folded }) => {
    const [own, fold] = [
      cards.map((plan) => new Card(plan, scene)),
      folded.length > 0 && new Fold(folded, scene),
    ];
    for (const card of own) boxes.set(card.dataset, card);
    for (const node of folded) boxes.set(node.dataset, fold);
    return fold ? [...own, fold] : own;
  });
  const wires = wiresOf(scene.links, boxes, scene.isPath);
  const centre = Math.max(
    0,
    stacks.findIndex(({ offset }) => offset === 0),
  );
  setExtent(columns.length ? arrange(columns, wires, centre, space) : { width: 0, height: 0 });
  const all = columns.flat().filter((box) => box.element);
  for (const { element, x, y, width, height } of all)
    Object.assign(element.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${width}px`,
      height: `${height}px`,
    });
  fill(
    byId("cards"),
    all.map((box) => box.element),
  );
  picture = { scene, boxes, wires };
  drawWires([...wires, ...overlay(scene.layer ?? [])]);
  preview();
}

/** Wires for more links, on the cards that are drawn. They take the lanes of their datasets' wires. */
function overlay(links) {
  return wiresOf(links, picture.boxes, true).map((wire) => {
    const { passes } = picture.wires.find(({ from, to }) => from === wire.from && to === wire.to) ?? {};
    return { ...wire, passes };
  });
}

/** Shows a column's path on a picture of datasets, or its own wires on a picture of a path. */
function preview(row) {
  const { scene } = picture;
  const field = !scene.isPath && subjects.get(row);
  const wires = field?.column ? overlay(linksOfField(field)) : [];
  for (const element of byId("cards").querySelectorAll(".previewed"))
    element.classList.remove("previewed", "up", "down");
  for (const { first, last, link } of wires)
    for (const end of [first, last]) if (end.matches(".row")) end.classList.add("previewed", link.side);
  fill(
    byId("preview"),
    wires.map((wire) => wireElement(wire)),
  );
  byId("world").classList.toggle("previewing", wires.length > 0);
  if (scene.isPath) emphasize(({ first, last }) => first === row || last === row);
}

const selectedElement = () =>
  selected() && picture.boxes.get(datasetOf(selected()))?.portOf(selected()).port;

export const centreSelection = () => centreOn(selectedElement());

/** Goes to the selection's picture, and puts the keyboard there. */
export function showInGraph(changes = {}) {
  update({ ...changes, view: "" });
  selectedElement()?.focus({ preventScroll: true });
}

function drawGraph() {
  if (!graphIsShown()) return;
  const hadFocus = byId("graph").contains(document.activeElement);
  const scene = isOverview() ? {} : currentScene();
  byId("overview").hidden = !isOverview();
  for (const id of ["canvas", "zoom"]) byId(id).hidden = isOverview();
  drawToolbar(scene); // first, since the picture is fitted into the room that it leaves
  if (isOverview()) {
    picture = { boxes: new Map(), scene };
    fill(byId("overview"), overview(grouping()));
    byId("overview").scrollTo(0, 0);
    restoreWork(byId("overview"), grouping());
  } else {
    drawScene(scene);
    markChosenWire();
    if (!restoreWork(byId("viewport"), pictureKey())) centreSelection();
    showOverflow();
  }
  if (hadFocus && !document.activeElement.checkVisibility()) byId("main").focus();
}

/** Up and down move within a card. Left and right follow a wire, or else go to the nearest row beside. */
function nextStop(target, key) {
  const stops = (parent) => [...parent.querySelectorAll(".card-head, .row, input")];
  const [card, onWire] = [target.closest(".card"), wireBeside(target, key)];
  if (onWire || !card) return onWire;
  if (key === "ArrowUp" || key === "ArrowDown")
    return stops(card)[stops(card).indexOf(target) + (key === "ArrowUp" ? -1 : 1)];
  const here = target.getBoundingClientRect();
  const cost = (element) => {
    const { x, y } = element.getBoundingClientRect();
    const ahead = (x - here.x) * (key === "ArrowLeft" ? -1 : 1);
    return ahead < here.width / 2 ? Infinity : ahead * 4 + Math.abs(y - here.y);
  };
  return stops(byId("cards"))
    .map((element) => [cost(element), element])
    .reduce((a, b) => (b[0] < a[0] ? b : a), [Infinity])[1];
}

function moveFocus(event) {
  const { target, key } = event;
  if (!key.startsWith("Arrow") || (target.matches("input") && key !== "ArrowDown")) return;
  event.preventDefault();
  const next = nextStop(target, key);
  (next?.matches(".fold") ? next.querySelector("input") : next)?.focus();
}

function startPreview() {
  let timer;
  const soon = (element) => {
    clearTimeout(timer);
    timer = setTimeout(
      () => preview(element?.isConnected ? element.closest(".row, .card-head") : undefined),
      PREVIEW_DELAY,
    );
  };
  const cards = byId("cards");
  for (const name of ["pointerover", "focusin"])
    cards.addEventListener(name, (event) => soon(event.target));
  for (const name of ["pointerleave", "focusout"]) cards.addEventListener(name, () => soon());
}

export function startGraph() {
  startCamera();
  startWires();
  startPreview();
  byId("world").addEventListener("keydown", moveFocus);
  byId("centre").addEventListener("click", centreSelection);
  // In a notebook, the page may run before its frame is laid out, and then gets no resize event.
  const measured = () => [document.body.offsetWidth, document.body.offsetHeight];
  let size = measured();
  new ResizeObserver(() => {
    size = measured();
    update({});
  }).observe(document.body);
  const framing = () => [state.rows, state.zoom, state.shown, state.tall, size];
  watch(() => [graphIsShown(), selectedNames(), pictureKey(), framing()], drawGraph);
  watch(() => [state.from, state.to], markChosenWire);
}
