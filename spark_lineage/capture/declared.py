"""Lineage that the user states, for a step or source that we cannot see into."""

import difflib
from collections.abc import Iterable
from typing import Any

from spark_lineage import connectors, naming
from spark_lineage.capture import calls, worker
from spark_lineage.capture.frames import Frame
from spark_lineage.model import Column, Dataset, Domain, Origin, Subtype
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.tree import Attribute, Node
from spark_lineage.plan.values import Relation, Value, combine, merge


def attach(df: Any, columns: dict[str, list[str]], source: str | None) -> None:
    step = calls.adopted(df)
    frame = calls.attach(df, calls.user_call("declare"), (step,))
    try:
        frame.relation = worker.submit(lambda: _relation(frame, step, columns, source)).result()
    except LookupError:
        df.__dict__[calls.FRAME] = step
        raise


def _relation(frame: Frame, step: Frame, columns: dict[str, list[str]], source: str | None) -> Relation:
    step.before_question()
    before, run = step.resolve(), Evaluation(frame.call)
    frame.follow([step])
    if source:
        names = dict.fromkeys(naming.split(name)[0] for names in columns.values() for name in names)
        output = [Attribute(at, name) for at, name in enumerate(names)]
        dataset = _dataset(source)._replace(columns=tuple(map(Column, names)))
        inputs = [(run.run(Node("Read", output=output, dataset=dataset)), output)]
    else:
        inputs = [(parent.resolve(), parent.output) for parent in step.parents]
    scope = combine([before, *(relation for relation, _ in inputs)], dict(before.values))
    available = [(column.name, relation[column.id]) for relation, output in inputs for column in output]
    for name, operands in columns.items():
        value = merge(_field(operand, available) for operand in operands).used(Subtype.TRANSFORMATION)
        for column in _find(name.strip("`"), [(c.name, c) for c in frame.output], "this frame"):
            scope.values[column.id] = run.made(value, column.name, (f"declared({', '.join(operands)})",))
    if all(scope[column.id] is not before[column.id] for column in frame.output):
        _forget(step, scope, and_source=bool(source))
    return scope


def _forget(step: Frame, scope: Relation, and_source: bool) -> None:
    """Nothing is left of the step: neither its claim on every input nor, if any, its stand-in source."""
    for row in list(scope.rows):
        if row.gap is Origin.OPAQUE and row.formulas[0].call is step.call:
            del scope.rows[row]
    for key, read in list(scope.reads.items()):
        if and_source and read.call is step.call and read.dataset.domain is Domain.MEMORY:
            del scope.reads[key]


def _field(name: str, available: list[tuple[str, Value]]) -> Value:
    column, *fields = naming.split(name)
    value = merge(_find(column, available, "the input of the step that made this frame"))
    for field in fields:
        value = value.field(field)
    return value


def _find(name: str, among: Iterable[tuple[str, Any]], where: str) -> list[Any]:
    among = list(among)
    if found := [item for other, item in among if other.lower() == name.lower()]:
        return found
    near = difflib.get_close_matches(name, [other for other, _ in among], cutoff=0)
    hint = f"Nearest: {', '.join(near)}." if near else "It has no input: name the dataset with source=."
    raise LookupError(f"There is no column {name!r} in {where}. {hint}")


def _dataset(source: str) -> Dataset:
    if source.lower().startswith("jdbc:"):
        url, _, table = source.rpartition(" ")
        found = connectors.datasets({"format": "jdbc", "url": url, "dbtable": table}, "read")
        if not url or not isinstance(found, list):
            raise LookupError("Name a JDBC source by its URL, a space, and the table.")
        return found[0]
    if naming.is_path(source):
        return Dataset(naming.path_name(source), Domain.STAGE)
    parts = naming.split(source)
    return Dataset(naming.table_name(["default"] * (len(parts) == 1) + parts), Domain.TABLE)
