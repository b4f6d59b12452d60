// Panning and zooming the graph.
import { byId } from "./dom.js";

const ZOOM = { least: 0.1, most: 2, fitted: 1.1, far: 0.5 };
const MARGIN = { side: 32, top: 24, bottom: 56 };
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const viewport = byId("viewport");
const camera = { x: 0, y: 0, zoom: 1 };
let isFitted = false; // and so it stays, when the window changes, until the user moves the camera
let extent = { width: 1, height: 1 };

function applyCamera() {
  byId("world").style.transform = `translate(${camera.x}px, ${camera.y}px) scale(${camera.zoom})`;
  viewport.style.backgroundPosition = `${camera.x}px ${camera.y}px`;
  viewport.classList.toggle("far", camera.zoom < ZOOM.far);
  byId("zoom-level").textContent = `${Math.round(camera.zoom * 100)}%`;
}

function pan(x, y) {
  if (x || y) isFitted = false;
  camera.x += x;
  camera.y += y;
  applyCamera();
}

/** Follows a move of the layout, so that what moved stays where it was on screen. */
export const follow = (x, y) => pan(-x * camera.zoom, -y * camera.zoom);

export function zoomBy(factor, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
  const zoom = Math.min(ZOOM.most, Math.max(ZOOM.least, camera.zoom * factor));
  const change = 1 - zoom / camera.zoom;
  camera.zoom = zoom;
  isFitted = false;
  pan((x - camera.x) * change, (y - camera.y) * change);
}

export function setExtent(size) {
  extent = size;
}

export function fit() {
  isFitted = true;
  const width = viewport.clientWidth - 2 * MARGIN.side;
  const height = viewport.clientHeight - MARGIN.top - MARGIN.bottom;
  const zoom = Math.max(ZOOM.least, Math.min(ZOOM.fitted, width / extent.width, height / extent.height));
  const x = MARGIN.side + (width - extent.width * zoom) / 2;
  Object.assign(camera, { zoom, x, y: MARGIN.top + (height - extent.height * zoom) / 2 });
  applyCamera();
}

/** Pans no further than it takes to see the element. */
export function reveal(element) {
  const [box, frame] = [element.getBoundingClientRect(), viewport.getBoundingClientRect()];
  const shift = (start, end) => {
    if (box[start] < frame[start]) return frame[start] - box[start] + MARGIN.bottom;
    return box[end] > frame[end] ? frame[end] - box[end] - MARGIN.bottom : 0;
  };
  pan(shift("left", "right"), shift("top", "bottom"));
}

function drag(down) {
  if (down.button !== 0 || down.target.closest("input")) return;
  let last = down;
  const stop = new AbortController();
  const move = (event) => {
    if (event.pointerId !== down.pointerId) return;
    if (last === down && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < 4)
      return;
    viewport.setPointerCapture(down.pointerId); // so the drag ends in no click on a card
    viewport.classList.add("dragging");
    pan(event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  };
  const end = () => {
    stop.abort();
    viewport.classList.remove("dragging");
  };
  addEventListener("pointermove", move, stop);
  addEventListener("pointerup", end, stop);
  addEventListener("pointercancel", end, stop);
}

function wheel(event) {
  // In a notebook the wheel must still scroll the notebook.
  if (window !== window.top && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) return pan(-event.deltaX, 0);
  const frame = viewport.getBoundingClientRect();
  const amount = Math.max(-0.3, Math.min(0.3, event.deltaY * (event.ctrlKey ? 0.01 : 0.002)));
  zoomBy(Math.exp(-amount), event.clientX - frame.left, event.clientY - frame.top);
}

export function startCamera() {
  new ResizeObserver(() => isFitted && viewport.clientWidth && fit()).observe(viewport);
  viewport.addEventListener("pointerdown", drag);
  viewport.addEventListener("wheel", wheel, { passive: false });
  viewport.addEventListener("focusin", ({ target }) => {
    if (target !== viewport && target.matches(":focus-visible")) reveal(target);
  });
  viewport.addEventListener("keydown", (event) => {
    const step = ARROWS[event.key];
    if (!step || event.target !== viewport) return;
    event.preventDefault();
    pan(step[0] * 80, step[1] * 80);
  });
  byId("zoom-in").addEventListener("click", () => zoomBy(1.25));
  byId("zoom-out").addEventListener("click", () => zoomBy(0.8));
  byId("fit").addEventListener("click", fit);
}
