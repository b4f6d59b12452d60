"""A transport for OpenLineage's Python client: dbt or Airflow writes straight into a store."""

import logging
import threading
from typing import Any

from openlineage.client.transport import Config, Transport

from spark_lineage.errors import ArgumentError
from spark_lineage.importing.files import Unreadable
from spark_lineage.importing.importer import as_json, unknown_to
from spark_lineage.importing.reports import OURS, report_of
from spark_lineage.importing.runs import Runs
from spark_lineage.model import Event
from spark_lineage.run import default_store
from spark_lineage.store import spool
from spark_lineage.store.file import FileStore

log = logging.getLogger("spark_lineage")

_RUNS_KEPT = 5_000


class StoreConfig(Config):
    def __init__(self, store: str | None = None, storage_options: dict[str, Any] | None = None) -> None:
        """`store` is a folder or URL. By default, SPARK_LINEAGE_STORE."""
        self.store = FileStore(store, **storage_options or {}) if store else default_store()
        if not isinstance(self.store, FileStore):
            raise ArgumentError(
                "the transport has no store: give it `store`, or set SPARK_LINEAGE_STORE"
            )

    @classmethod
    def from_dict(cls, params: dict[str, Any]) -> "StoreConfig":
        return cls(params.get("store"), params.get("storage_options"))


class StoreTransport(Transport):
    """Stores each run as soon as it completes. It never fails the tool that it runs in."""

    kind = "spark_lineage"
    config_class = StoreConfig

    def __init__(self, config: StoreConfig) -> None:
        self._store, self._runs, self._lock = config.store, Runs(), threading.Lock()

    def emit(self, event: Any) -> None:
        try:
            for each in self._events(event):
                self._append(each)
        except Exception as error:
            why = error if isinstance(error, Unreadable) else spool.reason(error)
            log.warning("spark-lineage: an OpenLineage event is left out: %s", why)

    def close(self, timeout: float = -1) -> bool:
        spool.deliver(self._store)
        return not spool.waiting(self._store)

    def _events(self, event: Any) -> list[Event]:
        report = report_of(as_json(event))
        with self._lock:
            runs = self._runs.of(self._runs.add(report))
            made = {id: each for run in runs for id, each in self._runs.events(run).items()}
            self._runs.forget(_RUNS_KEPT)
        # An event that is appended twice counts once, so the store need not be read for those of others.
        is_ours = report.work.tool == OURS
        return unknown_to(self._store, made) if is_ours else [each for each, _ in made.values()]

    def _append(self, event: Event) -> None:
        try:
            self._store.append(event)
        except Exception as error:
            spool.warn(self._store, spool.reason(error), [spool.keep(self._store, event)])
