"""The columns in a plan's text. One counts as recognized only if its id and its name both match."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from spark_lineage.capture.connect.expressions import Formulas
from spark_lineage.capture.connect.requests import Unreadable
from spark_lineage.capture.connect.strings import restored
from spark_lineage.capture.connect.text import CUT, Line
from spark_lineage.plan.tree import Attribute, Expression, reference

_ANCHOR = re.compile(r"#(\d+)L?(?:-T\d+ms)?")
_FIRST_HIDDEN = 1 << 37
_hidden_ids = itertools.count(_FIRST_HIDDEN)


def hidden(name: str = "") -> Attribute:
    """A column whose id the text does not show."""
    return Attribute(next(_hidden_ids), name)


@dataclass
class Columns:
    """Those of one plan, as far as it has been read."""

    types: dict[int, str] = field(default_factory=dict)  # by id, where known
    parameters: set[int] = field(default_factory=set)  # the ids of what may be a SQL function's
    is_cut: bool = False
    # Not those of an operator's input alone: a cut list hides some, and a subquery may use its user's.
    _seen: dict[int, Attribute] = field(default_factory=dict)
    _ids: dict[str, int] = field(default_factory=dict)  # by the text of a column that was passed on
    _inputs: list[list[Attribute]] = field(default_factory=list)  # of each operator that has formulas

    def add(self, output: list[Attribute]) -> None:
        self._seen |= {column.id: column for column in output}

    def same_types(self, new: Iterable[Attribute], old: Iterable[Attribute]) -> None:
        pairs = zip(new, old, strict=False)
        self.types |= {copy.id: self.types[first.id] for copy, first in pairs if first.id in self.types}

    def passed_on(self, items: Iterable[str]) -> list[Attribute]:
        """The columns that a projection's list starts with: the quick way through a wide plan."""
        found, seen, ids = [], self._seen, self._ids
        for item in items:
            if item not in ids:
                name, _, id = item.removesuffix("L").rpartition("#")
                if not (column := id.isdecimal() and seen.get(int(id))) or column.name != name:
                    break
                ids[item] = column.id
            found.append(seen[ids[item]])
        return found

    def with_slots(self, line: Line, text: str, formulas: Formulas) -> str:
        """The text with a slot for each column and variable, found from its end."""
        inputs = [column for child in line.children for column in child.node.output]
        ids, pieces, end = {column.id for column in inputs}, [], len(text)
        for anchor in reversed(list(_ANCHOR.finditer(text))):
            if anchor.start() < end and (found := self._at(text, anchor)):
                start, part = found
                is_outer = text.endswith("outer(", 0, start)
                if part.kind == "AttributeReference" and part.id not in ids and not is_outer:
                    part = self._renumbered(part, inputs)
                pieces += [text[anchor.end() : end], formulas.slot(part, text[start : anchor.end()])]
                end = start
        self._inputs.append(inputs)
        return text[:end] + "".join(reversed(pieces))

    def _at(self, text: str, anchor: re.Match[str]) -> tuple[int, Expression] | None:
        """The column or variable whose id is at `anchor`, and where its text starts."""
        id, end = int(anchor[1]), anchor.start()
        if column := self._seen.get(id):
            name = text[end - len(column.name) : end]
            if name == column.name or restored(name).lower() == column.name.lower():
                return end - len(name), reference(column)
        if variable := re.search(r"lambda (\w+)$", text[max(end - 200, 0) : end]):
            return end - len(variable[0]), Expression("NamedLambdaVariable", [], variable[1], id)
        return None

    def _renumbered(self, part: Expression, inputs: list[Attribute]) -> Expression:
        """Where Spark has copied an operator, `nullif` and its like show the ids of the original."""
        names = [column.name for column in inputs]
        for earlier in self._inputs:
            if len(earlier) == len(inputs) and [column.name for column in earlier] == names:
                for old, new in zip(earlier, inputs, strict=True):
                    if old.id == part.id and new.id < _FIRST_HIDDEN:
                        return reference(new)
        return part

    def listed(self, text: str, line: Line, names: list[str] | None = None) -> list[Attribute]:
        """The list of attributes that `text` starts with. `names` are those that it should have."""
        output: list[Attribute] = []
        at = 1
        while text[at] != "]":
            if cut := CUT.match(text, at):
                self.is_cut = True
                rest = (names or [])[len(output) :] + [""] * int(cut[1])
                return output + list(map(hidden, rest[: int(cut[1])]))
            name, id, at = name_at(text, at, (",", "]"))
            output.append(Attribute(id, name))
            at += text[at] == ","
            at += line.kind != "Relation" and text[at] == " "  # It alone prints no space.
        return output


def name_at(text: str, at: int, separators: tuple[str, ...] = (", ", "]")) -> tuple[str, int, int]:
    """The name and id of the column that starts at `at`, and where it ends."""
    for anchor in _ANCHOR.finditer(text, at):
        if text.startswith(separators, anchor.end()):
            return restored(text[at : anchor.start()]), int(anchor[1]), anchor.end()
    raise Unreadable("a column's name cannot be told from the text around it")


def mentioned_above(line: Line, columns: list[Attribute]) -> list[Attribute]:
    """The ids of an operator whose text does not show its columns, from the operator that uses them."""
    above = line.parent
    while above and above.kind in ("SubqueryAlias", "Marker"):
        above = above.parent
    text = above.text if above and len(above.children) == 1 else ""

    def ids(pattern: str) -> list[int]:
        return [int(id) for id in re.findall(rf"(?<=[ (\[])(?<! AS )(?<!outer\(){pattern}#(\d+)", text)]

    names, found = [column.name for column in columns], []
    renaming = ", ".join(rf"{re.escape(name)}#(\d+)L? AS [^#]+#\d+L?" for name in names)
    if listed := re.fullmatch(rf" \[{renaming}\]", text):  # `WITH RECURSIVE r(a, b)`
        return [c._replace(id=int(id)) for c, id in zip(columns, listed.groups(), strict=True)]
    for column in columns:
        named = set(ids(re.escape(column.name)))
        is_certain = len(named) == 1 == names.count(column.name)
        found.append(column._replace(id=named.pop() if is_certain else hidden().id))
    return found
