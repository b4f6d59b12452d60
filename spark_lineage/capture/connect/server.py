"""The requests that we make of a Connect server. None changes what the user's own requests give."""

import logging
import sys
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from spark_lineage.capture import schemas, worker
from spark_lineage.capture.connect.requests import without_rows
from spark_lineage.capture.connect.text import CUT
from spark_lineage.model import Column

SHOWN_FIELDS = 25
_MAX_FIELDS = "spark.sql.debug.maxToStringFields"

_asking: ContextVar[bool] = ContextVar("spark_lineage.asking", default=False)
_refusing: "WeakSet[Any]" = WeakSet()

# PySpark logs each error from the server, with its SQL. Those of our own requests are not the user's.
for _name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    _logger = getattr(sys.modules.get("pyspark.logger"), "PySparkLogger", logging).getLogger(_name)
    _logger.addFilter(lambda record: record.threadName != worker.NAME and not _asking.get())


def schema(spark: Any, relation: Any) -> tuple[Column, ...]:
    token = _asking.set(True)
    try:
        return schemas.parse_type(spark.client.schema(without_rows(relation)).jsonValue())[1]
    finally:
        _asking.reset(token)


def rows(spark: Any, command: str) -> list[tuple[Any, ...]]:
    """The answer to a command holds its rows. `collect` would send them back to the server first."""
    import pyarrow

    data = spark.sql(command)._plan.plan(spark.client).local_relation.data
    return list(zip(*pyarrow.ipc.open_stream(data).read_all().to_pydict().values(), strict=True))


def explain(spark: Any, plan: Any, is_wide: bool) -> str:
    """Long lists are cut short unless a setting is raised, which we do for this one request."""
    if not is_wide or spark in _refusing:
        text = str(spark.client.explain_string(plan, "extended"))
        if spark in _refusing or not CUT.search(text.partition("== Optimized")[0]):
            return text
    before = spark.conf.get(_MAX_FIELDS, None)
    try:
        spark.conf.set(_MAX_FIELDS, 2**31 - 1)
    except Exception:  # Shared servers allow few settings.
        _refusing.add(spark)
        return explain(spark, plan, is_wide)
    try:
        return str(spark.client.explain_string(plan, "extended"))
    finally:
        spark.conf.unset(_MAX_FIELDS) if before is None else spark.conf.set(_MAX_FIELDS, before)
