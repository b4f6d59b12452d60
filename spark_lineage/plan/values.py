"""Lineage while it is being worked out. Nothing here refers to the JVM or to a user's object."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Protocol

from spark_lineage.masking.policy import Literal
from spark_lineage.model import (
    CallSite,
    Column,
    Dataset,
    Event,
    Input,
    Origin,
    Path,
    Shape,
    Statement,
    Subtype,
)

serial = itertools.count().__next__
SQL_OPERATIONS = {"sql", "selectExpr", "filter", "where"}
_TYPED_NAME = re.compile(r"(?!(NULL|true|false)$)[^\W\d][\w ]*")


class Site(Protocol):
    """A place in the user's code. Its source is read only when an event needs it."""

    @property
    def place(self) -> CallSite: ...

    @property
    def reached_from(self) -> tuple[CallSite, ...]: ...

    @property
    def script(self) -> str: ...

    def line_of(self, column: str) -> int: ...

    def variable(self) -> str | None: ...

    def has_alias(self, name: str) -> bool:
        """Whether its statement gives a column this name."""

    def has_keyword(self, name: str) -> bool:
        """Whether its statement passes a keyword argument of this name."""

    def statement(self, masks: "Masks") -> Statement | None: ...


class Masks(Protocol):
    """What may be quoted of the code behind one call."""

    def is_name(self, text: str) -> bool:
        """Whether a string says no more than the names that the event holds, or than Spark's API."""

    def shows_string(self, text: str) -> bool: ...

    def shows_number(self, text: str) -> bool: ...

    def string(self, text: str) -> str:
        """A string that is shown, without the credentials of any URL in it."""

    def sql(self, text: str) -> str: ...

    def is_sql(self, text: str) -> bool:
        """Whether Spark was given this string as SQL, once any placeholders in it were filled."""


class Driver(Protocol):
    """What a run has on the driver, from where it may come back into a plan."""

    def literal(self, literal: Literal, call: "UserCall", scope: "Relation") -> "Value":
        """`scope` takes on the reads that the value refers to."""

    def name(self, name: str, call: "UserCall", scope: "Relation") -> "Value":
        """The columns that had the name of a new column among their values."""

    def function(self, name: str, call: "UserCall", scope: "Relation") -> "Value":
        """What a Python function of the job's has captured."""

    def variable(self, name: str, call: "UserCall", scope: "Relation") -> "Value | None":
        """A SQL variable."""


class Name(str):
    """The name of a column, field or table in a formula. Spark may have generated it from a literal."""

    __slots__ = ()


class TypeName(str):
    """A data type in a formula. It holds the names of struct fields."""

    __slots__ = ()


Piece = str | Literal
Text = tuple[Piece, ...]
"""A formula before it is masked. A plain `str` in it is syntax."""


class Inlined(NamedTuple):
    """A formula that can stand inside another."""

    binding: int  # see `formulas`
    text: Text


@dataclass(eq=False, slots=True)
class UserCall:
    operation: str
    args: tuple[object, ...] = ()  # plain values only; strings are masked when they are recorded
    site: Site | None = None
    parents: Sequence["UserCall"] = ()
    label: str | None = None
    depth: int = 0
    views: Sequence[str] = ()  # the SQL of the temporary views that Spark has read as a part of it
    strings: Collection[str] = ()  # the literals in its plan, for when that cannot be read
    driver: Driver | None = None  # set once its run has something there
    # What `select` or a writer's `partitionBy` was given, while we may have to ask for their text.
    columns: Sequence[object] = ()
    given: Text = ()  # see `Event.given`
    listed_before: Collection[str] | None = None  # what earlier calls spelled, if it stands for them too
    event: Event | None = None  # the last that covers it
    returned: tuple[Column, ...] = ()  # see `Call.returned`
    named: dict[tuple[str, Path], None] = field(default_factory=dict)  # datasets, with a column's path
    # The newest write from it to each target, with its Run.
    writes: dict[str, tuple[Event, Any]] = field(default_factory=dict)
    serial: int = field(default_factory=serial)

    @property
    def sql(self) -> str:
        """The statement, if it is a call of `spark.sql`."""
        return str(self.args[0]) if self.operation == "sql" and self.args else ""

    @property
    def all_sql(self) -> list[str]:
        """Its statement, or the expressions that it was given as strings, and its views."""
        own = self.args if self.operation in SQL_OPERATIONS else ()
        return [*(text for text in own if isinstance(text, str)), *self.views]


