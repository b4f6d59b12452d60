"""An event as bytes: JSON in which each record is an array of its fields, in the model's order."""

import json
import math
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from spark_lineage.model import Event
from spark_lineage.store.errors import DamagedError, NewerFormatError

FORMAT = 1
LAST_TIME = 253_402_300_799  # the end of the year 9999

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(event: Event) -> bytes:
    return to_json({"format": FORMAT, "event": event}).encode()


def decode(data: bytes | str, where: str = "an event") -> Event:
    """The inverse of `encode`. `where` names the data in errors."""
    try:
        document = json.loads(data)
        if reader(int)(document["format"]) > FORMAT:
            raise NewerFormatError(where, document["format"])
        event = reader(Event)(document["event"])
        _check(event)
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        raise DamagedError(f"{where} is damaged ({type(error).__name__}: {error})") from None
    return event


@cache
def reader(kind: Any) -> Callable[[Any], Any]:
    """The function that turns parsed JSON into the annotated type, or raises."""
    if isinstance(kind, UnionType):
        present = reader(get_args(kind)[0])
        return lambda value: None if value is None else present(value)
    if get_origin(kind) is tuple:
        return _tuple_reader(get_args(kind))
    if issubclass(kind, Enum):
        return {member.value: member for member in kind}.__getitem__
    if issubclass(kind, tuple):
        return _record_reader(kind)
    allowed = (int, float) if kind is float else (kind,)
    return lambda value: value if type(value) in allowed else _refuse(kind.__name__, value)


def _tuple_reader(items: tuple[Any, ...]) -> Callable[[Any], Any]:
    item, size = reader(items[0]), None if items[-1] is ... else len(items)

    def read(value: Any) -> tuple[Any, ...]:
        if type(value) is not list or (size and size != len(value)):
            _refuse("array", value)
        return tuple(map(item, value)) if value else ()

    return read


def _record_reader(kind: Any) -> Callable[[Any], Any]:
    @cache  # on first use, as a Column holds Columns
    def fields() -> list[Callable[[Any], Any]]:
        return [reader(hint) for hint in get_type_hints(kind).values()]

    def read(value: Any) -> Any:
        if type(value) is not list or len(value) > len(kind._fields):
            _refuse(kind.__name__, value)
        return kind(*[field(item) for field, item in zip(fields(), value, strict=False)])

    return read


def _refuse(expected: str, value: Any) -> None:
    raise ValueError(f"expected {expected}, found {type(value).__name__}")


def _check(event: Event) -> None:
    """Whatever passes can be followed by every query without a bounds check."""
    if not (math.isfinite(event.time) and 0 <= event.time <= LAST_TIME):
        raise ValueError("its time is out of range")
    derivations = event.columns + event.rows
    references = [
        (len(event.sources), [i.source for d in derivations for i in d.inputs]),
        (len(event.sources), [key.source for key in event.keys]),
        (len(event.steps), [step for d in derivations for step in d.steps]),
        (len(event.calls), [step.call for step in event.steps]),
        *((at, call.parents) for at, call in enumerate(event.calls)),
        *((at, step.parents) for at, step in enumerate(event.steps)),
    ]
    if any(found and not 0 <= min(found) <= max(found) < size for size, found in references):
        raise ValueError("it refers to a source, call or step that it does not hold")
