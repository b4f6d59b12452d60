"""The job's Python source: its statements, and the constants that are typed in it."""

import ast
import linecache
import operator
import os
import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from spark_lineage.masking import policy, sql
from spark_lineage.masking.policy import Literal, Provenance
from spark_lineage.walk import bottom_up

Constants = dict[str | float, Provenance]
"""By `Literal.value`."""

_STARTED = time.time()
_ARITHMETIC: dict[type, Any] = {ast.Mult: operator.mul, ast.Add: operator.add, ast.Sub: operator.sub}
_ARITHMETIC[ast.Div] = operator.truediv


@lru_cache(maxsize=1024)
def behind(file: str, code: CodeType) -> "Source":
    """The source of code that is running. It is empty if a deploy has replaced the file since."""
    linecache.checkcache(file)
    text = "".join(linecache.getlines(file))
    with suppress(OSError):
        if os.stat(file).st_ctime > _STARTED - 1 and not _compiles_to(text, file, code):
            return parsed("")
    return parsed(text)


def _compiles_to(text: str, file: str, code: CodeType) -> bool:
    try:
        module = compile(text, file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    inner = bottom_up([module], lambda outer: (c for c in outer.co_consts if isinstance(c, CodeType)))
    # pytest rewrites `assert`, and leaves names in the code that no source can have.
    return code in inner or any(name.startswith("@py") for name in (*code.co_names, *code.co_varnames))


@lru_cache(maxsize=256)
def parsed(text: str) -> "Source":
    return Source(text)


class Source:
    """One file or notebook cell."""

    def __init__(self, text: str) -> None:
        self.lines = text.encode(errors="replace").splitlines(
            keepends=True
        )  # `ast` counts in UTF-8 bytes
        try:
            self.tree = ast.parse(text)
        except (SyntaxError, ValueError):
            self.tree = ast.parse("")

    @cached_property
    def constants(self) -> Constants:
        return constants(self.tree)

    @cached_property
    def _statements(self) -> list[ast.stmt | ast.expr]:
        """Of `if`, `for` and `with`, the heads."""
        found: list[ast.stmt | ast.expr] = []
        blocks: list[ast.AST] = [self.tree]
        while blocks:
            for node in ast.iter_child_nodes(blocks.pop()):
                is_block = hasattr(node, "body") and not isinstance(node, ast.expr)
                if isinstance(node, ast.stmt | ast.expr) and not is_block:
                    found.append(node)
                else:
                    blocks.append(node)
        return sorted(found, key=lambda node: (node.lineno, node.col_offset))

    def statement_at(self, line: int) -> ast.stmt | ast.expr | None:
        at = bisect_right(self._statements, line, key=lambda node: node.lineno)
        # On a line with several statements, the last that calls anything.
        for node in reversed(self._statements[max(at - 10, 0) : at]):
            if line <= (node.end_lineno or 0) and not isinstance(node, ast.Name | ast.Constant):
                return node
        return None


@lru_cache(maxsize=1024)
def constants(tree: ast.AST) -> Constants:
    """Those in strings count too, as a string may be SQL."""
    found: Constants = {}
    secret: set[ast.AST] = set()
    for node in ast.walk(tree):
        secret.update(_secrets(node))
        if (value := value_of(node)) is None:
            continue
        if isinstance(value, str):
            found |= {k: v for k, v in constants_of_sql(value).items() if k not in found}
        literal = as_literal(value)
        if node in secret and len(literal.text) > 3:
            found[literal.value] = Provenance.SECRET
        else:
            found.setdefault(literal.value, Provenance.TYPED)
    return found


@lru_cache(maxsize=64)
def constants_of_code(code: CodeType) -> Constants:
    parts: list[Any] = bottom_up([code], lambda part: _inside(getattr(part, "co_consts", part)))
    values = (part for part in parts if isinstance(part, str | bytes | int | float))
    return constants(ast.Tuple(list(map(ast.Constant, values))))


def _inside(constant: Any) -> Any:
    return constant if isinstance(constant, tuple) else ()


def constants_of_sql(text: str) -> Constants:
    if text.isidentifier():
        return {}
    return dict.fromkeys((literal.value for literal in sql.literals(text)), Provenance.TYPED)


def as_literal(value: object) -> Literal:
    """A Python value as Spark would print it."""
    if isinstance(value, bool):
        return Literal(str(value).lower(), "boolean")
    if isinstance(value, bytes | bytearray):
        return Literal(f"0x{value.hex().upper()}", "binary")
    return Literal(str(value), "number" if hasattr(value, "__float__") else "string")


def value_of(node: ast.AST) -> Any:
    """That of a constant, or of arithmetic on numbers. In an f-string, `{name}` stands for a name."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.JoinedStr):
        return "".join(_part_of_f_string(part) for part in node.values)
    if (
        isinstance(node, ast.BinOp)
        and type(node.op) in _ARITHMETIC
        and isinstance(node.right, ast.Constant)
    ):
        left, right = value_of(node.left), node.right.value
        if isinstance(left, int | float) and isinstance(right, int | float) and right:
            return _ARITHMETIC[type(node.op)](left, right)
    return None


def plain_name(node: ast.expr) -> str | None:
    """`a` or `a.b.c`."""
    if isinstance(node, ast.Attribute):
        return (owner := plain_name(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _part_of_f_string(part: ast.expr) -> str:
    if isinstance(part, ast.FormattedValue):
        return "{" + (plain_name(part.value) or "…") + "}"
    return str(value_of(part))


def _secrets(node: ast.AST) -> Iterator[ast.AST]:
    """The constants that `node` gives a name such as `password`."""
    pairs: list[tuple[object, ast.AST | None]] = []
    if isinstance(node, ast.Assign):
        for target in node.targets:
            several = zip(getattr(target, "elts", ()), getattr(node.value, "elts", ()), strict=False)
            pairs += [(plain_name(name), value) for name, value in (*several, (target, node.value))]
    elif isinstance(node, ast.AnnAssign):
        pairs = [(plain_name(node.target), node.value)]
    elif isinstance(node, ast.keyword):
        pairs = [(node.arg, node.value)]
    elif isinstance(node, ast.Dict):
        pairs = [
            (key and value_of(key), value) for key, value in zip(node.keys, node.values, strict=True)
        ]
    elif isinstance(node, ast.arguments):
        named = zip([*node.args[::-1], *node.kwonlyargs], [*node.defaults[::-1]], strict=False)
        pairs = [
            (arg.arg, value)
            for arg, value in (*named, *zip(node.kwonlyargs, node.kw_defaults, strict=True))
        ]
    for name, value in pairs:
        if isinstance(name, str) and value and policy.names_a_secret(name):
            # The value itself, or one in a list or a call: `"x".encode()`, `getenv("KEY", "x")`.
            inside = (
                [*getattr(value, "elts", ()), *getattr(value, "args", ())[-1:]]
                if not isinstance(value, ast.Lambda)
                else []
            )
            yield from (value, *inside, getattr(getattr(value, "func", None), "value", value))
