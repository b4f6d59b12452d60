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


def unjoined_readers(index: Index, written: Iterable[Content], since: float = -inf) -> list[str]:
    """A doubt for each name under which another tool may read one of these datasets."""
    pairs = ((one, other) for one in dict.fromkeys(written) for other in _namesakes(index, one))
    return [doubt for pair in pairs for doubt in _doubt(index, *pair, since)]


def unjoined_sources(index: Index, read: Iterable[Content]) -> list[str]:
    """The same doubts, found from the datasets that the other tool reads."""
    unwritten = (one for one in dict.fromkeys(read) if not one.writes)
    pairs = ((other, one) for one in unwritten for other in _namesakes(index, one))
    return [doubt for pair in pairs for doubt in _doubt(index, *pair, -inf)]


def _namesakes(index: Index, content: Content) -> Iterator[Content]:
    """The other tables with its schema and table name. Only those are replayed."""
    if _is_table(content) and len(end := _ending(content.name)) == 2:
        alike = (name for name in index.stored_names(tail(content.name)) if end[0] in name.lower())
        for other in index.contents(index.meanings(name for name in alike if _ending(name) == end)):
            if other is not content and _is_table(other):
                yield other


def _doubt(index: Index, written: Content, read: Content, since: float) -> Iterator[str]:
    if read.writes or not written.writes:
        return
    write = written.writes[-1].entry
    if any(index.whole(source.content) is read for _, source in index.sources(write)):
        return  # One is copied from the other.
    runs = (reading.runs[-1][0] for reading in index.readings(read))
    tools = {run.head.tool for run in runs if run.time >= since and not index.forgotten(run)}
    # A tool has one name for a table.
    if others := sorted(tools - {"", write.head.tool}):
        yield (
            f"{read.name} is read by {' and '.join(others)}, and no recorded job writes it. If it is "
            f"{written.name}, join the two: spark-lineage alias {quote(read.name)} {quote(written.name)}"
        )


def _is_table(content: Content) -> bool:
    return content.shown.domain in (Domain.TABLE, Domain.VIEW)


def _ending(name: str) -> list[str]:
    return re.sub('[`"]', "", name.lower()).rpartition("/")[2].split(".")[-2:]
