"""Rows as text, JSON or CSV. A name stays text in each: it can move no cursor and run no formula."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import click

from spark_lineage import naming
from spark_lineage.index.snapshot import Index
from spark_lineage.query.answer import Answer
from spark_lineage.query.short_names import ShortNames

_NAMES = ("dataset", "source", "target", "source_object_name", "target_object_name")
_HOLD_NAMES = ("via", "origin", "inputs", "downstream", "before", "after")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def show(
    rows: Iterable[Any], kind: Any, format: str, text: Callable[[Any], Iterable[str]] | None = None
) -> None:
    """Print named tuples of the class `kind`. `text` gives the lines of any format but JSON and CSV."""
    if format == "json":
        opening = "["
        for row in rows:
            sys.stdout.write(f"{opening}\n{json.dumps(row._asdict())}")
            opening = ","
        sys.stdout.write("[]\n" if opening == "[" else "\n]\n")
    elif format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(kind._fields)
        writer.writerows(map(_csv_cell, kind._fields, row) for row in rows)
    else:
        rows = with_short_names(rows)
        for line in text(rows) if text else table(kind._fields, rows):
            say(line)
    if isinstance(rows, Answer):
        remarks(rows)


def name_shortly(index: Callable[[], Index]) -> None:
    """From now on, this command's text has the short names that this snapshot accepts."""
    click.get_current_context().obj = cache(lambda: ShortNames(index()))


def short_name(name: str) -> str:
    names = click.get_current_context().obj
    return names().of(name) if names else name


def with_short_names(rows: Iterable[Any]) -> Iterable[Any]:
    if not (names := click.get_current_context().obj):
        return rows

    def shortened(title: str, value: Any) -> Any:
        if isinstance(value, tuple) and title in _HOLD_NAMES:
            return tuple(map(names().in_text, value))
        if value and title in _NAMES + _HOLD_NAMES:
            return names().of(value) if title in _NAMES else names().in_text(value)
        return value

    short = [row._make(map(shortened, row._fields, row)) for row in rows]
    if not isinstance(rows, Answer):
        return short
    return Answer(short, map(names().in_text, rows.doubts), map(names().in_text, rows.notes))


def remarks(answer: Answer[Any]) -> None:
    for line in (*answer.doubts, *answer.notes):
        click.echo(_printable(line), err=True)


def leave(*, finding: bool = False, doubt: bool = False) -> None:
    sys.exit(1 if finding else 3 if doubt else 0)


def say(line: str) -> None:
    click.echo(_printable(line))


def table(titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    lines = [[_printable(_text(*cell)) for cell in zip(titles, row, strict=True)] for row in rows]
    if not lines:
        click.echo("Nothing found.", err=True)
        return
    lines.insert(0, [title.upper().replace("_", " ") for title in titles])
    columns = (
        c for c in zip(*lines, strict=True) if any(c[1:]) or c[0] not in ("NOTE", "TOOL", "PARTS")
    )
    lines = list(map(list, zip(*columns, strict=True)))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    yield from ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def job_of(row: Any) -> str:
    return f"{row.job} ({row.tool})" if row.tool else row.job or ""


def markdown_code(*items: str) -> str:
    """One to a line. They stay text, also in a table."""
    escape = partial(re.sub, r"[^\w .,:/()=+-]|\b_|_\b", lambda found: f"&#{ord(found[0])};")
    return "<br>".join(f"<code>{escape(item)}</code>" for item in items if item)


def place(row: Any) -> str:
    return f"{row.file}:{row.line}" if row.file else ""


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        tasks = {}

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield advance


def _text(title: str, value: Any) -> str:
    if isinstance(value, tuple):
        return naming.join(value) if title == "path" else "; ".join(value)
    return "" if value is None else json.dumps(value) if isinstance(value, dict) else str(value)


def _csv_cell(title: str, value: Any) -> str:
    text = _text(title, value).encode(errors="backslashreplace").decode()
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
