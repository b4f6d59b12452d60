// A column's original sources, origin and role. This mirrors `output/trace.py`, and a test compares them:
// embedding its answers would multiply the size of a report.
import { unique } from "./dom.js";
import { chained, closure, isDirect, makersOf, sameName, through } from "./trace.js";

const ORIGINS = ["constant", "row_count", "columns", "opaque", "unknown"];

const resolved = new Map();
const knownLinks = new Map();
const crossings = new Map();

function remembered(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

/** The subtype as seen from the whole output column: packing into a struct transforms. */
export const wholeSubtype = ({ subtype, into }) =>
  into.length ? chained(subtype, "TRANSFORMATION") : subtype;

const keyOf = ({ column, path }, ...how) =>
  JSON.stringify([column.dataset.order, column.name, path, how]);

/** Equal links are one object, as the same few pass through every write below them. */
function shared(link) {
  const key = keyOf(link, link.subtype, link.masking, link.into, link.shape);
  return remembered(knownLinks, key, () => link);
}

function allThrough(input, links) {
  const how = JSON.stringify([input.path, input.into, input.shape, input.subtype, input.masking]);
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
  const distinct = new Map(unmaskedLast.map((link) => [keyOf(link, link.subtype), link]));
  return [...distinct.values()].sort((a, b) => isDirect(b.subtype) - isDirect(a.subtype));
}

function roleOf(cell, origin, links) {
  if (origin !== "columns" || !links.length) return "created";
  const named = (link) => sameName(link.column.name, cell.column.name.replace(/#\d+$/, ""));
  if (links.every((link) => wholeSubtype(link) === "IDENTITY")) {
    return links.every((link) => named(link) && !link.path.length) ? "passthrough" : "modified";
  }
  return links.some(named) ? "modified" : "created";
}

export function traceOf(cell) {
  const before = closure([cell], (each) => (resolved.has(each) ? [] : each.inputs.flatMap(makersOf)));
  for (const each of [...before.keys()].sort((a, b) => a.write.order - b.write.order)) {
    if (!resolved.has(each)) resolved.set(each, compose(each));
  }
  const { origin, notes, links } = resolved.get(cell);
  return { origin, notes, sources: merged(links), role: roleOf(cell, origin, links) };
}
