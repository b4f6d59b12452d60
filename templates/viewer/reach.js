// What ran, followed forwards. This mirrors `query/reach.py`, and has its words: a stay is a span of time
// during which a column held the values, a way is their passage through one link, and a stop is where it ends.
import { contentOf, linksReading, OF_ROWS, runsOf } from "./contents.js";
import { ANY_COLUMN, columnNamed, datasetOf, fieldAt, NONE, pathOf, report } from "./data.js";
import { remembered, unique } from "./dom.js";
import { closure, taking, through } from "./trace.js";

const JUST_AFTER = 0.5;
const ALWAYS = [[-Infinity, Infinity]];

/** The stays in time order. Those that touch, as the stays of a daily job do, become one. */
function mergedStays(stays) {
  const merged = [];
  for (const [since, until] of stays.toSorted((a, b) => a[0] - b[0] || 0)) {
    if (merged.length && since <= merged.at(-1)[1]) merged.at(-1)[1] = Math.max(merged.at(-1)[1], until);
    else merged.push([since, until]);
  }
  return merged;
}

/** Values that stayed somewhere. Columns that stayed alike share one, and so what is worked out for it. */
function heldIn(content, stays) {
  content.helds ??= new Map();
  return remembered(content.helds, `${stays}`, () => ({ content, stays, passes: new Map() }));
}

/** The stay that a read found. While the values are still there, any reader of the column will get them. */
function stayAt({ stays }, { isPinned, isInDoubt }, time) {
  if (stays.at(-1)[1] === Infinity && !isPinned) return stays.at(-1);
  const stay = stays.findLast(([since]) => since < time);
  return stay && (time <= stay[1] || isInDoubt) ? stay : undefined;
}

/** The stays that one run met. If it read an earlier object of that name, it will meet the open one. */
function staysMet(held, series, time) {
  const { content, stays } = held;
  if (!content.covers(series.source)) return stays.slice(-1).filter(([, until]) => until === Infinity);
  if (series.isView)
    return stays.map(([since, until]) => [since, Math.min(until, series.source.dropped)]);
  const stay = stayAt(held, series, time);
  return stay ? [stay] : NONE;
}

/** A pass is some runs of one series that met the values, and that treat every column alike. */
const withRuns = (pass, runs) => ({ ...pass, runs, stays: mergedStays(runs.map((run) => run.stay)) });

function passesOf(held, series) {
  const { source, target, isView } = series;
  const [earlier, alike] = [!held.content.covers(source), new Map()];
  for (const [time, replaced, readAt] of runsOf(series)) {
    for (const found of staysMet(held, series, readAt)) {
      const isOpen = found[1] === Infinity;
      const key = `${isOpen}${source.era(readAt)} ${target?.era(time + JUST_AFTER)}`;
      const { runs } = remembered(alike, key, () => ({ series, earlier, isOpen, runs: [] }));
      // A view shows whatever is there, for as long as it is.
      const past = isView && !isOpen && [found[0], Math.min(replaced, found[1])];
      runs.push({ time, readAt, stay: past || [time, replaced], id: past ? `${time} ${found}` : time });
    }
  }
  return [...alike.values()].map((pass) => withRuns(pass, pass.runs));
}

/** The passes of a series through one of some places. A run that found the values itself is not "earlier". */
function passesAt(place, places, series) {
  return remembered(place.held.passes, series, () => passesOf(place.held, series)).flatMap((pass) => {
    if (!pass.earlier) return pass;
    const isOwn = ({ held, path }) =>
      held.content.covers(series.source) && `${path}` === `${place.path}`;
    const own = places.filter(isOwn);
    const runs = pass.runs.filter(({ readAt }) => !own.some(({ held }) => stayAt(held, series, readAt)));
    return runs.length === pass.runs.length ? pass : runs.length ? withRuns(pass, runs) : [];
  });
}

