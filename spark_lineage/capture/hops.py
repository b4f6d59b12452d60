"""Rows that leave Spark's plan, for the driver, an RDD or pandas, and may come back."""

import functools
import sys
import weakref
from collections.abc import Callable, Collection, Generator
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import calls, driver, frames, patching, provenance, rdd_sizes, unwritten
from spark_lineage.capture.calls import Invocation
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.recording import Recording
from spark_lineage.model import Action, Dataset, Found
from spark_lineage.plan import events
from spark_lineage.plan.events import Change
from spark_lineage.plan.values import UserCall
from spark_lineage.run import Run, active_run

_NUMBERS = (int, float, type(None))
_NO_COLUMNS = {"count", "isEmpty", "rdd.isEmpty", "rdd.getNumPartitions"}
_GIVES_NO_VALUES = {"show", "foreach", "foreachPartition", *_NO_COLUMNS - {"count"}}
_SEVERAL = {"_MergeOperation", "_OrderedMerge", "_AsOfMerge", "_CrossMergeOperation", "_Concatenator"}
_SEVERAL |= {"SimpleNamespace"}  # what pandas passes for an operation with several inputs

# By id(): a mark on the object itself would reach the user's pickles and files.
_came_from: dict[int, tuple[Frame, ...]] = {}


def is_rdd(value: Any) -> bool:
    return type(value).__module__ in ("pyspark.rdd", "pyspark.core.rdd")


def frames_behind(data: Any) -> tuple[Frame, ...]:
    return _came_from.get(id(data), ())


def _remember(data: Any, sources: tuple[Frame, ...]) -> None:
    if id(data) not in _came_from:
        weakref.finalize(data, _came_from.pop, id(data), None).atexit = False
    _came_from[id(data)] = tuple(dict.fromkeys((*frames_behind(data), *sources)))


def leave_as_rdd(rdd: Any, frame: Frame) -> Frame:
    frames.by_rdd[rdd.context.startTime, rdd.id()] = detached = frame.detached()
    if len(frames.by_rdd) > frames.MAX_HOPS:
        del frames.by_rdd[next(iter(frames.by_rdd))]
    return detached


def whole(frame: Frame, target: Dataset) -> Change:
    """As much of `frame` as `target` has columns, going to no stored dataset."""
    relation = frame.resolve()
    columns = [(column.name, relation[column.id]) for column in frame.output if target.columns]
    return Change(Action.READ, target, None, relation, columns)


def taken(
    frame: Frame, call: UserCall, kept: driver.Take | None = None, only: Collection[str] = ()
) -> list[Change]:
    """`kept` is told of it, if the job gets to see the rows. `only` has some lower-case columns."""
    call.parents = [frame.call]
    columns = () if call.operation in _NO_COLUMNS else frame.columns
    change = whole(frame, events.in_memory(call, columns, call.operation))
    if only:
        change.columns = [(name, value) for name, value in change.columns if name.lower() in only]
        change.target = change.target._replace(
            columns=tuple(c for c in columns if c.name.lower() in only)
        )
    if kept:
        kept.add(change, frame.call)
    return [change]


def unseen(run: Run, call: UserCall) -> driver.Take:
    """For rows that reach the driver by a way on which we cannot look at them."""
    kept = driver.of(run).take(call)
    kept.see(None)
    provenance.note_unseen(run)
    return kept


def take(call: Invocation) -> Generator[None, None, None]:
    """`collect`, `toPandas`, `rdd` and the like. A column that they take is not an unused one."""
    df, run = call.owner.__dict__.get("df", call.owner), active_run()
    frame = calls.adopted(df) if run else calls.frame_of(df)
    if not frame:
        return
    frame.before_running()
    user_call = call.user_call(())
    if user_call.operation == "rdd" and (question := rdd_sizes.asked()):
        user_call.operation = f"rdd.{question}"
    operation = user_call.operation if user_call.operation in _NO_COLUMNS else call.operation
    kept = driver.of(run).take(user_call) if run and operation not in _GIVES_NO_VALUES else None
    accumulators = getattr(sys.modules.get("pyspark.accumulators"), "_accumulatorRegistry", None)
    if run and accumulators and call.operation.startswith("foreach"):
        kept = unseen(run, user_call)
    provenance.listener.set(kept)
    changes = functools.partial(taken, frame, user_call, kept, _named_columns(call))
    recording = run and Recording(user_call, run, df.sparkSession, changes)
    yield
    if call.error:
        return
    if recording:
        found = _found(call.operation, call.result)
        recording.succeeded(lambda event: event._replace(value=found), wait=False)
        unwritten.analyzed(frame, df.sparkSession, df)  # In a loop, only the first is stored.
    if run:
        provenance.note_result(run, user_call)
    if is_rdd(call.result):
        _remember(call.result, (leave_as_rdd(call.result, frame),))
    elif call.operation in ("toPandas", "toArrow"):
        _remember(call.result, (frame.detached(),))
        if generic := sys.modules.get("pandas.core.generic"):
            patching.patch(generic.NDFrame, "__finalize__", _passing_on)
    frame.after_running()


def _found(operation: str, result: Any) -> str:
    if operation in _NO_COLUMNS:
        return Found.SOMETHING if bool(result) == (operation == "count") else Found.NOTHING
    if operation not in ("collect", "tail", "toPandas", "toArrow"):
        return ""
    is_zeros = (
        isinstance(result, list)
        and len(result) == 1
        and all(type(v) in _NUMBERS and not v for v in result[0])
    )
    return Found.ZEROS if is_zeros else Found.SOMETHING if len(result) else Found.NOTHING


def _named_columns(call: Invocation) -> set[str]:
    """Those that a statistic is of. A struct field stands for its column."""
    named = call.named() if call.operation in ("approxQuantile", "corr", "cov") else {}
    given = [named[key] for key in ("col", "col1", "col2") if key in named]
    names = [name for one in given for name in (one if isinstance(one, list | tuple) else [one])]
    return {part.lower() for name in names for part in (name, naming.split(name)[0])}


def _passing_on(finalize: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps the method by which pandas hands metadata from the inputs of an operation to its result."""

    @functools.wraps(finalize)
    def wrapper(self: Any, other: Any, *args: Any, **kwargs: Any) -> Any:
        if _came_from:
            held = vars(other) if type(other).__name__ in _SEVERAL else {}
            several = held.get("objs", held.get("input_objs", ()))
            inputs = [other, held.get("left"), held.get("right"), *several]
            if sources := tuple(frame for data in inputs for frame in frames_behind(data)):
                _remember(self, sources)
        return finalize(self, other, *args, **kwargs)

    return wrapper
