"""The commands for the five questions."""

import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

import click

from spark_lineage.api.reports import diff
from spark_lineage.cli.options import formats, with_index, with_store
from spark_lineage.cli.render import place, show, table
from spark_lineage.index.snapshot import Index
from spark_lineage.output.diff import Difference
from spark_lineage.query.impact import Impact, impact_of
from spark_lineage.query.names import column_name
from spark_lineage.query.tags import Tagged, leaks, places
from spark_lineage.query.unused import Unused, unused_in
from spark_lineage.query.why import Reason, reasons
from spark_lineage.store.file import FileStore

_DOWNSTREAM_SHOWN = 20


@click.command("why")
@click.argument("column")
@formats("text")
@with_index
def why_(index: Index, column: str, format: str) -> None:
    """Show the formulas and lines behind a column."""
    show(reasons(index, column), Reason, format, _reasons)


@click.command("impact")
@click.argument("name")
@formats("text")
@with_index
def impact_(index: Index, name: str, format: str) -> None:
    """Show what breaks if a column, field or dataset changes."""

    def text(rows: list[Impact]) -> Iterator[str]:
        cells = ((r.distance, _name(r), r.why, r.via, r.status, r.job, place(r)) for r in rows)
        return table(("distance", "affected", "why", "via", "status", "job", "line"), cells)

    show(impact_of(index, name), Impact, format, text)


@click.command()
@click.argument("tag", required=False)
@formats("text")
@with_index
def tags(index: Index, tag: str | None, format: str) -> None:
    """Show where tagged values end up, raw or masked."""
    show(places(index, tag), Tagged, format, _places)


@click.command()
@click.argument("tag", default="pii")
@click.option("-a", "--allow", multiple=True, help="A dataset or a pattern ('secure.*'). Repeatable.")
@formats("text")
@with_index
def check(index: Index, tag: str, allow: tuple[str, ...], format: str) -> None:
    """Exit with 1 if TAG (pii) reaches other datasets unmasked."""
    found = leaks(index, tag, allow)
    show(found, Tagged, format, _places if found else lambda _: [f"{tag} stays where it is allowed."])
    sys.exit(1 if found else 0)


@click.command()
@click.argument("dataset", required=False)
@formats("text")
@with_index
def unused(index: Index, dataset: str | None, format: str) -> None:
    """List the columns and fields that no reader uses."""
    show(unused_in(index, dataset), Unused, format)


@click.command("diff")
@click.argument("before")
@click.argument("after")
@click.option("--path", "moves", nargs=2, multiple=True, metavar="OLD NEW", help="A folder that moved.")
@formats("text", "markdown")
@partial(with_store, required=False)
def diff_(store: FileStore | None, before: str, after: str, moves: Any, format: str) -> None:
    """Compare two runs, stores or JSON reports. Exit with 1 if they differ."""
    changes = diff(before, after, store=store, paths=dict(moves))
    show(changes, Difference, format, _markdown if format == "markdown" else _changes)
    sys.exit(1 if changes else 0)


def _name(row: Any) -> str:
    return column_name(row.dataset, (row.column, *row.path)) if row.column else f"{row.dataset} (rows)"


def _reasons(rows: list[Reason]) -> Iterator[str]:
    for _, group in groupby(
        rows, key=attrgetter("distance", "dataset", "column", "path", "origin", "inputs", "job")
    ):
        first, *_ = steps = list(group)
        origin = "" if first.origin == "columns" else f"{first.origin}, "
        yield f"{_name(first)}  [{origin}job {first.job}]"
        for step in steps:
            formula = f"{step.step} = {step.expression}  " if step.expression else ""
            yield f"    {formula}({' at '.join(filter(None, [step.operation, place(step)]))})"
        yield from (f"    from {name}" for name in first.inputs)
        if first.note:
            yield f"    note: {first.note}"


def _places(rows: list[Tagged]) -> Iterator[str]:
    cells = ((r.tag, _name(r), r.state, r.distance, r.origin, r.status, r.job, place(r)) for r in rows)
    return table(("tag", "column", "state", "distance", "origin", "status", "job", "line"), cells)


def _subject(change: Difference) -> str:
    if change.column or change.what == "dataset":
        return column_name(change.dataset, (change.column,) if change.column else ())
    return f"{change.dataset} (rows)"


def _downstream(change: Difference) -> list[str]:
    more = len(change.downstream) - _DOWNSTREAM_SHOWN
    return [*change.downstream[:_DOWNSTREAM_SHOWN], *[f"and {more} more"] * (more > 0)]


def _changes(changes: list[Difference]) -> Iterator[str]:
    if not changes:
        yield "No lineage changed."
    for change in changes:
        yield f"{change.change} {change.what}: {_subject(change)}  {place(change)}".rstrip()
        yield from (f"  - {item}" for item in change.before)
        yield from (f"  + {item}" for item in change.after)
        if change.downstream:
            yield f"  downstream: {', '.join(_downstream(change))}"


def _markdown(changes: list[Difference]) -> Iterator[str]:
    def code(*items: str) -> str:
        escape = partial(re.sub, r"[^\w .,:/()=+-]|\b_|_\b", lambda found: f"&#{ord(found[0])};")
        return "<br>".join(f"<code>{escape(item)}</code>" for item in items if item)

    yield f"### Lineage: {len(changes) or 'no'} change{'s' * (len(changes) != 1)}"
    if changes:
        yield from ("", "| Change | Of | Before | After | Downstream | Line |", "|---" * 6 + "|")
    for c in changes:
        cells = code(_subject(c)), code(*c.before), code(*c.after), code(*_downstream(c)), code(place(c))
        yield f"| {c.change} {c.what} | {' | '.join(cells)} |"
