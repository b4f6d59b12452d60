"""Where in the user's code a call was made."""

import ast
import itertools
import os
import sys
from contextlib import suppress
from functools import cached_property
from types import CodeType, FrameType

from spark_lineage.capture import quoting, source
from spark_lineage.capture.source import Constants, Source, plain_name
from spark_lineage.model import CallSite, Statement
from spark_lineage.plan.values import Masks

LIBRARIES = {"spark_lineage", "pyspark", "py4j", "delta", "wrapt", "contextlib", "functools"}
_NAMES_COLUMNS = {"alias", "name", "toDF"}


def is_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in LIBRARIES


def here() -> "tuple[UserSite, str | None]":
    """The user's call that is running, and the PySpark function between it and us, if there is one."""
    frame, between = sys._getframe(1), None
    while frame.f_back and is_library(frame):
        if frame.f_globals["__name__"].startswith("pyspark") and "<" not in frame.f_code.co_qualname:
            between = frame.f_code.co_qualname
        frame = frame.f_back
    return UserSite(frame), between


class UserSite:
    def __init__(self, frame: FrameType) -> None:
        self.code: CodeType = frame.f_code
        self.line, self.instruction = frame.f_lineno or 0, frame.f_lasti
        self.module = frame.f_globals.get("__name__", "")

    @cached_property
    def place(self) -> CallSite:
        file = _shown_file(self.code.co_filename)
        module = os.path.basename(file).removesuffix(".py") if self.module == "__main__" else self.module
        function = self.code.co_qualname.replace("<locals>.", "")
        return CallSite(file, self.line, module if function == "<module>" else f"{module}.{function}")

    @cached_property
    def source(self) -> Source:
        return source.behind(self.code.co_filename, self.code)

    @cached_property
    def node(self) -> ast.stmt | ast.expr | None:
        """Its statement."""
        return self.source.statement_at(self.line)

    def _call(self) -> tuple[ast.AST | None, ast.Call | None]:
        """The statement, and the call in it that was running."""
        _, *end = next(itertools.islice(self.code.co_positions(), self.instruction // 2, None))
        calls = (node for node in self._parts() if isinstance(node, ast.Call))
        return self.node, next((c for c in calls if [c.end_lineno, c.end_col_offset] == end[::2]), None)

    def variable(self) -> str | None:
        """The name that the call's result was assigned to."""
        statement, call = self._call()
        if isinstance(statement, ast.Assign | ast.AnnAssign) and call and statement.value is call:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            return plain_name(target)
        return None

    def argument(self, known_as: str | None) -> str | None:
        """The variable passed first to the call. A helper's parameter says less than `known_as`."""
        _, call = self._call()
        name = plain_name(call.args[0]) if call and call.args else None
        is_parameter = name in self.code.co_varnames[: self.code.co_argcount]
        return (known_as or name) if is_parameter else (name or known_as)

    @cached_property
    def constants(self) -> Constants:
        """Those of its statement or, where there is no source, as under `python -c`, of its function."""
        return source.constants(self.node) if self.node else source.constants_of_code(self.code)

    def has_alias(self, name: str) -> bool:
        calls = (node for node in self._parts() if isinstance(node, ast.Call))
        naming = (call for call in calls if getattr(call.func, "attr", "") in _NAMES_COLUMNS)
        return name in (source.value_of(given) for call in naming for given in call.args)

    def has_keyword(self, name: str) -> bool:
        return any(isinstance(node, ast.keyword) and node.arg == name for node in self._parts())

    def _parts(self) -> list[ast.AST]:
        return list(ast.walk(self.node)) if self.node else []

    def statement(self, masks: Masks) -> Statement | None:
        if self.node is None:
            return None
        return Statement(
            self.place.file, self.node.lineno, quoting.quoted(self.source, self.node, masks)
        )


def _shown_file(file: str) -> str:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell and (cell := shell.compile.format_code_name(file)):
        return " ".join(cell)
    with suppress(OSError):  # The job may have deleted its working directory.
        return file.removeprefix(os.getcwd() + os.sep)
    return file
