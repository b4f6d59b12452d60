"""What changed between two runs, two stores or two JSON reports."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from spark_lineage.errors import ArgumentError
from spark_lineage.index.records import Use
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Event
from spark_lineage.output.definitions import (
    Definition,
    Definitions,
    Rename,
    downstream_in,
    from_events,
    from_report,
)
from spark_lineage.output.document import Json, document
from spark_lineage.query.flow import Flow
from spark_lineage.query.names import ColumnName, column_name
from spark_lineage.query.reach import reach


class Difference(NamedTuple):
    change: str  # added, removed or changed
    what: str  # dataset, column, type, origin, sources or formulas
    dataset: str
    column: str | None  # None for a whole dataset, or for the conditions on its rows
    before: tuple[str, ...]  # what only the first side has
    after: tuple[str, ...]
    downstream: tuple[str, ...]  # columns, and datasets whose rows are affected
    file: str | None  # where the second side defines it, else the first
    line: int | None


def differences(
    old: "Stored | Saved", new: "Stored | Saved", paths: Mapping[str, str]
) -> list[Difference]:
    """See `spl.diff`."""
    stored = [side for side in (old, new) if isinstance(side, Stored)]
    if len(stored) == 1:
        old, new = old.as_report(), new.as_report()
    moves = {a.rstrip("/"): b.rstrip("/") for a, b in paths.items()}
    whole = [side.snapshot for side in stored if side.run_id is None]
    names = Index.names_differing(*whole) if len(whole) == 2 and not moves else None
    first, second = old.definitions(names, lambda name: _moved(name, moves)), new.definitions(names, str)
    back = {b: a for a, b in moves.items()}

    @cache
    def downstream(dataset: str, column: str | None) -> tuple[str, ...]:
        earlier = {(_moved(d, moves), c) for d, c in old.downstream(_moved(dataset, back), column)}
        found = (earlier | set(new.downstream(dataset, column))) - {(dataset, column)}
        return tuple(sorted(column_name(d, (c,) if c else ()) for d, c in found))

    found = [
        change._replace(downstream=downstream(dataset, change.column))
        for dataset in sorted(first.keys() | second.keys())
        for change in _compare(dataset, first.get(dataset, {}), second.get(dataset, {}))
    ]
    for side in () if found else stored:
        side.snapshot.require_complete("no lineage changed")
    return found


def _compare(
    dataset: str, old: dict[str | None, Definition], new: dict[str | None, Definition]
) -> Iterator[Difference]:
    if not old or not new:
        was, now = (tuple(d.column for d in side.values() if d.column) for side in (old, new))
        site = (old or new)[None].site
        yield Difference("removed" if old else "added", "dataset", dataset, None, was, now, (), *site)
        return
    for key in {**new, **old}:
        a, b = old.get(key), new.get(key)
        if a and b:
            yield from _changed(dataset, a, b)
        elif a:
            yield Difference(
                "removed", "column", dataset, a.column, a.sources + a.formulas, (), (), *a.site
            )
        elif b:
            yield Difference(
                "added", "column", dataset, b.column, (), b.sources + b.formulas, (), *b.site
            )


def _changed(dataset: str, old: Definition, new: Definition) -> Iterator[Difference]:
    for what in ("type", "origin", "sources", "formulas"):
        if (was := getattr(old, what)) != (now := getattr(new, what)):
            if set(was) != set(now):  # else only their order differs
                was, now = _without(was, set(now)), _without(now, set(was))
            yield Difference("changed", what, dataset, new.column, was, now, (), *new.site)


def _without(items: tuple[str, ...], others: set[str]) -> tuple[str, ...]:
    return tuple(item for item in items if item not in others)


def _moved(name: str, moves: Mapping[str, str]) -> str:
    old = next((old for old in moves if f"{name}/".startswith(f"{old}/")), None)
    return name if old is None else moves[old] + name[len(old) :]


class Stored(NamedTuple):
    """One side of a diff: a store, or one of its runs."""

    snapshot: Index
    run_id: str | None

    def definitions(self, names: Iterable[str] | None, rename: Rename) -> Definitions:
        return from_events(self.snapshot, self._writes(names), rename)

    def as_report(self) -> "Saved":
        writes = None if self.run_id is None else self._writes(None)
        return Saved(document(Flow(writes, self.snapshot), "", self.run_id, whole=True))

    def _writes(self, names: Iterable[str] | None) -> list[Event]:
        index = self.snapshot
        return index.writes(names) if self.run_id is None else index.run_events(self.run_id)

    def downstream(self, dataset: str, column: str | None) -> Iterable[ColumnName]:
        index = self.snapshot
        for stop in reach(index, index.last(dataset).content, (column,) if column else ()):
            if stop.current and (column or stop.link.use is Use.ROWS):
                yield stop.dataset, stop.path[0] if stop.path else None


class Saved:
    """One side of a diff: a JSON report."""

    def __init__(self, document: Json) -> None:
        self._document = document

    def definitions(self, names: Iterable[str] | None, rename: Rename) -> Definitions:
        try:
            return from_report(self._document, rename)
        except (LookupError, TypeError, AttributeError) as error:
            raise ArgumentError(f"this is not a spark-lineage report: {error!r}") from None

    def as_report(self) -> "Saved":
        return self

    def downstream(self, dataset: str, column: str | None) -> Iterable[ColumnName]:
        return self._downstream.get((dataset, column and column.lower()), ())

    @cached_property
    def _downstream(self) -> dict[ColumnName, set[ColumnName]]:
        return downstream_in(self._document)
