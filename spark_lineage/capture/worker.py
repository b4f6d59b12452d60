"""The thread that reads plans, and the guard that keeps our failures from the job."""

import logging
import os
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

NAME = "spark-lineage"
PATIENCE = 60.0
"""How many seconds a job waits for its lineage. After one such wait it goes on without waiting."""
SLOW = 1.0
"""A store that takes longer is slow: its events are spooled, in case the process is killed."""

log = logging.getLogger("spark_lineage")
inside: ContextVar[bool] = ContextVar("spark_lineage.inside", default=False)
"""Set while our own code, or a PySpark method that we already track, is running."""

store_lanes: "dict[int, Lane]" = {}  # by the id() of a store, which need not be hashable
_warned: set[str] = set()
_chores: list[Callable[[], None]] = []


def cause(error: BaseException) -> str:
    """The kind of an error, but not its message, which may quote a plan with its literals."""
    if isinstance(error, OSError) and error.strerror:
        return f"{type(error).__name__}: {error.strerror}"
    return type(error).__name__


def is_strict() -> bool:
    return bool(os.environ.get("SPARK_LINEAGE_STRICT"))


def failed(what: str, error: Exception) -> None:
    if is_strict():
        raise error
    place = traceback.extract_tb(error.__traceback__)[-1:]
    fault = cause(error) + "".join(f" at {os.path.basename(f.filename)}:{f.lineno}" for f in place)
    if fault not in _warned:
        _warned.add(fault)
        log.warning("spark-lineage could not %s (%s). The job is not affected.", what, fault)


@contextmanager
def guarded(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failed(what, error)


class Lane:
    """A thread that does tasks in order. Python would wait at exit for a hung ThreadPoolExecutor."""

    def __init__(self, name: str, chores: Callable[[], None] | None = None) -> None:
        self._name, self._chores = name, chores
        self._tasks: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = (
            queue.SimpleQueue()
        )
        self._starting = threading.Lock()
        self._overdue: Future[Any] | None = None
        self.thread: threading.Thread | None = None

    def submit(self, task: Callable[[], T]) -> "Future[T]":
        future: Future[T] = Future()
        with self._starting, suppress(RuntimeError):  # Python 3.12 starts no thread while it exits.
            if self.thread is None:
                thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                thread.start()
                self.thread = thread
        if self.thread:
            self._tasks.put((future, task))
        else:
            context = Context()
            context.run(inside.set, True)
            context.run(_run, future, task)
        return future

    def has_tasks(self) -> bool:
        return not self._tasks.empty()

    def is_stuck(self) -> bool:
        """Whether a task that was waited for in vain is still not done."""
        return bool(self._overdue and not self._overdue.done())

    def wait(self, future: "Future[Any]") -> bool:
        """Whether the task is done. While the lane is stuck, nobody waits."""
        if not self.is_stuck() and not wait([future], PATIENCE).done:
            self._overdue = future
        return future.done()

    def close(self) -> None:
        self._tasks.put(None)

    def _work(self) -> None:
        inside.set(True)
        due = 0.0
        while self._do_next():
            if self._chores and not self.has_tasks() and time.monotonic() > due:
                due = time.monotonic() + 0.9
                _run(Future(), self._chores)

    def _do_next(self) -> bool:
        with suppress(queue.Empty):
            if (task := self._tasks.get(timeout=1 if self._chores else None)) is None:
                return False
            _run(*task)
        return True


def submit(task: Callable[[], T]) -> "Future[T]":
    return _reader.submit(task)


def has_tasks() -> bool:
    """Whether any are waiting for their turn."""
    return _reader.has_tasks()


def is_current() -> bool:
    """Whether this is the thread that reads plans."""
    return threading.current_thread() is _reader.thread


def finish(future: "Future[T]") -> T | None:
    """The result of a task, unless the job has been kept waiting too long."""
    if _reader.is_stuck():
        return None
    if _reader.wait(future):
        return future.result()
    failed(f"record lineage within {PATIENCE:g} seconds", TimeoutError())
    return None


def every_second(chore: Callable[[], None], first: bool = False) -> None:
    """Have the thread call `chore` about once a second, whenever it has no task waiting."""

    def add() -> None:
        if chore not in _chores:
            _chores.insert(0 if first else len(_chores), chore)

    submit(add)


def catch_up() -> None:
    """Wait until every plan so far has been read."""
    if _reader.thread:
        finish(submit(lambda: None))


def flush() -> None:
    """Catch up, and give the stores a moment to take the events."""
    catch_up()
    lanes = [lane for lane in list(store_lanes.values()) if lane.thread and not lane.is_stuck()]
    wait([lane.submit(lambda: None) for lane in lanes], SLOW)


def _do_chores() -> None:
    for chore in _chores:
        with guarded("let go of the JVM's objects"):
            chore()


def _run(future: "Future[T]", task: Callable[[], T]) -> None:
    try:
        future.set_result(task())
    except Exception as error:
        future.set_exception(error)


def _forget_thread() -> None:
    global _reader
    _reader = Lane(NAME, _do_chores)
    _chores.clear()
    store_lanes.clear()


_reader = Lane(NAME, _do_chores)
if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(after_in_child=_forget_thread)
