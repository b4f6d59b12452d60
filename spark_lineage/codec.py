"""An event as two lines of JSON: its stamp, and its body, which a job repeats from run to run.

The records in a body are arrays, which `json` writes several times faster than objects. The body's
legend names their fields once, and a reader goes by those names. docs/stores.md defines the format.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import cache, lru_cache
from operator import call
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from spark_lineage import model
from spark_lineage.errors import ArgumentError, DamagedError, NewerFormatError
from spark_lineage.model import STAMP, Action, Event, Newer

FORMAT = 2
LAST_TIME = 253_402_300_799  # the end of the year 9999

Legend = tuple[tuple[str, str], ...]
"""Each kind of record, with the names of the items of its arrays, parted by spaces."""

LEGEND: Legend = tuple(
    (name, " ".join(kind._fields))
    for name, kind in vars(model).items()
    if isinstance(kind, type) and hasattr(kind, "_fields") and kind not in (Event, Newer)
)
_FORMAT_1_LEGEND = {  # Format 1 stored no legend. This must never change.
    "CallSite": "file line function",
    "Statement": "file line text",
    "Column": "name type fields tags",
    "Dataset": "name domain columns location label",
    "Source": "dataset call",
    "Input": "source column path subtype masking into shape",
    "Call": "operation args site parents",
    "Step": "call column expression parents",
    "Derivation": "column origin inputs steps note",
}

# What a value that only a later release knows is read as: the one that hides no use of any data.
_STAND_INS: dict[type, Enum] = {
    Action: Action.READ,
    model.Domain: model.Domain.STAGE,
    model.Kind: model.Kind.DML,
    model.Origin: model.Origin.UNKNOWN,
    model.Shape: model.Shape.MIXED,
    model.Subtype: model.Subtype.TRANSFORMATION,
}
_BODY = [name for name in Event._fields if name not in (*STAMP, "newer_stamp", "newer_body")]

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_first_value = json.JSONDecoder().raw_decode
_LEGEND_JSON = to_json(dict(LEGEND))

_unknown: ContextVar[dict[str, bool]] = ContextVar("spark_lineage.unknown")
"""The keys (False) and values (True) that the body being read holds and this version does not know."""


class Stamp(NamedTuple):
    id: str
    time: float
    run_id: str
    rest: str  # its other keys, known or not, as a JSON object


def encode(event: Event) -> bytes:
    """The event as UTF-8 text, with all that a later release had put in it."""
    stamp, body = split(event)
    first = {"format": FORMAT, "id": stamp.id, "time": stamp.time, "run_id": stamp.run_id}
    return f"{to_json(first | json.loads(stamp.rest))}\n{body}\n".encode()


def decode(data: bytes, where: str = "an event") -> Event:
    """The inverse of `encode`, for either format. `where` names the data in errors."""
    with reading(where):
        stamp, body = decode_stamp(data, where)
        return stamped(decode_body(body), stamp)


def split(event: Event) -> tuple[Stamp, str]:
    """The stamp, and the body as text."""
    rest = {name: getattr(event, name) for name in STAMP if name not in Stamp._fields}
    stamp = Stamp(event.id, event.time, event.run_id, to_json(rest | json.loads(event.newer_stamp)))
    if event.newer_body:
        if decode_body(event.newer_body.text) != event.without_stamp():
            raise ArgumentError("an event that a newer spark-lineage wrote can be copied, not changed")
        return stamp, event.newer_body.text
    fields = ((name, getattr(event, name)) for name in _BODY)
    given = {name: value for name, value in fields if value != Event._field_defaults.get(name, ...)}
    return stamp, f'{to_json(given)[:-1]},"legend":{_LEGEND_JSON}}}'


def stamped(body: Event, stamp: Stamp) -> Event:
    return body._replace(id=stamp.id, time=stamp.time, run_id=stamp.run_id, **_decode_rest(stamp.rest))


def decode_stamp(data: bytes, where: str) -> tuple[Stamp, str]:
    """The stamp, and the body as text: a body that the index already has needs no decoding."""
    text = data.decode("utf-8-sig").lstrip()
    found, end = _first_value(text)
    found = dict(found)
    check_format(reader(int)(found.pop("format")), where)
    stamp = reader(Stamp)([found.pop("id"), found.pop("time"), found.pop("run_id", ""), to_json(found)])
    if not 0 <= stamp.time <= LAST_TIME:
        raise ValueError("its time is out of range")
    _decode_rest(stamp.rest)
    return stamp, text[end:].strip()


@lru_cache(maxsize=256)
def _decode_rest(text: str) -> dict[str, Any]:
    others, types = json.loads(text), _field_types(Event)
    known = {name: reader(types[name])(others.pop(name)) for name in STAMP if name in others}
    return known | {"newer_stamp": to_json(others)}


def decode_body(text: str) -> Event:
    """An event with a blank stamp."""
    found = dict(json.loads(text))
    legend = tuple((_FORMAT_1_LEGEND | found.pop("legend", {})).items())
    _unknown.set(unknown := dict.fromkeys(found.keys() - _BODY, False))
    event: Event = reader(Event, legend)(
        {k: found[k] for k in _BODY if k in found} | {"id": "", "time": 0}
    )
    _check(event)
    if not unknown:
        return event
    missed = (
        n for n, is_value in unknown.items() if (is_value if event.needs is None else n in event.needs)
    )
    return event._replace(newer_body=Newer(text, tuple(sorted(missed))))


def check_format(number: int, where: str) -> None:
    if number > FORMAT:
        raise NewerFormatError(
            f"{where} has format {number}, which needs a newer spark-lineage: upgrade it"
        )


@contextmanager
def reading(where: str, *also: type[Exception]) -> Iterator[None]:
    """Turns what bad data makes a decoder raise into a DamagedError."""
    caught: tuple[type[Exception], ...] = (ValueError, TypeError, KeyError, RecursionError, *also)
    try:
        yield
    except caught as error:
        raise DamagedError(f"{where} is damaged ({type(error).__name__}: {error})") from None


@lru_cache(maxsize=1024)
def reader(kind: Any, legend: Legend = ()) -> Callable[[Any], Any]:
    """The function that turns parsed JSON into the annotated type, or raises."""
    if isinstance(kind, UnionType):
        present = reader(get_args(kind)[0], legend)
        return lambda value: None if value is None else present(value)
    if get_origin(kind) is tuple:
        return _tuple_reader(get_args(kind), legend)
    if issubclass(kind, Enum):
        return _Members({member.value: member for member in kind}).__getitem__
    if issubclass(kind, tuple):
        return _record_reader(kind, legend)
    allowed = (int, float) if kind is float else (kind,)
    return lambda value: value if type(value) in allowed else _refuse(kind.__name__, value)


class _Members(dict[str, Enum]):
    def __missing__(self, value: Any) -> Enum:
        _unknown.get()[reader(str)(value)] = True
        return _STAND_INS[type(next(iter(self.values())))]


def _tuple_reader(items: tuple[Any, ...], legend: Legend) -> Callable[[Any], Any]:
    item, size = reader(items[0], legend), None if items[-1] is ... else len(items)

    def read(value: Any) -> tuple[Any, ...]:
        if type(value) is not list or (size and size != len(value)):
            _refuse("array", value)
        return tuple(map(item, value)) if value else ()

    return read


def _record_reader(kind: Any, legend: Legend) -> Callable[[Any], Any]:
    names = tuple(reader(str)(dict(legend).get(kind.__name__, " ".join(kind._fields))).split())
    in_order = len(names) if names == kind._fields[: len(names)] else 0
    readers: dict[str, Callable[[Any], Any]] = {}

    def read(value: Any) -> Any:
        nonlocal readers
        # Made on first use, as a Column holds Columns.
        readers = readers or {name: reader(hint, legend) for name, hint in _field_types(kind).items()}
        if type(value) is list:
            if len(value) <= in_order:
                return kind(*map(call, readers.values(), value))
            value = {names[at] if names[at:] else f"item {at}": item for at, item in enumerate(value)}
        elif type(value) is not dict:
            _refuse(kind.__name__, value)
        for name in value.keys() - readers.keys():
            _unknown.get().setdefault(name, False)
        return kind(**{name: readers[name](item) for name, item in value.items() if name in readers})

    return read


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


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
        (len(event.calls), [step.call for step in event.steps + event.given]),
        (len(event.calls) or 1, [source.call for source in event.sources]),
        (len(event.calls) or 1, [named.call for named in event.named]),
        *((at, call.parents) for at, call in enumerate(event.calls)),
        *((at, step.parents) for at, step in enumerate(event.steps)),
    ]
    if any(found and not 0 <= min(found) <= max(found) < size for size, found in references):
        raise ValueError("it refers to a source, call or step that it does not hold")
