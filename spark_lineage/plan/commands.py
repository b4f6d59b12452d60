"""What a write, MERGE or ALTER does to the columns of its target. `effects` decides on its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from spark_lineage.model import (
    Action,
    Column,
    Dataset,
    Domain,
    Event,
    Input,
    Kind,
    Origin,
    Shape,
    Subtype,
)
from spark_lineage.plan import effects
from spark_lineage.plan.effects import Effect, Mode, WriteFacts
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.tree import Attribute, Expression, Node
from spark_lineage.plan.values import Relation, Value, combine, merge, unknown, with_tags
from spark_lineage.sql_text import as_read
from spark_lineage.walk import bottom_up


def write(
    effect: Effect,
    target: Dataset,
    relation: Relation,
    output: Sequence[Attribute],
    given: Sequence[Column],
    into: Sequence[Column],
    fields_by_name: bool = False,
) -> Change:
    """The columns of `output`, whose types are `given`, go to those of `into` by position."""
    columns = []
    for made, old, new in zip(output, given, into, strict=False):
        value = relation[made.id].named(new.name) if made.name != new.name else relation[made.id]
        value = value if fields_by_name else value.realigned(old.fields, new.fields)
        value = value.used(Subtype.TRANSFORMATION, Shape.KEPT) if _is_cast(old, new) else value
        columns.append((new.name, value))
    position = {column.name.lower(): at for at, column in enumerate(target.columns)}
    columns.sort(key=lambda column: position.get(column[0].lower(), len(position)))
    return Change(effect.action, target, effect.kind, relation, columns)


def _is_cast(old: Column, new: Column) -> bool:
    return bool(old.type and new.type) and as_read(old.type.lower()) != as_read(new.type.lower())


def retargeted(event: Event, table: Dataset) -> Event:
    """The event of a write by name, with its columns ordered and spelled as the table has them."""
    table = table._replace(version=event.target.version or table.version)
    pairs = zip(event.target.columns, event.columns, strict=True)
    written = {old.name.lower(): (old, made) for old, made in pairs}
    if len(written) < len(event.columns) or written.keys() - {c.name.lower() for c in table.columns}:
        return event._replace(target=table._replace(columns=event.target.columns))  # masked, or by case
    columns, derivations = [], []
    for new in table.columns:
        old, made = written.get(new.name.lower(), (new, None))
        columns.append(with_tags(new, old.tags))
        if made:
            cast = Subtype.TRANSFORMATION if _is_cast(old, new) else Subtype.IDENTITY
            inputs = tuple(link._replace(subtype=link.subtype.then(cast)) for link in made.inputs)
            derivations.append(made._replace(column=new.name, inputs=inputs))
    return event._replace(target=table._replace(columns=tuple(columns)), columns=tuple(derivations))


class Clause(NamedTuple):
    """One WHEN of a MERGE, or the whole of an UPDATE or DELETE."""

    condition: Expression | None
    assignments: Sequence[tuple[Sequence[str], Expression]] = ()  # a column, then its struct fields


def modify(
    evaluation: Evaluation, target: Dataset, rows: Node, clauses: list[Clause], word: str
) -> Change:
    """`rows` is the target, for a MERGE joined with its source."""
    used = [e for one in clauses for e in (one.condition, *(value for _, value in one.assignments)) if e]
    evaluation.run(Node("Project", [rows], keys=used))  # evaluates their subqueries
    scope = combine([evaluation.plans[rows]], evaluation.plans[rows].values)
    assignments = []
    for clause in clauses:
        if clause.condition:
            evaluation.restrict_by(scope, [clause.condition], Subtype.FILTER, word)
        for path, expression in clause.assignments:
            name, value = _spelling(path[0], target), evaluation.value(expression, scope)
            assignments.append((path, evaluation.column(value, name, expression, scope)))
    return assigned(target, scope, assignments)


def assigned(target: Dataset, scope: Relation, values: Iterable[tuple[Sequence[str], Value]]) -> Change:
    """Each value goes to a column, or to a struct field of one."""
    found: dict[str, list[Value]] = {column.name: [] for column in target.columns}
    for (typed, *fields), value in values:
        name = _spelling(typed, target)
        for field in reversed(fields):
            value = value.packed(field)
        # Connectors spell out `SET a = a` for each column that a statement does not assign.
        if [_is_itself(link, name, target, scope) for link in value.inputs] != [True]:
            found.setdefault(name, []).append(value)
    columns = [(name, merge(given)) for name, given in found.items() if given]
    return Change(Action.APPEND, target, Kind.DML, scope, columns, assigns=True)


def _spelling(name: str, table: Dataset) -> str:
    return next((column.name for column in table.columns if column.name.lower() == name.lower()), name)


def _is_itself(link: Input, name: str, target: Dataset, scope: Relation) -> bool:
    read = scope.reads[link.source].dataset if link == Input(link.source, name) else None
    return bool(read and (read.name, read.version) == (target.name, target.version))


def rewritten(evaluation: Evaluation, target: Dataset, rows: Node) -> Change:
    """A MERGE, UPDATE or DELETE that Spark has turned into a query of the target's new rows.

    That query also copies the rows and columns that the statement left alone. Those are no lineage.
    """
    for node in bottom_up([rows], Node.inputs):
        updates = [alias for alias in node.expressions if alias.kind == "Alias"]
        # UPDATE becomes `if(condition, new, old) AS column`, for every column.
        if node.kind == "Project" and node in (rows, *rows.children) and _share_a_test(updates):
            node.children = [Node("Filter", node.children, keys=updates[0].children[0].children[:1])]
            for alias in updates:
                alias.children = alias.children[0].children[1:2]
    relation = evaluation.run(rows)
    made = {column.name.lower(): relation[column.id] for column in rows.output}
    columns = []
    for name in (column.name for column in target.columns if column.name.lower() in made):
        value = made[name.lower()]
        own = {link for link in value.inputs if _is_itself(link, name, target, relation)}
        if value.inputs - own or not own or value.formulas:
            columns.append((name, replace(value, inputs=value.inputs - own)))
    return Change(Action.APPEND, target, Kind.DML, relation, columns, assigns=True)


def _share_a_test(aliases: list[Expression]) -> bool:
    return bool(aliases) and all(alias.children[0].kind == "If" for alias in aliases)


def with_constants(change: Change) -> Change:
    """The target's columns that the query does not fill get a default or a partition's value."""
    given = dict(change.columns)
    change.columns = [(column.name, given.get(column.name, Value())) for column in change.target.columns]
    return change


def moved(evaluation: Evaluation, effect: Effect, source: Dataset, target: Dataset, why: str) -> Change:
    """A table filled from a source whose columns Spark never looked at."""
    relation, value = evaluation.run(Node("Read", dataset=source)), Value(gap=Origin.OPAQUE, note=why)
    return Change(
        effect.action, target, effect.kind, relation, [(c.name, value) for c in target.columns]
    )


def cloned(evaluation: Evaluation, source: Dataset, target: Dataset) -> Change:
    effect = effects.of(WriteFacts(Mode.REPLACE, Domain.TABLE))
    return copied(evaluation, effect, source._replace(columns=target.columns), target)


def copied(
    evaluation: Evaluation, effect: Effect, source: Dataset, target: Dataset, fixed: Sequence[str] = ()
) -> Change:
    """Each column comes from the source's of that name, but for the `fixed` ones of a partition."""
    shared = {c.name.lower() for c in source.columns or target.columns} - set(map(str.lower, fixed))
    columns = tuple(column for column in target.columns if column.name.lower() in shared)
    output = [Attribute(at, column.name) for at, column in enumerate(columns)]
    relation = evaluation.run(Node("Read", output=output, dataset=source._replace(columns=columns)))
    return with_constants(write(effect, target, relation, output, columns, columns))


def unknown_write(target: Dataset, note: str) -> Change:
    """A write of which we know only the target. It may have left any earlier row."""
    gap = unknown(note)
    columns = [(column.name, gap) for column in target.columns]
    return Change(Action.APPEND, target, Kind.DML, Relation(rows={gap: None}), columns, assigns=True)


def truncated(table: Dataset, facts: WriteFacts) -> list[Change]:
    """Removing only some rows changes no lineage."""
    return [Change(Action.OVERWRITE, table)] if effects.of(facts).action is Action.OVERWRITE else []


def renamed(before: Dataset, after: Dataset) -> Change:
    return Change(Action.RENAME, before._replace(location=after.location), value=after.name)


def column_change(action: Action, table: Dataset, path: Sequence[str], new_name: str = "") -> Change:
    """SQL reaches the structs in an array through `element`, which is no field."""
    column, *fields = path
    return Change(action, table, path=(column, *(f for f in fields if f != "element")), value=new_name)


def columns_replaced(before: Sequence[Column], table: Dataset) -> list[Change]:
    kept = {column.name.lower() for column in table.columns}
    return [
        column_change(Action.DROP_COLUMN, table, [c.name]) for c in before if c.name.lower() not in kept
    ]
