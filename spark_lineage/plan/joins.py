"""Telling apart the columns that the two sides of a join have in common."""

import re
from dataclasses import replace

from spark_lineage.plan.tree import Node
from spark_lineage.plan.values import Formula, Name, Relation, UserCall, Value, combine


def short_name(dataset: str) -> str:
    """What a table or folder is called in formulas: nothing in it changes from run to run."""
    last = re.split(r"[./]", re.sub(r"(/[^/]*\d[^/]*)+$|\.(csv|jsonl?|parquet)$|`", "", dataset))[-1]
    return re.sub(r"(^|[_-])[^_-]*\d.*", "", last)


def side_by_side(node: Node, inputs: list[Relation]) -> Relation:
    """Only outputs count: a column that one side dropped may share its id with one of the other's."""
    values: dict[int, Value] = {}
    for child, relation in zip(node.children, inputs, strict=True):
        values = {column.id: relation[column.id] for column in child.output} | values
    return combine(inputs, values)


def qualify(scope: Relation, node: Node, left: Relation, right: Relation, call: UserCall) -> None:
    """Note each column's side. In a self-join, nothing else in its lineage would say which it is."""
    sides = [
        {column.id: side.qualifiers.get(column.id, side.qualifier) for column in child.output}
        for side, child in zip((left, right), node.children, strict=True)
    ]
    on_left = {column.name.lower(): column for column in node.children[0].output}
    pairs = [(a, b) for b in node.children[1].output if (a := on_left.get(b.name.lower()))]
    scope.qualifiers = qualifiers = sides[1] | sides[0]
    scope.ambiguous = left.ambiguous | right.ambiguous | {b.name.lower() for _, b in pairs}
    for a, b in pairs:
        is_alike = qualifiers[a.id] == qualifiers[b.id]
        is_self_join = _origins(scope, a.id) == _origins(scope, b.id)
        for column, side in (a, "left"), (b, "right"):
            qualifier = qualifiers[column.id] = side if is_alike else qualifiers[column.id] or side
            value = scope[column.id]
            if is_self_join and not any(formula.qualifier for formula in value.formulas):
                text = Name(qualifier), ".", Name(column.name)
                step = Formula(call, column.name, text, value.formulas, qualifier)
                scope.values[column.id] = replace(value, formulas=(step,))


def _origins(scope: Relation, id: int) -> set[tuple[str, str]]:
    links = (link for link in scope[id].inputs if link.source >= 0)
    return {(scope.reads[link.source].dataset.name, link.column) for link in links}
