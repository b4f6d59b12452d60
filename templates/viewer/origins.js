// A column's original sources, origin and role. This mirrors `output/trace.py`, and a test compares them:
// embedding its answers would multiply the size of a report.
import { sameName } from "./data.js";
import { remembered, unique } from "./dom.js";
import { chained, closure, isDirect, makersOf, taking, through } from "./trace.js";

export const ORIGINS = ["constant", "row_count", "columns", "opaque", "unknown"];

const resolved = new Map();
const knownLinks = new Map();
const crossings = new Map();

/** The subtype as seen from the whole output column: packing into a struct transforms. */
export const wholeSubtype = ({ subtype, into }) =>
  into.length ? chained(subtype, "TRANSFORMATION") : subtype;

const linkKey = ({ column, path }, ...how) =>
  JSON.stringify([column.dataset.order, column.name, path, how]);

/** Equal links are one object, as the same few pass through every write below them. */
function shared(link) {
  const key = linkKey(
    link,
    link.name,
    link.subtype,
    link.masking,
    link.into,
    link.shape,
    link.unmasking,
    link.possible,
  );
  return remembered(knownLinks, key, () => link);
}

function allThrough(input, links) {
  const { path, into, shape, subtype, masking, unmasking, possible } = input;
  const how = JSON.stringify([path, into, shape, subtype, masking, unmasking, possible]);
  const crossed = remembered(crossings, how, () => new Map());
  const cross = (link) => {
    const found = through(input, link);
    return found && shared(found);
  };
  return links.map((link) => remembered(crossed, link, () => cross(link))).filter(Boolean);
}

function compose(cell) {
  const plain = cell.origin === "columns" && cell.inputs.length > 0;
  const causes = plain ? [] : [{ origin: cell.origin, notes: cell.note ? [cell.note] : [] }];
  const links = cell.inputs.flatMap((input) => {
    const earlier = makersOf(input).map((maker) => resolved.get(maker));
    causes.push(...earlier.filter(({ origin }) => origin !== "columns"));
    return earlier.length ? earlier.flatMap((each) => allThrough(input, each.links)) : shared(input);
  });
  if (plain && links.length) causes.push({ origin: "columns", notes: [] });
  const origin = ORIGINS.findLast((each) => causes.some((cause) => cause.origin === each)) ?? "constant";
  const notes = [...new Set(causes.flatMap((cause) => (cause.origin === origin ? cause.notes : [])))];
  return { origin, notes, links: unique(links) };
}

/** One link for each column, field and subtype, the direct ones first. It is masked if every way is. */
function merged(links) {
  const whole = links.map((link) => ({ ...link, subtype: wholeSubtype(link) }));
  const unmaskedLast = whole.sort((a, b) => b.masking - a.masking);
  const distinct = new Map(unmaskedLast.map((link) => [linkKey(link, link.subtype), link]));
  return [...distinct.values()].sort((a, b) => isDirect(b.subtype) - isDirect(a.subtype));
}

function roleOf(cell, path, origin, links) {
  if (origin !== "columns" || !links.length) return "created";
  const named = (link) => sameName(link.name, cell.name.replace(/#\d+$/, ""));
  if (links.every((link) => wholeSubtype(link) === "IDENTITY")) {
    return links.every((link) => named(link) && sameName(`${link.path}`, `${path}`))
      ? "passthrough"
      : "modified";
  }
  return links.some(named) ? "modified" : "created";
}

/** Of a cell or, with a path, of one of its struct fields. */
export function traceOf(cell, path = []) {
  const before = closure([cell], (each) => (resolved.has(each) ? [] : each.inputs.flatMap(makersOf)));
  for (const each of [...before.keys()].sort((a, b) => a.write.order - b.write.order)) {
    if (!resolved.has(each)) resolved.set(each, compose(each));
  }
  const { origin, notes, links: all } = resolved.get(cell);
  const links = path.length ? allThrough(taking(path), all) : all;
  return { origin, notes, sources: merged(links), role: roleOf(cell, path, origin, links) };
}
