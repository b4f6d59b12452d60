"""The formulas and lists of columns in the text of one operator."""

import re
from collections.abc import Callable

from spark_lineage.capture.connect import columns, functions
from spark_lineage.capture.connect.columns import Columns
from spark_lineage.capture.connect.expressions import SLOT, Formulas
from spark_lineage.capture.connect.requests import Request, Unreadable
from spark_lineage.capture.connect.text import CUT, Line, outside_brackets, split
from spark_lineage.plan.tree import Attribute, Expression

CUT_NOTE = "the server cut its plan short, and spark.sql.debug.maxToStringFields cannot be raised"

_UNMATCHED = "its subqueries cannot be matched with their plans"
_SUBQUERIES = {
    "scalar-subquery": "ScalarSubquery",
    "list": "ListQuery",
    "exists": "Exists",
    "lateral-subquery": "LateralSubquery",
    "table-argument": "FunctionTableSubqueryArgumentExpression",
}
_SUBQUERY = re.compile(rf"({'|'.join(_SUBQUERIES)})#\d+ \[[^\]]*\]")
_SUBQUERY_CALL = re.compile(rf"\b(?:{'|'.join(_SUBQUERIES.values())})\(\)")

Defined = Callable[[Columns, str, list[Expression], list[Line]], Expression | None]
"""A call of a function that is not Spark's own. It takes its subqueries from the start of the list."""


class Clauses:
    """They must be read from left to right, as the plans of their subqueries are listed."""

    def __init__(self, line: Line, text: str, seen: Columns, request: Request, defined: Defined) -> None:
        self._seen, self._defined, self._plans = seen, defined, list(line.subqueries)
        self._formulas = Formulas(seen.types, request.literal_pattern, request.words, self._called)
        self._formulas.may_hide_columns = seen.is_cut
        slotted = seen.with_slots(line, text, self._formulas)
        self.text = _SUBQUERY.sub(lambda found: f"{_SUBQUERIES[found[1]]}()", slotted)

    def finish(self) -> None:
        if self._plans and not CUT.search(self.text):
            raise Unreadable(_UNMATCHED)

    def _called(self, name: str, operands: list[Expression]) -> Expression:
        if name not in _SUBQUERIES.values():
            own = self._defined(self._seen, name, operands, self._plans)
            return own or functions.built_in(name, operands)
        if not self._plans:
            raise Unreadable(_UNMATCHED)
        return Expression(name, plan=self._plans.pop(0).node)

    def formulas(self, text: str) -> list[Expression]:
        return [self._aliased(part).children[0] for part in split(text)]

    def _aliased(self, text: str) -> Expression:
        waiting = len(self._plans)
        try:
            if CUT.search(text):
                return _unreadable(CUT_NOTE)
            if re.search(r"(?<!\))#\d", text):
                raise Unreadable("it uses a column that its input does not have")
            return self._formulas.parse(text)
        except Unreadable as cause:
            note = f"the text of Spark's plan is ambiguous: {cause}"
            return _unreadable(CUT_NOTE if self._seen.is_cut else note)
        finally:  # The next formula must not get the subqueries of one that could not be read.
            used = waiting - len(self._plans)
            del self._plans[: max(len(_SUBQUERY_CALL.findall(text)) - used, 0)]

    def named(self, at: int) -> tuple[list[Attribute], list[Expression]]:
        """A list of columns and `formula AS name#id`, up to its closing bracket; and those formulas."""
        text, output, aliases = self.text, [], []
        while text[at] != "]":
            if (slot := SLOT.match(text, at)) and text.startswith((", ", "]"), slot.end()):
                column, at = self._formulas.slots[int(slot[1])], slot.end()
                output.append(Attribute(column.id, column.name, column.fields))
            elif cut := CUT.match(text, at):
                self._seen.is_cut = True
                hidden = [columns.hidden() for _ in range(int(cut[1]))]
                aliases += [_unreadable(CUT_NOTE, column.id) for column in hidden]
                output, at = output + hidden, cut.end()
            else:
                alias, at = self._alias_at(at)
                aliases.append(alias)
                output.append(Attribute(alias.id, alias.name, alias.fields))
            at += 2 * text.startswith(", ", at)
        return output, aliases

    def _alias_at(self, at: int) -> tuple[Expression, int]:
        text, types = self.text, self._seen.types
        middle = next(outside_brackets(text, at, r" AS |, |\]"), None)
        if middle and middle[0] == " AS ":
            alias, at = self._aliased(text[at : middle.start()]), middle.end()
        else:
            alias = self._aliased("#0")  # a column that its input does not have
        name, alias.id, end = columns.name_at(text, at)
        alias.name = self._formulas.as_printed(name)  # HAVING makes names such as `sum(a#1)`.
        if type_text := self._formulas.type_of(alias.children[0]):
            types[alias.id] = type_text
        return alias, end


def _unreadable(note: str, id: int = 0) -> Expression:
    return Expression("Alias", [Expression("Unreadable", name=note)], id=id)
