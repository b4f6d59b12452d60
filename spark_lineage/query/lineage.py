"""GET_LINEAGE: the edges upstream or downstream of an object or a column."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from spark_lineage.errors import ArgumentError, NotFoundError
from spark_lineage.index.content import Content
from spark_lineage.index.records import Entry, Link
from spark_lineage.index.snapshot import Index, may_rename
from spark_lineage.model import Domain
from spark_lineage.query.edges import Feed, FeedsInto, column_edges, feeds, feeds_from
from spark_lineage.query.names import find_column, find_dataset
from spark_lineage.times import iso

MAX_DISTANCE = 5
DOMAINS = ("TABLE", "VIEW", "STAGE", "MEMORY", "COLUMN")
DIRECTIONS = ("UPSTREAM", "DOWNSTREAM")


class LineageRow(NamedTuple):
    distance: int
    source_object_domain: str
    source_object_name: str
    source_column_name: str | None
    target_object_domain: str
    target_object_name: str
    target_column_name: str | None
    target_status: str
    process: dict[str, str]


class Endpoint(NamedTuple):
    content: Content
    column: str | None  # None for a whole dataset, or for its rows


class Hop(NamedTuple):
    source: Endpoint
    target: Endpoint
    entry: Entry


def lineage_of(
    index: Index, name: str, domain: str, direction: str, distance: int | None, row_inputs: bool = False
) -> list[LineageRow]:
    """See `spl.get_lineage`."""
    domain = _choice("domain", domain, DOMAINS)
    upstream = _choice("direction", direction, DIRECTIONS) == "UPSTREAM"
    if distance is not None and (type(distance) is not int or not 1 <= distance <= MAX_DISTANCE):
        raise ArgumentError(f"distance must be from 1 to {MAX_DISTANCE}, or None, not {distance!r}")
    into = cache(lambda content: list(feeds(index, content)))
    if domain != "COLUMN":
        start = Endpoint(find_dataset(index, name, [Domain(domain)]), None)
        return _walk(start, partial(_object_hops, index, into, upstream), upstream, distance)
    content, (column, *struct_fields) = find_column(index, name)
    if struct_fields:
        raise NotFoundError(f"{name!r} is a struct field: ask for its column, or use why or impact")
    hops = _ColumnHops(index, into, row_inputs)
    return _walk(Endpoint(content, column), hops.into if upstream else hops.out_of, upstream, distance)


def _choice(what: str, given: str, allowed: tuple[str, ...]) -> str:
    if (chosen := str(given).strip().upper()) not in allowed:
        raise ArgumentError(f"{what} must be one of {', '.join(allowed)}, not {given!r}")
    return chosen


def _walk(
    start: Endpoint, hops: Callable[[Endpoint], Iterable[Hop]], upstream: bool, limit: int | None
) -> list[LineageRow]:
    found: dict[tuple[Endpoint, Endpoint], tuple[int, Entry]] = {}
    seen, frontier, distance = {start}, {start}, 0
    while frontier and distance != limit:
        distance += 1
        reached = set()
        for source, target, entry in (hop for node in frontier for hop in hops(node)):
            shortest, newest = found.setdefault((source, target), (distance, entry))
            if entry.order > newest.order:
                found[source, target] = shortest, entry
            reached.add(source if upstream else target)
        frontier = reached - seen
        seen |= frontier
    return _rows(found)


def _rows(found: dict[tuple[Endpoint, Endpoint], tuple[int, Entry]]) -> list[LineageRow]:
    masks = cache(Content.masks)
    rows = []
    for ((source, column), (target, output)), (distance, entry) in found.items():
        masked = output is not None and any(path[:1] == (target.key(output),) for path in masks(target))
        ends = _end(source, column) + _end(target, output)
        rows.append(LineageRow(distance, *ends, "MASKED" if masked else "ACTIVE", _process(entry)))
    return sorted(rows, key=lambda row: [field or "" for field in row._replace(process={})])


def _end(content: Content, column: str | None) -> tuple[str, str, str | None]:
    shown = content.shown
    return str(shown.domain), shown.name, column


def _process(entry: Entry) -> dict[str, str]:
    return {
        "query_id": entry.id,
        "query_kind": entry.head.operation or str(entry.head.action),
        "lineage_kind": str(entry.head.kind),
        "event_time": iso(entry.time),
        "job": entry.head.job,
        "run_id": entry.run_id,
    } | ({"tool": entry.head.tool} if entry.head.tool else {})


def _object_hops(index: Index, into: FeedsInto, upstream: bool, end: Endpoint) -> Iterator[Hop]:
    content = end.content
    for feed in (
        into(content) if upstream else feeds_from(index, content, index.readers(content.names), into)
    ):
        if feed.source is not feed.target:
            yield Hop(Endpoint(feed.source, None), Endpoint(feed.target, None), feed.write.entry)


class _ColumnHops:
    def __init__(self, index: Index, into: FeedsInto, row_inputs: bool) -> None:
        self._index, self._feeds, self._row_inputs = index, into, row_inputs

    def into(self, end: Endpoint) -> Iterator[Hop]:
        target, column = end
        keys = {*target.former_keys(column or ""), *[""] * self._row_inputs}
        for feed in self._feeds(target):
            hops = self._hops(feed, (link for link in feed.links() if target.key(link.output) in keys))
            yield from (hop for hop in hops if hop.target.column in (column, None))

    def out_of(self, end: Endpoint) -> Iterator[Hop]:
        index, (source, column) = self._index, end
        keys = set() if column is None else source.former_keys(column)

        def used(links: Iterable[Link]) -> list[Link]:
            """What shaped its rows reaches all who read it."""
            return [link for link in links if column is None or source.key(link.column) in keys]

        readers = (
            reader
            for reader in index.readers(source.names)
            if may_rename(reader, [source]) or used(index.links(reader.pattern, reader.source))
        )
        for feed in feeds_from(index, source, readers, self._feeds):
            hops = self._hops(feed, used(feed.links()))
            yield from (hop for hop in hops if column in (hop.source.column, None))

    def _hops(self, feed: Feed, links: Iterable[Link]) -> Iterator[Hop]:
        for column, output, _ in column_edges(feed, links):
            if output is not None or self._row_inputs:
                yield Hop(Endpoint(feed.source, column), Endpoint(feed.target, output), feed.write.entry)
