"""What changed between two runs, two stores or two JSON reports."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from spark_lineage.query.definitions import (
    NOTHING,
    Cell,
    Definition,
    Definitions,
    from_events,
    from_report,
)
from spark_lineage.query.names import column_name
from spark_lineage.query.reach import reach
from spark_lineage.query.snapshot import StoreLike, snapshot
from spark_lineage.store.base import LineageStore
from spark_lineage.store.file import FileStore
from spark_lineage.store.index import Index, newest
from spark_lineage.store.records import EVERYTHING

Side = LineageStore | Index | dict[str, Any] | str | os.PathLike[str]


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
    sides = [_open(side, index) for side in (before, after)]
    if any(isinstance(side, dict) for side in sides):
        sides = [_Report(side) for side in sides]
    old, new = sides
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
) -> Iterable[Change]:
    if not old or not new:
        was, now = (tuple(d.column for d in side.values() if d.column) for side in (old, new))
        yield Change(
            "removed" if old else "added",
            "dataset",
            dataset,
            None,
            was,
            now,
            (),
            *(old or new)[None].site,
        )
        return
    for key in {**new, **old}:
        a, b = old.get(key, NOTHING), new.get(key, NOTHING)
        if a is NOTHING:
            yield Change("added", "column", dataset, b.column, (), b.sources + b.formulas, (), *b.site)
        elif b is NOTHING:
            yield Change("removed", "column", dataset, a.column, a.sources + a.formulas, (), (), *a.site)
        else:
            for what in ("type", "origin", "sources", "formulas"):
                if (was := getattr(a, what)) != (now := getattr(b, what)):
                    if set(was) != set(now):  # else only their order differs
                        was, now = _without(was, now), _without(now, was)
                    yield Change("changed", what, dataset, b.column, was, now, (), *b.site)


def _without(items: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item for item in items if item not in others)


def _moved(name: str, moves: Mapping[str, str]) -> str:
    old = next((old for old in moves if f"{name}/".startswith(f"{old}/")), None)
    return name if old is None else moves[old] + name[len(old) :]


def _open(side: Side, index: Callable[[], Index]) -> Any:
    """A report's document, or a _Stored."""
    if isinstance(side, dict):
        return side
    if isinstance(side, LineageStore | Index):
        return _Stored(snapshot(side), None)
    if isinstance(side, str) and next(index().tables.events(side), None):
        return _Stored(index(), side)
    where = os.path.expanduser(side)
    if os.path.isfile(where):
        with open(where, "rb") as file:
            try:
                return dict(json.load(file))
            except (ValueError, TypeError) as error:
                raise ValueError(f"{where} is not a JSON report: {error}") from None
    other = FileStore(where)
    if other.folder.exists() and (opened := other.index()).tables.count():
        return _Stored(opened, None)
    raise LookupError(f"{other.folder.name if '://' in where else where!r} is no run, store or report")


class _Stored(NamedTuple):
    snapshot: Index
    run_id: str | None

    def definitions(self, names: Iterable[str] | None, rename: Callable[[str], str]) -> Definitions:
        index = self.snapshot
        if self.run_id is not None:
            return from_events(index, index.run_events(self.run_id), rename)
        live = (write for content in index.contents(names) for write in newest(index.live(content)))
        return from_events(index, (index.tables.event(write.entry) for write in live), rename)

    def downstream(self, dataset: str, column: str | None) -> Iterable[Cell]:
        index = self.snapshot
        object = index.at(dataset)
        if not object.content.exists:
            object = index.history(dataset).restorable(dataset) or object
        for stop in reach(index, object.content, (column,) if column else ()):
            if stop.current and (column or stop.link.subtype == "ROWS"):
                yield stop.dataset, stop.path[0] if stop.path else None


class _Report:
    def __init__(self, side: Any) -> None:
        if not isinstance(side, dict):
            from spark_lineage.output.document import document
            from spark_lineage.output.flow import Flow

            index, run_id = side
            events = index.writes() if run_id is None else index.run_events(run_id)
            side = document(Flow(events, index), "", run_id)
        self._document = side
        self._downstream: dict[Cell, set[Cell]] = {}

    def definitions(self, names: Iterable[str] | None, rename: Callable[[str], str]) -> Definitions:
        try:
            definitions, self._downstream = from_report(self._document, rename)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"this is not a spark-lineage report: {error!r}") from None
        return definitions

    def downstream(self, dataset: str, column: str | None) -> Iterable[Cell]:
        return self._downstream.get((dataset, column and column.lower()), ())


def _differing(old: Any, new: Any) -> set[str] | None:
    """Of two stores, the names that do not have the very same events in both. None for all."""
    if not all(isinstance(side, _Stored) and side.run_id is None for side in (old, new)):
        return None
    a, b = (side.snapshot.tables.fingerprints(side.snapshot.as_of) for side in (old, new))
    names = {name for name, _ in a.items() ^ b.items()}
    if EVERYTHING in names:
        return None
    return {alias for name in names for side in (old, new) for alias in side.snapshot.family(name)}
