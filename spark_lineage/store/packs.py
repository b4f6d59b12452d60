"""Reading a FileStore's files, and packing many into one."""

import hashlib
import logging
import os
import re
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from math import inf
from pathlib import Path
from typing import NamedTuple

from spark_lineage import codec
from spark_lineage.errors import DamagedError, StoreError
from spark_lineage.index.sqlite import Sqlite
from spark_lineage.index.tables import DERIVATION, REVISION, Tables, read_log
from spark_lineage.model import Event
from spark_lineage.store.base import Progress
from spark_lineage.store.folder import LocalFolder, RemoteFolder

Folder = LocalFolder | RemoteFolder

log = logging.getLogger("spark_lineage")

MAX_EVENT = 64_000_000  # bytes
MAX_PACK = 2_000_000_000
_CLOSED = 8_000_000  # A pack of this size is not packed again, so a compaction's cost has a limit.
_FULL = 128_000_000  # Past this, a compaction starts another pack, so its memory has a limit too.
_PACK = re.compile(
    r"packs/((?P<state>open|closed)_(?P<derivation>(?P<revision>\d+)x[0-9a-f]+)_)?\w+"
    r"-(?P<digest>[0-9a-f]{64})\.v(?P<format>\d+)\.pack"
)
_LISTINGS = 50
_BATCH = 500


class Compaction(NamedTuple):
    files: int  # packed and deleted
    events: int  # in the new packs, or in the open one if there was nothing to do
    damaged: list[str]  # what is wrong with each file that was left where it is


def listing(folder: Folder) -> set[str]:
    # Events first: one that is packed and deleted meanwhile is then in a pack that we see.
    loose = *folder.names("events"), *folder.names("runs")
    events = [name for name in loose if name.endswith(".json") and "/." not in name]
    return {*events, *filter(_PACK.fullmatch, folder.names("packs"))}


def load(
    folder: Folder,
    tables: Tables,
    progress: Progress | None,
    wanted: Callable[[str], bool] = bool,
    room: float = inf,
) -> set[str]:
    """Add the files that `tables` lacks, and tell it of the damaged ones. Returns the folder's files.

    It stops early once `tables` takes more than `room` bytes.
    """
    damaged: dict[str, str] = {}
    for _ in range(_LISTINGS):  # If a compaction moves a file that we have listed, we list again.
        names = listing(folder)
        waiting = set(filter(wanted, names - tables.files() - damaged.keys()))
        total = len(waiting)
        for name, add in _adders(folder, tables, waiting):
            try:
                add()
            except FileNotFoundError:
                continue
            except DamagedError as error:
                damaged[name] = str(error)
                log.warning("%s; it is skipped", error)
            waiting.remove(name)
            if progress:
                progress("Reading", total - len(waiting), total)
            if room < inf and tables.size() > room:
                waiting.clear()
                break
        if not waiting:
            # A job's start or end holds no lineage, so its loss spoils no answer.
            tables.damaged = sorted(why for name, why in damaged.items() if not name.startswith("runs/"))
            return names
    raise StoreError(f"{folder.name}/{min(waiting)} is listed, but cannot be opened")


def compact(folder: Folder, progress: Progress | None) -> Compaction:
    """Pack the loose events, and the packs that an earlier release derived, with the open packs.

    A pack that a later release derived is left alone: that release would have to derive it again.
    """
    names = listing(folder)
    packs = [pack for pack in map(_PACK.fullmatch, names) if pack]
    for pack in packs:
        codec.check_format(int(pack["format"]), f"{folder.name}/{pack[0]}")
    kept = {p[0] for p in packs if p["derivation"] == DERIVATION or int(p["revision"] or 0) > REVISION}
    total, is_full = Compaction(0, 0, []), True
    while is_full:
        done, is_full = _pack(folder, names - kept, progress)
        total = Compaction(total.files + done.files, total.events + done.events, done.damaged)
    return total


def _pack(folder: Folder, waiting: set[str], progress: Progress | None) -> tuple[Compaction, bool]:
    """Make one pack. True if it is full, and so may have left files for the next."""

    def wanted(name: str) -> bool:
        return name in waiting or name.startswith(f"packs/open_{DERIVATION}_")

    with scratch_file() as path, closing(Tables(str(path))) as tables:
        load(folder, tables, progress, wanted, _FULL)
        packed, unchanged = sorted(tables.files()), Compaction(0, tables.count(), tables.damaged)
        if len(packed) <= 1 and waiting.isdisjoint(packed):
            return unchanged, False
        is_full = tables.size() > _FULL
        tables.seal()
        data = path.read_bytes()
    name = publish(folder, data)
    try:
        _copy_checked(folder, name, Path(os.devnull))
    except FileNotFoundError:  # Another compaction has it. The next one deletes what that leaves.
        return unchanged, False
    with ThreadPoolExecutor(16) as pool:
        for done, _ in enumerate(pool.map(folder.remove, packed), 1):
            if progress:
                progress("Deleting", done, len(packed))
    return unchanged._replace(files=len(packed)), is_full


