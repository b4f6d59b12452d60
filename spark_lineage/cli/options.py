"""The options that commands share."""

import io
import sqlite3
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from spark_lineage.api.arguments import index_of
from spark_lineage.cli import CouldNotTell, Mistake
from spark_lineage.cli.render import name_shortly
from spark_lineage.errors import IncompleteError, LineageError
from spark_lineage.store import spool
from spark_lineage.store.file import FileStore
from spark_lineage.times import moment

Callback = Callable[..., Any]

_STORE = "SPARK_LINEAGE_STORE"


def _open_store(url: str | None, delivers: bool, may_be_new: bool) -> FileStore:
    if not url:
        raise Mistake(f"no store is given: pass --store, or set {_STORE}")
    try:
        store = FileStore(url)
    except ValueError as error:
        raise Mistake(str(error)) from None
    if delivers:
        spool.deliver(store)
    if not may_be_new and not store.folder.exists():
        raise Mistake(f"there is no store at {store.folder.name}")
    return store


def with_store(
    command: Callback, *, required: bool = True, delivers: bool = True, may_be_new: bool = False
) -> Callback:
    """Passes `store` as a FileStore, and turns what a user can get wrong into one line."""

    @click.option("-s", "--store", envvar=_STORE, help=f"A folder or URL [{_STORE}].")
    @wraps(command)
    def run(store: str | None, **arguments: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # The same bytes in every locale and system.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
        try:
            opened = _open_store(store, delivers, may_be_new) if store or required else None
            command(store=opened, **arguments)
        except BrokenPipeError:
            raise  # click ends quietly
        except sqlite3.DatabaseError as error:
            raise Mistake(f"the local index is damaged ({error}): run `spark-lineage reindex`") from None
        except (LineageError, OSError) as error:
            kind = CouldNotTell if isinstance(error, IncompleteError) else Mistake
            raise kind(" ".join(str(error).splitlines())) from None
        except click.ClickException:
            raise
        except Exception:  # Python would exit with 1, which means a finding.
            traceback.print_exc()
            raise CouldNotTell("this is a bug in spark-lineage, and no mistake of yours") from None

    return run


def formats(*names: str) -> Callable[[Callback], Callback]:
    choice = click.Choice([*names, "json", "csv"], case_sensitive=False)
    return click.option("-f", "--format", type=choice, default=names[0], show_default=True)


def time_option(name: str, purpose: str) -> Callable[[Callback], Callback]:
    text = f"{purpose} 2026-01-31T09:30Z, or 7d ago."
    return click.option(name, type=moment, metavar="TIME", help=text)


def with_index(command: Callback) -> Callback:
    """Passes `index`: the snapshot that --store and --as-of name."""

    @wraps(command)
    def run(store: FileStore, as_of: float | None, **arguments: Any) -> None:
        index = index_of(store.index(as_of))
        name_shortly(lambda: index)
        command(index=index, **arguments)

    return time_option("--as-of", "Answer for")(with_store(run))
