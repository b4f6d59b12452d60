"""Which run, commit and line changed a column, or anything that it is made from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import NamedTuple

from spark_lineage import dates
from spark_lineage.git import Checkout, Edit
from spark_lineage.index.content import Content
from spark_lineage.index.records import Entry
from spark_lineage.index.snapshot import Index
from spark_lineage.masking import policy
from spark_lineage.query.answer import Answer, on_masks
from spark_lineage.query.changes import CHANGED, UNTOLD, Change, Comparison
from spark_lineage.query.definitions import Code, Definition, from_events
from spark_lineage.query.names import find_column, some
from spark_lineage.times import iso


class Blame(NamedTuple):
    time: str
    run_id: str  # the first to run with the change
    job: str
    commit: str | None
    author: str | None  # from the checkout
    dataset: str
    column: str | None  # None for the conditions on its rows
    what: str  # formula, condition, sources, type, origin, added or "could not tell"
    before: str
    after: str
    file: str | None
    line: int | None
    code: str | None = None  # that line, from the checkout
    dirty: bool = False  # The run had changes that were not committed.
    tool: str | None = None  # that reported the job, if we did not track it


@dataclass(eq=False)
class _Edition:
    """How one job made a dataset, from the first run that did it so."""

    entries: list[Entry]  # the writes of that run
    earlier: "_Edition | None" = None
    until: float = inf  # when the job began to do it otherwise
    definitions: dict[str | None, Definition] = field(default_factory=dict)
    # Of its last run before the next edition. That may have a commit, where the first was dirty.
    latest: list[Entry] = field(default_factory=list)
    earlier_definitions: dict[str | None, Definition] = field(default_factory=dict)


def blame_of(index: Index, name: str, checkout: Checkout) -> Answer[Blame]:
    """See `spl.blame`."""
    content, (column, *_) = find_column(index, name)
    comparison, editions = Comparison(checkout), cache(lambda content: _editions(index, content))
    rows: dict[object, tuple[float, Blame]] = {}
    # Each column, with the time until which it fed the one that was asked for.
    queue: list[tuple[Content, str | None, float]] = [(content, column, inf)]
    reached: dict[tuple[Content, str | None], float] = {}
    edited: set[_Edition] = set()
    reported: dict[str, None] = {}  # the jobs of other tools that have masked literals
    for content, wanted, until in queue:
        if reached.get(key := (content, wanted and content.key(wanted)), -inf) >= until:
            continue
        reached[key] = until
        queue.append((content, None, until))
        for edition in (each for each in editions(content) if each.entries[0].time < until):
            new = _definition(edition.definitions, content, wanted)
            if new and edition.entries[0].head.tool and on_masks(f.expression for f in new.formulas):
                reported[edition.entries[0].head.job] = None
            for source in new.sources if new else ():
                read = index.last(source.dataset).content
                queue.append((read, source.column or None, min(until, edition.until)))
            for change in _changes(comparison, edition, content, wanted):
                row = _row(index, checkout, edition, content, wanted, change)
                # A new source shows in each column that is read from it, and in the rows.
                is_edit = change.what == "formulas"
                if is_edit or wanted or edition not in edited:
                    same = (row.before, row.after) if change.what != "sources" else ()
                    rows.setdefault(
                        (edition, row.what, change.place, same), (edition.entries[0].time, row)
                    )
                if change.change == CHANGED:
                    edited.add(edition)
    found = [row for _, row in sorted(rows.values(), key=lambda pair: -pair[0])]
    doubts = [*index.problems, *comparison.doubts()]
    doubts += [f"Masked literals of {some(reported, 'and')} were not compared."] * bool(reported)
    return Answer(found, doubts, on_masks(row.after + row.before for row in found))


def _editions(index: Index, content: Content) -> list[_Edition]:
    found: list[_Edition] = []
    latest: dict[str, tuple[_Edition, object]] = {}  # by job
    for entries in _runs(index, content):
        signature = frozenset(head for entry in entries for head in _heads(index, entry))
        before, had = latest.get(job := entries[0].head.job, (found[-1] if found else None, None))
        if before and signature == had:
            before.latest = entries
            continue
        if before and had:
            before.until = entries[0].time
        earlier = _definitions(index, before.latest) if before else {}
        found.append(_Edition(entries, before, inf, _definitions(index, entries), entries, earlier))
        latest[job] = found[-1], signature
    return found


def _definitions(index: Index, entries: list[Entry]) -> dict[str | None, Definition]:
    made = from_events(index, map(index.event, entries))
    return {key: one for each in made.values() for key, one in each.items()}


def _runs(index: Index, content: Content) -> list[list[Entry]]:
    """The writes to any dataset of its names, run by run. An overwrite starts afresh."""
    contents = {o.content for name in content.names for o in index.history(name).objects(name)}
    writes = {w.entry.id: w for each in {content, *contents} for w in each.writes if w.entry.head.kind}
    runs: list[list[Entry]] = []
    open_runs: dict[tuple[str, str], list[Entry]] = {}
    for write in sorted(writes.values(), key=lambda write: write.entry.order):
        key = write.entry.run_id, write.entry.head.job
        is_other_part = all(
            dates.fold(e.name) != e.name != write.entry.name for e in open_runs.get(key, ())
        )
        if key not in open_runs or (write.replaces and not is_other_part):
            runs.append([])
            open_runs[key] = runs[-1]
        open_runs[key].append(write.entry)
    return runs


def _heads(index: Index, entry: Entry) -> Iterator[object]:
    """What tells a write from another, with the writes to the scratch tables that it read."""
    entries = [entry]
    for each in entries:
        yield each.head.pattern, each.head.definition, each.head.columns
        for source in (index.source(each, name) for name in each.head.sources):
            held = source.content.held(each.time) if source.is_scratch else ()
            entries += (write.entry for write in held if write.entry not in entries)


def _definition(
    definitions: dict[str | None, Definition], content: Content, column: str | None
) -> Definition | None:
    keys = [None] if column is None else [key.lower() for key in sorted(content.former_keys(column))]
    return next(filter(None, map(definitions.get, keys)), None)


def _changes(
    comparison: Comparison, edition: _Edition, content: Content, column: str | None
) -> list[Change]:
    """What follows from an edited formula, such as its new sources, is left out."""
    new = _definition(edition.definitions, content, column)
    if not new or not edition.earlier:
        return []
    if not (old := _definition(edition.earlier_definitions, content, column)):
        texts = [*map(comparison.text, new.formulas)] or [source.text for source in new.sources]
        return [Change(CHANGED, "added", (), tuple(texts), new.place)]
    changes = comparison.changes(old, new)
    if len({bool(formula.code.digest) for formula in old.formulas + new.formulas}) > 1:
        # Format 1 has no digest, and its formulas are printed in another way.
        changes = [one._replace(change=UNTOLD) if one.what == "formulas" else one for one in changes]
    is_edited = any(one.what == "formulas" and one.change == CHANGED for one in changes)
    return [one for one in changes if one.what == "formulas" or not is_edited]


def _row(
    index: Index,
    checkout: Checkout,
    edition: _Edition,
    content: Content,
    column: str | None,
    change: Change,
) -> Blame:
    assert edition.earlier
    before, event = map(index.event, (edition.earlier.latest[0], edition.entries[0]))
    facts, (file, line), ran = dict(event.checkout), change.place, Code.of(event).commit
    edit, code = Edit(facts.get("commit", ""), None, file or "", line or 0), None
    if ran and file and line and before.code_digest != event.code_digest:
        since = dict(before.checkout).get("commit", "")
        edit = checkout.edit(since, ran, (file, line), " ".join(change.before), " ".join(change.after))
        is_quoted = edit.has_text and change.after and not any(map(policy.takes_keys, change.after))
        code = checkout.line(edit.commit, edit.file, edit.line) if is_quoted else None
    what = "formula" if column else "condition"
    what = UNTOLD if change.change == UNTOLD else what if change.what == "formulas" else change.what
    when = iso(event.time), event.run_id, event.job, edit.commit or None, edit.author
    texts = "; ".join(change.before), "; ".join(change.after)
    place = edit.file or None, edit.line or None
    return Blame(
        *when,
        content.name,
        column and content.spelling(column),
        what,
        *texts,
        *place,
        code,
        "dirty" in facts,
        event.tool or None,
    )
