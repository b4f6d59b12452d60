"""Which events a replay is given: those that a summary keeps, and all that came after it."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, lru_cache
from math import inf
from typing import Any, NamedTuple

from spark_lineage import codec, dates
from spark_lineage.index.derived import part_of
from spark_lineage.index.heads import entry_of
from spark_lineage.index.records import Entry, Head
from spark_lineage.index.summaries import Kept, Place, Summary
from spark_lineage.index.tables import Tables
from spark_lineage.model import Domain, Files

_ROWS = "SELECT time, id, run, stamp, body, details FROM events"
_OF_PART = f"{_ROWS} INDEXED BY events_by_part WHERE part != '' AND part = ? AND head = ?"
_LAST_CHARACTER = "\U0010ffff"


class Span(NamedTuple):
    """All the events after a summary, up to a time."""

    summary: Summary | None
    until: float

    @property
    def since(self) -> float:
        return self.summary.horizon if self.summary else -inf


class Parts(NamedTuple):
    """The dated names of a dataset that have not been dropped."""

    number: int
    first: str  # to be written or read
    newest: tuple[str, ...]  # the last one first


class Selection:
    """All names here are as they are stored."""

    def __init__(self, tables: Tables, spans: list[Span]) -> None:
        """The last span reaches the present. An earlier one is there for the sake of an old run."""
        self._tables, self._rows, self.spans = tables, tables.db.rows, spans
        self.as_of, self.horizon = spans[-1].until, spans[-1].since
        self.heads, self.parts, self.kept = cache(tables.heads), cache(self._parts), cache(self._kept)
        self._kept_runs = cache(self._runs_of)

    def _kept(self, dataset: str) -> Kept:
        each = [span.summary.kept(dataset) for span in self.spans if span.summary]
        return Kept(
            sorted({place for kept in each for place in kept.events}),
            list(set.intersection(*(set(kept.thinned) for kept in each))) if each else [],
            [name for kept in each for name in kept.parts],
            each[-1].witnesses if each else [],
        )

    def _runs_of(self, dataset: str) -> dict[str, list[tuple[float, str]]]:
        found: dict[str, list[tuple[float, str]]] = {}
        for head, time, id in self.kept(dataset).events:
            found.setdefault(head, []).append((time, id))
        return found

    def entries(self, name: str) -> Iterator[Entry]:
        """The events that target a true name, and the sightings of it."""
        dataset, template, part = dates.fold(name), dates.split(name)[0], part_of(name)
        is_thinned = self.horizon > -inf and name in self.kept(dataset).thinned
        times = [(s.since, s.until) for s in self.spans] if is_thinned else [(-inf, self.as_of)]
        for head in (head for head in self.heads(dataset) if head.template == template):
            sql, keys = (
                (_OF_PART, (part, head.key)) if part else (f"{_ROWS} WHERE head = ?", (head.key,))
            )
            rows = {
                row for t in times for row in self._rows(f"{sql} AND time > ? AND time <= ?", *keys, *t)
            }
            for order in self._kept_runs(dataset).get(head.key, ()) if is_thinned else ():
                rows.update(self._rows(f"{sql} AND time = ? AND id = ?", *keys, *order))
            entries = (entry_of(head, *row) for row in rows)
            yield from entries if is_thinned else (e._replace(like=self.like(e)) for e in entries)
        sql = "SELECT DISTINCT facts, schema, time, run FROM sightings WHERE name = ? AND time <= ?"
        for facts, schema, time, run in self._rows(sql, name, self.as_of):
            domain, location, files, catalog = _parse_sighting(facts)
            head = Head(
                None, dataset, domain, "", self._tables.columns(schema), value=catalog, files=files
            )
            yield Entry(time, "", json.loads(run), head, name=name, location=location)

    def like(self, entry: Entry) -> Entry | None:
        """For an event that is left out: the kept one that began its series of runs."""
        if any(span.since < entry.time <= span.until for span in self.spans):
            return None
        runs = self._kept_runs(entry.head.name).get(entry.head.key, [])
        at = bisect_left(runs, entry.order)
        if not at or runs[at : at + 1] == [entry.order]:
            return None
        sql = f"{_ROWS} WHERE head = ? AND time = ? AND id = ?"
        return entry_of(entry.head, *next(self._rows(sql, entry.head.key, *runs[at - 1])))

    def series(self, dataset: str, last: Place) -> Iterator[Entry]:
        """A witness, and the runs before it that are left out too. Newest first."""
        key, time, _ = last
        head = next(head for head in self.heads(dataset) if head.key == key)
        since = max(
            (kept for kept, _ in self._kept_runs(dataset).get(key, ()) if kept < time), default=-inf
        )
        sql = f"{_ROWS} WHERE head = ? AND time > ? AND time <= ? ORDER BY time DESC"
        return (entry_of(head, *row) for row in self._rows(sql, key, since, time))

    def _parts(self, dataset: str) -> list[str]:
        """The dated names that are replayed even if nothing asks for them."""
        where = "dataset = ? AND last > ? AND first <= ?"
        sql = f"SELECT name FROM parts INDEXED BY parts_by_time WHERE {where}"
        recent = (name for s in self.spans for (name,) in self._rows(sql, dataset, s.since, s.until))
        return sorted({*recent, *self.kept(dataset).parts})

    def all_parts(self, dataset: str, start: str = "") -> list[str]:
        """Every dated name, or those that start in some way."""
        sql = "SELECT name FROM parts WHERE dataset = ? AND name >= ? AND name < ? AND first <= ?"
        return [name for (name,) in self._rows(sql, dataset, start, start + _LAST_CHARACTER, self.as_of)]

    def datasets_with(self, end: str) -> list[str]:
        """Those that have a part whose path ends in some way."""
        sql = "SELECT DISTINCT dataset FROM parts WHERE substr(name, -length(?1)) = ?1"
        return [name for (name,) in self._rows(sql, f"/{end}")]

    def has_parts_beside(self, dataset: str, start: str) -> bool:
        """Whether any of its dated names starts in another way."""
        sql = "SELECT 1 FROM parts WHERE dataset = ? AND name {} ? LIMIT 1"
        sides = ("<", start), (">=", start + _LAST_CHARACTER)
        return any(any(self._rows(sql.format(side), dataset, name)) for side, name in sides)

    def described(self, datasets: list[str], newest: int) -> Parts | None:
        where = f"""FROM parts WHERE dataset IN ({",".join("?" * len(datasets))})
          AND first <= ? AND (ended <= filled OR ended > ?)"""

        def rows(what: str, order: str = "") -> list[Any]:
            return list(self._rows(f"SELECT {what} {where} {order}", *datasets, self.as_of, self.as_of))

        if not (number := sum(count for (count,) in rows("count(*)"))):
            return None
        first = min(rows("first, name", "ORDER BY first, name LIMIT 1"))[1]
        last = sorted(
            rows("first, name", f"ORDER BY first DESC, name DESC LIMIT {newest:d}"), reverse=True
        )
        return Parts(number, first, tuple(name for _, name in last[:newest]))

    def paths(self, start: str) -> list[str]:
        """The folded paths that start in some way."""
        sql = "SELECT name FROM lookups WHERE kind = 'path' AND key >= ? AND key < ?"
        return [name for (name,) in self._rows(sql, start, start + _LAST_CHARACTER)]

    def ties(self, name: str) -> list[str]:
        """The names that a rename or a location has tied to this one."""
        lookup = self._tables.lookup
        dated = (part for dataset in lookup("tie to parts", name) for part in self.parts(dataset))
        return [*lookup("tie", name), *(part for part in dated if name in lookup("tie", part))]


@lru_cache(maxsize=1024)
def _parse_sighting(text: str) -> tuple[Domain, str, Files | None, str]:
    domain, location, files, catalog = json.loads(text)
    return Domain(domain), location, files and codec.reader(Files)(files), catalog
