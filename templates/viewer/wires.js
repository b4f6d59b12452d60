// The lines between cards. The pointer takes the nearest one, and the arrow keys travel along them.
import { datasetOf, titleOf } from "./data.js";
import { byId, fill, h, remembered } from "./dom.js";
import { distanceTo, route } from "./layout.js";
import { selectedEdge, selectingEdge, update } from "./state.js";

const MOST_WIRES = 600;
const WITHIN_REACH = 9; // pixels

let drawn = [];

/** One wire for each pair of places that the links start and end at. Those of `boxes` that it lacks are left out. */
export function wiresOf(links, boxes, isPath) {
  const [wires, known] = [[], new Map()];
  for (const link of links) {
    const from = boxes.get(datasetOf(link.from));
    const to = boxes.get(datasetOf(link.to));
    if (!from || !to || wires.length >= MOST_WIRES) continue;
    const { port: first, y: start } = from.portOf(link.from);
    const { port: last, y: end } = to.portOf(link.to);
    const ends = remembered(known, first, () => new Set());
    if (first === last || ends.has(last)) continue;
    ends.add(last);
    wires.push({ link, from, to, start, end, first, last, isDashed: isPath && !link.to.column });
  }
  return wires;
}

export function wireElement(wire, classes = "") {
  const { link, from, to, isDashed } = wire;
  const { path, points } = route(wire);
  // One that ends at a fold stands for many links, and so cannot be chosen.
  const name = from.dataset && to.dataset && `${titleOf(link.from)} → ${titleOf(link.to)}`;
  const attributes = name && { role: "button", tabindex: -1, "aria-label": name, "data-edge": name };
  const kind = `${link.side}.${isDashed ? "dashed" : ""}.${name ? "" : "folded"}.${classes}`;
  return Object.assign(wire, { points, element: h(`path.wire.${kind}`, { d: path, ...attributes }) })
    .element;
}

export function drawWires(wires) {
  drawn = wires;
  fill(
    byId("wires"),
    wires.map((wire) => wireElement(wire)),
  );
}

export function markChosenWire() {
  const edge = selectedEdge();
  for (const { link, element } of drawn)
    element.classList.toggle("chosen", link.from === edge?.from && link.to === edge.to);
}

/** Makes the wires of one row or card head stand out. */
export function emphasize(isWanted) {
  for (const wire of drawn) wire.element.classList.toggle("near", isWanted(wire));
}

const choosable = () => drawn.filter(({ element }) => element.dataset.edge);

const choose = ({ link }) => update(selectingEdge(link.from, link.to));

function nearest(event) {
  if (event.target.closest(".card")) return undefined;
  const world = byId("world");
  const frame = world.getBoundingClientRect();
  const zoom = frame.width / world.offsetWidth;
  const point = [(event.clientX - frame.x) / zoom, (event.clientY - frame.y) / zoom];
  const distances = choosable().map((wire) => [distanceTo(wire.points, point), wire]);
  return distances.reduce((a, b) => (b[0] < a[0] ? b : a), [WITHIN_REACH])[1];
}

let cameFrom; // the row or head by which the keyboard got onto a wire

/** Left and right go from a row onto its wires and on to their other end. Up and down change the wire. */
export function wireBeside(element, key) {
  const wire = drawn.find((each) => each.element === element);
  const end = { ArrowLeft: "last", ArrowRight: "first" }[key];
  if (wire && end) return end === "last" ? wire.first : wire.last;
  if (!wire && end) cameFrom = [end, element];
  const [side, port] = cameFrom ?? [];
  const height = ({ points }) => points.at(side === "first" ? -1 : 0)[1];
  const own = choosable()
    .filter((each) => each[side] === port)
    .sort((a, b) => height(a) - height(b));
  if (wire) return own[own.indexOf(wire) + (key === "ArrowUp" ? -1 : 1)]?.element;
  return end && own[0]?.element;
}

export function startWires() {
  const viewport = byId("viewport");
  viewport.addEventListener("pointermove", (event) => {
    if (event.target.closest(".card") || event.buttons) return;
    const found = nearest(event);
    viewport.classList.toggle("on-wire", Boolean(found));
    emphasize((wire) => wire === found);
  });
  viewport.addEventListener("click", (event) => {
    const found = event.target.isConnected && nearest(event);
    if (found) choose(found);
  });
  byId("wires").addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    choose(drawn.find((wire) => wire.element === event.target));
  });
}
