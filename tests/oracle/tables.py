"""The source tables, whose every field can be given other values on its own."""

import io
import random
from functools import cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

INT, STR = "bigint", "string"
ROWS, FILE_SIZE = 14, 16_384


class Array(NamedTuple):
    item: object
    kind: str = "array"


def Map(item):
    return Array(item, "map")


class Struct(NamedTuple):
    fields: tuple


def struct(**fields):
    return Struct(tuple(fields.items()))


# The tables share names, to mislead whatever goes by name. Within a table no name is used twice.
TABLES = {
    "t": struct(
        a=INT,
        b=INT,
        c=INT,
        d=STR,
        e=STR,
        s=struct(p=INT, q=STR, g=struct(x=INT, y=INT)),
        l=Array(struct(u=INT, v=STR, w=Array(INT))),
        m=Map(struct(j=INT, k=STR)),
        n=Array(STR),
    ),
    "z": struct(
        b=INT, a=INT, e=INT, d=STR, s=struct(q=INT, p=STR), l=Array(struct(x=INT, y=INT)), m=Map(INT)
    ),
}


def ddl(type):
    if isinstance(type, Struct):
        return f"struct<{','.join(f'{name}:{ddl(field)}' for name, field in type.fields)}>"
    if isinstance(type, Array):
        return f"{'array<' if type.kind == 'array' else 'map<string,'}{ddl(type.item)}>"
    return type


def parts(type, path):
    """What can change alone, as (path, is a shell): a scalar, or a container's size, keys and nulls."""
    yield path, type not in (INT, STR)
    if isinstance(type, Array):
        yield from parts(type.item, path)
    elif isinstance(type, Struct):
        for name, field in type.fields:
            yield from parts(field, (*path, name))


PARTS = frozenset(
    part
    for table, row in TABLES.items()
    for name, type in row.fields
    for part in parts(type, (table, name))
)


@cache
def _draw(*place):
    return random.Random(repr(place)).randrange(60)


def _value(type, path, place, changed):
    draw = _draw(path, place, (path, type not in (INT, STR)) in changed)
    if draw >= 54:
        return None
    if isinstance(type, Struct):
        return {name: _value(field, (*path, name), place, changed) for name, field in type.fields}
    if isinstance(type, Array):
        items = [_value(type.item, path, (*place, at), changed) for at in range(draw % 7 // 2 + 1)]
        items = items[: draw % 9]
        return (
            items if type.kind == "array" else list(zip(("abcd" * 2)[draw % 4 :], items, strict=False))
        )
    return draw % 4 if type == INT else ("a", "b", "c", "ab")[draw % 4]


@cache
def _arrow(type):
    if isinstance(type, Struct):
        return pa.struct([(name, _arrow(field)) for name, field in type.fields])
    if isinstance(type, Array):
        item = _arrow(type.item)
        return pa.list_(item) if type.kind == "array" else pa.map_(pa.string(), item)
    return pa.int64() if type == INT else pa.string()


@cache
def _column(table, name, type, variant, changed):
    values = [_value(type, (table, name), (variant, row), changed) for row in range(ROWS)]
    return pa.array(values, _arrow(type))


def write(folder, table, variant, changed=frozenset()):
    """One of the table's `variant`s, with other values in the `changed` parts.

    The file always has the same size, so that Spark can run a plan again without being told.
    """
    columns = {
        name: _column(
            table, name, type, variant, frozenset(p for p in changed if p[0][:2] == (table, name))
        )
        for name, type in TABLES[table].fields
    }
    buffer = io.BytesIO()
    pq.write_table(
        pa.table(columns), buffer, compression="none", store_schema=False, write_statistics=False
    )
    data = buffer.getvalue()
    footer = -8 - int.from_bytes(data[-8:-4], "little")
    (folder / table).mkdir(exist_ok=True)
    (folder / table / "data.parquet").write_bytes(
        data[:footer] + bytes(FILE_SIZE - len(data)) + data[footer:]
    )
