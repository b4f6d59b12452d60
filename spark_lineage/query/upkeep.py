"""Changes that people make to a store. Each is one more event: nothing stored is ever altered."""

import os
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from math import inf, nextafter

from spark_lineage.model import Action, Dataset, Domain, Event, Path
from spark_lineage.query.names import candidates, find_column, find_dataset
from spark_lineage.query.snapshot import Moment, StoreLike, seconds, store_of
from spark_lineage.store.base import LineageStore
from spark_lineage.store.content import Content
from spark_lineage.store.records import EVERYTHING

_STORE = Dataset(EVERYTHING, Domain.STAGE)


def set_masking_policy(column: str, policy: str = "masked", *, store: StoreLike = None) -> None:
    """From now on, edges into the column have the target status MASKED."""
    editor = _Editor(store)
    editor.mark(Action.MASK, *find_column(editor.index, column), _text("policy", policy))


def unset_masking_policy(column: str, *, store: StoreLike = None) -> None:
    editor = _Editor(store)
    editor.mark(Action.UNMASK, *find_column(editor.index, column))


def tag(column: str, tag: str = "pii", *, store: StoreLike = None) -> None:
    """Tag a column or a struct field. The tag follows its values downstream."""
    editor = _Editor(store)
    editor.mark(Action.TAG, *find_column(editor.index, column), _text("tag", tag))


def untag(column: str, tag: str = "pii", *, store: StoreLike = None) -> None:
    editor = _Editor(store)
    content, path = find_column(editor.index, column)
    own = [name.lower() for field, name in content.tags() if content.keys(field) == content.keys(path)]
    if tag.strip().lower() not in own:
        raise LookupError(f"the tag {tag!r} is not set on {column}: remove it where it is set, upstream")
    editor.mark(Action.UNTAG, content, path, tag.strip())


def drop(name: str, *, store: StoreLike = None) -> None:
    """Hide the edges of a dataset that was deleted by other means, such as a folder of files."""
    editor = _Editor(store)
    editor.mark(Action.DROP, find_dataset(editor.index, name))


def undrop(name: str, *, store: StoreLike = None) -> None:
    """Restore the edges of the last dropped object of that name."""
    editor = _Editor(store)
    dataset = editor.dropped(name)
    if editor.index.at(dataset.name).made:
        raise ValueError(f"{dataset.name} exists again: drop or rename that one first")
    editor.record(Action.UNDROP, dataset)


def vacuum(
    name: str | None = None, *, before: Moment | timedelta | None = None, store: StoreLike = None
) -> None:
    """Make drops final: of one name or of all, and all of them or those before a time or an age."""
    editor = _Editor(store)
    target = _STORE if name is None else editor.dropped(name)
    editor.record(Action.VACUUM, target, value="" if before is None else _cutoff(before))


def expire(before: Moment | timedelta, *, store: StoreLike = None) -> None:
    """Forget the DML patterns that last ran before a time or an age. CTAS and views stay."""
    _Editor(store).record(Action.EXPIRE, _STORE, value=_cutoff(before))


def sync(
    store: LineageStore, existing: Callable[[Dataset], bool], views: Iterable[Event]
) -> tuple[list[str], list[str]]:
    """See `LineageStore.sync`."""
    editor = _Editor(store)
    index = editor.index
    objects = (index.at(name) for name in index.tables.lookup("tail"))
    known = (Dataset(o.name, o.domain) for o in objects if o.known)
    gone = [each for each in known if each.domain in (Domain.TABLE, Domain.VIEW) and not existing(each)]
    for table in gone:
        editor.record(Action.DROP, table)
    hidden = [table.name for table in gone]
    unknown = [v for v in views if v.target.name in hidden or not index.at(v.target.name).content.writes]
    for view in unknown:
        # CREATE would make a new object, and so cut the view off from those who have read it.
        store.append(view._replace(action=Action.OVERWRITE, time=editor.next_time(view.target.name)))
    return hidden, [view.target.name for view in unknown]


class _Editor:
    def __init__(self, store: StoreLike) -> None:
        self.store = store_of(store)
        self.index = self.store.index()
        self._last = -inf

    def next_time(self, name: str) -> float:
        """Now, or later if a clock that runs ahead has stamped what this change is about."""
        self._last = max(time.time(), nextafter(max(self._last, self.index.history(name).end), inf))
        return self._last

    def record(self, action: Action, target: Dataset, field: Path = (), value: str = "") -> None:
        event = Event(os.urandom(16).hex(), self.next_time(target.name), action, target)
        self.store.append(event._replace(field=field, value=value))

    def mark(self, action: Action, content: Content, field: Path = (), value: str = "") -> None:
        self.record(action, Dataset(content.name, content.shown.domain), field, value)

    def dropped(self, name: str) -> Dataset:
        names = candidates(self.index, name)
        found = [o for each in names if (o := self.index.history(each).restorable(each))]
        if len(found) > 1:
            raise LookupError(f"{name!r} is ambiguous: it may be {', '.join(o.name for o in found)}")
        if not found:
            raise LookupError(f"nothing called {name!r} was dropped, or it has been vacuumed")
        return Dataset(found[0].name, found[0].domain)


def _cutoff(before: Moment | timedelta) -> str:
    now = time.time()
    cutoff = now - before.total_seconds() if isinstance(before, timedelta) else seconds(before)
    if not cutoff <= now:
        raise ValueError(f"{before} is not in the past")
    return repr(cutoff)


def _text(what: str, value: str) -> str:
    if not value.strip():
        raise ValueError(f"a {what} needs a name")
    return value.strip()
