"""What changed between two runs, two stores or two JSON reports."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from spark_lineage.errors import ArgumentError
from spark_lineage.index.records import Use
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Event, Origin
from spark_lineage.output.definitions import downstream_in, from_report
from spark_lineage.output.document import Json, document
from spark_lineage.query.answer import Answer, on_masks
from spark_lineage.query.changes import CHANGED, Comparison, Texts
from spark_lineage.query.definitions import Definition, Definitions, Rename, from_events
from spark_lineage.query.flow import Flow
from spark_lineage.query.names import ColumnName, column_name, some
from spark_lineage.query.reach import reach


class Difference(NamedTuple):
    change: str  # added, removed, changed, or "could not tell" of masked literals
    what: str  # dataset, column, type, origin, sources or formulas
    dataset: str
    column: str | None  # None for a whole dataset, or for the conditions on its rows
    before: tuple[str, ...]  # what only the first side has
    after: tuple[str, ...]
    downstream: tuple[str, ...]  # columns, and datasets whose rows are affected
    file: str | None  # the edited line on the second side; for what was removed, on the first
    line: int | None


def differences(
    old: "Stored | Saved", new: "Stored | Saved", paths: Mapping[str, str], checkout: Texts
) -> Answer[Difference]:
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

    def with_downstream(change: Difference, alike: list[str | None]) -> Difference:
        below = {name for column in alike for name in downstream(change.dataset, column)}
        below.update(column_name(change.dataset, (column,)) for column in alike if column)
        itself = column_name(change.dataset, (change.column,) if change.column else ())
        return change._replace(downstream=tuple(sorted(below - {itself})))

    comparison = Comparison(checkout)
    found = [
        with_downstream(change, alike)
        for name in sorted(first.keys() | second.keys())
        for change, alike in _once(_compare(comparison, name, first.get(name, {}), second.get(name, {})))
    ]
    for side in () if found else stored:
        side.snapshot.require_complete("no lineage changed")
    unknown = [
        column_name(name, (one.column,))
        for name, each in second.items()
        for one in each.values()
        if one.column and Origin.UNKNOWN in one.origin
    ]
    doubts = [f"The lineage of {some(unknown, 'and')} is unknown, and was not compared."] * bool(unknown)
    return Answer(
        found,
        [*doubts, *comparison.doubts()],
        on_masks(t for one in found for t in one.before + one.after),
    )


def _compare(
    comparison: Comparison,
    dataset: str,
    old: dict[str | None, Definition],
    new: dict[str | None, Definition],
) -> Iterator[list[Difference]]:
    """The differences of each column."""

    def texts(one: Definition) -> tuple[str, ...]:
        return *(source.text for source in one.sources), *map(comparison.text, one.formulas)

    if not old or not new:
        was, now = (tuple(d.column for d in side.values() if d.column) for side in (old, new))
        place = (old or new)[None].place
        yield [Difference("removed" if old else "added", "dataset", dataset, None, was, now, (), *place)]
        return
    for key in {**new, **old}:
        a, b = old.get(key), new.get(key)
        if a and b:
            yield [
                Difference(
                    one.change, one.what, dataset, b.column, one.before, one.after, (), *one.place
                )
                for one in comparison.changes(a, b)
            ]
        elif a:
            yield [Difference("removed", "column", dataset, a.column, texts(a), (), (), *a.place)]
        elif b:
            yield [Difference("added", "column", dataset, b.column, (), texts(b), (), *b.place)]


def _once(columns: Iterable[list[Difference]]) -> Iterable[tuple[Difference, list[str | None]]]:
    """An edited formula is told once, under its own column, with all the columns that it is part of."""

    def is_elsewhere(changes: list[Difference]) -> bool:
        edits = (text for one in changes if one.what == "formulas" for text in one.after + one.before)
        return any(not text.startswith(f"{changes[0].column} = ") for text in edits)

    told: dict[Difference, tuple[Difference, list[str | None]]] = {}
    listed = list(columns)
    for changes in sorted(listed, key=is_elsewhere):
        edits = [one._replace(column=None) for one in changes if one.what == "formulas"]
        follows = any(one.change == CHANGED for one in edits) and all(one in told for one in edits)
        for one in changes:
            if one.what == "type" or one.what == "formulas" or not follows:
                key = one._replace(column=None) if one.what == "formulas" else one
                told.setdefault(key, (one, []))[1].append(one.column)
    order = {one: at for at, one in enumerate(one for changes in listed for one in changes)}
    return sorted(told.values(), key=lambda pair: order[pair[0]])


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
