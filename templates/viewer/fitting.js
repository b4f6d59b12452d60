// Fits a scene to the screen without making it smaller: by fewer rows on a card, and by folding cards away.
import { datasetOf, isLarge } from "./data.js";
import { grouped } from "./dom.js";
import { state } from "./state.js";

export const SIZE = { head: 42, slimHead: 24, row: 20, pad: 2, gap: 6, fold: 176 };
const MOST = { neighbours: 14, onALongPath: 7, columnsOnASide: 9, rows: 12, pathRows: 6, tallRows: 150 };
const LEAST_CARDS = 3;

export const namesOnly = () => state.zoom === "names";

export const heightOf = ({ isSlim, rows, more, isTall }) => {
  const lines = rows.length + (more || isTall ? 1 : 0);
  return (isSlim ? SIZE.slimHead : SIZE.head) + (lines ? lines * SIZE.row + 2 * SIZE.pad : 0);
};

const stackHeight = (cards) => cards.reduce((sum, card) => sum + heightOf(card) + SIZE.gap, 0);

/** All that a card could list, in the dataset's order. A struct field stands after its column. */
function listed(node, withOthers) {
  const own = grouped(node.fields.keys(), (field) => field.column);
  const columns = withOthers
    ? node.dataset.columns
    : node.dataset.columns.filter((column) => own.has(column));
  return columns.flatMap((column) => {
    const fields = (own.get(column) ?? []).toSorted((a, b) => a.name.localeCompare(b.name));
    return withOthers && !fields.includes(column) ? [column, ...fields] : fields;
  });
}

/** A card with up to `room` rows. Fields on the path come before others, and a selected one always shows. */
function cardOf(node, scene, room, isSlim) {
  const isTall = state.tall.includes(node.dataset.title) && !namesOnly();
  const all = room || isTall ? listed(node, !scene.isPath || node.side === "start") : [];
  const most = isTall ? MOST.tallRows : all.length === room + 1 ? room + 1 : room;
  const own = all.findIndex((field) => node.fields.get(field) === "start");
  const weight = (field, at) =>
    node.fields.has(field) ? -2 + (node.fields.get(field) !== "start") : Math.abs(at - own);
  const best = all.map((field, at) => [weight(field, at), field]).sort((a, b) => a[0] - b[0]);
  const chosen = new Set(
    best.filter(([first], at) => at < most || first === -2).map(([, field]) => field),
  );
  const rows = all.filter((field) => chosen.has(field));
  return { node, isSlim, isTall, rows, more: all.length - rows.length };
}

/** The sizes to try for a column of cards, fullest first: each is a number of rows, and whether heads are slim. */
function sizesFor(nodes, scene, height) {
  const isOwn = nodes.some((node) => node.side === "start");
  const downTo = (most, least) =>
    Array.from({ length: most - least + 1 }, (_, at) => [most - at, false]);
  if (namesOnly()) return [[0, true]];
  // If nothing makes them fit, they scroll, at the last of these sizes.
  if (scene.isPath)
    return [
      ...downTo(MOST.rows, MOST.pathRows),
      ...[MOST.pathRows, 3, 2, MOST.pathRows].map((rows) => [rows, true]),
    ];
  const listing = isOwn
    ? downTo(Math.max(MOST.rows, Math.floor(height / SIZE.row)), 3)
    : isLarge
      ? []
      : downTo(MOST.rows, 3);
  return [...listing, [0, false], [0, true]];
}

function cardsOf(nodes, scene, height) {
  let cards;
  for (const [room, isSlim] of sizesFor(nodes, scene, height)) {
    cards = nodes.map((node) => cardOf(node, scene, room, isSlim));
    if (stackHeight(cards) <= height) break;
  }
  return cards;
}

/** What continues the path of a drawn card comes first, then what gets values, then what has most links. */
function byInterest(nodes, drawn) {
  const joined = new Set([...drawn].flatMap(({ before, after }) => [...before, ...after]));
  const interest = (node) =>
    4000 * ["start", "marked"].includes(node.side) +
    2000 * joined.has(node) +
    1000 * (node.fields.size > 0) +
    Math.min(node.after.size, 50) +
    node.dataset.down.size / 1000;
  const ranked = nodes.map((node) => ({ node, interest: interest(node) }));
  return ranked.sort((a, b) => b.interest - a.interest).map(({ node }) => node);
}

/** How many of some nodes get a card. The selection's own neighbours may run off the screen, and others not. */
function cardCount(best, scene, height, isNear) {
  const most = isNear || !scene.isPath ? MOST.neighbours : MOST.onALongPath;
  if (best.length <= (isNear ? most : LEAST_CARDS + 2)) return best.length;
  // The selection's own neighbours are folded only after those that get its values.
  const least = Math.max(
    LEAST_CARDS,
    isNear ? Math.min(most, best.filter((node) => node.fields.size).length) : 0,
  );
  for (let size = Math.min(most, best.length); size > least; size--) {
    const room = height - (size < best.length ? SIZE.fold + SIZE.gap : 0);
    if (
      stackHeight(
        best
          .slice(0, size)
          .map((node) => cardOf(node, scene, scene.isPath && !namesOnly() ? 3 : 0, true)),
      ) <= room
    )
      return size;
  }
  return least;
}

/** The columns of the picture, from left to right. Each has its `cards`, and the nodes that are `folded`. */
export function stacksOf(scene, height) {
  const centre = scene.isSelection ? scene.nodes.get(datasetOf(scene.starts[0])).rank : 0;
  const far = scene.isSelection ? MOST.columnsOnASide : 2 * MOST.columnsOnASide;
  const ranks = grouped(scene.nodes.values(), ({ rank }) =>
    Math.max(-far, Math.min(far, rank - centre)),
  );
  const drawn = new Set();
  const stack = ([offset, nodes]) => {
    const best = byInterest(nodes, drawn);
    const isNear = !scene.isSelection || (Math.abs(offset) <= 1 && ranks.size <= 3);
    const size = Math.abs(offset) === far ? 1 : cardCount(best, scene, height, isNear);
    const shown = best.filter(
      (node, at) => at < size || node.side === "start" || state.shown.includes(node.dataset.title),
    );
    for (const node of shown) drawn.add(node);
    const folded = best.filter((node) => !drawn.has(node));
    return {
      offset,
      folded,
      cards: cardsOf(shown, scene, height - (folded.length ? SIZE.fold + SIZE.gap : 0)),
    };
  };
  const outwards = [...ranks].sort(([a], [b]) => Math.abs(a) - Math.abs(b));
  return outwards.map(stack).sort((a, b) => a.offset - b.offset);
}
