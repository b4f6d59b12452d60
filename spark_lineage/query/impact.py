"""What breaks if a column changes."""

from typing import NamedTuple

from spark_lineage.index.content import StoredWrite
from spark_lineage.index.records import Link, Use
from spark_lineage.index.snapshot import Index
from spark_lineage.model import CallSite, Origin, Path
from spark_lineage.query.answer import Answer
from spark_lineage.query.names import find_any
from spark_lineage.query.reach import Stop, reach
from spark_lineage.query.sites import site_of


class Impact(NamedTuple):
    distance: int
    dataset: str
    column: str | None  # None: its rows
    path: Path  # struct fields below the column
    why: str  # a subtype, or ROWS, KEY, NAMED, POSSIBLE, OPAQUE or UNKNOWN
    via: str  # what the job read
    status: str  # ACTIVE, EARLIER_OBJECT, OVERWRITTEN or DROPPED
    job: str
    file: str | None = None
    line: int | None = None
    function: str | None = None
    callers: tuple[str, ...] = ()  # the lines that led to this one, nearest first
    tool: str | None = None  # that reported the job, if we did not track it


def impact_of(index: Index, name: str) -> Answer[Impact]:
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
    found = [
        *rows.values(),
        *(_gap(index, w) for w in index.gaps() if index.whole(w.content) is not content),
    ]
    if not found:
        index.require_complete(f"nothing depends on {name}")
    found.sort(
        key=lambda r: r._replace(column=r.column or "", file="", line=r.line or 0, function="", tool="")
    )
    return Answer(found, index.problems)


def _gap(index: Index, write: StoredWrite) -> Impact:
    """A write whose sources are unknown may have read anything."""
    row = Impact(1, write.object.content.name, None, (), "UNKNOWN", "", "ACTIVE", write.entry.head.job)
    return _placed(row, index.event(write.entry).call(-1).site)


def kind_of_use(link: Link) -> str:
    if link.possible:
        return "POSSIBLE"
    if link.origin in (Origin.OPAQUE, Origin.UNKNOWN):
        return link.origin.upper()
    return str(link.subtype if link.use is Use.INPUT else link.use)


def _row(index: Index, stop: Stop) -> Impact:
    what = stop.dataset, stop.path[0] if stop.path else None, stop.path[1:]
    row = Impact(
        stop.distance, *what, kind_of_use(stop.link), stop.via(index), stop.status, stop.entry.head.job
    )
    site, callers = site_of(index, stop)
    return _placed(row._replace(callers=callers, tool=stop.entry.head.tool or None), site)


def _placed(row: Impact, site: CallSite | None) -> Impact:
    return row._replace(file=site.file, line=site.line, function=site.function) if site else row
