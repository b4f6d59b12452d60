"""The report of a store, and the difference between two states."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from spark_lineage import urls
from spark_lineage.api.arguments import StoreLike, index_of, store_of
from spark_lineage.errors import ArgumentError, NotFoundError
from spark_lineage.git import Checkout, Folder
from spark_lineage.index.snapshot import Index
from spark_lineage.output.comparison import Compared, PlanLike, of_diff, of_plan
from spark_lineage.output.diff import Difference, differences
from spark_lineage.output.document import Json
from spark_lineage.output.report import store_report
from spark_lineage.output.sides import Saved, Stored
from spark_lineage.query.answer import Answer
from spark_lineage.store.base import LineageStore
from spark_lineage.store.file import FileStore
from spark_lineage.times import iso

Side = LineageStore | Index | Json | str | os.PathLike[str]


def save_store_report(
    store: StoreLike | Index,
    path: str | os.PathLike[str],
    run_id: str | None = None,
    name: str | None = None,
    *,
    diff: Sequence[Difference] | None = None,
    plan: PlanLike | None = None,
) -> tuple[Path, ...]:
    """Write the report of a run or of a whole store, and return its files.

    Args:
        store: A store, its folder or URL, or a snapshot. None means the active one.
        path: Where `path`.html and `path`.json go. The JSON takes kilobytes for each column, so for a
            whole store it is written only if `path` ends in .json.
        run_id: Show this run's writes, in place of every write that still holds.
        name: The title.
        diff: The result of `spl.diff`, to show in the page.
        plan: What `spark-lineage plan -f json` printed, or its file, to show in the page.

    Example:
        >>> [file.name for file in spl.save_store_report(store, "out/night", run_id="monday")]
        ['night.html', 'night.json']
    """
    if diff is not None and plan is not None:
        raise ArgumentError("a report shows a diff or a plan, not both")
    comparison = of_plan(plan) if plan is not None else None if diff is None else of_diff(diff)
    report = store_report(index_of(store), run_id, name)
    report.comparison = comparison
    if run_id is None and Path(path).suffix.lower() != ".json":
        return (report.save_html(path),)
    return report.save(path)


def diff(
    before: Side,
    after: Side,
    *,
    store: StoreLike | Index = None,
    paths: Mapping[str, str] | None = None,
    checkout: Folder = ".",
) -> Answer[Difference]:
    """The datasets and columns that were added, removed or defined differently, and what they feed.

    Args:
        before: A run id, a store (or its folder or URL), a snapshot, or a JSON report (or its file).
        after: Likewise.
        store: Where run ids are looked up. By default, the active store.
        paths: Maps folders of the first side to those that stand for them in the second.
        checkout: A folder of the jobs' repository. With it, masked literals are compared and shown.

    Raises:
        IncompleteError: Nothing differs, but a part of a store could not be read.

    Example:
        >>> [(row.column, row.before, row.after) for row in spl.diff("monday", "tuesday")]
        [('total', ('total = price + qty',), ('total = price * qty',))]
    """
    # It may hold nothing, as only a side that is a run needs it.
    index = cache(lambda: store if isinstance(store, Index) else store_of(store).index())
    old, new = _open(before, index), _open(after, index)
    rows = differences(old, new, paths or {}, Checkout(checkout))
    found = Compared(rows, rows.doubts, rows.notes)
    found.sides = _in_words(before, old), _in_words(after, new)
    return found


def _in_words(side: Side, opened: Stored | Saved) -> str:
    """A path is given by its last two parts, which tell the sides apart."""
    if isinstance(opened, Stored) and opened.run_id is not None:
        return f"run {opened.run_id}"
    where = urls.public(os.fspath(side)) if isinstance(side, str | os.PathLike) else ""
    words = ["report" if isinstance(opened, Saved) else "store", "/".join(Path(where).parts[-2:])]
    if isinstance(opened, Stored) and (runs := [run for run in opened.snapshot.runs() if run.run_id]):
        last = max(runs, key=lambda run: run.ended)
        words.append(f"up to run {last.run_id} at {iso(last.ended)[:19]}Z")
    return " ".join(filter(None, words))


def _open(side: Side, index: Callable[[], Index]) -> Stored | Saved:
    if isinstance(side, dict):
        return Saved(side)
    if isinstance(side, LineageStore | Index):
        return Stored(index_of(side), None)
    if isinstance(side, str) and index().has_run(side):
        return Stored(index().around(side), side)
    where = os.path.expanduser(side)
    if os.path.isfile(where):
        with open(where, "rb") as file:
            try:
                return Saved(dict(json.load(file)))
            except (ValueError, TypeError) as error:
                raise ArgumentError(f"{where} is not a JSON report: {error}") from None
    other = FileStore(where)
    if other.folder.exists() and (opened := store_of(other).index()).count():
        return Stored(opened, None)
    raise NotFoundError(f"{other.folder.name if '://' in where else where!r} is no run, store or report")