def add_packed(folder: Folder, events: Sequence[Event], progress: Progress | None) -> None:
    """Put new events into packs of their own, without a file for each."""
    done = 0
    while done < len(events):
        with scratch_file() as path, closing(Tables(str(path))) as tables:
            while (batch := events[done : done + _BATCH]) and tables.size() <= _FULL:
                tables.add(map(codec.split, batch), f"batch {done}")
                done += len(batch)
                if progress:
                    progress("Storing", done, len(events))
            tables.seal()
            publish(folder, path.read_bytes())


def publish(folder: Folder, data: bytes) -> str:
    """Returns its name, whose random part keeps two compactions from making and deleting the same."""
    unique = f"{'open' if len(data) < _CLOSED else 'closed'}_{DERIVATION}_{os.urandom(8).hex()}"
    name = f"packs/{unique}-{hashlib.sha256(data).hexdigest()}.v{codec.FORMAT}.pack"
    folder.publish(name, data, durable=True)
    return name


def _adders(folder: Folder, tables: Tables, names: set[str]) -> Iterator[tuple[str, Callable[[], None]]]:
    packs = sorted(filter(_PACK.fullmatch, names))  # first, as they are quick and may vanish
    loose = sorted(names.difference(packs))
    yield from ((name, partial(_load_pack, folder, name, tables)) for name in packs)
    for at in range(0, len(loose), _BATCH):
        for name, data in folder.read(loose[at : at + _BATCH], MAX_EVENT):
            yield name, partial(_load_event, folder, name, data, tables)


def _load_event(folder: Folder, name: str, data: bytes | None, tables: Tables) -> None:
    where = f"{folder.name}/{name}"
    if data is None:
        raise _too_large(where, MAX_EVENT)
    with codec.reading(where):
        tables.add([codec.decode_stamp(data, where)], name)


def _load_pack(folder: Folder, name: str, tables: Tables) -> None:
    where = f"{folder.name}/{name}"
    with scratch_file() as copy:
        pack = _copy_checked(folder, name, copy)
        if pack["derivation"] == DERIVATION:
            with suppress(sqlite3.DatabaseError):  # Reading its log tells whose fault that was.
                return tables.merge(str(copy), name)
        elif copy.stat().st_size > _CLOSED:
            log.warning(
                "%s is from another release, and takes long to index until it is packed again", where
            )
        events = _events_in(copy, int(pack["format"]), where)
        with closing(events), tables.all_or_nothing(), codec.reading(where):
            tables.add(events, name, packed=True)


def _events_in(copy: Path, format: int, where: str) -> Generator[tuple[codec.Stamp, str], None, None]:
    with (
        codec.reading(where, sqlite3.DatabaseError, zlib.error),
        closing((db := Sqlite(str(copy))).connection),
    ):
        if format == 1:  # Its blobs had no base, and the rest of its stamps was the engine alone.
            db.run("ALTER TABLE blobs ADD base")
            db.run("CREATE TEMP VIEW events AS SELECT *, engine AS stamp FROM main.events")
        for stamp, body in read_log(db):
            yield stamp._replace(rest=f'{{"engine":{stamp.rest}}}') if format == 1 else stamp, body


def _copy_checked(folder: Folder, name: str, to: Path) -> re.Match[str]:
    """Returns the parts of the pack's name."""
    parts, where = _PACK.fullmatch(name), f"{folder.name}/{name}"
    assert parts
    codec.check_format(int(parts["format"]), where)
    digest = hashlib.sha256()
    with folder.open(name) as file, to.open("wb") as copy:
        if file.seek(0, os.SEEK_END) > MAX_PACK:
            raise _too_large(where, MAX_PACK)
        file.seek(0)
        while chunk := file.read(1 << 20):
            digest.update(chunk)
            copy.write(chunk)
    if digest.hexdigest() != parts["digest"]:
        raise DamagedError(f"{where} is damaged (its checksum is not the one in its name)")
    return parts


def _too_large(where: str, limit: int) -> DamagedError:
    return DamagedError(f"{where} is larger than the limit of {limit / 1e6:,.0f} MB")


@contextmanager
def scratch_file() -> Iterator[Path]:
    """Not a NamedTemporaryFile, which Windows would not let SQLite open."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder, "pack")
