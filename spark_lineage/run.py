"""The run that lineage is recorded under, and which one is active."""

import os
import sys
import uuid
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Protocol

from spark_lineage.model import Event
from spark_lineage.store.base import LineageStore
from spark_lineage.store.memory import MemoryStore


class Observer(Protocol):
    """Hears of each write: `started`, then `finished`, with the same event id. It must not block."""

    def started(self, event: Event) -> None: ...

    def finished(self, event: Event, error: BaseException | None) -> None: ...


@dataclass(eq=False)
class Run:
    id: str
    job: str
    store: LineageStore
    keep_literals: bool = False
    observers: list[Observer] = field(default_factory=list)
    ambient: bool = False  # opened around a whole job, whose own sessions then belong to it
    streaming: bool = False  # a stream's batches, which may outlive the session that started it
    has_written: bool = False
    recorded: set[object] = field(default_factory=set)  # patterns that are stored only once
    unsaved: list[Event] = field(default_factory=list)  # refused by the store so far


local_run: ContextVar[Run | None] = ContextVar("spark_lineage.run", default=None)
open_runs: list[Run] = []


def active_run() -> Run | None:
    """The session of this thread or, as context does not follow work into a pool, the newest one."""
    run = local_run.get()
    return run if run and (run.streaming or run in open_runs) else next(reversed(open_runs), None)


@cache
def process_run() -> Run:
    """The run of whatever is tracked outside a session."""
    return Run(str(uuid.uuid4()), script_name(), default_store())


def script_name() -> str:
    return Path(getattr(sys.modules["__main__"], "__file__", "interactive")).stem


def default_store() -> LineageStore:
    """The active session's store, else the one that SPARK_LINEAGE_STORE names, else one in memory."""
    run = active_run()
    return run.store if run else _store_at(os.environ.get("SPARK_LINEAGE_STORE", ""))


@cache
def _store_at(url: str) -> LineageStore:
    if not url:
        return MemoryStore()
    from spark_lineage.store.file import FileStore

    return FileStore(url)
