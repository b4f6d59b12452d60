"""This machine's index of a FileStore: a SQLite file that can be deleted at any time.

Questions that are under way keep that file open, and Windows cannot replace an open file. So a rebuild
makes a file with the next number, and deletes the earlier ones when it can.
"""

import hashlib
import os
import sqlite3
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from spark_lineage.index.tables import DERIVATION, Tables
from spark_lineage.store.base import Progress
from spark_lineage.store.packs import Folder, load, log

_MANY_FILES = 10_000
_LONGEST_WAIT = 86_400  # seconds, for another process to finish updating the index


def refreshed(folder: Folder, progress: Progress | None = None, *, rebuild: bool = False) -> Tables:
    """A snapshot of every file that the folder holds now."""
    try:
        home = _home(folder)
        with closing(sqlite3.connect(home / "lock", timeout=_LONGEST_WAIT)) as lock:
            lock.execute("BEGIN EXCLUSIVE")  # SQLite's lock works on every system, and dies with us.
            newest = max((int(file.stem) for file in home.glob("[0-9]*.sqlite")), default=0)
            if newest and not rebuild:
                with suppress(sqlite3.DatabaseError):  # A damaged index is made again.
                    if tables := _updated(folder, home / f"{newest}.sqlite", progress):
                        return tables
            return _rebuilt(folder, home / f"{newest + 1}.sqlite", progress)
    except (OSError, sqlite3.DatabaseError) as error:
        log.warning("no index can be kept (%s): set SPARK_LINEAGE_CACHE to a local folder", error)
        load(folder, tables := Tables(), progress)
        return tables


def _updated(folder: Folder, path: Path, progress: Progress | None) -> Tables | None:
    """None if events were deleted from the folder, and not just packed."""
    with ExitStack() as unless_kept:
        tables = unless_kept.enter_context(closing(Tables(str(path), shared=True)))
        names = load(folder, tables, progress)
        if len(names) > _MANY_FILES:
            log.warning("%s has %d files: `spark-lineage compact` saves time", folder.name, len(names))
        if not tables.forget(tables.files() - names):
            return None
        unless_kept.pop_all()
    return tables.snapshot()


def _rebuilt(folder: Folder, path: Path, progress: Progress | None) -> Tables:
    unfinished = path.with_name(f"new-{os.urandom(8).hex()}.sqlite")
    for stale in path.parent.glob("*.sqlite*"):
        with suppress(OSError):
            stale.unlink()
    with closing(Tables(str(unfinished))) as new, new.all_or_nothing():
        load(folder, new, progress)
    unfinished.rename(path)
    tables = Tables(str(path), shared=True)
    tables.damaged = new.damaged
    return tables.snapshot()


def _home(folder: Folder) -> Path:
    # Not the home folder, which is often on NFS or read-only on a cluster.
    shared = os.environ.get("SPARK_LINEAGE_CACHE") or tempfile.gettempdir()
    user = os.getuid() if hasattr(os, "getuid") else ""  # Windows gives each a temporary folder.
    private = Path(os.path.expanduser(shared), f"spark-lineage-{user}")
    private.mkdir(0o700, parents=True, exist_ok=True)
    if user not in ("", private.lstat().st_uid):
        raise PermissionError(f"{private} belongs to another user")
    key = ascii((folder.identity, DERIVATION))
    home = private / hashlib.sha256(key.encode()).hexdigest()[:32]
    home.mkdir(exist_ok=True)
    return home
