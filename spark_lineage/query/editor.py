"""Turns a change by hand into one more event. Nothing that is stored is ever altered."""

import os
import time
from collections.abc import Callable, Iterable
from math import inf, nextafter

from spark_lineage import dates, naming
from spark_lineage.errors import AmbiguousError, ArgumentError, NotFoundError
from spark_lineage.index.content import Content, Object
from spark_lineage.index.folded import Folded
from spark_lineage.index.homes import unqualified
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Action, Dataset, Domain, Event, Path
from spark_lineage.query.names import candidates, find_dataset, some


class Editor:
    def __init__(self, index: Index, append: Callable[[Event], None]) -> None:
        self.index, self._append = index, append
        self._last = -inf

    def record(
        self, action: Action, target: Dataset, field: Path = (), value: str = "", reason: str = ""
    ) -> None:
        self.add(Event("", 0, action, target, field=field, value=value, reason=reason))

    def add(self, event: Event) -> None:
        """Gives it an id and a time."""
        self._append(event._replace(id=os.urandom(16).hex(), time=self._next_time(event.target.name)))

    def mark(
        self, action: Action, content: Content, field: Path = (), value: str = "", reason: str = ""
    ) -> None:
        self.record(action, Dataset(content.name, content.shown.domain), field, value, reason)

    def dropped(self, name: str) -> Dataset:
        """The dropped dataset or part that a name means, if it can still be restored."""
        found = [o for each in self._meant(name) if (o := self._restorable(each))]
        if len(found) > 1:
            raise AmbiguousError(f"{name!r} is ambiguous: it may be {some(o.name for o in found)}")
        if not found:
            raise NotFoundError(f"nothing called {name!r} was dropped, or it has been vacuumed")
        return Dataset(found[0].name, found[0].domain)

    def _restorable(self, name: str) -> Object | None:
        whole = self.index.last(name)
        if isinstance(whole.content, Folded) and whole.name == name:
            return whole if whole.dropped and not whole.vacuumed else None
        return self.index.history(name).restorable(name)

    def existing(self, name: str) -> Dataset:
        """The dataset that a name means or, if it holds a date, only that part."""
        content = find_dataset(self.index, name)
        if naming.is_path(name) and naming.is_partition(name.strip(" `")):
            raise ArgumentError(
                f"{name!r} is one partition, and lineage is kept for all of {content.name}"
            )
        if dates.split(name)[1] and isinstance(content, Folded):
            parts = [part for each in self._meant(name) if (part := self.index.at(each).content).exists]
            if len(parts) != 1 or not parts[0].is_part:
                raise NotFoundError(f"{content.name} has no part {name!r}, or more than one")
            content = parts[0]
        return Dataset(content.shown.name, content.shown.domain)

    def _meant(self, name: str) -> list[str]:
        """As `candidates`, but a name that holds a date means the parts with that date."""
        index, stamps = self.index, [stamp.lower() for stamp in dates.split(name)[1]]
        found = candidates(index, name)
        if not stamps or any(dates.fold(each) != each for each in found):
            return found
        stored = (
            part
            for each in found
            for one in index.spellings.stored(each)
            for part in index.selection.all_parts(one)
        )
        dated = (
            part
            for part in stored
            if [s.lower() for s in dates.split(part)[1]][-len(stamps) :] == stamps
        )
        return [each for part in dated for each in index.spellings.meanings(part)]

    def sync(
        self, existing: Callable[[Dataset], bool], views: Iterable[Event]
    ) -> tuple[list[str], list[str]]:
        """See `LineageStore.sync`."""
        index = self.index
        names = (part for name in index.names() for part in (name, *index.selection.all_parts(name)))
        # No catalog knows a folded name, or one that holds its home.
        askable = (name for name in dict.fromkeys(names) if not dates.PLACEHOLDER.search(name))
        objects = (index.at(name) for name in askable if unqualified(name) == name)
        known = (Dataset(o.name, o.domain) for o in objects if o.known)
        gone = [
            each for each in known if each.domain in (Domain.TABLE, Domain.VIEW) and not existing(each)
        ]
        for table in gone:
            self.record(Action.DROP, table)
        hidden = [table.name for table in gone]
        unknown = [
            v for v in views if v.target.name in hidden or not index.at(v.target.name).content.writes
        ]
        for view in unknown:
            # CREATE would make a new object, and so cut the view off from those who have read it.
            self._append(view._replace(action=Action.OVERWRITE, time=self._next_time(view.target.name)))
        return hidden, [view.target.name for view in unknown]

    def _next_time(self, name: str) -> float:
        """Now, or later if a clock that runs ahead has stamped what this change is about."""
        self._last = max(time.time(), nextafter(max(self._last, self.index.end(name)), inf))
        return self._last
