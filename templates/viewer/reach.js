// What ran, followed forwards. This mirrors `query/reach.py`, and has its words: a stay is a span of time
// during which a column held the values, a way is their passage through one link, and a stop is where it ends.
// One walk may take tens of thousands of ways, so its inner loops make few objects.
import { contentOf, linksReading, OF_ROWS, OF_VIEW, runsOf, wordsFor } from "./contents.js";
import {
  ANY_COLUMN,
  appended,
  columnNamed,
  datasetOf,
  fieldAt,
  NONE,
  pathOf,
  report,
  sameItems,
} from "./data.js";
import { memoized, remembered } from "./dom.js";
import { taking, through } from "./trace.js";

const WALKS_KEPT = 20;
const JUST_AFTER = 0.5;
const ALWAYS = [[-Infinity, Infinity]];

/** The stays in time order. Those that touch, as the stays of a daily job do, become one. */
function mergedStays(stays) {
  if (stays.length === 1) return stays;
  const merged = [];
  for (const [since, until] of stays.toSorted((a, b) => a[0] - b[0] || 0)) {
    if (merged.length && since <= merged.at(-1)[1]) merged.at(-1)[1] = Math.max(merged.at(-1)[1], until);
    else merged.push([since, until]);
  }
  return merged;
}

/** Values that stayed somewhere. Columns that stayed alike share one, and so what is worked out for it. */
function heldIn(content, stays) {
  const isSame = ({ stays: other }) =>
    other.length === stays.length && other.every((stay, at) => sameItems(stay, stays[at]));
  if (!content.helds.some(isSame)) content.helds.push({ content, stays, passes: new Map() });
  return content.helds.find(isSame);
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
function withRuns({ series, earlier, isOpen }, runs) {
  return { series, earlier, isOpen, runs, stays: mergedStays(runs.map((run) => run.stay)) };
}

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
  const passes = remembered(place.held.passes, series, () => passesOf(place.held, series));
  if (!passes.some((pass) => pass.earlier)) return passes;
  return passes.flatMap((pass) => {
    if (!pass.earlier) return pass;
    const isOwn = ({ held, path }) => held.content.covers(series.source) && sameItems(path, place.path);
    const own = places.filter(isOwn);
    const runs = pass.runs.filter(({ readAt }) => !own.some(({ held }) => stayAt(held, series, readAt)));
    return runs.length === pass.runs.length ? pass : runs.length ? withRuns(pass, runs) : [];
  });
}

/** The part of a pass that a way has not taken yet. */
function unseen(way, pass) {
  if (way.passes.includes(pass)) return undefined;
  const before = way.passes.filter(({ series }) => series === pass.series);
  way.passes = appended(way.passes, pass);
  if (!before.length) return pass;
  const seen = new Set(before.flatMap(({ runs }) => runs.map((run) => run.id)));
  const runs = pass.runs.filter((run) => !seen.has(run.id));
  return runs.length ? withRuns(pass, runs) : undefined;
}

/** The field of a link's output that a change reaches, or nothing if the link reads another. */
function carried(link, read, changed, source) {
  if (!link.column || !changed.length || sameItems(changed, [ANY_COLUMN])) return link.into;
  if (read[0] !== changed[0] && source.key(read[0]) !== source.key(changed[0])) return undefined;
  if (changed.length === 1) return link.into;
  return through({ ...link, path: read.slice(1) }, taking(NONE, changed.slice(1)))?.into;
}

const copies = (link) => link.use === "INPUT" && link.subtype === "IDENTITY" && !link.path.length;

/** Whether the way has already passed the column that the link makes. */
function loops(parent, pattern, link) {
  let way = parent;
  while (way && (way.pattern !== pattern || way.link.output !== link.output)) way = way.first;
  return Boolean(way);
}

/** The dataset, or the field of it, that a path stands for on the page. */
function subjectAt(dataset, path) {
  const column = path.length > 0 && columnNamed(dataset, path[0]);
  return column && path.length > 1 ? fieldAt(column, path.slice(1)) : column || dataset;
}

/** A name that a column has lost by a rename stands for the column, as it does in Python. */
export const pathToday = (subject) =>
  subject.column?.isGone ? contentOf(subject.dataset).follow(pathOf(subject), 0)[0] : pathOf(subject);

