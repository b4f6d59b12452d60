"""The dataset behind a leaf of a plan's text, which names tables but no files."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from spark_lineage import connectors, naming, sql_text
from spark_lineage.capture import catalogs
from spark_lineage.capture.connect import server
from spark_lineage.capture.connect.eager import root_of
from spark_lineage.capture.connect.reads import datasets_of
from spark_lineage.capture.connect.text import Line
from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.plan import versions

_COMPUTED = {"LocalRelation", "LogicalRDD", "Transpose", "MemoryPlan"}
_STORED = {"Relation", "RelationV2", "HiveTableRelation", "StreamingRelation", "StreamingRelationV2"}


class Leaf(NamedTuple):
    """With nothing found and no gap, it holds constants."""

    found: list[Dataset] | connectors.Query | None = None
    table: Sequence[str] = ()
    gap: str = ""

    def columns(self, spark: Any) -> tuple[Column, ...]:
        """The text has no types, and so no struct fields."""
        if not self.table:
            return ()
        return server.schema(spark, spark.table(naming.join(self.table))._plan.plan(spark.client))


def is_leaf(line: Line) -> bool:
    if line.kind == "View":  # `spark.sql` makes one of its own for a frame that it is given.
        return not line.text.startswith(" (`_pyspark_connect_temp_view")
    return line.kind in _COMPUTED or line.kind in _STORED or line.kind == "Range"


def table_and_columns(line: Line) -> tuple[list[str], str]:
    """A leaf's table, if it shows one, and its text from where its columns are listed."""
    text, name = line.text, ""
    if line.kind == "HiveTableRelation":
        name, start = text[2 : text.index(", ")], text.index("Data Cols: [") + 11
    elif line.kind == "View":
        name, start = text[2 : text.index(", [")], text.index(", [") + 2
    elif line.kind.startswith("Streaming"):
        start = text.rindex(", [") + 2
    else:
        start = text.index("[")
        if line.kind == "Relation":
            name = text[:start].strip()
        elif line.kind == "RelationV2" and (after := re.search(r"\] (\w+(?:\.[\w`]+)+)(?: |$)", text)):
            name = after[1]
    return naming.split(name) if name else [], text[start:]


def identify(spark: Any, kind: str, table: list[str], relation: Any, is_linked: bool) -> Leaf:
    """`relation` is the part of the client's plan that the leaf came from."""
    relation = relation and root_of(relation)
    sent = relation.WhichOneof("rel_type") if relation else ""
    if kind in _COMPUTED:
        if is_linked or (kind, sent) == ("LocalRelation", "sql"):
            return Leaf()
        if kind == "LocalRelation":
            return Leaf([Dataset("", Domain.MEMORY)])
        return Leaf(gap="computed while it was not tracked")
    if sent == "read" and relation.read.HasField("data_source") and len(table) < 2:
        return Leaf(datasets_of(spark, relation.read.data_source))
    if sent == "read":
        table = table or naming.split(relation.read.named_table.unparsed_identifier)
    if table:
        domain = Domain.VIEW if kind == "View" else Domain.TABLE
        is_version = len(table) > 3 and versions.CHILD.match(table[-1])
        whole = table[:-1] if is_version and catalogs.of(spark).has_table(table[:-1]) else table
        version = versions.of_child(table[-1]) if len(whole) < len(table) else None
        return Leaf([catalogs.by_name(spark, whole, domain)._replace(version=version)], table)
    paths = set(
        re.findall(r"\w\.`([^`]*/[^`]*)`", sql_text.bare(relation.sql.query) if relation else "")
    )
    if len(paths := set(map(versions.without_version, paths))) == 1:
        return Leaf([catalogs.by_name(spark, [*paths])])
    return Leaf(gap="the server's plan does not say which files this is")
