"""Tables and paths, as a Connect client can learn about them."""

import posixpath
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from spark_lineage import connectors, naming
from spark_lineage.capture import catalogs, sources
from spark_lineage.capture.connect import server
from spark_lineage.capture.schemas import fields_of
from spark_lineage.model import Column, Dataset, Domain


class RemoteCatalog:
    def __init__(self, spark: Any) -> None:
        self._spark = spark

    def session_id(self) -> str:
        return str(self._spark.client._session_id)

    def settings(self, keys: Sequence[str]) -> Sequence[str | None]:
        return tuple(self._spark.client.get_config_with_defaults(*((key, "") for key in keys)))

    def files(self, path: str) -> Dataset:
        return Dataset(naming.path_name(_absolute(path), globs=False), Domain.STAGE)

    def read(self, source: Any) -> list[Dataset] | connectors.Query:
        options = {key.lower(): value for key, value in source.options.items()}
        options["format"] = source.format
        paths = source.paths or [options.get("path", "")]
        paths = [options["basepath"]] if "basepath" in options else paths
        if not connectors.is_files(source.format, paths[0]):
            return connectors.datasets(options | {"path": paths[0]}, "read")
        return sources.files(
            naming.files_name(naming.path_name(_absolute(path), partitions=False)) for path in paths
        )

    def exists(self, path: str) -> bool:
        from pyspark.errors import AnalysisException

        try:
            return bool(self._spark.read.format("binaryFile").load(path).columns)
        except AnalysisException:
            return False

    def full_name(self, parts: Sequence[str]) -> list[str]:
        spark = self._spark
        if len(parts) > 1 and (parts[0] == naming.DEFAULT_CATALOG or len(parts) > 2):
            return list(parts)
        if len(parts) == 2 and spark.conf.get(f"spark.sql.catalog.{parts[0]}", None):
            return list(parts)
        namespace = naming.split(spark.catalog.currentDatabase()) if len(parts) == 1 else []
        return [spark.catalog.currentCatalog(), *namespace, *parts]

    def has_table(self, parts: Sequence[str]) -> bool:
        return bool(self._spark.catalog.tableExists(naming.join(self.full_name(parts))))

    def table(self, parts: Sequence[str]) -> Dataset:
        rows = self._described(parts)
        listed = list(takewhile(lambda row: row[0] and not row[0].startswith("# "), rows))
        columns = tuple(Column(name, type_text, fields_of(type_text)) for name, type_text, _ in listed)
        facts = {row[0]: row[1] for row in rows[len(listed) :]}
        if {"Catalog", "Database", "Table"} <= facts.keys():  # It saves asking for the current ones.
            parts = [facts["Catalog"], facts["Database"], facts["Table"]]
        domain = Domain.VIEW if facts.get("Type") == "VIEW" else Domain.TABLE
        dataset = catalogs.by_name(self._spark, parts, domain)._replace(columns=columns)
        if dataset.domain is Domain.TABLE and facts.get("Location"):
            return dataset._replace(location=sources.location(facts["Location"]))
        return dataset

    def is_partitioned(self, parts: Sequence[str]) -> bool:
        return any(row[0].startswith("# Partition") for row in self._described(parts))

    def _described(self, parts: Sequence[str]) -> list[Any]:
        return server.rows(self._spark, f"DESCRIBE TABLE EXTENDED {naming.join(parts)}")


def _absolute(path: str) -> str:
    """A relative path is relative to the server's working directory, which a client cannot know."""
    return path if re.match(r"/|[A-Za-z][\w+.-]*:/", path) else posixpath.join("server:/", path)
