"""An overwrite that is made from the dataset's own earlier rows leaves the edges of those rows."""

from collections.abc import Callable, Iterable, Iterator
from math import inf

from spark_lineage.index.content import Content, StoredWrite
from spark_lineage.index.reads import Read
from spark_lineage.index.records import Entry
from spark_lineage.model import Action, Domain

Sources = Callable[[Entry, float], Iterable[tuple[str, Read]]]


def lasting_writes(content: Content, sources: Sources) -> dict[str, StoredWrite]:
    """The writes that it holds, and those whose rows came back to it by way of any datasets. By id."""
    found: dict[str, StoredWrite] = {}
    unseen = {write.pattern for write in (*content.writes, *content.branch_writes)}
    states, visited = [(content, inf)], set[tuple[str, float]]()
    for part, time in states:
        held = [w for w in part.held(time, through_itself=True) if w.entry.id not in found]
        found.update((write.entry.id, write) for write in held)
        unseen.difference_update(write.pattern for write in held)
        # To look upstream is slow, and can add nothing where the table is always filled alike.
        if unseen and any(w.replaces and w.entry.head.action is not Action.CREATE for w in held):
            states += ((read.content, read.time) for read in _own_reads(content, held, sources, visited))
    return found


def _own_reads(
    content: Content, writes: list[StoredWrite], sources: Sources, visited: set[tuple[str, float]]
) -> Iterator[Read]:
    """Those of the content or of a branch of it, on the way to these writes."""
    waiting = [(write, write.time) for write in writes]
    start = min(part.writes[0].time for part in content.parts if part.writes)
    for write, time in waiting:
        for _, read in sources(write.entry, time):
            if read.content is content or read.object.content is content:
                yield from [read] * (not read.doubt)
                continue
            is_view = read.object.domain is Domain.VIEW
            for earlier in read.held():
                when = read.time if is_view else earlier.time
                if when > start and (earlier.entry.id, when) not in visited:
                    visited.add((earlier.entry.id, when))
                    waiting.append((earlier, when))
