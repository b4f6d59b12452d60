"""What is read but never used."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spark_lineage.index.content import Content
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Column, Path, Shape
from spark_lineage.query.names import find_dataset


class Unused(NamedTuple):
    dataset: str
    column: str
    path: Path  # struct fields below the column; () if none of it is used
    type: str


def unused_in(index: Index, name: str | None) -> list[Unused]:
    """See `spl.unused_columns`."""
    contents = index.contents(index.names_read()) if name is None else [find_dataset(index, name)]
    rows = [row for content in contents for row in unused_of(index, content)]
    if rows:
        index.require_complete("a column is unused")
    return rows


def unused_of(index: Index, content: Content) -> Iterator[Unused]:
    uses = _uses(index, content)
    if uses is None:
        return
    whole = {path for path, shell in uses if not shell}
    touched = {path[:size] for path, _ in uses for size in range(1, len(path) + 1)}

    def unused(columns: Iterable[Column], above: Path) -> Iterator[Unused]:
        for column in columns:
            path = (*above, column.name)
            if (keys := content.keys(path)) not in touched:
                yield Unused(content.name, path[0], path[1:], column.type)
            elif keys not in whole:
                yield from unused(column.fields, path)

    yield from unused(content.columns.values(), ())


def _uses(index: Index, content: Content) -> set[tuple[Path, bool]] | None:
    """Each path that is used, with True if only its length is.

    None if the dataset has no reader, or if some reader may have used anything.
    """
    uses: set[tuple[Path, bool]] = set()
    read = False
    for name, target, pattern in index.readers(content.names):
        runs = [entry for entry, _ in index.history(target).runs(pattern)]
        if runs and not index.forgotten(runs[-1]):
            read = True
            links = index.links(pattern, name)
            found = {((link.column, *link.path), link.shape is Shape.SHELL) for link in links}
            uses |= found
            for run in runs if content.changes else ():
                uses.update((content.follow(path, run.time)[0], shell) for path, shell in found)
    if read and all(path[0] for path, _ in uses):
        return {(content.keys(path), shell) for path, shell in uses}
    return None
