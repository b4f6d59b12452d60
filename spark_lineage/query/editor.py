"""Turns a change by hand into one more event. Nothing that is stored is ever altered."""

import os
import time
from collections.abc import Callable, Iterable
from math import inf, nextafter

from spark_lineage.errors import AmbiguousError, NotFoundError
from spark_lineage.index.content import Content
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Action, Dataset, Domain, Event, Path
from spark_lineage.query.names import candidates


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
        """The dropped dataset that a name means, if it can still be restored."""
        names = candidates(self.index, name)
        found = [o for each in names if (o := self.index.history(each).restorable(each))]
        if len(found) > 1:
            raise AmbiguousError(f"{name!r} is ambiguous: it may be {', '.join(o.name for o in found)}")
        if not found:
            raise NotFoundError(f"nothing called {name!r} was dropped, or it has been vacuumed")
        return Dataset(found[0].name, found[0].domain)

    def sync(
        self, existing: Callable[[Dataset], bool], views: Iterable[Event]
    ) -> tuple[list[str], list[str]]:
        """See `LineageStore.sync`."""
        index = self.index
        known = (Dataset(o.name, o.domain) for o in map(index.at, index.names()) if o.known)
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
        self._last = max(time.time(), nextafter(max(self._last, self.index.history(name).end), inf))
        return self._last
