"""From worked-out lineage to one self-contained Event. Literals are masked here, on the way out."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from spark_lineage.model import (
    Action,
    Call,
    Column,
    Dataset,
    Derivation,
    Domain,
    Event,
    Input,
    Kind,
    Origin,
    Source,
    Step,
)
from spark_lineage.plan import named
from spark_lineage.plan.masked import Job, Masked
from spark_lineage.plan.sql_places import SqlPlaces
from spark_lineage.plan.values import Formula, Read, Relation, UserCall, Value, merge, with_tags
from spark_lineage.walk import bottom_up

MAX_INPUTS = 2_000_000


@dataclass
class Change:
    """What a call did to one dataset."""

    action: Action
    target: Dataset
    kind: Kind | None = None
    relation: Relation = field(default_factory=Relation)
    columns: Sequence[tuple[str, Value]] = ()
    path: tuple[str, ...] = ()
    value: str = ""
    assigns: bool = False  # As in an UPDATE, the columns that it does not list keep their values.


def calls_behind(*calls: UserCall) -> list[UserCall]:
    return bottom_up(calls, lambda call: call.parents)


def calls_of(change: Change, call: UserCall) -> list[UserCall]:
    """With those of reads that are not among its ancestors, such as the reads of collected rows."""
    reads = (read.call for read in change.relation.reads.values() if read.call is not call)
    return calls_behind(*reads, call)


def event(change: Change, calls: list[UserCall], job: Job) -> Event:
    """Its stamp, but for the id and the time, is for the caller to fill in."""
    relation = change.relation
    values = [*(value for _, value in change.columns), *relation.rows]
    formulas = bottom_up((f for value in values for f in value.formulas), lambda f: f.parents)
    call_at = {call: at for at, call in enumerate(calls)}
    sources, source_at = _sources(relation.reads, call_at, job)
    masked = Masked(job, formulas, calls, change.target, sources)
    names, inputs_left = masked.names, MAX_INPUTS

    def recorded(dataset: Dataset) -> Dataset:
        return dataset._replace(columns=names.columns(dataset.columns))

    def inputs(value: Value) -> tuple[Input, ...]:
        found: dict[object, Input] = {}
        for link in value.inputs:
            if link.source >= 0:
                link = link._replace(source=source_at[link.source])
                if names.is_changed():
                    link = link._replace(
                        column=names[link.column], path=names.path(link.path), into=names.path(link.into)
                    )
                key = link.source, link.column, link.path, link.subtype, link.into, link.shape
                found[key] = _either(found[key], link) if key in found else link
        return tuple(sorted(found.values()))

    def derivation(name: str, value: Value) -> Derivation:
        nonlocal inputs_left
        steps = tuple(sorted({step_at[formula] for formula in value.formulas}))
        if (inputs_left := inputs_left - len(value.inputs)) < 0:
            note = f"the write has more than {MAX_INPUTS:,} column edges"
            return Derivation(name, Origin.UNKNOWN, (), steps, note)
        return Derivation(name, value.origin, inputs(value), steps, value.note)

    steps: dict[Step, int] = {}  # A query may repeat a subquery, and so its steps.
    step_at: dict[Formula, int] = {}
    made: dict[UserCall, list[Formula]] = {}
    places = _places(formulas, job)
    for formula in formulas:
        parents = tuple(dict.fromkeys(step_at[parent] for parent in formula.parents))
        made_by, place = call_at.get(formula.call, len(calls) - 1), places[formula]
        step = place._replace(
            call=made_by,
            column=formula.column and names[formula.column],
            expression=masked.formula(formula),
        )
        step = step._replace(parents=parents, constants=masked.constants(formula, step.file, step.line))
        site = formula.call.site
        if site and (step.file, step.line) == (site.place.file, site.place.line):
            step = step._replace(file="", line=0)
        step_at[formula] = steps.setdefault(step, len(steps))
        made.setdefault(formula.call, []).append(formula)

    def described(call: UserCall) -> Call:
        parents = tuple(call_at[parent] for parent in call.parents)
        arguments = masked.arguments(call, made.get(call, []))
        place, callers = (call.site.place, call.site.reached_from) if call.site else (None, ())
        return Call(
            call.operation,
            arguments,
            place,
            parents,
            callers,
            masked.statement(call),
            names.columns(call.returned),
        )

    tags = {name: value.tags for name, value in change.columns if value.tags}
    tagged = (with_tags(c, tags[c.name]) if c.name in tags else c for c in change.target.columns)
    named.note_positions(relation, [*values, *relation.keys])
    used = (
        (relation.reads.get(link.source), link) for v in (*values, *relation.keys) for link in v.inputs
    )
    unused = named.unused(
        calls, {(read.dataset.name, link) for read, link in used if read and not link.possible}
    )
    layout = named.layout(calls[-1], change.target.columns) if change.kind else []
    carried = named.carried(calls, change.columns, relation) if change.kind is Kind.CTAS else []
    sites = {c.site.place: c.site for c in calls if c.site}
    return Event(
        id=uuid.uuid4().hex,
        time=time.time(),
        action=change.action,
        target=recorded(change.target._replace(columns=tuple(tagged))),
        kind=change.kind,
        sources=tuple(source._replace(dataset=recorded(source.dataset)) for source in sources),
        columns=tuple(derivation(names[name], value) for name, value in change.columns),
        rows=tuple(dict.fromkeys(derivation("", value) for value in relation.rows)),
        steps=tuple(steps),
        calls=tuple(map(described, calls)),
        statements=tuple(
            dict.fromkeys(filter(None, (site.statement(masked) for site in sites.values())))
        ),
        field=names.path(change.path),
        value=change.value,
        keys=inputs(merge(relation.keys)),
        named=tuple(one._replace(column=names[one.column], path=names.path(one.path)) for one in unused),
        layout=names.path(tuple(layout)),
        carried=names.path(tuple(name for name in carried if name not in layout)),
    )


def _either(one: Input, other: Input) -> Input:
    """Two ways from one column count as masked, or as only possible, if both are."""
    return one._replace(
        masking=one.masking and other.masking,
        unmasking=one.unmasking or other.unmasking,
        possible=one.possible and other.possible,
        naming=one.naming or other.naming,
    )


def _places(formulas: list[Formula], job: Job) -> dict[Formula, Step]:
    """For each formula, a step that says only where it is written."""
    found, statements = {}, cache(lambda call: SqlPlaces(call.sql))
    for formula in sorted(formulas, key=lambda formula: formula.serial):
        call, step = formula.call, Step(0, "", "")
        if call.site:
            step = step._replace(file=call.site.place.file, line=call.site.line_of(formula.column))
        if call.sql and (place := statements(call).of(formula)):
            file, line = job.sql_line(call, place.offset) or (step.file, step.line)
            sql_line = 1 + call.sql.count("\n", 0, place.offset)
            step = step._replace(file=file, line=line, sql_line=sql_line, part=place.part)
        found[formula] = step
    return found


def in_memory(call: UserCall, columns: tuple[Column, ...], label: str | None = None) -> Dataset:
    """Data on the driver. Its name leaves the line out, so that moving code changes no identity."""
    label = label or call.label or (call.site and call.site.variable()) or call.operation
    script = call.site.script if call.site else "unknown"
    return Dataset(f"memory:{script}/{label}", Domain.MEMORY, columns, label=label)


def _identity(read: Dataset) -> object:
    """CSV is read by position, so two schemas of it cannot be merged."""
    order = read.columns if read.files and read.files.format == "csv" else ()
    return read.name, read.label, read.files, read.version, order


def _sources(
    reads: dict[int, Read], call_at: dict[UserCall, int], job: Job
) -> tuple[tuple[Source, ...], dict[int, int]]:
    """One source for all the reads of a dataset that are alike, and where each read went."""
    sources: dict[object, Source] = {}
    names: dict[int, object] = {}
    read_by: dict[UserCall, set[str]] = {}
    for read in reads.values():
        read_by.setdefault(read.call, set()).add(read.dataset.name)
    for key, read in reads.items():
        dataset, call = read.dataset, read.call
        if dataset.domain is Domain.MEMORY:
            named, copy = in_memory(call, dataset.columns), 1
            if own := job.data_name(call, [column.name for column in dataset.columns]):
                named = named._replace(name=f"memory:{own}")
            dataset = named
            while _identity(dataset) in sources:  # Two lists are two sources.
                copy += 1
                dataset = named._replace(name=f"{named.name}#{copy}", label=f"{named.label}#{copy}")
        elif len(read_by[call]) == 1 and not call.parents:
            dataset = dataset._replace(label=call.label)
        names[key] = _identity(dataset)
        first = sources.setdefault(names[key], Source(dataset, call_at[call]))
        if first.dataset.columns != dataset.columns:
            columns = {column.name: column for column in (*first.dataset.columns, *dataset.columns)}
            sources[names[key]] = Source(dataset._replace(columns=tuple(columns.values())), first.call)
    position = {name: at for at, name in enumerate(sources)}
    return tuple(sources.values()), {key: position[name] for key, name in names.items()}
