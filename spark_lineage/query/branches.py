"""Which branch of a union, CTE or subquery a formula belongs to. The viewer mirrors this.

A step does not record its source, so a branch is left out only where its form rules it out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from spark_lineage.model import Derivation, Event, Input, Origin, Step, Subtype
from spark_lineage.walk import bottom_up

_UNIONS = ("union", "unionAll", "unionByName")
_VALUE = r"(?:null|true|false|-?\d[\d.]*[a-z]{0,2}|(?:[a-z_]+ ?)?'[^']*')"
_LITERAL = re.compile(rf"{_VALUE}|cast\({_VALUE} as \w+(?:\([\d, ]+\))?\)", re.IGNORECASE)
_REFERENCE = re.compile(r"(?:[\w.]|`[^`]*`)+")
_END_OF_CLAUSE = re.compile(r"\)| (?!AND |OR )[A-Z]")


def parts_of(event: Event) -> list[str]:
    """For each step, the part of its SQL statement that it is in, and whether in a subquery."""
    holders = [step for step in event.steps if "(SELECT " in step.expression]
    alike = Counter((step.call, step.expression) for step in event.steps if holders)

    def is_inner(step: Step) -> bool:
        # If the outer query has the same words too, it cannot be told which step is which.
        held = sum(_holds(holder, step) for holder in holders)
        return not step.column and 0 < alike[step.call, step.expression] <= held

    return [_joined(step.part, "inside a subquery" * is_inner(step)) for step in event.steps]


def labels_of(event: Event) -> list[str]:
    """For each step, its branch of a union of frames, and its part."""
    branches = _branches_of_calls(event)
    return [
        _joined(branches.get(step.call, ""), part)
        for step, part in zip(event.steps, parts_of(event), strict=True)
    ]


def is_copy(input: Input) -> bool:
    return input.column_subtype is Subtype.IDENTITY and not input.possible


def steps_for(event: Event, made: Derivation, inputs: Collection[Input]) -> list[int]:
    """The steps that may lie between some of a column's inputs and the column, oldest first."""
    steps = event.steps

    if not inputs or made.origin is not Origin.COLUMNS or any(input.possible for input in inputs):
        return event.behind(made.steps)
    heads = [at for at in made.steps if not _LITERAL.fullmatch(steps[at].expression)]
    if not all(map(is_copy, inputs)):
        return event.behind(heads)
    found = [at for at in event.behind(heads) if not _LITERAL.fullmatch(steps[at].expression)]
    if all(map(is_copy, made.inputs)):
        return found
    return sorted(_references(event, heads).intersection(found))


def _references(event: Event, heads: list[int]) -> set[int]:
    """The steps that only rename or select a field, back to the first that computes."""

    def plain(steps: Collection[int]) -> list[int]:
        return [at for at in steps if _REFERENCE.fullmatch(event.steps[at].expression)]

    return set(bottom_up(plain(heads), lambda at: plain(event.steps[at].parents)))


def _branches_of_calls(event: Event) -> dict[int, str]:
    """The calls that feed only one side of a union, by the nearest."""
    found: dict[int, str] = {}
    fed: dict[int, set[str]] = defaultdict(set)
    for at, call in reversed(list(enumerate(event.calls))):
        found[at] = min(fed[at]) if len(fed[at]) == 1 else ""
        union = f"union at line {call.site.line}" if call.site else "union"
        for side, parent in enumerate(call.parents, 1):
            fed[parent].add(f"{union}, branch {side}" if call.operation in _UNIONS else found[at])
    return found


def _holds(holder: Step, step: Step) -> bool:
    _, _, subquery = holder.expression.partition("(SELECT ")
    _, found, rest = subquery.partition(f" {step.expression}")
    return holder.call == step.call and bool(found and _END_OF_CLAUSE.match(rest))


def _joined(*words: str) -> str:
    return ", ".join(filter(None, words))
