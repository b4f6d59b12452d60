"""Commands that change a store."""

import sys

import click

from spark_lineage.api import upkeep
from spark_lineage.cli.options import time_option, with_store
from spark_lineage.cli.render import progress_bars, say, table
from spark_lineage.store.file import FileStore
from spark_lineage.times import moment


@click.command()
@click.argument("column")
@click.argument("tag", default="pii")
@with_store
def tag(store: FileStore, column: str, tag: str) -> None:
    """Set TAG (pii) on a column or struct field."""
    upkeep.tag(column, tag, store=store)


@click.command()
@click.argument("column")
@click.argument("tag", default="pii")
@with_store
def untag(store: FileStore, column: str, tag: str) -> None:
    """Take TAG (pii) off a column or struct field."""
    upkeep.untag(column, tag, store=store)


@click.command()
@click.argument("column")
@click.argument("tag", default="pii")
@click.option("-r", "--reason", required=True, help="Why it is harmless.")
@with_store
def approve(store: FileStore, column: str, tag: str, reason: str) -> None:
    """Let a column pass the check of TAG (pii), until its formulas change."""
    upkeep.approve(column, tag, reason=reason, store=store)


@click.command()
@click.argument("column")
@click.argument("tag", default="pii")
@with_store
def unapprove(store: FileStore, column: str, tag: str) -> None:
    """Take back a column's approval for TAG (pii)."""
    upkeep.unapprove(column, tag, store=store)


@click.command()
@click.argument("column")
@click.argument("policy", default="masked")
@with_store
def mask(store: FileStore, column: str, policy: str) -> None:
    """Record that a column has a masking policy."""
    upkeep.set_masking_policy(column, policy, store=store)


@click.command()
@click.argument("column")
@with_store
def unmask(store: FileStore, column: str) -> None:
    """Record that a column has no masking policy."""
    upkeep.unset_masking_policy(column, store=store)


@click.command()
@click.argument("dataset")
@with_store
def drop(store: FileStore, dataset: str) -> None:
    """Hide the edges of a dataset that is gone."""
    upkeep.drop(dataset, store=store)


@click.command()
@click.argument("column")
@with_store
def purged(store: FileStore, column: str) -> None:
    """Record that the tagged values written to a column so far are gone."""
    upkeep.purged(column, store=store)


@click.command()
@click.argument("dataset")
@with_store
def undrop(store: FileStore, dataset: str) -> None:
    """Restore the edges of a dropped dataset."""
    upkeep.undrop(dataset, store=store)


@click.command()
@click.argument("name", required=False)
@click.argument("same_as", required=False)
@with_store
def alias(store: FileStore, name: str | None, same_as: str | None) -> None:
    """Record that two names or prefixes are one. With neither, list the aliases."""
    if name is None:
        for line in table(("name", "same_as"), sorted(store.index().spellings.aliases.items())):
            say(line)
    elif same_as is None:
        raise click.UsageError("Missing argument 'SAME_AS'.")
    else:
        upkeep.alias(name, same_as, store=store)


@click.command()
@click.argument("name")
@with_store
def unalias(store: FileStore, name: str) -> None:
    """Take an alias back."""
    upkeep.unalias(name, store=store)


@click.command()
@click.argument("dataset", required=False)
@time_option("--before", "Only drops before")
@with_store
def vacuum(store: FileStore, dataset: str | None, before: float | None) -> None:
    """Remove the edges of dropped datasets for good."""
    upkeep.vacuum(dataset, before=before, store=store)


@click.command()
@click.argument("before", type=moment)
@with_store
def expire(store: FileStore, before: float) -> None:
    """Forget DML that last ran BEFORE a time or an age (90d)."""
    upkeep.expire(before, store=store)


@click.command()
@with_store
def compact(store: FileStore) -> None:
    """Pack the store's loose files. Jobs may go on writing."""
    with progress_bars() as progress:
        done = store.compact(progress)
    say(f"Packed {done.files:,} files; the pack holds {done.events:,} events.")
    _exit_if(done.damaged)


@click.command()
@with_store
def reindex(store: FileStore) -> None:
    """Check every file, and rebuild this machine's index."""
    with progress_bars() as progress:
        damaged = store.reindex(progress)
    say(f"Indexed {store.index().count():,} events." if not damaged else "Indexed the rest.")
    _exit_if(damaged)


def _exit_if(damaged: list[str]) -> None:
    """Exit with 1 if any file is damaged. A warning has named each already."""
    if damaged:
        say(f"Damaged files, left as they are: {len(damaged):,}.")
        sys.exit(1)
