"""What we ask a Spark session about its tables and paths. Classic Spark and Connect each answer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from spark_lineage import connectors, databases, naming
from spark_lineage.capture import sources
from spark_lineage.model import Dataset, Domain
from spark_lineage.plan.effects import Storage


class Lookup(ABC):
    """`parts` is always a table's name as typed."""

    shows_commands = True
    """Whether the result of a SQL command has its plan. If not, its text must be taken apart."""

    @abstractmethod
    def session_id(self) -> str: ...

    @abstractmethod
    def settings(self, keys: Sequence[str]) -> Sequence[str | None]: ...

    @abstractmethod
    def qualified(self, path: str) -> str:
        """The path, completed by the default file system and the working directory."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def full_name(self, parts: Sequence[str]) -> list[str]:
        """The name, completed by the current catalog and schema."""

    @abstractmethod
    def has_table(self, parts: Sequence[str]) -> bool: ...

    @abstractmethod
    def is_temporary(self, parts: Sequence[str]) -> bool:
        """Whether the name means a temporary view, which hides any table of that name."""

    @abstractmethod
    def table(self, parts: Sequence[str]) -> Dataset:
        """The table or permanent view, with its columns and location."""

    @abstractmethod
    def _storage(self, parts: Sequence[str]) -> tuple[str, bool, str]:
        """A table's provider, whether it has partitions, and the text of its properties."""

    def setting(self, key: str) -> str | None:
        """Empty if it is not set, and None if the server refuses to tell."""
        try:
            return self.settings([key])[0] or ""
        except Exception:
            return None

    def files(self, path: str) -> Dataset:
        """The dataset that a write to `path` belongs to."""
        return Dataset(naming.path_name(self.qualified(path), globs=False), Domain.STAGE)

    def storage(self, parts: Sequence[str]) -> Storage:
        """Of no known format, if the table cannot be looked up."""
        try:
            provider, is_partitioned, text = self._storage(parts)
        except Exception:
            return Storage("")
        found = re.findall(r"(?:option\.)?([\w.-]+)=(\w+)", text.lower())
        is_version = len(self.without_version(parts)) < len(parts)
        branch = parts[-1].removeprefix("branch_") if is_version else ""
        provider = provider or ("jdbc" if self._jdbc_catalog(self.full_name(parts)[0]) else "unknown")
        return Storage(connectors.short_name(provider), is_partitioned, dict(found), branch)

    def without_version(self, parts: Sequence[str]) -> Sequence[str]:
        """Iceberg's `t.branch_audit` and `t.changes` are the table `t`."""
        table = parts[:-1]
        is_version = len(table) > 1 and sources.ICEBERG_VERSION.match(parts[-1])
        return (
            table if is_version and len(self.full_name(table)) > 2 and self.has_table(table) else parts
        )

    def by_name(self, parts: Sequence[str], domain: Domain = Domain.TABLE) -> Dataset:
        """A table that need not be there: it may be gone, or still to come."""
        if naming.is_path(parts[-1]):
            return Dataset(naming.path_name(self.qualified(parts[-1])), Domain.STAGE)
        catalog, *rest = self.full_name(self.without_version(parts))
        if url := self._jdbc_catalog(catalog):
            keys = {key for level in databases.vendor_of(url).levels for key in level.split()}
            # Settings are case-sensitive, and these are the spellings that drivers document.
            typed = [key for key in ("databaseName", "database", "currentSchema") if key.lower() in keys]
            options = {
                key.lower(): self.setting(f"spark.sql.catalog.{catalog}.{key}") or "" for key in typed
            }
            return Dataset(databases.at(url, options).table([f'"{part}"' for part in rest]), domain)
        return Dataset(naming.table_name([catalog, *rest]), domain)

    def _jdbc_catalog(self, catalog: str) -> str | None:
        """The URL of a catalog that stands for a database."""
        key = f"spark.sql.catalog.{catalog}"
        is_jdbc = catalog != naming.DEFAULT_CATALOG and "JDBCTableCatalog" in (self.setting(key) or "")
        return self.setting(f"{key}.url") if is_jdbc else None
