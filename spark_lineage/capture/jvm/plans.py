"""Catalyst's operators, copied into the plain tree: only those that no earlier frame accounts for."""

from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from functools import cache, partial
from typing import Any, NamedTuple

from spark_lineage.capture import jvm
from spark_lineage.capture.jvm import expressions
from spark_lineage.capture.jvm.expressions import ExpressionReader
from spark_lineage.capture.jvm.walker import Depth, Field, Layout, Read, Walker
from spark_lineage.plan import named, operators
from spark_lineage.plan.tree import Attribute, Expression, Node, constant
from spark_lineage.plan.values import UserCall

MAX_OPERATORS = 100_000

_PLAN = "org.apache.spark.sql.catalyst.plans.logical.LogicalPlan"
_SET_OPERATIONS = {"Union", "SequentialStreamingUnion", "Intersect", "Except", "UnionLoop"}

Recognize = Callable[[Any, bool], Node | None]
"""Gives the node of a plan whose lineage is known. The flag: Spark may have renumbered its columns."""
Leaf = Callable[[Any, str, dict[str, Any]], Node]
"""Gives the node of a leaf, from its handle, its kind and its `Operator.fields`."""


class Operator(NamedTuple):
    kind: str
    handle: Any
    fields: dict[str, Any]  # what `_FIELDS` lists for its kind. A plan there is a handle or an Operator.


class Place(Enum):
    """Where an operator is."""

    STATEMENT = auto()  # in SQL, which gets at other frames through temporary views alone
    SQL_VIEW = auto()
    FRAME = auto()  # in a DataFrame's plan, or in a temporary view of one


def _aliases(getter: str) -> Field:
    """The JVM passes over the columns that are only carried along, so width costs little."""
    return Field(Read.NODES, getter, expressions.PACKAGE + "Alias")


_CHILD, _OUTPUT = {"child": Field(Read.NODE, "child")}, {"output": Field(Read.TEXTS, "output")}
_KEYS = {"keys": Field(Read.NODES, "expressions")}
_FIELDS = {
    **dict.fromkeys(operators.TRANSPARENT, _CHILD),
    **dict.fromkeys((*operators.CONDITIONS, *operators.STEERING), _CHILD | _KEYS),
    **dict.fromkeys(("LateralJoin", "AsOfJoin", "NearestByJoin"), _KEYS),
    "Project": _CHILD | _OUTPUT | {"expressions": _aliases("projectList")},
    "Window": _CHILD | {"expressions": _aliases("windowExpressions")},
    "Aggregate": _CHILD
    | {
        "keys": Field(Read.NODES, "groupingExpressions"),
        "expressions": _aliases("aggregateExpressions"),
    },
    "Expand": _CHILD | _OUTPUT | {"expressions": Field(Read.ROWS, "projections")},
    "Generate": _CHILD
    | {"generator": Field(Read.NODE, "generator"), "made": Field(Read.TEXTS, "generatorOutput")}
    | {"is_outer": Field(Read.VALUE, "outer")},
    "SubqueryAlias": _CHILD | {"name": Field(Read.VALUE, "alias")},
    "Sample": _CHILD | {"low": Field(Read.VALUE, "lowerBound"), "high": Field(Read.VALUE, "upperBound")},
    "Distinct": _CHILD | _OUTPUT,
    "Join": _KEYS
    | {"name": Field(Read.VALUE, "joinType.toString"), "sides": Field(Read.NODES, "children")}
    | {side: Field(Read.TEXTS, f"{side}.output") for side in ("left", "right")},
    "LogicalRelation": _OUTPUT
    | {"is_table": Field(Read.VALUE, "catalogTable.isDefined")}
    | {
        "table": Field(Read.VALUE, "catalogTable.hashCode"),
        "schema": Field(Read.VALUE, "schema.hashCode"),
    },
    "View": {"is_temporary": Field(Read.VALUE, "isTempView")},
    "WithCTE": {"child": Field(Read.NODE, "plan"), "definitions": Field(Read.NODES, "cteDefs")},
    "CTERelationDef": _CHILD | _OUTPUT | {"id": Field(Read.VALUE, "id")},
    "CTERelationRef": _OUTPUT | {"id": Field(Read.VALUE, "cteId")},
}


