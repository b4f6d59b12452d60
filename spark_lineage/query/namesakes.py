"""Tables that another tool may know by another name, as Trino's `hive.shop.orders` is `shop.orders`.

A name is no proof, so the two are never joined. But until the user joins them, there is no all-clear.
"""

import re
from collections.abc import Iterable, Iterator
from math import inf
from shlex import quote

from spark_lineage.index.content import Content
from spark_lineage.index.records import tail
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Domain


def unjoined_readers(index: Index, known: Iterable[Content], since: float = -inf) -> list[str]:
    """A doubt for each name under which another tool may read one of these datasets."""
    pairs = ((one, other) for one in dict.fromkeys(known) for other in _namesakes(index, one))
    return [doubt for pair in pairs for doubt in _doubt(index, *pair, since)]


def unjoined_sources(index: Index, read: Iterable[Content]) -> list[str]:
    """The same doubts, found from the datasets that the other tool reads."""
    unwritten = (one for one in dict.fromkeys(read) if not one.writes)
    pairs = ((other, one) for one in unwritten for other in _namesakes(index, one) if other.writes)
    return [doubt for pair in pairs for doubt in _doubt(index, *pair, -inf)]


def unjoined(index: Index, content: Content) -> dict[Content, str]:
    """The datasets that may be this one, whichever of the two is written. Each comes with its doubt."""
    return {
        other: doubt
        for other in _namesakes(index, content)
        for doubt in _doubt(index, *((other, content) if other.writes else (content, other)), -inf)
    }


def _namesakes(index: Index, content: Content) -> Iterator[Content]:
    """The other tables with its schema and table name. Only those are replayed."""
    if _is_table(content) and len(end := _ending(content.name)) == 2:
        alike = (name for name in index.stored_names(tail(content.name)) if end[0] in name.lower())
        for other in index.contents(index.meanings(name for name in alike if _ending(name) == end)):
            if other is not content and _is_table(other):
                yield other


def _doubt(index: Index, known: Content, read: Content, since: float) -> Iterator[str]:
    if read.writes:
        return
    last = [write.entry for write in known.writes[-1:]]
    if any(index.whole(source.content) is read for one in last for _, source in index.sources(one)):
        return  # One is copied from the other.
    # A tool has one name for a table.
    own = {one.head.tool for one in last} or _tools_reading(index, known, -inf)
    others = sorted(tool or "a tracked job" for tool in _tools_reading(index, read, since) - own)
    if own and others:
        yield (
            f"{read.name} is read by {' and '.join(others)}, and no recorded job writes it. If it is "
            f"{known.name}, join the two: spark-lineage alias {quote(read.name)} {quote(known.name)}"
        )


def _tools_reading(index: Index, content: Content, since: float) -> set[str]:
    runs = (reading.runs[-1][0] for reading in index.readings(content))
    return {run.head.tool for run in runs if run.time >= since and not index.forgotten(run)}


def _is_table(content: Content) -> bool:
    return content.shown.domain in (Domain.TABLE, Domain.VIEW)


def _ending(name: str) -> list[str]:
    return re.sub('[`"]', "", name.lower()).rpartition("/")[2].split(".")[-2:]
