"""Sending a session's writes from a thread, so that no write waits for a collector."""

import logging
import os
import threading
import time
from collections import deque
from typing import Any

from spark_lineage.errors import OpenLineageError
from spark_lineage.model import Event
from spark_lineage.output.openlineage.runs import REPORTED, run_event
from spark_lineage.output.openlineage.transport import Rejected, Send, disabled, sender

log = logging.getLogger("spark_lineage")

BACKLOG = 10_000
PATIENCE = 5.0
"""Seconds that `close` waits for the next event to get through."""
LONGEST_WAIT = 30.0


class Emitter:
    """A `run.Observer`. Whatever goes wrong, even its own settings, costs the job one warning."""

    def __init__(self, to: Any) -> None:
        self._start_empty()
        self._down = self._warned = False
        self._delivered = 0.0  # when the collector last took an event
        self._send: Send | None = None
        try:
            self._send = None if disabled() else sender(to)
        except (TypeError, ValueError) as error:
            self._warn(str(error))

    def started(self, event: Event) -> None:
        self._put(event, "START", None)

    def finished(self, event: Event, error: BaseException | None) -> None:
        if error is None:
            self._put(event, "COMPLETE", None)
        else:
            self._put(event, "FAIL" if isinstance(error, Exception) else "ABORT", type(error))

    def close(self) -> None:
        """Wait for the backlog for as long as the collector keeps taking events."""
        deadline = time.monotonic() + LONGEST_WAIT
        with self._backlog():
            self._down = False  # It may have come back since.
            self._delivered = time.monotonic()
            while self._working and not self._down:
                left = min(deadline, self._delivered + PATIENCE) - time.monotonic()
                if left <= 0:
                    break
                self._changed.wait(left)
            if self._working:
                self._waiting.clear()
                self._warn("the collector did not take them in time")

    def _start_empty(self) -> None:
        self._waiting: deque[tuple[Event, str, type[BaseException] | None]] = deque()
        self._changed = threading.Condition()
        self._working, self._pid = False, os.getpid()

    def _backlog(self) -> threading.Condition:
        """The backlog's lock. A forked process starts empty: its parent sends what was waiting."""
        if self._pid != os.getpid():
            self._start_empty()
        return self._changed

    def _put(self, event: Event, state: str, error: type[BaseException] | None) -> None:
        if self._send is None or event.action not in REPORTED:
            return
        with self._backlog():
            if len(self._waiting) >= BACKLOG:
                self._warn(f"{BACKLOG} are waiting for the collector")
                return
            self._waiting.append((event, state, error))
            if not self._working:
                name = "spark-lineage-openlineage"
                threading.Thread(target=self._work, args=[self._send], name=name, daemon=True).start()
                self._working = True

    def _work(self, send: Send) -> None:
        while True:
            with self._changed:
                self._working = bool(self._waiting)
                self._changed.notify_all()
                if not self._working:
                    return
                event, state, error = self._waiting.popleft()
            try:
                send(run_event([event], state, error=error))
                self._delivered = time.monotonic()
            except OpenLineageError as failure:
                self._down = not isinstance(failure, Rejected)
                self._warn(str(failure))
            except Exception as failure:
                # The words of another's client may quote its credentials.
                self._warn(f"sending raised {type(failure).__name__}")

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            log.warning(
                "spark-lineage: OpenLineage events were not sent: %s. "
                "`spark-lineage openlineage` sends them from the store.",
                cause,
            )
