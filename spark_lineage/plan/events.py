"""From worked-out lineage to one self-contained Event. Literals are masked here, on the way out."""

import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from spark_lineage import redact
from spark_lineage.model import (
    MASK,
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
from spark_lineage.plan.values import Read, Relation, UserCall, Value, merge, with_tags
from spark_lineage.run import Run
from spark_lineage.walk import bottom_up

MAX_INPUTS = 2_000_000
MAX_ARGUMENT = 500
_CLAUSE = re.compile("^(WHERE|GROUP BY|ORDER BY|JOIN ON) ")
_SQL_OPERATIONS = {"sql", "selectExpr", "filter", "where"}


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


def calls_behind(*calls: UserCall) -> list[UserCall]:
    return bottom_up(calls, lambda call: call.parents)


def event(change: Change, call: UserCall, run: Run, engine: tuple[tuple[str, str], ...]) -> Event:
    relation = change.relation
    values = [*(value for _, value in change.columns), *relation.rows]
    heads = [formula for value in values for formula in value.formulas]
    formulas = bottom_up(heads, lambda formula: formula.parents)
    # A folded history's reads are still behind the write, though no longer its calls' parents.
    calls = calls_behind(*(read.call for read in relation.reads.values()), call)
    call_at = {call: at for at, call in enumerate(calls)}
    step_at = {formula: at for at, formula in enumerate(formulas)}
    generated = {redact.unmarked(f.column): f.column for f in formulas if redact.marked_in(f.column)}
    by_length = sorted((name for name in generated if "(" in name), key=len, reverse=True)
    sources, source_at = _sources(relation.reads, call_at)
    inputs_left = MAX_INPUTS

    def safe(text: str) -> str:
        text = generated.get(text, text)
        for name in (name for name in by_length if name in text):
            text = text.replace(name, generated[name])
        return redact.reveal(text, run.keep_literals)

    def inputs(value: Value) -> tuple[Input, ...]:
        # An input counts as masked only if every way from it is: the unmasked one is put in last.
        ordered = sorted(value.inputs, key=lambda link: not link.masking)
        links = [Input(source_at[link.source], *link[1:]) for link in ordered if link.source >= 0]
        return tuple(sorted({(*link[:4], *link[5:]): link for link in links}.values()))

    def derivation(name: str, value: Value) -> Derivation:
        nonlocal inputs_left
        steps = tuple(sorted(step_at[formula] for formula in value.formulas))
        if (inputs_left := inputs_left - len(value.inputs)) < 0:
            note = f"the write has more than {MAX_INPUTS:,} column edges"
            return Derivation(safe(name), Origin.UNKNOWN, (), steps, note)
        return Derivation(safe(name), value.origin, inputs(value), steps, value.note)

    tags = {name: value.tags for name, value in change.columns if value.tags}
    tagged = (with_tags(c, tags[c.name]) if c.name in tags else c for c in change.target.columns)
    target = change.target._replace(columns=tuple(c._replace(name=safe(c.name)) for c in tagged))
    datasets = [target, *(source.dataset for source in sources)]
    names = _names(datasets, [safe(formula.column) for formula in formulas], calls)
    made: dict[UserCall, list[str]] = {}
    for formula in formulas:
        made.setdefault(formula.call, []).append(_CLAUSE.sub("", safe(formula.text)))
    sites = {c.site.place: c.site for c in calls if c.site}
    statements = (site.statement(run.keep_literals, names) for site in sites.values())
    return Event(
        id=uuid.uuid4().hex,
        time=time.time(),
        action=change.action,
        target=target,
        run_id=run.id,
        job=run.job,
        kind=change.kind,
        sources=sources,
        columns=tuple(derivation(*column) for column in change.columns),
        rows=tuple(derivation("", value) for value in relation.rows),
        calls=tuple(
            Call(
                c.operation,
                _arguments(c, made.get(c, []), names, run.keep_literals),
                c.site.place if c.site else None,
                tuple(call_at[parent] for parent in c.parents),
            )
            for c in calls
        ),
        steps=tuple(
            Step(
                call_at.get(f.call, len(calls) - 1),
                safe(f.column),
                safe(f.text),
                tuple(step_at[parent] for parent in f.parents),
            )
            for f in formulas
        ),
        statements=tuple(dict.fromkeys(filter(None, statements))),
        field=change.path,
        value=change.value,
        engine=engine,
        keys=inputs(merge(relation.keys)),
    )


def in_memory(call: UserCall, columns: tuple[Column, ...], label: str | None = None) -> Dataset:
    """Data on the driver. Its name leaves the line out, so that moving code changes no identity."""
    label = label or call.label or (call.site and call.site.variable()) or call.operation
    script = PurePath(call.site.place.file).stem if call.site else "unknown"
    return Dataset(f"memory:{script}/{label}", Domain.MEMORY, columns, label=label)


def _sources(
    reads: dict[int, Read], call_at: dict[UserCall, int]
) -> tuple[tuple[Source, ...], dict[int, int]]:
    """One source for all the reads of a dataset under one label, and where each read went."""
    sources: dict[tuple[str, str | None], Source] = {}
    names: dict[int, tuple[str, str | None]] = {}
    read_by: dict[UserCall, set[str]] = {}
    for read in reads.values():
        read_by.setdefault(read.call, set()).add(read.dataset.name)
    for key, read in reads.items():
        dataset, call = read.dataset, read.call
        if dataset.domain is Domain.MEMORY:
            named, copy = in_memory(call, dataset.columns), 1
            dataset = named
            while (dataset.name, dataset.label) in sources:  # Two lists are two sources.
                copy += 1
                dataset = in_memory(call, named.columns, f"{named.label}#{copy}")
        elif len(read_by[call]) == 1 and not call.parents:
            dataset = dataset._replace(label=call.label)
        names[key] = dataset.name, dataset.label
        first = sources.setdefault(names[key], Source(dataset, call_at[call]))
        if first.dataset.columns != dataset.columns:
            columns = {column.name: column for column in (*first.dataset.columns, *dataset.columns)}
            sources[names[key]] = Source(dataset._replace(columns=tuple(columns.values())), first.call)
    position = {name: at for at, name in enumerate(sources)}
    return tuple(sources.values()), {key: position[name] for key, name in names.items()}


def _names(datasets: list[Dataset], made: list[str], calls: list[UserCall]) -> frozenset[str]:
    """The strings that may stay readable in the user's code, because the event holds them as names."""
    names = {*made, *(call.label or "" for call in calls)}
    names.update(str(name) for call in calls if call.operation == "alias" for name in call.args)
    for dataset in datasets:
        names.update(_field_names(dataset.columns), [dataset.location or ""])
        names.add(dataset.name)
    return frozenset(name.lower() for name in names)


def _field_names(columns: Iterable[Column]) -> Iterator[str]:
    for column in columns:
        yield column.name
        yield from _field_names(column.fields)


class ColumnArgument:
    """Stands for a Column among a call's arguments: asking the JVM for its text would cost a call."""


def _arguments(call: UserCall, made: list[str], names: frozenset[str], keep: bool) -> tuple[str, ...]:
    def text(value: object) -> str:
        if isinstance(value, UserCall):
            return value.label or (value.site and value.site.variable()) or "DataFrame"
        if isinstance(value, list):
            return f"[{', '.join(text(item) for item in value if item is not ColumnArgument)}]"
        if isinstance(value, tuple):
            return f"{value[0]}={text(value[1])}"
        if not isinstance(value, str):
            return f"<{value.__name__}>" if isinstance(value, type) else str(value)
        if call.operation in _SQL_OPERATIONS:
            return " ".join(redact.sql(value, keep).split())
        if redact.is_name(value, names):
            return redact.without_credentials(value)
        return repr(redact.without_credentials(value) if keep else MASK)

    def holds_column(value: object) -> bool:
        if isinstance(value, list | tuple):
            return any(map(holds_column, value))
        return value is ColumnArgument

    texts = [text(value) for value in call.args if not holds_column(value)]
    if len(texts) < len(call.args):
        texts += [text for text in dict.fromkeys(made) if text not in texts]
    texts = [text if len(text) <= MAX_ARGUMENT else text[:MAX_ARGUMENT] + "…" for text in texts]
    return (*texts[:20], *["…"] * (len(texts) > 20))
