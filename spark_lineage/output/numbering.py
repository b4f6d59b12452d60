"""The datasets and columns of a flow, numbered and titled for the viewer."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.naming import DEFAULT_CATALOG, is_path

T = TypeVar("T", bound=Hashable)
Row = list[Any]


class Table(dict[T, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


def trimmed(row: Row, least: int) -> Row:
    """Without the empty values at its end, for which the viewer has defaults."""
    while len(row) > least and not row[-1]:
        row.pop()
    return row


class NumberedDataset:
    """One dataset, with every column that any read or write of it had."""

    def __init__(self, at: int, dataset: Dataset) -> None:
        self.at = at
        self.dataset = dataset
        self.columns: list[Column] = []
        self.labels: dict[str, None] = {}
        self._exact: dict[str, int] = {}
        self._folded: dict[str, int] = {}

    def find(self, name: str) -> int | None:
        return self._exact.get(name, self._folded.get(name.lower()))

    def column(self, name: str) -> int:
        at = self.find(name)
        return self._append(Column(name)) if at is None else at

    def add(self, columns: Iterable[Column]) -> None:
        """Add new columns. Names match in any letter case, unless one schema has both spellings."""
        taken = set()
        for column in columns:
            at = self.find(column.name)
            if at is None or at in taken:
                at = self._append(column)
            elif column.type and len(column.type) > len(self.columns[at].type) and column.fields:
                self.columns[at] = column  # A reader may declare only some of a struct's fields.
            taken.add(at)

    def _append(self, column: Column) -> int:
        at = self._exact[column.name] = len(self.columns)
        self._folded.setdefault(column.name.lower(), at)
        self.columns.append(column)
        return at


class Numbering(dict[str, NumberedDataset]):
    def numbered(self, dataset: Dataset) -> NumberedDataset:
        if dataset.name not in self:
            self[dataset.name] = NumberedDataset(len(self), dataset)
        numbered = self[dataset.name]
        if dataset.label:
            numbered.labels[dataset.label] = None
        return numbered

    def titles(self) -> list[str]:
        """For each dataset, the shortest of its names that no other has."""
        options = [_titles_of(numbered) for numbered in self.values()]
        while True:
            counts = Counter(names[0] for names in options)
            clashing = [names for names in options if counts[names[0]] > 1 and len(names) > 1]
            if not clashing:
                return [names[0] for names in options]
            for names in clashing:
                del names[0]


def _titles_of(numbered: NumberedDataset) -> list[str]:
    name = numbered.dataset.name
    if is_path(name) and numbered.dataset.domain is not Domain.MEMORY:
        short = [name[slash.end() :] for slash in re.finditer(r"/(?=[^/])", name)][::-1]
    else:
        short = [name.removeprefix(f"{DEFAULT_CATALOG}.").removeprefix("default.")]
    if numbered.labels:
        label = ", ".join(list(numbered.labels)[:3])
        short = [label, *(f"{label} ({each})" for each in short)]
    return [*short, name]