/** The part of a pass that a way has not taken yet. */
function unseen(way, pass) {
  const before = remembered(way.passes, pass.series, () => []);
  if (before.includes(pass)) return undefined;
  const seen = new Set(before.flatMap(({ runs }) => runs.map((run) => run.id)));
  before.push(pass);
  if (!seen.size) return pass;
  const runs = pass.runs.filter((run) => !seen.has(run.id));
  return runs.length ? withRuns(pass, runs) : undefined;
}

/** The field of a link's output that a change reaches, or nothing if the link reads another. */
function carried(link, read, changed, source) {
  if (!link.column || !changed.length || `${changed}` === ANY_COLUMN) return link.into;
  if (source.key(read[0]) !== source.key(changed[0])) return undefined;
  return through({ ...link, path: read.slice(1) }, taking(NONE, changed.slice(1)))?.into;
}

/** Whether the way has already passed the column that the link makes. */
function loops(parent, pattern, link) {
  let way = parent;
  while (way && (way.pattern !== pattern || way.link.output !== link.output)) way = way.first;
  return Boolean(way);
}

/** The dataset, or the field of it, that a path stands for on the page. */
function subjectAt(dataset, path) {
  const column = path.length > 0 && columnNamed(dataset, path[0]);
  return column ? fieldAt(column, path.slice(1)) : dataset;
}

/** A name that a column has lost by a rename stands for the column, as it does in Python. */
export const pathToday = (subject) =>
  subject.column?.isGone ? contentOf(subject.dataset).follow(pathOf(subject), 0)[0] : pathOf(subject);

/** A place is a column or field, by its `path`, where values were `held`; and the `stop` that put them there. */
class Spread {
  ways = new Map();
  contents = new Set();

  constructor(subject, rowsOnly) {
    const starts = contentOf(datasetOf(subject))?.starts(pathToday(subject)) ?? NONE;
    const first = starts.map(([content, path]) => ({ held: heldIn(content, ALWAYS), path, subject }));
    const queue = [[undefined, first]];
    for (const [parent, places] of queue) {
      for (const [way, byStop] of this.step(parent, places, Boolean(parent || rowsOnly))) {
        const placesOf = ([stop, byContent]) =>
          [...byContent].map(([content, stays]) => {
            return {
              way,
              stop,
              path: stop.path,
              subject: stop.subject,
              held: heldIn(content, mergedStays(stays)),
            };
          });
        queue.push([way, [...byStop].flatMap(placesOf)]);
      }
    }
  }

  /** Follows the values from where they stay into the writes that read them there. */
  step(parent, places, rowsOnly) {
    const [found, chosen, met] = [new Map(), new Map(), []];
    const names = places.flatMap(({ held, path }) =>
      path.length ? [...held.content.formerNames(path[0])] : [],
    );
    const wanted = names.includes(ANY_COLUMN) ? undefined : unique(["", ...names]);
    const linksIn = (list) => {
      if (names.length) return linksReading(list, wanted);
      return rowsOnly ? [OF_ROWS] : [...linksReading(list), OF_ROWS];
    };
    for (const place of places) {
      this.contents.add(place.held.content);
      for (const series of place.held.content.series) {
        const list = names.length && !parent ? series.firstLinks : series.links;
        const links = remembered(chosen, list, () => linksIn(list));
        for (const pass of links.length ? passesAt(place, places, series) : NONE)
          met.push([place, pass, links]);
      }
    }
    met.sort(([, a], [, b]) => a.series.pattern - b.series.pattern || a.runs[0].time - b.runs[0].time);
    for (const [place, pass, links] of met) {
      for (const link of links) {
        const way = this.way(parent, place, pass, link);
        if (way) way.froms.push([place, this.arrive(way, pass, found)]);
      }
    }
    return found;
  }

  way(parent, place, pass, link) {
    const { source, isView, pattern, route } = pass.series;
    const asRead = [link.column, ...link.path];
    const column = isView && columnNamed(source.dataset, link.column);
    const [read, lost] =
      column && !column.isGone ? [asRead, Infinity] : source.follow(asRead, pass.runs[0].readAt);
    let into = carried(link, read, place.path, source);
    if (!into) return undefined;
    if (into.length && loops(parent, pattern, link)) into = NONE; // Else it would nest for ever.
    const isOlder = pass.earlier || (link.column && lost < Infinity && pass.isOpen);
    const earlier = Boolean(isOlder || parent?.earlier);
    return remembered(this.ways, `${route}|${link.id}|${earlier}|${into.join("|")}`, () => {
      const distance = (parent?.distance ?? 0) + 1;
      const found = { stops: new Map(), passes: new Map(), froms: [] };
      return { pattern, link, into, earlier, distance, first: parent, ...found };
    });
  }

