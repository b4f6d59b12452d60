"""Hooks for `write`, `writeTo` and `writeStream`."""

import functools
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any

from spark_lineage import connectors, naming
from spark_lineage.capture import calls, catalogs, frames, hops, views, worker
from spark_lineage.capture.calls import SETTINGS, Invocation
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.recording import Recording
from spark_lineage.model import Action, Dataset, Event, Kind
from spark_lineage.plan import commands
from spark_lineage.plan.events import Change
from spark_lineage.plan.values import UserCall
from spark_lineage.run import Run, active_run, local_run

_NOWHERE = {"noop", "console", "memory", "foreach"}
_TO_TABLE = {"saveAsTable", "insertInto", "toTable"}
_V2_ACTIONS = dict.fromkeys(("create", "replace", "createOrReplace"), Action.CREATE)
_BATCH = "_spark_lineage_batch"


def noting_settings(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Python's readers and writers hand their settings to the JVM and keep none, so we do."""

    @functools.wraps(function)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = function(self, *args, **kwargs)
        values, settings = (*args, *kwargs.values()), self.__dict__.setdefault(SETTINGS, {})
        if name == "options":
            settings |= {key.lower(): str(value) for key, value in kwargs.items()}
        elif name == "option":
            settings[str(kwargs.get("key", values[0])).lower()] = str(kwargs.get("value", values[-1]))
        elif name == "load":  # so that `track_df` can still name the source
            path = kwargs.get("path", args[0] if args else None)
            given = {"path": path} if isinstance(path, str) else {}
            result.__dict__[SETTINGS] = connectors.naming_options(settings | given)
        elif name == "foreach":
            settings["format"] = name
        elif values and values[0] is not None:
            settings[name] = values[0]
        return result

    return wrapper


def noting_frame(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `df.write` and its like, whose writers keep no table name, and on Connect no DataFrame."""

    @functools.wraps(function)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        writer = function(self, *args, **kwargs)
        writer.__dict__ |= {calls.DATAFRAME: self, calls.TABLE: args[0] if args else kwargs.get("table")}
        return writer

    return wrapper


@dataclass
class Write:
    frame: Frame
    call: UserCall
    spark: Any
    method: str
    settings: dict[str, Any]

    @property
    def table(self) -> list[str] | None:
        name = self.settings.get("name") or self.settings.get("tableName")
        name = name if self.method in _TO_TABLE else self.settings.get("writeTo")
        if self.settings.get("format") == "iceberg" and "/" not in self.settings.get("path", "/"):
            name = name or self.settings["path"]
        return naming.split(name) if name else None

    def changes(self) -> list[Change]:
        relation, self.call.parents = self.frame.resolve(), [self.frame.call]
        source = self.settings.get("format", "").lower()
        if source in _NOWHERE:
            return hops.taken(self.frame, self.call)
        target, action, frame = self.target(), self.action(), self.frame
        inserts = self.method == "insertInto"
        kind = Kind.CTAS if self.table and action is not Action.APPEND and not inserts else Kind.DML
        into = target.columns if inserts else frame.columns
        return [commands.write(action, kind, target, relation, frame.output, frame.columns, into)]

    def target(self) -> Dataset:
        settings, catalog = self.settings, catalogs.of(self.spark)
        if parts := self.table:
            if self.method == "insertInto":
                return catalog.table(parts)
            return catalogs.by_name(self.spark, parts)._replace(columns=self.frame.columns)
        if connectors.is_files(settings.get("format", ""), path := settings.get("path")):
            return catalog.files(str(path))._replace(columns=self.frame.columns)
        found = connectors.datasets(settings, "write")
        assert isinstance(found, list)
        return found[0]._replace(columns=self.frame.columns)

    def action(self) -> Action:
        settings = self.settings
        mode = str(settings.get("mode") or settings.get("outputMode") or "").lower()
        if "writeTo" in settings:
            whole = self.method == "overwrite" and settings["condition"].lower() == "column<'true'>"
            whole |= self.method == "overwritePartitions" and not self.is_partitioned()
            return _V2_ACTIONS.get(self.method, Action.OVERWRITE if whole else Action.APPEND)
        if self.method == "insertInto" and settings.get("overwrite") is not None:
            mode = "overwrite" if settings["overwrite"] else "append"
        if mode not in ("overwrite", "complete"):
            adds = mode == "append" or self.method in ("insertInto", "start", "toTable")
            adds |= settings.get("format") == "kafka"
            return Action.APPEND if adds else Action.CREATE if self.table else self.overwrite()
        return self.overwrite()

    def overwrite(self) -> Action:
        """An overwrite of some partitions leaves the rest, and their lineage, in place."""
        settings, path = self.settings, str(self.settings.get("path"))
        if "replacewhere" in settings or (not self.table and naming.is_partition(path)):
            return Action.APPEND
        if settings.get("partitionBy") or self.method == "insertInto":
            mode = settings.get("partitionoverwritemode") or self.spark.conf.get(catalogs.OVERWRITE_MODE)
            replaces_table = self.method == "saveAsTable" and settings.get("format") != "delta"
            if mode.lower() == "dynamic" and not replaces_table and self.is_partitioned():
                return Action.APPEND
        return Action.OVERWRITE

    def is_partitioned(self) -> bool:
        if self.settings.get("partitionBy") or not self.table:
            return bool(self.settings.get("partitionBy"))
        return catalogs.of(self.spark).is_partitioned(self.table)

    def settled(self, event: Event) -> Event:
        """A table's location and the spelling of its columns are certain only after the write."""
        if not self.table or self.method == "insertInto" or event.action is Action.READ:
            return event
        return commands.retargeted(event, catalogs.of(self.spark).table(self.table))

    def is_skipped(self) -> bool:
        """Whether mode `ignore` is about to find its target there, and write nothing."""
        if str(self.settings.get("mode")).lower() != "ignore" or self.method == "insertInto":
            return False
        if self.table:
            return catalogs.of(self.spark).has_table(self.table)
        if path := self.settings.get("path"):
            return catalogs.of(self.spark).exists(str(path))
        return self.settings.get("format") == "jdbc" and self._can_be_read()

    def _can_be_read(self) -> bool:
        options = self.settings | self.settings.get("properties", {})
        given = {key: value for key, value in options.items() if isinstance(value, str)}
        try:
            return bool(self.spark.read.load(**given).columns)
        except Exception:  # As Spark itself decides it: by any failure to read the schema.
            return False


def write(call: Invocation) -> Generator[None, None, None]:
    df = calls.dataframe_behind(call.owner)
    if not (active_run() or calls.frame_of(df)) or not (named := call.named()):
        return
    method, settings = call.operation.rpartition(".")[2], dict(call.owner.__dict__.get(SETTINGS, {}))
    settings |= {key.lower(): str(value) for key, value in named.pop("options", {}).items()}
    settings |= {key: value for key, value in named.items() if value is not None and key != "self"}
    if call.operation.startswith("writeTo"):
        settings["writeTo"] = call.owner.__dict__[calls.TABLE]
        settings["condition"] = repr(named.get("condition"))
    elif method == "jdbc":
        settings |= {key.lower(): str(value) for key, value in settings.get("properties", {}).items()}
        settings |= {"format": "jdbc", "dbtable": settings["table"]}
    elif method not in (*_TO_TABLE, "save", "start"):
        settings["format"] = method
    shown = [
        settings[key] for key in ("path", "name", "tableName", "writeTo", "mode") if key in settings
    ]
    job = Write(calls.adopted(df), call.user_call(tuple(shown)), df.sparkSession, method, settings)
    if _BATCH in call.owner.__dict__:
        call.owner.__dict__[_BATCH].follow(job.frame)
        return
    if job.is_skipped():
        return
    job.frame.before_running()
    recording = Recording(job.call, calls.current_run(), job.spark, job.changes)
    yield
    if call.error:
        recording.failed(call.error)
        return
    recording.succeeded(job.settled)
    if settings.get("format") == "memory":
        table = job.spark.table(name := call.result.name)
        views.define(job.spark, name, calls.attach(table, job.call, (job.frame,), frames.same_columns))


class BatchFunction:
    """The user's `foreachBatch` function. Spark's frame for it is cut off from the stream's plan."""

    def __init__(self, function: Callable[[Any, int], None], call: UserCall) -> None:
        self.function, self.call = function, call
        self.stream: Frame | None = None
        self.run: Run | None = None

    def follow(self, stream: Frame) -> None:
        self.stream, self.run = stream, replace(calls.current_run(), streaming=True, recorded=set())

    def __call__(self, batch: Any, id: int) -> None:
        token = local_run.set(self.run)
        try:
            with worker.guarded("follow a stream into its batch"):
                if self.stream:
                    call = replace(self.call, writes={})
                    calls.attach(batch, call, (self.stream,), frames.same_columns)
            return self.function(batch, id)
        finally:
            local_run.reset(token)


def for_each_batch(call: Invocation) -> Generator[None, None, None]:
    named, df = call.named(), calls.dataframe_behind(call.owner)
    if catalogs.is_remote(df):  # The function is sent to the server, where we are not.
        call.owner.__dict__.setdefault(SETTINGS, {})["format"] = "foreach"
    elif "func" in named and (active_run() or calls.frame_of(df)):
        function = call.owner.__dict__[_BATCH] = BatchFunction(named["func"], call.user_call(()))
        call.args, call.kwargs = (function,), {}
    yield
