// Where boxes and wires go. A box is a card, a fold, or a lane by which a wire passes a column of cards.
import { remembered } from "./dom.js";
import { namesOnly, SIZE } from "./fitting.js";

const GAP = { least: 36, scrolled: 76, most: 150, roomy: 22 };
const LANE = 5;
const SWEEPS = 2;
const SAMPLES = 12; // of each curve, to find the wire that is nearest to the pointer

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** The boxes that a wire runs through, from its start to its end. */
function boxesOn({ from, to, start }, columns, lanes) {
  const between = columns.slice(from.column + 1, Math.max(0, to.column)).map((boxes, at) => {
    const column = from.column + 1 + at;
    const own = remembered(lanes, from, () => new Map());
    return remembered(own, `${start} ${column}`, () => {
      boxes.push({ isLane: true, column, height: LANE, ties: [] });
      return boxes.at(-1);
    });
  });
  return [from, ...between, to];
}

/** Moves each box towards where it is `wanted`, as far as its order and the room allow. */
function pack(boxes, wanted, room) {
  const needed = boxes.reduce((sum, box) => sum + box.height, 0);
  const gap = Math.max(SIZE.gap, Math.min(GAP.roomy, (room - needed) / boxes.length));
  const blocks = []; // of boxes that would overlap, and so move as one
  let total = 0;
  for (const [at, box] of boxes.entries()) {
    total += at && !(box.isLane && boxes[at - 1].isLane) ? gap : 0;
    box.y = total;
    blocks.push({ boxes: [box], shift: wanted(box) - total });
    while (blocks.length > 1 && blocks.at(-2).shift > blocks.at(-1).shift) {
      const [last, before] = [blocks.pop(), blocks.at(-1)];
      const [a, b] = [before.boxes.length, last.boxes.length];
      Object.assign(before, {
        boxes: [...before.boxes, ...last.boxes],
        shift: (before.shift * a + last.shift * b) / (a + b),
      });
    }
    total += box.height;
  }
  for (const { boxes: own, shift } of blocks)
    for (const box of own) box.y = Math.round(box.y + Math.max(0, Math.min(room - total, shift)));
}

/** Where a box would stand if its wires to some other boxes were level. */
function levelWith(isCounted) {
  return (box) => {
    const levels = box.ties
      .filter(([other]) => isCounted(other))
      .map(([other, shift]) => other.y + shift);
    return levels.length ? mean(levels) : box.y;
  };
}

/** Gives each box its `x` and `y`, and each wire the lanes that it `passes`. Returns the size of it all. */
export function arrange(columns, wires, centre, room) {
  const lanes = new Map();
  for (const [column, boxes] of columns.entries())
    for (const box of boxes) Object.assign(box, { column, ties: [] });
  for (const wire of wires) {
    const boxes = boxesOn(wire, columns, lanes);
    const height = (at) => (at === 0 ? wire.start : at === boxes.length - 1 ? wire.end : LANE / 2);
    wire.passes = boxes.slice(1, -1);
    for (let at = 1; at < boxes.length && wire.from !== wire.to; at++) {
      boxes[at].ties.push([boxes[at - 1], height(at - 1) - height(at)]);
      boxes[at - 1].ties.push([boxes[at], height(at) - height(at - 1)]);
    }
  }
  for (const boxes of columns) pack(boxes, (box) => (room.height - box.height) / 2, room.height);
  const outwards = [...columns.keys()].sort((a, b) => Math.abs(a - centre) - Math.abs(b - centre));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const at of outwards) {
      const isInner = (other) => Math.abs(other.column - centre) < Math.abs(at - centre);
      const wanted = levelWith((other) => other.column !== at && (sweep > 0 || isInner(other)));
      const middles = new Map(
        columns[at].map((box) => [box, wanted(box) + (box.isLane ? 0 : SIZE.slimHead)]),
      );
      // What gets values stands above what only has its rows decided, and a fold stands last.
      const sorted = columns[at].toSorted(
        (a, b) => (a.tier ?? 0) - (b.tier ?? 0) || middles.get(a) - middles.get(b),
      );
      if (
        columns[at].some((box) =>
          box.ties.some(([other]) => other.column !== at && columns[other.column].length > 1),
        )
      )
        columns[at] = sorted;
      pack(columns[at], wanted, room.height);
    }
  }
  return spread(columns, room.width);
}

function spread(columns, room) {
  const widths = columns.map((boxes) => Math.max(...boxes.map((box) => box.width ?? 0)));
  const spare = room - widths.reduce((sum, width) => sum + width, 0);
  const fitting = Math.floor(Math.min(GAP.most, spare / Math.max(1, columns.length - 1)));
  const gap = fitting >= GAP.least ? fitting : namesOnly() ? GAP.least : GAP.scrolled;
  const all = columns.flat();
  const top = all.reduce((least, box) => Math.min(least, box.y), Infinity);
  let x = 0;
  for (const [at, boxes] of columns.entries()) {
    for (const box of boxes) Object.assign(box, { x, y: box.y - top, width: widths[at] });
    x += widths[at] + gap;
  }
  return { width: x - gap, height: all.reduce((most, box) => Math.max(most, box.y + box.height), 0) };
}

/** A wire's SVG path, and some points along it. */
export function route({ from, to, start, end, passes = [] }) {
  const isForward = to.column >= from.column;
  const points = [[from.x + (isForward ? from.width : 0), from.y + start]];
  const parts = [`M${points[0]}`];
  const curveTo = (x, y, middle = (points.at(-1)[0] + x) / 2) => {
    const [x0, y0] = points.at(-1);
    parts.push(`C${middle},${y0} ${middle},${y} ${x},${y}`);
    for (let t = 1 / SAMPLES; t < 1.001; t += 1 / SAMPLES) {
      const [u, bend] = [1 - t, t * t * (3 - 2 * t)];
      points.push([u ** 3 * x0 + 3 * u * t * middle + t ** 3 * x, y0 + (y - y0) * bend]);
    }
  };
  for (const lane of passes) {
    curveTo(lane.x, lane.y + LANE / 2);
    points.push([lane.x + lane.width, lane.y + LANE / 2]);
    parts.push(`H${lane.x + lane.width}`);
  }
  const entersLeft = to.column > from.column;
  const x = entersLeft ? to.x - 7 : to.x + to.width + 7;
  curveTo(x, to.y + end, to.column === from.column ? x + 26 : undefined);
  return { path: `${parts.join("")}h${entersLeft ? 6 : -6}`, points };
}

export function distanceTo(points, [x, y]) {
  let least = Infinity;
  for (let at = 1; at < points.length; at++) {
    const [[x0, y0], [x1, y1]] = [points[at - 1], points[at]];
    const [dx, dy] = [x1 - x0, y1 - y0];
    const along = Math.max(0, Math.min(1, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1)));
    least = Math.min(least, Math.hypot(x0 + along * dx - x, y0 + along * dy - y));
  }
  return least;
}
