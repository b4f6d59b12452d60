"""Which version of a Delta or Iceberg table a write made.

Spark does not say. Right after the write we look at the table's newest version, which the session has
in memory, and claim it only if no other writer can have made it.
"""

import functools
import time
from collections.abc import Callable, Generator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from spark_lineage.capture import lakehouse
from spark_lineage.capture.lakehouse import Commit, DeltaLog
from spark_lineage.capture.lookup import Lookup
from spark_lineage.model import Action, Event, Kind
from spark_lineage.plan import sql_statements, versions

_Hook = Callable[[Any], Generator[None, None, None]]


@dataclass(eq=False)
class Span:
    """The time from the start of a call that may write until we have recorded it."""

    start: float = field(default_factory=time.time)
    is_alone: bool = True  # No other thread's span overlaps it, and the job is still waiting for us.


span: ContextVar[Span | None] = ContextVar("spark_lineage.span", default=None)

_open: set[Span] = set()
_last_seen: dict[str, Commit] = {}


def timed(hook: _Hook) -> _Hook:
    """Gives each call of a hook its `span`."""

    @functools.wraps(hook)
    def steps(call: Any) -> Generator[None, None, None]:
        span.set(own := Span())
        _open.add(own)
        for one in (others := list(_open)):
            one.is_alone &= len(others) == 1
        try:
            yield from hook(call)
        finally:
            span.set(None)
            _open.discard(own)
            own.is_alone = False

    return steps


def of_delta(lookup: Lookup, log: DeltaLog, event: Event, during: Span) -> Commit:
    """Delta tells a session the number of its last commit, but not to which table or by which thread."""
    is_ours = lookup.setting(lakehouse.LAST_COMMIT) == log.newest.version and during.is_alone
    # A write that finds nothing to change commits nothing.
    before, _last_seen[event.target.name] = _last_seen.get(event.target.name), log.newest
    return log.newest if is_ours and log.newest != before else Commit()


def of_iceberg(lookup: Lookup, table: lakehouse.Table, event: Event, during: Span) -> Commit:
    """A writer stamps its snapshot by its own clock. So if only one is from the span, that is ours."""
    newest = lookup.snapshots(table.parts, event.target.version.branch if event.target.version else "")
    recent = [commit.time >= during.start + lookup.clock_offset() - 0.001 for commit in newest]
    return newest[0] if recent in ([True], [True, False]) else Commit()


def on_its_branch(lookup: Lookup, table: lakehouse.Table, event: Event) -> Event:
    """Only rows go to a branch or wait for an audit. A new table or a new column is there at once."""
    version = event.target.version
    if event.kind is Kind.DML and table.is_audited and not version and _is_staged(event):
        audit_id = lookup.setting("spark.wap.id")
        version = versions.staged(audit_id) if audit_id else None
    elif event.kind is not Kind.DML and (event.kind or event.action is not Action.OVERWRITE):
        version = None
    return event._replace(target=event.target._replace(version=version))


def _is_staged(event: Event) -> bool:
    """A DELETE may not be, and a procedure or ALTER that moves a branch is not."""
    statement = event.call(-1).sql
    return bool(event.columns) and sql_statements.verb_of(statement) not in ("call", "alter")
