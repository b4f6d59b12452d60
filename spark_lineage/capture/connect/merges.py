"""MERGE, UPDATE and DELETE on Spark Connect: each clause is explained as a query that is never run."""

from collections.abc import Iterable, Iterator
from typing import Any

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


def of_statement(
    statement: SqlCall, part: Modification, call: UserCall, views: tuple[Frame, ...]
) -> Change:
    lookup = catalogs.of(statement.spark)
    if not statement.is_complete or lookup.is_temporary(part.table):
        raise Unrecognized
    table = lookup.table(part.table)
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
    return _change(table, map(clause, whens), call, views)


def of_writer(writer: Any, source: Any, call: UserCall) -> list[Change]:
    from pyspark.sql.connect.column import Column
    from pyspark.sql.connect.expressions import Expression
    from pyspark.sql.connect.functions import lit

    class Sent(Expression):
        """The writer keeps its expressions only as it will send them."""

        def __init__(self, message: Any) -> None:
            super().__init__()
            self.message = message

        def to_plan(self, session: Any) -> Any:
            return self.message

    spark = source.sparkSession
    table = catalogs.of(spark).table(naming.split(writer._target_table))
    target = spark.table(writer._target_table)
    joined = target.join(source, writer._condition)

    def clauses(rows: Any, actions: list[Any]) -> Iterator[_Clause]:
        for action in actions:
            sets = {
                a.key.expression_string.expression: Column(Sent(a.value)) for a in action.assignments
            }
            if action.ActionType.Name(action.action_type).endswith("STAR"):
                sets = {name: source[name] for name in _shared(source, table)}
            paths = _paths(sets, table)
            values = [value.alias(path[0]) for path, value in zip(paths, sets.values(), strict=True)]
            chosen = (
                rows.filter(Column(Sent(action.condition))) if action.HasField("condition") else rows
            )
            yield paths, chosen.select(*values, lit(0))

    found: list[_Clause] = [
        ([], joined.select(lit(0))),
        *clauses(joined, writer._matched_actions),
        *clauses(source, writer._not_matched_actions),
        *clauses(target, writer._not_matched_by_source_actions),
    ]
    call.parents = [calls.adopted(source).call]
    return [_change(table, found, call)]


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


def _change(
    table: Dataset, clauses: Iterable[_Clause], call: UserCall, views: tuple[Frame, ...] = ()
) -> Change:
    scope, parents = Relation(), list(call.parents)
    assigned: list[tuple[list[str], Value]] = []
    for paths, df in clauses:
        frame = calls.attach(df, call, views)
        scope.absorb(relation := frame.resolve())
        parents += call.parents
        assigned += zip(paths, (relation[column.id] for column in frame.output), strict=False)
    call.parents = list(dict.fromkeys(parents))
    # Several clauses hold the ON condition. It is recorded once.
    by_text = {row.formulas[0].text if row.formulas else row: row for row in scope.rows}
    scope.rows = dict.fromkeys(by_text.values())
    return commands.assigned(table, scope, assigned)
