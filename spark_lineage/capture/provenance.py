"""Where a literal came from: the job's code, a parameter, or rows that it took to the driver."""

import functools
import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from spark_lineage.capture import job_code, source, worker
from spark_lineage.capture.sites import UserSite
from spark_lineage.masking.policy import Literal, Provenance, Use
from spark_lineage.plan.values import UserCall, serial
from spark_lineage.run import Run, active_run

MAX_VALUES = 2000
"""How many values of one result are remembered. Of a larger one, any value is taken to be a part."""
MAX_REMEMBERED = 100_000
_SPARKS_OWN = (0, 1, "true", "false")  # defaults, which nobody has to type


@dataclass
class Taken:
    """What has reached the driver, and when: times are those of `UserCall.serial`."""

    values: dict[int, int] = field(default_factory=dict)  # by hash, so that no data is kept
    rows: float = math.inf
    unlisted: float = math.inf  # rows whose values are not all in `values`

    def add(self, hashes: set[int], is_rows: bool, is_whole: bool) -> None:
        now, has_room = serial(), len(self.values) < MAX_REMEMBERED
        self.values.update(dict.fromkeys(hashes.difference(self.values) if has_room else (), now))
        self.rows = min(self.rows, now if is_rows else math.inf)
        self.unlisted = min(self.unlisted, math.inf if is_whole and has_room else now)

    def has(self, literal: Literal, call: UserCall) -> bool:
        return self.values.get(hash(literal.value), math.inf) < call.serial


_in_process = Taken()
_in_run: "WeakKeyDictionary[Run, Taken]" = WeakKeyDictionary()


def noting_values(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `collect` and its like. It works while nothing is tracked too: a session may open later."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if result is not None and not worker.inside.get():
            with worker.guarded("note the values that reached the driver"):
                _note(result, is_rows=function.__name__ not in ("count", "isEmpty"))
        return result

    return wrapper


def _note(result: Any, is_rows: bool) -> None:
    values = list(itertools.islice(_values([result]), MAX_VALUES + 1))
    is_whole = len(values) <= MAX_VALUES and ... not in values
    hashes = {hash(source.as_literal(value).value) for value in values}
    run = active_run()
    for taken in (_in_process, *([_in_run.setdefault(run, Taken())] if run else [])):
        taken.add(hashes, is_rows, is_whole)


def _values(items: Iterable[Any]) -> Iterator[Any]:
    """Each scalar, and `...` for rows that cannot be looked at: those of an iterator or an RDD."""
    for item in items:
        if isinstance(item, list | tuple):
            yield from _values(item)
        elif isinstance(item, dict):
            yield from _values(item.items())
        elif hasattr(item, "itertuples"):
            yield from _values(item.itertuples(index=False))
        elif hasattr(item, "to_pylist"):
            yield from _values(row.values() for row in item.slice(0, MAX_VALUES + 1).to_pylist())
        elif hasattr(item, "tolist"):
            yield from _values([item.tolist()])
        elif item is not None:
            yield ... if hasattr(item, "__next__") or hasattr(item, "mapPartitions") else item


def of(run: Run, literal: Literal, call: UserCall) -> Provenance:
    taken, site = _in_run.get(run) or Taken(), call.site if isinstance(call.site, UserSite) else None
    if site and (typed := site.constants.get(literal.value)):
        return typed
    if taken.has(literal, call):
        return Provenance.DATA
    was_taken = _in_process.has(literal, call)
    may_be_computed = min(taken.rows, _in_process.unlisted) < call.serial
    is_small = literal.type == "boolean" or (isinstance(literal.value, float) and literal.value < 1000)
    if is_small and (literal.value in _SPARKS_OWN or not (was_taken or may_be_computed)):
        return Provenance.PARAMETER  # It is shown wherever it is from, which saves a search of the code.
    typed = _in_code(literal, site) if site else None
    # An earlier run has most likely taken a 2 or a comma as well, but a typed one is not that value.
    if was_taken and not (typed and (is_small or literal.use is Use.STRUCTURE)):
        return Provenance.DATA
    return typed or (Provenance.DATA if may_be_computed else Provenance.PARAMETER)


def _in_code(literal: Literal, site: UserSite) -> Provenance | None:
    if typed := site.source.constants.get(literal.value):
        return typed
    # Parsing every module of a large project would take seconds, so a search comes first.
    sought = max(_words(literal.text.removesuffix(".0")), key=len)
    for text in job_code.python_texts(site.module):
        if sought in _words(text) and (typed := source.parsed(text).constants.get(literal.value)):
            return typed
    if os.path.isfile(file := site.code.co_filename):
        for text in job_code.sql_files(job_code.project_of(os.path.abspath(file))).values():
            if sought in _words(text) and literal.value in _constants_of_file(text):
                return Provenance.TYPED
    return None


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(["", *re.findall(r"\w+", text.replace("_", ""))])


_constants_of_file = functools.lru_cache(maxsize=256)(source.constants_of_sql)
