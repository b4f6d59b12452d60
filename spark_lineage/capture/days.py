"""Where a job gets the days and partitions that it reads and writes. See `Event.days`."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator

from spark_lineage import dates
from spark_lineage.model import COMPUTED, PASSED, Event
from spark_lineage.plan.values import UserCall

_PARTITION_VALUE = re.compile(r"/\w+=([^/`'\"*]+)")
_NO_SEPARATORS = str.maketrans("", "", "-_/.")
_ARITHMETIC = ("timedelta", "relativedelta", "dateoffset", "monthrange", "pendulum", "arrow", "ds_add")


def of(
    event: Event,
    calls: list[UserCall],
    literals: Iterable[str],
    has_word: Callable[[str, UserCall], bool],
) -> tuple[tuple[str, str], ...]:
    """`literals` are the dates in its formulas that are not typed there. `has_word` is of the code."""
    chosen = {("", value) for value in literals}
    for dataset in (event.target, *(source.dataset for source in event.sources)):
        for name in (dataset.name, *(dataset.files.globs if dataset.files else ())):
            chosen.update((dataset.name, day) for day in dates.days_in(name))
    chosen.update(("", value) for call in calls for value in _partition_values(call))
    found = {(dates.fold(name), _source(value)) for name, value in chosen}
    is_computed = found and any(has_word(word, calls[-1]) for word in _ARITHMETIC)
    return tuple(sorted((name, how or (COMPUTED if is_computed else PASSED)) for name, how in found))


def _partition_values(call: UserCall) -> Iterator[str]:
    """A dataset's name ends above its partitions, so only the call has them."""
    for given in call.args if call.operation.startswith(("read", "write", "sql")) else ():
        for path in given if isinstance(given, list) else [given]:
            yield from _PARTITION_VALUE.findall(path) if isinstance(path, str) else ()


def _source(value: str) -> str:
    """A job that is given 2027-01-31 may write 2027/01/31, and a day may be part of a given path."""
    bare, arguments = value.translate(_NO_SEPARATORS), sys.argv[1:]
    if len(bare) < 8:  # A short value may well be in the environment by chance.
        given = (at for at, text in enumerate(arguments, 1) if text.rpartition("=")[2] == value)
        return next((f"argument {at}" for at in given), "")
    named = *((f"argument {at}", text) for at, text in enumerate(arguments, 1)), *os.environ.items()
    return next((name for name, text in named if bare in text.translate(_NO_SEPARATORS)), "")
