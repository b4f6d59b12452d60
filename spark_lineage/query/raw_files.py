"""Files that no tracked job wrote, and that each reader may give its own names, position by position."""

from functools import cache

from spark_lineage.index.content import Content
from spark_lineage.index.layouts import Layout, layout_of, meeting
from spark_lineage.index.reads import Read, links_as_met
from spark_lineage.index.records import Entry, Link
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Domain


class RawFiles:
    """A use of one position is a use of every name that it has, in any part of the dataset."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._layouts, self._renamed = cache(self._layouts_of), cache(self._in_other_names)

    def links(self, pattern: str, name: str, read: Read) -> tuple[Link, ...]:
        """`Index.links_met`, and the same links in the names of the other readers."""
        links, own = self._index.links_met(pattern, name, read, with_raw=True), _layout(read)
        if not own or (whole := self._index.whole(read.content)).writes:
            return links
        return (*links, *others) if (others := self._renamed(pattern, name, own, whole)) else links

    def links_of(self, entry: Entry, content: Content) -> list[Link]:
        """Those by which one run read a dataset."""
        return [
            link
            for name, read in self._index.sources(entry)
            if _layout(read) and self._index.whole(read.content) is content
            for link in self.links(entry.head.pattern, name, read)
        ]

    def _in_other_names(self, pattern: str, name: str, own: Layout, whole: Content) -> tuple[Link, ...]:
        others = (one for one in self._layouts(whole) if not (one.by_header and own.by_header))
        meetings = [meeting(own, other) for other in others if other != own]
        return links_as_met(self._index.links(pattern, name), filter(None, meetings), False)

    def _layouts_of(self, whole: Content) -> list[Layout]:
        index = self._index
        reads = (read for one in index.readings(whole) for _, read in index.sources(one.runs[-1][0]))
        layouts = (_layout(read) for read in reads if index.whole(read.content) is whole)
        return [one for one in dict.fromkeys(layouts) if one and one.format == "csv"]


def _layout(read: Read) -> Layout | None:
    """None where columns are found by their names."""
    dataset = read.dataset
    if not dataset.columns or dataset.domain is not Domain.STAGE:
        return None
    layout = layout_of(dataset.domain, dataset.columns, dataset.files, is_read=True)
    return layout if layout.format in ("csv", "text", "binaryfile") else None
