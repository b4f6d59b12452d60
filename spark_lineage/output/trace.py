"""Follows written columns back to their original sources, through the writes in between."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from itertools import chain
from typing import NamedTuple

from spark_lineage.model import CallSite, Column, Dataset, Derivation, Input, Origin, Path, Subtype
from spark_lineage.output.budget import Budget
from spark_lineage.query.flow import Flow, LinkedWrite
from spark_lineage.walk import bottom_up

CUT = "the report has too many sources to list them all: ask spl.why or spl.get_lineage"

WrittenColumn = tuple[LinkedWrite, str]
"""One column of one write."""


class Role(StrEnum):
    CREATED = "created"
    MODIFIED = "modified"
    PASSTHROUGH = "passthrough"
    INTERMEDIATE = "intermediate"  # of steps only


class Root(NamedTuple):
    """A dataset where traces end."""

    dataset: Dataset
    site: CallSite | None

    @property
    def name(self) -> str:
        return self.dataset.label or self.dataset.name


class Resolved(NamedTuple):
    origin: Origin
    notes: tuple[str, ...]
    inputs: tuple[Input, ...]  # their `source` counts in `Tracer.roots`

    @property
    def note(self) -> str | None:
        return "; ".join(self.notes) or None


class RowOrigins(NamedTuple):
    """What lies behind the rows of a write, in it or in a write that it read."""

    roots: tuple[int, ...]  # every original dataset
    inputs: tuple[Input, ...]  # of filters, joins, groupings and sorts
    gaps: tuple[tuple[Origin, str], ...]  # the opaque and unknown ones, with their causes


@dataclass(frozen=True)
class SourceColumn:
    name: str  # the label given to `track_df`, else the dataset's name
    dataset: str
    column: str
    path: Path
    type: str
    subtype: Subtype
    masking: bool
    root: int = field(repr=False, compare=False)

    def __str__(self) -> str:
        return ".".join((self.name, self.column, *self.path))


class Tracer:
    """Finds original sources. What `budget` refuses is unknown, with the note CUT."""

    def __init__(self, flow: Flow, budget: Budget) -> None:
        self.roots: list[Root] = []
        self._budget = budget
        self._root_at: dict[tuple[str, str | None], int] = {}
        self._resolved: dict[WrittenColumn, Resolved] = {}
        self._rows: dict[LinkedWrite, RowOrigins] = {}
        self._labels: dict[str, str] = {}
        self._schemas: dict[str, dict[str, Column]] = {}  # Each read may declare other columns.
        for dataset in (dataset for write in flow.writes for dataset in write.sources):
            self._schemas.setdefault(dataset.name, {}).update((c.name, c) for c in dataset.columns)
            if dataset.label:
                self._labels.setdefault(dataset.name, dataset.label)
        # The same few inputs pass through every write below them.
        self._through = cache(lambda how: cache(lambda earlier: tuple(how.through([earlier]))))
        self._described = cache(self._describe)

    def column(self, write: LinkedWrite, key: str) -> Resolved:
        if (write, key) not in self._resolved:
            self._resolve([(write, key)])
        return self._resolved[write, key]

    def role(self, write: LinkedWrite, key: str) -> Role:
        found = self.column(write, key)
        if found.origin is not Origin.COLUMNS or not (inputs := found.inputs):
            return Role.CREATED
        name = write.columns[key].column.lower()
        if all(link.column_subtype is Subtype.IDENTITY for link in inputs):
            same = all(link.column.lower() == name and not link.path for link in inputs)
            return Role.PASSTHROUGH if same else Role.MODIFIED
        return Role.MODIFIED if any(link.column.lower() == name for link in inputs) else Role.CREATED

    def rows(self, write: LinkedWrite) -> RowOrigins:
        for each in bottom_up([write], lambda w: () if w in self._rows else w.earlier()):
            if each not in self._rows:
                self._rows[each] = self._with_earlier_rows(each, self._own_rows(each))
        return self._rows[write]

    def sources(self, inputs: Iterable[Input]) -> list[SourceColumn]:
        """The inputs as sources: one for each column, path and subtype, masked if every way is."""
        found: dict[tuple[str | Path, ...], SourceColumn] = {}
        for order, source in map(self._described, inputs):
            if order not in found or not source.masking:
                found[order] = source
        return [found[order] for order in sorted(found)]

    def _describe(self, link: Input) -> tuple[tuple[str | Path, ...], SourceColumn]:
        root, subtype = self.roots[link.source], link.column_subtype
        place = root.name, root.dataset.name, link.column, link.path
        source = SourceColumn(*place, subtype.type, subtype, link.masking, link.source)
        return (source.type, *place, subtype), source

    def _own_rows(self, write: LinkedWrite) -> RowOrigins:
        roots = tuple(
            self._root(write, at) for at, found in enumerate(write.all_producers()) if not found
        )
        self._resolve(cell for made in write.event.rows for cell in _columns_read(write, made))
        conditions = [self._compose(write, made) for made in write.event.rows]
        inputs = tuple(link for each in conditions for link in each.inputs)
        return RowOrigins(roots, inputs, tuple((c.origin, note) for c in conditions for note in c.notes))

    def _with_earlier_rows(self, write: LinkedWrite, own: RowOrigins) -> RowOrigins:
        every = [*(self._rows[earlier] for earlier in write.earlier()), own]
        roots = self._budget.fit((at for rows in every for at in rows.roots), len(own.roots))
        inputs = self._budget.fit((link for rows in every for link in rows.inputs), len(own.inputs))
        gaps = self._budget.fit((gap for rows in every for gap in rows.gaps), len(own.gaps))
        if roots is None or inputs is None or gaps is None:
            return own._replace(gaps=tuple(dict.fromkeys([*own.gaps, (Origin.UNKNOWN, CUT)])))
        return RowOrigins(roots, inputs, gaps)

    def _resolve(self, cells: Iterable[WrittenColumn]) -> None:
        for write, key in bottom_up(cells, lambda c: () if c in self._resolved else _columns_before(*c)):
            if (write, key) not in self._resolved:
                self._resolved[write, key] = self._compose(write, write.columns[key])

    def _compose(self, write: LinkedWrite, made: Derivation) -> Resolved:
        inputs = self._budget.fit(self._original_inputs(write, made), len(made.inputs))
        causes = [self._resolved[cell] for cell in _columns_read(write, made)]
        causes = [cause for cause in causes if cause.origin is not Origin.COLUMNS]
        # A column that only reads constants is a constant.
        if inputs or not made.inputs or made.origin is not Origin.COLUMNS:
            causes.insert(0, Resolved(made.origin, (made.note,) if made.note else (), ()))
        origin = Origin.of(cause.origin for cause in causes)
        notes = self._budget.fit(note for c in causes if c.origin is origin for note in c.notes)
        if inputs is None or notes is None:
            return Resolved(Origin.UNKNOWN, (CUT,), inputs or ())
        return Resolved(origin, notes, inputs)

    def _original_inputs(self, write: LinkedWrite, made: Derivation) -> Iterator[Input]:
        for link in made.inputs:
            makers = write.makers(link.source, link.column)
            if not makers:
                yield link._replace(source=self._root(write, link.source))
            for cell in makers:
                through = self._through(link._replace(source=0, column=""))
                yield from chain.from_iterable(map(through, self._resolved[cell].inputs))

    def _root(self, write: LinkedWrite, at: int) -> int:
        dataset, call = write.sources[at], write.event.sources[at].call
        key = dataset.name, dataset.label or self._labels.get(dataset.name)
        if key not in self._root_at:
            self._root_at[key] = len(self.roots)
            whole = dataset._replace(label=key[1], columns=tuple(self._schemas[dataset.name].values()))
            self.roots.append(Root(whole, write.event.call(call).site))
        return self._root_at[key]


def _columns_read(write: LinkedWrite, derivation: Derivation) -> Iterator[WrittenColumn]:
    return (cell for link in derivation.inputs for cell in write.makers(link.source, link.column))


def _columns_before(write: LinkedWrite, key: str) -> Iterator[WrittenColumn]:
    return _columns_read(write, write.columns[key])
