"""Which version of a Delta or Iceberg table a relation reads."""

import json
import re
from contextlib import closing, suppress
from typing import Any

from spark_lineage.capture import jvm
from spark_lineage.model import Version
from spark_lineage.plan import versions

MAX_UPKEEP = 20
"""How many of Delta's commits in a row we read, to find the last that changed rows."""

_KEEPS_ROWS = re.compile(
    r"OPTIMIZE|REORG|VACUUM \w+|(UN)?SET TBLPROPERTIES|(ADD|DROP) CONSTRAINT|UPGRADE PROTOCOL|CLUSTER BY"
)


def is_delta(relation: Any) -> bool:
    """Of a V1 relation."""
    is_files = jvm.class_name(relation) == "HadoopFsRelation"
    return is_files and jvm.class_name(relation.location()) == "TahoeLogFileIndex"


def of_delta(relation: Any) -> Version | None:
    index = relation.location()
    is_old = index.isTimeTravelQuery()
    return last_delta_change(index.deltaLog(), index.snapshotAtAnalysis().version()) if is_old else None


def last_delta_change(log: Any, version: int) -> Version:
    """A version that upkeep made has the rows of the one before it."""
    with suppress(Exception):  # The log may no longer have the commit.
        file_system = log.logPath().getFileSystem(log.newDeltaHadoopConf())
        for _ in range(MAX_UPKEEP):
            file = jvm.new(log, "org.apache.hadoop.fs.Path", log.logPath(), f"{version:020}.json")
            with closing(file_system.open(file)) as stream:
                operation = json.loads(stream.readLine())["commitInfo"]["operation"]
            if not _KEEPS_ROWS.fullmatch(operation):
                break
            version -= 1
    return Version(str(version))


def last_iceberg_change(table: Any, id: int) -> Version:
    """Likewise."""
    while (one := table.snapshot(id)) and one.operation() == "replace" and one.parentId():
        id = one.parentId()
    return Version(str(id))


def is_iceberg_metadata(table: Any) -> bool:
    """A metadata table has a method that gives the table which it describes."""
    return "table" in jvm.methods(table, f"iceberg.{jvm.class_name(table)}")


def of_iceberg(plan: Any, name: str, table: Any) -> Version | None:
    """Iceberg has resolved a tag or a time to a snapshot. For Spark 4.1 it does so for every read."""
    if is_iceberg_metadata(stored := table.table()):
        return None
    if branch := table.branch():
        return versions.branch(branch)
    kind, child = plan.productPrefix(), "" if stored.name().endswith(name) else name.rpartition("#")[2]
    if kind != "DataSourceV2Relation":
        return None
    is_pinned = "version" in jvm.methods(table, "SparkTable") and "timeTravelSpec" in jvm.methods(
        plan, kind
    )
    is_old = not is_pinned or versions.CHILD.match(child) or plan.timeTravelSpec().isDefined()
    if is_old and (snapshot := table.snapshotId()):
        return last_iceberg_change(stored, snapshot)
    given = ((key, plan.options().get(key)) for key in versions.ICEBERG_OPTIONS)
    if options := {key: value for key, value in given if value}:
        return versions.of_options(options, str)
    if not is_pinned and str(stored.properties().get("write.wap.enabled")).lower() == "true":
        audit = (
            jvm.call(plan, "org.apache.spark.sql.SparkSession", "active")
            .conf()
            .get("spark.wap.branch", None)
        )
        return versions.branch(audit) if audit and stored.snapshot(audit) else None
    return None
