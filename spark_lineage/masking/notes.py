"""How writers recorded the columns of datasets that have generated names.

A reader gets those names from Spark in full, and cannot tell `salt` the column from `salt` the literal.
So it asks the store for these notes, and records each name as its writer did.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from spark_lineage import dates
from spark_lineage.masking import names
from spark_lineage.model import WRITES, Action, Dataset, Event

_STAMPS = re.compile(r"[/_-]?(?:\{date\}|\{uuid\}|\d[\d/_-]{5,})")


class Note(NamedTuple):
    place: str  # a dataset's name or location, without any date, UUID or long number in it
    columns: tuple[str, ...]  # and struct fields


class Notes(dict[str, set[tuple[str, ...]]]):
    """The columns that each place has been written with."""

    def of(self, dataset: Dataset) -> set[tuple[str, ...]]:
        return (
            {columns for place in _places(dataset) for columns in self.get(place, ())} if self else set()
        )

    def missing(self, event: Event) -> list[Note]:
        """What an event adds. Once a place has a note, its plain names get one too: they outdate it."""
        target, found = event.target, set[tuple[str, ...]]()
        if event.action is Action.RENAME:
            target, found = target._replace(name=event.value), self.of(target)
        elif event.action in WRITES and (names.needs_note(target.columns) or self.of(target)):
            found = {tuple(names.all_names(target.columns))}
        return [Note(p, c) for c in found for p in _places(target) if c not in self.get(p, ())]

    def take(self, events: Iterable[Event]) -> None:
        for event in events:
            self.add(*self.missing(event))

    def add(self, *notes: Note) -> None:
        for place, columns in notes:
            self[place] = self.get(place, set()) | {columns}


def _places(dataset: Dataset) -> set[str]:
    return {_STAMPS.sub("", dates.fold(name)) for name in (dataset.name, dataset.location) if name}
