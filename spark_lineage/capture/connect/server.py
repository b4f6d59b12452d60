"""The requests that we make of a Connect server. None changes what the user's own requests give."""

import logging
import sys
from typing import Any
from weakref import WeakKeyDictionary

from spark_lineage.capture import jvm, worker
from spark_lineage.capture.connect.requests import without_rows
from spark_lineage.capture.connect.text import CUT
from spark_lineage.model import Column

_MAX_FIELDS = "spark.sql.debug.maxToStringFields"

_can_lift: "WeakKeyDictionary[Any, bool]" = WeakKeyDictionary()  # for sessions whose text was cut

# PySpark logs each error from the server, with its SQL. Those of our own requests are not the user's.
for _name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    _logger = getattr(sys.modules.get("pyspark.logger"), "PySparkLogger", logging).getLogger(_name)
    _logger.addFilter(lambda record: record.threadName != worker.NAME)


def schema(spark: Any, relation: Any) -> tuple[Column, ...]:
    return jvm.parse_type(spark.client.schema(without_rows(relation)).jsonValue())[1]


def rows(spark: Any, command: str) -> list[tuple[Any, ...]]:
    """Not `spark.sql`, whose result would go back to the server to be collected."""
    from pyspark.sql.connect.plan import SQL

    table = spark.client.to_table(SQL(command).to_proto(spark.client), {})[0]
    return list(zip(*table.to_pydict().values(), strict=True))


def explain(spark: Any, plan: Any) -> str:
    """Long lists are cut short unless a setting is raised, which we do for this one request."""
    if not _can_lift.get(spark):
        text = spark.client.explain_string(plan, "extended")
        if spark in _can_lift or not CUT.search(text.partition("== Optimized")[0]):
            return str(text)
    before = spark.conf.get(_MAX_FIELDS, None)
    try:
        spark.conf.set(_MAX_FIELDS, 2**31 - 1)
    except Exception:  # Shared servers allow few settings.
        _can_lift[spark] = False
        return explain(spark, plan)
    _can_lift[spark] = True
    try:
        return str(spark.client.explain_string(plan, "extended"))
    finally:
        spark.conf.unset(_MAX_FIELDS) if before is None else spark.conf.set(_MAX_FIELDS, before)
