"""Names for the data that a job makes on the driver, as with `createDataFrame`.

Such data has only its place in the code to go by. A name holds no line number, so that code can move,
and says only as much as it takes to tell the call from the others in its file.
"""

import ast
import inspect
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from spark_lineage.capture import checkout
from spark_lineage.capture.sites import UserSite
from spark_lineage.capture.source import Source, assigned, calls_in
from spark_lineage.plan.values import UserCall

_COMPREHENSIONS = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"}
_SESSION = re.compile(r"(?i)_?(spark_?)?(session)?|sc")
_NAMES_A_TABLE = re.compile(r"saveAsTable|insertInto|writeTo|create\w*TempView")
_BRING_NO_DATA = ("range", "emptyDataFrame", "sql")
_ANY_FOLDER_HAS = {"main", "__main__", "__init__", "cli"}


class _Place(NamedTuple):
    """A call in a file."""

    call: ast.Call
    statement: ast.AST
    function: str  # empty at the top level
    variable: str  # that its result is assigned to

    @property
    def callee(self) -> str:
        return str(getattr(self.call.func, "attr", None) or getattr(self.call.func, "id", "call"))


def of(call: UserCall, columns: Sequence[str]) -> str | None:
    """`script/variable`. Data that a helper was handed is named after the helper's call too."""
    site, operation = call.site, call.operation
    if call.label or not isinstance(site, UserSite) or operation in _BRING_NO_DATA:
        return None
    sites = _handed_down(site)
    parts = [_part(one, operation if one is site else "", columns) for one in reversed(sites)]
    if any(checkout.is_cell(one.code.co_filename) or not one.call for one in sites):
        # We cannot see all the other calls, nor tell another cell from this one after an edit.
        parts[-1] += f"#{zlib.crc32(' '.join(columns).encode(errors='replace')) >> 8:06x}"
    script, folder = sites[-1].script, PurePath(sites[-1].place.file).parent.name
    return "/".join([f"{folder}.{script}" if folder and script in _ANY_FOLDER_HAS else script, *parts])


def _handed_down(site: UserSite) -> list[UserSite]:
    """The site, then each caller that the data came from, as far as there is a choice of callers."""
    sites, frame = [site], site
    for caller in site.callers:
        if frame.code.co_name not in _COMPREHENSIONS:  # Its statement is that of the frame around it.
            if not _uses_parameters(sites[-1], frame, with_callee=len(sites) > 1):
                break
            place = _place_of(caller)
            has_arguments = place and (place.call.args or place.call.keywords)
            if not place or not (has_arguments or place.callee == frame.code.co_name):
                break  # A framework has called the function.
            sites.append(caller)
        frame = caller
    while len(sites) > 1 and sites[-1].source is sites[-2].source and len(_alike(sites[-1])) == 1:
        sites.pop()
    return sites


def _uses_parameters(site: UserSite, function: UserSite, with_callee: bool) -> bool:
    """Whether the call's arguments may come from those of the function that it is in."""
    if not site.call or not site.node:
        return False
    given = [*site.call.args, *site.call.keywords, *[site.call.func] * with_callee]
    wanted = {name for part in given for name in _variables(part)}
    lines = _variables_by_line(site.source)
    for line in range(site.node.lineno, function.code.co_firstlineno - 1, -1):
        if not wanted.isdisjoint(used := lines.get(line, set())):
            wanted |= used
    arguments = inspect.getargs(function.code)
    return not wanted.isdisjoint([*arguments.args, arguments.varargs, arguments.varkw])


@lru_cache(maxsize=64)
def _variables_by_line(source: Source) -> dict[int, set[str]]:
    """Those of each statement, under its first line. Of a block, those of its head."""
    found: dict[int, set[str]] = {}
    for node in ast.walk(source.tree):
        if isinstance(node, ast.stmt):
            for part in ast.iter_child_nodes(node):
                if isinstance(part, ast.expr | ast.withitem):
                    found.setdefault(node.lineno, set()).update(_variables(part))
    return found


def _variables(node: ast.AST) -> Iterator[str]:
    names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    return (name for name in names if not _SESSION.fullmatch(name))


def _part(site: UserSite, operation: str, columns: Sequence[str]) -> str:
    """The call's variable, with its function and a word of its own if others have that variable too."""
    if not (place := _place_of(site)):
        return operation
    name = place.variable or operation or place.callee
    if not operation and place.variable:  # Two helpers may fill one variable in turn.
        name = f"{name}/{place.callee}"
    twins = [other for other in _alike(site) if other.variable == place.variable]
    if len(twins) > 1 and place.function:
        name = f"{place.function}/{name}"
    twins = [other for other in twins if other.function == place.function]
    if len(twins) <= 1:
        return name
    taken = {word for other in twins if other is not place for word, _ in _words(other)}
    own = (word for word, is_name in _words(place) if is_name or word in columns)
    return f"{name}#{next((word for word in own if word not in taken), twins.index(place) + 1)}"


def _words(place: _Place) -> Iterator[tuple[str, bool]]:
    """Those of a call, then the tables that its statement names. False marks what may be a value."""
    for part in (part for given in [*place.call.args, *place.call.keywords] for part in ast.walk(given)):
        if isinstance(part, ast.Name):
            yield part.id, True
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            yield from ((word, False) for word in re.findall(r"\w+", part.value))
    for call in calls_in(place.statement):
        table = getattr(call.args[0], "value", None) if call.args else None
        if _NAMES_A_TABLE.fullmatch(getattr(call.func, "attr", "")) and isinstance(table, str):
            yield re.split(r"\W+", table.strip("` "))[-1], True


def _alike(site: UserSite) -> list[_Place]:
    """The calls of the same function in its file."""
    own = _place_of(site)
    return [place for place in _places(site.source).values() if own and place.callee == own.callee]


def _place_of(site: UserSite) -> _Place | None:
    return _places(site.source).get(site.call) if site.call else None


@lru_cache(maxsize=64)
def _places(source: Source) -> dict[ast.Call, _Place]:
    """In the order of the file."""
    found: list[_Place] = []
    stack: list[tuple[ast.AST, ast.AST, str]] = [(source.tree, source.tree, "")]
    while stack:
        node, statement, function = stack.pop()
        statement = node if isinstance(node, ast.stmt) else statement
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            function = f"{function}/{node.name}".lstrip("/")
        elif isinstance(node, ast.Call):
            found.append(_Place(node, statement, function, assigned(statement, node) or ""))
        stack += [(child, statement, function) for child in ast.iter_child_nodes(node)]
    return {one.call: one for one in sorted(found, key=lambda p: (p.call.lineno, p.call.col_offset))}
