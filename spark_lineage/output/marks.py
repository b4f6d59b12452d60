"""What the viewer shows on columns beyond lineage: masks, tags, unused fields and changes."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from spark_lineage.index.snapshot import Index
from spark_lineage.model import Action, Domain, Kind, Path
from spark_lineage.naming import DEFAULT_CATALOG
from spark_lineage.output.diff import Difference
from spark_lineage.output.numbering import Numbering
from spark_lineage.query.flow import Flow
from spark_lineage.query.names import column_name
from spark_lineage.query.tags import places
from spark_lineage.query.unused import unused_of


class Badge(NamedTuple):
    kind: str
    dataset: str
    field: Path  # the column, then struct fields
    label: str = ""
    state: str = ""  # of a tag: raw, masked or unknown
    start: bool = False  # the tag is set here


def marks(flow: Flow, numbering: Numbering) -> list[dict[str, Any]]:
    """The badges of the columns that the page shows, by their numbers."""
    frames = (write.event for write in flow.targets if write.target.domain is Domain.MEMORY)
    # A frame is in no store, so it gets the answers that it would have if it were written.
    index = flow.index.including(
        frame._replace(action=Action.OVERWRITE, kind=Kind.DML) for frame in frames
    )
    found = [*_masks(flow, numbering), *_tags(index), *_unused(flow, index)]
    return [
        {**mark._asdict(), "dataset": numbered.at, "column": column, "field": mark.field[1:]}
        for mark in found
        if (numbered := numbering.get(mark.dataset))
        and (column := numbered.find(mark.field[0])) is not None
    ]


def change_marks(changes: Iterable[Difference], numbering: Numbering) -> list[dict[str, Any]]:
    """A diff's rows for the page. What was removed has no number, so each place has its name too."""
    numbers: dict[str, list[int]] = {}
    for name, numbered in numbering.items():
        numbers[name] = [numbered.at]
        for at, column in enumerate(numbered.columns):
            numbers[column_name(name, (column.name,))] = [numbered.at, at]

    def place(name: str) -> list[str | int]:
        return [name.removeprefix(f"{DEFAULT_CATALOG}."), *numbers.get(name, ())]

    def label(change: Difference) -> str:
        of_rows = change.column is None and change.what != "dataset"
        return f"{'row ' * of_rows}{change.what} {change.change}"

    return [
        {
            "kind": "change",
            "label": label(change),
            **dict(zip(("name", "dataset", "column"), place(name), strict=False)),
            "before": [getattr(text, "masked", text) for text in change.before],
            "after": [getattr(text, "masked", text) for text in change.after],
            "downstream": list(map(place, change.downstream)),
            "site": [change.file, change.line],
        }
        for change in changes
        for name in [column_name(change.dataset, (change.column,) if change.column else ())]
    ]


def _masks(flow: Flow, numbering: Numbering) -> Iterator[Badge]:
    for name, numbered in numbering.items():
        for field, policy in flow.index.masks(numbered.dataset).items():
            yield Badge("mask", name, field, policy)


def _tags(index: Index) -> Iterator[Badge]:
    for row in places(index, None):
        yield Badge("tag", row.dataset, (row.column, *row.path), row.tag, row.state, row.distance == 0)


def _unused(flow: Flow, index: Index) -> Iterator[Badge]:
    read = {dataset.name for write in flow.writes for dataset in write.sources}
    for content in () if index.problems else index.contents(read):
        yield from (
            Badge("unused", row.dataset, (row.column, *row.path)) for row in unused_of(index, content)
        )
