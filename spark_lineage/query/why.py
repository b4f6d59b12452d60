"""Why a column is what it is: its formulas and call sites, back to the raw data."""

from collections.abc import Iterable, Iterator
from functools import cache
from math import inf
from typing import NamedTuple

from spark_lineage.model import Action, Call, Dataset, Derivation, Event, Input, Path, Source
from spark_lineage.query.names import column_name, find_column
from spark_lineage.query.snapshot import Moment, StoreLike, snapshot
from spark_lineage.store.index import Index
from spark_lineage.walk import bottom_up

_MAX_DEPTH = 32  # of struct fields; views that name one another could nest them for ever


class Reason(NamedTuple):
    distance: int  # in writes: 0 for the one that made the column
    dataset: str
    column: str
    path: Path  # struct fields below the column
    origin: str  # as in a report, or "source" where no recorded job wrote it
    inputs: tuple[str, ...] = ()  # the columns that this write computed it from
    step: str | None = None  # the column that this formula made on the way
    expression: str | None = None  # None if the column was only read or carried
    operation: str = ""
    job: str = ""
    file: str | None = None
    line: int | None = None
    function: str | None = None
    note: str | None = None


def why(name: str, *, store: StoreLike | Index = None, as_of: Moment | None = None) -> list[Reason]:
    """A row for each formula behind a column or struct field, the last first, then its sources."""
    index = snapshot(store, as_of)
    content, (column, *path) = find_column(index, name)
    dataset = Dataset(content.name, content.shown.domain, tuple(content.columns.values()))
    asker = Event("", inf, Action.READ, dataset, sources=(Source(dataset, 0),))
    rows: dict[tuple[object, ...], Reason] = {}
    for row in _reasons(index, asker, Input(0, column, tuple(path))):
        rows.setdefault(row[1:], row)
    return list(rows.values())


def _reasons(index: Index, asker: Event, asked: Input) -> Iterator[Reason]:
    """Nearest first."""
    events = {asker[:2]: asker}
    producers = cache(lambda event, source: index.producers(events[event], source))
    queue = [(0, asker, asked)]
    seen = set()
    for distance, reader, read in queue:
        source, call = reader.sources[read.source]
        writes = producers(reader[:2], read.source)
        makers = [(event, names[read.column]) for event, names in writes if read.column in names]
        row = Reason(distance, index.display_name(source, reader.time), read.column, read.path, "source")
        if not makers:
            yield _placed(row, reader, call)
        for event, written in reversed(makers):
            if (key := (event[:2], written, read.path)) not in seen and len(read.path) < _MAX_DEPTH:
                seen.add(key)
                events[event[:2]] = event
                for derivation in (d for d in event.columns if d.column == written):
                    inputs = _select(derivation.inputs, read.path)
                    queue += [(distance + 1, event, link) for link in inputs]
                    yield from _formulas(index, event, derivation, inputs, row)


def _select(inputs: Iterable[Input], path: Path) -> list[Input]:
    found = list(inputs)
    for field in path:
        found = [narrowed for link in found if (narrowed := link.select(field))]
    return found


def _formulas(
    index: Index, event: Event, derivation: Derivation, inputs: list[Input], row: Reason
) -> list[Reason]:
    shown = {i.source: index.display_name(event.sources[i.source].dataset, event.time) for i in inputs}
    names = dict.fromkeys(column_name(shown[i.source], (i.column, *i.path)) for i in inputs)
    row = row._replace(origin=str(derivation.origin), inputs=tuple(names), note=derivation.note)
    behind = sorted(bottom_up(derivation.steps, lambda at: event.steps[at].parents), reverse=True)
    steps = (event.steps[at] for at in behind)
    found = [_placed(row._replace(step=s.column, expression=s.expression), event, s.call) for s in steps]
    return found or [_placed(row, event, len(event.calls) - 1)]


def _placed(row: Reason, event: Event, at: int) -> Reason:
    call = event.calls[at] if 0 <= at < len(event.calls) else Call("")
    site = call.site._asdict() if call.site else {}
    return row._replace(operation=call.operation, job=event.job, **site)
