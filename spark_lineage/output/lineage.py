"""What `spl.lineage(df)` returns: a frame's lineage as objects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from spark_lineage.model import Event, Origin, Subtype
from spark_lineage.output.flow import Flow
from spark_lineage.output.report import Report
from spark_lineage.output.trace import Role, SourceColumn, Tracer, TraceStep, row_gaps
from spark_lineage.store.base import LineageStore


@dataclass(frozen=True, repr=False)
class ColumnLineage:
    name: str
    role: Role
    origin: Origin
    note: str | None
    sources: list[SourceColumn]
    steps: list[TraceStep]

    def __repr__(self) -> str:
        lines = [f"{self.name} ({self.role}) <- {self._summary()}"]
        for step in self.steps:
            what = (
                f"{step.dataset} [{step.job}]" if step.dataset else f"{step.column} = {step.expression}"
            )
            where = f" at {step.site.file}:{step.site.line}" if step.site else ""
            lines.append(f"    {what}  ({step.operation}{where})")
        return "\n".join(lines)

    def _summary(self) -> str:
        cause = f"{self.origin}: {self.note}" if self.note else self.origin.replace("_", " ")
        marks = [] if self.origin is Origin.COLUMNS else [f"<{cause}>"]
        return ", ".join(marks + [_describe(source) for source in self.sources])


class Lineage(Mapping[str, ColumnLineage]):
    """Maps each column's name, in any letter case, to where it comes from."""

    def __init__(self, frame: Event, store: LineageStore) -> None:
        flow = Flow([frame], store.index())
        (self._write,) = flow.targets
        self._tracer = Tracer(flow)
        self._folded = {key.lower(): key for key in self._write.columns}
        self.name = self._write.name
        self._report = Report(flow, self.name, frame.run_id)

    @property
    def row_sources(self) -> list[SourceColumn]:
        return self._tracer.row_sources(self._write)

    @property
    def row_gaps(self) -> list[tuple[Origin, str | None]]:
        return row_gaps(self._write)

    def __getitem__(self, column: str) -> ColumnLineage:
        write, tracer = self._write, self._tracer
        key = column if column in write.columns else self._folded.get(str(column).strip("`").lower())
        if key is None:
            near = get_close_matches(str(column), self) or list(self)[:10]
            raise KeyError(f"{self.name} has no column {column!r}; it has {', '.join(near)}")
        origin, note, _ = tracer.column(write, key)
        sources, steps = tracer.sources(write, key), tracer.steps(write, key)
        return ColumnLineage(key, tracer.role(write, key), origin, note, sources, steps)

    def __iter__(self) -> Iterator[str]:
        return iter(self._write.columns)

    def __len__(self) -> int:
        return len(self._write.columns)

    def __repr__(self) -> str:
        rows = [(key, column.role.value, column._summary()) for key, column in self.items()]
        gaps = [f"<{origin}: {note}>" for origin, note in self.row_gaps]
        if shaped_by := [*gaps, *map(_describe, self.row_sources)]:
            rows.append(("(rows)", "", ", ".join(shaped_by)))
        width = max((len(row[0]) for row in rows), default=0)
        return "\n".join([self.name, *(f"  {a:{width}}  {b:11}  <- {c}" for a, b, c in rows)])

    def _repr_html_(self) -> str:
        return self._report._repr_html_()


def frame_lineage(frame: Event, store: LineageStore) -> Lineage:
    return Lineage(frame, store)


def _describe(source: SourceColumn) -> str:
    plain = source.subtype in (Subtype.IDENTITY, Subtype.TRANSFORMATION)
    marks = [source.subtype.lower()] * (not plain) + ["masked"] * source.masking
    return f"{source} ({', '.join(marks)})" if marks else str(source)
