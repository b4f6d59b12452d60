"""Columns that someone has found harmless. An approval lapses when the column is computed otherwise."""

from functools import cache

from spark_lineage.index.content import Content, Mark
from spark_lineage.index.records import Entry, lasting
from spark_lineage.index.snapshot import Index
from spark_lineage.query.reach import APPROVED, MASKED, Stop


class Approvals:
    """Those of one tag."""

    def __init__(self, index: Index, tag: str) -> None:
        self._index, self._tag = index, tag
        self._of, self._approved = cache(Content.approvals), cache(self._recipes_when)
        self._recipes: dict[tuple[str, str, str], object] = {}

    def cover(self, stop: Stop) -> bool:
        mark = self._mark(stop)
        if not mark or stop.entry.time < mark.time:
            return bool(mark)
        return self._recipe(stop.entry, stop.link.output) in self._approved(stop.entry.name, mark)

    def note(self, stop: Stop) -> str | None:
        if not (mark := self._mark(stop)) or stop.state == MASKED:
            return None
        return mark.reason if stop.state == APPROVED else "its formula has changed since it was approved"

    def _mark(self, stop: Stop) -> Mark | None:
        """That of the stop's field, or of a struct or column around it."""
        if not stop.content or not (marks := self._of(stop.content)):
            return None
        keys = stop.content.keys(stop.path)
        return next(
            filter(None, (marks.get((keys[: n + 1], self._tag)) for n in range(len(keys)))), None
        )

    def _recipes_when(self, name: str, mark: Mark) -> set[object]:
        content = self._index.whole(self._index.at(name, mark.time).content)
        held = content.held(mark.time, through_itself=True)
        return {self._recipe(write.entry, mark.path[0]) for write in held}

    def _recipe(self, entry: Entry, column: str) -> object:
        """The formulas of a column, and the columns that they start from."""
        if (key := (entry.head.pattern, entry.head.definition, column.lower())) not in self._recipes:
            event = self._index.event(entry)
            made = [one for one in event.columns if one.column.lower() == column.lower()]
            steps = event.behind(at for one in made for at in one.steps)
            inputs = frozenset((i.column, i.path) for one in made for i in one.inputs if not i.possible)
            self._recipes[key] = frozenset(lasting(event.steps[at]) for at in steps), inputs
        return self._recipes[key]
