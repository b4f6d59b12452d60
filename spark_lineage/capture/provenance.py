"""Where a literal came from: the job's code, a parameter, or rows that it took to the driver."""

import ast
import functools
import itertools
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from spark_lineage.capture import arithmetic, job_code, worker
from spark_lineage.capture.sites import UserSite
from spark_lineage.constants import Typed, as_literal
from spark_lineage.masking.policy import Literal, Provenance, Use
from spark_lineage.plan.values import Read, UserCall, serial
from spark_lineage.run import Run, active_run

MAX_VALUES = 2000
"""How many values of one result are remembered. Of a larger one, any value is taken to be a part."""
MAX_REMEMBERED = 100_000
_SCALARS = (str, int, float, bytes, bytearray, Decimal, date, time, timedelta)
_SPARKS_OWN = (0, 1, "true", "false")  # defaults, which nobody has to type


Sample = Sequence[Literal | None]
"""Some values of the driver's. None stands for any that were not looked at."""


class Taker(Protocol):
    """A line of the job that takes rows to the driver."""

    reads: dict[int, Read]

    def see(self, columns: dict[str, Sample] | None) -> None:
        """Is told the values of each column of a result, if they can all be listed."""


@dataclass
class Taken:
    """What has reached the driver, and when: times are those of `UserCall.serial`."""

    values: dict[int, int] = field(default_factory=dict)  # by hash, so that no data is kept
    rows: float = math.inf
    unlisted: float = math.inf  # rows whose values are not all in `values`
    count: float = math.inf  # one that the job may go on to compute with
    variables: dict[str, bool] = field(default_factory=dict)  # see `arithmetic.variables`
    # What each line took, as a path would have it: by the hash of its text in lower case.
    texts: dict[Taker | None, dict[int, int]] = field(default_factory=dict)

    def add_texts(self, hashes: set[int], taker: Taker | None) -> None:
        if len(known := self.texts.setdefault(taker, {})) < MAX_REMEMBERED:
            known.update(dict.fromkeys(hashes.difference(known), serial()))

    def add(self, hashes: set[int], is_rows: bool, is_whole: bool) -> None:
        now, has_room = serial(), len(self.values) < MAX_REMEMBERED
        self.values.update(dict.fromkeys(hashes.difference(self.values) if has_room else (), now))
        self.rows = min(self.rows, now if is_rows else math.inf)
        self.unlisted = min(self.unlisted, math.inf if is_whole and has_room else now)

    def has(self, literal: Literal, call: UserCall) -> bool:
        return self.values.get(hash(literal.value), math.inf) < call.serial


_in_process = Taken()
_in_run: "WeakKeyDictionary[Run, Taken]" = WeakKeyDictionary()

listener: ContextVar[Taker | None] = ContextVar("spark_lineage.take", default=None)
"""That of the result which is on its way."""


