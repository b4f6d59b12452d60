"""Where the values of a column go: the walk behind impact, tags and a diff's downstream.

It follows what really ran rather than the current edges, and so passes through staging tables that
have since been overwritten or dropped. Such a stop is kept only if it leads to something current.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf, nextafter
from typing import NamedTuple

from spark_lineage.model import Kind, Origin, Path, Shape, Subtype
from spark_lineage.store.content import Content, Write
from spark_lineage.store.index import Index
from spark_lineage.store.tables import KEY, Entry, Link

RAW, UNKNOWN, MASKED = STATES = "raw", "unknown", "masked"
"""What has become of the values on one way. Each overrides those before it."""

_DIRECT = {str(subtype) for subtype in Subtype if subtype.type == "DIRECT"}
_ROWS = Link("", Origin.COLUMNS, subtype="ROWS")


class Stay(NamedTuple):
    """The time that the values spent in a column."""

    path: Path  # as it is called now; () for the rows
    since: float
    until: float  # inf if they were never replaced


Stays = dict[Content, list[Stay]]


class Stop(NamedTuple):
    """A column that the values reach, and the link by which they do."""

    distance: int
    state: str
    earlier: bool  # what was read on the way is an earlier object or column of the same name
    link: Link
    source: str  # the name that the link reads
    entry: Entry  # the pattern's newest run that carried them
    content: Content | None  # None for rows taken to the driver
    path: Path  # the column and field as they are called now; () for the rows
    current: bool

    @property
    def dataset(self) -> str:
        return self.content.name if self.content else self.entry.head.name

    @property
    def status(self) -> str:
        if self.content and not self.content.exists:
            return "DROPPED"
        return "OVERWRITTEN" if not self.current else "EARLIER_OBJECT" if self.earlier else "ACTIVE"


@dataclass(eq=False)
class _Way:
    """One link of one pattern. Its runs may have written to several objects of one name."""

    first: Stop  # with its path as the pattern wrote it
    parents: dict["_Way", None] = field(default_factory=dict)
    stops: dict[tuple[Content | None, Path], Stop] = field(default_factory=dict)
    seen: set[tuple[str, Stay | None]] = field(default_factory=set)


def reach(index: Index, content: Content, path: Path, *, values_only: bool = False) -> list[Stop]:
    """From a column or field or, with no path, from everything in a dataset. Nearest first."""
    walk = _Walk(index, values_only)
    queue: deque[tuple[_Way | None, Stays]] = deque([(None, {content: [Stay(path, -inf, inf)]})])
    while queue:
        queue.extend(walk.step(*queue.popleft()))
    current = {way: [stop for stop in way.stops.values() if stop.current] for way in walk.ways.values()}
    kept = [way for way in current if current[way]]
    useful = set(kept)
    for way in kept:
        kept += (more := way.parents.keys() - useful)
        useful |= more
    newest = {way: max(way.stops.values(), key=lambda stop: stop.entry[:2]) for way in useful}
    return [stop for way in current if way in useful for stop in current[way] or [newest[way]]]


class _Walk:
    def __init__(self, index: Index, values_only: bool) -> None:
        self.index, self.values_only = index, values_only
        self.ways: dict[tuple[object, ...], _Way] = {}

    def step(self, parent: _Way | None, stays: Stays) -> Iterator[tuple[_Way, Stays]]:
        index = self.index
        found: dict[_Way, Stays] = {}
        for name in dict.fromkeys(name for content in stays for name in index.names(content)):
            for target, pattern in index.tables.readers(name):
                if links := self._links(parent, stays, name, pattern):
                    for entry, write in index.history(target).runs(pattern):
                        self._run(parent, stays, name, links, entry, write, found)
        yield from found.items()

    def _links(self, parent: _Way | None, stays: Stays, name: str, pattern: str) -> list[Link]:
        """Those that may read one of the columns, which spares us the history of other readers."""
        links = self.index.links(pattern, name)
        if any(not stay.path for each in stays.values() for stay in each):
            return [_ROWS] if parent else [*(link for link in links if _is_lineage(link)), _ROWS]
        paths = ((content, stay.path) for content, each in stays.items() for stay in each)
        keys = {key.lower() for content, path in paths for key in content.former_keys(path[0])}
        keys |= {read for c in stays for read, written in c.unmasked.items() if written in keys}
        links = [k for k in links if (not k.column or k.column.lower() in keys) and _is_lineage(k)]
        return [k for k in links if k.output and k.subtype in _DIRECT] if self.values_only else links

    def _run(
        self,
        parent: _Way | None,
        stays: Stays,
        name: str,
        links: list[Link],
        entry: Entry,
        write: Write | None,
        found: dict[_Way, Stays],
    ) -> None:
        if self.index.forgotten(entry) or (write and write.object.vacuumed):
            return
        for source, stay, earlier, past in self._met(stays, name, entry):
            for link in links:
                read, same = source.follow((link.column, *link.path), entry.time)
                if entry.head.kind is Kind.CREATE_VIEW and source.key(link.column) in source.columns:
                    read, same = (link.column, *link.path), True
                into = _carried(link, source.keys(read), source.keys(stay.path), stay.path)
                if into is not None:
                    older = earlier or bool(link.column and not same and stay.until == inf)
                    way = self._way(parent, link, name, entry, into, older)
                    if (entry.id, past) not in way.seen:
                        way.seen.add((entry.id, past))
                        self._arrive(way, entry, write, past, found)

    def _met(
        self, stays: Stays, name: str, entry: Entry
    ) -> Iterator[tuple[Content, Stay, bool, Stay | None]]:
        """What the run read and the stay that it met; whether by name alone; if a view did, when."""
        source = self.index.source(entry, name)
        if entry.head.kind is Kind.CREATE_VIEW:  # It shows whatever is there, for as long as it is.
            for content, each in stays.items():
                if name in self.index.names(content):
                    drop = content.shown.dropped
                    for stay in each:
                        over = stay._replace(until=min(stay.until, drop.time if drop else inf))
                        yield content, stay, False, over if over.until < inf else None
        elif not source.vacuumed:
            # While the values are still there, any reader of the column will get them.
            for stay in stays.get(source.content, ()):
                if stay.until == inf or stay.since < entry.time <= stay.until:
                    yield source.content, stay, False, None
            if (now := self.index.at(name).content) is not source.content and now.exists:
                for stay in stays.get(now, ()):
                    if stay.until == inf and not (source.content in stays and stay.since > -inf):
                        yield source.content, stay, True, None

    def _way(
        self, parent: _Way | None, link: Link, name: str, entry: Entry, into: Path, earlier: bool
    ) -> _Way:
        distance, state, was_earlier = parent.first[:3] if parent else (0, RAW, False)
        here = MASKED if link.masking else UNKNOWN if link.origin == Origin.UNKNOWN else RAW
        state, earlier = max(state, here, key=STATES.index), earlier or was_earlier
        if into and _loops(parent, entry, link):
            into = ()  # Else a column that is packed into itself would nest for ever.
        key = entry.head.pattern, name, link, into, state, earlier
        if key not in self.ways:
            path = (link.output, *into) if link.output else ()
            self.ways[key] = _Way(
                Stop(distance + 1, state, earlier, link, name, entry, None, path, True)
            )
        if parent:
            self.ways[key].parents[parent] = None
        return self.ways[key]

    def _arrive(
        self, way: _Way, entry: Entry, write: Write | None, past: Stay | None, found: dict[_Way, Stays]
    ) -> None:
        stop = way.first._replace(entry=entry)
        if write:
            content, after = write.object.content, nextafter(write.time, inf)
            path, same = content.follow(stop.path, after)
            since, until = write.time, content.replaced(write.time, through_itself=not self.values_only)
            if not same:
                until = min(until, content.lost(stop.path, after))
            if past:
                since, until = past.since, min(until, past.until)
            current = until == inf and content.exists and not write.object.dropped
            path = (content.spelling(path[0]), *path[1:]) if path else ()
            stop = stop._replace(content=content, path=path, current=current)
            if stop.link.origin != KEY:
                _extend(found.setdefault(way, {}).setdefault(content, []), Stay(path, since, until))
        best = way.stops.setdefault((stop.content, stop.path), stop)
        if (stop.current, entry[:2]) > (best.current, best.entry[:2]):
            way.stops[stop.content, stop.path] = stop


def _is_lineage(link: Link) -> bool:
    """An opaque step lists its inputs. Only where they are unknown may it have used any column."""
    return bool(link.column) or link.origin == Origin.UNKNOWN


def _carried(link: Link, read: Path, changed: Path, spelled: Path) -> Path | None:
    """The field of a link's output that a change reaches, or None if the link reads another."""
    if not link.column or not changed or read[: len(changed)] == changed:
        return link.into
    if changed[: len(read)] != read or link.shape == Shape.SHELL:
        return None
    return link.into + spelled[len(read) :] if link.shape == Shape.KEPT else link.into


def _loops(way: _Way | None, entry: Entry, link: Link) -> bool:
    while way and (way.first.entry.head.pattern, way.first.link.output) != (
        entry.head.pattern,
        link.output,
    ):
        way = next(iter(way.parents)) if way.first.distance > 1 else None
    return way is not None


def _extend(stays: list[Stay], stay: Stay) -> None:
    """Runs come in time order, so the stays of a daily job merge into one."""
    if stays and stays[-1].path == stay.path and stays[-1].since <= stay.since <= stays[-1].until:
        stays[-1] = stays[-1]._replace(until=max(stays[-1].until, stay.until))
    else:
        stays.append(stay)
