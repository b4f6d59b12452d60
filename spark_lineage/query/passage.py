"""The current edges pass through scratch tables, as if the writes on the way had been one query."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import inf, nextafter

from spark_lineage.index.content import Content, StoredWrite
from spark_lineage.index.reads import Read
from spark_lineage.index.records import Entry, Link, Use
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Domain, Origin
from spark_lineage.walk import bottom_up

_Sources = dict[tuple[Content, int], tuple[Read, frozenset[Link]]]
"""By each source and its era: a read of it, and the links from its columns."""

_MAX_NESTING = 8  # of struct fields; a column that is packed into itself would nest for ever


class Passage:
    """On the way into one dataset."""

    def __init__(self, index: Index, target: Content) -> None:
        self._index, self._target = index, target
        self._writes: dict[tuple[str, float], tuple[StoredWrite, float]] = {}
        self._sources: dict[tuple[str, float], _Sources] = {}

    def passes(self, reader: Entry, read: Read) -> bool:
        """Scratch does. So does the table that the target was, if it was made anew from a copy."""
        object, drop = read.object, read.object.dropped
        if not drop or object.vacuumed or read.content.is_in_use:
            return False
        if object.is_scratch:
            return all(write.entry.run_id == drop.run_id for write in read.held()[-1:])
        is_copied = drop.id != reader.id and bool(drop.run_id) and drop.run_id == reader.run_id
        return is_copied and read.content.name == self._target.name

    def behind(self, read: Read, links: Iterable[Link]) -> Iterable[tuple[Read, frozenset[Link]]]:
        """The reads that a read which passes stands for, with their links to the reader's columns."""
        for key in bottom_up(self._held(read), self._earlier):
            if key not in self._sources:
                write, time = self._writes[key]
                self._sources[key] = {}
                for name, each in self._index.sources(write.entry, time):
                    own = frozenset(self._index.links_met(write.pattern, name, each))
                    is_passed = self.passes(write.entry, each)
                    _add(self._sources[key], self._through(each, own) if is_passed else [(each, own)])
        return _add({}, self._through(read, frozenset(links))).values()

    def _held(self, read: Read) -> list[tuple[str, float]]:
        """Each write, with the time at which it read. A view does that when it is read."""
        is_view, held = read.object.domain is Domain.VIEW, read.held()
        if held and held[-1].reads_itself:
            held = read.content.held(read.time, through_itself=True)
        times = (
            (write, read.time if is_view else write.time) for write in held if self._index.counts(write)
        )
        found = {(write.entry.id, time): (write, time) for write, time in times}
        self._writes |= found
        return list(found)

    def _earlier(self, key: tuple[str, float]) -> Iterator[tuple[str, float]]:
        write, time = self._writes[key]
        for _, read in () if key in self._sources else self._index.sources(write.entry, time):
            yield from self._held(read) if self.passes(write.entry, read) else ()

    def _through(self, read: Read, outer: frozenset[Link]) -> Iterator[tuple[Read, frozenset[Link]]]:
        content = read.content
        for key in self._held(read):
            after = nextafter(self._writes[key][0].time, inf)
            for first, inner in list(self._sources.get(key, {}).values()):
                if content.changes or content.unmasked:
                    names = {
                        link.output: content.follow((link.output,), after, read.time) for link in inner
                    }
                    kept = (link for link in inner if not link.output or names[link.output][1])
                    inner = frozenset(
                        k._replace(output=content.key(names[k.output][0][0])) for k in kept
                    )
                    outer = frozenset(link._replace(column=content.key(link.column)) for link in outer)
                yield first, _composed(inner, outer)


def _add(found: _Sources, more: Iterable[tuple[Read, frozenset[Link]]]) -> _Sources:
    for read, links in more:
        first, earlier = found.get(key := (read.content, read.content.era(read.time)), (read, links))
        found[key] = first, links if earlier is links else earlier | links
    return found


@lru_cache(maxsize=256)
def _composed(inner: frozenset[Link], outer: frozenset[Link]) -> frozenset[Link]:
    """What shaped the rows of a scratch table has shaped those of its reader."""
    by_output: dict[str, list[Link]] = {}
    for link in (link for link in inner if link.column and link.use is Use.INPUT):
        by_output.setdefault(link.output.lower(), []).append(link)
    found = set(by_output.get("", ()))
    for last in (link for link in outer if link.column and link.use is Use.INPUT):
        for first in by_output.get(last.column.lower(), ()):
            origin, ways = (
                Origin.of([first.origin, last.origin]),
                last.as_input().through([first.as_input()]),
            )
            found.update(
                Link.of(last.output, origin, w) for w in ways if len(w.path + w.into) < _MAX_NESTING
            )
    return frozenset(found)
