"""The shape of a plan's text: its tree of lines, and the lists and brackets in a line."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from spark_lineage.capture.connect.requests import MARKER, Unreadable
from spark_lineage.capture.connect.strings import restored
from spark_lineage.capture.schemas import printed_column
from spark_lineage.model import Column
from spark_lineage.plan.tree import Node

CUT = re.compile(r"\.\.\. (\d+) more fields?")
_ANALYZED = "\n== Analyzed Logical Plan ==\n"
_LINE = re.compile(r"((?:[ :]  )*)[+:]- (?=[!~]?[A-Z])")


@dataclass(eq=False)
class Line:
    kind: str
    text: str  # after the kind
    parent: "Line | None" = None
    children: list["Line"] = field(default_factory=list)
    subqueries: list["Line"] = field(default_factory=list)
    marker: int | None = None  # the nearest at or above it
    in_subquery: bool = False
    node: Node = field(default_factory=lambda: Node(""))


def lines(explained: str) -> Line:
    _, found, text = explained.partition(_ANALYZED)
    analyzed = text.partition("\n== Optimized Logical Plan ==\n")[0]
    analyzed = f"\n{analyzed}".replace("\n~GlobalLimit 0\n", "\nGlobalLimit 0\n", 1)  # of a stream
    _, root, text = analyzed.partition("\nGlobalLimit 0\n")
    if not found or not root:
        raise Unreadable("the server did not show an analyzed plan")
    top = last = Line("GlobalLimit", " 0")
    open_lines = {0: top}  # by depth
    for row in text.rstrip("\n").split("\n"):
        if not (prefix := _LINE.match(row)):
            last.text += "\n" + row  # a name with a line break
            continue
        depth = len(prefix[1]) // 3 + 1
        open_lines = {above: line for above, line in open_lines.items() if above < depth}
        parent = open_lines.get(depth - 1) or open_lines[depth - 2]
        kind = re.match(r"[!~]?(\w+)(.*)", row[prefix.end() :], re.DOTALL)
        assert kind
        last = open_lines[depth] = Line(kind[1], kind[2], parent, marker=parent.marker)
        (parent.children if depth - 1 in open_lines else parent.subqueries).append(last)
        last.in_subquery = parent.in_subquery or depth - 1 not in open_lines
        if marker := last.kind == "Repartition" and re.fullmatch(r" (2\d{9}), false", last.text):
            last.kind, last.marker = "Marker", int(marker[1]) - MARKER
    return top


def header(explained: str, names: list[str] | None = None) -> tuple[Column, ...]:
    """The columns above the analyzed plan. Empty unless they are unambiguous, and have these `names`."""
    line = restored(explained.partition(_ANALYZED)[2].partition("\n")[0])
    if names is None:
        names = [part.rpartition(": ")[0] for part in line.split(", ")]
    columns, at, line = [], 0, f"{line}, "
    for name in names:
        if not name or not line.startswith(f"{name}: ", at):
            return ()
        end = line.find(", ", start := at + len(name) + 2)
        columns.append(printed_column(name, line[start:end]))
        at = end + 2
    return tuple(columns) if at == len(line) and not CUT.search(line) else ()


def upwards(line: Line | None) -> Iterator[Line]:
    while line:
        yield line
        line = line.parent


def outside_brackets(text: str, at: int, wanted: str) -> Iterator[re.Match[str]]:
    depth = 0
    for found in re.compile(rf"({wanted})|[][()]").finditer(text, at):
        if found[1] and not depth:
            yield found
        depth += len(re.findall(r"[(\[]", found[0])) - len(re.findall(r"[)\]]", found[0]))


def list_end(text: str, opening: int) -> int:
    for found in outside_brackets(text, opening + 1, r"\]"):
        return found.end()
    raise Unreadable("its text has brackets that do not match")


def split(text: str) -> list[str]:
    commas = [found.start() for found in outside_brackets(text, 0, ", ")]
    return [text[a + 2 : b] for a, b in itertools.pairwise([-2, *commas, len(text)]) if text]
