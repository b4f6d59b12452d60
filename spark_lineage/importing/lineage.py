"""Where the columns of one output come from, by what its tool reports and what its SQL shows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from spark_lineage import naming, urls
from spark_lineage.importing.reports import OURS, Claim, Described, Field
from spark_lineage.masking import foreign
from spark_lineage.model import (
    ANY_COLUMN,
    Column,
    Dataset,
    Derivation,
    Event,
    Input,
    Named,
    Origin,
    Path,
    Shape,
    Source,
    Step,
    Subtype,
)
from spark_lineage.output.openlineage.names import Name

if TYPE_CHECKING:
    from spark_lineage.importing.jobs import Job
    from spark_lineage.importing.queries import Query, Use, Value

_SNAPSHOT_COLUMNS = {"dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to", "dbt_is_deleted"}
_AMBIGUOUS = "its SQL does not say which table has a column, and the event has no schema to tell by"


class Lineage:
    def __init__(self, job: "Job", output: Described) -> None:
        self._job, self._output, self._tool = job, output, job.work.tool
        self._sources: list[Dataset] = []
        self._numbers: dict[Name, list[int]] = {}
        self._columns: list[dict[str, Column]] = []  # of each source, by lower-case name
        self._steps: dict[Step, int] = {}
        self._made: dict[str, Derivation] = {}  # by name, in lower case unless that makes two alike
        self._rows: list[Derivation] = []
        self._named: list[Named] = []
        self._schema = job.columns(output)
        self._spelling = {column.name.lower(): column.name for column in self._schema}
        self._spelling |= {column.name: column.name for column in self._schema}

    def of(self, event: Event) -> Event:
        """The event, with its sources, columns and conditions."""
        job, output = self._job, self._output
        used = {claim.dataset for field in output.lineage for claim in job.claims(field)}
        for name in job.inputs:
            if name in used or not used or name not in job.claimed:  # Else it feeds another output.
                self._read(name)
        if self._tool == OURS:
            self._as_exported()
        elif output.lineage:
            self._as_reported(job.query, used)
        else:
            self._fill(f"{self._tool} reported no {'column lineage' if self._sources else 'inputs'}")
        columns = {column.name: column for column in self._schema}
        columns |= {
            made.column: Column(made.column)
            for made in self._made.values()
            if made.column not in columns
        }
        read = zip(self._sources, self._columns, strict=True)
        return event._replace(
            target=event.target._replace(columns=tuple(columns.values())),
            sources=tuple(
                Source(source._replace(columns=tuple(has.values())), 0) for source, has in read
            ),
            columns=tuple(self._made[name] for name in columns if name in self._made),
            rows=tuple(dict.fromkeys(self._rows)),
            steps=tuple(self._steps),
            named=tuple(dict.fromkeys(self._named)),
        )

    def _as_exported(self) -> None:
        gaps = {column: (origin, urls.public_in(note)) for column, origin, note in self._job.work.gaps}
        fields = {field.name: field for field in self._output.lineage}
        for name, field in (({"": Field("", ())} if "" in gaps else {}) | fields).items():
            inputs = self._claimed(field.claims, name)
            origin = Origin.COLUMNS if inputs else Origin.CONSTANT
            origin = Origin.ROW_COUNT if field.description == Origin.ROW_COUNT else origin
            origin, note = gaps.get(name, (origin, None))
            formulas = [(name, field.description)] if origin is Origin.COLUMNS else []
            self._add(Derivation(name, origin, inputs, self._formulas(formulas), note))

    def _as_reported(self, query: "Query | None", used: set[Name]) -> None:
        job, fields = self._job, {field.name.lower(): field for field in self._output.lineage}
        for field in self._output.lineage:
            value = query.column(field.name, [query.result]) if query and field.name else None
            self._derive(field, value)
        if query:
            self._complete(query, fields)
        elif job.has_unread_sql:
            self._lose(
                ANY_COLUMN,
                f"{self._tool}'s column lineage may be partial, and its SQL was not understood",
            )
        elif not job.tells_conditions and self._numbers.keys() - used:
            self._lose("", f"{self._tool} did not report which columns of an input it used")
        for column in self._schema:
            if column.name not in self._made:
                self._lose(column.name, f"{self._tool} reported no lineage for this column")

    def _complete(self, query: "Query", fields: dict[str, Field]) -> None:
        """Adds the columns and conditions that only the SQL shows."""
        names = [name for name, _ in query.result.columns] + [column.name for column in self._schema]
        for name in (name for name in names if name.lower() not in fields):
            if self._job.work.job_type == "SNAPSHOT" and name.lower() in _SNAPSHOT_COLUMNS:
                uses = sorted(use for _, value in query.result.columns for use in value.uses)
                inputs = tuple(i for use in uses for i in self._inputs(use._replace(possible=True)))
                self._add(Derivation(name, Origin.OPAQUE, inputs, note="dbt adds it to a snapshot"))
            elif value := query.column(name, [query.result]):
                self._derive(Field(name, ()), value)
        if query.result.starred and not self._job.is_whole(self._output):
            self._lose(ANY_COLUMN, f"it selects *, and {self._tool} reported no schema")
        for value in query.conditions:
            self._derive(Field("", ()), value)
        fed = {i[:3] for made in (*self._made.values(), *self._rows) for i in made.inputs}
        for use in sorted(query.named):
            for at in self._read(use.table):
                column = (
                    self._columns[at].get(use.column.lower(), Column(foreign.column(use.column))).name
                )
                path = self._path(use)
                if not any(one[:2] == (at, column) and one[2][: len(path)] == path for one in fed):
                    self._named.append(Named(self._sources[at].name, column, path))

    def _derive(self, field: Field, value: "Value | None") -> None:
        """What the tool says of a column stands, unless it names no kind and the SQL tells more."""
        claims, uses = self._job.claims(field), sorted(value.uses) if value else []
        told = {(claim.dataset, claim.column.lower()) for claim in claims if claim.subtype}
        shown = {use.column.lower() for use in uses}
        claims = [claim for claim in claims if claim.subtype or claim.column.lower() not in shown]
        untold = (use for use in uses if (use.table, use.column.lower()) not in told)
        inputs = (
            *self._claimed(claims, field.name, uses),
            *(i for u in untold for i in self._inputs(u)),
        )
        texts = [field.description] if field.description else [claim.description for claim in claims]
        formulas = value.formulas if value else [(field.name, text) for text in texts]
        origin = Origin.COLUMNS if inputs else value.origin if value else Origin.CONSTANT
        note = _AMBIGUOUS if any(input.possible for input in inputs) else None
        self._add(Derivation(field.name, origin, inputs, self._formulas(formulas), note))

    def _fill(self, note: str) -> None:
        for column in self._schema:
            self._lose(column.name, note)
        if not self._job.is_whole(self._output):
            self._lose(ANY_COLUMN, note)

    def _lose(self, name: str, note: str) -> None:
        """Its formula is the whole statement, so that `blame` and `diff` see that change."""
        steps = (
            (self._steps.setdefault(Step(0, "", sql), len(self._steps)),)
            if (sql := self._job.formula)
            else ()
        )
        self._add(Derivation(name, Origin.OPAQUE, (), steps, note))

    def _add(self, made: Derivation) -> None:
        if not made.column:
            self._rows.append(made)
            return
        name = self._job.column_name(made.column)
        name = self._spelling.get(name) or self._spelling.get(name.lower(), name)
        if earlier := self._made.get(name):
            origin = Origin.of([earlier.origin, made.origin])
            made = made._replace(origin=origin, inputs=earlier.inputs + made.inputs)
        self._made[name] = made._replace(column=name, inputs=tuple(dict.fromkeys(made.inputs)))

    def _formulas(self, formulas: Iterable[tuple[str, str]]) -> tuple[int, ...]:
        """A chain of steps, of which the last is given."""
        last: tuple[int, ...] = ()
        for name, text in dict.fromkeys(formulas):
            if text := self._job.masked(text).strip():
                step = Step(0, self._job.column_name(name), text, last)
                last = (self._steps.setdefault(step, len(self._steps)),)
        return last

    def _claimed(
        self, claims: Iterable[Claim], output: str, uses: Sequence["Use"] = ()
    ) -> tuple[Input, ...]:
        """Tools name whole columns. `uses` tell which of their fields the SQL takes."""
        found: list[Input] = []
        for claim in claims:
            subtype = claim.subtype or (Subtype.TRANSFORMATION if output else Subtype.FILTER)
            path: list[str] = []
            if self._tool == OURS and claim.description.lstrip("`").startswith(claim.column):
                with suppress(ValueError):
                    path = naming.split(claim.description)[1:]
            inputs = self._input(claim.dataset, claim.column, subtype, claim.masking)
            same = (
                u for u in uses if (u.table, u.column.lower()) == (claim.dataset, claim.column.lower())
            )
            paths = [self._path(use) for use in same] or [tuple(path)]
            found += (input._replace(path=each) for input in inputs for each in paths)
        return tuple(found)

    def _inputs(self, use: "Use") -> list[Input]:
        return [i._replace(path=self._path(use), possible=use.possible) for i in self._input(*use[:4])]

    def _path(self, use: "Use") -> Path:
        return tuple(map(self._job.column_name, use.path))

    def _input(self, dataset: Name, column: str, subtype: Subtype, masking: bool) -> list[Input]:
        shape, column = (
            Shape.KEPT if subtype is Subtype.IDENTITY else Shape.MIXED,
            self._job.column_name(column),
        )
        found = []
        for at in self._read(dataset):
            has = self._columns[at]
            spelled = (has.get(column) or has.setdefault(column.lower(), Column(column))).name
            found.append(Input(at, spelled, (), subtype, masking, shape=shape))
        return found

    def _read(self, name: Name) -> list[int]:
        """Several dated folders share one name."""
        if name not in self._numbers:
            described = self._job.inputs.get(name) or Described(name)
            datasets, schema = self._job.datasets(described), self._job.columns(described)
            self._numbers[name] = list(range(len(self._sources), len(self._sources) + len(datasets)))
            self._sources += datasets
            self._columns += (_by_name(schema) for _ in datasets)
        return self._numbers[name]


def _by_name(columns: Iterable[Column]) -> dict[str, Column]:
    found: dict[str, Column] = {}
    for column in columns:
        found[column.name if column.name.lower() in found else column.name.lower()] = column
    return found
