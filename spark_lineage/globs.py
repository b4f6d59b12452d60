"""Hadoop's globs, as they apply to the names of datasets."""

import re
from fnmatch import translate
from functools import lru_cache
from glob import escape

from spark_lineage.naming import VALUE

_BRACES = re.compile(r"(?<!\\)\{([^{}]*)\}")
_MAX_CHOICES = 1000


def literal(glob: str) -> str | None:
    """The one path that a glob stands for, if it has no wildcard."""
    return None if re.search(r"[*?\[{]", re.sub(r"\\.", "", glob)) else re.sub(r"\\(.)", r"\1", glob)


def start(glob: str) -> str:
    """What the name of every folder or file that it reaches starts with, unless that is above it."""
    return re.split(r"[*?\[{\\/]", glob)[0]


def reaches(glob: str, path: str) -> bool:
    """Whether it may match files at or below a path. Both are relative to one folder.

    >>> reaches("orders_*", "orders_eu/2027"), reaches("*/part-*", "orders"), reaches("{a,b}", "c")
    (True, True, False)
    """
    names = path.split("/")
    return any(all(map(_fits, steps, names)) for steps in _choices(glob))


def _fits(step: str, name: str) -> bool:
    """VALUE may have been anything, so only what stands before and after it can rule a name out."""
    if VALUE not in name:
        return bool(_pattern(step).fullmatch(name))
    ours, theirs = name.split(VALUE), re.split(r"[*?\\]|\[.*?\]", step)
    ends = (ours[0], theirs[0]), (ours[-1][::-1], theirs[-1][::-1])
    return all(a.startswith(b) or b.startswith(a) for a, b in ends)


@lru_cache(maxsize=4096)
def _choices(glob: str) -> list[list[str]]:
    """A glob for each folder, for each choice that its braces leave."""
    done, waiting = list[list[str]](), [glob]
    while waiting:
        if found := _BRACES.search(text := waiting.pop()):
            options = found[1].split(",") if len(done) + len(waiting) < _MAX_CHOICES else ["*"]
            waiting += (text[: found.start()] + option + text[found.end() :] for option in options)
        else:
            done.append([step for step in text.partition("**")[0].split("/") if step])
    return done


@lru_cache(maxsize=4096)
def _pattern(step: str) -> re.Pattern[str]:
    """`fnmatch` knows no backslash, and only ! to negate a set."""
    escaped = re.sub(r"\\(.)", lambda found: escape(found[1]), step.replace("[^", "[!"))
    return re.compile(translate(escaped))
