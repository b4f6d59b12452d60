"""The datasets that a plan's leaves read. Classic Spark's reader and Connect's share this."""

import posixpath
import re
from collections.abc import Iterable

from spark_lineage import connectors, naming
from spark_lineage.capture import schemas
from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.plan.tree import Attribute, Node

MAX_PATHS = 20
"""A read of more separate paths than this is a read of their folders."""

ICEBERG_VERSION = re.compile(r"changes$|(branch|tag|snapshot_id|at_timestamp)_")
"""Iceberg addresses a table's changes and branches as its children."""

_CHANGE_COLUMNS = {"_change_type", "_change_ordinal", "_commit_version", "_commit_timestamp"}
_CHANGE_COLUMNS |= {"_commit_snapshot_id"}


def read(
    found: list[Dataset] | connectors.Query, output: list[Attribute], columns: tuple[Column, ...]
) -> Node:
    """The node for a read. Columns that Spark or a change feed adds are left out of the dataset's."""
    added = {column.name for column in columns} & _CHANGE_COLUMNS
    added = added if "_change_type" in added and len(added) > 1 else set()
    columns = tuple(c for c in columns if c.name not in added and schemas.METADATA not in c.tags)
    if isinstance(found, connectors.Query):
        from spark_lineage.plan import jdbc  # sqlglot is slow to import

        return jdbc.plan(found, output, columns)
    nodes = [Node("Read", output=output, dataset=dataset._replace(columns=columns)) for dataset in found]
    return nodes[0] if len(nodes) == 1 else Node("Union", nodes, output=output)


def location(path: str) -> str:
    return naming.path_name(path, globs=False, partitions=False)


def files(names: Iterable[str]) -> list[Dataset]:
    distinct = list(dict.fromkeys(names))
    while len(distinct) > MAX_PATHS and (folders := _folders(distinct)) != distinct:
        distinct = folders
    return [Dataset(name, Domain.STAGE) for name in distinct]


def _folders(names: list[str]) -> list[str]:
    folders = (name if re.fullmatch(r"\w+://[^/]*", name) else posixpath.dirname(name) for name in names)
    return list(dict.fromkeys(naming.path_name(folder, globs=False) for folder in folders))
