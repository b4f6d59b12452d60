"""A summary says which of the events up to a time a replay needs. The others only repeat those.

Compaction works them out (`query/thinning`), and stores them in a pack. No event is ever removed.
"""

import json
from collections.abc import Callable, Iterable
from functools import partial
from itertools import starmap
from math import inf
from typing import NamedTuple

from spark_lineage.codec import to_json
from spark_lineage.index.records import Entry, Head
from spark_lineage.index.tables import Tables

Place = tuple[str, float, str]
"""An event's head, time and id."""


class Witness(NamedTuple):
    """Of a series of writes that are left out, the last one whose dated part is still there."""

    name: str
    since: float  # the time of the kept write that they repeat
    time: float


class Kept(NamedTuple):
    """What a summary says of one folded name. It lists each name that a kept event has."""

    events: list[Place]  # Each finds among the kept ones what it found among all.
    thinned: list[str]  # the names of which only those are replayed. Of any other name, all are.
    parts: list[str]  # the dated names that stand for all the others
    readers: list[tuple[str, str]]  # the target and pattern of each kept event that read the name
    witnesses: list[Witness]

    @classmethod
    def nothing(cls) -> "Kept":
        return cls([], [], [], [], [])


class Summary(NamedTuple):
    id: str
    horizon: float
    events: int  # that the store has up to then
    size: int  # how many of them it keeps
    kept: Callable[[str], Kept]
    names: Callable[[], Iterable[str]]


def repeated(entry: Entry, kept: list[Entry]) -> Entry | None:
    """The last kept event of its target that did the same, if perhaps through other scratch tables."""

    def kind(head: Head) -> object:
        return head.job, head.action, head.form, head.definition, head.columns, head.schemas

    def fit(other: Entry) -> tuple[int, tuple[float, str]]:
        return len(set(other.head.sources) & set(entry.head.sources)), other.order

    earlier = (one for one in kept if one.order <= entry.order and kind(one.head) == kind(entry.head))
    same = [one for one in kept if one.order <= entry.order and one.head.key == entry.head.key]
    return same[-1] if same else max(earlier, key=fit, default=None)


def valid_summaries(tables: Tables, aliases: str) -> list[Summary]:
    """Newest first. One is void if an event from before its horizon has come since, or an alias."""
    sql = "SELECT horizon, id, events, size, parent FROM summaries WHERE aliases = ?"
    rows = sorted(tables.db.rows(sql, aliases), reverse=True)
    count, until, found, wanted = tables.total() if rows else 0, inf, list[Summary](), None
    for horizon, id, events, size, parent in rows:
        if not found:
            count, until = count - tables.count_between(horizon, until), horizon
        if id == wanted or (not found and count == events):  # What a valid one was made from is valid.
            found.append(
                Summary(
                    id, horizon, events, size, partial(_read, tables, id), partial(_names, tables, id)
                )
            )
            wanted = parent
    return found


def _read(tables: Tables, id: str, dataset: str) -> Kept:
    sql = "SELECT data FROM kept WHERE summary = ? AND dataset = ?"
    for (data,) in tables.db.rows(sql, id, dataset):
        events, thinned, parts, readers, witnesses = json.loads(data)
        return Kept(
            [*map(tuple, events)], thinned, parts, [*map(tuple, readers)], [*starmap(Witness, witnesses)]
        )
    return Kept.nothing()


def _names(tables: Tables, id: str) -> list[str]:
    return [name for (name,) in tables.db.rows("SELECT dataset FROM kept WHERE summary = ?", id)]


class Made(NamedTuple):
    """A summary that is yet to be stored."""

    id: str
    horizon: float
    events: int
    aliases: str  # a digest of those that it was made with
    parent: str
    kept: dict[str, Kept]

    def summary(self) -> Summary:
        size = sum(len(kept.events) for kept in self.kept.values())
        return Summary(
            *self[:3], size, lambda dataset: self.kept.get(dataset) or Kept.nothing(), self.kept.keys
        )

    def add_to(self, tables: Tables) -> None:
        tables.db.run("INSERT INTO summaries VALUES (?,?,?,?,?,?)", *self[:5], self.summary().size)
        for dataset, kept in self.kept.items():
            tables.db.insert("kept", summary=self.id, dataset=dataset, data=to_json(kept))
