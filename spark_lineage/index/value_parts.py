"""The paths that a name with `{value}` stands for. Which of them a job has written is not recorded."""

import re
from functools import cached_property

from spark_lineage import dates
from spark_lineage.index.datasets import Datasets
from spark_lineage.naming import VALUE


class ValueParts:
    def __init__(self, datasets: Datasets) -> None:
        self._datasets = datasets

    @cached_property
    def _names(self) -> list[str]:
        return self._datasets.meanings(self._datasets.selection.paths_holding(VALUE))

    def wholes(self, path: str) -> list[str]:
        """What a path is called if a loop over data has written it, or what is below it."""
        found = (_as_part_of(name, path) for name in self._names)
        return sorted({name for name in found if name and name != path})

    def parts(self, name: str) -> list[str]:
        """The stored, folded paths that may be parts of a dataset, or the folders around those."""
        if VALUE not in name:
            return []
        generic = dates.generic(name)
        known = self._datasets.selection.paths(re.split(r"/?\{", generic)[0])
        return [path for path in known if _as_part_of(generic, path)]


def _as_part_of(name: str, path: str) -> str | None:
    """`path` with VALUE wherever `name` has that, if they are alike as far as both go."""
    if not path.startswith(name.partition("{")[0]):
        return None
    steps = dates.generic(path).split("/")
    for at, step in enumerate(name.split("/")[: len(steps)]):
        if not re.fullmatch("[^{}]+".join(map(re.escape, step.split(VALUE))), steps[at]):
            return None
        steps[at] = step
    stamps, whole = iter(dates.split(path)[1]), "/".join(steps)
    return dates.PLACEHOLDER.sub(lambda found: next(stamps, found[0]), whole) if VALUE in whole else None
