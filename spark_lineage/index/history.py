"""What each name stood for at each time, found by replaying its events in time order.

Only names that a rename or a location has tied together affect one another, so a question replays
the few histories that it touches, and an event that arrives late needs no special care.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from math import inf
from operator import itemgetter

from spark_lineage.index.content import Content, Mark, Object, StoredWrite
from spark_lineage.index.layouts import is_by_name, layout_of
from spark_lineage.index.records import EVERYTHING, Entry
from spark_lineage.model import Action, Domain, Kind, Version


class History:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.bindings: dict[str, list[tuple[float, Object]]] = {}
        self.writes: dict[str, list[StoredWrite]] = {}  # by pattern, oldest first
        self.reads: dict[str, list[Entry]] = {}  # of rows taken to the driver, likewise
        self.entries = sorted(
            entries, key=lambda entry: (entry.time, entry.id, entry.run_id, entry.name)
        )
        self.end = self.entries[-1].time if self.entries else -inf
        for entry in self.entries:
            if rule := _RULES.get(entry.head.action):
                rule(self, entry)

    def at(self, name: str, time: float = inf, run_id: str | None = None) -> Object:
        """What the name stood for just before a time."""
        if name not in self.bindings:
            self._bind(name, -inf)
        bindings = self.bindings[name]
        at = bisect_left(bindings, time, key=itemgetter(0)) - 1
        since, found = bindings[at]
        if at and run_id and not found.content.has_rows(time):
            # A run that dropped a table and did not make it again can only have read it before.
            earlier = bindings[at - 1][1]
            drop = earlier.dropped
            if drop and drop.head.action is Action.DROP and (drop.time, drop.run_id) == (since, run_id):
                return earlier
        return found

    def runs_of(self, pattern: str) -> list[tuple[Entry, StoredWrite | None]]:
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
                content = earlier.content
                by_hand = (
                    Mark(time, Action.TAG, *t) for t in content.tags() if t not in content.declared
                )
                object.content.marks = [*content.approvals().values(), *by_hand]
        object.content.names[name] = None
        self.bindings.setdefault(name, []).append((time, object))
        return object

    def _meet(self, object: Object, entry: Entry) -> Object:
        object.known, object.domain, object.is_leftover = True, entry.head.domain, False
        object.first_run = entry.run_id if object.first_run is None else object.first_run
        object.is_external |= entry.head.is_external
        self._locate(object, entry)
        return object

    def _locate(self, table: Object, entry: Entry) -> None:
        location, time = entry.location, entry.time
        if location in ("", table.location, table.name):
            return
        if table.location and self.at(table.location).content is table.content:
            self._vacate(table.location, time)
        table.location, files = location, self.at(location)
        tables = [o for o in files.content.objects if o.domain is not Domain.STAGE]
        written_as_files = any(write.object is files for write in files.content.held())
        if tables and all(o.dropped for o in tables) and not written_as_files:
            stayed = any(o.is_external or (table.is_external and not o.made) for o in tables)
            if not stayed or entry.head.kind is Kind.CTAS:
                files = self._vacate(location, time)  # They went with their table, or are replaced.
            else:  # A new table inherits no masking policy.
                files.content.marks = [m for m in files.content.marks if m.action is not Action.MASK]
        if files.content is not table.content:
            table.content.absorb(files.content)

    def _vacate(self, location: str, time: float) -> Object:
        """Give the location a new, empty object. Its content stays with the table that had it."""
        self.at(location).known = False
        return self._bind(location, time)

    def _end(self, table: Object, entry: Entry) -> Object:
        """Drop what has the entry's name, and return the object that has it from now on."""
        table.dropped = entry
        files = self.at(table.location) if table.is_external and table.location else None
        if files and files.content is table.content and not files.known:
            files.known = files.is_leftover = True
        return self._bind(entry.name, entry.time)

    def _move(self, table: Object, entry: Entry) -> Object:
        """An overwrite puts an external table in other files. Its old ones keep their rows."""
        old, moved = table.content, self._end(table, entry)
        table.moved_to, new = moved, moved.content
        new.columns, new.changes, new.marks = dict(old.columns), [*old.changes], [*old.marks]
        return moved

    def _sight(self, entry: Entry) -> None:
        head, object = entry.head, self.at(entry.name, inf, entry.run_id)
        if object.dropped:
            return
        content = self._meet(object, entry).content
        layout = layout_of(head.domain, head.columns, head.files, is_read=True)
        content.is_read_whole |= bool(layout.record)
        if layout.has_own_names:
            content.sighted.append((entry.time, layout))
        # The names that a reader gives to positions or lines are not those of the dataset.
        last = content.writes[-1].entry.head if content.writes else None
        if not last or is_by_name(layout, layout_of(last.domain, last.columns, last.files)):
            is_files = head.domain is Domain.STAGE  # Each reader of files may choose its own types.
            content.see_read(content.with_fields(head.columns) if is_files else head.columns, entry.time)
        elif head.domain is Domain.TABLE:
            content.see_renamed(layout_of(last.domain, last.columns, last.files).columns, layout.columns)

    def _write(self, entry: Entry) -> None:
        head = entry.head
        object = self.at(entry.name)
        creates = head.action is Action.CREATE and head.domain is not Domain.STAGE
        is_elsewhere = object.is_external and entry.location not in ("", object.location)
        if creates:
            object = self._end(object, entry)
        elif is_elsewhere and head.action is Action.OVERWRITE:
            object = self._move(object, entry)
        object.made = True
        content = self._meet(object, entry).content
        if creates and not head.kind:  # It may stand over files that are already there.
            self._see_table(content, entry)
            return
        replaces = head.action is not Action.APPEND
        latest = Version(branch=entry.branch) if entry.branch else None
        names = (read.name for read in entry.sources if read.version == latest)
        itself = any(name in self.bindings and self.at(name).content is content for name in names)
        content.see(head.columns, entry.time, whole=replaces and not entry.branch)
        write = StoredWrite(entry.time, entry, object, replaces, itself and not creates)
        (content.branch_writes if entry.branch else content.writes).append(write)
        self.writes.setdefault(head.pattern, []).append(write)

    def _see_table(self, content: Content, entry: Entry) -> None:
        """Learn the columns of a table that is put over files. Over CSV, they name its positions."""
        columns = entry.head.columns
        for last in (write.entry.head for write in content.writes[-1:]):
            if (written := layout_of(last.domain, last.columns, last.files)).format == "csv":
                content.see_renamed(written.columns, [column.name for column in columns])
                columns = tuple(c for c in columns if content.key(c.name) not in content.columns)
        content.see_read(columns, entry.time)

    def _read(self, entry: Entry) -> None:
        self.reads.setdefault(entry.head.pattern, []).append(entry)

    def _drop(self, entry: Entry) -> None:
        object = self.at(entry.name)
        # To drop all the days of a folder leaves the one that a table stands on.
        if entry.id or object.known or not object.content.exists:
            self._end(object, entry)

    def restorable(self, name: str) -> Object | None:
        """The last object that was dropped under the name, unless it has been vacuumed."""
        dropped = [o for o in self.objects(name) if o.dropped and o.known and not o.vacuumed]
        return next((o for o in reversed(dropped) if o.name == name and not o.moved_to), None)

    def _undrop(self, entry: Entry) -> None:
        name = entry.name
        if (object := self.restorable(name)) and not self.at(name).made:
            object.dropped = None
            object.content.absorb(self.at(name).content)  # with whatever was read there meanwhile
            self.at(name).known = False
            self._bind(name, entry.time, object)

    def _vacuum(self, entry: Entry) -> None:
        name, before = entry.name, cutoff(entry)
        for object in self.objects(None if name == EVERYTHING else name):
            has_files = object.is_external and object.content.exists
            if object.dropped and object.dropped.time <= before and not has_files:
                object.vacuumed = True

    def _rename(self, entry: Entry) -> None:
        old, new = entry.name, entry.value
        if old == new:
            return
        object = self.at(old)
        self.at(new).dropped = entry
        if not object.known:
            object.known, object.domain = True, entry.head.domain
        object.name, object.made = new, True
        self._bind(new, entry.time, object)
        self._bind(old, entry.time)
        self._locate(object, entry)

    def _relocate(self, entry: Entry) -> None:
        """The table becomes a new object over the other files. Those that it had stay where they are."""
        old = self.at(entry.name)
        if old.location != entry.location:
            self._bind(entry.name, entry.time).made = True
            if old.location and self.at(old.location).content is old.content:
                self.at(old.location).known = False
                old.name, old.domain, old.location = old.location, Domain.STAGE, ""
                self._bind(old.name, entry.time, old)
            else:
                old.dropped = entry
            # The files are there, even if the last table over them was dropped.
            self.at(entry.name).content.absorb(self.at(entry.location).content)
        self._see_table(self._meet(self.at(entry.name), entry).content, entry)

    def _alter(self, entry: Entry) -> None:
        head = entry.head
        if not head.field:
            return
        content = self._meet(self.at(entry.name), entry).content
        if head.action is Action.ADD_COLUMN:
            content.add(head.field)
        else:
            new_name = head.value if head.action is Action.RENAME_COLUMN else None
            content.alter(head.field, new_name, entry.time)

    def _mark(self, entry: Entry) -> None:
        head = entry.head
        assert head.action
        content = self._meet(self.at(entry.name), entry).content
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
    Action.RELOCATE: History._relocate,
    Action.ADD_COLUMN: History._alter,
    Action.DROP_COLUMN: History._alter,
    Action.RENAME_COLUMN: History._alter,
    Action.MASK: History._mark,
    Action.UNMASK: History._mark,
    Action.TAG: History._mark,
    Action.UNTAG: History._mark,
    Action.APPROVE: History._mark,
    Action.UNAPPROVE: History._mark,
    Action.PURGE: History._mark,
}
