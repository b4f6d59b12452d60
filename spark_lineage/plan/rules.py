"""A table of rules, by the name of the Catalyst class that each is for."""

from collections.abc import Callable
from typing import TypeVar

Rule = TypeVar("Rule")


class Rules(dict[str, Rule]):
    def add(self, *kinds: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.update(dict.fromkeys(kinds, rule))
            return rule

        return register
