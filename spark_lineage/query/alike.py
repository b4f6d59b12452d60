"""A number for each event, which is equal for two runs that have the very same lineage behind them.

Mostly it is made from the event's head and the numbers of the writes that it read. That would never
repeat on a cycle, as when a table is rewritten through a copy of itself. So there it is made from
where each column comes from, which stops changing after a few rounds.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from math import inf, nextafter

from spark_lineage import dates
from spark_lineage.index.content import StoredWrite, by_time
from spark_lineage.index.folded import Folded
from spark_lineage.index.reads import Read
from spark_lineage.index.records import Entry
from spark_lineage.index.snapshot import Index
from spark_lineage.model import WRITES, Action, Dataset, Input, Kind
from spark_lineage.walk import bottom_up

_MAX_WAYS = 50_000  # Past either of these, a write counts as like no other.
_MAX_NESTING = 8

_Ways = dict[str, set[Input]]
"""For each column, and "" for the rows, all that lies behind it. A `source` is a number."""

_Held = frozenset[tuple[int, tuple[object, ...]]]
"""The number of each write that a read found, with the changes to its columns since."""


@dataclass(frozen=True)
class _Run:
    """An event. A view has one for each time that it is read."""

    id: str
    time: float
    entry: Entry = field(compare=False)
    write: StoredWrite | None = field(compare=False)


@dataclass
class Numbers:
    """What two snapshots must share for their numbers to be compared."""

    known: dict[Hashable, int] = field(default_factory=dict)
    ways: dict[int, _Ways] = field(default_factory=dict)  # of those on a cycle
    cycles: dict[str, str] = field(default_factory=dict)  # for each dataset, one that is on its cycle

    def of(self, *key: Hashable) -> int:
        return self.known.setdefault(key, len(self.known))


class Alike:
    def __init__(self, index: Index, numbers: Numbers | None = None) -> None:
        self._index, self.numbers = index, numbers or Numbers()
        self._keys: dict[_Run, int] = {}
        self._states: dict[_Run, frozenset[tuple[int, int]]] = {}  # each write held, with its era
        self._first: dict[int, _Run] = {}
        self._composed: dict[Hashable, int] = {}
        self._reads, self._is_fleeting = cache(self._reads_of), cache(index.is_fleeting)
        self._kinds: dict[str, int] = {}

    def key(self, entry: Entry, write: StoredWrite | None) -> int:
        return self._key(_Run(entry.id, entry.time, entry, write))

    def kind(self, entry: Entry) -> int:
        """A number for its head, whatever the scratch tables of its run are called."""
        head = entry.head
        if head.key not in self._kinds:
            names = [self.lasting_name(name) for name in (head.name, *(one.name for one in head.read))]
            how = head.job, head.action, head.form, head.definition, head.columns, head.schemas
            self._kinds[head.key] = (
                self.numbers.of(head.key) if all(names) else self.numbers.of(*how, *names)
            )
        return self._kinds[head.key]

    def lasting_name(self, name: str) -> str:
        """Empty for one that only a single run has used."""
        return "" if dates.fold(name) == name and self._is_fleeting(name) else name

    def first(self, write: StoredWrite) -> Entry:
        """The earliest known run that is like this one."""
        return self._first[self.key(write.entry, write)].entry

    def is_on_cycle(self, write: StoredWrite) -> bool:
        """One that leads through another table or part."""
        self.find_cycles([(write.entry, write)])
        run = _Run(write.entry.id, write.time, write.entry, write)
        return any(self._is_back(run, r) and r.content is not write.content for _, r in self._reads(run))

    def held(self, read: Read) -> _Held:
        if not (last := _last_run(read)):
            return frozenset()
        self._key(last)
        content = read.content
        changes = [change[1:] for change in content.changes[: content.era(read.time)]]
        return frozenset((key, tuple(changes[era:])) for key, era in self._states.get(last, ()))

    def reads(self, entry: Entry) -> list[Read]:
        return [read for _, read in self._reads(_Run(entry.id, entry.time, entry, None))]

    def _reads_of(self, run: _Run) -> list[tuple[str, Read]]:
        """What is not a write finds its own target."""
        index, entry = self._index, run.entry
        if entry.head.action in (*WRITES, Action.READ):
            names = dict.fromkeys(entry.head.sources)
            return [(name, read) for name in names for read in index.reads(entry, name, run.time)]
        object = index.at(entry.name, entry.time)
        whole, dataset = index.whole(object.content), Dataset(entry.name, object.domain)
        is_all = isinstance(whole, Folded) and whole.name == entry.name
        parts = whole.parts if is_all else [object.content]
        return [("", Read(dataset, object, part, entry.time, is_all)) for part in parts]

    def _before(self, run: _Run) -> Iterator[_Run]:
        yield from filter(None, (_last_run(read) for _, read in self._reads(run)))
        yield from filter(None, [_previous(run)])

    def find_cycles(self, runs: Iterable[tuple[Entry, StoredWrite | None]]) -> None:
        """Among the datasets behind these runs, by Kosaraju's two passes."""
        cycles, feeders, fed = self.numbers.cycles, dict[str, set[str]](), dict[str, set[str]]()
        new = (_Run(e.id, e.time, e, w) for e, w in runs if w and w.content.name not in cycles)
        for run in bottom_up(new, self._before):
            assert run.write
            sources = {read.content.name for _, read in self._reads(run)}
            feeders.setdefault(run.write.content.name, set()).update(sources)
            for source in sources:
                fed.setdefault(source, set()).add(run.write.content.name)
        found: dict[str, str] = {}
        for root in reversed(bottom_up(feeders, lambda name: feeders.get(name, ()))):
            if root not in found:
                members = bottom_up([root], lambda name: fed.get(name, set()) - found.keys())
                found.update(dict.fromkeys(members, root))
        cycles.update(found)

    def _is_back(self, run: _Run, read: Read) -> bool:
        cycles = self.numbers.cycles
        return bool(
            run.write and cycles.get(run.write.content.name, "") == cycles.get(read.content.name)
        )

    def _key(self, last: _Run) -> int:
        if last not in self._keys:
            order = bottom_up([last], lambda run: () if run in self._keys else self._before(run))
            order = [run for run in order if run not in self._keys]
            self._keys.update(dict.fromkeys(order, -1))  # Views may name one another.
            for run in order:
                self._keys[run] = key = self._key_of(run)
                self._first[key] = min(self._first.get(key, run), run, key=by_time)
                if write := run.write:
                    earlier = self._states[before] if (before := _previous(run)) else frozenset()
                    own = key, write.content.era(nextafter(write.time, inf))
                    self._states[run] = earlier if own in earlier else earlier | {own}
        return self._keys[last]

    def _key_of(self, run: _Run) -> int:
        reads = [(name, read, self.held(read)) for name, read in self._reads(run)]
        found = [
            (self.lasting_name(r.content.name), r.is_source, bool(r.doubt), held) for _, r, held in reads
        ]
        own = tuple(one for one, (_, read, _) in zip(found, reads, strict=True) if not read.is_below)
        plain = self.kind(run.entry), own, frozenset(found)
        if not any(self._is_back(run, read) for _, read, _ in reads):
            return self.numbers.of(*plain)
        if plain not in self._composed:
            ways = self._ways_of(run, reads)
            every = frozenset((output, way) for output in ways for way in ways[output])
            if len(every) > _MAX_WAYS or any(len(w.path + w.into) > _MAX_NESTING for _, w in every):
                return self.numbers.of(run.id, run.time)
            self._composed[plain] = self.numbers.of(self.kind(run.entry), every)
            self.numbers.ways[self._composed[plain]] = ways
        return self._composed[plain]

    def _ways_of(self, run: _Run, reads: list[tuple[str, Read, _Held]]) -> _Ways:
        """It ends at the writes that are not on the cycle. Their numbers stand for all behind them."""
        numbers, head = self.numbers, run.entry.head
        itself = Input(self.kind(run.entry), "")
        found: _Ways = {output: {itself} for output in ("", *(column.name for column in head.columns))}
        for name, read, held in reads:
            content = read.content
            on_cycle = {
                one for one in held if self._is_back(run, read) and not one[1] and one[0] in numbers.ways
            }
            ends = [
                numbers.of(self.lasting_name(content.name), one)
                for one in held - on_cycle or [bool(read.doubt)]
            ]
            behind: _Ways = {}
            for output, ways in (pair for key, _ in on_cycle for pair in numbers.ways[key].items()):
                behind.setdefault(content.key(output), set()).update(ways)
            found[""] |= {*behind.get("", ()), *(Input(end, "") for end in ends)}
            for link in self._index.links_met(head.pattern, name, read):
                earlier = [
                    *behind.get(content.key(link.column), ()),
                    *(Input(e, link.column) for e in ends),
                ]
                if not link.column:
                    earlier += (way for ways in behind.values() for way in ways)
                found.setdefault(link.output, set()).update(link.as_input().through(earlier))
        return found


def _last_run(read: Read) -> _Run | None:
    writes = read.content.writes
    if not (size := bisect_left(writes, read.time, key=by_time)):
        return None
    write = writes[size - 1]
    time = read.time if write.entry.head.kind is Kind.CREATE_VIEW else write.time
    return _Run(write.entry.id, time, write.entry, write)


def _previous(run: _Run) -> _Run | None:
    """The write before it, if it adds to that one's rows."""
    if not run.write or run.write.replaces or not (at := run.write.content.position(*run.entry.order)):
        return None
    write = run.write.content.writes[at - 1]
    return _Run(write.entry.id, write.time, write.entry, write)
