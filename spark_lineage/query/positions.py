"""Readers of files that find a column by its position, and may each give it a name of their own."""

from functools import cache

from spark_lineage.index.content import Content
from spark_lineage.index.layouts import Layout, Meeting, meeting
from spark_lineage.index.reads import Read, links_as_met
from spark_lineage.index.records import OF_ROWS, Entry, Link, Use
from spark_lineage.index.snapshot import Index
from spark_lineage.model import counted_past


class Positions:
    """In files that no tracked job wrote, a use of one position is a use of every name that it has."""

    def __init__(self, index: Index) -> None:
        self._index, self._layouts = index, cache(self._layouts_of)
        self._met = cache(self._as_met)

    def links(self, pattern: str, name: str, read: Read, *, shifts: bool = False) -> tuple[Link, ...]:
        """`Index.links_met`, also in the names of the other readers, and with `shifts` if asked."""
        index = self._index
        if not (own := _layout(read)):
            return index.links_met(pattern, name, read, with_raw=True)
        whole = index.whole(read.content)
        others = () if whole.writes else self._layouts(whole)
        raw = [
            meeting(own, one) for one in others if one != own and not (one.by_header and own.by_header)
        ]
        raw.append(own.records_of(column.name for column in whole.columns.values()))
        meetings = dict.fromkeys([*read.meetings(), *filter(None, [read.raw_meeting(), *raw])])
        counted = own.columns if shifts and own.format == "csv" and not own.by_header else ()
        return self._met(pattern, name, tuple(meetings), counted, own.is_strict, bool(read.doubt))

    def links_of(self, entry: Entry, content: Content) -> list[Link]:
        """Those by which one run read a dataset."""
        return [
            link
            for name, read in self._index.sources(entry)
            if _layout(read) and self._index.whole(read.content) is content
            for link in self.links(entry.head.pattern, name, read)
        ]

    def _as_met(
        self,
        pattern: str,
        name: str,
        meetings: tuple[Meeting | None, ...],
        counted: tuple[str, ...],
        is_strict: bool,
        is_unknown: bool,
    ) -> tuple[Link, ...]:
        links = self._index.links(pattern, name)
        return links_as_met([*links, *_shifts(links, counted, is_strict)], meetings, is_unknown)

    def _layouts_of(self, whole: Content) -> list[Layout]:
        index = self._index
        reads = (read for one in index.readings(whole) for _, read in index.sources(one.runs[-1][0]))
        layouts = (_layout(read) for read in reads if index.whole(read.content) is whole)
        return [one for one in dict.fromkeys(layouts) if one and one.format == "csv"]


def _layout(read: Read) -> Layout | None:
    """None where columns are found by their names, and none holds whole records."""
    if not read.dataset.columns:
        return None
    layout = read.layout
    is_by_position = not layout.is_table and layout.format in ("csv", "text", "binaryfile")
    return layout if is_by_position or layout.record else None


def _shifts(links: tuple[Link, ...], columns: tuple[str, ...], is_strict: bool) -> list[Link]:
    """Without one of these columns, the reader would take the wrong values for those after it."""
    used = {link.column for link in links if link.use is Use.INPUT}
    return [OF_ROWS._replace(column=name) for name in counted_past(columns, used, is_strict)]
