"""The one walk over plans, steps and writes, which are all deeper than Python's stack."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def bottom_up(roots: Iterable[T], below: Callable[[T], Iterable[T]]) -> list[T]:
    """Each item once, after all that is below it. `below` is asked once for each."""
    order: list[T] = []
    seen: set[T] = set()
    path: list[T] = []
    pending = [iter(roots)]
    while pending:
        for item in pending[-1]:
            if item not in seen:
                seen.add(item)
                if inner := below(item):
                    path.append(item)
                    pending.append(iter(inner))
                    break
                order.append(item)
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order
