"""What the printers of formulas and of subqueries share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from spark_lineage.masking.policy import Use
from spark_lineage.plan.tree import Expression, Node
from spark_lineage.plan.values import Piece, Relation

# Spark's own wrappers, which nobody typed.
_SHOWN_AS_OPERAND = {
    *("Alias", "With", "PipeExpression", "NamedArgumentExpression", "SQLScalarFunction", "CharCheck"),
    *("KnownNotNull", "KnownNullable", "AssertNotNull", "CheckOverflow", "CheckOverflowInTableInsert"),
    *("PromotePrecision", "ExtractANSIIntervalDays", "PreciseTimestampConversion"),
}
_JOINS = {"Inner": "", "Cross": "CROSS ", "LeftSemi": "LEFT SEMI ", "LeftAnti": "LEFT ANTI "}
_JOINS |= {"LeftOuter": "LEFT ", "RightOuter": "RIGHT ", "FullOuter": "FULL "}


class Operand(NamedTuple):
    """An expression that is still to be printed."""

    expression: Expression
    binding: int = 0  # the least that it needs to stand without brackets
    use: Use = Use.VALUE
    scope: Relation | None = None  # where it differs from that of the expression around it


Item = Piece | Operand
Layout = tuple[int, Sequence[Item]]
Plans = Mapping[Node, Relation]


def listed(rows: Iterable[Sequence[Item]], separator: str = ", ") -> list:
    found: list[Item] = []
    for row in rows:
        found += (separator, *row)
    return found[1:]


def join_words(kind: str) -> str:
    return f"{_JOINS.get(kind, '')}JOIN"


def unwrapped(part: Expression) -> Expression:
    """What the user wrote, below the casts and wrappers that Spark added."""
    while True:
        if part.written:
            part = part.written
        elif part.kind in _SHOWN_AS_OPERAND or (part.kind.endswith("Cast") and not part.function):
            part = part.children[0]
        else:
            return part


def each(operands: Iterable[Expression], scope: Relation | None = None) -> list[Item]:
    return listed([Operand(operand, scope=scope)] for operand in operands)
