"""Where a statement that Spark ran is typed: in a Python string or a SQL file, templated or not."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

from spark_lineage.capture.sites import UserSite
from spark_lineage.capture.source import Source

_WORD = re.compile(r"(?<!\\)\w+|(?<=\\[nt])\w+")


class SqlOrigin:
    def __init__(self, sql: str, source: Source, first_line: int, typed: str) -> None:
        self.source, self._sql, self._first_line, self._typed = source, sql, first_line, typed
        self._start = typed.find(sql.strip())
        self.is_verbatim = self._start >= 0

    def has(self, source: Source, line: int) -> bool:
        return source is self.source and 0 <= line - self._first_line <= self._typed.count("\n")

    def line(self, offset: int) -> int:
        """The line of the file that a place in the statement came from."""
        if self.is_verbatim:
            blank = len(self._sql) - len(self._sql.lstrip())
            return self._first_line + self._typed.count("\n", 0, self._start + offset - blank)
        ran, typed = _aligned(self._sql, self._typed)
        at = max(bisect_right(ran, offset) - 1, 0)
        # A word that a placeholder gave is on the line of the next typed word, if it starts a line.
        at += (
            at + 1 < len(ran)
            and "\n" in self._sql[ran[at] : offset]
            and "\n" not in self._sql[offset : ran[at + 1]]
        )
        return self._first_line + self._typed.count("\n", 0, typed[at] if typed else 0)


@lru_cache(maxsize=256)
def _aligned(sql: str, template: str) -> tuple[list[int], list[int]]:
    """The offsets, in each, of the words that they share."""
    ran, typed = list(_WORD.finditer(sql)), list(_WORD.finditer(template))
    blocks = SequenceMatcher(None, [w[0] for w in ran], [w[0] for w in typed]).get_matching_blocks()
    pairs = [(ran[a + n].start(), typed[b + n].start()) for a, b, size in blocks for n in range(size)]
    return [a for a, _ in pairs], [b for _, b in pairs]


def find_origin(
    sql: str, site: UserSite, modules: list[Source], files: Callable[[], Iterable[Source]]
) -> SqlOrigin | None:
    """The text that is most like it. The call's own statement comes first, and files cost a search."""
    wanted = _pairs(sql)

    def likeness(candidate: tuple[Source, int, str]) -> float:
        """The share of it that is in the statement, times the share of the statement that is in it."""
        typed = _pairs(candidate[2])
        shared = len(typed & wanted)
        return shared * shared / (len(typed) * len(wanted)) if shared else 0

    def best(candidates: Iterable[tuple[Source, int, str]], least: float) -> SqlOrigin | None:
        found = max(candidates, key=likeness, default=None)
        return SqlOrigin(sql, *found) if found and likeness(found) >= least else None

    def queries(sources: Iterable[Source]) -> list[tuple[Source, int, str]]:
        return [(one, line, text) for one in sources for line, text in one.queries]

    own = [one for one in queries([site.source]) if one[1] in site.lines]
    in_python = queries(modules)
    return best(own, 0.05) or best(in_python, 0.8) or best([*in_python, *queries(files())], 0.15)


@lru_cache(maxsize=2048)
def _pairs(text: str) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(_WORD.findall(text)))
