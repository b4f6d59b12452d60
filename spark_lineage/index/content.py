"""The rows and columns of one dataset through time, whatever names it goes by."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, nextafter
from operator import attrgetter
from typing import NamedTuple

from spark_lineage import dates
from spark_lineage.index.layouts import Layout, layout_of
from spark_lineage.index.records import REPORTED, Entry, fields
from spark_lineage.masking.names import fits, unnumbered
from spark_lineage.model import ANY_COLUMN, MASK, Action, Column, Domain, Kind, Path

by_time = attrgetter("time")


@dataclass(eq=False)
class Object:
    """A table, view or path from its creation to its drop. A table and its location share a content."""

    name: str
    domain: Domain
    content: "Content"
    known: bool = False  # False while it only stands for whatever an untracked job may put there
    made: bool = False  # a tracked job has created, written or renamed it
    location: str = ""
    dropped: Entry | None = None
    vacuumed: bool = False
    first_run: str | None = None  # that met it
    is_external: bool = False  # a table whose files stay when it is dropped
    is_leftover: bool = False  # files that are known only because such a table has left them
    moved_to: "Object | None" = None  # the same table, once an overwrite has put it in other files

    @property
    def is_erased(self) -> bool:
        """Whether it was dropped, and the rows that were written to it went with it."""
        return bool(self.dropped) and not self.is_external

    @property
    def latest(self) -> "Object":
        """Itself, unless it has moved."""
        object = self
        while object.moved_to:
            object = object.moved_to
        return object

    @property
    def is_scratch(self) -> bool:
        """Whether one run made it and dropped it."""
        drop, content = self.dropped, self.content
        if not drop or not drop.run_id or drop.head.action is not Action.DROP or content.is_in_use:
            return False
        held = content.held()
        if not held or self.domain is Domain.STAGE or held[-1].entry.run_id != drop.run_id:
            return False
        # `saveAsTable` makes anew what a crashed run has left behind.
        return self.first_run == drop.run_id or held[-1].entry.head.kind is Kind.CTAS


class StoredWrite(NamedTuple):
    """One run of a write, at its place in the history of its target."""

    time: float
    entry: Entry
    object: Object  # as the write addressed it
    replaces: bool  # all earlier rows
    reads_itself: bool

    @property
    def pattern(self) -> str:
        return self.entry.head.pattern

    @property
    def content(self) -> "Content":
        """That of its object, or of the branch that it went to."""
        content = self.object.content
        return content.branches[self.entry.branch] if self.entry.branch else content

    def ends(self, through_itself: bool) -> bool:
        """Whether it retires the earlier writes: with `through_itself`, not if it read their rows."""
        return self.replaces and not (through_itself and self.reads_itself)


class ColumnChange(NamedTuple):
    """A column or struct field was renamed or dropped."""

    time: float
    path: Path
    new_name: str | None  # None when it was dropped


class Mark(NamedTuple):
    """A tag, an approval or a masking policy was set or removed, or a column was purged."""

    time: float
    action: Action
    path: Path
    value: str
    reason: str = ""


@dataclass(eq=False)
class Content:
    """The data behind one or more objects, with the writes and column changes that it has had."""

    objects: list[Object] = field(default_factory=list)
    names: dict[str, None] = field(default_factory=dict)  # all that have stood for it
    writes: list[StoredWrite] = field(default_factory=list)
    branch_writes: list[StoredWrite] = field(default_factory=list)
    sighted: list[tuple[float, Layout]] = field(default_factory=list)  # by readers who got the names
    changes: list[ColumnChange] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    declared: dict[tuple[Path, str], float] = field(default_factory=dict)  # tags in column metadata
    columns: dict[str, Column] = field(default_factory=dict)  # by `key`
    twins: set[str] = field(default_factory=set)  # lower-case names that two columns have shared
    unmasked: dict[str, str] = field(default_factory=dict)  # a name as read, to the name as written
    strays: dict[str, float] = field(default_factory=dict)  # since when tools name a key that it lacks
    is_read_whole: bool = False  # Some reader takes its whole records into one column.
    _schema: tuple[Column, ...] = ()  # the last one seen, to skip the work when it comes again

    @property
    def shown(self) -> Object:
        """The object that names it: one that exists, and a table rather than its files."""
        return max(self.objects, key=lambda o: (o.known and not o.dropped, o.domain is not Domain.STAGE))

    @property
    def name(self) -> str:
        """That of the dataset which it is, or is a part of."""
        return dates.fold(self.shown.name)

    @property
    def is_part(self) -> bool:
        """Whether it has a date or a UUID in its name."""
        return self.name != self.shown.name

    @cached_property
    def branches(self) -> dict[str, "Content"]:
        """Each has writes of its own, and shares all else."""
        found: dict[str, list[StoredWrite]] = {}
        for write in self.branch_writes:
            found.setdefault(write.entry.branch, []).append(write)
        return {name: replace(self, writes=each, branch_writes=[]) for name, each in found.items()}

    @property
    def parts(self) -> list["Content"]:
        """Those that hold its rows. A write to one of them leaves the others as they are."""
        return [self, *self.branches.values()]

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        """Of the files that each head has written."""
        heads = {
            write.entry.head.key: write.entry.head for write in self.writes if write.entry.head.kind
        }
        return {key: layout_of(head.domain, head.columns, head.files) for key, head in heads.items()}

    @cached_property
    def is_written_as_files(self) -> bool:
        return any(not layout.is_table for layout in self.layouts.values())

    def has_rows(self, time: float) -> bool:
        """Whether a tracked job had written to it before a time."""
        return bool(self.writes) and self.writes[0].time < time

    @property
    def exists(self) -> bool:
        return any(o.known and not o.dropped for o in self.objects)

    @property
    def is_in_use(self) -> bool:
        """Whether it exists as more than the files that an external table has left."""
        return any(o.known and not o.dropped and not o.is_leftover for o in self.objects)

    @property
    def has_unlisted_columns(self) -> bool:
        return bool(self.writes) and Column(ANY_COLUMN) in self.writes[-1].entry.head.columns

    @property
    def all_columns(self) -> tuple[Column, ...]:
        """With one that stands for those which another tool has not listed."""
        return (*self.columns.values(), *[Column(ANY_COLUMN)] * self.has_unlisted_columns)

    def key(self, column: str) -> str:
        """Equal for two spellings of one column."""
        lower = column.lower()
        return column if lower in self.twins else self.unmasked.get(lower, lower)

    def keys(self, path: Path) -> Path:
        return (self.key(path[0]), *map(str.lower, path[1:])) if path else ()

    def spelling(self, column: str) -> str:
        found = self.columns.get(self.key(column))
        return found.name if found else column

    def follow(self, path: Path, since: float, until: float = inf) -> tuple[Path, bool]:
        """What the path of `since` is called at `until`, and False if it was dropped in between."""
        for time, changed, new_name in self.changes and self.changes[self.era(since) :]:
            size = len(changed)
            if time < until and self.keys(path[:size]) == self.keys(changed):
                if new_name is None:
                    return path, False
                path = (*path[: size - 1], new_name, *path[size:])
        return path, True

    def era(self, time: float) -> int:
        """Equal for two times between which no column was renamed or dropped."""
        return bisect_left(self.changes, time, key=by_time)

    def lost(self, path: Path, since: float) -> float:
        """When the column or field that had this path at `since` was dropped."""
        later = (change.time for change in self.changes if change.time >= since)
        return next((t for t in later if not self.follow(path, since, nextafter(t, inf))[1]), inf)

    def replaced(self, time: float, *, through_itself: bool) -> float:
        """When the rows that were written at a time were overwritten."""
        times = self._overwrites[through_itself]
        at = bisect_right(times, time)
        return times[at] if at < len(times) else inf

    @cached_property
    def _overwrites(self) -> dict[bool, list[float]]:
        return {through: [w.time for w in self.writes if w.ends(through)] for through in (False, True)}

    def former_keys(self, column: str) -> set[str]:
        """The keys of a column, now and before its renames."""
        keys = {self.key(column)}
        for _, path, new_name in reversed(self.changes):
            if new_name and len(path) == 1 and self.key(new_name) in keys:
                keys.add(self.key(path[0]))
        return keys

    def position(self, time: float, id: str) -> int | None:
        """Where an event is in `writes`."""
        at = bisect_left(self.writes, (time, id), key=lambda write: write.entry.order)
        return at if self.writes[at : at + 1] and self.writes[at].entry.id == id else None

    def held(
        self, time: float = inf, *, through_itself: bool = False, among: list[StoredWrite] | None = None
    ) -> list[StoredWrite]:
        """The writes whose rows it held just before a time, newest first. `among` has some of them."""
        writes, found = among or self.writes, []
        for at in reversed(range(bisect_left(writes, time, key=by_time))):
            found.append(write := writes[at])
            if write.ends(through_itself):
                break
        return found

    def masks(self) -> dict[Path, str]:
        """The policy of each column or field that has one now, by `keys`."""
        policies = {}
        for time, action, path, value, _ in self.marks:
            path, same = self.follow(path, time)
            if same and action in (Action.MASK, Action.UNMASK):
                policies[self.keys(path)] = value if action is Action.MASK else None
        return {path: policy for path, policy in policies.items() if policy is not None}

    def tags(self) -> list[tuple[Path, str]]:
        """Each tagged path with its tag. To be safe, a column that is dropped and added keeps it."""
        marks = [Mark(time, Action.TAG, path, tag) for (path, tag), time in self.declared.items()]
        found = {}
        for time, action, path, tag, _ in marks + self.marks:
            if action in (Action.TAG, Action.UNTAG):
                path = self.follow(path, time)[0]
                found[self.keys(path), tag.lower()] = (path, tag) if action is Action.TAG else None
        return sorted(filter(None, found.values()))

    def approvals(self) -> dict[tuple[Path, str], Mark]:
        """Those that stand, by the `keys` of their column and their lower-case tag."""
        found = {}
        for mark in self.marks:
            if mark.action in (Action.APPROVE, Action.UNAPPROVE):
                found[self.keys(self.follow(mark.path, mark.time)[0]), mark.value.lower()] = mark
        return {key: mark for key, mark in found.items() if mark.action is Action.APPROVE}

    def purged(self, path: Path, written: float) -> float:
        """When the user said that the values which were written to a path at some time are gone."""
        for time, action, marked, _, _ in self.marks:
            if action is Action.PURGE and time > written:
                keys = self.keys(self.follow(marked, time)[0])
                if self.keys(path)[: len(keys)] == keys:
                    return time
        return inf

    def _has(self, columns: tuple[Column, ...]) -> bool:
        return columns == self._schema and len(columns) == len(self.columns)

    def see(self, columns: tuple[Column, ...], time: float, *, whole: bool = False) -> None:
        """Learn of columns. If they are the `whole` schema, the others are gone."""
        if not columns or (self._has(columns) and not (whole and self.declared)):
            return
        self._schema = columns
        lower = [column.name.lower() for column in columns]
        if len(set(lower)) < len(lower):
            self.twins.update(name for name in lower if lower.count(name) > 1)
            self.columns = {self.key(column.name): column for column in self.columns.values()}
        seen = {self.key(column.name): self._best(column) for column in columns}
        if not seen.pop(ANY_COLUMN, None) and whole:
            gone = [column for key, column in self.columns.items() if key not in seen]
            self.changes += [ColumnChange(time, (column.name,), None) for column in gone]
            self.columns, self.declared = {}, {}
        self.columns.update(seen)
        self.strays = {key: since for key, since in self.strays.items() if key not in seen}
        self.declared.update({(path, tag): time for path, f in fields(columns) for tag in f.tags})

    def _best(self, seen: Column) -> Column:
        """Another tool may leave out a type or some fields, or have its own words for them."""
        known = self.columns.get(self.key(seen.name))
        if seen.type and seen.type[0] != REPORTED:
            return seen
        return known if known and known.type else seen._replace(type=seen.type[1:])

    def see_read(self, columns: tuple[Column, ...], time: float) -> None:
        """Learn of the columns that a reader saw, which may be only some."""
        if self._has(columns):
            return
        self.unmasked.update(
            (read.lower(), written.lower())
            for read, written in unmasked_names(self.columns.values(), columns)
        )
        if self.writes:  # The writer's spelling stands.
            columns = tuple(c._replace(name=self.spelling(c.name)) for c in columns)
        if self.columns and self.writes and not self.writes[-1].entry.head.tool:
            # A tracked job saw them all. Without a type, a name is from a tool's guess or its docs.
            named = {self.key(c.name) for c in columns if c.type == REPORTED and c.name != ANY_COLUMN}
            strays = named - self.columns.keys()
            self.strays = dict.fromkeys(strays, time) | self.strays
            columns = tuple(c for c in columns if self.key(c.name) not in strays)
        self.see(columns, time)

    def with_fields(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        """A reader's columns, with the struct fields that are known and that its schema leaves out."""
        return tuple(_with_fields(one, self.columns.get(self.key(one.name))) for one in columns)

    def see_renamed(self, written: Sequence[str], named: Sequence[str]) -> None:
        """Learn the names that a table gives to the positions in its files."""
        old, new = [name.lower() for name in written], [name.lower() for name in named]
        for before, after in zip(old, new, strict=False):
            if before not in new and after not in old:
                self.unmasked[after] = before
                if column := self.columns.pop(after, None):  # The table was there before the files.
                    self.columns.setdefault(before, column)

    def alter(self, path: Path, new_name: str | None, time: float) -> None:
        self.changes.append(ColumnChange(time, path, new_name))
        self._reshape(_altered(self.columns.values(), path, new_name, self))

    def add(self, path: Path) -> None:
        if len(path) == 1:
            self.columns.setdefault(self.key(path[0]), Column(path[0]))

    def absorb(self, other: "Content") -> None:
        """Take over another content, which has turned out to be the same data."""
        for object in other.objects:
            object.content = self
        self.objects += other.objects
        self.names |= other.names
        self.writes = sorted(self.writes + other.writes, key=lambda write: write.entry.order)
        self.branch_writes = sorted(self.branch_writes + other.branch_writes, key=by_time)
        self.sighted += other.sighted
        self.changes = sorted(self.changes + other.changes, key=by_time)
        self.marks = sorted(self.marks + other.marks, key=by_time)
        self.declared |= other.declared
        self.twins |= other.twins
        self.is_read_whole |= other.is_read_whole
        self.strays |= other.strays
        self.unmasked |= other.unmasked
        self._reshape([*other.columns.values(), *self.columns.values()])

    def _reshape(self, columns: Iterable[Column]) -> None:
        self.columns, self._schema = {self.key(column.name): column for column in columns}, ()