/** The numbered words by which a link may read one of some places; nothing, if any link does. */
function wordsReading(places) {
  const words = [...wordsFor("")];
  for (const { content, path } of places) {
    for (const name of path.length ? content.formerNames(path[0]) : NONE) {
      if (name === ANY_COLUMN) return undefined;
      for (const word of wordsFor(name)) words.push(word);
    }
  }
  return words;
}

/** A place is a column or field, by its `path`, where values were `held`; and the `stop` that put them there. */
class Spread {
  ways = [];
  routes = new Map();
  broken = new Set();
  leftOut = false;

  constructor(subject, rowsOnly) {
    const starts = contentOf(datasetOf(subject))?.starts(pathToday(subject)) ?? NONE;
    const first = starts.map(([content, path]) => {
      return { stop: undefined, subject, path, content, stays: ALWAYS, held: undefined };
    });
    this.queue = [{ way: undefined, places: first }];
    for (const { way, places, isBroken } of this.queue)
      this.step(way, places, Boolean(way || rowsOnly), isBroken);
  }

  /** Follows the values from where they stay into the writes that read them there. */
  step(parent, places, rowsOnly, isBroken) {
    for (const place of places) place.held = heldIn(place.content, mergedStays(place.stays));
    const isOfColumn = places.some(({ path }) => path.length);
    const [words, mayShift] = [wordsReading(places), !parent || parent.isCopy];
    const linksOf = (series) => {
      if (isBroken) return [OF_VIEW];
      if (isOfColumn) return linksReading(mayShift ? series.linksWithShifts : series.links, words);
      return rowsOnly ? [OF_ROWS] : [...linksReading(series.links), OF_ROWS];
    };
    const met = [];
    for (const place of places) {
      for (const series of place.content.series) {
        const links = linksOf(series);
        if (links.length)
          for (const pass of passesAt(place, places, series)) met.push({ place, pass, links });
      }
      this.leftOut ||= place.content.leftOut;
    }
    if (met.length > 1)
      met.sort(
        ({ pass: a }, { pass: b }) =>
          a.series.pattern - b.series.pattern || a.runs[0].time - b.runs[0].time,
      );
    for (const { place, pass, links } of met) {
      for (const link of links) {
        const way = this.way(parent, place, pass, link);
        if (!way) continue;
        const stop = this.arrive(way, pass, places);
        way.hops = appended(way.hops, {
          from: place.subject,
          to: stop.subject,
          side: "down",
          why: link.why,
          start: place.stop,
          stop,
        });
      }
    }
    if (isBroken || (isOfColumn && !parent)) this.queueBrokenViews(parent);
  }

  /** Those that read the column itself, or a view that is broken. */
  queueBrokenViews(parent) {
    for (const way of this.ways.filter(({ link }) => !parent || link === OF_VIEW)) {
      for (const stop of way.stops) {
        if (!stop.current || !stop.series.isView || !stop.content || this.broken.has(stop)) continue;
        this.broken.add(stop);
        const { subject, content } = stop;
        const place = { stop, subject, path: NONE, content, stays: ALWAYS, held: undefined };
        this.queue.push({ way, places: [place], isBroken: true });
      }
    }
  }

  way(parent, place, pass, link) {
    const { source, isView, pattern, route } = pass.series;
    const asRead = link.path.length ? [link.column, ...link.path] : [link.column];
    const column = isView && columnNamed(source.dataset, link.column);
    const [read, lost] =
      column && !column.isGone ? [asRead, Infinity] : source.follow(asRead, pass.runs[0].readAt);
    let into = carried(link, read, place.path, source);
    if (!into) return undefined;
    if (into.length && loops(parent, pattern, link)) into = NONE; // Else it would nest for ever.
    const isOlder = pass.earlier || (link.column && lost < Infinity && pass.isOpen);
    const earlier = Boolean(isOlder || parent?.earlier);
    const isLeft = Boolean(parent?.isLeft || (isOlder && pass.series.isLeft));
    const onRoute = remembered(this.routes, route, () => new Map());
    const isCopy = (!parent || parent.isCopy) && !into.length && copies(link);
    const isPlain = !earlier && !into.length && !isCopy;
    const key = isPlain ? link.id : `${link.id}|${earlier}|${isLeft}|${isCopy}|${into.join("|")}`;
    let way = onRoute.get(key);
    if (!way) {
      const distance = (parent?.distance ?? 0) + 1;
      way = {
        pattern,
        link,
        into,
        earlier,
        isLeft,
        isCopy,
        distance,
        first: parent,
        stops: NONE,
        passes: NONE,
        hops: NONE,
        next: undefined,
        isUseful: false,
      };
      onRoute.set(key, way);
      this.ways.push(way);
    }
    return way;
  }

