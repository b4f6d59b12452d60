"""A store that lives as long as the process."""

from spark_lineage.masking.notes import Notes
from spark_lineage.model import RUN_MARKS, Dataset, Event
from spark_lineage.store.base import LineageStore


class MemoryStore(LineageStore):
    """The default store. Its events are gone when the process ends."""

    keeps_runs = True

    def __init__(self) -> None:
        self._events: list[Event] = []
        self._notes, self._events_noted = Notes(), 0

    def append(self, event: Event) -> None:
        self._events.append(event)

    def events(self) -> list[Event]:
        return [event for event in list(self._events) if event.action not in RUN_MARKS]

    def notes(self, read: list[Dataset]) -> Notes:
        self._notes.take(new := self._events[self._events_noted :])
        self._events_noted += len(new)
        return self._notes

    def run_marks(self) -> list[Event]:
        return [event for event in list(self._events) if event.action in RUN_MARKS]
