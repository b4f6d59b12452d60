"""One snapshot of a store, from which every answer is computed."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from math import inf, nextafter

from spark_lineage.model import WRITES, Action, Dataset, Domain, Event, Kind, Path
from spark_lineage.store.content import Content, Object, Write, unmasked_names
from spark_lineage.store.history import History, cutoff
from spark_lineage.store.records import EVERYTHING, Entry, RunSummary
from spark_lineage.store.tables import Tables


class Index:
    """Nothing that is stored later changes its answers."""

    def __init__(self, tables: Tables, as_of: float = inf) -> None:
        self.tables, self.as_of = tables, as_of
        self._histories: dict[str, History] = {}
        self.links = lru_cache(maxsize=4096)(tables.links)
        self._upkeep = list(self._entries(EVERYTHING))
        expiries = [cutoff(entry) for entry in self._upkeep if entry.head.action is Action.EXPIRE]
        self._expired_before = max(expiries, default=-inf)

    def history(self, name: str) -> History:
        if name not in self._histories:
            family = self.family(name)
            entries = [entry for member in family for entry in self._entries(member)]
            self._histories.update(dict.fromkeys(family, History(entries + self._upkeep)))
        return self._histories[name]

    def _entries(self, name: str) -> Iterator[Entry]:
        return (entry for entry in self.tables.entries(name) if entry.time <= self.as_of)

    def family(self, name: str) -> set[str]:
        """The names that renames and locations have ever tied to this one."""
        family, waiting = {name}, [name]
        while waiting:
            waiting += (more := set(self.tables.lookup("alias", waiting.pop())) - family)
            family |= more
        return family

    def at(self, name: str, time: float = inf, run_id: str | None = None) -> Object:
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

    def contents(self, names: Iterable[str] | None = None) -> list[Content]:
        """The datasets that exist, of all names or of these."""
        names = self.tables.lookup("tail") if names is None else names
        found = dict.fromkeys(self.at(name).content for name in names)
        return sorted((content for content in found if content.exists), key=lambda c: c.name)

    def forgotten(self, entry: Entry) -> bool:
        """Whether retention has expired it. Definitions never expire."""
        return entry.time < self._expired_before and entry.head.kind in (Kind.DML, None)

    def live(self, content: Content) -> list[Write]:
        """The writes that give a dataset its current edges, newest first."""
        held = content.held(through_itself=True) if content.exists else []
        return [w for w in held if self._counts(w) and not w.object.dropped]

    def _counts(self, write: Write) -> bool:
        """Whether it carries lineage, and that has not expired."""
        return bool(write.entry.head.kind) and not self.forgotten(write.entry)

    def runs(self) -> list[RunSummary]:
        """Oldest first."""
        return [run for run in self.tables.runs(self.as_of) if run.run_id or any(run.jobs)]

    def run_events(self, run_id: str) -> list[Event]:
        """The writes of a run that carry lineage, in time order."""
        events = self.tables.events(run_id)
        return _in_order(e for e in events if e.action in WRITES and e.kind and e.time <= self.as_of)

    def writes(self, names: Iterable[str] | None = None) -> list[Event]:
        """The newest write of every current pattern, into any dataset or into these, in time order."""
        live = (write for content in self.contents(names) for write in _newest(self.live(content)))
        return _in_order(self.tables.event(write.entry) for write in live)

    def producers(self, event: Event, source: int) -> list[tuple[Event, Mapping[str, str]]]:
        """The writes whose rows a source held when `event` ran: one of each pattern, in time order.

        Each comes with a map from a column's name as it was read to its name as it was written.
        A view is computed when it is read, so its definition comes with the time of `event`.
        """
        dataset = event.sources[source].dataset
        time = inf if self._defines_view(event) else event.time
        content = self._read_by(dataset, time, event.run_id)
        found: list[tuple[Event, Mapping[str, str]]] = []
        for write in self._held(content, time, event):
            made = self.tables.event(write.entry)
            if made.kind is Kind.CREATE_VIEW and time < inf:
                made = made._replace(time=time)
            found.append((made, _names_as_written(content, made, write.time, dataset, time)))
        return found

    def _defines_view(self, event: Event) -> bool:
        """Whether this is a definition as it is stored, rather than as `producers` passes it on."""
        if event.kind is not Kind.CREATE_VIEW:
            return False
        writes = self.history(event.target.name).writes.values()
        return any(w.entry[:2] == (event.time, event.id) for pattern in writes for w in pattern)

    def _read_by(self, dataset: Dataset, time: float, run_id: str | None = None) -> Content:
        object = self.at(dataset.name, time, run_id)
        if dataset.location and not object.location and not object.content.writes:
            return self.at(dataset.location, time).content  # Only this reader ties the two together.
        return object.content

    def _held(self, content: Content, time: float, reader: Event) -> list[Write]:
        held = content.held(time)
        if not held and content.shown.domain is Domain.VIEW:
            held = content.writes[:1]  # A sync found the definition after this read.
        held = [w for w in held if w.entry.head.kind and not w.object.vacuumed]
        if own := next((w for w in content.writes if w.entry.id == reader.id), None):
            held = _past_earlier_runs(content, held, own)
        return sorted(_newest(filter(self._counts, held)), key=lambda w: w.entry[:2])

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


def _newest(writes: Iterable[Write]) -> Iterator[Write]:
    """The first of each pattern."""
    first: dict[str, Write] = {}
    for write in writes:
        first.setdefault(write.entry.head.pattern, write)
    return iter(first.values())


def _past_earlier_runs(content: Content, held: list[Write], own: Write) -> list[Write]:
    """A job that rewrites its own input daily would lead back through each of its runs."""
    if not own.replaces:
        return [w for w in held if not w.reads_itself] + [w for w in held[::-1] if w.reads_itself]
    while len(held) == 1 and _repeats(held[0], own):
        earlier = content.held(held[0].time)
        if len(earlier) != 1 or not _repeats(earlier[0], own):
            break
        held = earlier
    return held


def _repeats(write: Write, other: Write) -> bool:
    return write.entry.head.pattern == other.entry.head.pattern


def _names_as_written(
    content: Content, write: Event, written_at: float, read: Dataset, read_at: float
) -> dict[str, str]:
    written = {}
    for derivation in write.columns:
        (name,), same = content.follow((derivation.column,), nextafter(written_at, inf), read_at)
        if same:
            written[content.key(name)] = derivation.column
    masked = dict(unmasked_names(write.target.columns, read.columns))
    names = [column.name for column in read.columns] or list(map(content.spelling, written))
    keys = {name: content.key(masked.get(name, name)) for name in names}
    return {name: written[key] for name, key in keys.items() if key in written}


def _in_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.time, event.id))
