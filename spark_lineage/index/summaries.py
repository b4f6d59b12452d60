"""A summary says which of the events up to a time a replay needs. The others only repeat those.

Compaction works them out (`query/thinning`), and stores them in a pack. No event is ever removed.
"""

import json
from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple

from spark_lineage.codec import to_json
from spark_lineage.index.tables import Tables

Place = tuple[str, float, str]
"""An event's head, time and id."""


class Kept(NamedTuple):
    """What a summary says of the events whose target has one folded name."""

    events: list[Place]  # Each finds among the kept ones what it found among all.
    thinned: list[str]  # the names of which only those are replayed. Of any other name, all are.
    parts: list[str]  # the dated names that stand for all the others
    witnesses: list[
        Place
    ]  # in each series of runs that are left out, the last whose part is still there


class Summary(NamedTuple):
    id: str
    horizon: float
    events: int  # that the store has up to then
    size: int  # how many of them it keeps
    kept: Callable[[str], Kept]


def valid_summaries(tables: Tables, aliases: str) -> list[Summary]:
    """Newest first. One is void if an event from before its horizon has come since, or an alias."""
    sql = "SELECT horizon, id, events, size, parent FROM summaries WHERE aliases = ?"
    rows = sorted(tables.db.rows(sql, aliases), reverse=True)
    count, until, found, wanted = tables.total() if rows else 0, inf, list[Summary](), None
    for horizon, id, events, size, parent in rows:
        if not found:
            count, until = count - tables.count_between(horizon, until), horizon
        if id == wanted or (not found and count == events):  # What a valid one was made from is valid.
            found.append(Summary(id, horizon, events, size, partial(_read, tables, id)))
            wanted = parent
    return found


def _read(tables: Tables, id: str, dataset: str) -> Kept:
    sql = "SELECT data FROM kept WHERE summary = ? AND dataset = ?"
    (data,) = next(tables.db.rows(sql, id, dataset), ["[[],[],[],[]]"])
    events, thinned, parts, witnesses = json.loads(data)
    return Kept(list(map(tuple, events)), thinned, parts, list(map(tuple, witnesses)))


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
        return Summary(*self[:3], size, lambda dataset: self.kept.get(dataset) or Kept([], [], [], []))

    def add_to(self, tables: Tables) -> None:
        tables.db.run("INSERT INTO summaries VALUES (?,?,?,?,?,?)", *self[:5], self.summary().size)
        for dataset, kept in self.kept.items():
            tables.db.insert("kept", summary=self.id, dataset=dataset, data=to_json(kept))
