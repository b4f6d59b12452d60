"""The datasets and columns that a store knows."""

from collections.abc import Iterator
from typing import NamedTuple

from spark_lineage import dates
from spark_lineage.index.records import fields
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Path
from spark_lineage.query.answer import Answer
from spark_lineage.query.names import find_dataset
from spark_lineage.times import iso


class DatasetRow(NamedTuple):
    dataset: str
    domain: str
    columns: int
    job: str | None  # the last one to write it
    written: str | None
    location: str | None
    tool: str | None = None  # that reported the job, if we did not track it
    parts: int | None = None  # how many dated names it has


class ColumnRow(NamedTuple):
    column: str
    path: Path
    type: str
    masking_policy: str | None
    tags: tuple[str, ...]


class Match(NamedTuple):
    dataset: str
    domain: str
    column: str | None
    path: Path


def datasets(index: Index) -> Iterator[DatasetRow]:
    for content in index.contents():
        shown, last = content.shown, content.writes[-1].entry if content.writes else None
        job, time = (last.head.job, iso(last.time)) if last else (None, None)
        width = len(content.columns)
        tool = last.head.tool or None if last else None
        parts = index.parts_of(content, 0)
        row = DatasetRow(shown.name, str(shown.domain), width, job, time, shown.location or None, tool)
        yield row._replace(parts=parts.number if parts else None)


def columns(index: Index, dataset: str) -> Answer[ColumnRow]:
    content = find_dataset(index, dataset)
    masks, tags = content.masks(), content.tags()

    def row(path: Path, type: str) -> ColumnRow:
        keys = content.keys(path)
        own = tuple(tag for tagged, tag in tags if content.keys(tagged) == keys)
        return ColumnRow(path[0], path[1:], type, masks.get(keys), own)

    rows = (row(path, field.type) for path, field in fields(content.columns.values()))
    if not (parts := index.parts_of(content)):
        return Answer(rows)
    notes = [f"Parts: {parts.number:,}", f"First: {parts.first}", f"Newest: {', '.join(parts.newest)}"]
    return Answer(rows, notes=notes)


def search(index: Index, text: str) -> Iterator[Match]:
    text = text.strip().lower()
    named = [name for name in index.names() if text in name.lower() or dates.fold(text) in name.lower()]
    by_name = set(index.contents(named))
    for content in index.contents([*named, *index.names_mentioning(text)]):
        where = content.name, str(content.shown.domain)
        if content in by_name:
            yield Match(*where, None, ())
        for path, field in fields(content.columns.values()):
            if text in field.name.lower():
                yield Match(*where, path[0], path[1:])
