"""The writes that a report shows, and the earlier writes that their reads continue into."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from spark_lineage.model import WRITES, Derivation, Domain, Event
from spark_lineage.store.base import LineageStore

Node = TypeVar("Node", bound=Hashable)


class Write:
    """An event, linked to the writes before it."""

    def __init__(self, event: Event) -> None:
        self.event = event
        self.producers: list[list[Write]] = []  # one list for each of `event.sources`
        self.depth = 0

    @property
    def name(self) -> str:
        target = self.event.target
        return (target.label or target.name) if target.domain is Domain.MEMORY else target.name

    @cached_property
    def columns(self) -> dict[str, Derivation]:
        """A frame may repeat a column's name: the second `id` is `id#2`."""
        found: dict[str, Derivation] = {}
        for derivation in self.event.columns:
            key, count = derivation.column, 1
            while key in found:
                count += 1
                key = f"{derivation.column}#{count}"
            found[key] = derivation
        return found

    def key_of(self, column: str) -> str | None:
        return column if column in self.columns else self._folded.get(column.lower())

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {key.lower(): key for key in self.columns}

    def earlier(self) -> Iterator["Write"]:
        return (write for writes in self.producers for write in writes)

    def makers(self, source: int, column: str) -> list[tuple["Write", str]]:
        """The earlier writes of a column that this one read, each with its own key for that column."""
        return [(write, key) for write in self.producers[source] if (key := write.key_of(column))]

    def place(self) -> tuple[int, str, int, str, float]:
        """Orders writes the same way in every run, even those that a thread pool made."""
        site = self.event.calls[-1].site if self.event.calls else None
        file, line = site[:2] if site else ("", 0)
        return self.depth, file, line, self.name, self.event.time


class Flow:
    def __init__(self, targets: Iterable[Event], store: LineageStore) -> None:
        index = store.index()
        known = {event.id: Write(event) for event in targets}
        chosen = list(known.values())

        def link(write: Write) -> Iterable[Write]:
            for source in write.event.sources:
                events = index.producers(write.event, source)
                write.producers.append([known.setdefault(e.id, Write(e)) for e in events])
            return write.earlier()

        writes = ancestry(chosen, link)
        for write in writes:
            write.depth = max((earlier.depth + 1 for earlier in write.earlier()), default=0)
        self.writes = sorted(writes, key=Write.place)  # each comes after those that it read
        self.targets = sorted(chosen, key=Write.place)


def carries_lineage(event: Event) -> bool:
    return event.action in WRITES and bool(event.kind or event.columns)


def ancestry(starts: Iterable[Node], parents: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The starts and all their ancestors, parents first. `parents` is asked once for each."""
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[Node] = []
    pending = [iter(starts)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(parents(node)))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order