@dataclass(eq=False, slots=True)
class Read:
    dataset: Dataset
    call: UserCall


@dataclass(eq=False, slots=True)
class Formula:
    call: UserCall
    column: str
    text: Text
    parents: Sequence["Formula"]
    qualifier: str | None = None  # set if it only says which side of a self-join a column is from
    serial: int = field(default_factory=serial)


@dataclass(eq=False, slots=True)
class Value:
    """The lineage of one column or expression.

    An input's `source` is a key of `Relation.reads`, or is negative and stands for a variable that
    is bound further up: a lambda's argument, an outer reference, a recursive CTE's column.
    """

    inputs: frozenset[Input] = frozenset()
    formulas: tuple[Formula, ...] = ()
    gap: Origin = Origin.CONSTANT  # what the inputs do not tell
    note: str | None = None
    inlined: Inlined | None = None  # stands for its name in formulas, if Spark made the column up
    tags: frozenset[str] = frozenset()  # from the metadata of a column that the job computed
    keys: tuple["Value", ...] = ()  # of a grouping id, lowest bit first
    grouping_sets: tuple[int, ...] = ()  # the values that a grouping id takes

    @property
    def origin(self) -> Origin:
        return Origin.of([self.gap, Origin.COLUMNS]) if self.inputs else self.gap

    def through(self, link: Input) -> "Value":
        is_tagged = self.tags and link.subtype.type == "DIRECT" and not link.masking
        tags = self.tags if is_tagged else frozenset()
        return Value(frozenset(link.through(self.inputs)), self.formulas, self.gap, self.note, tags=tags)

    def used(self, subtype: Subtype, shape: Shape = Shape.MIXED, masking: bool = False) -> "Value":
        return self.through(_use(subtype, shape, masking))

    def field(self, name: str) -> "Value":
        return self.through(Input(0, "", path=(name,)))

    def packed(self, name: str) -> "Value":
        return self.through(Input(0, "", into=(name,)))

    def named(self, name: str) -> "Value":
        """In an INSERT or a union, people give no alias, so Spark names a column `NULL` or `(a + 1)`."""
        if len(self.formulas) != 1 or _TYPED_NAME.fullmatch((last := self.formulas[0]).column):
            return self
        return replace(self, formulas=(replace(last, column=name),)) if last.column != name else self

    def marked(self, gap: Origin, note: str | None = None) -> "Value":
        return merge([self, Value(gap=gap, note=note)])

    def sized_by(self, container: "Value", fields: Sequence[Column] = ()) -> "Value":
        """This value, which is as long, or as null, as `container`. So is each of its `fields`.

        An input that lies inside the container says so already, and then nothing is added.
        """
        shell = container.used(Subtype.TRANSFORMATION, Shape.SHELL)
        own: dict[tuple[int, str], list[Path]] = {}
        for link in self.used(Subtype.TRANSFORMATION, Shape.SHELL).inputs:
            own.setdefault(link[:2], []).append(link.path)
        missing = frozenset(
            link
            for link in shell.inputs
            if not any(path[: len(link.path)] == link.path for path in own.get(link[:2], ()))
        )
        value = merge([self, replace(shell, inputs=missing)]) if missing else self
        for name, _, below, _ in fields:
            inner = value.field(name)
            added = inner.sized_by(container, below).inputs - inner.inputs
            value = merge([value, replace(shell, inputs=added).packed(name)]) if added else value
        return value

    def realigned(self, old: Sequence[Column], new: Sequence[Column]) -> "Value":
        """This value after its struct fields took new names by position."""
        if not old or len(old) != len(new) or _field_names(old) == _field_names(new):
            return self
        # What feeds the struct as a whole, such as the test that chose it, belongs to no one field.
        whole = frozenset(link for link in self.inputs if not link.into and link.shape is not Shape.KEPT)
        rest, pairs = replace(self, inputs=self.inputs - whole), zip(old, new, strict=True)
        fields = (rest.field(a.name).realigned(a.fields, b.fields).packed(b.name) for a, b in pairs)
        return merge([Value(whole), *fields])

    def bound(self, values: dict[int, "Value"]) -> "Value":
        """This value with the variables that `values` defines filled in."""
        free = [link for link in self.inputs if link.source < 0 and ~link.source in values]
        if not free:
            return self
        rest = replace(self, inputs=self.inputs.difference(free))
        return merge([rest, *(values[~link.source].through(link) for link in sorted(free))])


