"""Hooks for the ways by which values get into a plan, or out of one, other than as rows of a frame."""

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Generator
from typing import Any

from spark_lineage import urls
from spark_lineage.capture import calls, driver, given, hops, provenance, sources, worker
from spark_lineage.capture.calls import Invocation
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.recording import Recording
from spark_lineage.model import Action, Column, Files, Subtype
from spark_lineage.plan import events
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import TABLE_FUNCTIONS, Evaluation
from spark_lineage.plan.tree import Node
from spark_lineage.plan.values import Relation, combine, merge
from spark_lineage.run import Run, active_run

MAX_FUNCTIONS = 100
"""How many functions of one name a run records. A loop may make one for each of its values."""

_KEEPS_VALUES = re.compile(r"Indexer|CountVectorizer|Word2Vec|Imputer|Encoder|Formula|FPGrowth|ALS")


def before(action: Callable[..., None], what: str) -> Callable[[Any], Any]:
    """A wrapper that lets `action` see the run and the arguments. The calls inside stay tracked."""

    def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if calls.is_awake() and (run := active_run()):
                with worker.guarded(what):
                    action(run, *args, *kwargs.values())
            return function(*args, **kwargs)

        return wrapper

    return wrap


def follow_data(frame: Frame, data: Any) -> None:
    """For `createDataFrame`: each column may also come from rows that the run has taken before."""
    kept = driver.if_used(active_run())
    if not kept:
        return
    samples = provenance.by_column(data)

    def with_taken(frame: Frame, known: Relation) -> Relation:
        scope, own = combine([known], dict(known.values)), [parent.call for parent in frame.parents]
        every = [value for sample in samples.values() for value in sample]
        by_position = samples.values() if len(samples) == len(frame.output) else itertools.repeat(every)
        for column, sample in zip(frame.output, by_position, strict=False):
            scope.values[column.id] = merge(
                [scope[column.id], kept.sampled(sample, frame.call, scope, own)]
            )
        return scope

    frame.amend = with_taken


def note_udf(run: Run, udf: Any, *_: Any) -> None:
    note_function(run, udf._name, udf.func)


def note_registered(run: Run, registry: Any, name: Any = "", function: Any = None, *_: Any) -> None:
    note_function(run, str(name), getattr(function, "func", function))


def note_table_function(run: Run, given: Any, *others: Any) -> None:
    """For a call of one, and for `udtf.register`."""
    for one in (given, *others):
        if inspect.isclass(function := getattr(one, "func", None)):
            note_function(run, TABLE_FUNCTIONS, function)


def note_function(run: Run, name: str, function: Any) -> None:
    """Functions of one name, such as lambdas, are not told apart."""
    found, known = given.Function.of(function), run.functions.setdefault(name, {})
    if len(known) < MAX_FUNCTIONS:
        known[found] = None
    if kept := driver.if_used(run):
        kept.capture(name, [value for sample in found.captured for value in sample])


def note_fit(run: Run, estimator: Any, df: Any = None, *_: Any) -> None:
    """`fit` and `evaluate` use the columns that their parameters name. A Pipeline's stages do so."""
    settings = {param.name: value for param, value in estimator.extractParamMap().items()}
    given = [value for key, value in settings.items() if re.fullmatch(r"(?!output)\w*Cols?", key)]
    names = {
        str(name).lower() for value in given for name in (value if isinstance(value, list) else [value])
    }
    if not calls.is_dataframe(df) or not (names or "formula" in settings):
        return
    frame, call = calls.adopted(df), calls.user_call("fit")
    call.operation = f"{type(estimator).__name__}.{'fit' if hasattr(estimator, 'fit') else 'evaluate'}"

    masking = not _KEEPS_VALUES.search(call.operation)
    kept = None if masking else hops.unseen(run, call)

    def changes() -> list[Change]:
        (change,) = hops.taken(frame, call, kept, () if "formula" in settings else names)
        change.columns = [(n, v.used(Subtype.AGGREGATION, masking=masking)) for n, v in change.columns]
        return [change]

    frame.before_running()
    Recording(call, run, df.sparkSession, changes).succeeded(wait=False)


def take_metrics(call: Invocation) -> Generator[None, None, None]:
    """`Observation.get`. Its metrics count as one column."""
    frame, spark = vars(call.owner).get(calls.FRAME) or (None, None)
    if not frame or not (run := active_run()):
        return
    user_call = call.user_call(())
    user_call.parents, kept = [frame.call], driver.of(run).take(user_call)

    def changes() -> list[Change]:
        relation = frame.resolve()
        target = events.in_memory(user_call, (Column("metrics"),), "observe")
        change = Change(
            Action.READ, target, None, relation, [("metrics", merge(list(relation.keys)[-1:]))]
        )
        kept.add(change, frame.call)
        return [change]

    yield
    if not call.error:
        kept.see({"metrics": provenance.sample(list(call.result.values()))})
        Recording(user_call, run, spark, changes).succeeded(wait=False)


def read_as_rdd(call: Invocation) -> Generator[None, None, None]:
    """`sc.textFile` and its like: a frame that is made from the RDD comes from these files."""
    yield
    named = call.named()
    paths = named.get("name", named.get("path"))
    if call.error or not active_run() or not isinstance(paths, str):
        return
    frame = Frame(call.user_call((paths,)), None)
    frame.columns = (Column("value", "string"),)
    default = functools.cache(lambda: call.owner._jsc.hadoopConfiguration().get("fs.defaultFS"))
    whole = (urls.on_file_system(path, default) for path in re.split(r",(?![^{]*})", paths))
    found = sources.matched(whole, Files("text"))
    reads = [Node("Read", output=frame.output, dataset=d._replace(columns=frame.columns)) for d in found]
    frame.relation = Evaluation(frame.call).run(Node("Union", reads, output=frame.output))
    frame.call.named.clear()
    hops.leave_as_rdd(call.result, frame)
