"""Events in SQLite, found by dataset name. Rows depend on single events only, never on their order.

The log is `blobs` and the `time`, `id`, `run`, `stamp` and `body` of `events`. It is part of the stored
format. The rest is derived from the log, and is used only by code of the same DERIVATION.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import EnumType
from functools import cache, lru_cache
from itertools import groupby
from math import prod
from operator import itemgetter
from typing import Any

from spark_lineage import codec, model
from spark_lineage.codec import Stamp, to_json
from spark_lineage.index.records import (
    EVERYTHING,
    Entry,
    Head,
    Link,
    RunSummary,
    Use,
    datasets_seen,
    fields,
    has_unknown_sources,
    head_of,
    links_of,
    summary_of,
    tail,
)
from spark_lineage.index.sqlite import BLOBS, Sqlite, digest_of
from spark_lineage.model import Action, Column, Dataset, Domain, Event, Origin, Shape, Subtype

REVISION = 2
"""Raise it whenever the same events would give other rows. Packs are then derived again."""

_PACKED = f"""{BLOBS}
CREATE TABLE IF NOT EXISTS events(
  head, time, id, run, stamp, body, file, PRIMARY KEY (head, time, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS heads(name, head, schema, facts, PRIMARY KEY (name, head)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS links(
  pattern, source, target, data, PRIMARY KEY (pattern, source)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sightings(
  name, domain, location, schema, side, time, run,
  PRIMARY KEY (name, domain, location, schema, side)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS lookups(kind, key, name, PRIMARY KEY (kind, key, name)) WITHOUT ROWID;
"""
# `held` counts the events that only this file is known to hold.
_LOCAL = """
CREATE INDEX IF NOT EXISTS events_by_run ON events(run);
CREATE INDEX IF NOT EXISTS links_by_source ON links(source, target);
CREATE TABLE IF NOT EXISTS files(number INTEGER PRIMARY KEY, name, held);
CREATE TRIGGER IF NOT EXISTS moved AFTER UPDATE OF file ON events
  BEGIN UPDATE files SET held = held - 1 WHERE number = old.file; END;
"""
_VALUES: list[Any] = [list(kind) for kind in vars(model).values() if isinstance(kind, EnumType)]
_LAYOUT = to_json([_PACKED, _LOCAL, codec.LEGEND, _VALUES, Event._fields, Head._fields, Link._fields])
DERIVATION = f"{REVISION}x{digest_of(_LAYOUT).encode().hex()[:12]}"
"""It changes by itself with the layout of any table or record, and with each new field or value."""

# Of all the times that a dataset was read in one shape, the first (side -1) and the last (1) are kept.
_OUTERMOST = """ON CONFLICT (name, domain, location, schema, side)
  DO UPDATE SET time = excluded.time, run = excluded.run
  WHERE (excluded.time * side, excluded.run) > (time * side, run)"""
_SIGHT = f"INSERT INTO sightings VALUES (?1,?2,?3,?4,-1,?5,?6), (?1,?2,?3,?4,1,?5,?6) {_OUTERMOST}"
_TAKE_OVER = (
    "ON CONFLICT (head, time, id) DO UPDATE SET file = excluded.file WHERE file != excluded.file"
)
_LOG = "SELECT time, id, run, stamp, body FROM events"
_BY_HEAD = "FROM heads CROSS JOIN events USING (head)"

_MEMBERS: dict[str, Any] = {m.value: m for kind in (Origin, Subtype, Shape, Use) for m in kind}

_Sighting = tuple[str, Domain, str, str]


class Tables:
    def __init__(
        self, path: str = ":memory:", *, shared: bool = False, below: "Tables | None" = None
    ) -> None:
        """A `shared` file can be read by other processes while it is written."""
        self._db: Sqlite = Sqlite(path, below._db if below else None)
        settings = f"PRAGMA journal_mode={'WAL' if shared else 'MEMORY'}; PRAGMA synchronous=NORMAL;"
        self._db.connection.executescript(settings + _PACKED + _LOCAL)
        self._derived: dict[str, tuple[str, list[_Sighting]]] = {}  # for the bodies added here
        self.damaged: list[str] = [*below.damaged] if below else []
        """What is wrong with each file of the store that is left out."""

    def add(self, events: Iterable[tuple[Stamp, str]], file: str = "", *, packed: bool = False) -> None:
        """Add events as `codec.split` gives them. It raises at the first whose body does not decode."""
        db, number, held = self._db, _number(file), 0
        sql = f"INSERT OR IGNORE INTO events VALUES (?,?,?,?,?,?,?) {_TAKE_OVER if packed else ''}"
        decode = codec.decode_body if file else _decode_body  # A store in memory is read again at once.
        for stamp, text in events:
            if (body := digest_of(text)) not in self._derived:
                self._derived[body] = self._derive(decode(text), text)
            (head, sightings), run = self._derived[body], to_json(stamp.run_id)
            row = head, stamp.time, stamp.id, run, db.put(stamp.rest, "stamp"), body, number
            held += db.run(sql, *row).rowcount
            for sighting in sightings:
                db.run(_SIGHT, *sighting, stamp.time, run)
        db.insert("files", number=number, name=file, held=held)

    def _derive(self, event: Event, text: str) -> tuple[str, list[_Sighting]]:
        """Add a body, and the rows that it gives. Returns its head's digest, and what it read."""
        db, action, links = self._db, event.action, links_of(event)
        db.put(text, f"{event.job} {action}")
        name, domain, location, schema = self._add_dataset(
            event.target, listed=action not in (Action.READ, *model.RUN_MARKS)
        )
        facts = to_json(head := head_of(event, links))
        db.insert(
            "heads", name=name, head=(key := digest_of(schema + facts)), schema=schema, facts=facts
        )
        for source, found in links.items():
            db.insert(
                "links", pattern=head.pattern, source=source, target=name, data=db.put(to_json(found))
            )
        if action is Action.RENAME:
            self._add_dataset(Dataset(event.value, domain, location=location))
            self._relate(name, event.value)
        if action is Action.TAG:
            self._list("tag", event.value.lower(), name)
        if has_unknown_sources(event):
            self._list("gap", name, name)
        for word in event.newer_body.missed if event.newer_body else ():
            self._list("missed", word, word)
        return key, list(map(self._add_dataset, datasets_seen(event)))

    def _add_dataset(self, dataset: Dataset, *, listed: bool = True) -> _Sighting:
        name, location = dataset.name, dataset.location or ""
        if listed and name != EVERYTHING:
            self._list("tail", tail(name), name)
            for tag in {tag for _, field in fields(dataset.columns) for tag in field.tags}:
                self._list("tag", tag.lower(), name)
            if location:
                self._list("tail", tail(location), location)
                self._relate(name, location)
        return name, dataset.domain, location, self._db.put(to_json(dataset.columns))

    def _relate(self, one: str, other: str) -> None:
        self._list("alias", one, other)
        self._list("alias", other, one)

    def _list(self, kind: str, key: str, name: str) -> None:
        self._db.insert("lookups", kind=kind, key=key, name=name)

    def merge(self, path: str, file: str) -> None:
        """Add a local copy of a file that `seal` made in this DERIVATION. No body is decoded."""
        db, number = self._db, _number(file)
        db.connection.commit()
        db.run("ATTACH ? AS pack", path)
        try:
            with self.all_or_nothing():
                events = "SELECT head, time, id, run, stamp, body, ? FROM pack.events WHERE true"
                held = db.run(f"INSERT INTO events {events} {_TAKE_OVER}", number).rowcount
                db.insert("files", number=number, name=file, held=held)
                db.merge_blobs("pack")
                for table in ("heads", "links", "lookups"):
                    db.run(f"INSERT OR IGNORE INTO {table} SELECT * FROM pack.{table}")
                db.run(f"INSERT INTO sightings SELECT * FROM pack.sightings WHERE true {_OUTERMOST}")
        finally:
            db.run("DETACH pack")

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        self._db.connection.commit()
        try:
            yield
        except BaseException:
            self._db.roll_back()
            self._derived.clear()
            raise
        self._db.connection.commit()

    def forget(self, files: set[str]) -> bool:
        """Forget files that have gone. False if no other file has supplied all their events since."""
        sql = "DELETE FROM files WHERE number = ? AND held = 0"
        return all(self._db.run(sql, _number(name)).rowcount for name in files)

    def seal(self) -> None:
        """Leave in the file only what a pack holds."""
        self._db.connection.executescript(
            """DROP TRIGGER moved; DROP TABLE files; DROP INDEX events_by_run;
            DROP INDEX links_by_source; UPDATE events SET file = NULL; VACUUM"""
        )

    def copy(self) -> "Tables":
        self._db.connection.commit()
        copy = Tables()
        self._db.connection.backup(copy._db.connection)
        return copy

    def snapshot(self) -> "Tables":
        """From now on, see nothing that other connections add."""
        self._db.connection.commit()
        self._db.run("BEGIN")
        self._db.run("SELECT * FROM files LIMIT 1").fetchall()
        return self

    def close(self) -> None:
        """What is not committed is lost."""
        self._db.connection.close()

    def files(self) -> set[str]:
        return {name for (name,) in self._db.rows("SELECT name FROM files")}

    def size(self) -> int:
        """In bytes."""
        return prod(self._db.run(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))

    def count(self) -> int:
        marks = f"SELECT count(*) {_BY_HEAD} WHERE name = ?"
        found = self._db.rows(f"SELECT count(*) - ({marks}) FROM events", model.OF_A_RUN.name)
        return sum(count for (count,) in found)

    def lookup(self, kind: str, key: str | None = None) -> list[str]:
        """The names with an "alias", a "tail", a "tag" or a "gap", that or any; or "missed" words."""
        sql = (
            f"SELECT name FROM lookups WHERE kind = ?1 AND {'?2 IS NULL' if key is None else 'key = ?2'}"
        )
        return sorted({name for (name,) in self._db.rows(sql, kind, key)})

    def entries(self, name: str) -> Iterator[Entry]:
        """Every event that targets the name, and the sightings of it."""
        rows = self._db.rows
        for key, schema, facts in rows("SELECT head, schema, facts FROM heads WHERE name = ?", name):
            head = codec.reader(Head)(json.loads(facts))._replace(columns=self._columns(schema))
            for time, id, run, stamp, body in rows(f"{_LOG} WHERE head = ?", key):
                yield Entry(time, id, json.loads(run), head, stamp, body)
        sql = "SELECT domain, location, schema, time, run FROM sightings WHERE name = ?"
        for domain, location, schema, time, run in rows(sql, name):
            head = Head(None, name, Domain(domain), location, self._columns(schema))
            yield Entry(time, "", json.loads(run), head)

    def stamps(self) -> Iterator[tuple[str, float, str]]:
        """The id, time and run id of every event."""
        for id, time, run in self._db.rows("SELECT id, time, run FROM events"):
            yield id, time, json.loads(run)

    def readers(self, source: str) -> list[tuple[str, str]]:
        """The target and pattern of whatever read the name."""
        return list(self._db.rows("SELECT target, pattern FROM links WHERE source = ?", source))

    def sources(self) -> list[str]:
        return [name for (name,) in self._db.rows("SELECT DISTINCT source FROM links")]

    def mentioning(self, text: str) -> Iterator[str]:
        """The names that may have a column or field whose lower-case name holds the text."""
        sql = "SELECT name, schema, facts FROM heads UNION SELECT name, schema, '[]' FROM sightings"
        for name, schema, facts in self._db.rows(sql):
            found = json.dumps([json.loads(self._db.get(schema)), json.loads(facts)], ensure_ascii=False)
            if json.dumps(text, ensure_ascii=False)[1:-1] in found.lower():
                yield name

    def fingerprints(self, until: float) -> set[tuple[str, str]]:
        """Each target, with a value that is equal in two stores if they have the same events of it."""
        sql = f"SELECT name, group_concat(id) {_BY_HEAD} WHERE time <= ? AND name != ? GROUP BY name"
        return set(self._db.rows(sql, until, model.OF_A_RUN.name))

    def links(self, pattern: str, source: str) -> tuple[Link, ...]:
        sql = "SELECT data FROM links WHERE pattern = ? AND source = ?"
        return _parse_links(self._db.get(*next(self._db.rows(sql, pattern, source))))

    def runs(self, until: float) -> Iterator[RunSummary]:
        sql = f"SELECT run, time, facts, stamp {_BY_HEAD} WHERE time <= ?"
        head_in = cache(lambda facts: codec.reader(Head)(json.loads(facts)))
        checkout_in = cache(lambda stamp: dict(json.loads(self._db.get(stamp)).get("checkout", ())))
        for run, rows in groupby(sorted(self._db.rows(sql, until)), key=itemgetter(0)):
            listed = [(time, head_in(facts), checkout_in(stamp)) for _, time, facts, stamp in rows]
            yield summary_of(json.loads(run), listed)

    def event(self, entry: Entry) -> Event:
        stamp = Stamp(entry.id, entry.time, entry.run_id, self._db.get(entry.stamp))
        return codec.stamped(_decode_body(self._db.get(entry.body)), stamp)

    def events(self, run_id: str | None = None) -> Iterator[Event]:
        log = (
            read_log(self._db)
            if run_id is None
            else read_log(self._db, "WHERE run = ?", to_json(run_id))
        )
        return (codec.stamped(_decode_body(text), stamp) for stamp, text in log)

    def _columns(self, digest: str) -> tuple[Column, ...]:
        return _parse_columns(self._db.get(digest))


def read_log(db: Sqlite, where: str = "", *values: str) -> Iterator[tuple[Stamp, str]]:
    """The events of an index or a pack, as `codec.split` gives them. It uses no derived table."""
    get = lru_cache(maxsize=16)(db.get)
    for time, id, run, stamp, body in db.rows(f"{_LOG} {where}", *values):
        yield Stamp(id, time, json.loads(run), get(stamp)), get(body)


def _number(file: str) -> int:
    return int(hashlib.sha256(file.encode(errors="backslashreplace")).hexdigest()[:15], 16)


_decode_body = lru_cache(maxsize=256)(codec.decode_body)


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
