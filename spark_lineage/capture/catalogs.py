"""Asking a Spark session about tables and paths, whether it has a JVM here or not."""

from collections.abc import Sequence
from typing import Any, Protocol

from spark_lineage import naming
from spark_lineage.capture import jvm
from spark_lineage.capture.jvm import datasets
from spark_lineage.model import Dataset, Domain

OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"


class Catalog(Protocol):
    def session_id(self) -> str: ...

    def settings(self, keys: Sequence[str]) -> Sequence[str | None]: ...

    def files(self, path: str) -> Dataset:
        """The dataset that a write to `path` belongs to."""

    def exists(self, path: str) -> bool: ...

    def full_name(self, parts: Sequence[str]) -> list[str]:
        """A table's name as typed, completed by the current catalog and schema."""

    def has_table(self, parts: Sequence[str]) -> bool: ...

    def table(self, parts: Sequence[str]) -> Dataset: ...

    def is_partitioned(self, parts: Sequence[str]) -> bool: ...


def is_remote(thing: Any) -> bool:
    """Whether a session or DataFrame is one of Spark Connect's."""
    return type(thing).__module__.startswith("pyspark.sql.connect.")


def of(spark: Any) -> Catalog:
    if is_remote(spark):
        from spark_lineage.capture.connect.catalog import RemoteCatalog

        return RemoteCatalog(spark)
    return datasets.JvmCatalog(jvm.session(spark))


def by_name(spark: Any, parts: Sequence[str], domain: Domain = Domain.TABLE) -> Dataset:
    """A table that cannot be looked up, because it is gone or is still to come."""
    if naming.is_path(parts[-1]):
        return Dataset(naming.path_name(parts[-1]), Domain.STAGE)
    catalog, *rest = of(spark).full_name(parts)
    setting = f"spark.sql.catalog.{catalog}"
    if catalog != naming.DEFAULT_CATALOG and spark.conf.get(setting, "").endswith("JDBCTableCatalog"):
        return Dataset(naming.jdbc_name(spark.conf.get(f"{setting}.url"), rest), domain)
    return Dataset(naming.table_name([catalog, *rest]), domain)
