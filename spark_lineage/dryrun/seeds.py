"""The repository's own files that Spark reads."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from spark_lineage.dryrun.jobs import Job
from spark_lineage.dryrun.trees import BASE, HEAD, Trees


def edited(jobs: list[Job], trees: Trees) -> Iterator[tuple[str, str]]:
    """Each changed file that Spark reads for a job, with the dataset that it is part of."""
    read = sorted({name for job in jobs for name in job.reads})
    for file in sorted(trees.edited_files.difference(*(job.files for job in jobs))):
        paths = file, *map(str, PurePosixPath(file).parents[:-1])
        yield from ((file, name) for name in read if any(name.endswith(f"/{path}") for path in paths))


def may_have_other_columns(file: str, dataset: str, jobs: list[Job], trees: Trees) -> bool:
    """Than those that the store has. Only of CSV can we tell that it has not."""
    if not file.lower().endswith((".csv", ".tsv")):
        return True
    old, new = (trees.text(side, file) for side in (BASE, HEAD))
    if old.partition("\n")[0] != new.partition("\n")[0]:
        return True
    return any(_has_types(job, dataset) for job in jobs if dataset in job.reads) and (
        _forms(old) != _forms(new)
    )


def _has_types(job: Job, dataset: str) -> bool:
    """Whether it may read anything but strings there."""
    read = [one for event in job.events for one, _ in event.sources if one.name == dataset]
    infers = any("inferschema true" in step.expression for event in job.events for step in event.given)
    return infers or not read or any(column.type != "string" for one in read for column in one.columns)


def _forms(text: str) -> set[object]:
    """Of the values in each column. The same forms get the same type."""
    separator = max(",;\t|", key=text.partition("\n")[0].count)
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=separator))
    except csv.Error:
        return {text}
    return {(at, _form(value)) for row in rows[1:] for at, value in enumerate(row) if value}


def _form(value: str) -> str:
    if re.fullmatch(r"-?\d{1,9}", value):
        return "int"
    if re.fullmatch(r"-?\d*\.\d+", value):
        return "double"
    if value.lower() in ("true", "false"):
        return "boolean"
    return re.sub(r"\d", "9", value) if re.match(r"\s*[-+.]?\d", value) else "string"
