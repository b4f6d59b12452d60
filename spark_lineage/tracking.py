"""Saying what to track, and asking about a tracked frame."""

import functools
import importlib
import inspect
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from spark_lineage import airflow, job_names
from spark_lineage.capture import (
    assembly,
    calls,
    declared,
    delivery,
    hops,
    patches,
    recording,
    run_marks,
    sites,
    unwritten,
    worker,
)
from spark_lineage.capture.frames import Frame
from spark_lineage.masking.policy import Keep
from spark_lineage.model import Event
from spark_lineage.plan import events
from spark_lineage.plan.events import Change
from spark_lineage.run import (
    Run,
    active_run,
    default_keep,
    default_store,
    local_run,
    open_runs,
    process_run,
)
from spark_lineage.store.base import LineageStore

if TYPE_CHECKING:
    from spark_lineage.output.frame import Lineage

DataFrame = TypeVar("DataFrame")
Function = TypeVar("Function", bound=Callable[..., Any])


def track_df(df: DataFrame, name: str | None = None) -> DataFrame:
    """Track `df` and all that is made from it, with no session. Returns `df`.

    Args:
        df: A PySpark DataFrame.
        name: Its label in reports. The store keeps the real name of a table or path.

    Example:
        >>> orders = spl.track_df(spark.createDataFrame([(2, 3)], "price int, qty int"), "orders")
        >>> total = spl.lineage(orders.selectExpr("price * qty AS total"))["total"]
        >>> [source.column for source in total.sources]
        ['price', 'qty']
    """
    _check_dataframe(df, "track_df")
    if patches.is_installed():
        calls.wake()
        with worker.guarded("track a DataFrame"):
            call = calls.adopted(df, "track_df").call
            call.label = call.label if name is None else str(name)
    return df


