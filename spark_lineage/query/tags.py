"""Where tagged values end up, and whether they may."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from spark_lineage import naming
from spark_lineage.model import Path
from spark_lineage.query.impact import best_first, site, via
from spark_lineage.query.names import column_name, find_dataset
from spark_lineage.query.reach import MASKED, RAW, STATES, reach
from spark_lineage.query.snapshot import Moment, StoreLike, snapshot
from spark_lineage.store.content import Content
from spark_lineage.store.index import Index


class Tagged(NamedTuple):
    tag: str
    dataset: str
    column: str
    path: Path  # struct fields below the column
    state: str  # raw, masked, or unknown where lineage was lost on the way
    distance: int  # 0 where the tag is set
    origin: str  # the column that it is set on
    status: str = "ACTIVE"  # as in `impact`
    via: str | None = None
    job: str | None = None
    file: str | None = None
    line: int | None = None


_Place = tuple[Content, Tagged, bool]
"""Where tagged values are, and whether it was a job that put them there."""


def tagged(
    tag: str | None = None, *, store: StoreLike | Index = None, as_of: Moment | None = None
) -> list[Tagged]:
    """Each column or field that holds values with this tag, or with any. Raw outranks masked."""
    return _merged(row for _, row, _ in _spread(snapshot(store, as_of), tag))


def check_tag(
    tag: str = "pii",
    allow: Iterable[str] = (),
    *,
    store: StoreLike | Index = None,
    as_of: Moment | None = None,
) -> list[Tagged]:
    """Where jobs have put the tag's values, unmasked, outside the allowed datasets. Empty is a pass.

    Each of `allow` is a dataset's name, or a pattern such as `secure.*` or `s3://vault/*`.
    """
    index = snapshot(store, as_of)
    found = list(_spread(index, tag))
    if not found:  # A misspelt tag must not pass the check.
        tags = ", ".join(sorted({row.tag for _, row, _ in _spread(index, None)})) or "none"
        raise LookupError(f"no column has the tag {tag!r}; the tags in use are: {tags}")
    allow = [name.strip() for name in ([allow] if isinstance(allow, str) else allow)]
    patterns = [name for name in allow if "*" in name]
    allowed = {find_dataset(index, name, dropped=True).name for name in allow if "*" not in name}
    return _merged(
        row
        for content, row, written in found
        if written and row.state != MASKED and row.status in ("ACTIVE", "EARLIER_OBJECT")
        if row.dataset not in allowed
        if not any(_fits(o.name, pattern) for o in content.objects for pattern in patterns)
    )


def _fits(name: str, pattern: str) -> bool:
    if naming.is_path(pattern):
        patterns = [pattern, naming.path_name(pattern, globs=False, partitions=False)]
    else:
        patterns = [pattern] if naming.is_path(name) else [pattern.lower(), f"*.{pattern.lower()}"]
    return any(fnmatchcase(name, each) for each in patterns)


def _spread(index: Index, wanted: str | None) -> Iterator[_Place]:
    wanted = wanted and wanted.strip().lower()
    names = index.tables.lookup("tag", wanted)
    for content in dict.fromkeys(o.content for n in names for o in index.history(n).objects()):
        if any(o.known and not o.vacuumed for o in content.objects):
            for path, tag in content.tags():
                if path and wanted in (None, tag.lower()):
                    yield from _spread_from(index, content, path, tag)


def _spread_from(index: Index, content: Content, path: Path, tag: str) -> Iterator[_Place]:
    start = Tagged(tag.lower(), content.name, path[0], path[1:], RAW, 0, column_name(content.name, path))
    if content.exists and (not content.columns or content.key(path[0]) in content.columns):
        yield content, start, bool(content.writes) and (path, tag) in content.declared
    for stop in sorted(reach(index, content, path, values_only=True), key=best_first):
        if stop.content:
            what = stop.dataset, stop.path[0], stop.path[1:], stop.state, stop.distance
            how = stop.status, via(index, stop), stop.entry.head.job, *site(index, stop)[:2]
            yield stop.content, Tagged(start.tag, *what, start.origin, *how), True


def _merged(rows: Iterable[Tagged]) -> list[Tagged]:
    def worst_first(row: Tagged) -> tuple[object, ...]:
        gone = row.status in ("OVERWRITTEN", "DROPPED")
        return gone, STATES.index(row.state), row.status, row.distance, row.origin

    found: dict[tuple[object, ...], Tagged] = {}
    for row in sorted(rows, key=worst_first):
        found.setdefault(row[:4], row)
    return sorted(found.values(), key=lambda row: (row.tag, row.distance, *row[1:4]))
