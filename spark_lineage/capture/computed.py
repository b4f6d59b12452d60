"""The columns that Delta fills in by itself, and those that its formulas and constraints need."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import calls, schemas
from spark_lineage.capture.lakehouse import DeltaLog, Table
from spark_lineage.capture.sql_call import SqlCall
from spark_lineage.model import Action, Column, Dataset, Input
from spark_lineage.plan.events import Change
from spark_lineage.plan.values import Formula, UserCall, Value, merge, unknown
from spark_lineage.walk import bottom_up

_FORMULA = "delta.generationExpression"


def completed(
    spark: Any, table: Table, log: DeltaLog | None, change: Change, target: Dataset, call: UserCall
) -> Change | None:
    """A write with all that the table adds to it, or None if that is nothing."""
    if change.action is Action.CREATE or not change.columns:
        return None
    if not log:
        return _unexplained(change, target.columns)
    columns = schemas.parse_type(log.schema)[1]
    formulas = {
        f["name"]: f["metadata"][_FORMULA] for f in log.schema["fields"] if _FORMULA in f["metadata"]
    }
    given = {name.lower(): value for name, value in change.columns}
    missing = [] if change.assigns else [c.name for c in columns if c.name.lower() not in given]
    if not (formulas or log.checks or missing):
        return None
    added = dict.fromkeys(missing, Value())  # a default, an identity or NULL
    for name, formula in _evaluated(spark, table, formulas, log.checks, call).items():
        is_changed = not change.assigns or any(link.column.lower() in given for link in formula.inputs)
        # Delta only checks a value that the job supplies. Spark supplies NULL for a column left out.
        own = given.get(name.lower())
        if is_changed if own is None else not own.inputs:
            added[name] = _over(formula, given, change)
    return _with_columns(change, added, columns)


def _unexplained(change: Change, columns: tuple[Column, ...]) -> Change | None:
    """For a table whose log we cannot see. Any column that the write left out may have a formula."""
    given = {name.lower() for name, value in change.columns if value.inputs or value.formulas}
    gap = merge([*(value for _, value in change.columns), unknown("the table may compute this column")])
    added = {c.name: gap for c in columns if c.name.lower() not in given}
    return _with_columns(change, added, columns) if added and not change.assigns else None


def note_needs(spark: Any, table: Table, check: str, call: UserCall) -> None:
    _evaluated(spark, table, {}, [check], call)


def _evaluated(
    spark: Any, table: Table, formulas: dict[str, str], checks: Iterable[str], call: UserCall
) -> dict[str, Value]:
    """Spark resolves them in a query that is never run. `call` needs each column that they name."""
    listed = [f"{formula} AS {naming.join([name])}" for name, formula in formulas.items()]
    if not (listed := listed + [f"({check}) AS holds" for check in checks]):
        return {}
    query = SqlCall(spark, "").dataframe(f"SELECT {', '.join(listed)} FROM {naming.join(table.parts)}")
    frame = calls.attach(query, UserCall("sql", (" ".join(listed),), call.site))
    relation = frame.resolve()
    frame.call.args = ()
    call.named |= frame.call.named
    return {name: relation[column.id] for name, column in zip(formulas, frame.output, strict=False)}


def _over(formula: Value, given: dict[str, Value], change: Change) -> Value:
    """A formula of the table's columns, as one of what the write puts into them."""
    reads = change.relation.reads.items()
    itself = next((key for key, read in reads if read.dataset.name == change.target.name), None)

    def operand(name: str) -> Value:
        is_kept = change.assigns and itself is not None
        return given.get(name.lower()) or Value(frozenset([Input(itself or 0, name)] * is_kept))

    value = merge(
        [
            replace(formula, inputs=frozenset(), formulas=()),
            *(operand(i.column).through(i) for i in sorted(formula.inputs)),
        ]
    )
    steps: dict[Formula, Formula] = {}
    for step in bottom_up(formula.formulas, lambda step: step.parents):
        steps[step] = replace(step, parents=[steps[parent] for parent in step.parents] or value.formulas)
    return replace(value, formulas=tuple(steps[step] for step in formula.formulas))


def _with_columns(change: Change, added: dict[str, Value], columns: tuple[Column, ...]) -> Change:
    """In the order and the spelling of the table."""
    values = {name.lower(): value for name, value in [*change.columns, *added.items()]}
    written = {column.name.lower(): column for column in change.target.columns}
    target = change.target._replace(
        columns=tuple(written.get(c.name.lower(), c)._replace(name=c.name) for c in columns)
    )
    listed = [(c.name, values[c.name.lower()]) for c in columns if c.name.lower() in values]
    return replace(change, target=target, columns=listed)
