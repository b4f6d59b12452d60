"""Handing a run's events to its store. What the store refuses, or is slow to take, goes to the spool.

Each store has a thread of its own, so one that hangs holds up neither the reading of plans nor another
store. An event stays in `run.unsaved` until the store has it.
"""

import atexit
import os
import threading
import time
import weakref
from concurrent.futures import Future, wait
from functools import partial

from spark_lineage.capture import worker
from spark_lineage.errors import StoreError
from spark_lineage.run import Run
from spark_lineage.store import spool
from spark_lineage.store.base import LineageStore
from spark_lineage.store.memory import MemoryStore

_unfinished: dict[int, Run] = {}  # by the id() of `unsaved`, which a stream shares with its session
_lock = threading.RLock()


def lane(store: LineageStore) -> worker.Lane:
    with _lock:
        if id(store) not in worker.store_lanes:
            worker.store_lanes[id(store)] = worker.Lane(f"{worker.NAME}-store")
            weakref.finalize(store, _close_lane, id(store)).atexit = False
        return worker.store_lanes[id(store)]


def offer(run: Run) -> "Future[None]":
    """Start to append the run's unsaved events."""
    with _lock:
        _unfinished[id(run.unsaved)] = run
    if run.trouble.reason or lane(run.store).is_stuck():
        _spool(run)
    return lane(run.store).submit(partial(_append, run))


def wait_for(run: Run, offered: "Future[None]") -> None:
    """A store is waited for until it has once been found to hang, or to be slow to refuse."""
    if run.trouble.is_slow:
        return
    try:
        if (
            not lane(run.store).is_stuck()
            and not wait([offered], min(worker.SLOW, worker.PATIENCE)).done
        ):
            _spool(run)
        lane(run.store).wait(offered)
    finally:  # also after Ctrl-C
        if not offered.done():
            _note(run, "it does not answer")
    if offered.done():
        offered.result()
    elif worker.is_strict():
        raise TimeoutError(run.trouble.reason)


def finish(run: Run) -> None:
    """The run's last attempt, and its last word on what is left."""
    run.trouble.is_slow = False
    try:
        if run.unsaved or spool.waiting(run.store):
            wait_for(run, offer(run))
    finally:
        if len(run.unsaved) != (run.trouble.reported or 0):
            _warn(run)
        if len(run.unsaved) <= len(run.trouble.spooled):
            _unfinished.pop(id(run.unsaved), None)


def readable(run: Run) -> LineageStore:
    """The run's store or, if it has not taken some events, a stand-in that has them."""
    unsaved = list(run.unsaved)
    if not unsaved:
        return run.store
    store = MemoryStore()
    with worker.guarded("read its store"):
        for event in () if lane(run.store).is_stuck() else run.store.events():
            store.append(event)
    for event in unsaved:
        store.append(event)
    return store


def _append(run: Run) -> None:
    trouble, started = run.trouble, time.monotonic()
    try:
        while run.unsaved:
            run.store.append(run.unsaved[0])
            with _lock:
                if file := trouble.spooled.pop(run.unsaved.pop(0).id, None):
                    spool.discard(file)
    except Exception as error:
        trouble.is_slow = time.monotonic() - started > worker.SLOW
        _note(run, spool.reason(error))
        if worker.is_strict():
            raise
        return
    trouble.reason, trouble.is_slow, trouble.reported = "", False, None
    if not run.has_delivered:
        run.has_delivered = True
        spool.deliver(run.store)
    with _lock:
        if not run.unsaved:
            _unfinished.pop(id(run.unsaved), None)


def _note(run: Run, reason: str) -> None:
    run.trouble.reason = reason
    _spool(run)
    if run.trouble.reported is None:
        _warn(run)


def _spool(run: Run) -> None:
    with _lock:
        try:
            for event in list(run.unsaved):
                if event.id not in run.trouble.spooled:
                    run.trouble.spooled[event.id] = spool.keep(run.store, event)
        except (OSError, StoreError) as error:
            run.trouble.spool_fault = spool.reason(error)


def _warn(run: Run) -> None:
    with _lock:
        files, count, trouble = list(run.trouble.spooled.values()), len(run.unsaved), run.trouble
    trouble.reported = count
    if not count and lane(run.store).is_stuck():  # on what earlier runs left
        files = spool.waiting(run.store)
    if files:
        spool.warn(run.store, trouble.reason, files)
    if count > len(files):
        message = (
            "spark-lineage: %s has not taken %d of its events (%s), and nor has the local disk (%s). "
            "They are lost if this process ends first: set SPARK_LINEAGE_SPOOL to a folder with room."
        )
        lost = count - len(files)
        worker.log.warning(message, spool.name(run.store), lost, trouble.reason, trouble.spool_fault)


def _close_lane(key: int) -> None:
    if closed := worker.store_lanes.pop(key, None):
        closed.close()


def _at_exit() -> None:
    """For what is tracked outside a session, and for a session that is still open."""
    worker.catch_up()
    for run in list(_unfinished.values()):
        finish(run)


def _forget_threads() -> None:
    global _lock
    _lock = threading.RLock()
    _unfinished.clear()  # They are the parent's to deliver.


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(after_in_child=_forget_threads)
