"""What a write does to its target: create it, replace all its rows, or add to them.

The DataFrame writers and the two readers of SQL only gather facts, and this module decides. It needs
nothing that exists only after the write. An overwrite retires the lineage of all earlier rows, so a
write counts as one only if it is known to leave none of them. Any other is an addition.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from spark_lineage.model import Action, Domain, Kind

OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"

ANY_FILES = "files"
"""The format of a target that Spark's own file writer fills, whichever it is."""

_FILES = {ANY_FILES, "parquet", "csv", "json", "orc", "text", "avro", "xml", "libsvm"}
_DATABASES = {"jdbc", "snowflake", "bigquery", "redshift", "sqlserver", "sqldw", "postgresql", "mysql"}
_UNDERSTOOD = {*_FILES, *_DATABASES, "hive", "delta", "iceberg"}
_SELECTING_OPTIONS = {"replacewhere", "replaceusing", "replaceon", "datepartition"}


class Mode(Enum):
    """What the job asked for."""

    NEW = auto()  # the target is not there yet: CREATE, or the save modes `error` and `ignore`
    REPLACE = auto()  # CREATE OR REPLACE
    APPEND = auto()
    OVERWRITE = auto()  # the session's setting says whether of all partitions
    OVERWRITE_ALL = auto()  # by a condition that is always true
    OVERWRITE_PARTITIONS = auto()  # of those that it has rows for
    OVERWRITE_SOME = auto()  # by a condition, or of named partitions
    TRUNCATE = auto()


class Storage(NamedTuple):
    """How a target keeps its rows."""

    format: str  # a short name, such as parquet, hive, delta or jdbc
    is_partitioned: bool = False
    properties: Mapping[str, str] = {}  # of a table, with lower-case keys


@dataclass(frozen=True)
class WriteFacts:
    """`storage` and `setting` may each cost a request, so they are asked only where they matter."""

    mode: Mode
    defines: Domain | None = None  # the write gives a table or view its schema: CTAS, `saveAsTable`
    options: Mapping[str, str] = field(default_factory=dict)  # with lower-case keys
    storage: Callable[[], Storage] = lambda: Storage("")
    setting: Callable[[str], str | None] = lambda key: ""  # "" if not set, None if we may not know


class Effect(NamedTuple):
    action: Action
    kind: Kind


def of(facts: WriteFacts) -> Effect:
    """The effect of a write that succeeds.

    >>> of(WriteFacts(Mode.OVERWRITE, storage=lambda: Storage("hive", is_partitioned=True))).action
    <Action.APPEND: 'append'>
    """
    if facts.defines is Domain.VIEW:
        return Effect(
            Action.OVERWRITE if facts.mode is Mode.OVERWRITE else Action.CREATE, Kind.CREATE_VIEW
        )
    if not _leaves_no_rows(facts):
        return Effect(Action.APPEND, Kind.DML)
    if not facts.defines:
        return Effect(Action.OVERWRITE, Kind.DML)
    return Effect(
        Action.CREATE if facts.mode in (Mode.NEW, Mode.REPLACE) else Action.OVERWRITE, Kind.CTAS
    )


def _leaves_no_rows(facts: WriteFacts) -> bool:
    mode, selects = facts.mode, not _SELECTING_OPTIONS.isdisjoint(facts.options)
    if mode in (Mode.APPEND, Mode.OVERWRITE_SOME):
        return False
    if facts.defines and mode in (Mode.NEW, Mode.REPLACE):
        return mode is Mode.NEW or not selects  # Delta honours `replaceWhere` even here.
    storage = facts.storage()
    if mode is Mode.TRUNCATE:
        return True
    if storage.format not in _UNDERSTOOD or (selects and storage.format not in _FILES):
        return False
    if mode is Mode.NEW:
        return True
    # Spark drops the table first, but not the files at a location that the job chose.
    if facts.defines and storage.format != "delta" and "path" not in facts.options:
        return True
    return not (storage.is_partitioned and may_be_dynamic(facts, storage))


def may_be_dynamic(facts: WriteFacts, storage: Storage) -> bool:
    """Whether only the partitions that the write has rows for may be replaced."""
    if facts.mode is Mode.OVERWRITE_PARTITIONS or storage.format == "hive":
        return True
    options = facts.options
    if storage.format == "iceberg":
        if options.get("overwrite-mode", "").lower() == "dynamic":
            return True
        chosen = None
    else:
        chosen = options.get("partitionoverwritemode") or options.get(OVERWRITE_MODE.lower())
        chosen = chosen or storage.properties.get("partitionoverwritemode")
    if facts.mode is Mode.OVERWRITE_ALL and storage.format != "delta":  # Delta still asks the session.
        return False
    chosen = chosen or facts.setting(OVERWRITE_MODE)
    return chosen is None or chosen.lower() == "dynamic"