def unmasked_names(written: Collection[Column], read: Collection[Column]) -> Iterator[tuple[str, str]]:
    """Pairs each name as it was read with the same column's name as its writer masked it.

    Spark names an unnamed column after its formula, and a writer masks the literals in that name.
    """
    pairs = [
        (before, after)
        for before, after in zip(written, read, strict=False)
        if before.name != after.name
    ]
    moved = {before.name for before, _ in pairs} & {after.name for _, after in pairs}
    for before, after in pairs:
        # A reader that could not ask the store masks more of it.
        names = before.name, after.name
        if MASK in "".join(names) and moved.isdisjoint(names) and (fits(*names) or fits(*names[::-1])):
            yield after.name, before.name
    own = {column.name for column in written if MASK in column.name}
    for name in (column.name for column in read if own and column.name not in own):
        if unnumbered(name) in own:  # On Connect, one written column may stand for all of a pivot's.
            yield name, unnumbered(name)


def _with_fields(seen: Column, known: Column | None) -> Column:
    if not known or not known.fields or seen.fields == known.fields:
        return seen
    if not seen.fields:
        return known._replace(tags=seen.tags or known.tags)
    earlier = {one.name.lower(): one for one in known.fields}
    own = [_with_fields(one, earlier.pop(one.name.lower(), None)) for one in seen.fields]
    return seen._replace(fields=(*own, *earlier.values()))


def _altered(
    columns: Iterable[Column], path: Path, new_name: str | None, content: Content
) -> Iterator[Column]:
    for column in columns:
        if content.key(column.name) != content.key(path[0]):
            yield column
        elif path[1:]:
            yield column._replace(fields=tuple(_altered(column.fields, path[1:], new_name, content)))
        elif new_name is not None:
            yield column._replace(name=new_name)
