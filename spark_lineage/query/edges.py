"""The current edges: those of live writes, between objects and columns that are still there."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import inf, nextafter
from typing import NamedTuple

from spark_lineage import naming
from spark_lineage.index.content import Content, StoredWrite
from spark_lineage.index.reads import Read
from spark_lineage.index.records import Link, Use
from spark_lineage.index.snapshot import Index, Reader
from spark_lineage.model import Kind
from spark_lineage.query.passage import Passage
from spark_lineage.times import iso
from spark_lineage.walk import bottom_up


class Edge(NamedTuple):
    """One input of one column, or of a dataset's rows. Every field is text, but for `masking`."""

    source_domain: str
    source: str
    source_column: str
    source_path: str  # struct fields, dotted
    target_domain: str
    target: str
    target_column: str | None  # None for an input of its rows
    target_path: str
    type: str
    subtype: str
    masking: bool
    kind: str
    job: str
    run_id: str
    event_time: str
    tool: str | None = None  # that reported the job, if we did not track it


class Feed(NamedTuple):
    """What one write took from one source, at once or through scratch tables."""

    source: Content  # both are whole datasets
    target: Content
    write: StoredWrite
    read: Read  # of the source
    links: Callable[[], Iterable[Link]]


FeedsInto = Callable[[Content], Iterable[Feed]]
"""`feeds`, which a walk asks only once for each dataset."""


def edges(index: Index) -> Iterator[Edge]:
    for target in index.contents():
        newest: dict[Edge, Edge] = {}
        for edge in (edge for feed in feeds(index, target) for edge in _edges_of(feed)):
            newest.setdefault(edge._replace(kind="", job="", run_id="", event_time="", tool=""), edge)
        yield from newest.values()


def _edges_of(feed: Feed) -> Iterator[Edge]:
    source, target, entry = feed.source.shown, feed.target.shown, feed.write.entry
    process = str(entry.head.kind), entry.head.job, entry.run_id, iso(entry.time)
    for column, output, link in column_edges(feed, feed.links()):
        start = str(source.domain), source.name, column, naming.join(link.path)
        end = str(target.domain), target.name, output, naming.join(link.into)
        how = link.subtype.type, str(link.subtype), link.masking
        yield Edge(*start, *end, *how, *process, entry.head.tool or None)


def feeds(index: Index, target: Content) -> Iterator[Feed]:
    """The current feeds into a dataset, newest first."""
    seen, passage = set(), Passage(index, target)
    for write in index.live(target):
        entry, era = write.entry, write.content.era(nextafter(write.time, inf))
        for name, read in index.sources(entry):
            links = partial(index.links_met, entry.head.pattern, name, read)
            found: Iterable[tuple[Read, object, Callable[[], Iterable[Link]]]]
            if passage.passes(entry, read):
                found = (
                    (first, every, partial(sorted, every))
                    for first, every in passage.behind(read, links())
                )
            else:
                found = [(read, (entry.head.pattern, name, read.meetings()), links)]
            for first, way, links_of in found:
                if first.object.moved_to:
                    first = first._replace(object=(now := first.object.latest), content=now.content)
                if first.object.dropped or not first.content.exists:
                    continue
                # An older run of a pattern counts only if a name meant something else at that time.
                source = index.whole(first.content)
                if (key := (way, source, first.content.era(first.time), era)) not in seen:
                    seen.add(key)
                    yield Feed(source, target, write, first, links_of)


def feeds_from(
    index: Index, source: Content, readers: Iterable[Reader], into: FeedsInto
) -> Iterator[Feed]:
    """The current feeds out of a dataset into the targets of some of its readers."""

    def targets(some: Iterable[Reader]) -> dict[Content, None]:
        return {write.object.content: None for r in some for _, write in index.runs_of(r) if write}

    def further(content: Content) -> Iterable[Content]:
        return () if content.is_in_use else targets(index.readers(content.names))

    for target in dict.fromkeys(
        index.whole(c) for c in bottom_up(targets(readers), further) if c.exists
    ):
        yield from (feed for feed in into(target) if feed.source is source)


def column_edges(feed: Feed, links: Iterable[Link]) -> Iterator[tuple[str, str | None, Link]]:
    """The source column and the target column (None: its rows) of each link, as they are called now."""
    read, write = feed.read, feed.write
    source, target = read.content, write.content
    for link in links:
        if not link.column or link.use is not Use.INPUT or not read.has(link.column):
            continue
        (column, *path), same = source.follow((link.column, *link.path), read.time)
        if write.entry.head.kind is Kind.CREATE_VIEW:  # It names its columns, so it follows no rename.
            column, path = link.column, list(link.path)
            same = source.key(column) in source.columns or not (source.columns or source.changes)
        output = None
        if link.output:
            (output,), kept = target.follow((link.output,), nextafter(write.time, inf))
            output, same = feed.target.spelling(output), same and kept
        column = feed.source.spelling(source.spelling(column))
        if same and (feed.source is not feed.target or column != output):
            yield column, output, link._replace(path=tuple(path)) if path else link
