"""Hadoop's globs, as they apply to the names of datasets."""

import re
from fnmatch import translate
from functools import lru_cache
from glob import escape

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
    return any(all(map(re.Pattern.fullmatch, steps, names)) for steps in _choices(glob))


@lru_cache(maxsize=4096)
def _choices(glob: str) -> list[list[re.Pattern[str]]]:
    """A pattern for each folder, for each choice that its braces leave."""
    done, waiting = list[list[re.Pattern[str]]](), [glob]
    while waiting:
        if found := _BRACES.search(text := waiting.pop()):
            options = found[1].split(",") if len(done) + len(waiting) < _MAX_CHOICES else ["*"]
            waiting += (text[: found.start()] + option + text[found.end() :] for option in options)
        else:
            done.append([_pattern(step) for step in text.partition("**")[0].split("/") if step])
    return done


def _pattern(step: str) -> re.Pattern[str]:
    """`fnmatch` knows no backslash, and only ! to negate a set."""
    escaped = re.sub(r"\\(.)", lambda found: escape(found[1]), step.replace("[^", "[!"))
    return re.compile(translate(escaped))
