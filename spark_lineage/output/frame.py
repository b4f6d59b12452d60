"""What `spl.lineage(df)` returns: a frame's lineage as objects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from spark_lineage.index.snapshot import Indexed
from spark_lineage.model import Event, Origin, Subtype
from spark_lineage.output.budget import Budget
from spark_lineage.output.report import Report
from spark_lineage.output.steps import StepGraph, TraceStep, with_roles
from spark_lineage.output.trace import Role, SourceColumn, Tracer
from spark_lineage.query.flow import Flow


@dataclass(frozen=True, repr=False)
class ColumnLineage:
    name: str
    role: Role
    origin: Origin
    note: str | None
    sources: list[SourceColumn]
    steps: list[TraceStep]

    def __repr__(self) -> str:
        summary = _summary(self.origin, self.note, self.sources)
        return "\n".join([f"{self.name} ({self.role}) <- {summary}", *map(_step_line, self.steps)])


class Lineage(Mapping[str, ColumnLineage]):
    """Maps each column's name, in any letter case, to where it comes from."""

    def __init__(self, frame: Event, store: Indexed) -> None:
        flow = Flow([frame], store.index())
        (self._write,) = flow.targets
        self._tracer, self._graph = Tracer(flow, Budget()), StepGraph(flow)
        self._folded = {key.lower(): key for key in self._write.columns}
        self.name = self._write.name
        self._report = Report(flow, self.name, frame.run_id)

    @property
    def row_sources(self) -> list[SourceColumn]:
        return self._tracer.sources(self._tracer.rows(self._write).inputs)

    @property
    def row_gaps(self) -> list[tuple[Origin, str]]:
        return list(self._tracer.rows(self._write).gaps)

    def __getitem__(self, column: str) -> ColumnLineage:
        write, tracer, graph = self._write, self._tracer, self._graph
        key = column if column in write.columns else self._folded.get(str(column).strip("`").lower())
        if key is None:
            near = get_close_matches(str(column), self) or list(self)[:10]
            raise KeyError(
                f"{self.name} has no column {column!r}; among its columns are {', '.join(near)}"
            )
        found, role, last = tracer.column(write, key), tracer.role(write, key), graph.last(write, key)
        steps = [graph.step(*step) for step in with_roles(graph.behind(last), last, role)]
        return ColumnLineage(key, role, found.origin, found.note, tracer.sources(found.inputs), steps)

    def __iter__(self) -> Iterator[str]:
        return iter(self._write.columns)

    def __len__(self) -> int:
        return len(self._write.columns)

    def __repr__(self) -> str:
        rows = list(map(self._row, self))
        gaps = [f"<{origin}: {note}>" for origin, note in self.row_gaps]
        if shaped_by := [*gaps, *map(_describe, self.row_sources)]:
            rows.append(("(rows)", "", ", ".join(shaped_by)))
        width = max((len(row[0]) for row in rows), default=0)
        return "\n".join([self.name, *(f"  {a:{width}}  {b:11}  <- {c}" for a, b, c in rows)])

    def _row(self, key: str) -> tuple[str, str, str]:
        """A column's name, role and sources. It leaves out the steps, which take far longer to list."""
        found = self._tracer.column(self._write, key)
        summary = _summary(found.origin, found.note, self._tracer.sources(found.inputs))
        return key, self._tracer.role(self._write, key).value, summary

    def _repr_html_(self) -> str:
        return self._report._repr_html_()


def _summary(origin: Origin, note: str | None, sources: list[SourceColumn]) -> str:
    cause = f"{origin}: {note}" if note else origin.replace("_", " ")
    marks = [] if origin is Origin.COLUMNS else [f"<{cause}>"]
    return ", ".join([*marks, *map(_describe, sources)])


def _step_line(step: TraceStep) -> str:
    what = f"{step.dataset} [{step.job}]" if step.dataset else f"{step.column} = {step.expression}"
    where = f" at {step.site.file}:{step.site.line}" if step.site else ""
    return f"    {what}  ({step.operation}{where})"


def _describe(source: SourceColumn) -> str:
    plain = source.subtype in (Subtype.IDENTITY, Subtype.TRANSFORMATION)
    marks = [source.subtype.lower()] * (not plain) + ["masked"] * source.masking
    return f"{source} ({', '.join(marks)})" if marks else str(source)
