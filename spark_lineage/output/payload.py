"""The indexed tables that the viewer reads (`templates/viewer/data.js`), and derives traces from."""

from functools import cache
from typing import Any

from spark_lineage.model import (
    CallSite,
    Column,
    Derivation,
    Event,
    Input,
    Kind,
    Origin,
    Shape,
    Statement,
    Subtype,
)
from spark_lineage.output.numbering import Numbering
from spark_lineage.query.flow import Flow, LinkedWrite

Row = list[Any]

# The commonest value of each comes first: as a zero at the end of a row, it is left out.
_ORIGINS = sorted(Origin, key=lambda origin: origin is not Origin.COLUMNS)
_SUBTYPES = list(Subtype)
_SHAPES = list(Shape)


class Payload:
    def __init__(self, flow: Flow) -> None:
        self.numbering = Numbering()
        self._index = flow.index
        self._statements: dict[Statement, int] = {}
        self._sites: dict[tuple[int, int, str], int] = {}
        self._numbers = _number_alike(flow.writes)
        self._targets = {self._numbers[write] for write in flow.targets}
        live = cache(lambda name: {w.entry.order for w in flow.index.live(flow.index.at(name).content)})
        self._holding = {
            self._numbers[w] for w in flow.writes if (w.event.time, w.event.id) in live(w.target.name)
        }
        newest = sorted(flow.writes, key=lambda write: (self._numbers[write], write.event.time))
        self._writes = list({self._numbers[write]: write for write in newest}.values())
        # A column that was renamed after it was written is shown once, under the name it is read by.
        self._renamed = {
            (self._numbers[producer], written): read
            for write in self._writes
            for producers in write.all_producers()
            for producer, names in producers.items()
            for read, written in names.items()
            if read != written
        }
        self._number_datasets()

    def tables(self) -> dict[str, Any]:
        writes = [self._write(write) for write in self._writes]
        datasets = [
            [dataset.name, title, dataset.domain, dataset.location, list(map(_column, numbered.columns))]
            for numbered, title in zip(self.numbering.values(), self.numbering.titles(), strict=True)
            for dataset in [numbered.dataset]
        ]
        return {
            "origins": _ORIGINS,
            "subtypes": _SUBTYPES,
            "shapes": _SHAPES,
            "datasets": datasets,
            "dropped": [e.at for name, e in self.numbering.items() if self._is_dropped(name)],
            "writes": writes,
            "sites": list(self._sites),
            "statements": [(each.file, each.line, each.text) for each in self._statements],
        }

    def _number_datasets(self) -> None:
        for write in self._writes:
            for dataset in (*write.sources, write.target):
                self.numbering.numbered(dataset)
        for write in sorted(self._writes, key=lambda write: -write.event.time):
            schema = {column.name: column for column in write.target.columns}
            if len(write.target.columns) == len(write.columns) > len(schema):  # a name is repeated
                schema = dict(zip(write.columns, write.target.columns, strict=True))
            columns = (column._replace(name=self._shown(write, key)) for key, column in schema.items())
            self.numbering[write.target.name].add(columns)
        for write in self._writes:
            for dataset in write.sources:
                self.numbering[dataset.name].add(dataset.columns)

    def _is_dropped(self, name: str) -> bool:
        index = self._index
        return bool(index.last(name).dropped)

    def _shown(self, write: LinkedWrite, key: str) -> str:
        return self._renamed.get((self._numbers[write], key), key)

    def _write(self, write: LinkedWrite) -> dict[str, Any]:
        event, target = write.event, self.numbering[write.target.name]
        return {
            "dataset": target.at,
            "isTarget": self._numbers[write] in self._targets,
            "holds": self._numbers[write] in self._holding,
            "id": event.id,
            "job": event.job,
            "run": event.run_id,
            "time": round(event.time, 3),
            "kind": event.kind,
            "calls": self._calls(event) or [["", -1]],
            "steps": [_trimmed([s.call, s.column, s.expression, s.parents], 3) for s in event.steps],
            "reads": [self._read(write, at) for at in range(len(write.sources))],
            "columns": [
                self._derivation(write, target.column(self._shown(write, key)), derivation)
                for key, derivation in write.columns.items()
            ],
            "rows": [self._derivation(write, -1, condition) for condition in event.rows],
            "keys": [self._input(write, link) for link in event.keys],
        }

    def _calls(self, event: Event) -> list[Row]:
        quoted = {
            (statement.file, statement.line + at): statement
            for statement in event.statements
            for at in range(statement.text.count("\n") + 1)
        }
        return [
            _trimmed([call.operation, self._site(call.site, quoted), call.parents, call.args], 2)
            for call in event.calls
        ]

    def _read(self, write: LinkedWrite, at: int) -> Row:
        """The dataset, the call, the producers, and two flags.

        Each producer comes with the columns that it wrote and that are no longer those read. The first
        flag says that the object that was read has been replaced. The second says that it had been
        renamed before that, so the job does not read what has replaced it.
        """
        numbered = self.numbering[write.sources[at].name]
        read = {column.name for column in write.sources[at].columns}
        producers = [
            [self._numbers[producer], [numbered.column(name) for name in gone]]
            for producer, names in write.producers(at).items()
            for gone in [sorted((read & producer.columns.keys()) - names.keys())]
        ]
        source, now = write.event.sources[at], self._index.at(numbered.dataset.name)
        then = self._index.at(source.dataset.name, write.event.time, write.event.run_id)
        replaced = (
            then.known
            and now.known
            and then.content is not now.content
            and then.name == then.content.name
        )
        is_view = write.event.kind is Kind.CREATE_VIEW
        moved = replaced and self._index.at(source.dataset.name).content is not now.content
        return [numbered.at, source.call, producers, int(replaced and not is_view), int(moved)]

    def _derivation(self, write: LinkedWrite, column: int, derivation: Derivation) -> Row:
        inputs = [self._input(write, link) for link in derivation.inputs]
        origin = _ORIGINS.index(derivation.origin)
        return _trimmed([column, inputs, derivation.steps, origin, derivation.note], 1)

    def _input(self, write: LinkedWrite, link: Input) -> Row:
        makers = write.makers(link.source, link.column) if self._renamed else None
        name = self._shown(*makers[-1]) if makers else link.column
        column = self.numbering[write.sources[link.source].name].column(name)
        subtype, shape = _SUBTYPES.index(link.subtype), _SHAPES.index(link.shape)
        row = [link.source, column, subtype, int(link.masking), link.path, link.into, shape]
        return _trimmed(row, 2)

    def _site(self, site: CallSite | None, quoted: dict[tuple[str, int], Statement]) -> int:
        if site is None:
            return -1
        statement = quoted.get((site.file, site.line)) or Statement(site.file, site.line, "")
        number = self._statements.setdefault(statement, len(self._statements))
        return self._sites.setdefault((number, site.line, site.function), len(self._sites))


def _number_alike(writes: list[LinkedWrite]) -> dict[LinkedWrite, int]:
    """One number for all runs of the same code over the same history."""
    numbers: dict[LinkedWrite, int] = {}
    patterns: dict[object, int] = {}
    for write in writes:
        history = tuple(
            frozenset(numbers[earlier] for earlier in found) for found in write.all_producers()
        )
        event = write.event.without_stamp()._replace(target=write.target)
        numbers[write] = patterns.setdefault((event, history), len(patterns))
    return numbers


def _column(column: Column) -> Row:
    return _trimmed([column.name, column.type, [_column(field) for field in column.fields]], 1)


def _trimmed(row: Row, least: int) -> Row:
    while len(row) > least and not row[-1]:
        row.pop()
    return row
