"""Calls of `withColumn` in a row, which make most long plans.

The server's time grows with the square of a plan's depth. So in our copy they share one marker, and
are told apart by the columns that they make. Those that do not build on each other become one call.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from spark_lineage.capture.connect.strings import words

_NEEDS_OPERATOR = re.compile(
    r"(?i)explode|inline|stack|json_tuple|\b(over|select)\b|^(Window|SubqueryExpression)$"
)
# These may use columns that they do not spell out.
_SEES_ALL = re.compile(r"(?i)([(,.]|\bdistinct)\s*\*|/\*|--|\$\{|\bidentifier\b|^Unresolved(Star|Regex)")
_words_of_name = lru_cache(maxsize=4096)(words)  # Each call of a run asks about all those before it.


@dataclass
class Runs:
    makers: dict[int, dict[str, int]] = field(default_factory=dict)  # by the last plan id, by column
    _open: dict[str, int] = field(default_factory=dict)
    _texts: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))  # by plan id
    _referred_to: set[int] = field(default_factory=set)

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
        self._texts[id].update(texts)

    def all_words(self) -> set[str] | None:
        """The words of every column name that was noticed. None if that need not be all that is used."""
        texts = set[str]().union(*self._texts.values())
        return None if any(map(_SEES_ALL.search, texts)) else set(words(" ".join(texts)))

    def keep(self, id: int) -> None:
        """`df["a"]` refers to its frame by plan id."""
        self._referred_to.add(id)

    def merge(self, relation: Any) -> None:
        """Make one call of a relation and its input, if that changes no column. Children come first."""
        step, id = relation.with_columns, relation.common.plan_id
        below = step.input.with_columns
        if not below.aliases or self._stands_alone(id) or self._stands_alone(step.input.common.plan_id):
            return
        used = set(words(" ".join(self._texts[id])))
        if not any(used.issuperset(_words_of_name(alias.name[0])) for alias in below.aliases):
            # Protobuf's constructors refuse a message of more than 100 levels.
            (merged := type(step)()).CopyFrom(below)
            merged.aliases.extend(step.aliases)
            step.CopyFrom(merged)

    def _stands_alone(self, id: int) -> bool:
        is_odd = any(_NEEDS_OPERATOR.search(text) or _SEES_ALL.search(text) for text in self._texts[id])
        return is_odd or id in self._referred_to
