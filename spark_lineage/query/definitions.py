"""What defines each written column, apart from where the code stands: what diff and blame compare."""

import re
from collections.abc import Callable, Iterable, Iterator
from math import nextafter
from typing import NamedTuple

from spark_lineage import dates
from spark_lineage.index.records import lasting
from spark_lineage.index.snapshot import Index
from spark_lineage.model import CallSite, Constant, Derivation, Event, Input, Origin, Path, Step
from spark_lineage.query.flow import LinkedWrite, Walk
from spark_lineage.query.names import ColumnName, column_name
from spark_lineage.walk import bottom_up

Place = tuple[str | None, int | None]
"""A file and a line."""


class Code(NamedTuple):
    """Which code ran."""

    digest: str = ""
    commit: str = ""  # "" also if the tree was dirty, as the commit then does not show what ran

    @classmethod
    def of(cls, event: Event) -> "Code":
        facts = dict(event.checkout)
        return cls(event.code_digest, "" if "dirty" in facts else facts.get("commit", ""))


class Formula(NamedTuple):
    column: str  # that it makes; "" for a condition on rows
    expression: str
    place: Place
    constants: tuple[Constant, ...]
    code: Code

    @classmethod
    def of(cls, step: Step, place: Place, code: Code) -> "Formula":
        return cls(step.column, lasting(step), place, step.constants, code)

    @property
    def text(self) -> str:
        return f"{self.column} = {self.expression}" if self.column else self.expression


class Reading(NamedTuple):
    """A column that is read or, with no column, a dataset."""

    text: str
    dataset: str
    column: str
    place: Place


class Definition(NamedTuple):
    column: str | None  # None for the conditions on rows
    type: tuple[str, ...] = ()
    origin: tuple[str, ...] = ()
    sources: tuple[Reading, ...] = ()
    formulas: tuple[Formula, ...] = ()  # operands first, in an order that moving lines does not change
    place: Place = (None, None)
    chains: tuple[
        tuple[str, ...], ...
    ] = ()  # the texts of its formulas, for each way that it is written


Definitions = dict[str, dict[str | None, Definition]]
"""By dataset, then by lower-case column."""

Rename = Callable[[str], str]


def from_events(index: Index, events: Iterable[Event], rename: Rename = str) -> Definitions:
    """The definitions in some writes. Sources are the nearest, so a change shows where it was made."""
    reader, found = _Reader(index, rename), []
    for event in events:
        if not is_scratch(index, event):
            name = rename(index.display_name(event.target, event.time))
            found += [(name, definition) for definition in reader.definitions(event)]
    return grouped(found)


def is_scratch(index: Index, write: Event) -> bool:
    return index.at(write.target.name, nextafter(write.time, float("inf"))).is_scratch


class _Reader:
    """It passes through scratch tables, as if the whole had been one query."""

    def __init__(self, index: Index, rename: Rename) -> None:
        self._index, self._rename, self._walk = index, rename, Walk(index)

    def definitions(self, event: Event) -> Iterator[Definition]:
        last = self._walk.write(event)
        types = {column.name: (column.type,) for column in event.target.columns}
        place = place_of(event.call(-1).site)
        for write in bottom_up([last], self._scratch_writes):
            kept = (at for at in range(len(write.sources)) if not self._is_scratch(write, at))
            yield Definition(None, sources=tuple(self._reading(write, at) for at in kept), place=place)
            yield from (self._of(write, made, place) for made in write.event.rows)
        for made in last.event.columns:
            yield self._of(last, made, place)._replace(type=types.get(made.column, ()))

    def _is_scratch(self, write: LinkedWrite, source: int) -> bool:
        event = write.event
        return self._index.at(event.sources[source].dataset.name, event.time, event.run_id).is_scratch

    def _scratch_writes(self, write: LinkedWrite) -> Iterator[LinkedWrite]:
        for at in range(len(write.sources)):
            yield from write.producers(at) if self._is_scratch(write, at) else ()

    def _of(self, last: LinkedWrite, made: Derivation, otherwise: Place) -> Definition:
        formulas, origins = self._formulas(last, made), [made.origin]
        place = formulas[-1].place if formulas else otherwise
        queue, sources = [(last, link) for link in made.inputs if not link.possible], []
        for write, link in queue:
            if not self._is_scratch(write, link.source):
                sources.append(self._reading(write, link.source, link))
                continue
            for maker, key in write.makers(link.source, link.column):
                earlier = maker.columns[key]
                formulas = self._formulas(maker, earlier) + formulas
                origins.append(earlier.origin)
                further = ((maker, i) for i in link.through(earlier.inputs) if not i.possible)
                queue += (one for one in further if one not in queue)
        origin = (str(Origin.of(origins)),) if made.column else ()
        return Definition(made.column or None, (), origin, (*sources,), (*formulas,), place)

    def _reading(self, write: LinkedWrite, source: int, link: Input | None = None) -> Reading:
        event = write.event
        dataset, call = event.sources[source]
        name = self._rename(self._index.display_name(dataset, event.time))
        text = source_text(name, *link[1:6]) if link else name
        return Reading(text, name, link.column if link else "", place_of(event.call(call).site))

    def _formulas(self, write: LinkedWrite, made: Derivation) -> list[Formula]:
        event, code = write.event, Code.of(write.event)

        def ordered(steps: Iterable[int]) -> list[int]:
            return sorted(steps, key=lambda at: (event.steps[at].column, event.steps[at].expression))

        behind = bottom_up(ordered(made.steps), lambda at: ordered(event.steps[at].parents))
        found = [Formula.of(s := event.steps[at], place_of(event.site(s)), code) for at in behind]
        for at, source in enumerate(event.sources if found else ()):
            if self._is_scratch(write, at):  # Its name may be new in each run.
                last = dates.fold(source.dataset.name).rpartition(".")[2]
                name = rf"(?i)(\w+\.)*\b{re.escape(last)}(?!\w)"
                found = [f._replace(expression=re.sub(name, "scratch", f.expression)) for f in found]
        return found


def source_text(
    dataset: str, column: str, path: Path, subtype: str, masking: bool, into: Path = ()
) -> str:
    how = [subtype.lower(), *["masked"] * masking, *[f"into {'.'.join(into)}"] * bool(into)]
    return f"{column_name(dataset, (column, *path))} ({', '.join(how)})"


def place_of(site: CallSite | None) -> Place:
    return (site.file, site.line) if site else (None, None)


def grouped(found: list[tuple[str, Definition]]) -> Definitions:
    """One definition for each column, merged from all the writes of it, whatever their order."""
    parts: dict[ColumnName, list[Definition]] = {}
    for dataset, definition in found:
        key = definition.column and definition.column.lower()
        parts.setdefault((dataset, key), []).append(definition)
    merged: Definitions = {}
    for (dataset, key), each in parts.items():
        sources = {source.text: source for d in each for source in d.sources}
        merged.setdefault(dataset, {})[key] = each[-1]._replace(
            type=tuple(sorted({item for d in each for item in d.type})),
            origin=tuple(sorted({item for d in each for item in d.origin})),
            sources=tuple(sources[text] for text in sorted(sources)),
            formulas=tuple(dict.fromkeys(formula for d in each for formula in d.formulas)),
            chains=tuple(sorted({tuple(formula.text for formula in d.formulas) for d in each} - {()})),
        )
    return merged
