"""One file of the job's code: its statements, its constants, its SQL and what it imports."""

import ast
import hashlib
import linecache
import os
import re
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from spark_lineage import constants, sql_text
from spark_lineage.constants import Typed
from spark_lineage.masking import policy
from spark_lineage.walk import bottom_up

Constants = dict[str | float, list[Typed]]
"""By `Literal.value`."""

_STARTED = time.time()
_SQL = re.compile(r"(?i)\b(select|insert|merge|update|delete|create|with)\s")


def behind(code: CodeType) -> "Source":
    """The source of code that is running. It is empty if a deploy has replaced the file since."""
    return _behind(code, id(code))  # A module that is loaded again may have equal code in another text.


@lru_cache(maxsize=1024)
def _behind(code: CodeType, identity: int) -> "Source":
    found = read(file := code.co_filename)
    with suppress(OSError):
        if os.stat(file).st_ctime > _STARTED - 1 and not _compiles_to(found.text, file, code):
            return _source(file, "")
    return found


def read(file: str, module: dict[str, Any] | None = None) -> "Source":
    """The globals of a `module` lead to its source in a zip."""
    linecache.checkcache(file)
    return _source(file, "".join(linecache.getlines(file, module)))


def _compiles_to(text: str, file: str, code: CodeType) -> bool:
    try:
        module = compile(text, file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    inner = bottom_up([module], lambda outer: (c for c in outer.co_consts if isinstance(c, CodeType)))
    # pytest rewrites `assert`, and leaves names in the code that no source can have.
    return code in inner or any(name.startswith("@py") for name in (*code.co_names, *code.co_varnames))


class Source:
    """A Python file, a notebook cell, a SQL file or a configuration file."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text, self.is_sql = file, text, constants.is_sql_file(file)
        self.is_configuration = constants.is_configuration(file)
        self.tree = constants.parse("" if self.is_sql or self.is_configuration else text)

    @cached_property
    def lines(self) -> list[bytes]:
        return self.text.encode(errors="replace").splitlines(keepends=True)  # `ast` counts in bytes.

    @cached_property
    def constants(self) -> Constants:
        is_python = not (self.is_sql or self.is_configuration)
        return by_value(
            constants.in_python(self.tree) if is_python else constants.in_file(self.file, self.text)
        )

    @cached_property
    def arithmetic(self) -> list[ast.BinOp]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.BinOp)]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text.lower()))

    @cached_property
    def hashed_words(self) -> frozenset[str]:
        """Those of its lines that hash or encrypt something."""
        lines = (
            line
            for line in self.text.lower().split("\n")
            if any(map(policy.takes_keys, re.findall(r"(\w+)\(", line)))
        )
        return frozenset(re.findall(r"\w+", " ".join(lines)))

    @cached_property
    def queries(self) -> list[tuple[int, str]]:
        """Each stretch of it that may be a SQL statement, with its first line."""
        if self.is_sql:
            return [(1, self.text)]
        strings: list[ast.AST] = bottom_up(
            [self.tree], lambda n: () if isinstance(n, ast.JoinedStr) else ast.iter_child_nodes(n)
        )
        return [
            (node.lineno, b"".join(self.lines[node.lineno - 1 : node.end_lineno]).decode())
            for node in strings
            if isinstance(node, ast.Constant | ast.JoinedStr)
            and _SQL.search(str(constants.value_of(node)))
        ]

    @cached_property
    def imports(self) -> list[tuple[int, str]]:
        return constants.imports_in(self.tree)

    @cached_property
    def fingerprints(self) -> list[bytes]:
        """One for each definition that could stand anywhere, and one for the other statements in order.

        Imports, comments and layout are no part of them.
        """
        if self.is_sql:
            texts = [_without_layout(self.text)]
        elif self.is_configuration:
            texts = [re.sub(r"(?m)^\s*(#.*)?\n|[ \t]+(# [^'\"\n]*)?$", "", self.text)]
        else:
            body = self.tree.body
            counts = Counter(map(_defined, body))
            free = {one for one in body if (name := _defined(one)) and counts[name] == 1}
            texts = [" ".join(_words(one)) for one in free]
            texts.append(" ".join(word for one in body if one not in free for word in _words(one)))
        return [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts if text]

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


_source = lru_cache(maxsize=1024)(Source)


@lru_cache(maxsize=1024)
def calls_in(statement: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(statement) if isinstance(node, ast.Call)]


def assigned(statement: ast.AST | None, call: ast.Call | None) -> str | None:
    """The variable that a statement gives the result of a call."""
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is call:
        return _assigned_name(statement)
    return None


def by_value(listed: list[Typed]) -> Constants:
    found: Constants = {}
    for typed in listed:
        found.setdefault(typed.literal.value, []).append(typed)
    return found


@lru_cache(maxsize=64)
def constants_of_code(code: CodeType) -> Constants:
    """For code that has no source, as under `python -c`."""
    parts: list[Any] = bottom_up([code], lambda part: _items(getattr(part, "co_consts", part)))
    values = (part for part in parts if isinstance(part, str | bytes | int | float))
    return by_value(
        constants.in_python(ast.fix_missing_locations(ast.Tuple(list(map(ast.Constant, values)))))
    )


def _items(constant: Any) -> Any:
    return constant if isinstance(constant, tuple) else ()


def _defined(statement: ast.stmt) -> str | None:
    """The name of a function, a class or a constant."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or not statement.value:
        return None
    is_constant = not any(isinstance(node, ast.Name) for node in ast.walk(statement.value))
    return _assigned_name(statement) if is_constant else None


def _assigned_name(statement: ast.Assign | ast.AnnAssign) -> str | None:
    return constants.plain_name(
        statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    )


def _words(statement: ast.AST) -> Iterator[str]:
    """Its tree, flattened. Empty fields are left out, as each version of Python has more of them."""
    stack: list[Any] = [statement]
    while stack:
        node = stack.pop()
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_docstring or isinstance(node, ast.Import | ast.ImportFrom):
            continue
        if isinstance(node, ast.Constant):
            is_query = isinstance(node.value, str) and "\n" in node.value and _SQL.search(node.value)
            yield _without_layout(str(node.value)) if is_query else repr(node.value)
        elif isinstance(node, ast.AST):
            yield type(node).__name__
            for name, value in ast.iter_fields(node):
                stack += [name, *(value if isinstance(value, list) else [value])] if value else []
        else:
            yield str(node)


def _without_layout(sql: str) -> str:
    return " ".join(token.text for token in sql_text.tokens(sql) if token.kind != "comment")
