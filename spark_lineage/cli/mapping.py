"""The command that writes the source-to-target sheet."""

import sys
from contextlib import redirect_stdout
from io import BytesIO
from pathlib import Path

import click

from spark_lineage.cli import Mistake
from spark_lineage.cli.options import with_index
from spark_lineage.cli.render import progress_bars, remarks, show
from spark_lineage.index.snapshot import Index
from spark_lineage.output.workbook import write_workbook
from spark_lineage.query.mapping import MappingRow, mapping_of

_FORMATS = ("csv", "json", "xlsx")


@click.command()
@click.argument("datasets", nargs=-1, metavar="[DATASET]...")
@click.option("-n", "--distance", type=click.IntRange(1), help="1 stops at the nearest datasets.")
@click.option(
    "-f",
    "--format",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="By default that of --output, else csv.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file, in place of standard output.",
)
@with_index
def mapping(
    index: Index, datasets: tuple[str, ...], distance: int | None, format: str, output: Path | None
) -> None:
    """Write the source-to-target sheet of some datasets, or of all."""
    ending = output.suffix.lower()[1:] if output else ""
    format = format or (ending if ending in _FORMATS else "csv")
    if format == "xlsx" and not output and sys.stdout.isatty():
        raise Mistake("a workbook cannot be shown here: add -o mapping.xlsx")
    with progress_bars() as progress:
        rows = mapping_of(index, datasets, distance, progress)
        if format == "xlsx":
            write_workbook(book := BytesIO(), "Mapping", MappingRow._fields, rows, progress)
    if format == "xlsx":
        (output.write_bytes if output else sys.stdout.buffer.write)(book.getvalue())
        remarks(rows)
    elif output:
        with output.open("w", encoding="utf-8", newline="") as file, redirect_stdout(file):
            show(rows, MappingRow, format)
    else:
        show(rows, MappingRow, format)
