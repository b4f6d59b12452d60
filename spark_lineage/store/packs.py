"""Reading a FileStore's files, and packing many into one."""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from spark_lineage.store import codec
from spark_lineage.store.errors import DamagedError, NewerFormatError, StoreError
from spark_lineage.store.folder import LocalFolder, RemoteFolder
from spark_lineage.store.tables import Tables

Folder = LocalFolder | RemoteFolder
Progress = Callable[[str, int, int], None]
"""Is told the name of a stage, how many of its files are done, and how many it has."""

log = logging.getLogger("spark_lineage")

_PACK = re.compile(r"packs/\w+-(?P<digest>[0-9a-f]{64})\.v(?P<format>\d+)\.pack")
_LISTINGS = 50
_BATCH = 500
_ROUND = 50_000  # event files
_FULL = 128_000_000  # bytes
MAX_EVENT = 64_000_000
MAX_PACK = 2_000_000_000


class Compaction(NamedTuple):
    files: int  # packed and deleted
    events: int  # in the new pack
    damaged: list[str]  # what is wrong with each file that was left where it is


def listing(folder: Folder) -> set[str]:
    # Events first: one that is packed and deleted meanwhile is then in a pack that we see.
    events = [name for name in folder.names("events") if name.endswith(".json") and "/." not in name]
    return {*events, *filter(_PACK.fullmatch, folder.names("packs"))}


def load(
    folder: Folder, tables: Tables, progress: Progress | None, wanted: Callable[[str], bool] = bool
) -> tuple[set[str], list[str]]:
    """Add the files that `tables` lacks. Returns the folder's files, and what is wrong with any."""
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
        if not waiting:
            return names, sorted(damaged.values())
    raise StoreError(f"{folder.name}/{min(waiting)} is listed, but cannot be opened")


def compact(folder: Folder, progress: Progress | None) -> Compaction:
    """In rounds, and leaving full packs alone, so that its memory does not grow with the store."""
    loose = sorted(name for name in listing(folder) if not _PACK.fullmatch(name))
    rounds = [_pack(folder, set(batch), progress) for batch in _batches(loose, _ROUND) or [[]]]
    damaged = sorted({problem for each in rounds for problem in each.damaged})
    return Compaction(sum(each.files for each in rounds), rounds[-1].events, damaged)


def _pack(folder: Folder, loose: set[str], progress: Progress | None) -> Compaction:
    def wanted(name: str) -> bool:
        return name in loose or (name.startswith("packs/") and not name.startswith("packs/full_"))

    with _scratch_file() as path:
        tables = Tables(str(path), journal=False)
        try:
            damaged = load(folder, tables, progress, wanted)[1]
            packed, count = sorted(tables.files()), tables.count()
            if len(packed) <= 1 and loose.isdisjoint(packed):
                return Compaction(0, count, damaged)
            tables.seal()
        finally:
            tables.close(keep=False)
        data = path.read_bytes()
    # The random part keeps two compactions from making, and then deleting, the same name.
    unique = f"{'open' if len(data) < _FULL else 'full'}_{os.urandom(8).hex()}"
    name = f"packs/{unique}-{hashlib.sha256(data).hexdigest()}.v{codec.FORMAT}.pack"
    folder.publish(name, data, durable=True)
    try:
        _copy_checked(folder, name, Path(os.devnull))
    except FileNotFoundError:  # Another compaction has it. The next one deletes what that leaves.
        return Compaction(0, count, damaged)
    with ThreadPoolExecutor(16) as pool:
        for done, _ in enumerate(pool.map(folder.remove, packed), 1):
            if progress:
                progress("Deleting", done, len(packed))
    return Compaction(len(packed), count, damaged)


def _batches(names: list[str], size: int) -> list[list[str]]:
    return [names[at : at + size] for at in range(0, len(names), size)]


def _adders(folder: Folder, tables: Tables, names: set[str]) -> Iterator[tuple[str, Callable[[], None]]]:
    packs = sorted(filter(_PACK.fullmatch, names))  # first, as they are quick and may vanish
    loose = sorted(names.difference(packs))
    yield from ((name, partial(_load_pack, folder, name, tables)) for name in packs)
    for batch in _batches(loose, _BATCH):
        for name, data in folder.read(batch, MAX_EVENT):
            yield name, partial(_load_event, folder, name, data, tables)


def _load_event(folder: Folder, name: str, data: bytes | None, tables: Tables) -> None:
    where = f"{folder.name}/{name}"
    if data is None:
        raise _too_large(where, MAX_EVENT)
    with codec.reading(where):
        tables.add(*codec.decode_stamp(data, where), file=name)


def _load_pack(folder: Folder, name: str, tables: Tables) -> None:
    with _scratch_file() as copy:
        _copy_checked(folder, name, copy)
        tables.merge(str(copy), name)


def _copy_checked(folder: Folder, name: str, to: Path) -> None:
    parts, where = _PACK.fullmatch(name), f"{folder.name}/{name}"
    assert parts
    if int(parts["format"]) > codec.FORMAT:
        raise NewerFormatError(where, int(parts["format"]))
    digest = hashlib.sha256()
    with folder.open(name) as file, to.open("wb") as copy:
        if file.seek(0, os.SEEK_END) > MAX_PACK:
            raise _too_large(where, MAX_PACK)
        file.seek(0)
        while chunk := file.read(1 << 23):
            digest.update(chunk)
            copy.write(chunk)
    if digest.hexdigest() != parts["digest"]:
        raise DamagedError(f"{where} is damaged (its checksum is not the one in its name)")


def _too_large(where: str, limit: int) -> DamagedError:
    return DamagedError(f"{where} is larger than the limit of {limit / 1e6:,.0f} MB")


@contextmanager
def _scratch_file() -> Iterator[Path]:
    """Not a NamedTemporaryFile, which Windows would not let SQLite open."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder, "pack")
