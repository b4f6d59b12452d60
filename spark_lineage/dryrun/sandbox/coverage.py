"""Which lines of the repository a job ran, and which files it opened."""

import ast
import linecache
import os
import re
import sys
import threading
from collections.abc import Iterator
from functools import cache
from types import FrameType
from typing import Any

from spark_lineage import constants
from spark_lineage.capture import checkout
from spark_lineage.dryrun.messages import Line

_ONLY_TELLS = re.compile(
    r"(?i)print|sys\.exit|exit|warnings\.warn|(\w+\.)*_?log\w*\.\w+|\w+\.(stop|show)"
)


class Coverage:
    def __init__(self, tree: str) -> None:
        self._tree = os.path.realpath(tree) + os.sep
        self.relative = cache(self._relative)
        self.ran: set[tuple[str, int]] = set()
        self.opened: set[str] = set()

    def _relative(self, file: str) -> str:
        """Empty for a file that is none of the job's."""
        path = os.path.realpath(file)
        is_own = path.startswith(self._tree) and file[:1] != "<" and not checkout.is_installed(path)
        return path[len(self._tree) :].replace(os.sep, "/") * is_own

    def start(self) -> None:
        def on_line(frame: FrameType, event: str, _: Any) -> Any:
            self.ran.add((frame.f_code.co_filename, frame.f_lineno))
            return on_line

        def on_call(frame: FrameType, *_: Any) -> Any:
            return on_line if self.relative(frame.f_code.co_filename) else None

        sys.settrace(on_call)
        threading.settrace(on_call)

    def lines_of(self, frame: FrameType | None) -> Iterator[Line]:
        """The job's own lines that led to a frame, nearest first."""
        while frame:
            if file := self.relative(frame.f_code.co_filename):
                yield file, frame.f_lineno
            frame = frame.f_back

    def files(self) -> frozenset[str]:
        every = {*self.opened, *(file for file, _ in list(self.ran))}
        return frozenset(filter(None, map(self.relative, every)))

    def skipped(self) -> frozenset[Line]:
        lines: dict[str, set[int]] = {}
        for file, line in list(self.ran):
            lines.setdefault(file, set()).add(line)
        return frozenset(
            (self.relative(file), line)
            for file, ran in lines.items()
            for statement in _skipped(constants.parse("".join(linecache.getlines(file))), ran)
            for line in range(statement.lineno, (statement.end_lineno or 0) + 1)
        )


def _skipped(block: ast.AST, ran: set[int]) -> Iterator[ast.stmt]:
    """Those that could have changed what the job writes: not a `raise`, a handler or a log line."""
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            is_entered = not ran.isdisjoint(range(node.body[0].lineno, (node.end_lineno or 0) + 1))
            yield from _skipped(node, ran) if is_entered and node.body[0].lineno > node.lineno else ()
        elif isinstance(node, ast.ExceptHandler) or _runs_as_script(node):
            yield from _skipped(node, ran) if node.body[0].lineno in ran else ()  # type: ignore[attr-defined]
        elif hasattr(node, "body") or hasattr(node, "cases"):
            yield from () if isinstance(node, ast.expr) else _skipped(node, ran)
        elif isinstance(node, ast.stmt) and _does_work(node):
            yield from [node] * ran.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))


def _runs_as_script(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and bool(re.search("__name__|TYPE_CHECKING", ast.dump(node.test)))


def _does_work(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return not _ONLY_TELLS.fullmatch(constants.plain_name(statement.value.func) or "")
    if isinstance(statement, ast.Return):
        return any(isinstance(part, ast.Call) for part in ast.walk(statement))
    return isinstance(statement, ast.Assign | ast.AugAssign) or bool(
        isinstance(statement, ast.AnnAssign) and statement.value
    )
