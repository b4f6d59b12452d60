"""Which runs of a repeated write a walk must visit, and which would only tell it the same again.

A job that appends every hour leaves thousands of runs in its table, and most lead back to the same
writes. But its source may have been filled in another way last month, and those rows are still there.
So each run gets a key from all that lies behind it. Of two runs with one key, the later leads to every
source that the earlier does.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from math import inf
from typing import NamedTuple

from spark_lineage.index.content import Content, StoredWrite, by_time
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Input, Kind, Shape
from spark_lineage.walk import bottom_up

_MANY = 8  # appends in a row


class Visit(NamedTuple):
    write: StoredWrite
    rounds: int  # how many reruns that read their own target the walk has come through, in a row


class _State(NamedTuple):
    """A dataset after its first `size` writes."""

    content: Content
    size: int

    @property
    def last(self) -> StoredWrite:
        return self.content.writes[self.size - 1]

    @property
    def is_view(self) -> bool:
        return self.size > 0 and self.last.entry.head.kind is Kind.CREATE_VIEW


class _Keys(NamedTuple):
    write: int  # of the last write and what it read, apart from its own target
    state: int  # of all the rows
    rounds: int = 0  # how often in a row that write has overwritten its own output


class Repeats:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._numbers: dict[Hashable, int] = {}
        self._keys: dict[_State, _Keys] = {}
        self._reads, self._rounds = cache(self._states_read), cache(self._rounds_needed)
        self._thinned = cache(_without_reruns)

    def distinct(self, writes: Iterable[StoredWrite], rounds: int = 1) -> Iterator[Visit]:
        """Of the writes that a dataset holds, newest first, the newest of each key."""
        patterns: dict[str, list[StoredWrite]] = {}
        for write in filter(self._index.counts, writes):
            patterns.setdefault(write.pattern, []).append(write)
        for runs in patterns.values():
            newest = {self._key(run): run for run in reversed(runs)}.values() if runs[1:] else runs
            for run in newest:
                is_rerun = run is not runs[-1] and run.reads_itself and not run.replaces
                yield Visit(run, rounds if is_rerun else 0)

    def before(self, own: StoredWrite, rounds: int) -> Iterable[Visit]:
        """Where to go on from a write that read its own target.

        Each run would lead to the one before it, through them all. So the walk counts its `rounds`
        through reruns, and goes straight to the first run once more rounds can change nothing.
        """
        content, size = state = _after(own)
        if not own.replaces:
            if rounds <= self._rounds(content, None):
                return self.distinct(content.held(own.time), rounds + 1)
            return self.distinct(content.held(own.time, among=self._thinned(content)))
        self._key(own)
        alike, needed = self._keys[state].rounds, self._rounds(content, own.pattern)
        if not alike or needed == inf:
            return self.distinct(content.held(own.time))
        visit = Visit(content.writes[size - 2], rounds + 1)
        return [visit if rounds < needed else Visit(content.writes[size - 1 - alike], 0)]

    def _rounds_needed(self, content: Content, overwrite: str | None) -> float:
        """How many rounds of an overwrite's pattern, or of all appends, move values to new columns.

        0 if each column is made only from itself, and inf for an overwrite that swaps columns.
        """
        step: dict[str, set[Input]] = {}
        for pattern, write in {w.pattern: w for w in content.writes if w.reads_itself}.items():
            names = (
                content.names.keys() & write.entry.head.sources if overwrite in (None, pattern) else ()
            )
            for link in (link for name in names for link in self._index.links(pattern, name)):
                column = content.columns.get(key := content.key(link.column))
                shape = link.shape if column and column.fields else Shape.KEPT
                way = Input(0, key, link.path, masking=link.masking, into=link.into, shape=shape)
                if link.output and link.column:
                    step.setdefault(content.key(link.output), set()).add(way)
        if all(way == Input(0, output) for output, ways in step.items() for way in ways):
            return 0
        found, most = step, len(step) + _MANY
        for rounds in range(1, most):
            further = {
                output: {way for each in ways for way in each.through(found.get(each.column, ()))}
                | (set() if overwrite else found[output])
                for output, ways in step.items()
            }
            if further == found:
                return rounds
            found = further
        return inf if overwrite else most

    def _key(self, write: StoredWrite) -> int:
        def below(state: _State) -> list[_State]:
            if state in self._keys or not state.size:
                return []
            return [
                *self._reads(state),
                *[_State(state.content, state.size - 1)] * (not state.last.replaces),
            ]

        if (last := _after(write)) not in self._keys:
            for state in bottom_up([last], below):
                if state not in self._keys:
                    self._keys[state] = (
                        self._keys_of(state) if state.size else _Keys(-1, self._number(state))
                    )
        return self._keys[last].write

    def _keys_of(self, state: _State) -> _Keys:
        content, write = state.content, state.last
        reads = [
            (self._keys[r].state, r.content.era(write.time))
            for r in self._reads(state)
            if r.content is not content
        ]
        key = self._number(write.pattern, content.era(write.time), *reads)
        if write.replaces and not write.reads_itself:
            return _Keys(key, key)
        earlier = self._keys.get(_State(content, state.size - 1), _Keys(-1, -1))
        if write.replaces:
            is_rerun = earlier.write == key and content.writes[state.size - 2].replaces
            rounds = earlier.rounds + 1 if is_rerun else 0
            settled = rounds > self._rounds(content, write.pattern)
            return _Keys(key, earlier.state if settled else self._number(key, earlier.state), rounds)
        # A long series of appends only grows, so all its states may share a key.
        end = content.replaced(write.time, through_itself=False)
        size = bisect_left(content.writes, end, key=by_time)
        grows = size >= _MANY and not any(each.replaces for each in content.writes[size - _MANY : size])
        return _Keys(key, self._number(content, end) if grows else self._number(key, earlier.state))

    def _states_read(self, state: _State) -> list[_State]:
        """What its last write read. A view stands for what its tables held at that time too."""
        entry = state.last.entry

        def sources(reader: _State) -> Iterator[_State]:
            for name in reader.last.entry.head.sources:
                content = self._index.at(name, entry.time, entry.run_id).content
                yield _State(content, bisect_left(content.writes, entry.time, key=by_time))

        return (
            [] if state.is_view else bottom_up(sources(state), lambda r: sources(r) if r.is_view else ())
        )

    def _number(self, *key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))


def _without_reruns(content: Content) -> list[StoredWrite]:
    """Its writes, but for appends that read it and have run before since the last overwrite."""
    kept, seen = [], set[str]()
    for write in content.writes:
        if write.replaces:
            seen.clear()
        if not (write.reads_itself and write.pattern in seen):
            kept.append(write)
        seen.add(write.pattern)
    return kept


def _after(write: StoredWrite) -> _State:
    content = write.object.content
    return _State(content, (content.position(write.time, write.entry.id) or 0) + 1)
