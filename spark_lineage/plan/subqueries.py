"""Prints the plan of a subquery as SQL."""

from spark_lineage.plan.layout import Item, Plans, each, join_words, listed, unwrapped
from spark_lineage.plan.tree import Attribute, Expression, Node, reference
from spark_lineage.plan.values import Name, Relation


def subquery(part: Expression, plan: Node, plans: Plans) -> list[Item]:
    if part.kind == "Exists":  # Its columns do not matter, and Spark has spelled out its `*`.
        return ["EXISTS (", *_select(plan, [], plans), ")"]
    return ["(", *_select(plan, plan.output, plans), ")"]


def _select(node: Node, output: list[Attribute], plans: Plans) -> list[Item]:
    """A subquery, down to the tables and named subqueries that it reads, which have their own steps."""
    distinct = ""
    clauses: list[Item] = []
    while node.kind in _ABOVE_SELECT:
        distinct = "DISTINCT " if node.kind == "Distinct" else distinct
        if words := _ABOVE_SELECT.get(node.kind):
            clauses[:0] = [words, *each(node.keys, _scope(node, plans))]
        node = node.children[0]
    if node.kind == "Project" and node.children[0].kind in ("Project", "Aggregate"):
        copied = [unwrapped(_column_of(node, column)) for column in output]
        if copied and all(part.kind == "AttributeReference" for part in copied):  # Spark's own casts
            node, output = node.children[0], [Attribute(part.id, part.name) for part in copied]
    if node.kind in ("Union", "Intersect", "Except"):
        words = f" {node.kind.upper()}{' ALL' * (node.name == 'ALL' and not distinct)} "
        return [*listed((_select(side, side.output, plans) for side in node.children), words), *clauses]
    columns: list[Item] = ["*"]
    if node.kind in ("Project", "Aggregate"):
        shown = [_column_of(node, column) for column in output] or [*node.keys, *node.expressions]
        columns = each(shown, _scope(node, plans)) or columns
        clauses[:0] = [" GROUP BY ", *each(node.keys, _scope(node, plans))] if node.keys else []
        node = node.children[0]
    elif node.relation and output:  # a DataFrame, whose calls have their own steps
        columns = each(map(reference, output), node.relation)
    if node.kind == "Filter":
        clauses[:0] = [" WHERE ", *each(node.keys, _scope(node, plans))]
        node = node.children[0]
    tables = [] if node.kind == "OneRowRelation" else [" FROM ", *_tables(node, plans)]
    return ["SELECT ", distinct, *columns, *tables, *clauses]


def _column_of(node: Node, column: Attribute) -> Expression:
    return next((alias for alias in node.expressions if alias.id == column.id), reference(column))


_ABOVE_SELECT = {
    "GlobalLimit": " LIMIT ",
    "Sort": " ORDER BY ",
    "LocalLimit": "",
    "Distinct": "",
    "Subquery": "",
}


def _tables(node: Node, plans: Plans) -> list[Item]:
    if node.kind == "Join":
        left, right = (_tables(side, plans) for side in node.children)
        if not node.keys:
            return [*left, ", ", *right]
        return [
            *left,
            f" {join_words(node.name)} ",
            *right,
            " ON ",
            *each(node.keys, _scope(node, plans)),
        ]
    if node.kind == "Subquery" or node.name.startswith("__auto_generated"):
        return _tables(node.children[0], plans)
    if node.kind == "SubqueryAlias":
        below = node.children[0]
        is_renamed = below.kind == "SubqueryAlias"
        return [Name(below.name), " ", Name(node.name)] if is_renamed else [Name(node.name)]
    if node.kind in ("Project", "Aggregate", "Filter", "Union", *_ABOVE_SELECT):
        return ["(", *_select(node, node.output, plans), ")"]
    return [Name(_scope(node, plans).qualifier or "subquery")]


def _scope(node: Node, plans: Plans) -> Relation:
    """A subquery that Spark has rewritten is printed as it was typed, and that copy is not evaluated."""
    return plans.get(node) or Relation()
