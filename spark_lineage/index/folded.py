"""A dataset whose parts have dates or UUIDs in their names.

Each part has a history of its own, as any table or folder has. This is the sum of them that questions
are asked about, and that answers name.
"""

from collections.abc import Iterable
from math import inf

from spark_lineage import dates
from spark_lineage.index.content import Content, Object, StoredWrite, by_time
from spark_lineage.model import Action


class Folded(Content):
    def __init__(self, name: str, members: Iterable[Content]) -> None:
        """`members` have had a name that folds to this one. Some may have been renamed since."""
        super().__init__()
        self.members = sorted(members, key=_last_seen, reverse=True)
        self._own = [member for member in self.members if member.name == name]
        # The folded name itself is known from a tag too, and that is no data.
        real = [one for one in self._own if one.shown.name != name or one.columns or one.writes]
        there = [one for one in real if one.exists]
        known = there or [one for one in real if one.shown.known]
        like = (known or self.members)[0].shown
        self._shown = Object(name, like.domain, self, bool(known), like.made, dates.fold(like.location))
        self._shown.dropped = None if there else like.dropped
        self._shown.vacuumed = bool(known) and all(one.shown.vacuumed for one in known)
        self.objects = [self._shown, *(object for one in self._own for object in one.objects)]
        self.names = {name: None} | {each: None for one in self.members for each in one.names}
        self.writes = sorted((w for one in self._own for w in one.writes), key=lambda w: w.entry.order)
        self.newest = self.writes[-1].content if self.writes else None
        self.marks = sorted((mark for one in self.members for mark in one.marks), key=by_time)
        for one in self.members:
            self.twins |= one.twins
            self.is_read_whole |= one.is_read_whole
            self.strays |= one.strays
            self.unmasked |= one.unmasked
            self.declared |= one.declared
        for column in (column for one in known for column in one.columns.values()):
            self.columns.setdefault(self.key(column.name), column)

    @property
    def shown(self) -> Object:
        return self._shown

    @property
    def exists(self) -> bool:
        return self._shown.known and not self._shown.dropped

    @property
    def parts(self) -> list[Content]:
        return [part for one in self._own for part in one.parts]

    def former_keys(self, column: str) -> set[str]:
        return {self.key(column)}.union(*(one.former_keys(column) for one in self._own if one.changes))

    def held(
        self, time: float = inf, *, through_itself: bool = False, among: list[StoredWrite] | None = None
    ) -> list[StoredWrite]:
        there = (one for one in self._own if one.exists or _dropped_after(one, time))
        found = (write for one in there for write in one.held(time, through_itself=through_itself))
        return sorted(found, key=lambda write: write.entry.order, reverse=True)


def _last_seen(part: Content) -> tuple[float, str]:
    return part.writes[-1].time if part.writes else -inf, part.shown.name


def _dropped_after(part: Content, time: float) -> bool:
    drop = part.shown.dropped
    return bool(drop and drop.head.action is Action.DROP and drop.time >= time)
