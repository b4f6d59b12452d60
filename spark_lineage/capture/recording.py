"""Turning a call that changed something into stored events, mostly while Spark is still at work."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from spark_lineage import redact
from spark_lineage.capture import catalogs, worker
from spark_lineage.model import Action, Event
from spark_lineage.plan import events
from spark_lineage.plan.events import Change
from spark_lineage.plan.values import UserCall, merge
from spark_lineage.run import Run
from spark_lineage.store.base import LineageStore
from spark_lineage.store.memory import MemoryStore

MAX_UNSAVED = 1000
_OPENLINEAGE = ["namespace", "context", "parentJobNamespace", "parentJobName", "parentRunId"]
_OPENLINEAGE += ["rootParentJobNamespace", "rootParentJobName", "rootParentRunId"]
_SETTINGS = {
    "app": "spark.app.name",
    "app_id": "spark.app.id",
    "warehouse": "spark.sql.warehouse.dir",
    "metastore": "spark.hadoop.hive.metastore.uris",
    **{f"spark.openlineage.{key}": f"spark.openlineage.{key}" for key in _OPENLINEAGE},
}

_engines: "WeakKeyDictionary[Any, tuple[tuple[str, str], ...]]" = WeakKeyDictionary()


class Recording:
    """Starts reading at once; `succeeded` stores what was read."""

    def __init__(
        self, call: UserCall, run: Run, spark: Any, changes: Callable[[], list[Change]]
    ) -> None:
        self.call, self.run = call, run
        self._patterns: list[object] = []
        self._events = worker.submit(partial(self._prepare, spark, changes, time.time()))

    def succeeded(
        self, settle: Callable[[Event], Event] = lambda event: event, wait: bool = True
    ) -> None:
        """`settle` adds what is known only now, such as a new table's location."""
        stored = worker.submit(partial(self._store, settle, time.time()))
        if wait:
            worker.finish(stored)

    def failed(self, error: BaseException) -> None:
        if self.run.observers:
            worker.submit(partial(self._tell_failure, error, time.time()))

    def _prepare(self, spark: Any, changes: Callable[[], list[Change]], started: float) -> list[Event]:
        fresh = [change for change in changes() if not self._repeats(change)]
        built = [events.event(change, self.call, self.run, engine(spark)) for change in fresh]
        for event in built:
            self._tell("started", event._replace(time=started))
        return built

    def _repeats(self, change: Change) -> bool:
        """A loop's `count` and a stream's batch are stored the first time only."""
        if change.action is not Action.READ and not self.run.streaming:
            return False
        reads, used = change.relation.reads, [*change.columns, ("", merge(change.relation.rows))]
        edges = frozenset((to, reads[i.source].dataset.name, *i[1:]) for to, v in used for i in v.inputs)
        pattern = (self.call.site and self.call.site.place, change.target.name, hash(edges))
        self._patterns.append(pattern)  # It counts as seen once it has succeeded.
        return pattern in self.run.recorded

    def _store(self, settle: Callable[[Event], Event], now: float) -> None:
        built: list[Event] = []
        # Only now is it our fault: a write that names no table fails for us as it does for Spark.
        with worker.guarded("work out the lineage of a write"):
            built = self._events.result()
        for order, event in enumerate(built):
            event = event._replace(time=now + order * 1e-6)
            with worker.guarded("look up a table that was written"):
                event = settle(event)
            if event.kind:
                self.run.has_written = True
                for call in events.calls_behind(self.call):
                    call.writes[event.target.name] = event, self.run
            self.run.unsaved.append(event)
            self._tell("finished", event, None)
        self.run.recorded.update(self._patterns)
        save(self.run)

    def _tell_failure(self, error: BaseException, now: float) -> None:
        for event in self._events.result():
            self._tell("finished", event._replace(time=now), error)

    def _tell(self, what: str, event: Event, *error: BaseException | None) -> None:
        for observer in self.run.observers:
            with worker.guarded("emit an OpenLineage event"):
                getattr(observer, what)(event, *error)


def save(run: Run) -> None:
    """Events that the store refuses are offered again with the next one, and when the session ends."""
    del run.unsaved[:-MAX_UNSAVED]
    with worker.guarded("write to its store"):
        while run.unsaved:
            run.store.append(run.unsaved[0])
            del run.unsaved[0]


def readable(run: Run) -> LineageStore:
    """The run's store or, if it has refused events, a stand-in that has them."""
    if not run.unsaved:
        return run.store
    store = MemoryStore()
    with worker.guarded("read its store"):
        for event in run.store.events():
            store.append(event)
    for event in run.unsaved:
        store.append(event)
    return store


def engine(spark: Any) -> tuple[tuple[str, str], ...]:
    if spark not in _engines:
        values = catalogs.of(spark).settings(list(_SETTINGS.values()))
        facts = {"version": spark.version} | dict(zip(_SETTINGS, values, strict=True))
        _engines[spark] = tuple((k, redact.without_credentials(v)) for k, v in facts.items() if v)
    return _engines[spark]
