// What `output/series.py` tells of the store's history: the data behind each dataset, and who read it when.
// Times are places in the order of all times.
import { datasets, NONE, report, writes } from "./data.js";
import { grouped } from "./dom.js";

const never = (time) => time || Infinity;

/** Mirrors `index/content.py`. */
class Content {
  /** Those that read it or a part of it, and those that will when they run again. */
  series = [];
  /** Each way in which a walk has found values to stay here. */
  helds = [];

  constructor([name, dataset, whole, exists, dropped, leftOut, isFolded, newest, ...lists], number) {
    const [starts = NONE, changes = NONE, twins = NONE, unmasked] = lists;
    Object.assign(this, { number, name, dataset: datasets[dataset], leftOut, isFolded, changes, twins });
    this.numbers = { whole, newest, starts };
    this.exists = Boolean(exists);
    this.dropped = never(dropped);
    this.unmasked = new Map(unmasked);
  }

  /** The dataset that it is a part or a branch of. Most are their own. */
  get whole() {
    return contents[this.numbers.whole];
  }

  /** Whether it is the part that was written last. */
  get isNewest() {
    return contents[this.whole.numbers.newest] === this;
  }

  /** Whether values that stay here are met by a read of another content. */
  covers(part) {
    return this === part || (this.isFolded && part.whole === this);
  }

  /** Mirrors `_everywhere`: each content where a path's values start, with what it is called there. */
  starts(path) {
    const others = this.numbers.starts.map((at) => contents[at]);
    return [[this, path], ...others.map((one) => [one, this.isFolded ? one.follow(path, 0)[0] : path])];
  }

  /** Equal for two spellings of one column. */
  key(column) {
    const lower = column.toLowerCase();
    return this.twins.includes(lower) ? column : (this.unmasked.get(lower) ?? lower);
  }

  samePath(a, b) {
    const same = (name, at) =>
      at ? name.toLowerCase() === b[at].toLowerCase() : this.key(name) === this.key(b[0]);
    return a.length === b.length && a.every(same);
  }

  /** What the path of some time is called today, and when it was dropped, if ever. */
  follow(path, since) {
    let now = path;
    for (const [time, changed, name] of this.changes) {
      if (time < since || !this.samePath(now.slice(0, changed.length), changed)) continue;
      if (name === null) return [now, time];
      now = now.with(changed.length - 1, name);
    }
    return [now, Infinity];
  }

  /** Equal for two times between which no column was renamed or dropped. */
  era(time) {
    return this.changes.findIndex(([changed]) => changed >= time);
  }

  /** The lower-case names under which a column has been read. */
  formerNames(column) {
    const keys = [this.key(column)];
    for (const [, path, name] of this.changes.toReversed())
      if (name && path.length === 1 && keys.includes(this.key(name))) keys.push(this.key(path[0]));
    const names = keys.map((key) => key.toLowerCase());
    for (const [read, written] of this.unmasked) if (names.includes(written)) names.push(read);
    return names;
  }
}

const contents = [undefined, ...report.contents.map((row, at) => new Content(row, at))];

export const contentOf = (dataset) => contents[report.contentOf[dataset.order]];

for (const [
  times,
  target,
  source,
  read,
  successor,
  name,
  pattern,
  route,
  write,
  ...rest
] of report.series) {
  const [links, linksWithShifts, isView, isDropped, isPinned, isInDoubt, runsAgain, isLeft] = rest;
  const series = {
    times,
    name,
    pattern,
    route,
    links,
    linksWithShifts,
    isView,
    isDropped,
    isPinned,
    isInDoubt,
    runsAgain,
    isLeft,
    write: writes[write],
    target: contents[target],
    source: contents[source],
    read: contents[read],
    successor: contents[successor],
  };
  const { whole } = series.source;
  for (const content of new Set([series.source, whole.isFolded && whole, series.successor]))
    if (content) content.series.push(series);
}

/** Each run of a series: when it ran, until when its rows stayed, and as of when it read. */
export function* runsOf({ times }) {
  for (let at = 0; at < times.length; at += 3)
    yield [times[at], never(times[at + 1]), never(times[at + 2])];
}

/** That a write reads a source's rows, whatever their columns. */
export const OF_ROWS = {
  id: -1,
  output: "",
  column: "",
  path: NONE,
  into: NONE,
  use: "ROWS",
  why: "ROWS",
};

/** That a write cannot read a view that has lost a column, whichever columns it uses. */
export const OF_VIEW = { ...OF_ROWS, id: -2, use: "NAMED", why: "NAMED" };

/** With no `column`, anything in the source may have been used. */
function decodeLink(outputWord, columnWord, how) {
  const [use, why, subtype, masking, path, into, shape] = report.uses[how];
  const id = (outputWord * report.words.length + columnWord) * report.uses.length + how;
  const output = report.words[outputWord];
  return { id, output, column: report.words[columnWord], use, why, subtype, masking, path, into, shape };
}

const spellings = grouped(report.words.keys(), (at) => report.words[at].toLowerCase());

/** The numbers of the words that spell a lower-case name. */
export const wordsFor = (name) => spellings.get(name) ?? NONE;

/** The links of a numbered list, or those that read one of some numbered words. */
export function linksReading(list, words) {
  const numbers = report.links[list];
  const found = [];
  for (let at = 0; at < numbers.length; at += 3)
    if (!words || words.includes(numbers[at + 1]))
      found.push(decodeLink(numbers[at], numbers[at + 1], numbers[at + 2]));
  return found;
}