  /** Returns the stop, and queues the places that the values have newly come to from the step at `origin`. */
  arrive(way, pass, origin) {
    const { series } = pass;
    const { target, write, read: source, isDropped } = series;
    const { time } = pass.runs.at(-1);
    const written = way.link.output ? [way.link.output, ...way.into] : NONE;
    const [path, lost] = target?.follow(written, time + JUST_AFTER) ?? [written, Infinity];
    const isThere = pass.stays.at(-1)[1] === Infinity && lost === Infinity && !isDropped;
    const current = !target || (isThere && target.exists);
    const content = target?.whole;
    let stop = way.stops.find((each) => each.content === content && sameItems(each.path, path));
    if (!stop) {
      const subject = subjectAt(content?.dataset ?? write.dataset, path);
      stop = {
        way,
        content,
        path,
        subject,
        series,
        write,
        source,
        time,
        current,
        isKept: false,
        isPassed: false,
      };
      way.stops = appended(way.stops, stop);
    } else if (current > stop.current || (current === stop.current && time > stop.time))
      Object.assign(stop, { series, write, source, time, current });
    // A run's report is about its writes, even those that have been overwritten since.
    stop.isKept ||= current || (!report.whole && write.isTarget);
    const fresh = target && (way.link.use === "INPUT" || way.link.use === "ROWS") && unseen(way, pass);
    if (!fresh) return stop;
    if (way.next?.origin !== origin) {
      way.next = { way, places: NONE, origin };
      this.queue.push(way.next);
    }
    for (const found of fresh.stays) {
      const stay = lost < found[1] ? [found[0], lost] : found;
      addStay(way.next, stop, target, stay);
      // Those who read any part will get what the newest has when they run again.
      if (target.isNewest && current && found[1] === Infinity) addStay(way.next, stop, content, stay);
    }
    return stop;
  }
}

function addStay(next, stop, content, stay) {
  const place = next.places.findLast((each) => each.stop === stop && each.content === content);
  if (place) place.stays.push(stay);
  else
    next.places = appended(next.places, {
      stop,
      subject: stop.subject,
      path: stop.path,
      content,
      stays: [stay],
      held: undefined,
    });
}

/** Mirrors `_runs_again`. */
const runsAgain = ({ series, content, write, way }) =>
  series.runsAgain && (content.exists || !write.carried.includes(way.link.output));

/** The ways that end where the values are or will be again, and those that lead to these. */
function usefulWays(ways) {
  const found = ways.filter((way) => way.stops.some((stop) => stop.isKept || runsAgain(stop)));
  for (const way of found) way.isUseful = true;
  for (const way of found) {
    for (const { start } of way.hops) {
      if (!start) continue;
      start.isPassed = true;
      if (!start.way.isUseful) found.push(start.way);
      start.way.isUseful = true;
    }
  }
  return ways.filter((way) => way.isUseful);
}

function walkFrom(subject, rowsOnly) {
  const { ways, leftOut } = new Spread(subject, rowsOnly);
  const [stops, hops] = [[], []];
  for (const way of usefulWays(ways)) {
    if (!way.stops.some((stop) => stop.isKept))
      way.stops.reduce((a, b) => (b.time > a.time ? b : a)).isKept = true;
    for (const stop of way.stops) if (stop.isKept) stops.push(stop);
    for (const hop of way.hops) if (hop.stop.isKept || hop.stop.isPassed) hops.push(hop);
  }
  return { stops, hops, leftOut };
}

/**
 * The `stops` downstream of a subject, nearest first; the `hops` between them, as the graph's links; and
 * whether the store has readers on the way that are `leftOut` of this report.
 */
export const reach = memoized(WALKS_KEPT, (subject) => walkFrom(subject, false));

/** The same for a dataset's rows alone, which is far less work than all its columns. */
export const reachOfRows = memoized(WALKS_KEPT, (dataset) => walkFrom(dataset, true));

export function statusOf({ content, current, way }) {
  if (content && !content.exists) return "DROPPED";
  if (!current) return "OVERWRITTEN";
  return way.isLeft ? "EARLIER_RUN" : way.earlier ? "EARLIER_OBJECT" : "ACTIVE";
}
