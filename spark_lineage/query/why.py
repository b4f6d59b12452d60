"""Why a column is what it is: its formulas and call sites, back through what ran to the raw data."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from spark_lineage.index.snapshot import Index
from spark_lineage.model import CallSite, Column, Derivation, Event, Input, Path
from spark_lineage.query.answer import Answer, on_masks
from spark_lineage.query.branches import parts_of
from spark_lineage.query.flow import LinkedWrite, Walk, asking
from spark_lineage.query.names import column_name, find_column
from spark_lineage.query.sites import callers_of

_MAX_DEPTH = 32  # of struct fields; views that name one another could nest them for ever


class Reason(NamedTuple):
    distance: int  # in writes: 0 for the one that made the column
    dataset: str
    column: str
    path: Path  # struct fields below the column
    origin: str  # as in a report; "source" where no recorded job wrote it; "rows" for a condition
    inputs: tuple[str, ...] = ()  # the columns that this write computed it from
    step: str | None = None  # the column that this formula made on the way
    expression: str | None = None  # None if the column was only read or carried
    operation: str = ""
    job: str = ""
    file: str | None = None
    line: int | None = None
    function: str | None = None
    note: str | None = None
    part: str | None = None  # of its SQL statement: a CTE, a branch of a union, "inside a subquery"
    callers: tuple[str, ...] = ()  # the lines that led to this one, nearest first
    tool: str | None = None  # that reported the job, if we did not track it


def reasons(index: Index, name: str) -> Answer[Reason]:
    """See `spl.why`."""
    content, (column, *path) = find_column(index, name)
    columns = [
        *content.columns.values(),
        *[Column(column)] * (content.key(column) not in content.columns),
    ]
    asker = asking(content, columns)
    rows: dict[Reason, Reason] = {}
    for row in _nearest_first(Walk(index).write(asker), Input(0, column, tuple(path))):
        rows.setdefault(row._replace(distance=0), row)
    return Answer(rows.values(), index.problems, on_masks(row.expression for row in rows))


def _nearest_first(asker: LinkedWrite, asked: Input) -> Iterator[Reason]:
    queue = [(0, asker, asked)]
    seen, filtered = set(), set()
    parts = cache(lambda write: parts_of(write.event))
    for distance, reader, read in queue:
        row = Reason(distance, reader.sources[read.source].name, read.column, read.path, "source")
        makers = reader.makers(read.source, read.column)
        if not makers:
            yield _placed(row, reader.event, reader.event.sources[read.source].call)
        for write, column in reversed(makers):
            if (key := (write, column, read.path, read.shape)) not in seen and len(
                read.path
            ) < _MAX_DEPTH:
                seen.add(key)
                for made in (made for made in write.event.columns if made.column == column):
                    inputs = list(read.through(made.inputs))
                    queue += [(distance + 1, write, link) for link in inputs]
                    yield from _formulas(write, made, inputs, row, parts(write))
                for made in write.event.rows if write not in filtered else ():
                    yield from _formulas(write, made, list(made.inputs), row, parts(write))
                filtered.add(write)


def _formulas(
    write: LinkedWrite, made: Derivation, inputs: list[Input], row: Reason, parts: list[str]
) -> list[Reason]:
    event = write.event
    names = dict.fromkeys(column_name(write.sources[i.source].name, (i.column, *i.path)) for i in inputs)
    row = row._replace(
        origin=str(made.origin) if made.column else "rows", inputs=tuple(names), note=made.note
    )
    found = [
        _placed(row, event, step.call, event.site(step))._replace(
            step=step.column or None, expression=step.expression, part=parts[at] or None
        )
        for at in reversed(event.behind(made.steps))
        for step in [event.steps[at]]
    ]
    return found or [_placed(row, event, -1)] * bool(made.column)


def _placed(row: Reason, event: Event, at: int, site: CallSite | None = None) -> Reason:
    call = event.call(at)
    place = found._asdict() if (found := site or call.site) else {}
    row = row._replace(job=event.job, tool=event.tool or None)
    return row._replace(operation=call.operation, callers=callers_of(call), **place)
