"""Cutting Spark SQL into tokens. It works on any text, also one that Spark would refuse."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

STRING = r"""\b[rR]'[^']*'?|\b[rR]"[^"]*"?|'(?:[^'\\]|\\.)*['\\]?|"(?:[^"\\]|\\.)*["\\]?"""
TYPE_NAMES = {"integer": "int", "long": "bigint", "short": "smallint", "byte": "tinyint"}
"""What SQL calls the types that Spark's JSON has other names for."""

QUOTED_NAME = r"`(?:[^`]|``)*`"

_COLLATION = re.compile(r" collate [\w.]+(?=[,>]|$)")
_TOKEN = re.compile(
    rf"(?P<name>{QUOTED_NAME})|(?P<string>{STRING}|\$\$.*?(?:\$\$|\Z))"
    r"|(?P<comment>--(?:\\\n|[^\n])*|/\*)|(?P<other>\w+|\S)",
    re.DOTALL,
)


class Token(NamedTuple):
    kind: str  # name (in backticks), string, comment or other
    text: str
    start: int


def tokens(text: str) -> Iterator[Token]:
    at = 0
    while found := _TOKEN.search(text, at):
        start, at = found.span()
        if (kind := found.lastgroup or "") == "comment" and found[0] == "/*":
            at = _comment_end(text, at)
        yield Token(kind, text[start:at], start)


@lru_cache(maxsize=16)
def all_tokens(text: str) -> tuple[Token, ...]:
    """Several parts read the same statement, one after another."""
    return tuple(tokens(text))


def bare(text: str) -> str:
    """The text with empty strings and no comments, so that a search finds only keywords and names."""
    pieces, at = [], 0
    for kind, typed, start in all_tokens(text):
        if kind in ("string", "comment"):
            pieces += [text[at:start], "''" if kind == "string" else " "]
            at = start + len(typed)
    return "".join(pieces) + text[at:]


def _comment_end(text: str, at: int) -> int:
    depth = 1  # Spark's comments nest.
    for edge in re.compile(r"/\*|\*/").finditer(text, at):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(text)


def without_collation(type_text: str) -> str:
    return _COLLATION.sub("", type_text)


def as_read(type_text: str) -> str:
    """A type without what changes no value. Spark reads a CHAR or VARCHAR column as a string."""
    return re.sub(r"\b(var)?char\(\d+\)", "string", without_collation(type_text))


def calls_function(formula: str, name: str) -> bool:
    """A name such as `<lambda>` stands in backticks."""
    return f"{name}(" in formula or f"`{name}`(" in formula