def tracked_task(function: Function) -> Function:
    """Track each DataFrame passed to `function` that is not tracked yet, under its parameter's name.

    Args:
        function: It may take DataFrames directly, or in a list, tuple or dict.

    Example:
        >>> @spl.tracked_task
        ... def totals(orders):
        ...     return orders.selectExpr("price * qty AS total")
        >>> sales = totals(spark.createDataFrame([(2, 3)], "price int, qty int"))
        >>> [source.column for source in spl.lineage(sales)["total"].sources]
        ['price', 'qty']
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with worker.guarded("track a function's arguments"):
            for name, df in _dataframes(signature, args, kwargs):
                frame = calls.frame_of(df)
                if not frame or not (frame.call.label or frame.parents):
                    track_df(df, name)
        return function(*args, **kwargs)

    return wrapper  # type: ignore[return-value]


def _dataframes(signature: inspect.Signature, args: Any, kwargs: Any) -> Iterator[tuple[str, Any]]:
    try:
        arguments = signature.bind(*args, **kwargs).arguments
    except TypeError:  # The call itself will raise it.
        return
    for name, value in arguments.items():
        named: Iterable[tuple[Any, Any]] = [(name, value)]
        if isinstance(value, dict):
            named = value.items()
        elif isinstance(value, list | tuple):
            named = ((f"{name}[{at}]", item) for at, item in enumerate(value))
        yield from ((str(label), df) for label, df in named if calls.is_dataframe(df))


@contextmanager
def session(
    run_id: str | None = None,
    store: LineageStore | str | os.PathLike[str] | None = None,
    *,
    job: str | None = None,
    keep_literals: bool | Literal["code", "all"] | None = None,
    openlineage: Any = None,
    _ambient: bool = False,
) -> Iterator[str]:
    """Track every DataFrame in the block, and record its writes in `store`. Yields the run id.

    Args:
        run_id: Any string. Jobs that share one share a report. By default, Airflow's or a new UUID.
        store: A store, or its folder or URL. By default, that of the enclosing session, else
            SPARK_LINEAGE_STORE, else one in memory.
        job: By default, the name of the Airflow task, notebook, module or script.
        keep_literals: "code" shows the literals that are typed in the job's code, except keys and
            salts. "all" or True shows every literal. By default, strings and long numbers are masked.
        openlineage: A collector's URL, a client or a function, to send each write to. True takes the
            URL from OPENLINEAGE_URL.

    Example:
        >>> with spl.session("monday", store="lineage", job="sell") as run_id:
        ...     sales = spark.range(3).selectExpr("id * 2 AS twice")
        ...     print(run_id, spl.lineage(sales)["twice"].origin)
        monday columns
    """
    outer = around if (around := active_run()) and around.ambient else None
    task_run, task_job = (outer.id, outer.job) if outer else airflow.task_identity()
    run_id = (task_run or str(uuid.uuid4())) if run_id is None else str(run_id)
    keep = (
        Keep.of(keep_literals) if keep_literals is not None else outer.keep if outer else default_keep()
    )
    if not patches.is_installed():
        yield run_id
        return
    run = Run(run_id, job or task_job or job_names.current(), _store(store), keep, ambient=_ambient)
    run.is_named = bool(job) or (outer.is_named if outer else bool(task_job))
    emitters = []
    if openlineage:
        from spark_lineage.output.openlineage import Emitter

        emitters.append(Emitter(openlineage))
    run.observers += emitters or (outer.observers if outer else [])
    calls.wake()
    before = local_run.get()
    local_run.set(run)
    open_runs.append(run)
    error = None
    try:
        yield run.id
    except BaseException as raised:
        error = raised
        raise
    finally:
        open_runs.remove(run)
        local_run.set(before)
        try:
            with worker.guarded("read the frames that were not written"):
                if run_marks.is_failure(error or run.exit):
                    unwritten.forget(run)
                else:
                    unwritten.finish(run)
            recording.finish(run)
            with worker.guarded("record the end of a job"):
                run_marks.end(run, error)
        finally:
            error = None  # Its traceback holds this frame.
            for emitter in emitters:
                emitter.close()


def _store(store: Any) -> LineageStore:
    if isinstance(store, str | os.PathLike):
        from spark_lineage.store.file import FileStore

        return FileStore(store)
    if store is not None and not isinstance(store, LineageStore):
        raise TypeError(f"store must be a LineageStore, a path or a URL, not {type(store).__name__}")
    return default_store() if store is None else store


def declare(
    df: DataFrame, columns: Mapping[str, str | Iterable[str]], source: str | None = None
) -> DataFrame:
    """State the inputs of columns that an opaque step made, or that came from outside. Returns `df`.

    Args:
        df: The result of a step such as `mapInPandas`, or of `createDataFrame`.
        columns: For a column of `df`, the columns that it is computed from. Others stay as they were.
        source: The table, path or URL that has those columns. By default, they are the step's inputs.

    Example:
        >>> fetched = spark.createDataFrame([(1.1,)], "rate double")
        >>> rates = spl.declare(fetched, {"rate": "mid"}, source="fx.quotes")
        >>> [source.column for source in spl.lineage(rates)["rate"].sources]
        ['mid']
    """
    track_df(df)
    if patches.is_installed():
        listed = {name: [of] if isinstance(of, str) else list(of) for name, of in columns.items()}
        declared.attach(df, listed, source)
    return df


def lineage(df: Any) -> "Lineage":
    """Where each column of `df` comes from: its `sources`, `steps` and `origin`.

    Args:
        df: A tracked DataFrame. It need not be written.

    Example:
        >>> orders = spl.track_df(spark.createDataFrame([(2, 3)], "price int, qty int"))
        >>> total = spl.lineage(orders.selectExpr("price * qty AS total"))["total"]
        >>> [step.expression for step in total.steps]
        ['price * qty']
    """
    from spark_lineage.output.frame import Lineage

    frame = _tracked(df, "lineage")
    run = _run_of(frame)
    return Lineage(_unwritten(df, frame, run), delivery.readable(run))


def save_report(df: Any, path: str | os.PathLike[str], name: str | None = None) -> tuple[Path, ...]:
    """Write the report of a frame as `path`.html and `path`.json, and return the two paths.

    Args:
        df: A tracked DataFrame.
        path: Its folder is made if it is missing.
        name: The report's title.

    Example:
        >>> [path.name for path in spl.save_report(spl.track_df(spark.range(3)), "out/report")]
        ['report.html', 'report.json']
    """
    importlib.invalidate_caches()  # `spark.stop()` deletes its copy of a zip given with --py-files.
    from spark_lineage.output.report import frame_report

    if patches.is_disabled():
        return ()
    frame = _tracked(df, "save_report")
    run = _run_of(frame)
    event = _unwritten(df, frame, run)
    written = any(other.id == run.id for _, other in frame.call.writes.values())
    report = frame_report(event, written, delivery.readable(run), run.id, active_run() is not None, name)
    return report.save(path)


def describe(df: Any) -> list[Event]:
    """The writes of `df` and of what was made from it or, if there are none, `df` itself as an event."""
    frame = _tracked(df, "An OpenLineage event")
    itself = _unwritten(df, frame, _run_of(frame))
    return [event for event, _ in frame.call.writes.values()] or [itself]


def _check_dataframe(df: Any, function: str) -> None:
    if not calls.is_dataframe(df):
        kind = f"{type(df).__module__.partition('.')[0]}.{type(df).__name__}"
        raise TypeError(f"{function} needs a PySpark DataFrame, not {kind.removeprefix('builtins.')}")


def _tracked(df: Any, function: str) -> Frame:
    _check_dataframe(df, function)
    if not patches.is_installed():
        raise ValueError(
            f"{function} needs tracking, which SPARK_LINEAGE_DISABLED or uninstall() turned off"
        )
    frame = calls.adopted(df) if active_run() else calls.frame_of(df)
    if frame is None:
        raise ValueError(
            "This DataFrame is not tracked. Pass its sources to spl.track_df(df, name) before "
            "transforming them, or make it inside `with spl.session():`."
        )
    return frame


def _run_of(frame: Frame) -> Run:
    """After a session has ended, its frames still report on it."""
    written_in = [run for _, run in frame.call.writes.values()]
    return active_run() or next(reversed(written_in), None) or frame.run or process_run()


def _unwritten(df: Any, frame: Frame, run: Run) -> Event:
    call, site = frame.call, sites.here()[0]

    def build() -> Event:
        frame.before_question()
        label = call.label or site.argument(call.site.variable() if call.site else None)
        change: Change = hops.whole(frame, events.in_memory(call, frame.columns, label))
        return assembly.event(change, call, run, recording.engine(df.sparkSession))

    return worker.submit(build).result()