def noting_values(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `collect` and its like. It works while nothing is tracked too: a session may open later."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if worker.inside.get():
            return function(*args, **kwargs)
        listener.set(None)
        result = function(*args, **kwargs)
        if result is not None:
            with worker.guarded("note the values that reached the driver"):
                _note(result, is_rows=function.__name__ not in ("count", "isEmpty"))
        return result

    return wrapper


def _note(result: Any, is_rows: bool) -> None:
    columns = by_column(result)
    values = [value for sample in columns.values() for value in sample]
    run, taker = active_run(), listener.get()
    texts = _texts(result, values) if is_rows else set()
    for taken in (_in_process, *([_in_run.setdefault(run, Taken())] if run else [])):
        taken.add(hashes(values), is_rows, None not in values)
        taken.add_texts(texts, None if taken is _in_process else taker)
    if taker:
        taker.see(None if None in values or (is_rows and not {"", "0"}.isdisjoint(columns)) else columns)
        listener.set(None)


def _texts(result: Any, listed: Sample) -> set[int]:
    """A loop may write a file for each row, so far more of them are looked at than `listed` has."""
    found = {hash(literal.text.lower()) for literal in listed if literal}
    values: Iterable[Any] = ()
    if None in listed and hasattr(result, "itertuples"):
        columns = [column for _, column in result.items() if column.dtype.kind in "Oiu"]
        values = (v for one in columns for v in one.head(MAX_REMEMBERED // len(columns)).tolist())
    elif None in listed and isinstance(result, list) and isinstance(result[0], list | tuple):
        values = itertools.islice(itertools.chain.from_iterable(result), MAX_REMEMBERED)
    return found | {hash(str(value).lower()) for value in values if type(value) in (str, int)}


def has_rows_before(call: UserCall, run: Run | None = None) -> bool:
    """Whether any had reached the driver, in a run or at all."""
    every = [_in_run.get(run) or Taken()] if run else [_in_process, *list(_in_run.values())]
    return any(taken.rows < call.serial for taken in every)


def takers_of(run: Run, texts: Iterable[str], call: UserCall) -> list[Taker | None]:
    """The lines that had taken one of these lower-case texts. None stands for any in the process."""
    hashes, lines = list(map(hash, texts)), (_in_run.get(run) or Taken()).texts | _in_process.texts
    return [
        taker
        for taker, had in lines.items()
        if any(had.get(one, math.inf) < call.serial for one in hashes)
    ]


def first_taker(run: Run) -> Taker | None:
    return next(filter(None, list((_in_run.get(run) or Taken()).texts)), None)


def note_unseen(run: Run) -> None:
    """Values of the data have reached the driver by a way on which we cannot look at them."""
    _in_run.setdefault(run, Taken()).add(set(), is_rows=True, is_whole=False)


def note_result(run: Run, call: UserCall) -> None:
    """Most counts are only tested or logged. No number that comes later is made of those."""
    site = call.site if isinstance(call.site, UserSite) else None
    if site and isinstance(site.node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return):
        taken = _in_run.setdefault(run, Taken())
        taken.variables |= arithmetic.variables(site)
        taken.count = min(taken.count, call.serial if call.operation == "count" else math.inf)


def by_column(data: Any) -> dict[str, Sample]:
    """Of rows, a pandas frame or an Arrow table. What has no columns is under the name ""."""
    if hasattr(data, "to_pydict") and hasattr(data, "slice"):
        columns: list[tuple[Any, Any]] = list(data.slice(0, MAX_VALUES + 1).to_pydict().items())
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        columns = list(data.iloc[: MAX_VALUES // max(len(data.columns), 1) + 2].items())
    elif isinstance(data, list) and data and hasattr(data[0], "__fields__"):
        rows = data[: MAX_VALUES // max(len(data[0]), 1) + 2]
        columns = list(zip(data[0].__fields__, zip(*rows, strict=False), strict=False))
    elif isinstance(data, list) and data and type(data[0]) in (tuple, list):
        rows = data[: MAX_VALUES // max(len(data[0]), 1) + 2]
        columns = list(enumerate(zip(*rows, strict=False)))
    else:
        return {"": sample(data)} if not isinstance(data, list) or data else {}
    found: dict[str, Sample] = {}
    for name, values in columns:
        found[str(name)] = [*found.get(str(name), ()), *sample(values, MAX_VALUES // len(columns) + 1)]
    return found


def sample(data: Any, most: int = MAX_VALUES) -> Sample:
    values = list(itertools.islice(_values([data]), most + 1))
    return [None if value is ... else as_literal(value) for value in values[:most]] + [None] * (
        len(values) > most
    )


def hashes(sample: Iterable[Literal | None]) -> set[int]:
    return {hash(literal.value) for literal in sample if literal}


def _values(items: Iterable[Any]) -> Iterator[Any]:
    """Each scalar, and `...` for what cannot be looked into, such as an iterator or an RDD."""
    for item in items:
        if isinstance(item, _SCALARS):
            yield item
        elif isinstance(item, list | tuple | set | frozenset):
            yield from _values(item)
        elif isinstance(item, dict):
            yield from _values(item.items())
        elif hasattr(item, "dtype") and hasattr(item, "tolist"):  # of NumPy or pandas
            yield from _values([(item[: MAX_VALUES + 1] if item.shape else item).tolist()])
        elif item is not None:
            yield ...


def was_taken(run: Run, literal: Literal, call: UserCall) -> bool:
    return run in _in_run and _in_run[run].has(literal, call)


def of(run: Run, literal: Literal, call: UserCall) -> Provenance:
    taken, site = _in_run.get(run) or Taken(), call.site if isinstance(call.site, UserSite) else None
    is_computed = (
        site and literal.type == "number" and arithmetic.may_give(site, literal.value, taken.variables)
    )
    if site and not is_computed and (spelled := site.typed(literal)):
        return _typed(spelled)
    found, origin = job_code.of(run).find(literal, call), job_code.of(run).origin(call)
    places = [typed for one, typed in found if not one.is_configuration]
    in_sql = [typed for one, typed in found if origin and origin.has(one, typed.line)]
    # The 2 of `df = df.limit(2)` goes by the name `df`, but is not what that variable holds.
    results = {*taken.variables, *(arithmetic.assigned(site) if site and is_computed else ())}
    named = (typed for typed in places if typed.name not in results)
    if meant := in_sql or [typed for typed in named if site and site.refers_to(typed)]:
        return _typed(meant)
    configured = [typed for one, typed in found if one.is_configuration]
    if site and any(map(site.refers_to, configured)):
        return _configured(configured)
    if taken.has(literal, call):
        return Provenance.DATA
    if is_computed:
        return Provenance.COMPUTED
    # An earlier run has most likely taken a 2 or a comma as well, but a typed one is not that value.
    is_small = literal.type == "boolean" or (isinstance(literal.value, float) and literal.value < 1000)
    if literal.value in _SPARKS_OWN or (places and (is_small or literal.use is Use.STRUCTURE)):
        return _typed(places) if places else Provenance.PARAMETER
    if _in_process.has(literal, call):
        return Provenance.DATA
    if places or configured:
        return _typed(places) if places else _configured(configured)
    counted = taken.count if literal.type == "number" else math.inf
    if min(taken.rows, counted, _in_process.unlisted) > call.serial or _is_parameter(literal):
        return Provenance.PARAMETER
    return Provenance.DATA if _in_process.unlisted < call.serial else Provenance.COMPUTED


def _is_parameter(literal: Literal) -> bool:
    """Whether it is on the command line or in the environment. Spark counts windows in microseconds."""
    if isinstance(literal.value, float) and not literal.value % 1e6:
        return True
    return literal.text in _parameters(*sys.argv) or literal.text in _environment()


@functools.lru_cache(maxsize=8)
def _parameters(*arguments: str) -> set[str]:
    return {argument.rpartition("=")[2] for argument in arguments}


@functools.cache
def _environment() -> set[str]:
    return set(os.environ.values())


def _configured(places: list[Typed]) -> Provenance:
    return Provenance.SECRET if _typed(places) is Provenance.SECRET else Provenance.CONFIGURED


def _typed(places: list[Typed]) -> Provenance:
    return Provenance.SECRET if any(typed.is_secret for typed in places) else Provenance.TYPED
