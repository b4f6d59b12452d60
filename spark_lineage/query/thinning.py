"""Which events a replay needs, so that a year of the same runs costs no more than a few days of them.

Of a series of runs that are alike, the first and the last are kept, with the runs whose rows they read.
Then the kept events are replayed by themselves. Each must have the lineage that it had among all.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from math import inf

from spark_lineage import dates
from spark_lineage.index.content import StoredWrite
from spark_lineage.index.datasets import is_held
from spark_lineage.index.history import History
from spark_lineage.index.reads import Read
from spark_lineage.index.records import EVERYTHING, Entry
from spark_lineage.index.selection import Span
from spark_lineage.index.snapshot import Index
from spark_lineage.index.summaries import Kept, Made, Witness, repeated
from spark_lineage.index.tables import Tables
from spark_lineage.model import OF_A_RUN, Dataset
from spark_lineage.query.alike import Alike

GRACE = 86_400
"""The seconds before the newest event that no summary covers, as events of then may still arrive."""

FEWEST, MOST = 100, 5000  # events that one summary adds to the last, unless that keeps more
_BUSY = 50  # A dated name with more events than this is thinned as any other name is.
_REPAIRS = 5


def new_summaries(tables: Tables) -> Iterator[Made]:
    """Those that are due, each made from the one before it."""
    index = Index(tables)
    base, until = index.selection.spans[-1].summary, tables.newest() - GRACE
    while True:
        since, size = (base.horizon, base.size) if base else (-inf, 0)
        times = tables.times(since, until, max(MOST, 4 * size))
        if len(times) < max(FEWEST, size):
            return
        kept = _Thinning(Index(tables, times[-1], [Span(base, times[-1])])).kept()
        count = (base.events if base else 0) + tables.count_between(since, times[-1])
        made = Made(
            os.urandom(8).hex(), times[-1], count, index.alias_digest, base.id if base else "", kept
        )
        yield made
        base = made.summary()


@dataclass(eq=False)
class _Unit:
    """The events of one job in one run, up to where it repeats itself. They stay or go together."""

    entries: dict[str, Entry] = field(default_factory=dict)  # by head


class _Thinning:
    def __init__(self, index: Index) -> None:
        self._index, self._alike = index, Alike(index)
        self._histories = _all_histories(index)
        self._writes = _writes_in(self._histories)
        found = {e.id: e for history in self._histories for e in history.entries if e.id and e.name}
        self._entries = sorted(found.values(), key=lambda entry: entry.order)
        self._alike.find_cycles((entry, self._writes.get(entry.id)) for entry in self._entries)
        self._keys = {e.id: self._alike.key(e, self._writes.get(e.id)) for e in self._entries}
        self._units = _units_of(entry for entry in self._entries if not entry.like)
        self._kept: set[_Unit] = set()
        self._listed: set[str] = set()  # dated names that a kept event needs, though they have none

    def kept(self) -> dict[str, Kept]:
        for unit in self._ends():
            self._keep(unit)
        for name in self._thinned_names():
            self._keep_state(name)
        for _ in range(_REPAIRS):
            if self._is_verified(found := self._summary()):
                return found
        self._kept = set(self._units.values())
        self._listed.update(name for history in self._histories for name in history.bindings)
        return self._summary()

    def _ends(self) -> Iterator[_Unit]:
        """Of each series of runs in which a job did the same to a dataset. And the changes by hand."""
        series: dict[tuple[str, str], dict[_Unit, list[object]]] = defaultdict(lambda: defaultdict(list))
        for entry in (entry for entry in self._entries if not entry.like):
            yield from [self._units[entry.id]] * (not entry.run_id)
            # Each folder that an external table has left may be the last to hold some values.
            if (made := self._writes.get(entry.id)) and is_held(made) and not made.content.is_in_use:
                yield self._units[entry.id]
            # A later read may ask for this very version, and then finds all that the table held.
            write = (
                self._writes.get(entry.id)
                if entry.version and dates.fold(entry.name) == entry.name
                else None
            )
            state = write and self._alike.held(
                Read(Dataset("", write.object.domain), write.object, write.content, write.time)
            )
            target = self._alike.lasting_name(entry.head.name)
            series[entry.head.job, target][self._units[entry.id]].append((self._keys[entry.id], state))
        for units in series.values():
            for _, alike in groupby(units, key=units.__getitem__):
                first, *others = alike
                yield from (first, *others[-1:])

    def _keep(self, start: _Unit) -> None:
        """With the runs that it read, and so on, until the same job comes round again."""
        waiting = [(start, frozenset[tuple[int, ...]]())]
        for unit, later in waiting:
            kind = tuple(map(self._alike.kind, unit.entries.values()))
            if unit not in self._kept and kind not in later:
                self._kept.add(unit)
                found = (
                    one
                    for entry in unit.entries.values()
                    for one in self._producers(self._alike.reads(entry))
                )
                waiting += ((one, later | {kind}) for one in found)

    def _producers(self, reads: list[Read]) -> Iterator[_Unit]:
        """The units of the writes that some reads found. In a folder, a part stands for those alike."""
        distinct = {
            (r.content.name, r.is_below or r.time, self._alike.held(r)): r for r in reads
        }.values()
        for read in distinct:
            self._listed.update(read.content.names if read.is_below else ())
            held = read.content.held(read.time)
            for write in (*{self._keys[w.entry.id]: w for w in reversed(held)}.values(), *held[-1:]):
                yield from [self._units[write.entry.id]] if not write.entry.like else ()

    def _thinned_names(self) -> list[str]:
        """All that are not dated, and the busy ones of which no event has been left out unseen."""
        counts = Counter(entry.name for entry in self._entries)
        doubtful = {entry.name for entry in self._entries if entry.like}
        kept = {entry.name for unit in self._kept for entry in unit.entries.values()}
        before = self._index.selection.kept
        return [
            name
            for name in sorted(kept - doubtful)
            if dates.fold(name) == name
            or counts[name] > _BUSY
            or name in before(dates.fold(name)).thinned
        ]

    def _keep_state(self, name: str) -> None:
        last = (
            entry for entry in reversed(self._index.history(name).entries) if entry.id in self._units
        )
        for unit in (*self._producers(_present(self._index, name)), self._units[next(last).id]):
            self._keep(unit)

    def _is_verified(self, kept: dict[str, Kept]) -> bool:
        """If not, it keeps more for the next try."""
        full, horizon = self._index, self._index.as_of
        summary = Made("", horizon, 0, "", "", kept).summary()
        thin = Index(full.tables, horizon, [Span(summary, horizon)])
        alike, histories = Alike(thin, self._alike.numbers), _all_histories(thin)
        writes, wrong = _writes_in(histories), list[Read]()
        entries = {entry.id: entry for history in histories for entry in history.entries}
        for entry in (entry for unit in self._kept for entry in unit.entries.values()):
            if alike.key(entries[entry.id], writes.get(entry.id)) != self._keys[entry.id]:
                wrong += self._alike.reads(entry)
        for name in self._thinned_names():
            if _state(thin, alike, name) != _state(full, self._alike, name):
                wrong += _present(full, name)
        for read in wrong:
            entries_before = (
                e for e in reversed(full.history(read.object.name).entries) if e.time < read.time
            )
            last = next((self._units[e.id] for e in entries_before if e.id in self._units), None)
            for unit in filter(None, (last, *self._producers([read]))):
                self._keep(unit)
        return not wrong

    def _summary(self) -> dict[str, Kept]:
        found: dict[str, Kept] = defaultdict(Kept.nothing)
        stored, thinned = self._index.spellings.stored, set(self._thinned_names())
        entries = [e for e in self._entries if not e.like and self._units[e.id] in self._kept]
        names = {*self._listed, *(name for entry in entries for name in _names_in(entry))}
        for entry in entries:
            head = entry.head
            found[head.name].events.append((head.key, entry.time, entry.id))
            for source in {dates.fold(one.name) for one in (*head.read, *head.named)}:
                if (head.name, head.pattern) not in found[source].readers:
                    found[source].readers.append((head.name, head.pattern))
        for name in sorted({each for one in names for each in stored(one)}):
            found[dates.fold(name)].parts.extend([name] * (dates.fold(name) != name))
        for name in sorted({each for one in thinned for each in stored(one)}):
            found[dates.fold(name)].thinned.append(name)
        for dataset, witness in self._witnesses(entries, thinned):
            found[dataset].witnesses.append(witness)
        return dict(found)

    def _witnesses(self, kept: list[Entry], thinned: set[str]) -> Iterable[tuple[str, Witness]]:
        """Each with its dataset."""
        by_target: dict[str, list[Entry]] = defaultdict(list)
        for entry in kept:
            by_target[entry.head.name].append(entry)
        found: dict[str, tuple[str, Witness]] = {}
        for entry in (e for e in self._entries if e.id in self._writes and e.name not in thinned):
            write, dataset = self._writes[entry.id], entry.head.name
            like = write.content.is_part and is_held(write) and repeated(entry, by_target[dataset])
            if like and like.id != entry.id:
                found[like.id] = dataset, Witness(entry.name, like.time, entry.time)
        return found.values()


def _all_histories(index: Index) -> list[History]:
    """With those of the old parts that any of their events reads."""
    names = [name for name in index.selection.targets() if name not in (EVERYTHING, OF_A_RUN.name)]
    found: dict[History, None] = {}
    while new := [
        h for h in dict.fromkeys(h for name in names for h in index.histories(name)) if h not in found
    ]:
        found |= dict.fromkeys(new)
        for entry in (entry for history in new for entry in history.entries if entry.id):
            list(index.sources(entry))
    return list(found)


def _writes_in(histories: list[History]) -> dict[str, StoredWrite]:
    return {w.entry.id: w for history in histories for runs in history.writes.values() for w in runs}


def _units_of(entries: Iterable[Entry]) -> dict[str, _Unit]:
    """By the id of each event. They are in time order."""
    found, latest = {}, dict[tuple[str, str], _Unit]()
    for entry in entries:
        unit = latest.get(job := (entry.run_id, entry.head.job))
        if not unit or entry.head.key in unit.entries or not entry.run_id:
            unit = latest[job] = _Unit()
        unit.entries[entry.head.key], found[entry.id] = entry, unit
    return found


def _names_in(entry: Entry) -> Iterator[str]:
    yield from filter(None, (entry.name, entry.location, entry.value))
    yield from filter(None, (name for one in entry.sources for name in (one.name, one.location)))


def _present(index: Index, name: str) -> list[Read]:
    object = index.at(name)
    return [Read(Dataset(name, object.domain), object, part, inf) for part in object.content.parts]


def _state(index: Index, alike: Alike, name: str) -> object:
    """What later events find under a name."""
    main, *branches = _present(index, name)
    content = main.content
    held = alike.held(main), {alike.held(branch) for branch in branches}
    return content.name, content.exists, main.object.location, content.columns, held
