"""What a write, UPDATE, DELETE or MERGE does to the columns of its target."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from spark_lineage.model import Action, Column, Dataset, Event, Input, Kind, Origin, Shape, Subtype
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.tree import Attribute, Expression, Node
from spark_lineage.plan.values import Relation, Value, combine, merge, with_tags
from spark_lineage.walk import bottom_up


def write(
    action: Action,
    kind: Kind,
    target: Dataset,
    relation: Relation,
    output: Sequence[Attribute],
    given: Sequence[Column],
    into: Sequence[Column],
) -> Change:
    """The columns of `output`, whose types are `given`, go to those of `into` by position."""
    columns = []
    for made, old, new in zip(output, given, into, strict=False):
        value = relation[made.id].realigned(old.fields, new.fields)
        value = value.used(Subtype.TRANSFORMATION, Shape.KEPT) if _is_cast(old, new) else value
        columns.append((new.name, value))
    position = {column.name.lower(): at for at, column in enumerate(target.columns)}
    columns.sort(key=lambda column: position.get(column[0].lower(), len(position)))
    return Change(action, target, kind, relation, columns)


def _is_cast(old: Column, new: Column) -> bool:
    old_type, new_type = (re.sub(r"(var)?char\(\d+\)", "string", c.type.lower()) for c in (old, new))
    return bool(old_type and new_type) and old_type != new_type


def retargeted(event: Event, table: Dataset) -> Event:
    """A write by name, in the order and spelling of the table's own columns."""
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


def modify(run: Evaluation, target: Dataset, rows: Node, clauses: list[Clause], word: str) -> Change:
    """`rows` is the target, for a MERGE joined with its source."""
    used = [e for one in clauses for e in (one.condition, *(value for _, value in one.assignments)) if e]
    run.run(Node("Project", [rows], keys=used))  # evaluates their subqueries
    scope = combine([run.plans[rows]], run.plans[rows].values)
    assignments = []
    for clause in clauses:
        if clause.condition:
            run.restrict_by(scope, [clause.condition], Subtype.FILTER, word)
        for path, expression in clause.assignments:
            name, text = _spelling(path[0], target), run.text(expression, scope)
            assignments.append((path, run.made(run.value(expression, scope), name, text)))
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
    return Change(Action.APPEND, target, Kind.DML, scope, columns)


def _spelling(name: str, table: Dataset) -> str:
    return next((column.name for column in table.columns if column.name.lower() == name.lower()), name)


def _is_itself(link: Input, name: str, target: Dataset, scope: Relation) -> bool:
    return link[1:] == Input(0, name)[1:] and scope.reads[link.source].dataset.name == target.name


def rewritten(run: Evaluation, target: Dataset, rows: Node) -> Change:
    """A rewrite of whole files also copies the rows and columns that the statement left alone."""
    for node in bottom_up([rows], Node.inputs):
        updates = [alias for alias in node.expressions if alias.kind == "Alias"]
        # UPDATE becomes `if(condition, new, old) AS column`, for every column.
        if node.kind == "Project" and node in (rows, *rows.children) and _share_a_test(updates):
            node.children = [Node("Filter", node.children, keys=updates[0].children[0].children[:1])]
            for alias in updates:
                alias.children = alias.children[0].children[1:2]
    relation = run.run(rows)
    made = {column.name.lower(): relation[column.id] for column in rows.output}
    columns = []
    for name in (column.name for column in target.columns if column.name.lower() in made):
        value = made[name.lower()]
        own = {link for link in value.inputs if _is_itself(link, name, target, relation)}
        if value.inputs - own or not own or value.formulas:
            columns.append((name, replace(value, inputs=value.inputs - own)))
    return Change(Action.APPEND, target, Kind.DML, relation, columns)


def _share_a_test(aliases: list[Expression]) -> bool:
    return bool(aliases) and all(alias.children[0].kind == "If" for alias in aliases)


def with_constants(change: Change) -> Change:
    given = dict(change.columns)
    change.columns = [(column.name, given.get(column.name, Value())) for column in change.target.columns]
    return change


def moved(run: Evaluation, action: Action, source: Dataset, target: Dataset, why: str) -> Change:
    """A table filled from a source whose columns Spark never looked at."""
    relation, value = run.run(Node("Read", dataset=source)), Value(gap=Origin.OPAQUE, note=why)
    return Change(action, target, Kind.DML, relation, [(c.name, value) for c in target.columns])


def cloned(run: Evaluation, source: Dataset, target: Dataset) -> Change:
    output = [Attribute(at, column.name) for at, column in enumerate(target.columns)]
    relation = run.run(Node("Read", output=output, dataset=source._replace(columns=target.columns)))
    return write(Action.CREATE, Kind.CTAS, target, relation, output, target.columns, target.columns)
