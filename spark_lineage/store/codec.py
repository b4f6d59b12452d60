"""An event as two lines of JSON: its stamp, and its body, which a job repeats from run to run.

Within them, each record is an array of its fields, in the model's order.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cache
from operator import call
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from spark_lineage.model import Action, Event
from spark_lineage.store.errors import DamagedError, NewerFormatError

FORMAT = 1
LAST_TIME = 253_402_300_799  # the end of the year 9999

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_first_value = json.JSONDecoder().raw_decode


class Stamp(NamedTuple):
    id: str
    time: float
    run_id: str
    engine: tuple[tuple[str, str], ...]


_BODY = [name for name in Event._fields if name not in Stamp._fields]


def encode(event: Event) -> bytes:
    stamp, body = split(event)
    return f"{to_json({'format': FORMAT, **stamp._asdict()})}\n{body}\n".encode()


def decode(data: bytes, where: str = "an event") -> Event:
    """The inverse of `encode`. `where` names the data in errors."""
    with reading(where):
        stamp, body = decode_stamp(data, where)
        return decode_body(body)._replace(**stamp._asdict())


def split(event: Event) -> tuple[Stamp, str]:
    stamp = Stamp(event.id, event.time, event.run_id, event.engine)
    return stamp, to_json({name: getattr(event, name) for name in _BODY})


def decode_stamp(data: bytes, where: str) -> tuple[Stamp, str]:
    """The stamp, and the body as text: one that is known needs no decoding."""
    text = data.decode("utf-8-sig").lstrip()
    found, end = _first_value(text)
    if reader(int)(found["format"]) > FORMAT:
        raise NewerFormatError(where, found["format"])
    stamp = reader(Stamp)([found[name] for name in Stamp._fields])
    if not 0 <= stamp.time <= LAST_TIME:
        raise ValueError("its time is out of range")
    return stamp, text[end:].strip()


def decode_body(text: str | bytes) -> Event:
    """An event with a blank stamp."""
    readers = _field_readers(Event)
    fields = {name: readers[name](value) for name, value in dict(json.loads(text)).items()}
    event = Event("", 0, **fields)
    _check(event)
    return event


@contextmanager
def reading(where: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise DamagedError(f"{where} is damaged ({type(error).__name__}: {error})") from None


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
    size = len(kind._fields)

    def read(value: Any) -> Any:
        if type(value) is not list or len(value) > size:
            _refuse(kind.__name__, value)
        return kind(*map(call, _field_readers(kind).values(), value))

    return read


@cache  # on first use, as a Column holds Columns
def _field_readers(kind: Any) -> dict[str, Callable[[Any], Any]]:
    return {name: reader(hint) for name, hint in get_type_hints(kind).items()}


def _refuse(expected: str, value: Any) -> None:
    raise ValueError(f"expected {expected}, found {type(value).__name__}")


def _check(event: Event) -> None:
    """Whatever passes can be followed by every query without a bounds check."""
    if event.action in (Action.VACUUM, Action.EXPIRE):
        float(event.value or 0)
    derivations = event.columns + event.rows
    references = [
        (len(event.sources), [i.source for d in derivations for i in d.inputs]),
        (len(event.sources), [key.source for key in event.keys]),
        (len(event.steps), [step for d in derivations for step in d.steps]),
        (len(event.calls), [step.call for step in event.steps]),
        (len(event.calls) or 1, [source.call for source in event.sources]),
        *((at, call.parents) for at, call in enumerate(event.calls)),
        *((at, step.parents) for at, step in enumerate(event.steps)),
    ]
    if any(found and not 0 <= min(found) <= max(found) < size for size, found in references):
        raise ValueError("it refers to a source, call or step that it does not hold")
