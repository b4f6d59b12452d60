"""GET_LINEAGE: the edges upstream or downstream of an object or a column."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from spark_lineage.model import Domain
from spark_lineage.query.edges import Feed, column_edges, feeds, feeds_from
from spark_lineage.query.names import find_column, find_dataset
from spark_lineage.query.snapshot import Moment, StoreLike, iso, snapshot
from spark_lineage.store.content import Content
from spark_lineage.store.index import Index
from spark_lineage.store.records import Entry, Link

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


Node = tuple[Content, str | None]
"""A column or, with None, a dataset or its rows."""

Hop = tuple[Node, Node, Entry]


def get_lineage(
    name: str,
    domain: str,
    direction: str,
    distance: int | None = MAX_DISTANCE,
    *,
    store: StoreLike | Index = None,
    row_inputs: bool = False,
    as_of: Moment | None = None,
) -> list[LineageRow]:
    """Each edge within `distance` hops (None: any number), once, as source -> target.

    `row_inputs` adds to a column's lineage the filters and keys that shaped a dataset's rows.
    """
    domain = _choice("domain", domain, DOMAINS)
    upstream = _choice("direction", direction, DIRECTIONS) == "UPSTREAM"
    if distance is not None and (type(distance) is not int or not 1 <= distance <= MAX_DISTANCE):
        raise ValueError(f"distance must be from 1 to {MAX_DISTANCE}, or None, not {distance!r}")
    index = snapshot(store, as_of)
    if domain != "COLUMN":
        start = find_dataset(index, name, [Domain(domain)])
        return _walk((start, None), partial(_object_hops, index, upstream), upstream, distance)
    content, (column, *struct_fields) = find_column(index, name)
    if struct_fields:
        raise LookupError(f"{name!r} is a struct field: ask for its column, or use why or impact")
    hops = _ColumnHops(index, row_inputs)
    return _walk((content, column), hops.into if upstream else hops.out_of, upstream, distance)


def _choice(what: str, given: str, allowed: tuple[str, ...]) -> str:
    if (chosen := str(given).strip().upper()) not in allowed:
        raise ValueError(f"{what} must be one of {', '.join(allowed)}, not {given!r}")
    return chosen


def _walk(
    start: Node, hops: Callable[[Node], Iterable[Hop]], upstream: bool, limit: int | None
) -> list[LineageRow]:
    found: dict[tuple[Node, Node], tuple[int, Entry]] = {}
    seen, frontier, distance = {start}, {start}, 0
    while frontier and distance != limit:
        distance += 1
        reached = set()
        for source, target, entry in (hop for node in frontier for hop in hops(node)):
            shortest, newest = found.setdefault((source, target), (distance, entry))
            if entry[:2] > newest[:2]:
                found[source, target] = shortest, entry
            reached.add(source if upstream else target)
        frontier = reached - seen
        seen |= frontier
    return _rows(found)


def _rows(found: dict[tuple[Node, Node], tuple[int, Entry]]) -> list[LineageRow]:
    masks = cache(Content.masks)
    rows = []
    for ((source, column), (target, output)), (distance, entry) in found.items():
        masked = output is not None and any(path[:1] == (target.key(output),) for path in masks(target))
        ends = _end(source, column) + _end(target, output)
        rows.append(LineageRow(distance, *ends, "MASKED" if masked else "ACTIVE", _process(entry)))
    return sorted(rows, key=lambda row: [field or "" for field in row[:7]])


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
    }


def _object_hops(index: Index, upstream: bool, node: Node) -> Iterator[Hop]:
    content = node[0]
    readers = (reader for name in content.names for reader in index.tables.readers(name))
    found = feeds(index, content) if upstream else feeds_from(index, content, readers)
    for source, target, write, _ in found:
        if source is not target:
            yield (source, None), (target, None), write.entry


class _ColumnHops:
    def __init__(self, index: Index, row_inputs: bool) -> None:
        self._index, self._row_inputs = index, row_inputs
        self._feeds = cache(lambda content: list(feeds(index, content)))

    def into(self, node: Node) -> Iterator[Hop]:
        target, column = node
        keys = {*target.former_keys(column or ""), *[""] * self._row_inputs}
        for feed in self._feeds(target):
            links = self._index.links(feed.write.entry.head.pattern, feed.name)
            hops = self._hops(feed, (link for link in links if target.key(link.output) in keys))
            yield from (hop for hop in hops if hop[1][1] in (column, None))

    def out_of(self, node: Node) -> Iterator[Hop]:
        index, (source, column) = self._index, node
        keys = set() if column is None else source.former_keys(column)

        def links(pattern: str, name: str) -> list[Link]:
            found = index.links(pattern, name)  # What shaped its rows reaches all who read it.
            return [link for link in found if column is None or source.key(link.column) in keys]

        names = source.names
        readers = (r for name in names for r in index.tables.readers(name) if links(r[1], name))
        for feed in feeds_from(index, source, readers):
            hops = self._hops(feed, links(feed.write.entry.head.pattern, feed.name))
            yield from (hop for hop in hops if column in (hop[0][1], None))

    def _hops(self, feed: Feed, links: Iterable[Link]) -> Iterator[Hop]:
        for column, output, _ in column_edges(feed, links):
            if output is not None or self._row_inputs:
                yield (feed.source, column), (feed.target, output), feed.write.entry
