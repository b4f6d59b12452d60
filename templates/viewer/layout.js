// Where cards and edges go. Only datasets are laid out; a column is an offset in its card.
import { grouped } from "./dom.js";

export const CARD = { width: 216, head: 48, row: 22, pad: 5 };
const ROWS = { least: 3, most: 12 };
const FOLD_HEIGHT = 176;
const GAP = { nodesep: 20, ranksep: 64, edgesep: 10 };

/** For each dataset, as many rows as let its column of cards fit on screen at a size that can be read. */
export function rowsPerCard(shown, { clientWidth, clientHeight }) {
  const ranks = new Map();
  for (const dataset of [...shown].sort((a, b) => b.order - a.order)) {
    ranks.set(dataset, Math.max(0, ...[...dataset.down].map((other) => (ranks.get(other) ?? -1) + 1)));
  }
  const stacks = [...grouped(shown, (dataset) => ranks.get(dataset)).values()];
  const zoom = Math.min(0.8, clientWidth / (stacks.length * (CARD.width + GAP.ranksep)));
  const height = (stack, rows) =>
    stack.reduce(
      (sum, { columns }) => sum + cardHeight(Math.min(columns.length, rows + 1)) + GAP.nodesep,
      0,
    );
  const entries = stacks.flatMap((stack) => {
    let rows = zoom < 0.55 ? ROWS.least : ROWS.most;
    while (rows > ROWS.least && height(stack, rows) * zoom > clientHeight - 80) rows--;
    return stack.map((dataset) => [dataset, rows]);
  });
  return new Map(entries);
}

export const cardHeight = (rows) => CARD.head + (rows ? rows * CARD.row + 2 * CARD.pad : 0);

/** Gives each box its `x` and `y`, and each edge the heights at which it passes other columns of cards. */
export function arrange(boxes, edges) {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", ...GAP });
  const ids = new Map(boxes.map((box, at) => [box, `${at}`]));
  for (const [box, id] of ids)
    graph.setNode(id, { width: CARD.width, height: box.height ?? FOLD_HEIGHT });
  for (const edge of edges) graph.setEdge(ids.get(edge.from), ids.get(edge.to), {});
  dagre.layout(graph);
  const { width, height } = graph.graph();
  // dagre stacks the first box lowest, so the picture is turned upside down.
  const upright = ({ x, y }) => ({ x, y: height - y });
  for (const [box, id] of ids) {
    const { x, y } = upright(graph.node(id));
    box.height = graph.node(id).height;
    Object.assign(box, { x: x - CARD.width / 2, y: y - box.height / 2 });
  }
  for (const edge of edges) {
    const { points } = graph.edge(ids.get(edge.from), ids.get(edge.to));
    // Every other point lies between two columns of cards.
    edge.passes = points
      .slice(1, -1)
      .filter((_, at) => at % 2)
      .map(upright);
  }
  return { width, height };
}

/** The SVG path of an edge, between two heights inside its cards. */
export function route({ from, to, passes }, start, end) {
  const forward = to.x > from.x;
  const half = forward ? CARD.width / 2 : -CARD.width / 2;
  let [x, y] = [from.x + (forward ? CARD.width : 0), from.y + start];
  const parts = [`M${x},${y}`];
  const curveTo = (nextX, nextY) => {
    const middle = (x + nextX) / 2;
    parts.push(`C${middle},${y} ${middle},${nextY} ${nextX},${nextY}`);
    [x, y] = [nextX, nextY];
  };
  for (const pass of passes) {
    curveTo(pass.x - half, pass.y);
    x = pass.x + half;
    parts.push(`H${x}`);
  }
  curveTo(forward ? to.x - 7 : to.x + CARD.width + 7, to.y + end);
  return `${parts.join("")}h${forward ? 6 : -6}`;
}
