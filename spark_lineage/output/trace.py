"""Follows written columns back to their original sources, through the writes in between."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from spark_lineage.model import CallSite, Column, Dataset, Derivation, Input, Origin, Path, Subtype
from spark_lineage.output.flow import Flow, Write
from spark_lineage.walk import bottom_up

Cell = tuple[Write, str]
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
    note: str | None
    inputs: tuple[Input, ...]  # their `source` counts in `Tracer.roots`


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


@dataclass(frozen=True)
class TraceStep:
    """A formula or, if it has a `dataset`, the write or the read by which a column crossed that."""

    operation: str
    args: tuple[str, ...]
    site: CallSite | None
    role: Role
    column: str
    expression: str
    job: str
    dataset: str | None = None


class Tracer:
    def __init__(self, flow: Flow) -> None:
        self.roots: list[Root] = []
        self._order = {write: at for at, write in enumerate(flow.writes)}
        self._root_at: dict[tuple[str, str | None], int] = {}
        self._resolved: dict[Cell, Resolved] = {}
        self._rows: dict[Write, set[Input]] = {}
        self._labels: dict[str, str] = {}
        self._schemas: dict[str, dict[str, Column]] = {}  # Each read may declare other columns.
        for dataset in (dataset for write in flow.writes for dataset in write.sources):
            self._schemas.setdefault(dataset.name, {}).update((c.name, c) for c in dataset.columns)
            if dataset.label:
                self._labels.setdefault(dataset.name, dataset.label)

    def column(self, write: Write, key: str) -> Resolved:
        self._resolve([(write, key)])
        return self._resolved[write, key]

    def role(self, write: Write, key: str) -> Role:
        origin, _, inputs = self.column(write, key)
        if origin is not Origin.COLUMNS or not inputs:
            return Role.CREATED
        name = write.columns[key].column.lower()
        if all(link.column_subtype is Subtype.IDENTITY for link in inputs):
            same = all(link.column.lower() == name and not link.path for link in inputs)
            return Role.PASSTHROUGH if same else Role.MODIFIED
        return Role.MODIFIED if any(link.column.lower() == name for link in inputs) else Role.CREATED

    def sources(self, write: Write, key: str) -> list[SourceColumn]:
        return self._merge(self.column(write, key).inputs)

    def row_sources(self, write: Write) -> list[SourceColumn]:
        """What filtered, joined, grouped or sorted the rows, here or in a write that this one read."""
        for each in bottom_up([write], lambda w: () if w in self._rows else w.earlier()):
            if each not in self._rows:
                found = {link for earlier in each.earlier() for link in self._rows[earlier]}
                for condition in each.event.rows:
                    self._resolve(_cells_read(each, condition))
                    found.update(self._compose(each, condition).inputs)
                self._rows[each] = found
        return self._merge(self._rows[write])

    def roots_of(self, write: Write) -> list[int]:
        """Every original dataset behind a write, also one that gave it only rows."""
        found: dict[int, None] = {}
        for each in bottom_up([write], Write.earlier):
            for at, producers in enumerate(each.producers):
                if not producers:
                    found[self._root(each, at)] = None
        return list(found)

    def steps(self, write: Write, key: str) -> list[TraceStep]:
        """Oldest first. Calls that only carried the column are no steps."""
        keys: dict[Write, list[str]] = {}
        for each, column in bottom_up([(write, key)], _cells_before):
            keys.setdefault(each, []).append(column)
        steps: list[TraceStep] = []
        for each in sorted(keys, key=self._order.__getitem__):
            role = self.role(write, key) if each is write else Role.INTERMEDIATE
            steps += _reads(each, keys[each])
            steps += _formulas(each, (each.columns[column] for column in keys[each]), role)
            if each is not write:
                steps += (_crossing(each, -1, each.target, column) for column in keys[each])
        return steps

    def _resolve(self, cells: Iterable[Cell]) -> None:
        for cell in bottom_up(cells, lambda cell: () if cell in self._resolved else _cells_before(cell)):
            if cell not in self._resolved:
                self._resolved[cell] = self._compose(cell[0], cell[0].columns[cell[1]])

    def _compose(self, write: Write, derivation: Derivation) -> Resolved:
        inputs: dict[Input, None] = {}
        plain = derivation.origin is Origin.COLUMNS and derivation.inputs
        causes = [] if plain else [(derivation.origin, derivation.note)]
        for link in derivation.inputs:
            makers = write.makers(link.source, link.column)
            if not makers:
                inputs[link._replace(source=self._root(write, link.source))] = None
            for cell in makers:
                earlier = self._resolved[cell]
                inputs.update(dict.fromkeys(link.through(earlier.inputs)))
                if earlier.origin is not Origin.COLUMNS:
                    causes.append((earlier.origin, earlier.note))
        if inputs and plain:
            causes.append((Origin.COLUMNS, derivation.note))
        origin = Origin.of(origin for origin, _ in causes)
        notes = dict.fromkeys(note for cause, note in causes if cause is origin and note)
        return Resolved(origin, "; ".join(notes) or None, tuple(inputs))

    def _root(self, write: Write, at: int) -> int:
        dataset, call = write.sources[at], write.event.sources[at].call
        key = dataset.name, dataset.label or self._labels.get(dataset.name)
        if key not in self._root_at:
            self._root_at[key] = len(self.roots)
            whole = dataset._replace(label=key[1], columns=tuple(self._schemas[dataset.name].values()))
            self.roots.append(Root(whole, write.call(call).site))
        return self._root_at[key]

    def _merge(self, inputs: Iterable[Input]) -> list[SourceColumn]:
        masked: dict[tuple[int, str, Path, Subtype], bool] = {}
        for link in inputs:
            key = (*link[:3], link.column_subtype)
            masked[key] = masked.get(key, True) and link.masking
        found = [
            SourceColumn(root.name, root.dataset.name, column, path, kind.type, kind, masking, at)
            for (at, column, path, kind), masking in masked.items()
            for root in [self.roots[at]]
        ]
        return sorted(found, key=lambda s: (s.type, s.name, s.dataset, s.column, s.path, s.subtype))


def row_steps(write: Write) -> list[TraceStep]:
    """A write's own filters, joins, groupings and sorts, with the formulas that they use."""
    return list(_formulas(write, write.event.rows, Role.INTERMEDIATE))


