"""Hooks for the ways by which values get into a plan, or out of one, other than as rows of a frame."""

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

from spark_lineage import urls
from spark_lineage.capture import calls, checkout, driver, hops, provenance, sources, worker
from spark_lineage.capture.calls import Invocation
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.recording import Recording
from spark_lineage.model import Column, Files, Subtype
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.tree import Node
from spark_lineage.plan.values import Relation, combine, merge
from spark_lineage.run import Run, active_run
from spark_lineage.walk import bottom_up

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


def note_function(run: Run, name: str, function: Any) -> None:
    if kept := driver.if_used(run):
        kept.capture(name, provenance.sample(list(_captured(function))))


def _captured(function: Any) -> Iterator[Any]:
    """What the job's function, and those of the job's that it calls, have got from around them."""
    objects: dict[int, Any] = {id(function): function}

    def inside(key: int) -> list[int]:
        one = objects[key]
        if isinstance(one, functools.partial):
            parts = [one.func, *one.args, *one.keywords.values()]
        elif inspect.isfunction(one) and not checkout.is_installed(one.__code__.co_filename):
            codes = bottom_up([one.__code__], lambda code: filter(inspect.iscode, code.co_consts))
            parts = [one.__globals__.get(name) for code in codes for name in code.co_names]
            parts += [*(one.__defaults__ or ()), *(one.__kwdefaults__ or {}).values()]
            with suppress(ValueError):  # a variable that is not yet set
                parts += (cell.cell_contents for cell in one.__closure__ or ())
        else:
            parts = [one.__wrapped__] if inspect.isfunction(one) and hasattr(one, "__wrapped__") else []
        objects.update((id(part), part) for part in parts)
        return list(map(id, parts))

    for one in (objects[key] for key in bottom_up([id(function)], inside)):
        is_code = inspect.isroutine(one) or inspect.ismodule(one) or inspect.isclass(one)
        if not is_code and type(one).__module__ not in (
            "functools",
            "logging",
            "re",
            "pyspark.sql.types",
        ):
            yield one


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

    def changes() -> list[Change]:
        (change,) = hops.taken(frame, call)
        masking = not _KEEPS_VALUES.search(call.operation)
        used = [(n, v) for n, v in change.columns if n.lower() in names or "formula" in settings]
        change.columns = [
            (name, value.used(Subtype.AGGREGATION, masking=masking)) for name, value in used
        ]
        columns = tuple(column for column in change.target.columns if column.name in dict(used))
        change.target = change.target._replace(columns=columns)
        return [change]

    frame.before_running()
    Recording(call, run, df.sparkSession, changes).succeeded(wait=False)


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
