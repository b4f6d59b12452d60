"""Events in SQLite, found by dataset name. Rows depend on single events only, never on their order.

The log is `blobs` and the `time`, `id`, `run`, `stamp` and `body` of `events`. It is part of the stored
format. The rest is derived from the log, and is used only by code of the same DERIVATION.
"""

import hashlib
import json
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from enum import EnumType
from functools import cache, lru_cache
from itertools import groupby
from math import prod
from operator import itemgetter
from typing import Any

from spark_lineage import codec, dates, model, naming
from spark_lineage.codec import Stamp, to_json
from spark_lineage.index.derived import Derived, derive, facts_of
from spark_lineage.index.records import Entry, Head, Link, RunSummary, Use, summary_of
from spark_lineage.index.sqlite import BLOBS, Sqlite, digest_of
from spark_lineage.model import Column, Event, Origin, Shape, Subtype

REVISION = 4
"""Raise it whenever the same events would give other rows. Packs are then derived again."""

_PACKED = f"""{BLOBS}
CREATE TABLE IF NOT EXISTS events(
  head, time, id, run, stamp, body, part, details, file, PRIMARY KEY (head, time, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS heads(name, head, schema, facts, PRIMARY KEY (name, head)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS links(
  pattern, source, data, PRIMARY KEY (pattern, source)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sightings(
  name, facts, schema, side, time, run, PRIMARY KEY (name, facts, schema, side)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS parts(
  dataset, name, first, last, filled, ended, PRIMARY KEY (dataset, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS mentions(
  kind, key, name, first, last, PRIMARY KEY (kind, key, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS homes(
  name, location, catalog, made, first, PRIMARY KEY (name, location, catalog, made)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS summaries(id PRIMARY KEY, horizon, events, aliases, parent, size);
CREATE TABLE IF NOT EXISTS kept(summary, dataset, data, PRIMARY KEY (summary, dataset));
CREATE TABLE IF NOT EXISTS lookups(kind, key, name, PRIMARY KEY (kind, key, name)) WITHOUT ROWID;
"""
# `held` counts the events that only this file is known to hold.
_LOCAL = """
CREATE INDEX IF NOT EXISTS events_by_run ON events(run);
CREATE INDEX IF NOT EXISTS events_by_time ON events(time);
CREATE INDEX IF NOT EXISTS events_by_part ON events(part, time) WHERE part != '';
CREATE INDEX IF NOT EXISTS heads_by_key ON heads(head);
CREATE INDEX IF NOT EXISTS mentions_by_time ON mentions(kind, key, last, first);
CREATE INDEX IF NOT EXISTS parts_by_time ON parts(dataset, last, first);
CREATE TABLE IF NOT EXISTS files(number INTEGER PRIMARY KEY, name, held);
CREATE TRIGGER IF NOT EXISTS moved AFTER UPDATE OF file ON events
  BEGIN UPDATE files SET held = held - 1 WHERE number = old.file; END;
"""
_VALUES: list[Any] = [list(kind) for kind in vars(model).values() if isinstance(kind, EnumType)]
_LAYOUT = to_json([_PACKED, _LOCAL, codec.LEGEND, _VALUES, Event._fields, Head._fields, Link._fields])
DERIVATION = f"{REVISION}x{digest_of(_LAYOUT).encode().hex()[:12]}"
"""It changes by itself with the layout of any table or record, and with each new field or value."""

# Of all the times that a dataset was read in one shape, the first (side -1) and the last (1) are kept.
_OUTERMOST = """ON CONFLICT (name, facts, schema, side)
  DO UPDATE SET time = excluded.time, run = excluded.run
  WHERE (excluded.time * side, excluded.run) > (time * side, run)"""
_SIGHT = f"INSERT INTO sightings VALUES (?1,?2,?3,-1,?4,?5), (?1,?2,?3,1,?4,?5) {_OUTERMOST}"
_EARLIEST = (
    "ON CONFLICT (name, location, catalog, made) DO UPDATE SET first = min(first, excluded.first)"
)
_WIDEST = """ON CONFLICT (dataset, name) DO UPDATE SET first = min(first, excluded.first),
  last = max(last, excluded.last), filled = max(filled, excluded.filled),
  ended = max(ended, excluded.ended)"""
_LONGEST = """ON CONFLICT (kind, key, name)
  DO UPDATE SET first = min(first, excluded.first), last = max(last, excluded.last)"""
