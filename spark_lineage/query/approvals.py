"""Columns that someone has found harmless. An approval lapses when the column is computed otherwise."""

from functools import cache

from spark_lineage.git import Checkout
from spark_lineage.index.content import Content, Mark
from spark_lineage.index.records import Entry
from spark_lineage.index.snapshot import Index
from spark_lineage.query.changes import CHANGED, UNTOLD, Comparison
from spark_lineage.query.definitions import Definition, from_events
from spark_lineage.query.flow import LinkedWrite, Walk
from spark_lineage.query.reach import APPROVED, MASKED, Stop
from spark_lineage.walk import bottom_up

_LAPSED = {
    CHANGED: "its formula, or that of an input, has changed since it was approved",
    UNTOLD: "its masked strings may have changed since it was approved: ask in a checkout of its jobs",
}
_Recipe = list[tuple[str, Definition]]
"""How a column was made, and each column behind it, with the name of its dataset."""


class Approvals:
    """Those of one tag."""

    def __init__(self, index: Index, tag: str) -> None:
        self._index, self._tag = index, tag
        self._walk, self._comparison = Walk(index), Comparison(Checkout())
        self._of, self._approved = cache(Content.approvals), cache(self._recipe_when)
        self._definitions = cache(lambda write: from_events(index, [write.event]))

    def cover(self, stop: Stop) -> bool:
        return bool((mark := self._mark(stop)) and not self._lapse(stop, mark))

    def note(self, stop: Stop) -> str | None:
        if not (mark := self._mark(stop)) or stop.state == MASKED:
            return None
        return mark.reason if stop.state == APPROVED else _LAPSED.get(self._lapse(stop, mark))

    def _mark(self, stop: Stop) -> Mark | None:
        """That of the stop's field, or of a struct or column around it."""
        if not stop.content or not (marks := self._of(stop.content)):
            return None
        keys = stop.content.keys(stop.path)
        return next(
            filter(None, (marks.get((keys[: n + 1], self._tag)) for n in range(len(keys)))), None
        )

    def _lapse(self, stop: Stop, mark: Mark) -> str:
        """CHANGED or UNTOLD, unless each column on the way is made as one of its writes was then."""
        if stop.entry.time < mark.time:
            return ""
        approved, found = self._approved(stop.entry.name, mark), set()
        for dataset, new in self._recipe(stop.entry, stop.link.output):
            olds = (old for name, old in approved if name == dataset and old.column == new.column)
            found.add(
                _first_of(("", UNTOLD, CHANGED), {self._comparison.verdict(old, new) for old in olds})
            )
        return _first_of((CHANGED, UNTOLD, ""), found)

    def _recipe_when(self, name: str, mark: Mark) -> _Recipe:
        content = self._index.whole(self._index.at(name, mark.time).content)
        held = content.held(mark.time, through_itself=True)
        unlike = {(write.entry.head.pattern, write.entry.head.definition): write for write in held}
        return [one for write in unlike.values() for one in self._recipe(write.entry, mark.path[0])]

    def _recipe(self, entry: Entry, column: str) -> _Recipe:
        last = self._walk.write(self._index.event(entry))
        starts = [(last, key) for key in last.columns if key.lower() == column.lower()]
        return [
            (dataset, columns[key.lower()])
            for write, key in bottom_up(starts, _makers)
            for dataset, columns in self._definitions(write).items()
            if key.lower() in columns
        ]


def _makers(column: tuple[LinkedWrite, str]) -> list[tuple[LinkedWrite, str]]:
    write, key = column
    inputs = (link for link in write.columns[key].inputs if not link.possible)
    return [maker for link in inputs for maker in write.makers(link.source, link.column)]


def _first_of(order: tuple[str, ...], found: set[str]) -> str:
    """The last one, if none is found."""
    return next((one for one in order if one in found), order[-1])
