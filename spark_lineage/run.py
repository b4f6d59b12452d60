"""The run that lineage is recorded under, and which one is active."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary, WeakSet, ref

from spark_lineage import job_names
from spark_lineage.masking.policy import Keep, Literal
from spark_lineage.model import Event
from spark_lineage.store import spool
from spark_lineage.store.base import LineageStore
from spark_lineage.store.memory import MemoryStore


class Observer(Protocol):
    """Hears of each write: `started`, then `finished`, with the same event id. It must not block."""

    def started(self, event: Event) -> None: ...

    def finished(self, event: Event, error: BaseException | None) -> None: ...


@dataclass
class Trouble:
    """How a run fares with a store that does not take its events."""

    reason: str = ""
    spooled: dict[str, str] = field(default_factory=dict)  # the file of each unsaved event, by its id
    spool_fault: str = ""
    is_slow: bool = False  # The store takes long even to refuse.
    reported: int | None = None  # how many events were unsaved at the last warning


@dataclass(eq=False)
class Run:
    id: str
    job: str
    store: LineageStore
    keep: Keep = Keep.DEFAULT
    observers: list[Observer] = field(default_factory=list)
    ambient: bool = False  # opened around a whole job, whose own sessions then belong to it
    thread: int = field(default_factory=threading.get_ident)  # that opened it
    streaming: bool = False  # a stream's batches, which may outlive the session that started it
    digest: Callable[[Literal], int] | None = None  # of a masked literal, if its events stay in memory
    is_named: bool = True  # If not, the name of Spark's application may replace `job`.
    started: float = field(default_factory=time.time)
    start_mark: "Future[bool] | None" = None  # whether the store has taken it, once it has been offered
    exit: BaseException | None = None  # how the process ended, if an ambient run saw it
    has_written: bool = False
    unread: set[object] = field(default_factory=set)  # writes and reads whose plans are still to be read
    recorded: set[object] = field(default_factory=set)  # patterns that are stored only once
    named: set[object] = field(default_factory=set)  # the keys of `UserCall.named` that its events cover
    functions: dict[str, dict[Any, None]] = field(default_factory=dict)  # each `given.Function`, by name
    unsaved: list[Event] = field(default_factory=list)  # not taken by the store so far
    trouble: Trouble = field(default_factory=Trouble)
    has_delivered: bool = False  # what earlier runs left in the spool


local_run: ContextVar[Run | None] = ContextVar("spark_lineage.run", default=None)
submitted_run: ContextVar[Run | None] = ContextVar("spark_lineage.submitted", default=None)
"""The session from which the running task was given to a pool."""
open_runs: list[Run] = []


class _Birth(NamedTuple):
    """How things stood when a thread was started in a session."""

    run: "ref[Run]"
    starter: int
    open_runs: "WeakSet[Run]"


_births: "WeakKeyDictionary[threading.Thread, _Birth]" = WeakKeyDictionary()
_doubted: "WeakSet[Run]" = WeakSet()


def active_run() -> Run | None:
    """The session that this thread works for or, where nothing shows that, the newest one."""
    if not open_runs:
        return run if (run := local_run.get()) and run.streaming else None
    return own_run() or _started_in() or next(iter(open_runs[-1:]), None)


def own_run() -> Run | None:
    """The session that this thread surely works for."""
    run = local_run.get()
    if run and (run.streaming or run in open_runs or run is submitted_run.get()):
        return run
    # Once another session has begun, the thread may be serving that one, through a queue.
    birth = _births.get(threading.current_thread())
    return _started_in() if birth and all(other in birth.open_runs for other in open_runs) else None


def bequeath(thread: threading.Thread) -> None:
    """Let a thread that is about to start work for the session of the one that starts it."""
    if run := own_run():
        _births[thread] = _Birth(ref(run), threading.get_ident(), WeakSet(open_runs))


def _started_in() -> Run | None:
    """The session that this thread was started in, or the newest that its starter has opened since."""
    birth = _births.get(threading.current_thread())
    if birth is None or birth.run() not in open_runs:
        return None
    later = (
        run for run in open_runs[::-1] if run.thread == birth.starter and run not in birth.open_runs
    )
    return next(later, birth.run())


def warn_if_unsure(run: Run) -> None:
    """Say once that work is filed under `run` although it may belong in another session's store."""
    if run in _doubted or run not in open_runs or run is own_run():
        return
    birth = _births.get(threading.current_thread())
    rivals = [*open_runs, *filter(None, [local_run.get(), birth and birth.run()])]
    if any(
        spool.address(other.store) != spool.address(run.store) for other in rivals if other is not run
    ):
        _doubted.add(run)
        logging.getLogger("spark_lineage").warning(
            "spark-lineage cannot tell which session the thread %s works for, and files its work in %s. "
            "To choose, open the session in that thread, or hand it work through a ThreadPoolExecutor.",
            threading.current_thread().name,
            spool.name(run.store),
        )


@cache
def process_run() -> Run:
    """The run of whatever is tracked outside a session."""
    return Run(str(uuid.uuid4()), job_names.current(), default_store(), default_keep(), is_named=False)


def default_keep() -> Keep:
    """What SPARK_LINEAGE_KEEP_LITERALS says. A slip there must neither stop the job nor show more."""
    try:
        return Keep.of(os.environ.get("SPARK_LINEAGE_KEEP_LITERALS"))
    except ValueError as error:
        logging.getLogger("spark_lineage").warning("spark-lineage: literals stay masked: %s", error)
        return Keep.DEFAULT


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
