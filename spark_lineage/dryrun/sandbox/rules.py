"""What a target would say to a frame that is written to it. Where it can, Spark's analyzer decides."""

import os
import re
from collections.abc import Sequence
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import jvm
from spark_lineage.dryrun.sandbox import session, tables, trial
from spark_lineage.dryrun.sandbox.failures import Refused
from spark_lineage.model import Column, Dataset

_FILES = {  # each format, with one that takes the same types and needs no jar
    **{name: name for name in ("parquet", "orc", "csv", "json", "text")},
    **dict.fromkeys(("delta", "iceberg", "hive", "avro"), "parquet"),
}


def columns_of(frame: Any) -> tuple[Column, ...]:
    return jvm.schema(jvm.borrowed(frame.schema()))


def check_storable(frame: Any, format: str, partitions: Sequence[str]) -> None:
    columns = columns_of(frame)
    names = [column.name.lower() for column in columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Refused("COLUMN_ALREADY_EXISTS", f"The column `{twice[0]}` is there twice.")
    if missing := [name for name in partitions if name.lower() not in names]:
        raise Refused("PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA", f"The frame has no column `{missing[0]}`.")
    keys = [column for column in columns if column.name.lower() in map(str.lower, partitions)]
    if nested := [key.name for key in keys if "<" in key.type and format != "iceberg"]:
        raise Refused("INVALID_PARTITION_COLUMN_DATA_TYPE", f"`{nested[0]}` cannot name a folder.")
    if keys and len(keys) == len(names) and format != "iceberg":
        raise Refused("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "It would be partitioned by all its columns.")
    if format == "kafka" and "value" not in names:
        raise Refused("KAFKA_MISSING_VALUE", "The frame has no column `value`.")
    if format == "text" and len(names) - len(partitions) != 1:
        raise Refused("TEXT_HAS_ONE_COLUMN", "The text format takes a single column.")
    if format in _FILES:
        untyped = [column.name for column in columns if format == "delta" and column.type == "void"]
        for name in (*partitions, *untyped):
            frame = frame.drop(name)
        # Spark checks a format's types when it reads, just as when it writes.
        os.makedirs(empty := os.path.join(trial.current().request.scratch, "empty"), exist_ok=True)
        session.java().read().schema(frame.schema()).format(_FILES[format]).load(empty)


def check_inserted(frame: Any, name: str, into: Sequence[Column]) -> None:
    """By position. Spark analyzes an INSERT into a table with those columns, and does not run it."""
    table = tables.stand_in(
        [], into, ("target", re.sub(r"\W", "_", name.rpartition(".")[2])[-60:].lower())
    )
    state = session.java().sessionState()
    frame.createOrReplaceTempView("_spark_lineage_rows")
    plan = state.sqlParser().parsePlan(f"INSERT INTO {table} TABLE _spark_lineage_rows")
    state.analyzer().executeAndCheck(plan, frame.queryExecution().tracker())


def check_by_name(frame: Any, name: str, table: Sequence[Column], *, may_lack: bool) -> None:
    known = {column.name.lower(): column for column in table}
    given = columns_of(frame)
    if extra := [column.name for column in given if column.name.lower() not in known]:
        raise Refused("EXTRA_COLUMNS", f"{name} has no column `{extra[0]}`.")
    names = {column.name.lower() for column in given}
    if not may_lack and (missing := [c.name for c in table if c.name.lower() not in names]):
        raise Refused("CANNOT_FIND_DATA", f"{name} needs a column `{missing[0]}`.")
    into = [known[column.name.lower()] for column in given]
    if [column.type for column in into] != [column.type for column in given]:
        check_inserted(frame, name, into)


def merged_by_delta(
    given: Sequence[Column], name: str, table: Sequence[Column], *, adds: bool
) -> tuple[Column, ...]:
    """The columns that a Delta table has after a write. It casts only small integers to larger ones."""
    found = {column.name.lower(): column for column in table}
    for column in (column for column in given if column.type != "void"):
        old = found.get(column.name.lower())
        if old is None and not adds:
            raise Refused("DELTA_METADATA_MISMATCH", f"{name} has no column `{column.name}`.")
        if old and old.fields and column.fields:
            merged_by_delta(column.fields, name, old.fields, adds=adds)
        elif old and not _delta_takes(column.type, old.type):
            types = f"is {old.type}, and the frame's is {column.type}"
            raise Refused(
                "DELTA_FAILED_TO_MERGE_FIELDS", f"{naming.join([old.name])} of {name} {types}."
            )
        found.setdefault(column.name.lower(), column)
    return tuple(found.values())


def _delta_takes(given: str, stored: str) -> bool:
    integers = ["tinyint", "smallint", "int"]
    if given in integers and stored in integers:
        return integers.index(given) <= integers.index(stored)
    return given == re.sub(r"(var)?char\(\d+\)", "string", stored)


def check_assigned(table: Dataset, paths: list[list[str]], frame: Any, *, takes_all: bool) -> None:
    """One clause of a MERGE or an UPDATE. `frame` starts with the values that it assigns."""
    known = {column.name.lower(): column for column in table.columns}
    assigned = [path[0].lower() for path in paths]
    if unknown := [path[0] for path in paths if path[0].lower() not in known]:
        raise Refused("UNRESOLVED_COLUMN", f"{table.name} has no column `{unknown[0]}`.")
    if (
        takes_all
        and not adds_columns()
        and (missing := [name for name in known if name not in assigned])
    ):
        raise Refused(
            "UNRESOLVED_COLUMN", f"The source of the MERGE has no column `{known[missing[0]].name}`."
        )
    for path, given in zip(paths, columns_of(frame), strict=False):
        column = known[path[0].lower()]
        if len(path) == 1 and given.type != column.type and not (given.fields and column.fields):
            value = f"CAST(NULL AS {tables.type_of(given)})"
            cast = value if _is_iceberg(table) else f"CAST({value} AS {tables.type_of(column)})"
            check_inserted(session.java().sql(f"SELECT {cast}"), table.name, [column])


def _is_iceberg(table: Dataset) -> bool:
    """Delta's MERGE casts whatever can be cast. Iceberg's takes only what an INSERT would."""
    extensions = session.settings.get("spark.sql.extensions", "").lower()
    is_elsewhere = not naming.is_path(table.name) and not table.name.startswith(naming.DEFAULT_CATALOG)
    return "iceberg" in extensions and (is_elsewhere or "delta" not in extensions)


def adds_columns() -> bool:
    return session.settings.get("spark.databricks.delta.schema.autoMerge.enabled", "").lower() == "true"


def with_partitions_last(columns: Sequence[Column], partitions: Sequence[str]) -> tuple[Column, ...]:
    places = {name.lower(): at for at, name in enumerate(partitions)}
    return tuple(sorted(columns, key=lambda column: places.get(column.name.lower(), -1)))
