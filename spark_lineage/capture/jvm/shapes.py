"""Formulas that differ only in their columns and literals. Jobs are full of them, and one is walked."""

import re

from spark_lineage import sql_text
from spark_lineage.capture import jvm
from spark_lineage.plan.formulas import NUMBER_CAST
from spark_lineage.plan.tree import Expression
from spark_lineage.walk import bottom_up

MAX_SHAPES = 10_000

_COLUMN = re.compile(r"\w+#\d+")
_TOKEN = re.compile(rf"(?P<literal>{sql_text.STRING}|\d[\w.]*)|[\w.]+\(?", re.DOTALL)

_walked: dict[object, list[Expression]] = {}  # parts, bottom up; a column's id is its position


class Shape:
    """`sql` gives the form, and `text` the columns' ids. A quoted name or a `#` could blur either."""

    def __init__(self, sql: str, text: str) -> None:
        self._sql, self._key = sql, None
        if re.search(r"[`#]|CAST\(", NUMBER_CAST.sub("", sql)) or "more field" in text:
            return
        mentions = _COLUMN.findall(text)
        position = {mention: at for at, mention in enumerate(dict.fromkeys(mentions))}
        self._columns = [jvm.attribute(mention) for mention in position]
        names = {column.name for column in self._columns}

        def blank(token: re.Match[str]) -> str:
            if token[0].rpartition(".")[2] in names:
                return "#"
            return "0" if token["literal"] else token[0]

        form = _TOKEN.sub(blank, sql)
        if form.count("#") <= len(mentions):  # or a column is named like a keyword or a number
            # Only the text shows a struct's cast, and that a function is a UDF, which has an id.
            self._key = form, text.count("#"), text.count("cast("), *map(position.get, mentions)

    def recall(self) -> Expression | None:
        if self._key not in _walked:
            return None
        parts = _copied(_walked[self._key])
        for part in _references(parts):
            part.id, part.name, _ = self._columns[part.id]
        parts[-1].sql = self._sql
        return parts[-1]

    def learn(self, root: Expression) -> None:
        parts = _copied(bottom_up([root], lambda part: part.children))
        if self._key and not any(map(_depends_on_more, parts)) and len(_walked) < MAX_SHAPES:
            ids = [column.id for column in self._columns]
            if sorted({part.id for part in _references(parts)}) == sorted(ids):
                for part in _references(parts):
                    part.id = ids.index(part.id)
                _walked[self._key] = parts


def _copied(parts: list[Expression]) -> list[Expression]:
    copies: dict[Expression, Expression] = {}
    for part in parts:
        children = [copies[child] for child in part.children]
        copies[part] = Expression(
            part.kind, children, part.name, part.id, "", part.fields, plan=part.plan
        )
    return list(copies.values())


def _references(parts: list[Expression]) -> list[Expression]:
    return [part for part in parts if part.kind == "AttributeReference"]


def _depends_on_more(part: Expression) -> bool:
    """On types, a literal's value or another plan, none of which its form shows."""
    if part.kind in ("Cast", "NoOpCast"):
        return part.children[0].kind != "Literal"
    return bool(part.plan or part.fields or (part.name and part.kind != "AttributeReference"))