  arrive(way, pass, found) {
    const { series } = pass;
    const { target, write, read: source, isDropped } = series;
    const { time } = pass.runs.at(-1);
    const written = way.link.output ? [way.link.output, ...way.into] : NONE;
    const [path, lost] = target?.follow(written, time + JUST_AFTER) ?? [written, Infinity];
    const isThere = pass.stays.at(-1)[1] === Infinity && lost === Infinity && !isDropped;
    const run = { series, write, source, time, current: !target || (isThere && target.exists) };
    const content = target?.whole;
    const stop = remembered(way.stops, `${content?.number}|${path.join("|")}`, () => {
      return { way, content, path, subject: subjectAt(content?.dataset ?? write.dataset, path), ...run };
    });
    if (run.current > stop.current || (run.current === stop.current && time > stop.time))
      Object.assign(stop, run);
    // A run's report is about its writes, even those that have been overwritten since.
    stop.isKept ||= run.current || (!report.whole && write.isTarget);
    const fresh = target && ["INPUT", "ROWS"].includes(way.link.use) && unseen(way, pass);
    if (!fresh) return stop;
    const byStop = remembered(found, way, () => new Map());
    const byContent = remembered(byStop, stop, () => new Map());
    for (const [since, until] of fresh.stays) {
      const stay = [since, Math.min(until, lost)];
      // Those who read any part will get what the newest has when they run again.
      const isNewest = target.isNewest && run.current && until === Infinity;
      for (const place of isNewest ? [target, content] : [target])
        remembered(byContent, place, () => []).push(stay);
    }
    return stop;
  }
}

/** Mirrors `_runs_again`. */
const runsAgain = ({ series, content, write, way }) =>
  series.runsAgain && (content.exists || !write.carried.includes(way.link.output));

const reached = new Map();

function walkFrom(subject, rowsOnly) {
  const spread = new Spread(subject, rowsOnly);
  const all = [...spread.ways.values()];
  const keptOn = (way) => [...way.stops.values()].filter((stop) => stop.isKept);
  const parents = (way) => way.froms.flatMap(([from]) => from.way ?? []);
  const useful = closure(
    all.filter((way) => keptOn(way).length || [...way.stops.values()].some(runsAgain)),
    parents,
  );
  const ways = all.filter((way) => useful.has(way));
  const newest = (way) => [...way.stops.values()].reduce((a, b) => (b.time > a.time ? b : a));
  const stops = ways.flatMap((way) => (keptOn(way).length ? keptOn(way) : [newest(way)]));
  const passed = new Set([...stops, ...ways.flatMap((way) => way.froms.map(([from]) => from.stop))]);
  const hops = ways.flatMap((way) => way.froms.filter(([, stop]) => passed.has(stop)));
  return {
    stops,
    hops: hops.map(([from, stop]) => ({ from: from.subject, to: stop.subject, stop })),
    leftOut: [...spread.contents].some((content) => content.leftOut),
  };
}

/**
 * The `stops` downstream of a subject, nearest first; the `hops` between them; and whether the store
 * has readers on the way that are `leftOut` of this report.
 */
export function reach(subject) {
  if (reached.size > 20) reached.clear();
  return remembered(reached, subject, () => walkFrom(subject, false));
}

/** The same for a dataset's rows alone, which is far less work than all its columns. */
export const reachOfRows = (dataset) => walkFrom(dataset, true);

export function statusOf({ content, current, way }) {
  if (content && !content.exists) return "DROPPED";
  return current ? (way.earlier ? "EARLIER_OBJECT" : "ACTIVE") : "OVERWRITTEN";
}
