"""What Delta and Iceberg keep about a table, beyond what Spark's catalog shows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from spark_lineage import naming
from spark_lineage.model import Dataset

LAST_COMMIT = "spark.databricks.delta.lastCommitVersionInSession"
CONSTRAINT = "delta.constraints."


class Table(NamedTuple):
    format: str
    parts: Sequence[str]  # its name in the letter case of its catalog
    is_audited: bool = False  # Iceberg's `write.wap.enabled`


class Commit(NamedTuple):
    version: str = ""
    time: float = 0


class DeltaLog(NamedTuple):
    """The state of a Delta table, as the session has last seen it."""

    newest: Commit
    schema: dict[str, Any]  # as JSON. Only here does it have the formulas of generated columns.
    checks: Sequence[str] = ()


met: dict[str, Table] = {}
"""The Delta and Iceberg tables that were looked up, by dataset name, so that no other is asked twice."""


def note(dataset: Dataset, format: str, parts: Sequence[str] = (), is_audited: bool = False) -> Dataset:
    is_path = naming.is_path(dataset.name)
    if format == "delta":
        met[dataset.name] = Table(
            format, parts or (["delta", dataset.name] if is_path else naming.split(dataset.name))
        )
    elif format == "iceberg" and not is_path:
        met[dataset.name] = Table(format, parts, is_audited)
    else:
        met.pop(dataset.name, None)
    return dataset
