"""Commands that show what a store holds."""

from functools import partial
from typing import Any

import click

from spark_lineage.cli import diagrams
from spark_lineage.cli.options import as_of, formats, with_store
from spark_lineage.cli.render import say, show
from spark_lineage.model import Domain
from spark_lineage.query import catalog
from spark_lineage.query.edges import Edge, edges
from spark_lineage.query.lineage import DIRECTIONS, DOMAINS, MAX_DISTANCE, LineageRow, get_lineage
from spark_lineage.query.names import column_name, find_any, find_column, find_dataset
from spark_lineage.query.snapshot import iso
from spark_lineage.store.file import FileStore
from spark_lineage.store.records import RunSummary

_DISTANCES = click.IntRange(1, MAX_DISTANCE)


@click.command("list")
@click.argument("dataset", required=False)
@formats("text")
@as_of
@with_store
def list_(store: FileStore, dataset: str | None, format: str, as_of: float | None) -> None:
    """List the datasets, or the columns of one."""
    index = store.index(as_of)
    if dataset is None:
        show(catalog.datasets(index), catalog.DatasetRow, format)
    else:
        show(catalog.columns(index, dataset), catalog.ColumnRow, format)


@click.command()
@click.argument("text")
@formats("text")
@as_of
@with_store
def search(store: FileStore, text: str, format: str, as_of: float | None) -> None:
    """Find the datasets, columns and fields whose name holds TEXT."""
    show(catalog.search(store.index(as_of), text), catalog.Match, format)


@click.command()
@formats("text")
@as_of
@with_store
def runs(store: FileStore, format: str, as_of: float | None) -> None:
    """List the runs, oldest first."""
    found: list[Any] = store.index(as_of).runs()
    show((r._replace(started=iso(r.started), ended=iso(r.ended)) for r in found), RunSummary, format)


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
@as_of
@with_store
def lineage(store: FileStore, name: str, format: str, as_of: float | None, **asked: Any) -> None:
    """Show the lineage of a table, view, path or column."""
    index = store.index(as_of)
    domain, direction = asked["domain"], asked["towards"] or asked["direction"]
    if domain in (None, "COLUMN"):
        content, path = (find_column if domain else find_any)(index, name)
    else:
        content, path = find_dataset(index, name, [Domain(domain)]), ()
    name, domain = column_name(content.name, path), "COLUMN" if path else content.shown.domain
    distance = None if asked["unlimited"] else asked["distance"]
    rows = get_lineage(name, domain, direction, distance, store=index, row_inputs=asked["row_inputs"])
    tree = partial(diagrams.tree, (content.name, path[0] if path else None), direction == "UPSTREAM")
    draw = {"table": diagrams.listing, "mermaid": diagrams.mermaid}.get(format, tree)
    show(rows, LineageRow, format, draw)


@click.command("edges")
@formats("text")
@as_of
@with_store
def edges_(store: FileStore, format: str, as_of: float | None) -> None:
    """Print every current column edge."""
    show(edges(store.index(as_of)), Edge, format)


@click.command()
@click.argument("path", default="lineage")
@click.option("--run", "run_id", help="One run, in place of the whole store.")
@click.option("--name", help="The title.")
@click.option("--against", metavar="BEFORE", help="Show the changes since a run, store or JSON report.")
@with_store
def report(
    store: FileStore, path: str, run_id: str | None, name: str | None, against: str | None
) -> None:
    """Write the report of a run or of the whole store to PATH.html."""
    from spark_lineage.output.report import save_store_report
    from spark_lineage.query.diff import diff

    after = store if run_id is None else run_id
    changes = None if against is None else diff(against, after, store=store)
    for file in save_store_report(store, path, run_id=run_id, name=name, diff=changes):
        say(str(file))
