"""Where in the user's code a call was made, and the statement there with its secrets masked."""

import ast
import io
import itertools
import linecache
import os
import re
import sys
import textwrap
import tokenize
from bisect import bisect_right
from functools import cached_property, lru_cache
from types import CodeType, FrameType

from spark_lineage import redact
from spark_lineage.model import MASK, CallSite, Statement

MAX_LINES = 200
_LIBRARIES = {"spark_lineage", "pyspark", "py4j", "delta", "wrapt", "contextlib", "functools"}
_TAKES_SQL = {"sql", "expr", "selectExpr", "filter", "where"}
_TAKES_SETTINGS = {"option", "options", "config", "set", "tableProperty", "jdbc", "FileStore"}


def is_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES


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
    def _source(self) -> "_Source":
        return _source(self.code.co_filename, self.code)

    def _call(self) -> tuple[ast.AST | None, ast.Call | None]:
        """The statement, and the call in it that was running."""
        statement = self._source.statement_at(self.line)
        _, *end = next(itertools.islice(self.code.co_positions(), self.instruction // 2, None))
        calls = (node for node in ast.walk(statement or ast.Pass()) if isinstance(node, ast.Call))
        return statement, next((c for c in calls if [c.end_lineno, c.end_col_offset] == end[::2]), None)

    def variable(self) -> str | None:
        """The name that the call's result was assigned to."""
        statement, call = self._call()
        if isinstance(statement, ast.Assign | ast.AnnAssign) and call and statement.value is call:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            return _plain_name(target)
        return None

    def argument(self, known_as: str | None) -> str | None:
        """The variable passed first to the call. A helper's parameter says less than `known_as`."""
        _, call = self._call()
        name = _plain_name(call.args[0]) if call and call.args else None
        is_parameter = name in self.code.co_varnames[: self.code.co_argcount]
        return (known_as or name) if is_parameter else (name or known_as)

    def statement(self, keep_literals: bool, names: frozenset[str]) -> Statement | None:
        node = self._source.statement_at(self.line)
        if node is None:
            return None
        quoted = self._source.quoted(node)
        return Statement(self.place.file, node.lineno, quoted.masked(keep_literals, names))


def _plain_name(node: ast.expr) -> str | None:
    text = ast.unparse(node)
    return text if re.fullmatch(r"[\w.]+", text) else None


def _shown_file(file: str) -> str:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell and (cell := shell.compile.format_code_name(file)):
        return " ".join(cell)
    return file.removeprefix(os.getcwd() + os.sep)


@lru_cache(maxsize=1024)
def _source(file: str, code: CodeType) -> "_Source":
    """A module that was edited and reloaded has new code objects, and is read again."""
    linecache.checkcache(file)
    return _parsed("".join(linecache.getlines(file)))


@lru_cache(maxsize=64)
def _parsed(text: str) -> "_Source":
    return _Source(text)


class _Source:
    """The statements of one file or notebook cell. Of `if`, `for` and `with`, the heads."""

    def __init__(self, text: str) -> None:
        self.lines = text.encode().splitlines(keepends=True)  # `ast` counts columns in UTF-8 bytes
        self.statements: list[ast.stmt | ast.expr] = []
        self._quoted: dict[ast.AST, _Quoted] = {}
        try:
            blocks: list[ast.AST] = [ast.parse(text)]
        except SyntaxError:  # edited since it was loaded
            blocks = []
        while blocks:
            for node in ast.iter_child_nodes(blocks.pop()):
                if hasattr(node, "body") and not isinstance(node, ast.expr):
                    blocks.append(node)
                elif isinstance(node, ast.stmt | ast.expr):
                    self.statements.append(node)
                else:
                    blocks.append(node)
        self.statements.sort(key=lambda node: (node.lineno, node.col_offset))

    def statement_at(self, line: int) -> ast.stmt | ast.expr | None:
        at = bisect_right(self.statements, line, key=lambda node: node.lineno)
        # On a line with several statements, the last that calls anything.
        for node in reversed(self.statements[max(at - 10, 0) : at]):
            if line <= (node.end_lineno or 0) and not isinstance(node, ast.Name | ast.Constant):
                return node
        return None

    def quoted(self, node: ast.stmt | ast.expr) -> "_Quoted":
        if node not in self._quoted:
            self._quoted[node] = _Quoted(node, self.lines[node.lineno - 1 : node.end_lineno])
        return self._quoted[node]


class _Quoted:
    """A statement, cut into code and the strings between."""

    def __init__(self, statement: ast.stmt | ast.expr, lines: list[bytes]) -> None:
        text, starts = b"".join(lines), [0, *itertools.accumulate(map(len, lines))]

        def span(node: ast.stmt | ast.expr) -> tuple[int, int]:
            last = starts[(node.end_lineno or 0) - statement.lineno] + (node.end_col_offset or 0)
            return starts[node.lineno - statement.lineno] + node.col_offset, last

        at, end = span(statement)
        self.strings: list[tuple[str, str | None, str]] = []  # as typed, its value, its role
        code = []
        for node, role in sorted(_strings(statement), key=lambda found: span(found[0])):
            start, stop = span(node)
            typed = text[start:stop].decode()
            code += [text[at:start].decode(), '"\ue002"']
            self.strings.append((typed, _value(node), role))
            at = stop
        indent = " " * statement.col_offset
        self.code = (indent + _without_comments("".join(code) + text[at:end].decode())).split('"\ue002"')

    def masked(self, keep_literals: bool, names: frozenset[str]) -> str:
        strings = [_masked(*string, keep_literals, names) for string in self.strings]
        text = "".join(itertools.chain(*itertools.zip_longest(self.code, strings, fillvalue="")))
        indent = re.match(" *", text)[0]  # type: ignore[index]
        lines = [line.removeprefix(indent) for line in text.replace("\r", "").split("\n")]
        return textwrap.dedent("\n".join(lines[:MAX_LINES]))


def _strings(statement: ast.AST) -> list[tuple[ast.expr, str]]:
    """Each string with its role: `sql`, `key` or `setting` of an option, or just `text`."""
    found: list[tuple[ast.expr, str]] = []
    stack = [(statement, "text")]
    while stack:
        node, role = stack.pop()
        if isinstance(node, ast.JoinedStr) or (
            isinstance(node, ast.Constant) and (isinstance(node.value, str | bytes) or role == "secret")
        ):
            found.append((node, role))
            continue
        inherited = role if role in ("setting", "secret") else "text"
        roles = dict.fromkeys(ast.iter_child_nodes(node), inherited)
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            if name in _TAKES_SQL:
                roles |= dict.fromkeys(node.args[: None if name == "selectExpr" else 1], "sql")
            elif name in _TAKES_SETTINGS:
                roles |= dict.fromkeys([*node.args, *node.keywords], "setting")
                if name in ("option", "config", "set") and len(node.args) == 2:
                    roles |= {
                        node.args[0]: "key",
                        node.args[1]: _role_under(_value(node.args[0]), "setting"),
                    }
        elif isinstance(node, ast.keyword):
            roles[node.value] = _role_under(node.arg, inherited)
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                roles[value] = _role_under(_value(key) if key else None, inherited)
        stack += roles.items()
    return found


def _role_under(key: str | None, otherwise: str) -> str:
    return "secret" if re.fullmatch(redact.CREDENTIAL, (key or "").lower()) else otherwise


def _value(node: ast.expr) -> str | None:
    """A string's text. In an f-string, `{name}` stays and any other expression is left out."""
    if isinstance(node, ast.JoinedStr):
        return "".join(_value(part) or "" for part in node.values)
    if isinstance(node, ast.FormattedValue):
        return "{" + (_plain_name(node.value) or "…") + "}"
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _masked(typed: str, value: str | None, role: str, keep_literals: bool, names: frozenset[str]) -> str:
    breaks = typed.count("\n")  # kept, so that each call stays on its line
    if value is not None and role == "sql":
        text = redact.sql(value, keep_literals)
        if text == value and "#" not in typed and "{" not in typed:
            return typed
        if text.count("\n") != breaks:
            text = " ".join(text.split()) + "\n" * breaks
        quote = '"""' if breaks else '"'
        return "f" * (typed[0] in "fF") + quote + text + quote
    if value is not None and role != "secret":
        literal = re.sub(r"^\{[\w.]*\}/", "", value) if typed[0] in "fF" else value
        if role == "key" or redact.is_name(literal, names) or (keep_literals and role == "text"):
            safe = redact.without_credentials(value)
            plain = safe == value and not breaks and "…" not in value
            return typed if plain else repr(safe) + "\n" * breaks
    return f'"{MASK}"' + "\n" * breaks


def _without_comments(code: str) -> str:
    lines = code.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][: column - (row == 1)].rstrip()
    return "\n".join(lines)
