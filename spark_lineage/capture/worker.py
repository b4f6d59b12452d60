"""The thread that reads plans and stores events, and the guard that keeps our failures from the job."""

import atexit
import logging
import os
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
_Tasks = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]]

NAME = "spark-lineage"
PATIENCE = 60.0
"""How many seconds a job waits for its lineage. After one such wait it goes on without waiting."""

log = logging.getLogger("spark_lineage")
inside: ContextVar[bool] = ContextVar("spark_lineage.inside", default=False)
"""Set while our own code, or a PySpark method that we already track, is running."""

_tasks: _Tasks | None = None
_starting = threading.Lock()
_overdue: Future[Any] | None = None
_warned: set[str] = set()
_chores: list[Callable[[], None]] = []


def cause(error: BaseException) -> str:
    """The kind of an error, but not its message, which may quote a plan with its literals."""
    if isinstance(error, OSError) and error.strerror:
        return f"{type(error).__name__}: {error.strerror}"
    return type(error).__name__


def failed(what: str, error: Exception) -> None:
    if os.environ.get("SPARK_LINEAGE_STRICT"):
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


def submit(task: Callable[[], T]) -> "Future[T]":
    # Not a ThreadPoolExecutor: Python would wait at exit for a hung one.
    global _tasks
    with _starting:
        if _tasks is None:
            tasks: _Tasks = queue.SimpleQueue()
            threading.Thread(target=_work, args=(tasks,), name=NAME, daemon=True).start()
            _tasks = tasks  # Only now: Python refuses to start a thread while it exits.
    future: Future[T] = Future()
    _tasks.put((future, task))
    return future


def finish(future: "Future[T]") -> T | None:
    """The result of a task, unless the job has been kept waiting too long."""
    global _overdue
    if _overdue and not _overdue.done():
        return None
    if not wait([future], PATIENCE).done:
        _overdue = future
        failed(f"record lineage within {PATIENCE:g} seconds", TimeoutError())
        return None
    return future.result()


def every_second(chore: Callable[[], None]) -> None:
    """Or, while there is work, as soon as it is done."""
    submit(lambda: _chores.append(chore))


def flush() -> None:
    if _tasks:
        finish(submit(lambda: None))


def _work(tasks: _Tasks) -> None:
    inside.set(True)
    due = 0.0
    while True:
        with suppress(queue.Empty):
            _run(*tasks.get(timeout=1))
        if tasks.empty() and time.monotonic() > due:
            due = time.monotonic() + 0.9
            _run(Future(), _do_chores)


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
    global _tasks, _starting, _overdue
    _tasks, _starting, _overdue = None, threading.Lock(), None
    _chores.clear()


atexit.register(flush)
if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(after_in_child=_forget_thread)
