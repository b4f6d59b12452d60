"""The limit on how much a report repeats."""

from collections.abc import Hashable, Iterable
from math import inf
from typing import TypeVar

T = TypeVar("T", bound=Hashable)

FREE = 100


class Budget:
    """Limits the lists of a report. Each may have FREE items, and takes any more from one pool."""

    def __init__(self, pool: float = inf) -> None:
        self._pool = pool
        self.refused = 0

    def fit(self, items: Iterable[T], own: int = 0) -> tuple[T, ...] | None:
        """The distinct items, or None as soon as they are too many. `own` more of them are free."""
        free = FREE + own
        most = free + self._pool
        found: dict[T, None] = {}
        for item in items:
            found[item] = None
            if len(found) > most:
                self._pool = 0  # It was spent on finding that out.
                self.refused += 1
                return None
        self._pool -= max(0, len(found) - free)
        return tuple(found)
