"""Hooks for `write`, `writeTo` and `writeStream`."""

import functools
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

from spark_lineage import connectors
from spark_lineage.capture import calls, catalogs, commits, frames, given, views, worker
from spark_lineage.capture.calls import SETTINGS, Invocation
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.recording import Recording
from spark_lineage.capture.writer_call import ON_SERVER, Settings, WriterCall
from spark_lineage.plan.values import UserCall
from spark_lineage.run import Run, active_run, local_run

_BATCH = "_spark_lineage_batch"


def noting_settings(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Python's readers and writers hand their settings to the JVM and keep none, so we do."""

    @functools.wraps(function)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = function(self, *args, **kwargs)
        values, settings = (*args, *kwargs.values()), _settings(self)
        if name == "options":
            settings.add_options(kwargs)
        elif name == "option":
            settings.add_options({kwargs.get("key", values[0]): kwargs.get("value", values[-1])})
        elif name == "load":  # so that `track_df` can still name the source
            path = kwargs.get("path", args[0] if args else None)
            named = settings.for_connector() | ({"path": path} if isinstance(path, str) else {})
            result.__dict__[SETTINGS] = connectors.naming_options(named)
        elif values:
            settings.add_layout(values if name.endswith("By") else ())
            settings.set(name, values if name == "partitionBy" and values[1:] else values[0])
        return result

    return wrapper


def _settings(reader_or_writer: Any) -> Settings:
    return reader_or_writer.__dict__.setdefault(SETTINGS, Settings())


def noting_frame(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `df.write` and its like, whose writers keep no table name, and on Connect no DataFrame."""

    @functools.wraps(function)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        writer = function(self, *args, **kwargs)
        writer.__dict__ |= {calls.DATAFRAME: self, calls.TABLE: args[0] if args else kwargs.get("table")}
        return writer

    return wrapper


@commits.timed
def write(call: Invocation) -> Generator[None, None, None]:
    df = calls.dataframe_behind(call.owner)
    if not (active_run() or calls.frame_of(df)) or not (named := call.named()):
        return
    frame = calls.adopted(df)
    if _BATCH in call.owner.__dict__:
        call.owner.__dict__[_BATCH].follow(frame)
        return
    table = call.owner.__dict__.get(calls.TABLE)
    write = WriterCall.of(df.sparkSession, call.operation, _settings(call.owner), named, table)
    if write.is_skipped():
        return
    if call.operation.startswith("writeStream"):  # It commits later, and many times.
        commits.span.set(None)
    frame.before_running()
    user_call = call.user_call(write.shown)
    user_call.given, user_call.columns = (
        given.options(write.settings.options | call.kwargs | {"mode": None}),
        write.layout,
    )
    changes = functools.partial(write.changes, frame, user_call)
    recording = Recording(user_call, calls.current_run(), write.spark, changes)
    yield
    if call.error:
        recording.failed(call.error)
        return
    recording.succeeded(write.settled)
    if write.settings.format == "memory":
        view = write.spark.table(name := call.result.name)
        views.define(write.spark, name, calls.attach(view, user_call, (frame,), frames.same_columns))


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
        _settings(call.owner).format = ON_SERVER
    elif "func" in named and (active_run() or calls.frame_of(df)):
        function = call.owner.__dict__[_BATCH] = BatchFunction(named["func"], call.user_call(()))
        call.args, call.kwargs = (function,), {}
    yield
