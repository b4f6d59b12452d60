"""The jobs that insert into a table. They fail if it loses a column that they write."""

import re
from collections import defaultdict
from collections.abc import Iterable
from math import inf, nextafter

from spark_lineage import sql_text
from spark_lineage.index.content import Content, StoredWrite
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Domain, Event, Kind
from spark_lineage.query.names import some

_FILLS = re.compile(r"sql|\w+\.\w+")  # a statement, or a writer's method
_LISTS_COLUMNS = re.compile(
    r"(?is)\bby\s+name\b|\binsert\s+\w+(\s+table)?\s+\S+\s*\((?!\s*(select|with)\b)"
)


class Writers:
    """Those of one dataset."""

    def __init__(self, index: Index, content: Content) -> None:
        self._content, self._jobs = content, defaultdict[str, set[str]](set)  # by a column's key
        for write in _of_last_runs(content) if content.shown.domain is Domain.TABLE else ():
            head = write.entry.head
            is_insert = head.kind is Kind.DML and head.domain is Domain.TABLE and not head.tool
            if is_insert and _FILLS.fullmatch(head.operation) and not index.forgotten(write.entry):
                for name in _filled(index.event(write.entry)):
                    (today,), _ = write.content.follow((name,), nextafter(write.time, inf))
                    self._jobs[content.key(today)].add(head.job)

    def note(self, column: str) -> str:
        jobs = sorted(self._jobs[self._content.key(column)])
        return f"{some(jobs, 'and')} must stop writing it" * bool(jobs)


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
