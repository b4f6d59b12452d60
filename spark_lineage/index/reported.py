"""What another tool says that it read, held against the columns that the dataset is known to have."""

import re
from collections.abc import Iterable, Iterator

from spark_lineage import consumers
from spark_lineage.index.content import Content
from spark_lineage.index.layouts import Way
from spark_lineage.index.reads import Read
from spark_lineage.index.records import Link, Use
from spark_lineage.model import Column, Derivation, Event, Origin, Path, Shape, Subtype

OURS = "spark-lineage"
"""The tool of an event that we have exported."""

_MAP = re.compile(r"(array\s*[<(]\s*)*map\b", re.IGNORECASE)


def is_reported(tool: str) -> bool:
    """Whether the columns that an event reads rest on another tool's word."""
    return tool not in ("", OURS, consumers.DECLARED)


def checked_links(links: Iterable[Link], read: Read) -> Iterator[Link]:
    """In place of a column that is not there, any column may have been read."""
    for link in links:
        is_lost = link.use is Use.INPUT and _lacks(read, link.column)
        yield Link(link.output, Origin.UNKNOWN) if is_lost else _within_structs(link, read.content)


def checked_event(event: Event, reads: list[Read]) -> Event:
    """As `checked_links`, and with the cause. `reads` has one for each source."""

    def checked(made: Derivation) -> Derivation:
        lost = [i for i in made.inputs if _lacks(reads[i.source], i.column)]
        kept = (_within_structs(i, reads[i.source].content) for i in made.inputs if i not in lost)
        made = made._replace(inputs=tuple(dict.fromkeys(kept)))
        if not lost:
            return made
        column, table = lost[0].column, reads[lost[0].source].content.name
        note = f"{event.tool} reported that it reads {column}, but {table} has no such column"
        return made._replace(origin=Origin.UNKNOWN, note=note)

    if not any(r.content.strays for r in reads) and not any(
        i.path for made in event.columns + event.rows for i in made.inputs
    ):
        return event
    sources = []
    for source, read in zip(event.sources, reads, strict=True):
        columns = tuple(column for column in source.dataset.columns if not _lacks(read, column.name))
        sources.append(source._replace(dataset=source.dataset._replace(columns=columns)))
    return event._replace(
        sources=tuple(sources),
        columns=tuple(map(checked, event.columns)),
        rows=tuple(map(checked, event.rows)),
    )


def _lacks(read: Read, column: str) -> bool:
    content, key = read.content, read.content.key(column)
    return key in content.strays and content.strays[key] <= read.time and key not in content.columns


def _within_structs(way: Way, content: Content) -> Way:
    """In SQL, `a.b` may also be a key of a map or of JSON. Then all of `a` counts as read."""
    path = way.path and _fields(content.columns.get(content.key(way.column)), way.path)
    if len(path) == len(way.path):
        return way._replace(path=path) if path != way.path else way
    return way._replace(path=path, shape=Shape.MIXED, subtype=Subtype.TRANSFORMATION.then(way.subtype))


def _fields(column: Column | None, path: Path) -> Path:
    """The start of the path that is known to name struct fields."""
    if not column or not path or _MAP.match(column.type):
        return ()
    field = next((each for each in column.fields if each.name.lower() == path[0].lower()), None)
    return (field.name, *_fields(field, path[1:])) if field else ()
