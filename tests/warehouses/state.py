"""The state of a warehouse's folders and catalog, which can be put back."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql.types import StructType

from tests.warehouses import files
from tests.warehouses.files import Contents
from tests.warehouses.script import LAKES, ddl


class Stored(NamedTuple):
    """One dataset at one time."""

    files: dict
    definition: str = ""  # a table's columns, or the statement that makes a view


ABSENT = Stored({})


class State:
    def __init__(self, spark, root, datasets):
        self._spark, self._root, self._datasets = spark, root, datasets
        self.now = dict.fromkeys(datasets, ABSENT)
        spark.catalog.clearCache()
        spark.sql("DROP DATABASE IF EXISTS shop CASCADE")
        files.save(root / "data", {})
        spark.sql(f"CREATE DATABASE shop LOCATION '{root}/data'")
        self._forget_delta_logs()

    def look(self, names):
        """Notes how these datasets are after a job, and gives the names of those that it has touched."""
        before = dict(self.now)
        for name in names:
            dataset, held = self._datasets[name], files.load(self._root / "data" / name)
            if dataset.layout == "view" or held != self.now[name].files:
                self.now[name] = Stored(held, self._definition(dataset))
        return [name for name in names if self.now[name] != before[name]]

    def _definition(self, dataset):
        with suppress(AnalysisException):  # A job that failed may not have made it.
            if dataset.layout == "view":
                text = self._spark.sql(f"SHOW CREATE TABLE {dataset.table()}").first()[0]
                return (
                    f"CREATE OR REPLACE VIEW {dataset.table()} AS {text.partition(chr(10) + 'AS ')[2]}"
                )
            if dataset.layout == "table":
                return ddl(_columns(self._spark.table(dataset.table()).schema))
        return ""

    def put(self, wanted):
        for name, stored in wanted.items():
            # The same `SELECT *` may have been given other columns since.
            if stored != self.now[name] or self._datasets[name].layout == "view":
                self._put(self._datasets[name], stored)
                self.now[name] = stored

    def _put(self, dataset, stored):
        sql, table, folder = self._spark.sql, dataset.table(), self._root / "data" / dataset.name
        is_same_table = (
            stored.definition == self.now[dataset.name].definition and not dataset.partitioned
        )
        if dataset.layout == "table" and not is_same_table:
            sql(f"DROP TABLE IF EXISTS {table}")
            files.save(folder, {})
            if stored.definition:
                partitions = " PARTITIONED BY (day)" * dataset.partitioned
                sql(f"CREATE TABLE {table} ({stored.definition}) USING parquet{partitions}")
        files.save(folder, stored.files)
        if dataset.layout == "table" and stored.definition:
            sql(f"{'MSCK REPAIR' if dataset.partitioned else 'REFRESH'} TABLE {table}")
        elif dataset.layout == "view":
            with suppress(AnalysisException):  # The job that makes it is about to fail likewise.
                sql(stored.definition or f"DROP VIEW IF EXISTS {table}")
        elif dataset.layout == "delta":
            self._forget_delta_logs()

    def _forget_delta_logs(self):
        if any(dataset.layout == "delta" for dataset in self._datasets.values()):
            self._spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()

    def altered(self, name, stored, paths, new_name):
        """It, with these columns and fields dropped or renamed."""
        dataset, held = self._datasets[name], stored.files
        for path in paths:
            held = files.altered(dataset, held, path, new_name)
            dataset = replace(dataset, columns=files.without(dataset.columns, path, new_name))
        return Stored(held, stored.definition and ddl(dataset.columns))

    def contents(self, name):
        dataset = self._datasets[name]
        if dataset.layout not in ("view", *LAKES):
            return Contents.of(dataset, self.now[name].files)
        try:
            df = self._spark.table(dataset.table(self._root))
            return Contents(dict(df.dtypes), [row.asDict(recursive=True) for row in df.collect()])
        except AnalysisException:
            return Contents({}, [])


def _columns(struct):
    return {
        field.name: _columns(kind) if isinstance(kind, StructType) else kind.simpleString()
        for field in struct
        for kind in [field.dataType]
    }
