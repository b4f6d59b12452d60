"""Tables and paths, as a Connect client can learn about them."""

import posixpath
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from spark_lineage import naming, urls
from spark_lineage.capture import sources
from spark_lineage.capture.lookup import Lookup
from spark_lineage.capture.schemas import fields_of
from spark_lineage.model import Column, Dataset, Domain

default_file_systems: "WeakKeyDictionary[Any, str]" = WeakKeyDictionary()
"""By client, until its job sets another."""


class _Description(NamedTuple):
    columns: tuple[Column, ...]
    facts: dict[str, str]  # the rows after the columns, headings too


class RemoteLookup(Lookup):
    """It has each table described once, so make a new one to see a later state."""

    shows_commands = False

    def __init__(self, spark: Any) -> None:
        self._spark = spark
        self._descriptions: dict[tuple[str, ...], _Description] = {}

    def session_id(self) -> str:
        return str(self._spark.client._session_id)

    def settings(self, keys: Sequence[str]) -> Sequence[str | None]:
        return tuple(self._spark.client.get_config_with_defaults(*((key, None) for key in keys)))

    def qualified(self, path: str) -> str:
        """A relative path is relative to the server's working directory, which a client cannot know."""
        if not re.match(r"/|[A-Za-z][\w+.-]*:/", path):
            return posixpath.join("server:/", path)
        return urls.on_file_system(path, self._default_file_system)

    def _default_file_system(self) -> str:
        """Only SET shows Hadoop's own settings. A server that refuses it is not asked again."""
        if (found := default_file_systems.get(client := self._spark.client)) is None:
            try:
                found = str(rows(self._spark, "SET fs.defaultFS")[0][1])
            except Exception:
                found = ""
            default_file_systems[client] = found
        return found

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
        if len(parts) == 2 and self.setting(f"spark.sql.catalog.{parts[0]}"):
            return list(parts)
        namespace = naming.split(spark.catalog.currentDatabase()) if len(parts) == 1 else []
        return [spark.catalog.currentCatalog(), *namespace, *parts]

    def has_table(self, parts: Sequence[str]) -> bool:
        return bool(self._spark.catalog.tableExists(naming.join(self.full_name(parts))))

    def is_temporary(self, parts: Sequence[str]) -> bool:
        if len(parts) > 1:
            return len(parts) == 2 and parts[0].lower() == "global_temp"
        try:
            return not {"Database", "Namespace", "Name"} & self._described(parts).facts.keys()
        except Exception:  # There is nothing of that name.
            return False

    def table(self, parts: Sequence[str]) -> Dataset:
        columns, facts = self._stored(parts)
        if {"Catalog", "Database", "Table"} <= facts.keys():  # It saves asking for the current ones.
            parts = [facts["Catalog"], facts["Database"], facts["Table"]]
        domain = Domain.VIEW if facts.get("Type") == "VIEW" else Domain.TABLE
        dataset = self.by_name(parts, domain)._replace(columns=columns)
        if dataset.domain is Domain.TABLE and facts.get("Location"):
            return dataset._replace(location=sources.location(self.qualified(facts["Location"])))
        return dataset

    def _storage(self, parts: Sequence[str]) -> tuple[str, bool, str]:
        facts = self._stored(parts).facts
        has_heading = any(key.startswith("# Partition") for key in facts)
        properties = f"{facts.get('Table Properties')} {facts.get('Storage Properties')}"
        return facts.get("Provider", ""), has_heading and "Not partitioned" not in facts, properties

    def _stored(self, parts: Sequence[str]) -> _Description:
        is_hidden = len(parts) == 1 and self.is_temporary(parts)
        return self._described(self.full_name(parts) if is_hidden else parts)

    def _described(self, parts: Sequence[str]) -> _Description:
        if (key := tuple(parts)) not in self._descriptions:
            answer = rows(self._spark, f"DESCRIBE TABLE EXTENDED {naming.join(parts)}")
            listed = list(takewhile(lambda row: row[0] and not row[0].startswith("# "), answer))
            columns = tuple(
                Column(name, type_text, fields_of(type_text)) for name, type_text, _ in listed
            )
            self._descriptions[key] = _Description(columns, {n: v for n, v, _ in answer[len(listed) :]})
        return self._descriptions[key]


def rows(spark: Any, command: str) -> list[tuple[Any, ...]]:
    """The answer to a command holds its rows. `collect` would send them back to the server first."""
    import pyarrow

    data = spark.sql(command)._plan.plan(spark.client).local_relation.data
    return list(zip(*pyarrow.ipc.open_stream(data).read_all().to_pydict().values(), strict=True))
