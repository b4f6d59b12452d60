"""The datasets that lie below a folder, which a read of that folder or of a glob in it may meet."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache, lru_cache

from spark_lineage import dates, globs, naming
from spark_lineage.index.datasets import Datasets


class Folders:
    def __init__(self, datasets: Datasets) -> None:
        self._selection, self._spellings = datasets.selection, datasets.spellings
        self.below, self._candidates = cache(self._below), cache(self._datasets_at)

    def _below(self, folder: str, patterns: tuple[str, ...]) -> list[str]:
        """The true names that any of the globs reaches or, with none, all of them."""
        start, aliases = f"{folder.rstrip('/')}/", self._spellings.aliases
        stored = [n for top in self._spellings.stored(folder) for n in self._stored_below(top, patterns)]
        for old in (old for old in aliases if aliases.canonical(old).startswith(start)):
            stored += [old, *self._stored_below(old.partition("{")[0].rpartition("/")[0], ())]
        names = {
            name for each in stored for name in self._spellings.meanings(each) if name.startswith(start)
        }
        return [name for name in sorted(names) if _is_reached(name[len(start) :], patterns)]

    def _stored_below(self, folder: str, patterns: tuple[str, ...]) -> Iterator[str]:
        """The parts that stand for the others will do, unless the read picks some by their dates."""
        selection, start = self._selection, f"{folder.rstrip('/')}/"
        picks = any(re.search(r"[\d?\[]", pattern) for pattern in patterns)
        starts = {start + globs.start(pattern) for pattern in patterns} or {start}
        for dataset in self._candidates(_undated(folder)):
            yield from [dataset] * (not dates.PLACEHOLDER.search(dataset))
            if picks or selection.has_parts_beside(dataset, start):
                yield from (name for each in starts for name in selection.all_parts(dataset, each))
            else:
                yield from selection.parts(dataset)

    def _datasets_at(self, folder: str) -> list[str]:
        return [name for name in self._selection.paths(folder) if name[len(folder) :][:1] in ("", "/")]


def _is_reached(path: str, patterns: tuple[str, ...]) -> bool:
    is_hidden = re.search(r"(^|/)[_.][^=/]*(/|$)", path)  # as Spark skips `_delta_log`
    return not is_hidden and any(globs.reaches(pattern, path) for pattern in patterns or ["*"])


def _undated(folder: str) -> str:
    """A folder whose name the folded names below this one start with. A year folds only with a month."""
    return dates.fold(re.sub(r"/\d{4}$", "", folder.rstrip("/")))


@lru_cache(maxsize=4096)
def above(name: str) -> list[str]:
    """The folded names of the folders around a path."""
    if not naming.is_path(name) or (folder := posixpath.dirname(name)) == name or folder.endswith(":"):
        return []
    return [dates.fold(folder), *above(folder)]
