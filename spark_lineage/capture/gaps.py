"""Writes whose lineage we cannot read. Each is recorded as `unknown`, so that no answer overlooks it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from spark_lineage import job_names, naming
from spark_lineage.capture import catalogs, views
from spark_lineage.model import Action, Dataset, Domain, Subtype
from spark_lineage.plan import commands
from spark_lineage.plan.events import Change
from spark_lineage.plan.sql_statements import PossibleWrite
from spark_lineage.plan.values import merge


def unknown_target() -> Dataset:
    """Stands for whatever a job wrote without our knowing where."""
    return Dataset(f"unknown:/{job_names.current()}", Domain.STAGE)


def of_table(spark: Any, parts: Sequence[str] | None, note: str) -> Change:
    return commands.unknown_write((parts and _written(spark, parts)) or unknown_target(), note)


def from_any_of(gap: Change, given: Change) -> Change:
    """An unknown write that was made from the columns and rows of `given`."""
    every = merge(value for _, value in given.columns).used(Subtype.TRANSFORMATION)
    gap.relation.absorb(given.relation)
    gap.columns = [(name, merge([every, value])) for name, value in gap.columns]
    return gap


def of_statement(spark: Any, writes: Iterable[PossibleWrite], note: str) -> list[Change]:
    """One change for each target, after the statement has run. `note` may hold `{verb}`."""
    changes: dict[str, Change] = {}
    for write in writes:
        if write.name and write.is_temporary_view:
            views.define(spark, write.name[-1], None)
            continue
        change = of_table(spark, write.name, note.format(verb=write.verb.upper()))
        if write.verb == "drop" and write.name and change.target == unknown_target():
            change = Change(Action.DROP, catalogs.by_name(spark, write.name))
        changes.setdefault(change.target.name, change)
    return list(changes.values())


def _written(spark: Any, parts: Sequence[str]) -> Dataset | None:
    """The dataset of that name, with its columns if they can be had."""
    lookup, found = catalogs.of(spark), None
    with suppress(Exception):  # A vendor's statement may name something that is no table.
        if not parts[0] or naming.is_path(parts[-1]):
            found = lookup.files(parts[-1])
        elif lookup.has_table(parts):
            found = lookup.by_name(parts)
        if found and parts[0]:
            found = lookup.table(parts)
    return found
