"""The `spark-lineage` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from spark_lineage.version import __version__

# Each module is imported only when one of its commands is asked for.
_COMMANDS = {
    **dict.fromkeys(("list", "search", "runs", "lineage", "edges", "report"), "browse"),
    **dict.fromkeys(("why", "blame", "impact", "tags", "check", "uses", "unused", "diff"), "questions"),
    **dict.fromkeys(
        ("tag", "untag", "approve", "unapprove", "mask", "unmask", "drop", "undrop"), "upkeep"
    ),
    **dict.fromkeys(("alias", "unalias", "purged", "vacuum", "expire", "compact", "reindex"), "upkeep"),
    **dict.fromkeys(("import", "use"), "border"),
    "mapping": "mapping",
    "mcp": "assistants",
    "plan": "plan",
    "run": "launcher",
    "openlineage": "replay",
}


class Mistake(click.ClickException):
    """Shown as one line. Exit code 1 is kept for an answer: a failed check, or a difference."""

    exit_code = 2


class CouldNotTell(click.ClickException):
    """There is no finding, and no all-clear either."""

    exit_code = 3


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        members = vars(import_module(f"{__name__}.{_COMMANDS[name]}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_line():
            return super().parse_args(ctx, args or ["--help"])

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line():
            return super().invoke(ctx)


@contextmanager
def _one_line() -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        raise Mistake(" ".join(error.format_message().split())) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Column-level lineage for PySpark. Questions need no Spark: only the store that jobs wrote."""
