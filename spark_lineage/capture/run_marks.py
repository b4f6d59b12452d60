"""The start and the end of a job, by which a run that crashed can be told from one that did not."""

import sys
import time
import uuid
from contextlib import suppress
from functools import partial

from spark_lineage.capture import checkout, delivery
from spark_lineage.errors import StoreError
from spark_lineage.model import OF_A_RUN, Action, Event, Outcome
from spark_lineage.run import Run
from spark_lineage.store import spool


def start(run: Run) -> None:
    """At its first read or write: a session that does nothing leaves nothing."""
    if run.store.keeps_runs and run.start_mark is None:
        run.start_mark = delivery.lane(run.store).submit(partial(_append, run, _mark(run, Action.START)))


def end(run: Run, error: BaseException | None) -> None:
    error = error or run.exit
    is_seen = not run.ambient or error is not None
    has_failed = is_failure(error)
    if not run.store.keeps_runs or not (has_failed or run.start_mark):
        return
    outcome = Outcome.FAILED if has_failed else Outcome.SUCCEEDED if is_seen else Outcome.ENDED
    mark = _mark(run, Action.END)._replace(value=outcome, reason=type(error).__name__ * has_failed)
    if has_failed and not run.has_written:  # There may be no other event to tell its commit.
        script = getattr(sys.modules["__main__"], "__file__", "")
        mark = mark._replace(checkout=tuple(checkout.facts([script], "").items()))
    start(run)
    lane = delivery.lane(run.store)
    if (
        not run.unsaved
        and lane.wait(taken := lane.submit(partial(_append, run, mark)))
        and taken.result()
    ):
        return
    has_started = run.start_mark and run.start_mark.done() and run.start_mark.result()
    with suppress(OSError, StoreError):  # Whoever delivers the job's events then delivers these too.
        for waiting in [*[_mark(run, Action.START)] * (not has_started), mark]:
            spool.keep(run.store, waiting)


def is_failure(error: BaseException | None) -> bool:
    return error is not None and not (isinstance(error, SystemExit) and not error.code)


def _mark(run: Run, action: Action) -> Event:
    when = run.started if action is Action.START else time.time()
    return Event(uuid.uuid4().hex, when, action, OF_A_RUN, run.id, run.job, needs=())


def _append(run: Run, mark: Event) -> bool:
    with suppress(Exception):  # The job's own events will tell what is wrong with the store.
        run.store.append(mark)
        return True
    return False
