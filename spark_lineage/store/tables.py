"""Events in SQLite, found by dataset name. Rows depend on single events only, never on their order.

A job that runs again repeats all of its event but the id, time, run and engine. That `body` is
kept once, and so is the `pattern` of edges that several bodies may share.
"""

import json
import sqlite3
import weakref
import zlib
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from spark_lineage.model import Action, CallSite, Column, Dataset, Domain, Event, Kind
from spark_lineage.store.codec import Stamp, decode_body, reader, to_json
from spark_lineage.store.records import (
    EVERYTHING,
    Entry,
    Head,
    Link,
    RunSummary,
    digest_of,
    fields,
    links_of,
    pattern_of,
    tail,
)

SCHEMA = """
CREATE TABLE IF NOT EXISTS events(
  body, id, time, run, engine, file, PRIMARY KEY (body, id)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS events_by_run ON events(run);
CREATE TABLE IF NOT EXISTS heads(
  name, body, location, schema, pattern, facts, PRIMARY KEY (name, body)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS links(
  pattern, source, target, data, PRIMARY KEY (pattern, source)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS links_by_source ON links(source, target);
CREATE TABLE IF NOT EXISTS sightings(
  name, domain, location, schema, side, time, run,
  PRIMARY KEY (name, domain, location, schema, side)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS lookups(kind, key, name, PRIMARY KEY (kind, key, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS blobs(digest PRIMARY KEY, data);
CREATE TABLE IF NOT EXISTS files(name PRIMARY KEY, number) WITHOUT ROWID;
"""
# Of all the times that a dataset was read in one shape, the first (side -1) and the last (1) are kept.
_OUTERMOST = """ON CONFLICT (name, domain, location, schema, side)
  DO UPDATE SET time = excluded.time, run = excluded.run
  WHERE (excluded.time * side, excluded.run) > (time * side, run)"""
_SIGHT = f"INSERT INTO sightings VALUES (?1,?2,?3,?4,-1,?5,?6), (?1,?2,?3,?4,1,?5,?6) {_OUTERMOST}"


