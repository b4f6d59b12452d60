"""The interface of a store."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from typing import TYPE_CHECKING

from spark_lineage import codec
from spark_lineage.masking.notes import Notes
from spark_lineage.model import Dataset, Event

if TYPE_CHECKING:
    from spark_lineage.index.records import RunSummary
    from spark_lineage.index.snapshot import Index
    from spark_lineage.index.tables import Tables
    from spark_lineage.query.edges import Edge
    from spark_lineage.query.graph import LineageGraph

Progress = Callable[[str, int, int], None]
"""Is told the name of a stage, how many of its items are done, and how many it has."""


class LineageStore(ABC):
    """Where events are kept. A store of your own needs only `append` and `events`.

    The other methods import what they use when they are called: a job pays for `append` alone.
    """

    keeps_runs = False
    """If true, `append` is also given each job's start and end, which `run_marks` gives back."""

    _indexed: "tuple[Tables, set[str]] | None" = None
    _noted: tuple[Notes, set[object]] | None = None

    @abstractmethod
    def append(self, event: Event) -> None:
        """Keep the event. Once this returns, it must survive the process."""

    @abstractmethod
    def events(self) -> Iterable[Event]:
        """Every event kept, in any order. One that comes twice is harmless."""

    def extend(self, events: Sequence[Event], progress: Progress | None = None) -> None:
        """Keep many events, as an import does."""
        for event in events:
            self.append(event)

    def run_marks(self) -> Iterable[Event]:
        """The events with the actions START and END."""
        return ()

    def notes(self, read: list[Dataset]) -> Notes:
        """How the writers of these datasets recorded generated column names. A job asks at each write.

        Going through every event is slow, so it is done only when a new source or schema is read.
        """
        notes, schemas = self._noted or (Notes(), set())
        if new := {(dataset.name, dataset.columns) for dataset in read} - schemas:
            notes = Notes()
            notes.take(sorted(self.events(), key=lambda event: event.time))
            self._noted = notes, schemas | new
        return notes

    def index(self, as_of: float | None = None) -> "Index":
        """A snapshot of all that is stored now, or of what had happened by an earlier time."""
        from spark_lineage.index.snapshot import Index

        index = Index(self._tables(), inf if as_of is None else as_of)
        if index.not_understood:
            logging.getLogger("spark_lineage").warning("%s", index.not_understood)
        return index

    def runs(self) -> "list[RunSummary]":
        """Each run's id, jobs, times, number of events, commit and outcome. Oldest first."""
        return self.index().runs()

    def graph(self) -> "LineageGraph":
        """The datasets that exist, and the current edges between them."""
        from spark_lineage.query.graph import dataset_graph

        return dataset_graph(self.index())

    def edges(self) -> "Iterator[Edge]":
        """Every current input of a column or of a dataset's rows, as flat rows."""
        from spark_lineage.query.edges import edges

        return edges(self.index())

    def sync(
        self, existing: Callable[[Dataset], bool], views: Iterable[Event] = ()
    ) -> tuple[list[str], list[str]]:
        """Agree with a catalog. Returns the names that were hidden, and the views that were added.

        `existing` is asked about every table and view, JDBC ones too, and must say True when it
        cannot tell. `views` are definitions; those that the store has are left as they are.
        """
        from spark_lineage.query.editor import Editor

        return Editor(self.index(), self.append).sync(existing, views)

    def _tables(self) -> "Tables":
        from spark_lineage.index.tables import Tables

        events = {event.id: event for event in (*self.events(), *self.run_marks())}
        tables, known = self._indexed or (Tables(), set())
        if not known <= events.keys():
            tables, known = Tables(), set()
        if new := events.keys() - known:
            tables = tables.copy()  # Queries that are under way keep their snapshot.
            tables.add(codec.split(events[id]) for id in new)
        self._indexed = tables, set(events)
        return tables
