"""The jobs that insert into a table. They fail if it loses a column that they write."""

import re
from collections.abc import Iterable
from math import inf, nextafter
from typing import NamedTuple

from spark_lineage import sql_text
from spark_lineage.index.content import Content, StoredWrite
from spark_lineage.index.snapshot import Index
from spark_lineage.model import CallSite, Domain, Event, Kind
from spark_lineage.query.sites import callers_of

_FILLS = re.compile(r"sql|\w+\.\w+")  # a statement, or a writer's method
_LISTS_COLUMNS = re.compile(
    r"(?is)\bby\s+name\b|\binsert\s+\w+(\s+table)?\s+\S+\s*\((?!\s*(select|with)\b)"
)


class Writer(NamedTuple):
    """A line that fills a table."""

    job: str
    site: CallSite | None
    callers: tuple[str, ...]
    columns: set[str]  # the keys of those that it writes


def writers_of(index: Index, content: Content) -> list[Writer]:
    found: dict[object, Writer] = {}
    for write in _of_last_runs(content) if content.shown.domain is Domain.TABLE else ():
        head = write.entry.head
        is_insert = head.kind is Kind.DML and head.domain is Domain.TABLE and not head.tool
        if is_insert and _FILLS.fullmatch(head.operation) and not index.forgotten(write.entry):
            event, after = index.event(write.entry), nextafter(write.time, inf)
            line = head.job, event.call(-1).site, callers_of(event.call(-1))
            paths = (write.content.follow((name,), after)[0] for name in _filled(event))
            found.setdefault(line, Writer(*line, set())).columns.update(content.key(p[0]) for p in paths)
    return list(found.values())


def _of_last_runs(content: Content) -> Iterable[StoredWrite]:
    """Of each job, as it may have been edited since its earlier runs."""
    runs = {write.entry.head.job: write.entry.run_id for write in content.writes}
    last = (write for write in content.writes if runs[write.entry.head.job] == write.entry.run_id)
    return {write.entry.head.key: write for write in last}.values()


def _filled(event: Event) -> list[str]:
    """An INSERT that lists its columns leaves the others to their defaults."""
    sql = sql_text.bare(event.call(-1).sql)
    if not _LISTS_COLUMNS.search(sql):
        return [made.column for made in event.columns]
    return [
        made.column
        for made in event.columns
        if made.inputs or re.search(rf"(?i)(?<!\w){re.escape(made.column)}(?!\w)", sql)
    ]
