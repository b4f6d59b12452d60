"""The command that tells what a pull request would break."""

import json
import re
import sys
from collections.abc import Iterator
from functools import partial

import click

from spark_lineage.api.arguments import index_of
from spark_lineage.cli.options import with_store
from spark_lineage.cli.questions import difference_lines, downstream_of, name_of, subject_of
from spark_lineage.cli.render import (
    markdown_code,
    name_shortly,
    place,
    progress_bars,
    say,
    with_short_names,
)
from spark_lineage.dryrun.findings import BREAKING, PlannedChange
from spark_lineage.dryrun.planning import Plan, plan_of
from spark_lineage.dryrun.runner import Runner
from spark_lineage.dryrun.trials import FAILS, NOT_CHECKED, OK
from spark_lineage.store.file import FileStore

_ROWS_IN_A_COMMENT = 15
_LONGEST_CELL = 300
_GLANCE = re.compile(r"`?memory:[^`]*/(DataFrame\.)?(show|count|isEmpty)\b")


@click.command()
@click.argument("jobs", nargs=-1)
@click.option(
    "--base", metavar="REF", help="Compare with this. By default, the default branch's merge base."
)
@click.option(
    "-f",
    "--format",
    type=click.Choice(["text", "markdown", "json"], case_sensitive=False),
    default="text",
)
@click.option("-v", "--verbose", is_flag=True, help="Show what the jobs and Spark print.")
@partial(with_store, delivers=False)
def plan(store: FileStore, jobs: tuple[str, ...], base: str | None, format: str, verbose: bool) -> None:
    """Try the changed JOBS with no data. Exit with 1 if something would break or leak."""
    with progress_bars() as bars, Runner(verbose) as runner:

        def progress(job: str, done: int, total: int) -> None:
            bars("Jobs", done, total)
            if not sys.stderr.isatty():
                click.echo(f"spark-lineage: trying {job} ({done + 1} of at most {total})", err=True)

        found = plan_of(index_of(store.index()), runner, ".", base, jobs, progress)
    if format == "json":
        rows = {
            key: [row._asdict() for row in getattr(found, key)] for key in ("jobs", "changes", "leaks")
        }
        click.echo(json.dumps(found._asdict() | rows, indent=1))
    else:
        name_shortly(store.index)
        changes, leaks = (list(with_short_names(rows)) for rows in (found.changes, found.leaks))
        found = found._replace(changes=list(map(_without_glances, changes)), leaks=leaks)
        for line in _markdown(found) if format == "markdown" else _text(found):
            say(line)
    sys.exit(found.exit_code)


def _without_glances(change: PlannedChange) -> PlannedChange:
    return change._replace(downstream=tuple(one for one in change.downstream if not _GLANCE.match(one)))


def _headline(found: Plan) -> str:
    def counted(count: int, noun: str, rest: str = "") -> str:
        return f"{count} {noun}{'s' * (count != 1)}{rest}" * bool(count)

    statuses = [job.status for job in found.jobs]
    breaking = sum(change.severity == BREAKING for change in _by_subject(found))
    parts = [
        counted(statuses.count(FAILS), "job", " would fail"),
        counted(
            len({job for change in found.changes for job in change.needed_by}),
            "outside reader",
            " would break",
        ),
        counted(len(found.leaks), "new leak"),
        counted(statuses.count(NOT_CHECKED), "job", " not checked"),
        "no job fails" * (found.exit_code == 0 and bool(found.jobs)),
        counted(len(_by_subject(found)), "change"),
        f"{breaking} of them breaking" * (found.exit_code == 0 and breaking > 0),
        "not all could be compared" * (found.exit_code == 3 and NOT_CHECKED not in statuses),
    ]
    return ", ".join(filter(None, parts)) or "no job has changed"


def _by_subject(found: Plan) -> list[PlannedChange]:
    """A new formula tells more than the new sources and origin that follow from it."""
    edited = {(one.dataset, one.column) for one in found.changes if one.what == "formulas"}
    follows = ("sources", "origin")
    return [
        one
        for one in found.changes
        if one.what not in follows or (one.dataset, one.column) not in edited
    ]


def _text(found: Plan) -> Iterator[str]:
    for job in found.jobs:
        yield f"{job.status.replace('_', ' ')}: {job.job}  {place(job)}".rstrip()
        yield from [f"  {job.reason}"] * bool(job.reason)
    for leak in found.leaks:
        yield f"leak: {leak.tag} reaches {name_of(leak)}, {leak.state}  {place(leak)}".rstrip()
    for change in _by_subject(found):
        first, *others = difference_lines(change)
        yield from (f"[{change.severity}] {first}", *others)
        yield from [f"  needed by: {', '.join(change.needed_by)}"] * bool(change.needed_by)
    yield from found.doubts
    yield f"Against {found.base[:12]}: {_headline(found)}."


def _first(sign: str, texts: tuple[str, ...]) -> list[str]:
    shown = texts if len(texts) <= 3 else (*texts[:2], f"and {len(texts) - 2} more")
    return [f"{sign} {text}" for text in shown]


def _markdown(found: Plan) -> Iterator[str]:
    def cell(*items: str) -> str:
        return markdown_code(
            *(text[:_LONGEST_CELL] + "…" * (len(text) > _LONGEST_CELL) for text in items[:6])
        )

    def at(row: object) -> str:
        return place(row) and f" at {cell(place(row))}"

    def row(change: PlannedChange) -> str:
        sides = [*_first("-", change.before), *_first("+", change.after)]
        below = downstream_of(change, 3)
        what = f"{change.change} {change.what} {cell(subject_of(change))}{at(change)}"
        return f"| {change.severity} | {what} | {cell(*sides)} | {cell(*below)} |"

    yield from (f"### Lineage: {_headline(found)}", "")
    words = {FAILS: "**would fail**", NOT_CHECKED: "is not checked", OK: "does not fail"}
    jobs = sorted((job for job in found.jobs if job.reason), key=lambda job: job.status)
    needed = (change for change in found.changes if change.needed_by)
    items = [
        *(f"{cell(job.job)} {words[job.status]}{at(job)}: {cell(job.reason or '')}" for job in jobs),
        *(f"{cell(', '.join(one.needed_by))} **would lose** {cell(subject_of(one))}" for one in needed),
        *(f"{cell(leak.tag)} **would reach** {cell(name_of(leak))}{at(leak)}" for leak in found.leaks),
        *map(cell, found.doubts),
    ]
    yield from (f"- {item}" for item in items[:_ROWS_IN_A_COMMENT])
    if changes := _by_subject(found):
        yield from (
            *[""] * bool(items),
            "| Severity | Change | Formula | Downstream |",
            "|---" * 4 + "|",
        )
        yield from map(row, changes[:_ROWS_IN_A_COMMENT])
    if more := len(items[_ROWS_IN_A_COMMENT:]) + len(changes[_ROWS_IN_A_COMMENT:]):
        yield from ("", f"And {more} more: run `spark-lineage plan` to see them.")
