"""One snapshot of a store, from which every answer is computed."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from math import inf, nextafter
from typing import NamedTuple, Protocol

from spark_lineage import codec
from spark_lineage.errors import IncompleteError
from spark_lineage.index.content import Content, Object, StoredWrite
from spark_lineage.index.history import History, cutoff
from spark_lineage.index.records import EVERYTHING, Entry, RunSummary, has_unknown_sources
from spark_lineage.index.tables import Tables
from spark_lineage.model import WRITES, Action, Dataset, Domain, Event, Kind, Path
from spark_lineage.walk import bottom_up


class Indexed(Protocol):
    """A store, as the layers below the stores see it."""

    def index(self) -> "Index": ...


class Reader(NamedTuple):
    """A pattern that has read a dataset."""

    source: str  # the name that it read
    target: str
    pattern: str


class Index:
    """A store at one moment: nothing that is stored later changes its answers.

    It replays the history of a dataset when that is first asked for. Use it from one thread at a time.
    """

    def __init__(self, tables: Tables, as_of: float = inf) -> None:
        self._tables, self.as_of = tables, as_of
        self._histories: dict[str, History] = {}
        self.links = lru_cache(maxsize=4096)(tables.links)
        self.event, self.count, self.stamps = tables.event, tables.count, tables.stamps
        self.names_read, self.names_mentioning = tables.sources, tables.mentioning
        self._upkeep = list(self._entries(EVERYTHING))
        expiries = [cutoff(entry) for entry in self._upkeep if entry.head.action is Action.EXPIRE]
        self._expired_before = max(expiries, default=-inf)
        missed = ", ".join(map(repr, tables.lookup("missed")[:10]))
        self.not_understood = (
            missed and f"events hold {missed}: upgrade spark-lineage to read them exactly"
        )
        self.problems = [*tables.damaged, *filter(None, [self.not_understood])]
        """Why a part of the store is left out, or is not read exactly."""

    def until(self, time: float) -> "Index":
        """The snapshot of what had happened by a time."""
        return Index(self._tables, min(time, self.as_of))

    def including(self, events: Iterable[Event]) -> "Index":
        """The snapshot as it would be if these events were stored too."""
        tables = Tables(below=self._tables)
        tables.add(map(codec.split, events))
        return Index(tables, self.as_of)

    def require_complete(self, claim: str) -> None:
        """Call this before giving an all-clear, such as "nothing depends on it"."""
        if self.problems:
            more = f" (and {len(self.problems) - 1} more)" if self.problems[1:] else ""
            raise IncompleteError(f"cannot tell that {claim}: {self.problems[0]}{more}")

    def names(self, tail: str | None = None) -> list[str]:
        """Every name and location that a dataset has had, or those with a `records.tail`."""
        return self._tables.lookup("tail", tail)

    def names_tagged(self, tag: str | None) -> list[str]:
        """The names on which a lower-case tag, or any, has been set."""
        return self._tables.lookup("tag", tag)

    def gaps(self) -> list[StoredWrite]:
        """For each dataset that holds rows from sources which we do not know, the last such write."""
        found: list[StoredWrite] = []
        for content in self.contents(self._tables.lookup("gap")):
            unread = (w for w in content.held(through_itself=True) if not w.entry.head.sources)
            found += islice((w for w in unread if has_unknown_sources(self.event(w.entry))), 1)
        return found

    def names_differing(self, other: "Index") -> set[str] | None:
        """The names that do not have the very same events in both. None if that may be any name."""
        mine, theirs = (index._tables.fingerprints(index.as_of) for index in (self, other))
        names = {name for name, _ in mine ^ theirs}
        if EVERYTHING in names:
            return None
        return {alias for name in names for index in (self, other) for alias in index._family(name)}

    def history(self, name: str) -> History:
        if name not in self._histories:
            family = self._family(name)
            entries = [entry for member in family for entry in self._entries(member)]
            self._histories.update(dict.fromkeys(family, History(entries + self._upkeep)))
        return self._histories[name]

    def _entries(self, name: str) -> Iterator[Entry]:
        return (entry for entry in self._tables.entries(name) if entry.time <= self.as_of)

    def _family(self, name: str) -> set[str]:
        """The names that renames and locations have ever tied to this one."""
        return set(bottom_up([name], lambda each: self._tables.lookup("alias", each)))

    def at(self, name: str, time: float = inf, run_id: str | None = None) -> Object:
        """What the name stood for just before a time."""
        return self.history(name).at(name, time, run_id)

    def last(self, name: str) -> Object:
        """What has the name or, if nothing does, the dropped object that had it last."""
        object = self.at(name)
        return object if object.content.exists else self.history(name).restorable(name) or object

    def source(self, entry: Entry, name: str) -> Object:
        """What an event read under a name. A view reads whatever has that name now."""
        if entry.head.kind is Kind.CREATE_VIEW:
            return self.at(name)
        return self.at(name, entry.time, entry.run_id)

    def readers(self, names: Iterable[str]) -> Iterator[Reader]:
        return (Reader(name, *found) for name in names for found in self._tables.readers(name))

    def contents(self, names: Iterable[str] | None = None) -> list[Content]:
        """The datasets that exist, of all names or of these."""
        found = dict.fromkeys(
            self.at(name).content for name in (self.names() if names is None else names)
        )
        return sorted((content for content in found if content.exists), key=lambda c: c.name)

    def forgotten(self, entry: Entry) -> bool:
        """Whether retention has expired it. Definitions never expire."""
        return entry.time < self._expired_before and entry.head.kind in (Kind.DML, None)

    def counts(self, write: StoredWrite) -> bool:
        """Whether it carries lineage, and that has not expired."""
        return bool(write.entry.head.kind) and not self.forgotten(write.entry)

    def live(self, content: Content) -> list[StoredWrite]:
        """The writes that give a dataset its current edges, newest first."""
        held = content.held(through_itself=True) if content.exists else []
        return [w for w in held if self.counts(w) and not w.object.dropped]

    def runs(self) -> list[RunSummary]:
        """Oldest first. Changes by hand belong to no run."""
        runs = (run for run in self._tables.runs(self.as_of) if run.run_id or any(run.jobs))
        return sorted(runs, key=lambda run: (run.started, run.run_id))

    def has_run(self, run_id: str) -> bool:
        return any(self._tables.events(run_id))

    def run_events(self, run_id: str) -> list[Event]:
        """The writes of a run that carry lineage, in time order."""
        return [event for event in self._of_run(run_id) if event.action in WRITES and event.kind]

    def run_reads(self, run_id: str) -> list[Event]:
        """What a run took to the driver, in time order."""
        return [event for event in self._of_run(run_id) if event.action is Action.READ]

    def _of_run(self, run_id: str) -> list[Event]:
        return _in_order(event for event in self._tables.events(run_id) if event.time <= self.as_of)

    def writes(self, names: Iterable[str] | None = None) -> list[Event]:
        """The newest write of every current pattern, into any dataset or into these, in time order."""
        newest: list[StoredWrite] = []
        for content in self.contents(names):
            newest += {write.pattern: write for write in reversed(self.live(content))}.values()
        return _in_order(self.event(write.entry) for write in newest)

    def display_name(self, dataset: Dataset, time: float = inf) -> str:
        """What a dataset that was read or written at a time is called now."""
        content = self.at(dataset.name, nextafter(time, inf)).content
        tables = [o for o in content.objects if o.known and o.domain is not Domain.STAGE]
        there = [o for o in tables if not o.dropped or o.dropped.time > time]
        return there[0].name if there else dataset.name

    def masks(self, dataset: Dataset) -> dict[Path, str]:
        """The masking policies that it has now, by column name and then lower-case struct fields."""
        content = self.at(dataset.name).content
        return {(content.spelling(p[0]), *p[1:]): policy for p, policy in content.masks().items() if p}


def _in_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.time, event.id))
