"""Calls of `withColumn` in a row, which make most long plans.

The server's time grows with the square of a plan's depth. So in our copy they share one marker, and
are told apart by the columns that they make. Those that do not build on each other become one call.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any

# These see every column, or need an operator to themselves.
_STANDS_ALONE = re.compile(
    r"(?i)[(,.]\s*\*|explode|inline|stack|json_tuple|\b(over|select)\b"
    r"|^(Window|UnresolvedStar|UnresolvedRegex|SubqueryExpression)$"
)


@dataclass
class Runs:
    makers: dict[int, dict[str, int]] = field(default_factory=dict)  # by the last plan id, by column
    _open: dict[str, int] = field(default_factory=dict)
    _words: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    _alone: set[int] = field(default_factory=set)

    def joins(self, relation: Any, tracked: Container[int], special: Container[int]) -> bool:
        """Whether a relation shares the marker of the one before it. Give them all, parents first."""
        id, aliases = relation.common.plan_id, relation.with_columns.aliases
        made = {alias.name[0].lower(): id for alias in aliases if id in tracked}
        if self._open and made and id not in special and made.keys().isdisjoint(self._open):
            self._open |= made
            return True
        self._open = self.makers[id] = made
        return False

    def notice(self, id: int, texts: Iterable[str]) -> None:
        """The names, SQL and kinds of expression in a relation."""
        for text in texts:
            self._words[id].update(_words(text))
            if _STANDS_ALONE.search(text):
                self._alone.add(id)

    def keep(self, id: int) -> None:
        """`df["a"]` refers to its frame by plan id."""
        self._alone.add(id)

    def merge(self, relation: Any) -> None:
        """Make one call of a relation and its input, if that changes no column. Children come first."""
        step, id = relation.with_columns, relation.common.plan_id
        below = step.input.with_columns
        if not below.aliases or not self._alone.isdisjoint([id, step.input.common.plan_id]):
            return
        made = (_words(alias.name[0]) for alias in below.aliases)
        if not any(map(self._words[id].issuperset, made)):
            merged = type(step)(input=below.input, aliases=[*below.aliases, *step.aliases])
            step.CopyFrom(merged)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
