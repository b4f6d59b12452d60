"""An event as the backward walk sees it: each source is one dataset, and has its writer's column names.

A read of a folder becomes a source for each dataset in it. A read by position is renamed, a read as
text is opaque, and what comes from a version that we do not know is unknown.
"""

from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from spark_lineage.index.layouts import Meeting
from spark_lineage.index.reads import Read
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Column, Dataset, Derivation, Event, Input, Origin, Source


class Met(NamedTuple):
    """What one source of a resolved event found."""

    reads: list[Read]  # of the parts of one dataset
    meeting: Meeting | None = None  # of those of their writes that it stands for

    def has(self, column: str) -> bool:
        return bool(self.meeting) or any(read.has(column) for read in self.reads)

    @property
    def is_plain(self) -> bool:
        """Whether the event already says all there is to say."""
        first, meeting = self.reads[0], self.meeting
        return not (first.is_below or first.doubt or (meeting and (meeting.renamed or meeting.opaque)))


def resolved(index: Index, event: Event, time: float) -> tuple[Event, list[Met]]:
    """`time` is when it reads. Each source keeps its number, and any further ones come after them."""
    found = [_met(index, source.dataset, time, event) for source in event.sources]
    if event.time == inf or all(len(each) == 1 and each[0].is_plain for each in found):
        return event, [each[0] for each in found]
    places = [(at, each[0]) for at, each in enumerate(found)]
    places += [(at, met) for at, each in enumerate(found) for met in each[1:]]
    numbers: list[list[tuple[int, Met]]] = [[] for _ in found]
    for number, (at, met) in enumerate(places):
        numbers[at].append((number, met))

    def inputs(given: Iterable[Input]) -> Iterator[Input]:
        for input in given:
            # A column that none of them has comes from a folder's name.
            each = [one for one in numbers[input.source] if one[1].has(input.column)]
            for number, met in each or numbers[input.source][:1]:
                ways = met.meeting.ways(input) if met.meeting else [input]
                yield from (way._replace(source=number) for way in ways if not met.reads[0].doubt)

    def derivation(made: Derivation) -> Derivation:
        gaps = [gap for input in made.inputs for met in found[input.source] for gap in _gaps(met, input)]
        origin = Origin.of([made.origin, *(origin for origin, _ in gaps)])
        note = made.note if origin is made.origin else next(why for one, why in gaps if one is origin)
        return made._replace(origin=origin, inputs=tuple(dict.fromkeys(inputs(made.inputs))), note=note)

    sources = (_source(event.sources[at], met, found[at]) for at, met in places)
    return event._replace(
        sources=tuple(sources),
        columns=tuple(map(derivation, event.columns)),
        rows=tuple(map(derivation, event.rows)),
        keys=tuple(inputs(event.keys)),
    ), [met for _, met in places]


def _met(index: Index, dataset: Dataset, time: float, event: Event) -> list[Met]:
    reads = [read for read in index.reads_of(dataset, time, event.run_id) if read.is_source]
    if event.time == inf:  # It stands for someone who asks about the dataset, by its own names.
        return [Met([read._replace(dataset=Dataset(dataset.name, dataset.domain)) for read in reads])]
    groups: dict[tuple[str, Meeting | None], list[Read]] = {}
    for read in reads:
        for meeting in read.meetings():
            groups.setdefault((read.content.name, meeting), []).append(read)
    # The folder itself adds nothing if it is an empty part of the dataset in it.
    return [
        Met(each, meeting)
        for (name, meeting), each in groups.items()
        if meeting
        or any(r.content.has_rows(r.time) for r in each)
        or sum(n == name for n, _ in groups) == 1
    ]


def _gaps(met: Met, input: Input) -> Iterator[tuple[Origin, str]]:
    if doubt := met.reads[0].doubt:
        yield Origin.UNKNOWN, doubt
    elif met.meeting and input.column in met.meeting.opaque:
        yield Origin.OPAQUE, met.meeting.note


def _source(source: Source, met: Met, beside: list[Met]) -> Source:
    dataset, first = source.dataset, met.reads[0]
    if first.is_below:
        dataset = Dataset(
            first.object.name, first.object.domain, dataset.columns, first.object.location or None
        )

    def is_here(column: Column) -> bool:
        return met.has(column.name) or (met is beside[0] and not any(m.has(column.name) for m in beside))

    columns: dict[str, Column] = {}
    for column in filter(is_here, dataset.columns):
        for way in met.meeting.ways(Input(0, column.name)) if met.meeting else [Input(0, column.name)]:
            written = first.content.columns.get(first.content.key(way.column)) if met.meeting else None
            columns[way.column] = (written or column)._replace(name=way.column)
    return source._replace(dataset=dataset._replace(columns=tuple(columns.values())))
