// Scrolling and zooming the graph. Text is never made smaller: the last step out shows only names.
import { byId } from "./dom.js";
import { state, update } from "./state.js";

const ZOOMS = ["names", "", "1.25", "1.5", "2"];
export const MARGIN = 16; // as in graph.css
const SCROLLBAR = 10;
const LEAST_DRAG = 4;

const viewport = byId("viewport");
const level = () => (ZOOMS.includes(state.zoom) ? ZOOMS.indexOf(state.zoom) : 1);
const scale = () => Number(ZOOMS[level()]) || 1;

/** What there is to draw in without scrolling, at the plain size. */
export const room = () => ({
  width: viewport.offsetWidth - 2 * MARGIN - SCROLLBAR,
  height: viewport.offsetHeight - 2 * MARGIN - SCROLLBAR,
});

export function setExtent({ width, height }) {
  const size = (by) => ({ width: `${width * by}px`, height: `${height * by}px` });
  Object.assign(byId("world").style, size(1), { scale: scale() });
  Object.assign(byId("extent").style, size(scale()));
  byId("zoom-level").textContent = state.zoom === "names" ? "Names" : `${scale() * 100}%`;
  byId("zoom-out").disabled = level() === 0;
  byId("zoom-in").disabled = level() === ZOOMS.length - 1;
}

/** Puts an element in the middle from side to side, and scrolls down no further than it takes to see it. */
export function centreOn(element) {
  viewport.scrollTo(0, 0);
  if (!element) return;
  const [box, frame] = [element.getBoundingClientRect(), viewport.getBoundingClientRect()];
  const x = box.left + box.width / 2 - frame.left - viewport.clientWidth / 2;
  viewport.scrollTo(x, box.bottom + 4 * MARGIN - frame.bottom);
}

export function zoomBy(steps) {
  const zoom = ZOOMS[level() + steps];
  if (zoom === undefined) return;
  const middle = (scrolled, seen, all) => (scrolled + seen / 2) / all;
  const { scrollLeft, scrollTop, clientWidth, clientHeight, scrollWidth, scrollHeight } = viewport;
  const [x, y] = [
    middle(scrollLeft, clientWidth, scrollWidth),
    middle(scrollTop, clientHeight, scrollHeight),
  ];
  update({ zoom }, "replaceState");
  viewport.scrollTo(
    x * viewport.scrollWidth - clientWidth / 2,
    y * viewport.scrollHeight - clientHeight / 2,
  );
}

function drag(down) {
  const isOnScrollbar =
    down.target === viewport &&
    (down.offsetX > viewport.clientWidth || down.offsetY > viewport.clientHeight);
  if (down.button !== 0 || down.pointerType === "touch" || isOnScrollbar || down.target.closest(".fold"))
    return;
  let last = down;
  const stop = new AbortController();
  const move = (event) => {
    if (
      last === down &&
      Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < LEAST_DRAG
    )
      return;
    viewport.classList.add("dragging");
    viewport.scrollBy(last.clientX - event.clientX, last.clientY - event.clientY);
    last = event;
  };
  addEventListener("pointermove", move, stop);
  // A drag ends in no click.
  addEventListener("click", (event) => last !== down && event.stopPropagation(), {
    capture: true,
    signal: stop.signal,
  });
  addEventListener(
    "pointerup",
    () => {
      viewport.classList.remove("dragging");
      removeEventListener("pointermove", move);
      setTimeout(() => stop.abort());
    },
    stop,
  );
}

/** Shades each side of the canvas beyond which there is more. */
export function showOverflow() {
  const { scrollLeft, scrollTop, clientWidth, clientHeight, scrollWidth, scrollHeight } = viewport;
  const beyond = {
    left: scrollLeft,
    top: scrollTop,
    right: scrollWidth - clientWidth - scrollLeft,
    bottom: scrollHeight - clientHeight - scrollTop,
  };
  for (const [side, pixels] of Object.entries(beyond))
    byId("canvas").classList.toggle(`more-${side}`, pixels > MARGIN);
}

export function startCamera() {
  viewport.addEventListener("pointerdown", drag);
  viewport.addEventListener("scroll", showOverflow);
  byId("zoom-in").addEventListener("click", () => zoomBy(1));
  byId("zoom-out").addEventListener("click", () => zoomBy(-1));
}
