"""MERGE, UPDATE and DELETE on Spark Connect: each clause is explained as a query that is never run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from spark_lineage import naming
from spark_lineage.capture import calls, catalogs
from spark_lineage.capture.connect.tokens import Tokens
from spark_lineage.plan import commands
from spark_lineage.plan.events import Change
from spark_lineage.plan.values import Relation, UserCall, Value


class When(NamedTuple):
    rows: Any  # the target, the source, or the two joined
    condition: Any
    assignments: dict[str, Any] | None  # None takes every column of the source


def of_statement(spark: Any, tokens: Tokens, call: UserCall) -> list[Change]:
    from pyspark.sql.connect.functions import expr

    start = tokens.find_all("merge", "update", "delete")[0]
    ctes, tokens = tokens[:start], tokens[start:]
    first = tokens.word(0)
    parts, at = tokens.name_after({"merge": "into", "delete": "from"}.get(first, first))

    def aliased(df: Any, rest: Tokens) -> Any:
        names = [token.text.strip("`") for token in rest.tokens if token.text.lower() != "as"]
        return df.alias(names[0]) if names else df

    def condition(found: Tokens, word: str) -> Any:
        return None if (at := found.find(word)) is None else expr(str(found[at + 1 :]))

    def assigned(found: Tokens) -> dict[str, Any]:
        pairs = ((item, item.find_all("=")[0]) for item in found.split())
        return {str(item[:equals]): expr(str(item[equals + 1 :])) for item, equals in pairs}

    end = tokens.find("using", "set", "where")
    target = aliased(spark.table(naming.join(parts)), tokens[at:end])
    if first != "merge":
        sets = assigned(tokens[at : tokens.find("where")].split("set")[1]) if first == "update" else {}
        return [_change(spark, parts, None, [When(target, condition(tokens, "where"), sets)], call)]
    head, *clauses = tokens[tokens.find_all("using")[0] + 1 :].split("when")
    given = head[: head.find("on")]
    length = len(given.inner()) + 2 if given.word(0) == "(" else given.name(0)[1]
    source = spark.sql(f"{ctes} SELECT * FROM {given[:length]}", tokens.parameters)
    source = source.alias(given.tokens[length - 1].text.strip("`")) if given.word(0) != "(" else source
    source = aliased(source, given[length:])
    joined = target.join(source, condition(head, "on"))

    def when(clause: Tokens) -> When:
        test, action = clause.split("then")
        rows = joined if test.word(0) == "matched" else target if test.word(3) == "source" else source
        if "*" in action.words()[:3] or action.word(0) == "delete":
            return When(rows, condition(test, "and"), {} if action.word(0) == "delete" else None)
        if action.word(0) == "update":
            return When(rows, condition(test, "and"), assigned(action[2:]))
        pairs = zip(action.group_after("insert"), action.group_after("values"), strict=True)
        return When(rows, condition(test, "and"), {str(name): expr(str(value)) for name, value in pairs})

    return [_change(spark, parts, source, [When(joined, None, {}), *map(when, clauses)], call)]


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

    spark = source.sparkSession
    target = spark.table(writer._target_table)
    joined = target.join(source, writer._condition)

    def whens(rows: Any, actions: list[Any]) -> Iterator[When]:
        for action in actions:
            test = Column(Sent(action.condition)) if action.HasField("condition") else None
            sets = {
                a.key.expression_string.expression: Column(Sent(a.value)) for a in action.assignments
            }
            is_star = action.ActionType.Name(action.action_type).endswith("STAR")
            yield When(rows, test, None if is_star else sets)

    clauses = [
        When(joined, None, {}),
        *whens(joined, writer._matched_actions),
        *whens(source, writer._not_matched_actions),
        *whens(target, writer._not_matched_by_source_actions),
    ]
    call.parents = [calls.adopted(source).call]
    return [_change(spark, naming.split(writer._target_table), source, clauses, call)]


def _change(spark: Any, parts: list[str], source: Any, clauses: list[When], call: UserCall) -> Change:
    from pyspark.sql.connect.functions import lit

    table, scope, parents = catalogs.of(spark).table(parts), Relation(), list(call.parents)
    known = {column.name.lower() for column in table.columns}
    assigned: list[tuple[list[str], Value]] = []
    for rows, condition, assignments in clauses:
        if assignments is None:
            names = [naming.join([name]) for name in source.columns if name.lower() in known]
            assignments = {name: source[name] for name in names}
        # The first part of `t.a` is the table's alias, unless it is a struct column.
        paths = [path[path[0].lower() not in known :] for path in map(naming.split, assignments)]
        values = [value.alias(path[0]) for path, value in zip(paths, assignments.values(), strict=True)]
        chosen = rows if condition is None else rows.filter(condition)
        frame = calls.attach(chosen.select(*values, lit(0)), call)
        scope.absorb(relation := frame.resolve())
        parents += call.parents
        assigned += zip(paths, (relation[column.id] for column in frame.output), strict=False)
    call.parents = list(dict.fromkeys(parents))
    scope.rows = dict.fromkeys({row.formulas[0].text: row for row in scope.rows}.values())  # ON, once
    return commands.assigned(table, scope, assigned)
