"""Looking back over the formulas of a relation."""

from collections.abc import Iterable
from dataclasses import replace

from spark_lineage.model import Subtype
from spark_lineage.plan.tree import Attribute
from spark_lineage.plan.values import Formula, Read, Relation, Text, UserCall, Value, merge
from spark_lineage.walk import bottom_up

MAX_DEPTH = 2000
"""How many calls in a row a checkpoint keeps the steps of. Sources are kept however many there are."""


def authors(
    relations: Iterable[Relation],
) -> tuple[dict[tuple[str, Text], UserCall], dict[str, UserCall]]:
    """The call that made each formula, and the call that read each dataset."""
    made: dict[tuple[str, Text], UserCall] = {}
    read: dict[str, UserCall] = {}
    for relation in relations:
        heads = [f for value in (*relation.values.values(), *relation.rows) for f in value.formulas]
        made |= {(f.column, f.text): f.call for f in bottom_up(heads, lambda formula: formula.parents)}
        read |= {source.dataset.name: source.call for source in relation.reads.values()}
    return made, read


def folded(relation: Relation, output: list[Attribute], call: UserCall) -> Relation:
    """`relation` without the steps of a long loop, which would otherwise grow without end."""
    if call.depth <= MAX_DEPTH:
        return relation
    call.named |= {key: None for one in bottom_up([call], lambda c: c.parents) for key in one.named}
    call.parents, call.depth = (), 1
    reads: dict[object, tuple[int, Read]] = {}
    renumbered = {}
    for key, read in relation.reads.items():
        site = read.call.site and read.call.site.place
        alone = replace(read.call, parents=(), label=None if read.call.parents else read.call.label)
        renumbered[key], _ = reads.setdefault((read.dataset, site), (key, Read(read.dataset, alone)))

    def shortened(value: Value, name: str) -> Value:
        inputs = frozenset(link._replace(source=renumbered[link.source]) for link in value.inputs)
        step = Formula(
            call, name, (f"(over {MAX_DEPTH:,} calls before this checkpoint, not listed)",), ()
        )
        return replace(value, inputs=inputs, formulas=(step,) if value.formulas else ())

    rows: dict[Subtype | None, list[Value]] = {}
    for value in relation.rows:
        rows.setdefault(next((link.subtype for link in value.inputs), None), []).append(value)
    return Relation(
        {column.id: shortened(relation[column.id], column.name) for column in output},
        {shortened(merge(values), ""): None for values in rows.values()},
        {shortened(merge(relation.keys), ""): None},
        dict(reads.values()),
    )
