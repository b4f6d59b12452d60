"""Which runs of a repeated write a walk must visit, and which would only tell it the same again.

A job that appends every hour leaves thousands of runs in its table, and most lead back to the same
writes. But its source may have been filled in another way last month, and those rows are still there.
So each run gets a key from all that lies behind it. Of two runs with one key, the later leads to every
source that the earlier does.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from itertools import takewhile
from math import inf
from typing import Literal, NamedTuple

from spark_lineage.index.content import Content, StoredWrite, by_time
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Input, Kind, Shape
from spark_lineage.walk import bottom_up

_MANY = 8  # appends in a row, or rounds through a table, past which they are not counted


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

    def alike(self, writes: Iterable[StoredWrite]) -> list[list[StoredWrite]]:
        """The writes in groups of one key, each in the order given."""
        patterns: dict[str, list[StoredWrite]] = {}
        for write in writes:
            patterns.setdefault(write.pattern, []).append(write)
        groups: dict[Hashable, list[StoredWrite]] = {}
        for pattern, runs in patterns.items():
            for write in runs:
                groups.setdefault(self._key(write) if runs[1:] else pattern, []).append(write)
        return list(groups.values())

    def before(
        self, own: StoredWrite, held: list[StoredWrite], rounds: int
    ) -> Iterator[tuple[StoredWrite, int]]:
        """Where to go on from a write that read its own target, which held these, newest first.

        Each run would lead to the one before it, through them all. So the walk counts its `rounds`
        through repeats, and goes straight to the first run once more rounds can change nothing.
        """
        content = own.object.content
        if own.replaces and len(held) == 1 and held[0].pattern == own.pattern:
            earlier = reversed(content.writes[: _after(own).size - 1])
            groups = [list(takewhile(lambda write: self._key(write) == self._key(own), earlier)) or held]
        else:
            groups = self.alike(held)
        for newest, *older in groups:
            if not older or not newest.reads_itself:
                yield newest, 0
            elif rounds < self._rounds(content, own.replaces and own.pattern) + (
                self._key(newest) != self._key(own)
            ):
                yield newest, rounds + 1
            else:
                yield older[-1], 0

    def _rounds_needed(self, content: Content, overwrite: str | Literal[False]) -> float:
        """How many rounds of an overwrite's pattern, or of the appends, move values to new columns.

        0 if each column is made only from itself, and inf if they move for ever, as in a swap.
        """
        appends = {w.pattern: w for w in content.writes if w.reads_itself}
        step: dict[str, set[Input]] = {}
        for write in (w for w in appends.values() if (w.pattern == overwrite if overwrite else True)):
            for name in content.names.keys() & write.entry.head.sources:
                for link in self._index.links(write.pattern, name):
                    column = content.columns.get(key := content.key(link.column))
                    shape = link.shape if column and column.fields else Shape.KEPT
                    way = Input(0, key, link.path, masking=link.masking, into=link.into, shape=shape)
                    if link.output and link.column:
                        step.setdefault(content.key(link.output), set()).add(way)
        if all(way == Input(0, output) for output, ways in step.items() for way in ways):
            return 0
        found = step
        for rounds in range(1, _MANY):
            further = {
                output: {way for each in ways for way in each.through(found.get(each.column, ()))}
                | (set() if overwrite else found[output])
                for output, ways in step.items()
            }
            if further == found:
                return rounds
            found = further
        return inf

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
            rounds = earlier.rounds + 1 if earlier.write == key else 0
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


def _after(write: StoredWrite) -> _State:
    writes = write.object.content.writes
    return _State(
        write.object.content, writes.index(write, bisect_left(writes, write.time, key=by_time)) + 1
    )
