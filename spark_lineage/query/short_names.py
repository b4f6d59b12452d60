"""The shortest name of a dataset that leads back to it, for answers that people read."""

import re
from functools import cache

from spark_lineage import naming
from spark_lineage.index.snapshot import Index
from spark_lineage.query.names import MAX_NAME, matches

_PART = r"(?:[\w{}]+|`(?:[^`]|``)+`)"
_NAME = re.compile(
    rf"`(?P<quoted>[^`]*/[^`]*)`|(?P<table>(?<![\w./`]){_PART}\.{_PART}\.{_PART})"
    r"|(?<!\S)(?P<path>(?:\w+:)?/\S*[^\s.,:;])"
)


class ShortNames:
    def __init__(self, index: Index) -> None:
        self._index, self.of = index, cache(self._shortest)

    def _shortest(self, name: str) -> str:
        """A table keeps its schema, unless that is the default one."""
        if name.startswith(("memory:", "consumer:")) or len(name) > MAX_NAME:
            return name
        if naming.is_path(name):
            ends = [name[slash.end() :] for slash in re.finditer(r"(?<![/:])/(?!/)", name)][::-1]
            options = [end for end in ends if re.match(r"[^\W\d]", re.sub(r"\{\w+\}|[\W\d_]", "", end))]
        else:
            rest = name.partition(".")[2]
            options = [rest.removeprefix("default."), rest] * ("." in rest and not name.startswith("`"))
        return next((end for end in options if end == end.strip() and self._leads_to(end, name)), name)

    def _leads_to(self, short: str, name: str) -> bool:
        existing, any_time = (matches(self._index, short, dropped=each) for each in (False, True))
        is_option = short.startswith("-")
        return (
            not is_option and {one.name for one in existing + any_time} == {name} and len(any_time) == 1
        )

    def in_text(self, text: str) -> str:
        """With each dataset's name made short, also where a column follows it."""

        def shortened(found: re.Match[str]) -> str:
            if not found["quoted"]:
                return self.of(found[0])
            short = self.of(found["quoted"])
            return (
                found[0] if short == found["quoted"] else naming.join([short]) if "/" in short else short
            )

        return _NAME.sub(shortened, text)
