"""The command that offers the questions to an assistant."""

from functools import partial

import click

from spark_lineage.cli.options import with_store
from spark_lineage.cli.questions import checkout_option
from spark_lineage.errors import needs_extra
from spark_lineage.store.file import FileStore


@click.command()
@checkout_option
@partial(with_store, delivers=False)
def mcp(store: FileStore, checkout: str) -> None:
    """Serve the questions as read-only MCP tools, over standard input and output."""
    with needs_extra("mcp"):
        from spark_lineage.api.tools import server

    server(store, checkout).run("stdio")
