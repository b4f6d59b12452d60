"""Columns whose names we could learn only by running some of the job again, as a pivot's on Connect.

One placeholder column stands for all of them. Its lineage is unknown until the job shows us the real
names, in a table that it has written or a view that it has made.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spark_lineage.model import Action, Column, Kind, Origin
from spark_lineage.plan.events import Change
from spark_lineage.plan.tree import Attribute
from spark_lineage.plan.values import Formula, Name, Relation, Value, combine, merge
from spark_lineage.walk import bottom_up

PLACEHOLDER = "…"
"""How the name of each placeholder starts."""
UNREAD = ("?",)
"""The text of a formula that we have not seen."""


class Rest(NamedTuple):
    """The columns behind one placeholder."""

    suffix: str  # that their names end in, as a pivot's do where it has several aggregates
    value: Value

    def called(self, name: str) -> Value:
        """One of them. Of a source's columns, each comes from the one of its own name."""
        value = replace(self.value, formulas=_renamed(self.value.formulas, name))
        if value.gap is Origin.UNKNOWN:
            return _blurred(value, value.note or "")
        inputs = (i._replace(column=name) if is_placeholder(i.column) else i for i in value.inputs)
        return replace(value, inputs=frozenset(inputs))


def is_placeholder(name: str) -> bool:
    return name.rstrip("0123456789") == PLACEHOLDER


def choose(name: str, rests: Sequence[Rest], note: str) -> Value:
    """The lineage of a column that is behind one of these placeholders."""
    fitting = [rest for rest in rests if name.lower().endswith(rest.suffix.lower())]
    if name and len(fitting) == 1:
        return fitting[0].called(name)
    return _blurred(merge(rest.called(name) for rest in rests), note)


@dataclass(eq=False, slots=True)
class Unnamed(Relation):
    """The lineage of a frame that has placeholders among its columns."""

    fixed: dict[str, Value] = field(default_factory=dict)  # its other columns, by lower-case name
    rests: dict[str, Rest] = field(default_factory=dict)  # by placeholder
    note: str = ""

    def named(self, real: Sequence[Column]) -> tuple[Relation, list[Value]]:
        """The lineage of the frame's `real` columns."""
        names, rests = Counter(column.name.lower() for column in real), list(self.rests.values())
        relation, values = combine([self], {}), []
        for column in real:
            value = self.fixed.get(column.name.lower()) or choose(column.name, rests, self.note)
            values.append(
                value if names[column.name.lower()] == 1 else merge([value, self.any_column()])
            )
            for source, copied, *_ in values[-1].inputs:
                _add_column(relation, source, copied)
        return relation, values

    def any_column(self) -> Value:
        return _blurred(
            merge([*self.fixed.values(), *(r.value for r in self.rests.values())]), self.note
        )


def of(relation: Relation, output: Sequence[Attribute], suffixes: dict[str, str], note: str) -> Relation:
    """The relation with whatever comes from a placeholder marked as unknown."""

    def told(value: Value) -> Value:
        return _blurred(value, note) if _reads_placeholder(value) else value

    held = [column for column in output if is_placeholder(column.name)]
    rests = {c.name: Rest(suffixes.get(c.name, ""), relation[c.id]) for c in held}
    values = {id: told(value) for id, value in relation.values.items()}
    values |= {column.id: _blurred(relation[column.id], note) for column in held}
    rows, keys = (dict.fromkeys(map(told, used)) for used in (relation.rows, relation.keys))
    reads = {}
    for key, read in relation.reads.items():
        columns = tuple(column for column in read.dataset.columns if not is_placeholder(column.name))
        reads[key] = replace(read, dataset=read.dataset._replace(columns=columns))
    if not rests:
        return Relation(values, rows, keys, reads)
    fixed = {c.name.lower(): told(relation[c.id]) for c in output if c.name not in rests}
    return Unnamed(values, rows, keys, reads, fixed=fixed, rests=rests, note=note)


def settled(change: Change, real: Sequence[Column] = ()) -> Change:
    """A change of the `real` columns of its target, or of those that it names itself."""
    relation, given = change.relation, dict(change.columns)
    if not isinstance(relation, Unnamed) or not given:
        return change
    if change.action is Action.READ:  # Names matter little on the driver, so what is known stays exact.
        exact = {name: r.value for name, r in relation.rests.items() if not _reads_placeholder(r.value)}
        return replace(
            change, columns=[(name, exact.get(name, value)) for name, value in change.columns]
        )
    real = real or change.target.columns
    if any(is_placeholder(column.name) for column in real):
        return change
    if change.kind is Kind.CTAS or relation.rests.keys() <= given.keys():
        whole, values = relation.named(real)
        if change.action is Action.APPEND:  # The table may have columns that the frame lacks.
            pairs = zip(real, values, strict=True)
            values = [
                v if c.name.lower() in relation.fixed else _blurred(v, relation.note) for c, v in pairs
            ]
    else:  # It is written by position.
        whole, values = combine([relation], {}), [relation.any_column()] * len(real)
    columns = [(column.name, value) for column, value in zip(real, values, strict=True)]
    return replace(
        change, target=change.target._replace(columns=tuple(real)), relation=whole, columns=columns
    )


def _renamed(steps: tuple[Formula, ...], name: str) -> tuple[Formula, ...]:
    """The steps that made a placeholder, as those of one column. Masking goes by the first."""
    made: dict[Formula, Formula] = {}
    is_literal = any(name in step.call.strings for step in steps if step.text == UNREAD)
    for step in bottom_up(
        steps, lambda s: s.parents if is_placeholder(s.column) and not is_literal else ()
    ):
        if is_placeholder(step.column):
            text = tuple(Name(name) if type(p) is Name and is_placeholder(p) else p for p in step.text)
            made[step] = replace(
                step, column=name, text=text, parents=[made.get(p, p) for p in step.parents]
            )
    return tuple(made.get(step, step) for step in steps)


def _reads_placeholder(value: Value) -> bool:
    return any(is_placeholder(link.column) for link in value.inputs)


def _blurred(value: Value, note: str) -> Value:
    inputs = frozenset(link for link in value.inputs if not is_placeholder(link.column))
    return replace(value, inputs=inputs, gap=Origin.UNKNOWN, note=note)


def _add_column(relation: Relation, source: int, name: str) -> None:
    read = relation.reads[source]
    if all(column.name != name for column in read.dataset.columns):
        dataset = read.dataset._replace(columns=(*read.dataset.columns, Column(name)))
        relation.reads[source] = replace(read, dataset=dataset)