_ON_CONFLICT = {"mentions": _LONGEST, "sightings": _OUTERMOST, "parts": _WIDEST, "homes": _EARLIEST}
_TAKE_OVER = (
    "ON CONFLICT (head, time, id) DO UPDATE SET file = excluded.file WHERE file != excluded.file"
)
_LOG = "SELECT time, id, run, stamp, body FROM events"
_BY_HEAD = "FROM heads CROSS JOIN events USING (head)"

_MEMBERS: dict[str, Any] = {m.value: m for kind in (Origin, Subtype, Shape, Use) for m in kind}


class Tables:
    def __init__(
        self, path: str = ":memory:", *, shared: bool = False, below: "Tables | None" = None
    ) -> None:
        """A `shared` file can be read by other processes while it is written."""
        self.db: Sqlite = Sqlite(path, below.db if below else None)
        settings = f"PRAGMA journal_mode={'WAL' if shared else 'MEMORY'}; PRAGMA synchronous=NORMAL;"
        self.db.connection.executescript(settings + _PACKED + _LOCAL)
        self._derived: dict[str, Derived] = {}  # for the bodies added here
        self.damaged: list[str] = [*below.damaged] if below else []
        """What is wrong with each file of the store that is left out."""

    def add(self, events: Iterable[tuple[Stamp, str]], file: str = "", *, packed: bool = False) -> None:
        """Add events as `codec.split` gives them. It raises at the first whose body does not decode."""
        db, number, held = self.db, _number(file), 0
        sql = f"INSERT OR IGNORE INTO events VALUES (?,?,?,?,?,?,?,?,?) {_TAKE_OVER if packed else ''}"
        decode = codec.decode_body if file else _decode_body  # A store in memory is read again at once.
        for stamp, text in events:
            if (body := digest_of(text)) not in self._derived:
                event = decode(text)
                db.put(text, f"{event.job} {event.action}")
                self._derived[body] = derive(db, event)
            derived, facts, run = self._derived[body], facts_of(stamp.rest), to_json(stamp.run_id)
            details = to_json(found) if (found := derived.details | facts.details) else ""
            row = derived.head, stamp.time, stamp.id, run, db.put(stamp.rest, "stamp"), body
            held += db.run(sql, *row, derived.part, details, number).rowcount
            self._add_times(derived, facts.catalog, stamp.time, run)
        db.insert("files", number=number, name=file, held=0)
        db.run("UPDATE files SET held = held + ? WHERE number = ?", held, number)

    def _add_times(self, derived: Derived, catalog: str, time: float, run: str) -> None:
        db = self.db
        for read, schema in derived.sightings:
            facts = to_json(
                [read.domain, read.location or "", read.files, catalog * naming.is_in_catalog(read)]
            )
            db.run(_SIGHT, read.name, facts, schema, time, run)
        for name, fills, ends in derived.parts:
            row = dates.fold(name), name, time, time, time if fills else -1, time if ends else -1
            db.run(f"INSERT INTO parts VALUES (?,?,?,?,?,?) {_WIDEST}", *row)
        for mention in derived.mentions:
            db.run(f"INSERT INTO mentions VALUES (?,?,?,?,?) {_LONGEST}", *mention, time, time)
        for name, location, made in derived.tables:
            db.run(
                f"INSERT INTO homes VALUES (?,?,?,?,?) {_EARLIEST}", name, location, catalog, made, time
            )

    def merge(self, path: str, file: str) -> None:
        """Add a local copy of a file that `seal` made in this DERIVATION. No body is decoded."""
        db, number = self.db, _number(file)
        db.connection.commit()
        db.run("ATTACH ? AS pack", path)
        try:
            with self.all_or_nothing():
                events = "SELECT head, time, id, run, stamp, body, part, details, ? FROM pack.events"
                held = db.run(f"INSERT INTO events {events} WHERE true {_TAKE_OVER}", number).rowcount
                db.insert("files", number=number, name=file, held=held)
                db.merge_blobs("pack")
                for table in ("heads", "links", "lookups", "summaries", "kept"):
                    db.run(f"INSERT OR IGNORE INTO {table} SELECT * FROM pack.{table}")
                for table, rule in _ON_CONFLICT.items():
                    db.run(f"INSERT INTO {table} SELECT * FROM pack.{table} WHERE true {rule}")
        finally:
            db.run("DETACH pack")

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        self.db.connection.commit()
        try:
            yield
        except BaseException:
            self.db.roll_back()
            self._derived.clear()
            raise
        self.db.connection.commit()

    def forget(self, files: set[str]) -> bool:
        """Forget files that have gone. False if no other file has supplied all their events since."""
        sql = "DELETE FROM files WHERE number = ? AND held = 0"
        return all(self.db.run(sql, _number(name)).rowcount for name in files)

    def seal(self) -> None:
        """Leave in the file only what a pack holds."""
        indexes = "".join(
            f"DROP INDEX {name};" for name in re.findall(r"INDEX IF NOT EXISTS (\w+)", _LOCAL)
        )
        self.db.connection.executescript(
            f"DROP TRIGGER moved; DROP TABLE files; {indexes} UPDATE events SET file = NULL; VACUUM"
        )

    def copy(self) -> "Tables":
        self.db.connection.commit()
        copy = Tables()
        self.db.connection.backup(copy.db.connection)
        return copy

    def snapshot(self) -> "Tables":
        """From now on, see nothing that other connections add."""
        self.db.connection.commit()
        self.db.run("BEGIN")
        self.db.run("SELECT * FROM files LIMIT 1").fetchall()
        return self

    def close(self) -> None:
        """What is not committed is lost."""
        self.db.connection.close()

    def files(self) -> set[str]:
        return {name for (name,) in self.db.rows("SELECT name FROM files")}

    def size(self) -> int:
        """In bytes."""
        return prod(self.db.run(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))

    def count(self) -> int:
        marks = f"SELECT count(*) {_BY_HEAD} WHERE name = ?"
        found = self.db.rows(f"SELECT count(*) - ({marks}) FROM events", model.OF_A_RUN.name)
        return sum(count for (count,) in found)

    def total(self) -> int:
        """With the starts and ends of jobs. Unlike `count`, it reads no event."""
        return int(sum(held for (held,) in self.db.rows("SELECT total(held) FROM files")))

    def count_between(self, since: float, until: float) -> int:
        sql = "SELECT count(*) FROM events WHERE time > ? AND time <= ?"
        return sum(count for (count,) in self.db.rows(sql, since, until))

    def times(self, since: float, until: float, most: int) -> list[float]:
        """Of the first events after a time."""
        sql = "SELECT time FROM events WHERE time > ? AND time <= ? ORDER BY time LIMIT ?"
        return [time for (time,) in self.db.rows(sql, since, until, most)]

    def newest(self) -> float:
        return max(time or 0.0 for (time,) in self.db.rows("SELECT max(time) FROM events"))

    def lookup(self, kind: str, key: str | None = None) -> list[str]:
        """The names that `derived` has listed under a kind, with that key or any."""
        sql = (
            f"SELECT name FROM lookups WHERE kind = ?1 AND {'?2 IS NULL' if key is None else 'key = ?2'}"
        )
        return sorted({name for (name,) in self.db.rows(sql, kind, key)})

    def heads(self, name: str) -> list[str]:
        """The keys of those whose target has this folded name."""
        return sorted({key for (key,) in self.db.rows("SELECT head FROM heads WHERE name = ?", name)})

    def head(self, key: str) -> Head:
        schema, facts = next(self.db.rows("SELECT schema, facts FROM heads WHERE head = ?", key))
        return _parse_head(facts)._replace(columns=self.columns(schema), key=key)

    def stamps(self) -> Iterator[tuple[str, float, str]]:
        """The id, time and run id of every event."""
        for id, time, run in self.db.rows("SELECT id, time, run FROM events"):
            yield id, time, json.loads(run)

    def mentioning(self, text: str) -> Iterator[str]:
        """The names that may have a column or field whose lower-case name holds the text."""
        read = "SELECT name, key, '[]' FROM lookups WHERE kind = 'schema'"
        sql = f"SELECT name, schema, facts FROM heads UNION {read}"
        for name, schema, facts in self.db.rows(sql):
            found = json.dumps([json.loads(self.db.get(schema)), json.loads(facts)], ensure_ascii=False)
            if json.dumps(text, ensure_ascii=False)[1:-1] in found.lower():
                yield name

    def fingerprints(self, since: float, until: float) -> set[tuple[str, str]]:
        """Each target, with a value that is equal in two stores if they have the same events of it."""
        where = "WHERE time > ? AND time <= ? AND name != ? GROUP BY name"
        sql = f"SELECT name, group_concat(id) {_BY_HEAD} {where}"
        return set(self.db.rows(sql, since, until, model.OF_A_RUN.name))

    def links(self, pattern: str, source: str) -> tuple[Link, ...]:
        sql = "SELECT data FROM links WHERE pattern = ? AND source = ?"
        return _parse_links(self.db.get(*next(self.db.rows(sql, pattern, source))))

    def newest_runs(self, until: float, count: int) -> set[str]:
        """The stored ids of those whose last event is the latest."""
        ids: set[str] = set()
        for (run,) in self.db.rows("SELECT run FROM events WHERE time <= ? ORDER BY time DESC", until):
            if len(ids - {'""'}) >= count:
                break
            ids.add(run)
        return ids

    def last_runs(self, until: float, jobs: Container[str]) -> set[str]:
        """The stored id of the run with each job's last event."""
        sql = "SELECT time, run FROM events WHERE head = ? AND time <= ? ORDER BY time DESC LIMIT 1"
        heads = [
            (key, _parse_head(facts).job) for key, facts in self.db.rows("SELECT head, facts FROM heads")
        ]
        ends = (
            (*row, job) for key, job in heads if job in jobs for row in self.db.rows(sql, key, until)
        )
        return set({job: run for _, run, job in sorted(ends)}.values())

    def runs(self, until: float, ids: Iterable[str] | None = None) -> Iterator[RunSummary]:
        """All, or those with these stored ids. Changes by hand belong to no run."""
        sql = "SELECT run, time, facts, stamp FROM events CROSS JOIN heads USING (head) WHERE time <= ?"
        if ids is None:
            found = list(self.db.rows(sql, until))
        else:
            found = [row for run in ids for row in self.db.rows(f"{sql} AND run = ?", until, run)]
        checkout_in = cache(lambda stamp: dict(json.loads(self.db.get(stamp)).get("checkout", ())))
        for run, rows in groupby(sorted(found), key=itemgetter(0)):
            listed = [(time, _parse_head(facts), checkout_in(stamp)) for _, time, facts, stamp in rows]
            if (summary := summary_of(json.loads(run), listed)).run_id or any(summary.jobs):
                yield summary

    def span(self, run_id: str) -> list[float]:
        """The times of a run's first and last event, if it has any."""
        rows = self.db.rows("SELECT min(time), max(time) FROM events WHERE run = ?", to_json(run_id))
        return sorted(time for row in rows for time in row if time is not None)

    def event(self, entry: Entry) -> Event:
        stamp = Stamp(entry.id, entry.time, entry.run_id, self.db.get(entry.stamp))
        return codec.stamped(_decode_body(self.db.get(entry.body)), stamp)

    def is_format_1(self, entry: Entry) -> bool:
        return '"legend":{' not in self.db.get(entry.body)

    def events(self, run_id: str | None = None) -> Iterator[Event]:
        log = (
            read_log(self.db) if run_id is None else read_log(self.db, "WHERE run = ?", to_json(run_id))
        )
        return (codec.stamped(_decode_body(text), stamp) for stamp, text in log)

    def columns(self, digest: str) -> tuple[Column, ...]:
        return _parse_columns(self.db.get(digest))


