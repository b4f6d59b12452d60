"""Tables and paths, as a session's JVM knows them."""

from collections.abc import Sequence
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import jvm
from spark_lineage.capture.jvm import datasets
from spark_lineage.capture.lookup import Lookup
from spark_lineage.model import Dataset

_IDENTIFIER = "org.apache.spark.sql.connector.catalog.Identifier"


class JvmLookup(Lookup):
    def __init__(self, session: Any) -> None:
        self._session = session

    def session_id(self) -> str:
        return str(self._session.sessionUUID())

    def settings(self, keys: Sequence[str]) -> Sequence[str | None]:
        conf = self._session.conf()
        return [conf.get(key, None) for key in keys]

    def qualified(self, path: str) -> str:
        return datasets.qualified(self._session, path)

    def exists(self, path: str) -> bool:
        hadoop_path, file_system = datasets.on_file_system(self._session, path)
        return bool(file_system.exists(hadoop_path))

    def full_name(self, parts: Sequence[str]) -> list[str]:
        catalogs = self._session.sessionState().catalogManager()
        with datasets.active(self._session):
            if len(parts) > 1 and catalogs.isCatalogRegistered(parts[0]):
                return list(parts)
            namespace = list(catalogs.currentNamespace()) if len(parts) == 1 else []
            return [catalogs.currentCatalog().name(), *namespace, *parts]

    def has_table(self, parts: Sequence[str]) -> bool:
        if naming.is_path(parts[-1]):
            return self.exists(f"{parts[-1]}/_delta_log" if parts[0].lower() == "delta" else parts[-1])
        with datasets.active(self._session):
            name, *rest = parts = self.full_name(parts)
            if name == naming.DEFAULT_CATALOG:  # which has views too
                return bool(self._session.catalog().tableExists(*rest))
            catalog, identifier = self._locate(parts)
            return bool(catalog.tableExists(identifier))

    def table(self, parts: Sequence[str]) -> Dataset:
        with datasets.active(self._session):
            loaded = self._load(parts := self.full_name(parts))
            return datasets.v2_table(parts, loaded)._replace(columns=jvm.schema(loaded.schema()))

    def is_temporary(self, parts: Sequence[str]) -> bool:
        if len(parts) > 1:
            return len(parts) == 2 and parts[0].lower() == "global_temp"
        return bool(self._session.sessionState().catalog().getRawTempView(parts[0]).isDefined())

    def _storage(self, parts: Sequence[str]) -> tuple[str, bool, str]:
        with datasets.active(self._session):
            table = self._load(self.full_name(parts))
            properties = table.properties()
            if jvm.class_name(table) == "V1Table":  # whose `partitioning` has its buckets too
                is_partitioned = not table.v1Table().partitionColumnNames().isEmpty()
            else:
                is_partitioned = len(table.partitioning()) > 0
            return properties.get("provider") or "", is_partitioned, properties.toString()

    def _load(self, full_name: list[str]) -> Any:
        """Not `spark.table`, which would list the table's files and cache the list."""
        catalog, identifier = self._locate(full_name)
        return catalog.loadTable(identifier)

    def _locate(self, full_name: list[str]) -> tuple[Any, Any]:
        name, *namespace, last = full_name
        array = jvm.string_array(self._session, namespace)
        identifier = jvm.call(self._session, _IDENTIFIER, "of", array, last)
        return self._session.sessionState().catalogManager().catalog(name), identifier
