"""The `Lookup` for a Spark session, whether it has a JVM here or not."""

from collections.abc import Sequence
from typing import Any

from spark_lineage.capture import jvm
from spark_lineage.capture.jvm.lookup import JvmLookup
from spark_lineage.capture.lookup import Lookup
from spark_lineage.capture.remote_lookup import RemoteLookup
from spark_lineage.model import Dataset, Domain


def is_remote(thing: Any) -> bool:
    """Whether a session or DataFrame is one of Spark Connect's."""
    return type(thing).__module__.startswith("pyspark.sql.connect.")


def of(spark: Any) -> Lookup:
    return RemoteLookup(spark) if is_remote(spark) else JvmLookup(jvm.session(spark))


def by_name(spark: Any, parts: Sequence[str], domain: Domain = Domain.TABLE) -> Dataset:
    return of(spark).by_name(parts, domain)
