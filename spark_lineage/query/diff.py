"""What changed between two runs, two stores or two JSON reports."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from spark_lineage.model import Event
from spark_lineage.output.document import Json, document
from spark_lineage.output.flow import Flow
from spark_lineage.query.definitions import (
    Cell,
    Definition,
    Definitions,
    Rename,
    downstream_in,
    from_events,
    from_report,
)
from spark_lineage.query.names import column_name
from spark_lineage.query.reach import reach
from spark_lineage.query.snapshot import StoreLike, snapshot
from spark_lineage.store.base import LineageStore
from spark_lineage.store.file import FileStore
from spark_lineage.store.index import Index
from spark_lineage.store.records import EVERYTHING

Side = LineageStore | Index | Json | str | os.PathLike[str]


class Change(NamedTuple):
    change: str  # added, removed or changed
    what: str  # dataset, column, type, origin, sources or formulas
    dataset: str
    column: str | None  # None for a whole dataset, or for the conditions on its rows
    before: tuple[str, ...]  # what only the first side has
    after: tuple[str, ...]
    downstream: tuple[str, ...]  # columns, and datasets whose rows are affected
    file: str | None  # where the second side defines it, else the first
    line: int | None


def diff(
    before: Side, after: Side, *, store: StoreLike | Index = None, paths: Mapping[str, str] | None = None
) -> list[Change]:
    """Each side is a run id of `store`, a store (or its folder or URL), or a report (or its file).

    `paths` maps folders of the first side to those that stand for them in the second.
    """
    index = cache(lambda: snapshot(store))
    old, new = _open(before, index), _open(after, index)
    if type(old) is not type(new):
        old, new = old.as_report(), new.as_report()
    moves = {a.rstrip("/"): b.rstrip("/") for a, b in (paths or {}).items()}
    names = None if moves else _differing(old, new)
    first, second = old.definitions(names, lambda name: _moved(name, moves)), new.definitions(names, str)
    back = {b: a for a, b in moves.items()}

    @cache
    def downstream(dataset: str, column: str | None) -> tuple[str, ...]:
        earlier = {(_moved(d, moves), c) for d, c in old.downstream(_moved(dataset, back), column)}
        found = (earlier | set(new.downstream(dataset, column))) - {(dataset, column)}
        return tuple(sorted(column_name(d, (c,) if c else ()) for d, c in found))

    return [
        change._replace(downstream=downstream(dataset, change.column))
        for dataset in sorted(first.keys() | second.keys())
        for change in _compare(dataset, first.get(dataset, {}), second.get(dataset, {}))
    ]


def _compare(
    dataset: str, old: dict[str | None, Definition], new: dict[str | None, Definition]
) -> Iterator[Change]:
    if not old or not new:
        was, now = (tuple(d.column for d in side.values() if d.column) for side in (old, new))
        site = (old or new)[None].site
        yield Change("removed" if old else "added", "dataset", dataset, None, was, now, (), *site)
        return
    for key in {**new, **old}:
        a, b = old.get(key), new.get(key)
        if a and b:
            yield from _changed(dataset, a, b)
        elif a:
            yield Change("removed", "column", dataset, a.column, a.sources + a.formulas, (), (), *a.site)
        elif b:
            yield Change("added", "column", dataset, b.column, (), b.sources + b.formulas, (), *b.site)


def _changed(dataset: str, old: Definition, new: Definition) -> Iterator[Change]:
    for what in ("type", "origin", "sources", "formulas"):
        if (was := getattr(old, what)) != (now := getattr(new, what)):
            if set(was) != set(now):  # else only their order differs
                was, now = _without(was, set(now)), _without(now, set(was))
            yield Change("changed", what, dataset, new.column, was, now, (), *new.site)


def _without(items: tuple[str, ...], others: set[str]) -> tuple[str, ...]:
    return tuple(item for item in items if item not in others)


def _moved(name: str, moves: Mapping[str, str]) -> str:
    old = next((old for old in moves if f"{name}/".startswith(f"{old}/")), None)
    return name if old is None else moves[old] + name[len(old) :]


def _open(side: Side, index: Callable[[], Index]) -> "_Stored | _Report":
    if isinstance(side, dict):
        return _Report(side)
    if isinstance(side, LineageStore | Index):
        return _Stored(snapshot(side), None)
    if isinstance(side, str) and next(index().tables.events(side), None):
        return _Stored(index(), side)
    where = os.path.expanduser(side)
    if os.path.isfile(where):
        with open(where, "rb") as file:
            try:
                return _Report(dict(json.load(file)))
            except (ValueError, TypeError) as error:
                raise ValueError(f"{where} is not a JSON report: {error}") from None
    other = FileStore(where)
    if other.folder.exists() and (opened := other.index()).tables.count():
        return _Stored(opened, None)
    raise LookupError(f"{other.folder.name if '://' in where else where!r} is no run, store or report")


class _Stored(NamedTuple):
    snapshot: Index
    run_id: str | None

    def definitions(self, names: Iterable[str] | None, rename: Rename) -> Definitions:
        return from_events(self.snapshot, self._writes(names), rename)

    def as_report(self) -> "_Report":
        return _Report(document(Flow(self._writes(None), self.snapshot), "", self.run_id, whole=True))

    def _writes(self, names: Iterable[str] | None) -> list[Event]:
        index = self.snapshot
        return index.writes(names) if self.run_id is None else index.run_events(self.run_id)

    def downstream(self, dataset: str, column: str | None) -> Iterable[Cell]:
        index = self.snapshot
        for stop in reach(index, index.last(dataset).content, (column,) if column else ()):
            if stop.current and (column or stop.link.subtype == "ROWS"):
                yield stop.dataset, stop.path[0] if stop.path else None


class _Report:
    def __init__(self, document: Json) -> None:
        self._document = document

    def definitions(self, names: Iterable[str] | None, rename: Rename) -> Definitions:
        try:
            return from_report(self._document, rename)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"this is not a spark-lineage report: {error!r}") from None

    def as_report(self) -> "_Report":
        return self

    def downstream(self, dataset: str, column: str | None) -> Iterable[Cell]:
        return self._downstream.get((dataset, column and column.lower()), ())

    @cached_property
    def _downstream(self) -> dict[Cell, set[Cell]]:
        return downstream_in(self._document)


def _differing(*sides: _Stored | _Report) -> set[str] | None:
    """Of two stores, the names that do not have the very same events in both. None for all."""
    stores = [side.snapshot for side in sides if isinstance(side, _Stored) and side.run_id is None]
    if len(stores) < len(sides):
        return None
    a, b = (store.tables.fingerprints(store.as_of) for store in stores)
    names = {name for name, _ in a.items() ^ b.items()}
    if EVERYTHING in names:
        return None
    return {alias for name in names for store in stores for alias in store.family(name)}
