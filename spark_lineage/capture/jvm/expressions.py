"""Catalyst's expressions, copied into the plain tree.

Not through `toJSON`: it repeats operands at each level of `nullif` or CASE, so it grows exponentially.
"""

import functools
import itertools
import json
import re
from collections.abc import Callable, Container
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import jvm, schemas
from spark_lineage.capture.jvm.shapes import Shape
from spark_lineage.plan.expressions import SUBQUERIES
from spark_lineage.plan.tree import Expression, Node
from spark_lineage.walk import bottom_up

_GIVES_FIELDS = {"CreateNamedStruct", "UpdateFields", "ArraysZip"}
_GIVES_FIELDS |= {"ArrayTransform", "ZipWith", "TransformValues", "MapZipWith"}
_CHAR_CHECKS = {"readSidePadding", "charTypeWriteSideCheck", "varcharTypeWriteSideCheck"}
_PACKAGE = "org.apache.spark.sql.catalyst.expressions."

_PLAIN_ALIAS = re.compile(r"(.*) AS (\w+)#\d+L?", re.DOTALL)

_operands_of: dict[str, Callable[[Any], list[Any]]] = {}


class ExpressionReader:
    def __init__(self, subquery: Callable[[Any], Node]) -> None:
        self.subquery = subquery

    def each(self, sequence: Any, columns: Container[str] = ()) -> list[Expression]:
        """Formulas. One whose text is among `columns` is that column, and costs no round trip."""
        return [
            _reference(text) if text in columns else self.formula(sequence.apply(at), text)
            for at, text in enumerate(jvm.texts(sequence))
        ]

    def aliases(self, sequence: Any) -> list[Expression]:
        """The new columns among named expressions, the rest of which are attributes."""
        listed = enumerate(jvm.texts(sequence))
        named = ((sequence.apply(at), text) for at, text in listed if " AS " in text)
        return list(filter(None, itertools.starmap(self._alias, named)))

    def _alias(self, alias: Any, text: str) -> Expression | None:
        sql, _, name = alias.sql().rpartition(" AS ")
        if (plain := _PLAIN_ALIAS.fullmatch(text)) and plain[2] == name:
            child = self._formula(functools.cache(alias.child), sql, plain[1])
        elif alias.productPrefix() == "Alias":
            name, child = alias.name(), self.formula(alias.child())
        else:
            return None
        metadata = alias.explicitMetadata().toString()
        tags = tuple(schemas.tags(json.loads(metadata[5:-1]))) if metadata != "None" else ()
        return Expression("Alias", [child], name, jvm.attribute(text).id, child.sql, tags=tags)

    def formula(self, handle: Any, text: str = "") -> Expression:
        return self._formula(lambda: handle, handle.sql(), text or handle.toString())

    def _formula(self, handle: Callable[[], Any], sql: str, text: str) -> Expression:
        shape = Shape(sql, text)
        if not (root := shape.recall()):
            shape.learn(root := self._walk(handle(), sql, self._fill))
        parts = bottom_up([root], lambda part: part.children)
        if any(_operands_of.get(part.kind) is _as_typed for part in parts):
            return root if _is_current(parts, handle()) else self._rewritten(handle(), sql)
        return root

    def _walk(self, handle: Any, sql: str, fill: Callable[[Any, Expression], list[Any]]) -> Expression:
        root = Expression("", sql=sql)
        stack = [(handle, root)]
        while stack:
            handle, part = stack.pop()
            if operands := fill(handle, part):
                part.children = [Expression("") for _ in operands]
                if part.kind == "Cast" and part.fields:
                    part.children[0].fields = jvm.schema(operands[0].dataType())
                stack += zip(operands, part.children, strict=True)
        return root

    def _rewritten(self, handle: Any, sql: str) -> Expression:
        """The formula with what Spark runs for `nullif` and its like. Repeated parts are read once."""
        seen: dict[int, tuple[Any, Expression]] = {}
        common: dict[str, Any] = {}

        def fill(handle: Any, part: Expression) -> list[Any]:
            other, first = seen.setdefault(handle.hashCode(), (handle, part))
            if first is not part and other.equals(handle):
                part.kind, part.children = "With", [first]
                return []
            operands = self._fill(handle, part)
            if part.kind == "With":
                common.update((one.id().toString(), one.child()) for one in operands[1:])
            elif part.kind == "CommonExpressionRef":
                operands = [common[handle.id().toString()]]
            elif _operands_of.get(part.kind) is _as_typed:
                operands = [handle.replacement()]
            else:
                return operands
            part.kind = "With"
            return operands[:1]

        return self._walk(handle, sql, fill)

    def _fill(self, handle: Any, part: Expression) -> list[Any]:
        """Copy one node, and give its operands."""
        kind = part.kind = handle.productPrefix()
        if kind in ("AttributeReference", "NamedLambdaVariable", "OuterReference"):
            text = (handle.e() if kind == "OuterReference" else handle).toString()
            part.id, part.name, _ = jvm.attribute(text.removeprefix("lambda " * (kind[0] == "N")))
            return []
        if kind in SUBQUERIES:  # Its children are the outer columns that it is correlated by.
            part.plan = self.subquery(handle.plan())
            return []
        if kind == "Literal":
            return []
        operands = _operands(handle, kind)
        if kind == "ShiftRight" and (bit := operands[1].toString()).isdigit():
            part.name = bit
        elif kind in ("Cast", "AnsiCast", "TryCast"):
            self._cast(handle, operands[0], part)
        elif kind == "GetStructField":
            part.name = handle.childSchema().apply(handle.ordinal()).name()
        elif kind == "GetArrayStructFields":
            field = operands[0].dataType().elementType().apply(handle.ordinal())
            part.name = field.name()
        elif kind in ("WithField", "DropField"):
            part.name = handle.name()
        elif kind in _GIVES_FIELDS:
            part.fields = jvm.schema(handle.dataType())
        elif kind == "Inline":
            part.fields = jvm.schema(handle.elementSchema())
        elif kind == "StaticInvoke" and handle.functionName() in _CHAR_CHECKS:
            part.kind = "CharCheck"
        return operands

    def _cast(self, handle: Any, operand: Any, part: Expression) -> None:
        new, old = handle.dataType(), operand.dataType()
        text = new.sql()
        part.kind = "NoOpCast" if text == old.sql() else "Cast"
        if part.kind == "Cast" and "STRUCT<" in text:
            part.fields = jvm.schema(new)
        users = jvm.constant(handle, _PACKAGE + "Cast", "USER_SPECIFIED_CAST")
        part.name = "" if handle.getTagValue(users).isDefined() else "implicit"


