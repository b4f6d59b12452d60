"""One bottom-up pass over a plan: the state that the rules for operators share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from spark_lineage.model import Subtype
from spark_lineage.plan import expressions, formulas, layout
from spark_lineage.plan.tree import Expression, Node
from spark_lineage.plan.values import Formula, Relation, Text, UserCall, Value, merge
from spark_lineage.walk import bottom_up

# Columns that Spark makes up on the way. Their formulas stand in for them.
_SPARKS_OWN = re.compile(
    r"_we?\d+|__pivot_.*|_gen_(alias|input)_\d+|_nondeterministic|_extract_.*|_common_expr_\d+"
    r"|_(grouping|aggregate)expression|havingCondition|aggOrder",
    re.DOTALL,
)


@dataclass
class Steps:
    """Makes the values of columns and conditions, each with the formula and the call behind it."""

    call: UserCall
    # Spark sometimes copies an earlier call's operators. Their formulas stay that call's.
    earlier: dict[tuple[str, Text], UserCall] = field(default_factory=dict)
    earlier_reads: dict[str, UserCall] = field(default_factory=dict)
    plans: dict[Node, Relation] = field(default_factory=dict)

    def value(self, expression: Expression, scope: Relation) -> Value:
        return expressions.evaluate(expression, scope, self.plans)

    def text(self, expression: Expression, scope: Relation) -> Text:
        return formulas.formula(expression, scope, self.plans).text

    def texts(self, listed: Iterable[Expression], scope: Relation) -> Text:
        return tuple(layout.listed(self.text(expression, scope) for expression in listed))

    def made(self, value: Value, name: str, text: Text) -> Value:
        """`value` as the column `name`, made by the formula `text`."""
        call = self.earlier.get((name, text), self.call) if self.earlier else self.call
        # A formula that says `b.x` needs no step before it to say which side `x` is from.
        parents = [
            p
            for f in value.formulas
            for p in (f.parents if f.qualifier and f.qualifier in text else [f])
        ]
        formula = Formula(call, name, text, tuple(dict.fromkeys(parents)))
        return Value(value.inputs, (formula,), value.gap, value.note, None, value.tags, value.keys)

    def define(self, scope: Relation, aliases: Iterable[Expression]) -> None:
        new = {}
        for alias in aliases:
            if alias.kind == "Alias":
                self.call = alias.call or self.call
                value = self.value(alias, scope)
                value = scope.tagged(value, alias.tags) if alias.tags else value
                new[alias.id] = self.column(value, alias.name, alias, scope)
        scope.values |= new

    def column(self, value: Value, name: str, expression: Expression, scope: Relation) -> Value:
        """`value` as the column `name`. Views, unions and MERGE spell out `a AS a`, which is no step."""
        written = layout.unwrapped(expression)
        operand = layout.unwrapped(written.children[0]) if written.kind == "NoOpCast" else written
        if operand.kind == "AttributeReference" and operand.name.lower() == name.lower():
            return value
        printed = formulas.formula(expression, scope, self.plans)
        if _SPARKS_OWN.fullmatch(name) or ("#" in name and _is_named_by_ids(name, expression)):
            return replace(value, inlined=printed)
        made = self.made(value, name, printed.text)
        if written.kind == "AggregateExpression" and name.startswith(f"{written.children[0].function}("):
            made.inlined = printed  # HAVING count(*) > 1 refers to a column that is called count(1).
        return made

    def restrict(self, scope: Relation, value: Value, subtype: Subtype, text: Text) -> None:
        """Add a condition on rows. One that uses no column, such as a LIMIT, counts too."""
        scope.rows[self.made(value.used(subtype), "", text)] = None

    def restrict_by(self, scope: Relation, keys: list[Expression], subtype: Subtype, word: str) -> None:
        if keys:
            value = merge(self.value(key, scope) for key in keys)
            self.restrict(scope, value, subtype, (f"{word} ", *self.texts(keys, scope)))


def _is_named_by_ids(name: str, expression: Expression) -> bool:
    """For HAVING and ORDER BY, Spark adds columns with names such as `sum(a#1)`."""
    parts = bottom_up([expression], lambda part: part.children)
    return any(f"{part.name}#{part.id}" in name for part in parts if part.kind == "AttributeReference")
