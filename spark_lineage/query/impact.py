"""What breaks if a column changes."""

from typing import NamedTuple

from spark_lineage.model import Origin, Path
from spark_lineage.query.names import column_name, find_any
from spark_lineage.query.reach import Stop, reach
from spark_lineage.query.snapshot import Moment, StoreLike, snapshot
from spark_lineage.store.index import Index
from spark_lineage.store.records import KEY

_BEST_FIRST = ("ACTIVE", "EARLIER_OBJECT", "OVERWRITTEN", "DROPPED")


class Impact(NamedTuple):
    distance: int
    dataset: str
    column: str | None  # None: its rows
    path: Path  # struct fields below the column
    why: str  # a subtype, or ROWS, KEY, OPAQUE or UNKNOWN
    via: str  # what the job read
    status: str  # ACTIVE, EARLIER_OBJECT, OVERWRITTEN or DROPPED
    job: str
    file: str | None
    line: int | None
    function: str | None


def impact(name: str, *, store: StoreLike | Index = None, as_of: Moment | None = None) -> list[Impact]:
    """Every value, condition and key that depends on a column, a struct field or a whole dataset."""
    index = snapshot(store, as_of)
    content, path = find_any(index, name, dropped=True)
    stops = reach(index, content, path)
    told = {(stop.entry.head.pattern, stop.source) for stop in stops if stop.link.subtype != "ROWS"}
    rows: dict[Impact, Impact] = {}
    for stop in sorted(stops, key=best_first):
        itself = stop.content is content and (not path or content.keys(stop.path) == content.keys(path))
        is_told = stop.distance == 1 and (stop.entry.head.pattern, stop.source) in told
        if not itself and not (is_told and _why(stop) == "ROWS"):
            row = _row(index, stop)
            rows.setdefault(row._replace(distance=0, status=""), row)
    return sorted(rows.values(), key=_order)


def _order(row: Impact) -> tuple[int | str | Path, ...]:
    place = row.distance, row.dataset, row.column or "", row.path
    return *place, row.why, row.via, row.status, row.job, row.line or 0


def best_first(stop: Stop) -> tuple[int, int]:
    return _BEST_FIRST.index(stop.status), stop.distance


def via(index: Index, stop: Stop) -> str:
    link = stop.link
    source = index.source(stop.entry, stop.source).content
    return column_name(source.name, (link.column, *link.path) if link.column else ())


def site(index: Index, stop: Stop) -> tuple[str | None, int | None, str | None]:
    return index.tables.site(stop.entry.body, stop.source, stop.link) or (None, None, None)


def _why(stop: Stop) -> str:
    origin = stop.link.origin
    return origin.upper() if origin in (KEY, Origin.OPAQUE, Origin.UNKNOWN) else stop.link.subtype


def _row(index: Index, stop: Stop) -> Impact:
    what = stop.dataset, stop.path[0] if stop.path else None, stop.path[1:]
    how = _why(stop), via(index, stop), stop.status
    return Impact(stop.distance, *what, *how, stop.entry.head.job, *site(index, stop))
