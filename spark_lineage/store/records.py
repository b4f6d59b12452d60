"""What the index derives from a single event."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spark_lineage.model import (
    Action,
    Column,
    Domain,
    Event,
    Input,
    Kind,
    Origin,
    Path,
    Shape,
    Subtype,
)
from spark_lineage.store.codec import to_json

EVERYTHING = ""
"""The target of an event that concerns the whole store."""

KEY = "key"
"""The origin of a link that only steers execution: it is a use, but no lineage."""


class Link(NamedTuple):
    """One input of one derivation. With no `column`, anything in the source may have been used."""

    output: str  # "" for a condition on rows
    origin: str
    column: str = ""
    path: Path = ()
    subtype: str = Subtype.TRANSFORMATION
    masking: bool = False
    into: Path = ()
    shape: str = Shape.MIXED

    @classmethod
    def of(cls, output: str, origin: str, input: Input) -> "Link":
        return cls(output, origin, *input[1:])


class Head(NamedTuple):
    """What the history of a dataset needs of a body. A sighting has no action."""

    action: Action | None
    name: str
    domain: Domain
    location: str
    columns: tuple[Column, ...]
    pattern: str = ""
    kind: Kind | None = None
    job: str = ""
    field: Path = ()
    value: str = ""
    sources: tuple[str, ...] = ()
    operation: str = ""


class Entry(NamedTuple):
    time: float
    id: str  # "" for a sighting, which thus comes before the write that made it
    run_id: str
    head: Head
    body: str = ""


class RunSummary(NamedTuple):
    run_id: str
    jobs: tuple[str, ...]
    started: float  # the time of its first event
    ended: float
    events: int


def links_of(event: Event) -> dict[str, list[Link]]:
    """By the name of each source."""
    names = [source.dataset.name for source in event.sources]
    found: dict[str, set[Link]] = {name: set() for name in names}
    for output, origin, inputs, *_ in event.columns + event.rows:
        for input in inputs:
            found[names[input.source]].add(Link.of(output, origin, input))
        if origin in (Origin.OPAQUE, Origin.UNKNOWN):
            for links in found.values():
                links.add(Link(output, origin if inputs else Origin.UNKNOWN))
    for input in event.keys:
        found[names[input.source]].add(Link.of("", KEY, input))
    return {name: sorted(found[name]) for name in sorted(found)}


def pattern_of(event: Event, links: dict[str, list[Link]]) -> str:
    outputs = sorted(derivation.column for derivation in event.columns)
    return digest_of(to_json([event.target.name, event.kind, outputs, links]))


def tail(name: str) -> str:
    """What every short form of a name ends with."""
    return name.lower().rstrip("`/").replace("/", ".").replace("`", ".").rpartition(".")[2]


def fields(columns: Iterable[Column], above: Path = ()) -> Iterator[tuple[Path, Column]]:
    for column in columns:
        yield (*above, column.name), column
        if column.fields:
            yield from fields(column.fields, (*above, column.name))


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
