"""Which events a replay is given: those that a summary keeps, and all that came after it."""

import json
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from math import inf
from typing import Any, NamedTuple

from spark_lineage import codec, dates
from spark_lineage.index.derived import part_of
from spark_lineage.index.heads import entry_of
from spark_lineage.index.records import Entry, Head
from spark_lineage.index.summaries import Kept, Summary, Witness, repeated
from spark_lineage.index.tables import Tables
from spark_lineage.model import Domain, Files

_ROWS = "SELECT head, time, id, run, stamp, body, details FROM events"
_OF_PART = f"{_ROWS} INDEXED BY events_by_part WHERE part != '' AND part = ? AND time > ? AND time <= ?"
_OF_HEAD = f"{_ROWS} WHERE head = ? AND time > ? AND time <= ?"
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
        self.parts, self.kept, self.names = cache(self._parts), cache(self._kept), cache(self._names)
        self.readers, self._head = cache(self._readers), cache(tables.head)
        self._kept_entries = cache(self._entries_kept)

    def _kept(self, dataset: str) -> Kept:
        each = [span.summary.kept(dataset) for span in self.spans if span.summary]
        return Kept(
            sorted({place for kept in each for place in kept.events}),
            list(set.intersection(*(set(kept.thinned) for kept in each))) if each else [],
            [name for kept in each for name in kept.parts],
            [reader for kept in each for reader in kept.readers],
            each[-1].witnesses if each else [],
        )

    def _mentioned(self, kind: str, key: str | None) -> set[str]:
        """The names under a key, or all keys, in the events after the summaries.

        The whole list may be long, as a job may have a new scratch table in each run.
        """
        wanted, where = ("key", "?2 IS NULL") if key is None else ("name", "key = ?2")
        sql = f"""SELECT {wanted} FROM mentions INDEXED BY mentions_by_time
          WHERE kind = ?1 AND {where} AND last > ?3 AND first <= ?4"""
        return {
            name for span in self.spans for (name,) in self._rows(sql, kind, key, span.since, span.until)
        }

    def _names(self) -> list[str]:
        """The folded names and locations of all datasets."""
        kept = (name for span in self.spans if span.summary for name in span.summary.names())
        return sorted({*self._mentioned("name", ""), *(name for name in kept if self._is_listed(name))})

    def _is_listed(self, name: str) -> bool:
        sql = "SELECT 1 FROM mentions WHERE kind = 'name' AND key = '' AND name = ?"
        return any(self._rows(sql, name))

    def targets(self) -> list[str]:
        """The folded names that events have as their target."""
        kept = (name for span in self.spans if span.summary for name in span.summary.names())
        return sorted({*self._mentioned("head", None), *kept})

    def _readers(self, source: str) -> list[tuple[str, str]]:
        """The target and pattern of whatever read a folded name."""
        recent = (tuple(json.loads(reader)) for reader in self._mentioned("reader", source))
        return sorted({*recent, *self.kept(source).readers})

    def entries(self, name: str) -> Iterator[Entry]:
        """The events that target a true name, and the sightings of it."""
        dataset = dates.fold(name)
        yield from self._events(name, dataset)
        sql = "SELECT DISTINCT facts, schema, time, run FROM sightings WHERE name = ? AND time <= ?"
        for facts, schema, time, run in self._rows(sql, name, self.as_of):
            domain, location, files, catalog = _parse_sighting(facts)
            head = Head(
                None, dataset, domain, "", self._tables.columns(schema), value=catalog, files=files
            )
            yield Entry(time, "", json.loads(run), head, name=name, location=location)

    def _events(self, name: str, dataset: str) -> Iterable[Entry]:
        is_thinned = name in self.kept(dataset).thinned
        if part := part_of(name):
            queries = [(_OF_PART, part)]
        else:
            heads = self._mentioned("head", dataset) if is_thinned else self._tables.heads(dataset)
            queries = [(_OF_HEAD, key) for key in heads if self._head(key).template == name]
        times = [(span.since, span.until) for span in self.spans] if is_thinned else [(-inf, self.as_of)]
        rows = {row for sql, key in queries for each in times for row in self._rows(sql, key, *each)}
        found = {row[2]: entry_of(self._head(row[0]), *row[1:]) for row in rows}
        if is_thinned:
            found |= {entry.id: entry for entry in self._kept_entries(dataset) if entry.name == name}
            return found.values()
        return map(self.as_replayed, found.values())

    def _entries_kept(self, dataset: str) -> list[Entry]:
        """In time order."""
        sql = f"{_ROWS} WHERE head = ? AND time = ? AND id = ?"
        rows = (next(self._rows(sql, *place)) for place in self.kept(dataset).events)
        return sorted(
            (entry_of(self._head(key), *row) for key, *row in rows), key=lambda entry: entry.order
        )

    def as_replayed(self, entry: Entry) -> Entry:
        """An event that is left out stands in the history as a repeat of a kept one."""
        if any(span.since < entry.time <= span.until for span in self.spans):
            return entry
        like = repeated(entry, self._kept_entries(entry.head.name))
        return entry._replace(like=like, head=like.head) if like and like.id != entry.id else entry

    def series(self, dataset: str, witness: Witness) -> Iterator[str]:
        """Its name, and then that of any other part that may hold a write of its series."""
        yield witness.name
        sql = (
            "SELECT name FROM parts WHERE dataset = ? AND filled > ? AND first <= ? ORDER BY first DESC"
        )
        yield from (name for (name,) in self._rows(sql, dataset, witness.since, witness.time))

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

    def paths_holding(self, text: str) -> list[str]:
        sql = "SELECT name FROM lookups WHERE kind = 'path' AND instr(key, ?)"
        return [name for (name,) in self._rows(sql, text)]

    def ties(self, name: str) -> list[str]:
        """The names that a rename or a location has tied to this one."""
        lookup = self._tables.lookup
        dated = (part for dataset in lookup("tie to parts", name) for part in self.parts(dataset))
        return [*lookup("tie", name), *(part for part in dated if name in lookup("tie", part))]


@lru_cache(maxsize=1024)
def _parse_sighting(text: str) -> tuple[Domain, str, Files | None, str]:
    domain, location, files, catalog = json.loads(text)
    return Domain(domain), location, files and codec.reader(Files)(files), catalog