@cache
def _layout(owner: str, kind: str) -> Layout:
    fields = _FIELDS.get(kind, {})

    def build(reader: ExpressionReader, kind: str, handle: Any, *values: Any) -> Operator:
        return Operator(kind, handle, dict(zip(fields, values, strict=True)))

    return Layout(owner, (Field(Read.HANDLE), *fields.values()), build, is_plan=True)


def _layout_of(thing: Any, kind: Any) -> Layout:
    if not jvm.is_a(thing, _PLAN):
        return expressions.layout_of(thing, kind)
    name = thing.productPrefix()
    return _layout(kind.getName(), name) if name in _FIELDS else _layout(_PLAN, "")


_walkers = cache(partial(Walker, layout_of=_layout_of))


class PlanReader:
    def __init__(self, recognize: Recognize, leaf: Leaf, call: UserCall) -> None:
        """`call` made the plan."""
        is_sql, self.lists_columns = call.operation == "sql", call.operation in named.LISTS_COLUMNS
        self._recognize, self._leaf, self._call = recognize, leaf, call
        self.expressions = ExpressionReader(lambda handle: _walkers(handle._gateway), self._with_output)
        self.expressions.expect(*call.all_sql)
        self._pending: deque[tuple[Any, Node, int, Place]] = deque()
        self._shared: dict[int, tuple[Any, Node]] = {}
        self._definitions: dict[int, Node] = {}
        self._count = 0
        self._place = Place.STATEMENT if is_sql else Place.FRAME  # of the operator that is being read

    @property
    def in_view(self) -> bool:
        """Whether the operator that is being read is a DataFrame's, and so was not typed as SQL."""
        return self._place is Place.FRAME

    def read(self, plan: Any) -> Node:
        root = self.node(plan)
        self.finish()
        return root

    def finish(self) -> None:
        while self._pending:
            plan, node, near_input, self._place = self._pending.popleft()
            self._fill(plan, node, near_input)

    def node(self, plan: Any, near_input: int = 0, *, output: bool = False, typed: bool = False) -> Node:
        """A node that `finish` will fill in. `near_input` counts down from a join, union or view."""
        is_new = self._place is Place.STATEMENT
        node = self._queued(plan, near_input) if is_new else self._seen(plan, near_input)
        if typed:
            node.output = jvm.typed_output(plan)[0]
        elif output and not node.output:
            node.output = jvm.output(plan)
        return node

    def _with_output(self, plan: Any, output: list[str], near_input: int = 0) -> Node:
        node = self.node(plan, near_input)
        node.output = node.output or _attributes(output)
        return node

    def _seen(self, plan: Any, near_input: int) -> Node:
        if node := self._recognize(plan, near_input > 0):
            return node
        if not near_input:
            return self._queued(plan, near_input)
        identity = jvm.identity(plan)
        if identity not in self._shared or not self._shared[identity][0].equals(plan):
            self._shared[identity] = plan, self._queued(plan, near_input)
        return self._shared[identity][1]

    def _queued(self, plan: Any, near_input: int) -> Node:
        node = Node("")
        self._pending.append((plan, node, near_input, self._place))
        return node

    def _operator(self, plan: Any) -> Operator:
        """Where no part of it can be known already, all that is below it comes along."""
        depth = Depth.PLANS if self._place is Place.STATEMENT else Depth.EXPRESSIONS
        return plan if isinstance(plan, Operator) else self.expressions.read(plan, depth)

    def _fill(self, given: Any, node: Node, near_input: int) -> None:
        kind, plan, fields = self._operator(given)
        node.kind, node.name = kind, fields.get("name", "")
        node.expressions, node.keys = fields.get("expressions", []), fields.get("keys", [])
        if kind != "Project" or self.lists_columns:  # Most projections are wide, and only add a column.
            node.output = node.output or _attributes(fields.get("output", ()))
        self._count += 1
        if self._count > MAX_OPERATORS:
            note = f"the plan has more than {MAX_OPERATORS:,} operators"
            _become(node, Node("Unknown", output=node.output or jvm.output(plan), note=note))
        elif "child" in fields:
            self._fill_unary(node, fields, near_input)
        elif kind == "Join":
            outputs = fields["left"], fields["right"]
            node.children = [
                self._with_output(*side, 2) for side in zip(fields["sides"], outputs, strict=True)
            ]
        elif kind == "View" and fields["is_temporary"]:
            if text := jvm.optional(plan.desc().viewText()):
                self._call.views = list(dict.fromkeys([*self._call.views, text]))
                self.expressions.expect(text)
            self._place = Place.SQL_VIEW if text else Place.FRAME
            node.children = [self.node(plan.child(), 2)]
        elif kind in ("LogicalRelation", "View"):
            _become(node, self._leaf(plan, kind, fields))
        elif kind == "CTERelationRef" and (definition := self._definitions.get(fields["id"])):
            node.children = [definition]
        elif kind in _SET_OPERATIONS:
            node.children = self._sides(plan)
            node.output = node.output or jvm.output(plan)
            node.id = plan.id() if kind == "UnionLoop" else 0
            node.name = "ALL" if kind not in ("Intersect", "Except") or plan.isAll() else ""
        else:
            node.output = node.output or jvm.output(plan)
            self._fill_by_position(plan, node)

    def _fill_unary(self, node: Node, fields: dict[str, Any], near_input: int) -> None:
        ctes = []
        for definition in map(self._operator, fields.get("definitions", ())):
            ctes.append(self._with_output(definition.fields["child"], definition.fields["output"], 1))
            self._definitions[definition.fields["id"]] = ctes[-1]
        if node.kind == "Generate":
            made = (
                Expression("Output", name=name, id=id) for id, name, _ in _attributes(fields["made"])
            )
            node.expressions, node.name = [fields["generator"], *made], "OUTER" * fields["is_outer"]
        elif node.kind == "Sample":
            node.keys = [constant(repr(fields[bound]), "number") for bound in ("low", "high")]
        is_passed_on = node.kind in operators.TRANSPARENT or node.kind == "SubqueryAlias"
        below = near_input if is_passed_on else max(near_input - 1, 0)
        # A CTE that nothing uses must still find its columns.
        node.children = [self.node(fields["child"], below), *ctes]
        if node.kind == "Distinct":
            node.children[0].output = node.children[0].output or node.output

    def _sides(self, plan: Any) -> list[Node]:
        """Spark flattens a union of unions. Where the two are known, their sides are not read again."""
        children = plan.children()
        count = children.size()

        def part(start: int, end: int) -> Any:
            if end == start + 1:
                return children.apply(start)
            return plan.withNewChildrenInternal(children.slice(start, end).toIndexedSeq())

        may_be_known = count > 2 and self._place is not Place.STATEMENT
        for at in dict.fromkeys((count - 1, count // 2, 1)) if may_be_known else ():
            left, right = part(0, at), part(at, count)
            longer = right if at == 1 else left
            if known := self._recognize(longer, True):
                known.output = jvm.typed_output(longer)[0]
                return [known if s is longer else self.node(s, 2, typed=True) for s in (left, right)]
        return [self.node(children.apply(at), 2, typed=True) for at in range(count)]

    def _fill_by_position(self, plan: Any, node: Node) -> None:
        if node.kind == "UnionLoopRef":
            node.id = plan.loopId()
        elif children := jvm.items(plan.children()):
            near_input = 2 * (len(children) > 1 or node.kind == "LateralJoin")
            node.children = [self.node(child, near_input, output=True) for child in children]
            available = jvm.methods(plan, node.kind)
            for keys in ("groupingAttributes", "leftAttributes", "rightAttributes"):
                if keys in available:
                    node.keys += self.expressions.each(getattr(plan, keys)())
            if "joinType" in available:
                node.name = plan.joinType().toString()
            if node.kind == "MergeRows":
                self._fill_merge(plan, node)
        else:
            _become(node, self._leaf(plan, node.kind, {}))

    def _fill_merge(self, plan: Any, node: Node) -> None:
        """Each WHEN clause has a condition, and gives no row, one, or a deleted and an inserted one."""
        groups = (plan.matchedInstructions(), plan.notMatchedInstructions())
        for group in (*groups, plan.notMatchedBySourceInstructions()):
            for clause in jvm.items(group):
                node.keys.append(self.expressions.formula(clause.condition()))
                for row in jvm.items(clause.outputs()):
                    node.expressions += self.expressions.each(row)


def _attributes(texts: Any) -> list[Attribute]:
    return list(map(jvm.attribute, texts))


def _become(node: Node, other: Node) -> None:
    for name in Node.__slots__:
        setattr(node, name, getattr(other, name))
