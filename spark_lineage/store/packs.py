"""Reading a FileStore's files, and packing many into one."""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Callable
from typing import IO, NamedTuple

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


class Compaction(NamedTuple):
    files: int  # packed and deleted
    events: int  # in the new pack
    damaged: list[str]  # what is wrong with each file that was left where it is


def listing(folder: Folder) -> set[str]:
    # Events first: one that is packed and deleted meanwhile is then in a pack that we see.
    events = [name for name in folder.names("events") if name.endswith(".json") and "/." not in name]
    return {*events, *filter(_PACK.fullmatch, folder.names("packs"))}


def load(folder: Folder, names: set[str], tables: Tables, progress: Progress | None) -> list[str]:
    """Add the files that `tables` lacks. Returns what is wrong with those that were skipped."""
    damaged: dict[str, str] = {}
    for _ in range(_LISTINGS):
        waiting = names - tables.files() - damaged.keys()
        total = len(waiting)
        packs = sorted(filter(_PACK.fullmatch, waiting))  # first, as they are quick and may vanish
        loose = sorted(waiting.difference(packs))
        for batch in [[name] for name in packs] + _batches(loose):
            for name, data in folder.read(batch) if batch[0] not in packs else [(batch[0], None)]:
                try:
                    if data is None:
                        _load_pack(folder, name, tables)
                    else:
                        with codec.reading(where := f"{folder.name}/{name}"):
                            tables.add(*codec.decode_stamp(data, where))
                    tables.add_file(name)
                except FileNotFoundError:
                    continue
                except DamagedError as error:
                    damaged[name] = str(error)
                    log.warning("%s; it is skipped", error)
                waiting.remove(name)
            if progress:
                progress("Reading", total - len(waiting), total)
        if not waiting:
            return sorted(damaged.values())
        names = listing(folder)  # A compaction has moved what we missed into a new pack.
    raise StoreError(f"{folder.name}/{min(waiting)} is listed, but cannot be opened")


def compact(folder: Folder, progress: Progress | None) -> Compaction:
    tables = Tables()
    damaged = load(folder, listing(folder), tables, progress)
    packed = sorted(tables.files())
    if len(packed) <= 1 and all(map(_PACK.fullmatch, packed)):
        return Compaction(0, tables.count(), damaged)
    count, data = tables.count(), tables.serialize()
    # The random part keeps two compactions from making, and then deleting, the same name.
    name = f"packs/{os.urandom(8).hex()}-{hashlib.sha256(data).hexdigest()}.v{codec.FORMAT}.pack"
    folder.publish(name, data, durable=True)
    try:
        with open(os.devnull, "wb") as nowhere:
            _copy_checked(folder, name, nowhere)
    except FileNotFoundError:  # Another compaction has it, and will delete what it has packed.
        return Compaction(0, tables.count(), damaged)
    for done, batch in enumerate(_batches(packed)):
        folder.remove(batch)
        if progress:
            progress("Deleting", done * _BATCH + len(batch), len(packed))
    return Compaction(len(packed), count, damaged)


def _batches(names: list[str]) -> list[list[str]]:
    return [names[at : at + _BATCH] for at in range(0, len(names), _BATCH)]


def _load_pack(folder: Folder, name: str, tables: Tables) -> None:
    with tempfile.NamedTemporaryFile() as copy:
        _copy_checked(folder, name, copy.file)
        tables.merge(copy.name)


def _copy_checked(folder: Folder, name: str, copy: IO[bytes]) -> None:
    parts = _PACK.fullmatch(name)
    assert parts
    if int(parts["format"]) > codec.FORMAT:
        raise NewerFormatError(f"{folder.name}/{name}", int(parts["format"]))
    digest = hashlib.sha256()
    with folder.open(name) as file:
        while chunk := file.read(1 << 23):
            digest.update(chunk)
            copy.write(chunk)
    copy.flush()
    if digest.hexdigest() != parts["digest"]:
        raise DamagedError(f"{folder.name}/{name} is damaged (its checksum is not the one in its name)")
