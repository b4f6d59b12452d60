"""What the viewer shows on columns beyond lineage: masks, tags, unused fields and changes."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from spark_lineage.model import Column, Domain, Origin, Path
from spark_lineage.naming import DEFAULT_CATALOG
from spark_lineage.output.catalog import Catalog
from spark_lineage.output.flow import Flow, Write
from spark_lineage.query.diff import Change
from spark_lineage.query.names import column_name
from spark_lineage.query.reach import MASKED, RAW, STATES
from spark_lineage.query.tags import tagged
from spark_lineage.query.unused import unused_of


class Mark(NamedTuple):
    kind: str
    dataset: str
    field: Path  # the column, then struct fields
    label: str = ""
    state: str = ""  # of a tag: raw, masked or unknown
    start: bool = False  # the tag is set here


def marks(flow: Flow, catalog: Catalog) -> list[dict[str, Any]]:
    """Those that concern a column in the catalog, by its numbers there."""
    frames = [write for write in flow.targets if write.target.domain is Domain.MEMORY]
    found = [*_masks(flow, catalog), *_tags(flow, frames), *_unused(flow, frames)]
    return [
        {**mark._asdict(), "dataset": entry.at, "column": column, "field": mark.field[1:]}
        for mark in found
        if (entry := catalog.get(mark.dataset)) and (column := entry.find(mark.field[0])) is not None
    ]


def change_marks(changes: Iterable[Change], catalog: Catalog) -> list[dict[str, Any]]:
    """What was removed is not in the catalog, so each place comes with its name too."""
    places: dict[str, list[int]] = {}
    for name, entry in catalog.items():
        places[name] = [entry.at]
        for at, column in enumerate(entry.columns):
            places[column_name(name, (column.name,))] = [entry.at, at]

    def place(name: str) -> list[str | int]:
        return [name.removeprefix(f"{DEFAULT_CATALOG}."), *places.get(name, ())]

    def label(change: Change) -> str:
        of_rows = change.column is None and change.what != "dataset"
        return f"{'row ' * of_rows}{change.what} {change.change}"

    return [
        {
            "kind": "change",
            "label": label(change),
            **dict(zip(("name", "dataset", "column"), place(name), strict=False)),
            "before": change.before,
            "after": change.after,
            "downstream": list(map(place, change.downstream)),
            "site": [change.file, change.line],
        }
        for change in changes
        for name in [column_name(change.dataset, (change.column,) if change.column else ())]
    ]


def _masks(flow: Flow, catalog: Catalog) -> Iterator[Mark]:
    for name, entry in catalog.items():
        for field, policy in flow.index.masks(entry.dataset).items():
            yield Mark("mask", name, field, policy)


def _tags(flow: Flow, frames: list[Write]) -> list[Mark]:
    found = [
        Mark("tag", row.dataset, (row.column, *row.path), row.tag, row.state, row.distance == 0)
        for row in tagged(store=flow.index)
    ]
    for frame in frames:  # It is in no store, so its tags are followed here.
        for dataset in (*frame.sources, frame.target):
            declared = _declared_tags(dataset.columns)
            found += (Mark("tag", dataset.name, field, tag, RAW, True) for field, tag in declared)
        found += list(_tags_reaching(frame, found))
    worst: dict[tuple[object, ...], Mark] = {}
    for mark in sorted(found, key=lambda mark: STATES.index(mark.state)):
        worst.setdefault(mark[:4], mark)
    return list(worst.values())


def _declared_tags(columns: Iterable[Column]) -> Iterator[tuple[Path, str]]:
    pending: list[tuple[Path, Column]] = [((column.name,), column) for column in columns]
    for field, column in pending:
        yield from ((field, tag.lower()) for tag in column.tags)
        pending += (((*field, inner.name), inner) for inner in column.fields)


def _tags_reaching(frame: Write, tags: list[Mark]) -> Iterator[Mark]:
    on_column: dict[tuple[str, str], list[Mark]] = {}
    for mark in tags:
        on_column.setdefault((mark.dataset, mark.field[0].lower()), []).append(mark)
    for key, derivation in frame.columns.items():
        for link in derivation.inputs:
            for mark in on_column.get((frame.sources[link.source].name, link.column.lower()), ()):
                pairs = zip(mark.field[1:], link.path, strict=False)
                if link.subtype.type == "DIRECT" and all(a.lower() == b.lower() for a, b in pairs):
                    state = MASKED if link.masking else mark.state
                    yield Mark("tag", frame.target.name, (key, *link.into), mark.label, state)


def _unused(flow: Flow, frames: list[Write]) -> Iterator[Mark]:
    read = {dataset.name for write in flow.writes for dataset in write.sources}
    needed = set()
    for frame in frames:
        derivations = (*frame.event.columns, *frame.event.rows)
        if any(derivation.origin is Origin.UNKNOWN for derivation in derivations):
            read -= {dataset.name for dataset in frame.sources}
        for link in (*frame.event.keys, *(link for each in derivations for link in each.inputs)):
            needed.add((frame.sources[link.source].name, link.column.lower()))
    for content in flow.index.contents(read):
        for row in unused_of(flow.index, content):
            if (row.dataset, row.column.lower()) not in needed:
                yield Mark("unused", row.dataset, (row.column, *row.path))
