"""A long chain of `withColumn` and `filter` on one source, without the columns that it never names.

The server's time for such a chain grows with its width, and those columns only pass through it. So our
copy leaves them out above the source, and they are put back in their places when its text has been read.
"""

import re
from collections.abc import Container
from typing import Any, NamedTuple

from spark_lineage.capture.connect.requests import MARKER, Request, Unreadable, relation_of
from spark_lineage.plan.tree import Attribute

MIN_DEPTH = 8
"""Below this, the server spends too little on a chain for it to matter."""


class Narrowing(NamedTuple):
    marker: int  # of the source
    kept: str  # a pattern for names, which means the same to Java and to Python

    def widened(self, source: list[Attribute], output: list[Attribute]) -> list[Attribute]:
        """A chain's columns start with those of its source, some of which it may have replaced."""
        kept, made, found = re.compile(self.kept, re.ASCII), iter(output), []
        for column in source:
            found.append(next(made) if kept.fullmatch(column.name) else column)
            if found[-1].name and found[-1].name.lower() != column.name.lower():
                raise Unreadable("the text of Spark's plan does not give its source's columns")
        return [*found, *made]


def narrow(request: Request, special: Container[int]) -> Narrowing | None:
    """Change a request that is such a chain. The `special` plan ids need all their columns."""
    words = request.runs.all_words()
    if words is None or any(word.startswith("_") for word in words):  # such as `_metadata`
        return None
    relation, depth = request.plan.root.limit.input, 0
    while True:
        kind, below = relation.WhichOneof("rel_type"), relation.repartition.input
        is_marker = relation.repartition.num_partitions >= MARKER
        if is_marker and _is_source(below):
            break
        if is_marker and below.common.plan_id not in special:
            relation = below
        elif kind in ("with_columns", "filter"):
            relation, depth = getattr(relation, kind).input, depth + 1
        else:
            return None
    if depth < MIN_DEPTH:
        return None
    # A name that is more than one word is kept, as we would not know it among the words.
    kept = "(?is)" + "|".join([*sorted(filter(str.isascii, words)), r".*\W.*"])
    narrowing = Narrowing(relation.repartition.num_partitions - MARKER, kept)
    columns = [{"unresolved_regex": {"col_name": f"`{kept}`"}}]
    relation.CopyFrom(relation_of(project={"input": relation, "expressions": columns}))
    return narrowing


def _is_source(relation: Any) -> bool:
    """A table, or a stand-in, whose rows have no plan id."""
    is_stand_in = relation.HasField("repartition") and not relation.repartition.input.HasField("common")
    return is_stand_in or bool(relation.HasField("read"))
