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
    whole: set[Path] = set()
    touched: set[Path] = set()  # these have a field that is used, or their length or nullness is
    read = False
    for name in content.names:
        for target, pattern in index.tables.readers(name):
            runs = [entry for entry, _ in index.history(target).runs(pattern)]
            if not runs or index.forgotten(runs[-1]):
                continue
            read = True
            times = [run.time for run in runs] if content.changes else []
            uses = {(link.column, link.path, link.shape) for link in index.links(pattern, name)}
            for column, path, shape in uses:
                if not column:
                    return
                used = (column, *path)
                for keys in map(content.keys, {used, *(content.follow(used, t)[0] for t in times)}):
                    touched.update(keys[:size] for size in range(1, len(keys) + 1))
                    if shape != Shape.SHELL:
                        whole.add(keys)

    def unused(columns: Iterable[Column], above: Path) -> Iterator[Unused]:
        for column in columns:
            path = (*above, column.name)
            if (keys := content.keys(path)) not in touched:
                yield Unused(content.name, path[0], path[1:], column.type)
            elif keys not in whole:
                yield from unused(column.fields, path)

    if read:
        yield from unused(content.columns.values(), ())
