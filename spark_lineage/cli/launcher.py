"""The command that runs a job with tracking on."""

import os
from typing import Any

import click

from spark_lineage import launch
from spark_lineage.capture.patches import is_disabled
from spark_lineage.cli import Mistake
from spark_lineage.errors import NotFoundError, StoreError

FALLBACK_STORE = ".spark_lineage"


class _Launcher(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--keep-literals` may stand alone, and must then not take the script for its value."""
        args, at = list(args), 0
        while args[at:] and args[at].startswith("-"):
            if args[at] == "--keep-literals" and args[at + 1 : at + 2] not in (["code"], ["all"]):
                args[at] += "=all"
            at += 1 if "=" in args[at] or args[at] == "-m" else 2
        return super().parse_args(ctx, args)


@click.command("run", cls=_Launcher, context_settings={"allow_interspersed_args": False})
@click.option("-s", "--store", metavar="PATH_OR_URL", help="Where lineage goes [SPARK_LINEAGE_STORE].")
@click.option("--run-id", help="Jobs with the same id share a report [SPARK_LINEAGE_RUN_ID].")
@click.option("--job", help="The job's name [SPARK_LINEAGE_JOB].")
@click.option("--report", metavar="PATH", help="Write PATH.html and PATH.json [SPARK_LINEAGE_REPORT].")
@click.option("--openlineage", metavar="URL", help="Send each write there [SPARK_LINEAGE_OPENLINEAGE].")
@click.option(
    "--keep-literals",
    type=click.Choice(["code", "all"], case_sensitive=False),
    help="Record the literals that are typed in the job's code, or all [SPARK_LINEAGE_KEEP_LITERALS].",
)
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module, as for `python -m`.")
@click.argument("script")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(script: str, arguments: tuple[str, ...], is_module: bool, **options: Any) -> None:
    """Run a Python script, module or installed command, and record its lineage."""
    try:
        job = launch.become(script, arguments, is_module=is_module)
    except NotFoundError as error:
        raise Mistake(str(error)) from None
    outlets = (options[name] or launch.setting(name) for name in ("store", "report", "openlineage"))
    if not any(outlets) and not is_disabled():
        options["store"] = os.path.abspath(FALLBACK_STORE)
        click.echo(f"spark-lineage: lineage goes to {options['store']}", err=True)
    try:
        launch.start(**options)
    except (StoreError, ValueError) as error:
        raise Mistake(str(error)) from None
    launch.execute(job)
