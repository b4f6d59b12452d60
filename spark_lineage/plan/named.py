"""Which columns a call names. A job fails without them, even if no output depends on them."""

import re
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache

from spark_lineage import sql_text
from spark_lineage.model import Domain, Input, Named, Path, Shape
from spark_lineage.plan.values import Relation, UserCall, Value

LISTS_COLUMNS = {"select", "selectExpr", "sql", "DataFrame", "track_df"}
"""The calls whose projections may name a column only to pass it on. The last two stand for calls that
were made before tracking began."""

_ADAPTS_TO_COLUMNS = re.compile(r"(na\.)?(fill(na)?|replace)|withColumns?Renamed|describe|summary|to")
_FEW_INPUTS = 8


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


def spelled_by(call: UserCall, width: int = 0) -> Container[str]:
    """The lower-case names that a call may have spelled out. `width` is that of its projection."""
    if call.operation in ("sql", "selectExpr"):
        texts = [given for given in call.columns or call.args if isinstance(given, str)]
        return _Everything() if any("identifier" in text.lower() for text in texts) else _words(*texts)
    if call.operation == "select":
        has_star = any(isinstance(given, str) and given.endswith("*") for given in call.columns)
        if width in (0, len(call.columns)) and not has_star:
            return _Everything()
        # A Column may be a star too. Asking for its text costs a round trip.
        call.columns = [given if isinstance(given, str) else repr(given)[8:-2] for given in call.columns]
        return _words(*call.columns) | {str(given).lower() for given in call.columns}
    if _ADAPTS_TO_COLUMNS.fullmatch(call.operation):
        return () if "Renamed" in call.operation else _words(repr(call.args).replace("'", "`"))
    return _Everything()


@lru_cache(maxsize=64)
def _words(*texts: object) -> frozenset[str]:
    tokens = (token.text for text in texts for token in sql_text.all_tokens(str(text)))
    return frozenset(token.strip("`").replace("``", "`").lower() for token in tokens)


def note(call: UserCall, values: Iterable[Value], scope: Relation) -> None:
    """The inputs of a column with many were noted when it was computed."""
    for value in values:
        for link in value.inputs if len(value.inputs) <= _FEW_INPUTS or not value.formulas else ():
            read = None if link.possible else scope.reads.get(link.source)
            if read and read.dataset.domain is not Domain.MEMORY:
                call.named[read.dataset.name, (link.column, *link.path)] = None


def unused(calls: Sequence[UserCall], used: Iterable[tuple[str, Input]]) -> list[Named]:
    """What the calls name, but for that which is among the `used` inputs of each dataset."""
    whole: set[tuple[str, Path]] = set()
    touched: set[tuple[str, Path]] = set()
    for dataset, link in used:
        path = link.column, *link.path
        touched.update((dataset, path[:length]) for length in range(1, len(path) + 1))
        whole.update([(dataset, path)] * (link.shape is not Shape.SHELL))
    found: dict[tuple[str, Path], Named] = {}
    for at, call in enumerate(calls):
        for dataset, path in (key for key in call.named if key not in touched and key not in found):
            if whole.isdisjoint((dataset, path[:length]) for length in range(1, len(path))):
                found[dataset, path] = Named(dataset, path[0], path[1:], at)
    outer = {(dataset, path[:length]) for dataset, path in found for length in range(1, len(path))}
    return [one for key, one in found.items() if key not in outer]