def row_gaps(write: Write) -> list[tuple[Origin, str | None]]:
    """The opaque and unknown steps that shaped its rows, here or in an earlier write."""
    conditions = (made for each in bottom_up([write], Write.earlier) for made in each.event.rows)
    return list(dict.fromkeys((made.origin, made.note) for made in conditions if made.note))


def _cells_read(write: Write, derivation: Derivation) -> Iterator[Cell]:
    return (cell for link in derivation.inputs for cell in write.makers(link.source, link.column))


def _cells_before(cell: Cell) -> Iterator[Cell]:
    return _cells_read(cell[0], cell[0].columns[cell[1]])


def _crossing(write: Write, call: int, dataset: Dataset, column: str) -> TraceStep:
    operation, args, site, _ = write.call(call)
    return TraceStep(
        operation, args, site, Role.PASSTHROUGH, column, column, write.event.job, dataset.name
    )


def _reads(write: Write, keys: list[str]) -> Iterator[TraceStep]:
    read = dict.fromkeys(link[:2] for key in keys for link in write.columns[key].inputs)
    for source, column in read:
        if write.makers(source, column):
            yield _crossing(write, write.event.sources[source].call, write.sources[source], column)


def _formulas(write: Write, derivations: Iterable[Derivation], role: Role) -> Iterator[TraceStep]:
    event = write.event
    last = {step for derivation in derivations for step in derivation.steps}
    for at in sorted(bottom_up(last, lambda step: event.steps[step].parents)):
        call, column, expression, _ = event.steps[at]
        operation, args, site, _ = write.call(call)
        part = role if at in last else Role.INTERMEDIATE
        yield TraceStep(operation, args, site, part, column, expression, event.job)
