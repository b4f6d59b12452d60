"""Where tagged values end up, and whether they may."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from spark_lineage import naming
from spark_lineage.errors import NotFoundError
from spark_lineage.index.content import Content
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Path
from spark_lineage.query.names import column_name, find_dataset
from spark_lineage.query.reach import MASKED, RAW, STATES, Stop, reach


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


def places(index: Index, tag: str | None) -> list[Tagged]:
    """See `spl.tagged`."""
    return _merged(row for _, row, _ in _spread(index, tag))


def leaks(index: Index, tag: str, allow: Iterable[str]) -> list[Tagged]:
    """See `spl.check_tag`."""
    found = list(_spread(index, tag))
    if not found:  # A misspelt tag must not pass the check.
        index.require_complete(f"no column has the tag {tag!r}")
        tags = ", ".join(sorted({row.tag for _, row, _ in _spread(index, None)})) or "none"
        raise NotFoundError(f"no column has the tag {tag!r}; the tags in use are: {tags}")
    allow = [name.strip() for name in ([allow] if isinstance(allow, str) else allow)]
    patterns = [name for name in allow if "*" in name]
    allowed = {find_dataset(index, name, dropped=True).name for name in allow if "*" not in name}
    rows = _merged(
        row
        for content, row, written in found
        if written and row.state != MASKED and row.status in ("ACTIVE", "EARLIER_OBJECT")
        if row.dataset not in allowed
        if not any(_fits(o.name, pattern) for o in content.objects for pattern in patterns)
    )
    if not rows:
        index.require_complete(f"{tag} stays where it is allowed")
    return rows


def _fits(name: str, pattern: str) -> bool:
    if naming.is_path(pattern):
        patterns = [pattern, naming.path_name(pattern, globs=False, partitions=False)]
    else:
        patterns = [pattern] if naming.is_path(name) else [pattern.lower(), f"*.{pattern.lower()}"]
    return any(fnmatchcase(name, each) for each in patterns)


def _spread(index: Index, wanted: str | None) -> Iterator[_Place]:
    wanted = wanted and wanted.strip().lower()
    names = index.names_tagged(wanted)
    for content in dict.fromkeys(o.content for n in names for o in index.history(n).objects()):
        if any(o.known and not o.vacuumed for o in content.objects):
            for path, tag in content.tags():
                if path and wanted in (None, tag.lower()):
                    yield from _spread_from(index, content, path, tag)


def _spread_from(index: Index, content: Content, path: Path, tag: str) -> Iterator[_Place]:
    start = Tagged(tag.lower(), content.name, path[0], path[1:], RAW, 0, column_name(content.name, path))
    if content.exists and (not content.columns or content.key(path[0]) in content.columns):
        yield content, start, bool(content.writes) and (path, tag) in content.declared
    for stop in sorted(reach(index, content, path, values_only=True), key=Stop.rank):
        if stop.content:
            what = stop.dataset, stop.path[0], stop.path[1:], stop.state, stop.distance
            row = Tagged(
                start.tag, *what, start.origin, stop.status, stop.via(index), stop.entry.head.job
            )
            site = stop.site(index)
            yield stop.content, row._replace(file=site.file, line=site.line) if site else row, True


def _merged(rows: Iterable[Tagged]) -> list[Tagged]:
    """One row for each tag and column: that of the worst way to it."""

    def worst_first(row: Tagged) -> tuple[object, ...]:
        gone = row.status in ("OVERWRITTEN", "DROPPED")
        return gone, STATES.index(row.state), row.status, row.distance, row.origin

    found: dict[tuple[object, ...], Tagged] = {}
    for row in sorted(rows, key=worst_first):
        found.setdefault((row.tag, row.dataset, row.column, row.path), row)
    return sorted(
        found.values(), key=lambda row: (row.tag, row.distance, row.dataset, row.column, row.path)
    )
