"""A plain copy of the parts of an analyzed plan that lineage needs. Kinds are Catalyst's class names."""

from dataclasses import dataclass, field
from typing import NamedTuple

from spark_lineage.masking.policy import Literal
from spark_lineage.model import Column, Dataset
from spark_lineage.plan.values import Relation, UserCall
from spark_lineage.walk import bottom_up


class Attribute(NamedTuple):
    id: int
    name: str
    fields: tuple[Column, ...] = ()  # filled in where structs meet by position


@dataclass(eq=False, slots=True)
class Expression:
    kind: str
    children: list["Expression"] = field(default_factory=list)
    name: str = ""  # of an attribute, alias, variable or field; a cast's type; words such as DISTINCT
    id: int = 0  # Catalyst's ExprId
    function: str = ""  # how it is called in SQL: `upper`, `>=`. A cast that Spark added has none.
    literal: Literal | None = None
    fields: tuple[Column, ...] = ()  # of the struct that it gives, where a rule needs them
    tags: tuple[str, ...] = ()  # in an alias's metadata
    plan: "Node | None" = None  # of a subquery
    call: UserCall | None = None  # of an alias, where one operator stands for several calls
    written: "Expression | None" = None  # what to print in its place, where Spark has rewritten it


@dataclass(eq=False, slots=True)
class Node:
    kind: str
    children: list["Node"] = field(default_factory=list)
    expressions: list[Expression] = field(default_factory=list)  # columns passed on may be left out
    keys: list[Expression] = field(default_factory=list)  # what it groups, joins, filters or sorts by
    output: list[Attribute] = field(default_factory=list)  # filled in where a rule goes by position
    id: int = 0  # pairs a recursive CTE with its references
    dataset: Dataset | None = None  # what a leaf reads
    relation: Relation | None = None  # its lineage, if that is known already
    call: UserCall | None = None  # the call that added it, where one tree spans several
    note: str = ""  # why it is opaque or unknown
    returned: tuple[Column, ...] = ()  # by the query of a database that it stands for
    name: str = ""  # a subquery's alias, a join's type as Catalyst prints it, or the word ALL or OUTER

    def inputs(self) -> list["Node"]:
        """Its children, then the plans of its subqueries."""
        if not self.expressions and not self.keys:
            return self.children
        parts = bottom_up([*self.expressions, *self.keys], lambda part: part.children)
        return [*self.children, *(part.plan for part in parts if part.plan)]


def reference(column: Attribute) -> Expression:
    return Expression("AttributeReference", [], column.name, column.id, fields=column.fields)


def constant(text: str, type: str = "string") -> Expression:
    return Expression("Literal", literal=Literal(text, type))
