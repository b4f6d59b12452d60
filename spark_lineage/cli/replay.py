"""The command that sends a store to an OpenLineage collector."""

import json

import click

from spark_lineage.cli import Mistake
from spark_lineage.cli.options import time_option, with_store
from spark_lineage.emitting import replay_openlineage
from spark_lineage.output.openlineage.runs import DEFAULT_NAMESPACE
from spark_lineage.output.openlineage.transport import disabled
from spark_lineage.store.file import FileStore


@click.command("openlineage")
@click.argument("url", required=False)
@click.option("--run", help="Only the writes of this run id.")
@time_option("--since", "Only those since")
@click.option("--namespace", default=DEFAULT_NAMESPACE, help="Of the jobs [OPENLINEAGE_NAMESPACE].")
@click.option("--print", "printed", is_flag=True, help="Print the events, one a line, and send nothing.")
@with_store
def openlineage(
    store: FileStore,
    url: str | None,
    run: str | None,
    since: float | None,
    namespace: str,
    printed: bool,
) -> None:
    """Send the store's writes to the OpenLineage collector at URL [OPENLINEAGE_URL].

    The token comes from OPENLINEAGE_API_KEY.
    """
    if disabled():
        raise Mistake("OPENLINEAGE_DISABLED is set")
    to = (lambda event: click.echo(json.dumps(event))) if printed else url
    sent = replay_openlineage(store, to, run_id=run, since=since or 0, job_namespace=namespace)
    if not printed:
        click.echo(f"Sent {sent} events")
