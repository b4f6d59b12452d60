"""Data types, from the text that Spark prints for them."""

import re

from spark_lineage.model import Column

_TYPE = re.compile(r"([^:<>,]+):|(struct<)|(\w+<)|(>)|(,)|[\w ]+(?:\([\d,]+\))?")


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
