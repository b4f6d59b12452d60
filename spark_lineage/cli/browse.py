"""Commands that show what a store holds."""

from functools import partial
from typing import Any

import click

from spark_lineage.api import questions
from spark_lineage.cli import diagrams
from spark_lineage.cli.options import formats, with_index, with_store
from spark_lineage.cli.render import say, short_name, show
from spark_lineage.index.records import RunSummary
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Domain
from spark_lineage.naming import is_path
from spark_lineage.query import listing
from spark_lineage.query.answer import Answer
from spark_lineage.query.edges import Edge, edges
from spark_lineage.query.lineage import DIRECTIONS, DOMAINS, MAX_DISTANCE, LineageRow, lineage_of
from spark_lineage.query.names import column_name, find_any, find_column, find_dataset
from spark_lineage.store.file import FileStore
from spark_lineage.times import iso

_RUNS_SHOWN = 100
_DISTANCES = click.IntRange(1, MAX_DISTANCE)


@click.command("list")
@click.argument("dataset", required=False)
@formats("text")
@with_index
def list_(index: Index, dataset: str | None, format: str) -> None:
    """List the datasets, or the columns of one."""
    if dataset is None:
        rows = listing.datasets(index)
        if format == "text":  # which shows a short name
            rows = (row._replace(location=row.dataset) if is_path(row.dataset) else row for row in rows)
        show(rows, listing.DatasetRow, format)
    else:
        show(listing.columns(index, dataset), listing.ColumnRow, format)


@click.command()
@click.argument("text")
@formats("text")
@with_index
def search(index: Index, text: str, format: str) -> None:
    """Find the datasets, columns and fields whose name holds TEXT."""
    show(questions.search(text, store=index), listing.Match, format)


@click.command()
@click.option(
    "-n", "--newest", type=click.IntRange(1), help=f"How many. In text {_RUNS_SHOWN}, else all."
)
@click.option("--all", "unlimited", is_flag=True, help="Every run.")
@formats("text")
@with_index
def runs(index: Index, newest: int | None, unlimited: bool, format: str) -> None:
    """List the newest runs, oldest first."""
    most = None if unlimited else newest or (_RUNS_SHOWN if format == "text" else None)
    found: list[Any] = index.runs(most and most + 1)
    notes = ["There are earlier runs: add --all."] * bool(most and found[most:])
    rows = (
        run._replace(started=iso(run.started), ended=iso(run.ended)) for run in found[-(most or 0) :]
    )
    show(Answer(rows, notes=notes), RunSummary, format)


@click.command()
@click.argument("name")
@click.option("--direction", type=click.Choice(DIRECTIONS, case_sensitive=False), default="UPSTREAM")
@click.option("-u", "--upstream", "towards", flag_value="UPSTREAM", help="Its sources (the default).")
@click.option("-d", "--downstream", "towards", flag_value="DOWNSTREAM", help="What is made from it.")
@click.option("--domain", type=click.Choice(DOMAINS, case_sensitive=False), help="If NAME fits several.")
@click.option("-n", "--distance", type=_DISTANCES, default=MAX_DISTANCE, show_default=True)
@click.option("--all", "unlimited", is_flag=True, help="Any distance.")
@click.option("--row-inputs", is_flag=True, help="Add filters and join, grouping and sort keys.")
@formats("tree", "table", "mermaid")
@with_index
def lineage(index: Index, name: str, format: str, **asked: Any) -> None:
    """Show the lineage of a table, view, path or column."""
    domain, direction = asked["domain"], asked["towards"] or asked["direction"]
    if domain in (None, "COLUMN"):
        content, path = (find_column if domain else find_any)(index, name)
    else:
        content, path = find_dataset(index, name, [Domain(domain)]), ()
    name, domain = column_name(content.name, path), "COLUMN" if path else content.shown.domain
    distance = None if asked["unlimited"] else asked["distance"]
    rows = lineage_of(index, name, domain, direction, distance, asked["row_inputs"])
    tree = partial(
        diagrams.tree, (short_name(content.name), path[0] if path else None), direction == "UPSTREAM"
    )
    draw = {"table": diagrams.listing, "mermaid": diagrams.mermaid}.get(format, tree)
    show(rows, LineageRow, format, draw)


@click.command("edges")
@formats("text")
@with_index
def edges_(index: Index, format: str) -> None:
    """Print every current column edge."""
    show(edges(index), Edge, format)


@click.command()
@click.argument("path", default="lineage")
@click.option("--run", "run_id", help="One run, in place of the whole store.")
@click.option("--name", help="The title.")
@click.option("--against", metavar="BEFORE", help="Show the changes since a run, store or JSON report.")
@click.option("--plan", metavar="FILE.json", help="Show what `plan -f json` found.")
@with_store
def report(
    store: FileStore,
    path: str,
    run_id: str | None,
    name: str | None,
    against: str | None,
    plan: str | None,
) -> None:
    """Write the report of a run or of the whole store to PATH.html."""
    from spark_lineage.api.reports import diff, save_store_report

    index = store.index()
    changes = (
        None if against is None else diff(against, index if run_id is None else run_id, store=index)
    )
    for file in save_store_report(index, path, run_id=run_id, name=name, diff=changes, plan=plan):
        say(str(file))
