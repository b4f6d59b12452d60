"""The datasets of a data source, and its schema where the server need not work that out once more.

From Spark 4.1 on a server keeps the sources that it has resolved. If we ask first, it lists the files
and infers the schema for us, and the job then finds that done.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from spark_lineage import connectors
from spark_lineage.capture import sources
from spark_lineage.capture.connect import eager, server, sessions
from spark_lineage.capture.connect.requests import relation_of, without_rows
from spark_lineage.capture.remote_lookup import RemoteLookup
from spark_lineage.model import Dataset
from spark_lineage.plan import versions

MAX_KEPT = 16
"""A server keeps 32 plans, in two halves that each drop their oldest."""


def datasets_of(spark: Any, source: Any) -> list[Dataset] | connectors.Query:
    options = {key.lower(): value for key, value in source.options.items()}
    options["format"] = source.format
    paths = source.paths or [options.get("path", "")]
    paths = [options["basepath"]] if "basepath" in options else paths
    if source.format.lower() in ("delta", "iceberg"):
        # Iceberg's `#snapshots` and its like are not the table's rows.
        paths = [re.sub(r"#\w+$", "/metadata", versions.without_version(path)) for path in paths]
    if not connectors.is_files(source.format, paths[0]):
        return connectors.datasets(options | {"path": paths[0]}, "read")
    options |= {} if source.schema else {sources.INFERRED: ""}
    return sources.matched(
        map(RemoteLookup(spark).qualified, paths), sources.format_of(source.format, options)
    )


def prefetch(spark: Any, relations: Iterable[Any]) -> None:
    """On the job's thread, before its request: if the two asked at once, both would infer the schema."""
    session = sessions.of(spark.client)
    found = {one.common.plan_id: one for one in relations}
    new = {id: one for id, one in found.items() if id not in session.schemas}
    with suppress(Exception):  # The job's own call reports a source that is missing.
        for id, one in new.items():
            if len(found) <= MAX_KEPT and _are_kept(spark):
                session.remember(id, server.struct(spark, one))
            elif not eager.has_own_schema(one.read.data_source):
                session.remember(id, None)


def schema(spark: Any, relation: Any, among: int) -> Any:
    """None if we cannot have it. `among` is the number of sources in the plan."""
    session, id = sessions.of(spark.client), relation.common.plan_id
    if id not in session.schemas:
        is_kept = id >> 32 == 0 and among <= MAX_KEPT  # A larger id is ours, for files named in SQL.
        if not eager.has_own_schema(relation.read.data_source) and not (is_kept and _are_kept(spark)):
            return None
        try:
            session.remember(id, server.struct(spark, relation))
        except server.UnknownType:
            session.remember(id, None)
    return session.schemas.get(id)


def _are_kept(spark: Any) -> bool:
    """Found by trying: a server that keeps a source gives the same column ids when it meets it twice."""
    session = sessions.of(spark.client)
    if session.keeps_reads is None:
        read = {"data_source": {"format": "json", "schema": "probe int"}}
        side = {"common": {"plan_id": 1 << 62}, "read": read}
        union = {
            "left_input": side,
            "right_input": side,
            "set_op_type": "SET_OP_TYPE_UNION",
            "is_all": True,
        }
        text = server.explain(spark.client, without_rows(relation_of(set_op=union)))
        session.keeps_reads = len(set(re.findall(r"probe#\d+", text.partition("== Analyzed")[0]))) == 1
    return session.keeps_reads
