"""What is read but never used."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spark_lineage.model import Column, Path, Shape
from spark_lineage.query.names import find_dataset
from spark_lineage.query.snapshot import Moment, StoreLike, snapshot
from spark_lineage.store.content import Content
from spark_lineage.store.index import Index


class Unused(NamedTuple):
    dataset: str
    column: str
    path: Path  # struct fields below the column; () if none of it is used
    type: str


def unused_columns(
    name: str | None = None, *, store: StoreLike | Index = None, as_of: Moment | None = None
) -> list[Unused]:
    """The columns and struct fields that no recorded reader of their dataset uses in any way.

    A reader counts until it expires, even if its output has been overwritten or dropped, or it read
    an earlier object of the same name: the job may run again.
    """
    index = snapshot(store, as_of)
    contents = index.contents(index.tables.sources()) if name is None else [find_dataset(index, name)]
    return [row for content in contents for row in unused_of(index, content)]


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
    """Each path that is used, and if only for its length. None if there is no reader, or no telling."""
    uses: set[tuple[Path, bool]] = set()
    read = False
    for name in content.names:
        for target, pattern in index.tables.readers(name):
            runs = [entry for entry, _ in index.history(target).runs(pattern)]
            if runs and not index.forgotten(runs[-1]):
                read = True
                links = index.links(pattern, name)
                found = {((link.column, *link.path), link.shape == Shape.SHELL) for link in links}
                uses |= found
                for run in runs if content.changes else ():
                    uses.update((content.follow(path, run.time)[0], shell) for path, shell in found)
    if read and all(path[0] for path, _ in uses):
        return {(content.keys(path), shell) for path, shell in uses}
    return None
