"""A store that lives as long as the process."""

from spark_lineage.model import Event
from spark_lineage.store.base import LineageStore


class MemoryStore(LineageStore):
    """The default store. Its events are gone when the process ends."""

    def __init__(self) -> None:
        self._events: list[Event] = []

    def append(self, event: Event) -> None:
        self._events.append(event)

    def events(self) -> list[Event]:
        return list(self._events)
