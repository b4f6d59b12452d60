"""The requests that we make of a Connect server. None changes what the user's own requests give."""

import logging
import sys
from contextvars import ContextVar
from typing import Any

from pyspark.errors import PySparkValueError

from spark_lineage.capture import schemas, worker
from spark_lineage.capture.connect.requests import Unreadable, without_rows
from spark_lineage.capture.connect.text import header
from spark_lineage.model import Column

_asking: ContextVar[bool] = ContextVar("spark_lineage.asking", default=False)

# PySpark logs each error from the server, with its SQL. Those of our own requests are not the user's.
for _name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    _logger = getattr(sys.modules.get("pyspark.logger"), "PySparkLogger", logging).getLogger(_name)
    _logger.addFilter(lambda record: record.threadName != worker.NAME and not _asking.get())


class UnknownType(Unreadable):
    """The server may be newer than the client, or have a type that Python lacks, such as nanoseconds."""


def schema(spark: Any, relation: Any) -> tuple[Column, ...]:
    try:
        return columns(struct(spark, relation))
    except UnknownType:
        if shown := header(explain(spark.client, without_rows(relation))):
            return shown
        raise


def struct(spark: Any, relation: Any) -> Any:
    """A relation's schema, as PySpark's StructType."""
    token = _asking.set(True)
    try:
        return spark.client.schema(without_rows(relation))
    except PySparkValueError:
        raise UnknownType("it has a type that PySpark's client does not know") from None
    finally:
        _asking.reset(token)


def columns(struct: Any) -> tuple[Column, ...]:
    return schemas.parse_type(struct.jsonValue())[1]


def explain(client: Any, plan: Any) -> str:
    return str(client.explain_string(plan, "extended"))
