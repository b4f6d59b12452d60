"""What each name stood for at each time, found by replaying its events in time order.

Only names that a rename or a location has tied together affect one another, so a question replays
the few histories that it touches, and an event that arrives late needs no special care.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from math import inf
from operator import itemgetter

from spark_lineage.index.content import Content, Mark, Object, StoredWrite
from spark_lineage.index.records import EVERYTHING, Entry
from spark_lineage.model import Action, Domain


class History:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.bindings: dict[str, list[tuple[float, Object]]] = {}
        self.writes: dict[str, list[StoredWrite]] = {}  # by pattern, oldest first
        self.reads: dict[str, list[Entry]] = {}  # of rows taken to the driver, likewise
        self.end = -inf  # the time of its last entry
        for entry in sorted(entries, key=lambda entry: (entry.order, entry.run_id, entry.head.name)):
            if rule := _RULES.get(entry.head.action):
                rule(self, entry)
            self.end = entry.time

    def at(self, name: str, time: float = inf, run_id: str | None = None) -> Object:
        """What the name stood for just before a time."""
        if name not in self.bindings:
            self._bind(name, -inf)
        bindings = self.bindings[name]
        at = bisect_left(bindings, time, key=itemgetter(0)) - 1
        since, found = bindings[at]
        if at and run_id and not any(write.time < time for write in found.content.writes[:1]):
            # A run that dropped a table and did not make it again can only have read it before.
            earlier = bindings[at - 1][1]
            drop = earlier.dropped
            if drop and drop.head.action is Action.DROP and (drop.time, drop.run_id) == (since, run_id):
                return earlier
        return found

    def runs(self, pattern: str) -> list[tuple[Entry, StoredWrite | None]]:
        """Each time that a pattern ran, oldest first. A read to the driver has no StoredWrite."""
        reads = ((entry, None) for entry in self.reads.get(pattern, ()))
        return [*((write.entry, write) for write in self.writes.get(pattern, ())), *reads]

    def objects(self, name: str | None = None) -> list[Object]:
        """All that have had the name, or any name, oldest first."""
        names = self.bindings if name is None else [name]
        return list(dict.fromkeys(o for name in names for _, o in self.bindings.get(name, ())))

    def _bind(self, name: str, time: float, object: Object | None = None) -> Object:
        if object is None:
            object = Object(name, Domain.STAGE, Content())
            object.content.objects.append(object)
            if name in self.bindings and (earlier := self.bindings[name][-1][1]).name == name:
                by_hand = [tag for tag in earlier.content.tags() if tag not in earlier.content.declared]
                approvals = earlier.content.approvals().values()
                object.content.marks = [*approvals, *(Mark(time, Action.TAG, *tag) for tag in by_hand)]
        object.content.names[name] = None
        self.bindings.setdefault(name, []).append((time, object))
        return object

    def _meet(self, object: Object, entry: Entry) -> Object:
        object.known, object.domain = True, entry.head.domain
        self._locate(object, entry.head.location, entry.time)
        return object

    def _locate(self, table: Object, location: str, time: float) -> None:
        if location in ("", table.location, table.name):
            return
        if table.location and self.at(table.location).content is table.content:
            self._vacate(table.location, time)
        table.location, files = location, self.at(location)
        tables = [o for o in files.content.objects if o.domain is not Domain.STAGE]
        written_as_files = any(write.object is files for write in files.content.held())
        if tables and all(o.dropped for o in tables) and not written_as_files:
            files = self._vacate(location, time)  # The files went with their table.
        if files.content is not table.content:
            table.content.absorb(files.content)

    def _vacate(self, location: str, time: float) -> Object:
        """Give the location a new, empty object. Its content stays with the table that had it."""
        self.at(location).known = False
        return self._bind(location, time)

    def _sight(self, entry: Entry) -> None:
        object = self.at(entry.head.name, inf, entry.run_id)
        if not object.dropped:
            self._meet(object, entry).content.see_read(entry.head.columns, entry.time)

    def _write(self, entry: Entry) -> None:
        head = entry.head
        object = self.at(head.name)
        creates = head.action is Action.CREATE and head.domain is not Domain.STAGE
        if creates:
            object.dropped = entry
            object = self._bind(head.name, entry.time)
        object.made = True
        content = self._meet(object, entry).content
        if creates and not head.kind:  # It may stand over files that are already there.
            content.see_read(head.columns, entry.time)
            return
        replaces = head.action is not Action.APPEND
        itself = any(name in self.bindings and self.at(name).content is content for name in head.sources)
        content.see(head.columns, entry.time, whole=replaces)
        write = StoredWrite(entry.time, entry, object, replaces, itself and not creates)
        content.writes.append(write)
        self.writes.setdefault(head.pattern, []).append(write)

    def _read(self, entry: Entry) -> None:
        self.reads.setdefault(entry.head.pattern, []).append(entry)

    def _drop(self, entry: Entry) -> None:
        self.at(entry.head.name).dropped = entry
        self._bind(entry.head.name, entry.time)

    def restorable(self, name: str) -> Object | None:
        """The last object that was dropped under the name, unless it has been vacuumed."""
        dropped = [o for o in self.objects(name) if o.dropped and o.known and not o.vacuumed]
        return next((o for o in reversed(dropped) if o.name == name), None)

    def _undrop(self, entry: Entry) -> None:
        name = entry.head.name
        if (object := self.restorable(name)) and not self.at(name).made:
            object.dropped = None
            object.content.absorb(self.at(name).content)  # with whatever was read there meanwhile
            self.at(name).known = False
            self._bind(name, entry.time, object)

    def _vacuum(self, entry: Entry) -> None:
        name, before = entry.head.name, cutoff(entry)
        for object in self.objects(None if name == EVERYTHING else name):
            if object.dropped and object.dropped.time <= before:
                object.vacuumed = True

    def _rename(self, entry: Entry) -> None:
        old, new = entry.head.name, entry.head.value
        if old == new:
            return
        object = self.at(old)
        self.at(new).dropped = entry
        if not object.known:
            object.known, object.domain = True, entry.head.domain
        object.name, object.made = new, True
        self._bind(new, entry.time, object)
        self._bind(old, entry.time)
        self._locate(object, entry.head.location, entry.time)

    def _alter(self, entry: Entry) -> None:
        head = entry.head
        if not head.field:
            return
        content = self._meet(self.at(head.name), entry).content
        if head.action is Action.ADD_COLUMN:
            content.add(head.field)
        else:
            new_name = head.value if head.action is Action.RENAME_COLUMN else None
            content.alter(head.field, new_name, entry.time)

    def _mark(self, entry: Entry) -> None:
        head = entry.head
        assert head.action
        content = self._meet(self.at(head.name), entry).content
        content.marks.append(Mark(entry.time, head.action, head.field, head.value, head.reason))


def cutoff(entry: Entry) -> float:
    """The time up to which a VACUUM or an EXPIRE reaches."""
    return float(entry.head.value or entry.time)


_RULES: dict[Action | None, Callable[[History, Entry], None]] = {
    None: History._sight,
    Action.CREATE: History._write,
    Action.OVERWRITE: History._write,
    Action.APPEND: History._write,
    Action.READ: History._read,
    Action.DROP: History._drop,
    Action.UNDROP: History._undrop,
    Action.VACUUM: History._vacuum,
    Action.RENAME: History._rename,
    Action.ADD_COLUMN: History._alter,
    Action.DROP_COLUMN: History._alter,
    Action.RENAME_COLUMN: History._alter,
    Action.MASK: History._mark,
    Action.UNMASK: History._mark,
    Action.TAG: History._mark,
    Action.UNTAG: History._mark,
    Action.APPROVE: History._mark,
    Action.UNAPPROVE: History._mark,
}
