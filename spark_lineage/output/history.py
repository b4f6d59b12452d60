"""The edits of each dataset, from which the viewer puts a column's `blame` together.

No checkout is asked, so a page holds no masked literal and no author.
"""

from collections.abc import Iterator
from math import inf
from typing import Any

from spark_lineage.constants import Typed
from spark_lineage.index.content import Content
from spark_lineage.index.records import Entry
from spark_lineage.index.snapshot import Index
from spark_lineage.output.numbering import Numbering, Row, Table
from spark_lineage.query.blame import _changes, _definition, _definitions, _Edition, _heads, _runs
from spark_lineage.query.changes import UNTOLD, Comparison
from spark_lineage.query.definitions import Reading

MOST_EDITIONS = 2_000
"""Each takes milliseconds to compare. Datasets share them, and each gets its newest."""

_Pair = tuple[_Edition, list[Entry]]
"""An edition, and the writes of the run that it is compared with."""


class _NoCheckout:
    def constants(self, commit: str, file: str, /) -> dict[tuple[int, int], Typed]:
        return {}


def histories(index: Index, numbering: Numbering) -> list[dict[str, Any] | None]:
    """For each dataset, in the order of their numbers. None if nothing has written it."""
    editions = [_editions(index, index.last(name).content) for name in numbering]
    share = max(2, MOST_EDITIONS // max(1, sum(len(each) > 1 for each in editions)))
    return [
        _history(index, numbering, name, each, share) if each else None
        for name, each in zip(numbering, editions, strict=True)
    ]


def _editions(index: Index, content: Content) -> list[_Pair]:
    """Those of `blame`, without their definitions, which are what takes the time."""
    found: list[_Edition] = []
    compared: list[list[Entry]] = []
    latest: dict[str, tuple[_Edition, object]] = {}  # by job
    for entries in _runs(index, content):
        signature = frozenset(head for entry in entries for head in _heads(index, entry))
        before, had = latest.get(job := entries[0].head.job, (found[-1] if found else None, None))
        if before and signature == had:
            before.latest = entries
            continue
        if before and had:
            before.until = entries[0].time
        found.append(_Edition(entries, before, latest=entries))
        compared.append(before.latest if before else [])
        latest[job] = found[-1], signature
    return list(zip(found, compared, strict=True))


def _history(
    index: Index, numbering: Numbering, name: str, editions: list[_Pair], most: int
) -> dict[str, Any]:
    if len(editions) == 1:
        return {"since": editions[0][0].entries[0].time}
    kept = []
    for at, (edition, earlier) in enumerate(editions):
        if at >= len(editions) - most or edition.until == inf:
            edition.definitions = _definitions(index, edition.entries)
            edition.earlier_definitions = _definitions(index, earlier)
            kept.append(edition)
    comparison, sources = Comparison(_NoCheckout()), Table[tuple[object, ...]]()
    content, names = index.last(name).content, [column.name for column in numbering[name].columns]
    listed = [
        {
            "since": event.time,
            "until": None if edition.until == inf else edition.until,
            "run": event.run_id,
            "job": event.job,
            "checkout": dict(event.checkout),
            "sources": sources[tuple(_sources(index, numbering, content, edition, names))],
            "changes": list(_rows(comparison, content, edition, names)),
        }
        for edition in kept
        for event in [index.event(edition.entries[0])]
    ]
    return {"editions": listed, "sources": list(sources), "isCut": len(kept) < len(editions)}


def _sources(
    index: Index, numbering: Numbering, content: Content, edition: _Edition, names: list[str]
) -> Iterator[tuple[tuple[int, int], ...]]:
    """For the rows and then for each column: the datasets and columns that it reads. -1 is the rows."""

    def place(source: Reading) -> tuple[int, int] | None:
        numbered, time = numbering[source.dataset], edition.entries[0].time
        if not source.column:
            return numbered.at, -1
        (today,), _ = index.last(source.dataset).content.follow((source.column,), time)
        return None if (at := numbered.find(today)) is None else (numbered.at, at)

    for name in (None, *names):
        definition = _definition(edition.definitions, content, name)
        read = (
            source
            for source in (definition.sources if definition else ())
            if source.dataset in numbering
        )
        yield tuple(dict.fromkeys(filter(None, map(place, read))))


def _rows(
    comparison: Comparison, content: Content, edition: _Edition, names: list[str]
) -> Iterator[Row]:
    for at, name in enumerate((None, *names), -1):
        for change in _changes(comparison, edition, content, name):
            what = ("formula" if name else "condition") if change.what == "formulas" else change.what
            what = UNTOLD if change.change == UNTOLD else what
            yield [at, what, change.before, change.after, *change.place]