def _is_current(parts: list[Expression], handle: Any) -> bool:
    """Whether the operands as typed still hold: Spark renumbers columns in the rewrite alone."""
    if any(part.plan or part.kind == "OuterReference" for part in parts):
        return False
    used = {jvm.attribute(text).id for text in jvm.texts(handle.references())}
    return used == {part.id for part in parts if part.kind == "AttributeReference"}


def _reference(text: str) -> Expression:
    id, name, _ = jvm.attribute(text)
    return Expression("AttributeReference", name=name, id=id, sql=naming.join([name]))


def _operands(handle: Any, kind: str) -> list[Any]:
    if kind not in _operands_of:
        _operands_of[kind] = _cheapest_way(handle)
    return _operands_of[kind](handle)


def _as_typed(handle: Any) -> list[Any]:
    """The child of `nullif` and its like is a rewrite that repeats the operands."""
    return jvm.items(handle.parameters())


def _cheapest_way(handle: Any) -> Callable[[Any], list[Any]]:
    if jvm.is_a(handle, _PACKAGE + "InheritAnalysisRules"):
        return _as_typed
    if jvm.is_a(handle, _PACKAGE + "BinaryExpression"):
        return lambda handle: [handle.left(), handle.right()]
    if jvm.is_a(handle, _PACKAGE + "UnaryExpression"):
        return lambda handle: [handle.child()]
    return lambda handle: jvm.items(handle.children())