class Tables:
    def __init__(self, path: str = ":memory:", *, journal: bool = True) -> None:
        self._db = sqlite3.connect(path, check_same_thread=False)
        weakref.finalize(self, self._db.close)
        settings = f"PRAGMA journal_mode={'WAL' if journal else 'OFF'}; PRAGMA synchronous=NORMAL"
        self._db.executescript(f"{settings}; PRAGMA trusted_schema=OFF; {SCHEMA}")
        self._bodies: dict[str, list[tuple[str, ...]]] = {}  # those added here, with what they read

    def add(self, stamp: Stamp, text: str, event: Event | None = None, *, file: str = "") -> None:
        """Add an event as `codec.split` gives it. Nothing is added if its body does not decode."""
        body, run = digest_of(text), to_json(stamp.run_id)
        if body not in self._bodies:
            self._bodies[body] = self._add_body(event or decode_body(text), body, text)
        row = body, stamp.id, stamp.time, run, self._put(to_json(stamp.engine)), self._add_file(file)
        self._insert("events", *row)
        for sighting in self._bodies[body]:
            self._run(_SIGHT, *sighting, stamp.time, run)

    def _add_body(self, event: Event, body: str, text: str) -> list[tuple[str, ...]]:
        action, links = event.action, links_of(event)
        pattern, stored = pattern_of(event, links), action is not Action.READ
        name, domain, location, schema = self._add_dataset(event.target, listed=stored)
        operation = event.calls[-1].operation if event.calls else ""
        facts = action, domain, event.kind, event.job, event.field, event.value, [*links], operation
        self._insert("heads", name, self._put(text), location, schema, pattern, to_json(facts))
        for source, found in links.items():
            self._insert("links", pattern, source, name, self._put(to_json(found)))
        if action is Action.RENAME:
            self._add_dataset(Dataset(event.value, event.target.domain, location=location))
            self._relate(name, event.value)
        if action is Action.TAG:
            self._insert("lookups", "tag", event.value.lower(), name)
        return [self._add_dataset(source.dataset) for source in event.sources]

    def _add_dataset(self, dataset: Dataset, *, listed: bool = True) -> tuple[str, str, str, str]:
        name, location = dataset.name, dataset.location or ""
        if listed and name != EVERYTHING:
            self._insert("lookups", "tail", tail(name), name)
            for tag in {tag for _, field in fields(dataset.columns) for tag in field.tags}:
                self._insert("lookups", "tag", tag.lower(), name)
            if location:
                self._insert("lookups", "tail", tail(location), location)
                self._relate(name, location)
        return name, dataset.domain, location, self._put(to_json(dataset.columns))

    def _relate(self, one: str, other: str) -> None:
        self._insert("lookups", "alias", one, other)
        self._insert("lookups", "alias", other, one)

    def _add_file(self, name: str) -> int:
        number = int(digest_of(name)[:15], 16)
        self._insert("files", name, number)
        return number

    def forget(self, files: set[str]) -> bool:
        """Forget files that have gone. False if no other file has supplied their events since."""
        for name in files:
            self._run("DELETE FROM files WHERE name = ?", name)
        orphans = "SELECT 1 FROM events WHERE file NOT IN (SELECT number FROM files)"
        return not (files and self._run(orphans).fetchone())

    def merge(self, path: str, file: str) -> None:
        """Add the events of a local copy of a file that `seal` made."""
        self._db.commit()
        self._run("ATTACH ? AS pack", path)
        events = "SELECT body, id, time, run, engine, ? FROM pack.events WHERE true"
        moved = "ON CONFLICT (body, id) DO UPDATE SET file = excluded.file"
        self._run(f"INSERT INTO events {events} {moved}", self._add_file(file))
        for table in ("heads", "links", "lookups", "blobs"):
            self._run(f"INSERT OR IGNORE INTO {table} SELECT * FROM pack.{table}")
        self._run(f"INSERT INTO sightings SELECT * FROM pack.sightings WHERE true {_OUTERMOST}")
        self._db.commit()
        self._run("DETACH pack")

    def seal(self) -> None:
        """Close the file, leaving in it only what a pack holds."""
        self._db.executescript(
            """DROP TABLE files; DROP INDEX events_by_run; DROP INDEX links_by_source;
            UPDATE events SET file = NULL; VACUUM"""
        )
        self._db.close()

    def copy(self) -> "Tables":
        self._db.commit()
        copy = Tables()
        self._db.backup(copy._db)
        return copy

    def snapshot(self) -> "Tables":
        """From now on, see nothing that other connections add."""
        self._db.commit()
        self._run("BEGIN")
        self._run("SELECT * FROM files LIMIT 1").fetchall()
        return self

    def close(self, *, keep: bool) -> None:
        if keep:
            self._db.commit()
        self._db.close()

    def files(self) -> set[str]:
        return {name for (name,) in self._run("SELECT name FROM files")}

    def count(self) -> int:
        return int(self._run("SELECT count(*) FROM events").fetchone()[0])

    def lookup(self, kind: str, key: str | None = None) -> list[str]:
        """The names with an "alias", a "tail" or a "tag": that one, or any."""
        if key is None:
            rows = self._run("SELECT DISTINCT name FROM lookups WHERE kind = ? ORDER BY name", kind)
        else:
            rows = self._run("SELECT name FROM lookups WHERE kind = ? AND key = ?", kind, key)
        return [name for (name,) in rows]

    def entries(self, name: str) -> Iterator[Entry]:
        """Every event that targets the name, and the sightings of it."""
        sql = """SELECT time, id, run, body, location, schema, pattern, facts
          FROM heads CROSS JOIN events USING (body) WHERE name = ?"""
        head_of = cache(self._head)
        for time, id, run, body, *head in self._run(sql, name).fetchall():
            yield Entry(time, id, json.loads(run), head_of(name, *head), body)
        sql = "SELECT domain, location, schema, time, run FROM sightings WHERE name = ?"
        for domain, location, schema, time, run in self._run(sql, name).fetchall():
            head = Head(None, name, Domain(domain), location, self._columns(schema))
            yield Entry(time, "", json.loads(run), head)

    def _head(self, name: str, location: str, schema: str, pattern: str, facts: str) -> Head:
        action, domain, kind, job, field, value, sources, operation = json.loads(facts)
        known = Action(action), name, Domain(domain), location, self._columns(schema), pattern
        return Head(*known, kind and Kind(kind), job, tuple(field), value, tuple(sources), operation)

    def readers(self, source: str) -> list[tuple[str, str]]:
        """The target and pattern of whatever read the name."""
        return self._run("SELECT target, pattern FROM links WHERE source = ?", source).fetchall()

    def sources(self) -> list[str]:
        return [name for (name,) in self._run("SELECT DISTINCT source FROM links")]

    def mentioning(self, text: str) -> Iterator[str]:
        """The names that may have a column or field whose lower-case name holds the text."""
        sql = """SELECT name, schema, facts FROM heads
          UNION SELECT name, schema, '[]' FROM sightings"""
        for name, schema, facts in self._run(sql).fetchall():
            found = json.dumps([json.loads(self._get(schema)), json.loads(facts)], ensure_ascii=False)
            if json.dumps(text, ensure_ascii=False)[1:-1] in found.lower():
                yield name

    def fingerprints(self, until: float) -> dict[str, str]:
        """For each target, a value that is equal in two stores if they have the same events of it."""
        sql = """SELECT name, group_concat(id) FROM heads CROSS JOIN events USING (body)
          WHERE time <= ? GROUP BY name"""
        return dict(self._run(sql, until))

    def links(self, pattern: str, source: str) -> list[Link]:
        sql = "SELECT data FROM links WHERE pattern = ? AND source = ?"
        (digest,) = self._run(sql, pattern, source).fetchone()
        rows = json.loads(self._get(digest))
        return [
            Link(output, origin, column, tuple(path), subtype, masking, tuple(into), shape)
            for output, origin, column, path, subtype, masking, into, shape in rows
        ]

    def runs(self, until: float) -> Iterator[RunSummary]:
        sql = """SELECT run, facts, min(time), max(time), count(*)
          FROM heads CROSS JOIN events USING (body) WHERE time <= ? GROUP BY run, facts"""
        found = []
        for run, rows in groupby(self._run(sql, until), key=itemgetter(0)):
            _, facts, firsts, lasts, counts = zip(*rows, strict=True)
            jobs = tuple(sorted({json.loads(each)[3] for each in facts}))
            found.append(RunSummary(json.loads(run), jobs, min(firsts), max(lasts), sum(counts)))
        return iter(sorted(found, key=lambda run: (run.started, run.run_id)))

    def site(self, body: str, source: str, link: Link) -> CallSite | None:
        """Where a link's formula or condition stands, else the write. Only that much is decoded."""
        event = Event("", 0, **json.loads(self._get(body)))
        call = len(event.calls) - 1
        sources = [at for at, (dataset, _) in enumerate(event.sources) if dataset[0] == source]
        for output, _, inputs, steps, _ in event.columns if link.output else event.rows:
            uses = any(i[0] in sources and i[1] == link.column and i[3] == link.subtype for i in inputs)
            if steps and output == link.output and (uses or output):
                call = event.steps[steps[-1]][0]
        site = event.calls[call][2] if event.calls else None
        return site and CallSite(*site)

    def event(self, entry: Entry) -> Event:
        return next(self._events("WHERE body = ? AND id = ?", entry.body, entry.id))

    def events(self, run_id: str | None = None) -> Iterator[Event]:
        return self._events("") if run_id is None else self._events("WHERE run = ?", to_json(run_id))

    def _events(self, where: str, *values: str) -> Iterator[Event]:
        for body, id, time, run, engine, _ in self._run(f"SELECT * FROM events {where}", *values):
            facts = _parse(tuple[tuple[str, str], ...], self._get(engine))
            event = _decode_body(self._get(body))
            yield event._replace(id=id, time=time, run_id=json.loads(run), engine=facts)

    def _columns(self, digest: str) -> tuple[Column, ...]:
        return _parse(tuple[Column, ...], self._get(digest))

    def _put(self, text: str) -> str:
        digest = digest_of(text)
        if not self._run("SELECT 1 FROM blobs WHERE digest = ?", digest).fetchone():
            self._insert("blobs", digest, zlib.compress(text.encode()))
        return digest

    def _get(self, digest: str) -> bytes:
        (data,) = self._run("SELECT data FROM blobs WHERE digest = ?", digest).fetchone()
        return zlib.decompress(data)

    def _insert(self, table: str, *values: Any) -> None:
        self._run(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(values))})", *values)

    def _run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        return self._db.execute(sql, list(map(_bindable, values)))


def _bindable(value: Any) -> Any:
    """A file name may hold a lone surrogate, which SQLite refuses."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


_decode_body = lru_cache(maxsize=256)(decode_body)


@lru_cache(maxsize=512)
def _parse(kind: Any, text: bytes) -> Any:
    return reader(kind)(json.loads(text))
