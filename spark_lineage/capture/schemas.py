"""Data types and tags, from the JSON or the text that Spark gives for them."""

import re
from collections.abc import Iterator
from typing import Any

from spark_lineage.model import Column
from spark_lineage.sql_text import TYPE_NAMES, as_read, without_collation

METADATA = "\0metadata"
"""The tag of a column that Spark adds to a relation, such as `_metadata`."""

_TYPE = re.compile(r"([^:<>,]+):|(struct<)|(\w+<)|(>)|(,)|[\w ]+(?:\([\d,]+\))?")


def parse_type(spec: Any) -> tuple[str, tuple[Column, ...]]:
    if isinstance(spec, str):
        return TYPE_NAMES.get(spec) or without_collation(spec), ()
    if spec["type"] == "struct":
        fields = tuple(
            Column(field["name"], *parse_type(field["type"]), tuple(tags(field.get("metadata", {}))))
            for field in spec["fields"]
        )
        return f"struct<{','.join(f'{field.name}:{field.type}' for field in fields)}>", fields
    if spec["type"] == "array":
        element, fields = parse_type(spec["elementType"])
        return f"array<{element}>", fields
    if spec["type"] == "map":
        value, fields = parse_type(spec["valueType"])
        return f"map<{parse_type(spec['keyType'])[0]},{value}>", fields
    return str(spec.get("class") or spec.get("pyClass")).rpartition(".")[2], ()


def tags(metadata: dict[str, Any]) -> Iterator[str]:
    given = metadata.get("tags", [])
    for tag in given if isinstance(given, list) else str(given).split(","):
        if str(tag).strip():
            yield str(tag).strip()
    if str(metadata.get("pii")).lower() == "true":
        yield "pii"
    if metadata.get("__metadata_col"):
        yield METADATA


def printed_column(name: str, type_text: str) -> Column:
    """As `parse_type` gives it, which knows no collation, and to which a VARCHAR is a string."""
    plain = as_read(type_text)
    return Column(name, plain, fields_of(plain) if "<" in plain else ())


def fields_of(type_text: str) -> tuple[Column, ...]:
    """The struct fields of a type as Spark prints it."""
    levels: list[tuple[list[Column], str, int, tuple[Column, ...]]] = []
    fields: list[Column] = []
    is_struct: list[bool] = []
    inner: tuple[Column, ...] = ()
    name, start = "", 0
    for token in _TYPE.finditer(type_text):
        if token[1]:
            name, start, inner = token[1].strip(" `"), token.end(), ()
        elif token[2] or token[3]:
            is_struct.append(bool(token[2]))
            if token[2]:
                levels.append((fields, name, start, inner))
                fields, name = [], ""
        elif (token[4] or token[5]) and is_struct and (is_struct.pop() if token[4] else is_struct[-1]):
            fields += [Column(name, type_text[start : token.start()], inner)] if name else []
            if token[4]:
                inner, (fields, name, start, _) = tuple(fields), levels.pop()
    return inner