@cache
def _use(subtype: Subtype, shape: Shape, masking: bool) -> Input:
    return Input(0, "", (), subtype, masking, (), shape)


def with_tags(column: Column, tags: Iterable[str]) -> Column:
    return column._replace(tags=tuple(dict.fromkeys((*column.tags, *sorted(tags)))))


def variable(id: int) -> Value:
    return Value(frozenset([Input(~id, "")]))


def unknown(note: str) -> Value:
    return Value(gap=Origin.UNKNOWN, note=note)


def merge(values: Iterable[Value]) -> Value:
    values = list(values)
    if len(values) == 1:
        return values[0]
    merged = Value()
    merged.inputs = merged.inputs.union(*[value.inputs for value in values])
    merged.formulas = tuple({formula: None for value in values for formula in value.formulas})
    for value in values:
        if value.gap is not merged.gap and Origin.of([merged.gap, value.gap]) is value.gap:
            merged.gap, merged.note = value.gap, value.note
        merged.tags |= value.tags
    return merged


def _field_names(fields: Sequence[Column]) -> list[object]:
    return [(field.name.lower(), _field_names(field.fields)) for field in fields]


@dataclass(eq=False, slots=True)
class Relation:
    """The lineage of a plan. The dicts without values are ordered sets."""

    values: dict[int, Value] = field(default_factory=dict)  # by ExprId; may hold dropped columns too
    rows: dict[Value, None] = field(default_factory=dict)
    keys: dict[Value, None] = field(default_factory=dict)  # see `Event.keys`
    reads: dict[int, Read] = field(default_factory=dict)
    # How formulas tell apart the columns that the two sides of a join have in common.
    qualifier: str = ""  # its alias or table
    qualifiers: Mapping[int, str] = field(default_factory=dict)  # of each column of a join
    ambiguous: frozenset[str] = frozenset()  # lower-case names

    def __getitem__(self, id: int) -> Value:
        return self.values.get(id) or unknown("Spark's plan uses a column that nothing in it makes")

    def absorb(self, other: "Relation") -> None:
        """Take on all but the columns of `other`."""
        self.rows |= other.rows
        self.keys |= other.keys
        self.reads |= other.reads

    def tagged(self, value: Value, tags: Sequence[str]) -> Value:
        """A tag on a plain copy of a source's column is a tag on that column."""
        copies = [i for i in value.inputs if i.source >= 0 and i[2:] == Input(0, "")[2:]]
        for source, name, *_ in copies:
            read = self.reads[source]
            columns = (with_tags(c, tags) if c.name == name else c for c in read.dataset.columns)
            self.reads[source] = Read(read.dataset._replace(columns=tuple(columns)), read.call)
        is_all_copied = len(copies) == len(value.inputs) > 0
        return value if is_all_copied else replace(value, tags=value.tags.union(tags))

    def bound(self, values: dict[int, Value]) -> "Relation":
        return replace(
            self,
            values={id: value.bound(values) for id, value in self.values.items()},
            rows=dict.fromkeys(value.bound(values) for value in self.rows),
            keys=dict.fromkeys(value.bound(values) for value in self.keys),
        )


def combine(relations: Iterable[Relation], values: dict[int, Value]) -> Relation:
    combined = Relation(values)
    for relation in relations:
        combined.absorb(relation)
    return combined
