"""MERGE, UPDATE and DELETE on Spark Connect: each clause is explained as a query that is never run."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

from spark_lineage import naming
from spark_lineage.capture import calls, catalogs
from spark_lineage.capture.connect.syntax import Modification, Rows, When
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.sql_call import SqlCall
from spark_lineage.model import Dataset
from spark_lineage.plan import commands
from spark_lineage.plan.events import Change
from spark_lineage.plan.sql_tokens import Unrecognized
from spark_lineage.plan.values import Relation, UserCall, Value

_Clause = tuple[list[list[str]], Any]
"""The columns or struct fields that a clause assigns, and a DataFrame that starts with their values."""


class Action(NamedTuple):
    """A clause that was given in Python. Its condition and values are Columns."""

    condition: Any
    assignments: dict[str, Any] | None  # None takes every column of the source


def of_statement(
    statement: SqlCall, part: Modification, call: UserCall, views: tuple[Frame, ...]
) -> Change:
    lookup = catalogs.of(statement.spark)
    if not statement.is_complete or lookup.is_temporary(part.table):
        raise Unrecognized
    table = lookup.table(part.table)
    inserts = any(when.rows is Rows.SOURCE for when in part.clauses)
    return change_of(table, clauses_of(statement, part, table), call, views, inserts)


def clauses_of(statement: SqlCall, part: Modification, table: Dataset) -> Iterator[_Clause]:
    """Those of a MERGE come after one for its ON."""
    joined = f"{part.target} JOIN {part.source} ON {part.on}"
    rows = {Rows.TARGET: part.target, Rows.SOURCE: part.source, Rows.MATCHED: joined}

    def clause(when: When) -> _Clause:
        assignments = when.assignments
        if assignments is None:
            source = statement.dataframe(f"{part.ctes} SELECT * FROM {part.source}")
            assignments = {name: f"{part.source_alias}.{name}" for name in _shared(source, table)}
        paths = _paths(assignments, table)
        pairs = zip(assignments.values(), paths, strict=True)
        values = "".join(f"{value} AS {naming.join(path[:1])}, " for value, path in pairs)
        where = f" WHERE {when.condition}" if when.condition else ""
        return paths, statement.dataframe(f"{part.ctes} SELECT {values}0 FROM {rows[when.rows]}{where}")

    whens = [When(Rows.MATCHED, "", {}), *part.clauses] if part.source else part.clauses
    return map(clause, whens)


def of_writer(writer: Any, source: Any, call: UserCall) -> list[Change]:
    from pyspark.sql.connect.column import Column
    from pyspark.sql.connect.expressions import Expression

    class Sent(Expression):
        """The writer keeps its expressions only as it will send them."""

        def __init__(self, message: Any) -> None:
            super().__init__()
            self.message = message

        def to_plan(self, session: Any) -> Any:
            return self.message

    def action(sent: Any) -> Action:
        sets = {a.key.expression_string.expression: Column(Sent(a.value)) for a in sent.assignments}
        takes_all = sent.ActionType.Name(sent.action_type).endswith("STAR")
        condition = Column(Sent(sent.condition)) if sent.HasField("condition") else None
        return Action(condition, None if takes_all else sets)

    spark, name = source.sparkSession, writer._target_table
    groups = writer._matched_actions, writer._not_matched_actions, writer._not_matched_by_source_actions
    actions = [list(map(action, group)) for group in groups]
    table = catalogs.of(spark).table(naming.split(name))
    return [_merge(table, spark.table(name), source, writer._condition, actions, call)]


def of_delta_builder(builder: Any, table: Dataset, target: Any, source: Any, call: UserCall) -> Change:
    def action(given: Any) -> Action:
        listed = getattr(given, "_assignments", ())
        sets = {one._field._expr._unparsed_identifier: one._value for one in listed}
        return Action(given._condition, None if "Star" in type(given).__name__ else sets)

    groups = builder._matchedActions, builder._notMatchedActions, builder._notMatchedBySourceActions
    actions = [list(map(action, group)) for group in groups]
    return _merge(table, target, source, builder._condition, actions, call)


def of_update(table: Dataset, rows: Any, action: Action, call: UserCall) -> Change:
    """An UPDATE or, if it assigns nothing, a DELETE."""
    return change_of(table, [clause_of(table, rows, None, action)], call)


def _merge(
    table: Dataset, target: Any, source: Any, on: Any, actions: list[list[Action]], call: UserCall
) -> Change:
    """`actions` are those for matched rows, for the source's other rows, and for the target's."""
    joined = target.join(source, on)
    clauses = [
        clause_of(table, rows, source, action)
        for rows, group in zip((joined, source, target), actions, strict=True)
        for action in group
    ]
    call.parents = [calls.adopted(source).call]
    on_alone = clause_of(table, joined, source, Action(None, {}))
    return change_of(table, [on_alone, *clauses], call, inserts=bool(actions[1]))


def clause_of(table: Dataset, rows: Any, source: Any, action: Action) -> _Clause:
    lit = import_module(f"pyspark.sql{'.connect' * catalogs.is_remote(rows)}.functions").lit
    sets = action.assignments
    sets = {name: source[name] for name in _shared(source, table)} if sets is None else sets
    paths = _paths(sets, table)
    values = [value.alias(path[0]) for path, value in zip(paths, sets.values(), strict=True)]
    chosen = rows if action.condition is None else rows.filter(action.condition)
    return paths, chosen.select(*values, lit(0))


def _shared(source: Any, table: Dataset) -> list[str]:
    """The columns that `UPDATE SET *` and `INSERT *` take from the source."""
    known = {column.name.lower() for column in table.columns}
    return [naming.join([name]) for name in source.columns if name.lower() in known]


def _paths(assigned: Iterable[str], table: Dataset) -> list[list[str]]:
    """The first part of `t.a` is the table's alias, unless it is a struct column."""
    known = {column.name.lower() for column in table.columns}
    return [
        path[1:] if len(path) > 1 and path[0].lower() not in known else path
        for path in map(naming.split, assigned)
    ]


def change_of(
    table: Dataset,
    clauses: Iterable[_Clause],
    call: UserCall,
    views: tuple[Frame, ...] = (),
    inserts: bool = False,
) -> Change:
    """If it `inserts`, the columns that it gives no value get their defaults."""
    scope, parents = Relation(), list(call.parents)
    assigned = [([column.name], Value()) for column in table.columns if inserts]
    for paths, df in clauses:
        frame = calls.frame_of(df) or calls.attach(df, call, views)
        scope.absorb(relation := frame.resolve())
        parents += call.parents
        assigned += zip(paths, (relation[column.id] for column in frame.output), strict=False)
    call.parents = list(dict.fromkeys(parents))
    # Several clauses hold the ON condition. It is recorded once.
    by_text = {row.formulas[0].text if row.formulas else row: row for row in scope.rows}
    scope.rows = dict.fromkeys(by_text.values())
    return commands.assigned(table, scope, assigned)
