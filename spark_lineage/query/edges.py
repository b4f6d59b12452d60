"""The current edges: those of live writes, between objects and columns that are still there."""

from collections.abc import Iterable, Iterator
from math import inf, nextafter
from typing import NamedTuple

from spark_lineage import naming
from spark_lineage.index.content import Content, StoredWrite
from spark_lineage.index.records import Link, Use
from spark_lineage.index.snapshot import Index, Reader
from spark_lineage.model import Kind
from spark_lineage.times import iso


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
    """What one write took from one source."""

    source: Content
    target: Content
    write: StoredWrite
    name: str  # of the source, as it was read


def edges(index: Index) -> Iterator[Edge]:
    for target in index.contents():
        newest: dict[Edge, Edge] = {}
        for edge in (edge for feed in feeds(index, target) for edge in _edges_of(index, feed)):
            newest.setdefault(edge._replace(kind="", job="", run_id="", event_time="", tool=""), edge)
        yield from newest.values()


def _edges_of(index: Index, feed: Feed) -> Iterator[Edge]:
    source, target, entry = feed.source.shown, feed.target.shown, feed.write.entry
    process = str(entry.head.kind), entry.head.job, entry.run_id, iso(entry.time)
    for column, output, link in column_edges(feed, index.links(feed.write.pattern, feed.name)):
        start = str(source.domain), source.name, column, naming.join(link.path)
        end = str(target.domain), target.name, output, naming.join(link.into)
        how = link.subtype.type, str(link.subtype), link.masking
        yield Edge(*start, *end, *how, *process, entry.head.tool or None)


def feeds(index: Index, target: Content, names: Iterable[str] | None = None) -> Iterator[Feed]:
    """The current feeds into a dataset, newest first: all, or those that read one of these names."""
    wanted = None if names is None else set(names)
    seen = set()
    for write in index.live(target):
        head = write.entry.head
        for name in head.sources:
            if wanted is None or name in wanted:
                source = index.source(write.entry, name)
                # An older run of a pattern counts only if a name meant something else at that time.
                eras = source.content.era(write.time), target.era(nextafter(write.time, inf))
                there = not source.dropped and source.content.exists
                if there and (key := (head.pattern, name, source, eras)) not in seen:
                    seen.add(key)
                    yield Feed(source.content, target, write, name)


def feeds_from(index: Index, source: Content, readers: Iterable[Reader]) -> Iterator[Feed]:
    """The current feeds out of a dataset into the targets of some of its readers."""
    writes = (w for r in readers for w in index.history(r.target).writes.get(r.pattern, ()))
    names = source.names
    for target in dict.fromkeys(write.object.content for write in writes):
        yield from (feed for feed in feeds(index, target, names) if feed.source is source)


def column_edges(feed: Feed, links: Iterable[Link]) -> Iterator[tuple[str, str | None, Link]]:
    """The source column and the target column (None: its rows) of each link, as they are called now."""
    source, target, write = feed.source, feed.target, feed.write
    for link in links:
        if not link.column or link.use is not Use.INPUT:
            continue
        (column, *path), same = source.follow((link.column, *link.path), write.time)
        if write.entry.head.kind is Kind.CREATE_VIEW:  # It names its columns, so it follows no rename.
            column, path = link.column, list(link.path)
            same = source.key(column) in source.columns or not (source.columns or source.changes)
        output = None
        if link.output:
            (output,), kept = target.follow((link.output,), nextafter(write.time, inf))
            output, same = target.spelling(output), same and kept
        column = source.spelling(column)
        if same and (source is not target or column != output):
            yield column, output, link._replace(path=tuple(path)) if path else link
