"""The commands that record what other tools do."""

import sys
from functools import partial

import click

from spark_lineage.api import upkeep
from spark_lineage.cli import Mistake
from spark_lineage.cli.options import with_store
from spark_lineage.cli.render import progress_bars, say
from spark_lineage.importing.importer import import_openlineage
from spark_lineage.store.file import FileStore


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@partial(with_store, may_be_new=True)
def import_(store: FileStore, files: tuple[str, ...]) -> None:
    """Store other tools' OpenLineage events, from files, folders or - (standard input)."""
    given = [sys.stdin.buffer if file == "-" else file for file in files]
    with progress_bars() as progress:
        done = import_openlineage(given, store=store, progress=progress)
    say("Events read: {:,}. Changes stored: {:,}. Already in the store: {:,}.".format(*done[:3]))
    if done.incomplete:
        say(f"Runs with no success: {done.incomplete:,}. If one ends later, import its start again.")
    if done.problems:
        raise Mistake(f"{len(done.problems):,} left out, and the rest kept")  # The log has named them.


@click.command()
@click.argument("consumer")
@click.argument("columns", nargs=-1, required=True, metavar="COLUMN...")
@with_store
def use(store: FileStore, consumer: str, columns: tuple[str, ...]) -> None:
    """Note that a dashboard or an export reads columns, or whole datasets."""
    upkeep.record_use(consumer, columns, store=store)