def read_log(db: Sqlite, where: str = "", *values: str) -> Iterator[tuple[Stamp, str]]:
    """The events of an index or a pack, as `codec.split` gives them. It uses no derived table."""
    get = lru_cache(maxsize=16)(db.get)
    for time, id, run, stamp, body in db.rows(f"{_LOG} {where}", *values):
        yield Stamp(id, time, json.loads(run), get(stamp)), get(body)


def _number(file: str) -> int:
    return int(hashlib.sha256(file.encode(errors="backslashreplace")).hexdigest()[:15], 16)


_decode_body = lru_cache(maxsize=256)(codec.decode_body)


@lru_cache(maxsize=1024)
def _parse_head(text: str) -> Head:
    return codec.reader(Head)(json.loads(text))


@lru_cache(maxsize=512)
def _parse_columns(text: str) -> tuple[Column, ...]:
    return codec.reader(tuple[Column, ...])(json.loads(text))


@lru_cache(maxsize=512)
def _parse_links(text: str) -> tuple[Link, ...]:
    """Not by `codec.reader`, whose checks would double the time of a question."""
    return tuple(
        Link(
            output,
            _MEMBERS[origin],
            column,
            (*path,),
            _MEMBERS[subtype],
            masking,
            (*into,),
            _MEMBERS[shape],
            _MEMBERS[use],
            *flags,
        )
        for output, origin, column, path, subtype, masking, into, shape, use, *flags in json.loads(text)
    )
