"""Catalyst's operators, copied into the plain tree: only those that no earlier frame accounts for."""

from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from spark_lineage.capture import jvm
from spark_lineage.capture.jvm.expressions import ExpressionReader
from spark_lineage.plan import operators
from spark_lineage.plan.tree import Expression, Node

MAX_OPERATORS = 100_000

_KEYS_ONLY = {"Filter", "TypedFilter", "Sort", "Deduplicate", "DeduplicateWithinWatermark"}
_JOINS = {"Join", "LateralJoin", "AsOfJoin", "NearestByJoin"}
_SET_OPERATIONS = {"Union", "SequentialStreamingUnion", "Intersect", "Except", "UnionLoop"}

Recognize = Callable[[Any, bool], Node | None]
"""Gives the node of a plan whose lineage is known. The flag: Spark may have renumbered its columns."""


class PlanReader:
    def __init__(self, recognize: Recognize, leaf: Callable[[Any, str], Node], is_sql: bool) -> None:
        self._recognize, self._leaf = recognize, leaf
        self.expressions = ExpressionReader(lambda plan: self.node(plan, output=True))
        self._pending: deque[tuple[Any, Node, int]] = deque()
        self._shared: dict[int, tuple[Any, Node]] = {}
        self._definitions: dict[int, Callable[[], Node]] = {}
        self._count = 0
        self._may_be_known = not is_sql  # SQL gets at other frames through temporary views alone.
        self.in_view = False  # whether a temporary view had to be read through

    def read(self, plan: Any) -> Node:
        root = self.node(plan)
        self.finish()
        return root

    def finish(self) -> None:
        while self._pending:
            self._fill(*self._pending.popleft())

    def node(self, plan: Any, near_input: int = 0, *, output: bool = False, typed: bool = False) -> Node:
        """A node that `finish` will fill in. `near_input` counts down from a join, union or view."""
        node = self._seen(plan, near_input) if self._may_be_known else self._queued(plan, near_input)
        if typed:
            node.output = jvm.typed_output(plan)[0]
        elif output and not node.output:
            node.output = jvm.output(plan)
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
        self._pending.append((plan, node, near_input))
        return node

    def _fill(self, plan: Any, node: Node, near_input: int) -> None:
        kind = node.kind = plan.productPrefix()
        below, read = max(near_input - 1, 0), self.expressions
        self._count += 1
        if self._count > MAX_OPERATORS:
            node.kind, node.note = "Unknown", f"the plan has more than {MAX_OPERATORS:,} operators"
            node.output = node.output or jvm.output(plan)
        elif kind == "Project":
            child = plan.child()
            node.children = [self.node(child, below)]
            # The JVM drops the columns that are only passed on, so width costs nothing here.
            node.expressions = read.aliases(plan.projectList().diff(child.output()))
        elif kind in _KEYS_ONLY or kind in operators.STEERING:
            wide = kind.startswith("Deduplicate")
            child = plan.child()
            node.children = [self.node(child, below)]
            node.keys = read.each(plan.expressions(), set(jvm.texts(child.output())) if wide else ())
        elif kind == "LogicalRelation" or (kind == "View" and not plan.isTempView()):
            self._become(node, self._leaf(plan, kind))
        elif kind == "WithCTE":
            for cte in jvm.items(plan.cteDefs()):
                self._definitions[cte.id()] = cache(partial(self.node, cte.child(), 1, output=True))
            node.children = [self.node(plan.plan(), near_input)]
        elif kind in operators.TRANSPARENT:
            self._may_be_known |= kind == "View"
            node.children = [self.node(plan.child(), 2 if kind == "View" else near_input)]
            self.in_view |= kind == "View" and not node.children[0].kind
        elif kind == "Window":
            node.children = [self.node(plan.child())]
            node.expressions = read.aliases(plan.windowExpressions())
        elif kind in ("Aggregate", "Expand", "Generate"):
            self._fill_reshaping(plan, node)
        elif kind in _JOINS:
            sides = (plan.left(), plan.right()) if kind == "Join" else jvm.items(plan.children())
            node.children = [self.node(side, 2, output=True) for side in sides]
            node.keys = read.each(plan.expressions())
        elif kind in _SET_OPERATIONS:
            node.children = self._sides(plan)
            node.output = node.output or jvm.output(plan)
            node.id = plan.id() if kind == "UnionLoop" else 0
        else:
            node.output = node.output or jvm.output(plan)
            self._fill_by_position(plan, node)

    def _sides(self, plan: Any) -> list[Node]:
        """Spark flattens a union of unions. Where the two are known, their sides are not read again."""
        children = plan.children()
        count = children.size()

        def part(start: int, end: int) -> Any:
            if end == start + 1:
                return children.apply(start)
            return plan.withNewChildrenInternal(children.slice(start, end).toIndexedSeq())

        for at in dict.fromkeys((count - 1, count // 2, 1)) if count > 2 and self._may_be_known else ():
            left, right = part(0, at), part(at, count)
            longer = right if at == 1 else left
            if known := self._recognize(longer, True):
                known.output = jvm.typed_output(longer)[0]
                return [known if s is longer else self.node(s, 2, typed=True) for s in (left, right)]
        return [self.node(children.apply(at), 2, typed=True) for at in range(count)]

    def _fill_reshaping(self, plan: Any, node: Node) -> None:
        child, read = plan.child(), self.expressions
        node.children = [self.node(child)]
        if node.kind == "Generate":
            outputs = map(jvm.attribute, jvm.texts(plan.generatorOutput()))
            node.expressions = [read.formula(plan.generator())]
            node.expressions += [Expression("Output", name=name, id=id) for id, name, _ in outputs]
            return
        columns = set(jvm.texts(child.output()))
        if node.kind == "Aggregate":
            node.keys = read.each(plan.groupingExpressions(), columns)
            node.expressions = read.aliases(plan.aggregateExpressions())
        else:
            node.output = node.output or jvm.output(plan)
            node.expressions = [
                e for row in jvm.items(plan.projections()) for e in read.each(row, columns)
            ]

    def _fill_by_position(self, plan: Any, node: Node) -> None:
        if node.kind == "CTERelationRef" and (definition := self._definitions.get(plan.cteId())):
            node.children = [definition()]
        elif node.kind == "UnionLoopRef":
            node.id = plan.loopId()
        elif children := jvm.items(plan.children()):
            node.children = [
                self.node(child, 2 * (len(children) > 1), output=True) for child in children
            ]
            available = jvm.methods(plan, node.kind)
            for keys in ("groupingAttributes", "leftAttributes", "rightAttributes"):
                if keys in available:
                    node.keys += self.expressions.each(getattr(plan, keys)())
            if node.kind == "MergeRows":
                self._fill_merge(plan, node)
        else:
            self._become(node, self._leaf(plan, node.kind))

    def _fill_merge(self, plan: Any, node: Node) -> None:
        """Each WHEN clause has a condition, and gives no row, one, or a deleted and an inserted one."""
        groups = (plan.matchedInstructions(), plan.notMatchedInstructions())
        for group in (*groups, plan.notMatchedBySourceInstructions()):
            for clause in jvm.items(group):
                node.keys.append(self.expressions.formula(clause.condition()))
                for row in jvm.items(clause.outputs()):
                    node.expressions += self.expressions.each(row)

    @staticmethod
    def _become(node: Node, leaf: Node) -> None:
        for name in Node.__slots__:
            setattr(node, name, getattr(leaf, name))
