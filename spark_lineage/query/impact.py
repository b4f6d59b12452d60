"""What breaks if a column changes."""

from typing import NamedTuple

from spark_lineage.index.records import Use
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Origin, Path
from spark_lineage.query.names import find_any
from spark_lineage.query.reach import Stop, reach


class Impact(NamedTuple):
    distance: int
    dataset: str
    column: str | None  # None: its rows
    path: Path  # struct fields below the column
    why: str  # a subtype, or ROWS, KEY, OPAQUE or UNKNOWN
    via: str  # what the job read
    status: str  # ACTIVE, EARLIER_OBJECT, OVERWRITTEN or DROPPED
    job: str
    file: str | None = None
    line: int | None = None
    function: str | None = None


def impact_of(index: Index, name: str) -> list[Impact]:
    """See `spl.impact`."""
    content, path = find_any(index, name, dropped=True)
    stops = reach(index, content, path)
    told = {(stop.entry.head.pattern, stop.source) for stop in stops if stop.link.use is not Use.ROWS}
    rows: dict[Impact, Impact] = {}
    for stop in sorted(stops, key=Stop.rank):
        itself = stop.content is content and (not path or content.keys(stop.path) == content.keys(path))
        is_told = stop.distance == 1 and (stop.entry.head.pattern, stop.source) in told
        if not itself and not (is_told and stop.link.use is Use.ROWS):
            row = _row(index, stop)
            rows.setdefault(row._replace(distance=0, status=""), row)
    if not rows:
        index.require_complete(f"nothing depends on {name}")
    return sorted(
        rows.values(),
        key=lambda r: r._replace(column=r.column or "", file="", line=r.line or 0, function=""),
    )


def _why(stop: Stop) -> str:
    link = stop.link
    if link.origin in (Origin.OPAQUE, Origin.UNKNOWN):
        return link.origin.upper()
    return str(link.subtype if link.use is Use.INPUT else link.use)


def _row(index: Index, stop: Stop) -> Impact:
    what = stop.dataset, stop.path[0] if stop.path else None, stop.path[1:]
    row = Impact(stop.distance, *what, _why(stop), stop.via(index), stop.status, stop.entry.head.job)
    site = stop.site(index)
    return row._replace(file=site.file, line=site.line, function=site.function) if site else row
