"""This machine's index of a FileStore: a SQLite file that can be deleted at any time."""

import fcntl
import hashlib
import os
import sqlite3
import tempfile
from contextlib import suppress

from spark_lineage.store import codec
from spark_lineage.store.packs import Folder, Progress, load, log
from spark_lineage.store.tables import SCHEMA, Tables

_MANY_FILES = 10_000


def refreshed(
    folder: Folder, progress: Progress | None = None, *, rebuild: bool = False
) -> tuple[Tables, list[str]]:
    """A snapshot of every file that the folder holds now, and what is wrong with damaged ones."""
    try:
        path = _path(folder)
        with open(f"{path}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with suppress(sqlite3.DatabaseError):  # A damaged index is made again.
                return _update(folder, path, progress, rebuild)
            return _update(folder, path, progress, True)
    except (OSError, sqlite3.DatabaseError) as error:
        log.warning("no index can be kept (%s): set SPARK_LINEAGE_CACHE to a local folder", error)
        tables = Tables()
        return tables, load(folder, tables, progress)[1]


def _update(
    folder: Folder, path: str, progress: Progress | None, rebuild: bool
) -> tuple[Tables, list[str]]:
    if not rebuild and os.path.exists(path):
        tables = Tables(path)
        names, damaged = load(folder, tables, progress)
        if len(names) > _MANY_FILES:
            log.warning("%s has %d files: `spark-lineage compact` saves time", folder.name, len(names))
        if tables.forget(tables.files() - names):  # else events were deleted, and not just packed
            return tables.snapshot(), damaged
        tables.close(keep=False)
    # Queries that are under way keep the files that they have open.
    for stale in (path, f"{path}-wal", f"{path}-shm", f"{path}.new"):
        with suppress(FileNotFoundError):
            os.remove(stale)
    tables = Tables(f"{path}.new", journal=False)
    _, damaged = load(folder, tables, progress)
    tables.close(keep=True)
    os.rename(f"{path}.new", path)
    return Tables(path).snapshot(), damaged


def _path(folder: Folder) -> str:
    # Not the home folder, which is often on NFS or read-only on a cluster.
    home = os.environ.get("SPARK_LINEAGE_CACHE") or tempfile.gettempdir()
    private = os.path.join(os.path.expanduser(home), f"spark-lineage-{os.getuid()}")
    os.makedirs(private, mode=0o700, exist_ok=True)
    if os.lstat(private).st_uid != os.getuid():
        raise PermissionError(f"{private} belongs to another user")
    key = ascii((folder.identity, codec.FORMAT, SCHEMA))
    return os.path.join(private, f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.sqlite")
