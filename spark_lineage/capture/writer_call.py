"""One call of a DataFrame writer: where it writes, and what it would do there."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from spark_lineage import connectors, naming, urls
from spark_lineage.capture import catalogs, gaps, hops, lakehouse, sources
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.lookup import Lookup
from spark_lineage.model import Action, Dataset, Domain, Event
from spark_lineage.plan import commands, effects, versions
from spark_lineage.plan.effects import Effect, Mode, Storage, WriteFacts
from spark_lineage.plan.events import Change
from spark_lineage.plan.values import UserCall

ON_SERVER = "foreachBatch"
"""The format of a stream whose batches go to a function on a Connect server."""

_NOWHERE = {"noop", "console", "memory", "foreach"}
_STREAMS = ("start", "toTable")
_DEFINE_A_TABLE = ("saveAsTable", "create", "replace", "createOrReplace")
_NEED_A_TABLE = ("insertInto", "append", "overwrite", "overwritePartitions")
_MODES = {  # of `writeTo`, by its method
    "create": Mode.NEW,
    "replace": Mode.REPLACE,
    "createOrReplace": Mode.REPLACE,
    "append": Mode.APPEND,
    "overwritePartitions": Mode.OVERWRITE_PARTITIONS,
}


@dataclass
class Settings:
    """What a reader or writer was told. No option can stand in for the format or the mode."""

    format: str = ""
    mode: str = ""  # the save mode, or a stream's output mode
    partitions: tuple[str, ...] = ()  # in lower case
    has_schema: bool = False
    options: dict[str, str] = field(default_factory=dict)  # with lower-case keys
    layout: tuple[object, ...] = ()  # the names and Columns that it partitions, sorts or replaces by

    def set(self, method: str, value: Any) -> None:
        if method == "foreach":
            self.format = method
        elif method == "schema":
            self.has_schema = True
        elif value is not None and method == "partitionBy":
            names = value if isinstance(value, list | tuple) else [value]
            self.partitions = tuple(str(name).lower() for name in names)
        elif value is not None and method == "format" and self.format != ON_SERVER:
            self.format = str(value).lower()
        elif value is not None and method in ("mode", "outputMode"):
            self.mode = str(value).lower()

    def add_layout(self, values: Iterable[Any]) -> None:
        for value in values:
            listed = value if isinstance(value, list | tuple) else [value]
            self.layout += tuple(one for one in listed if not isinstance(one, int | None))

    def add_options(self, options: Mapping[str, Any]) -> None:
        given = {str(key).lower(): value for key, value in options.items()}
        self.options = {
            key: str(value) for key, value in (self.options | given).items() if value is not None
        }

    def for_connector(self) -> dict[str, str]:
        options = {key: value for key, value in self.options.items() if key != "format"}
        return options | ({"format": self.format} if self.format else {})


class PlannedWrite(NamedTuple):
    target: Dataset  # with columns only where the frame's go to them by position
    effect: Effect


def _to_unknown_target() -> PlannedWrite:
    return PlannedWrite(gaps.unknown_target(), effects.of(WriteFacts(Mode.APPEND)))


@dataclass
class WriterCall:
    spark: Any
    method: str
    settings: Settings
    table_name: str | None = None  # as typed
    replaces_all: bool = False  # `writeTo(...).overwrite(lit(True))`
    _fault: Exception | None = None

    @classmethod
    def of(
        cls, spark: Any, operation: str, earlier: Settings, arguments: dict[str, Any], table: str | None
    ) -> "WriterCall":
        """`arguments` are those of the call itself, and `table` is the one given to `writeTo`."""
        method, settings = operation.rpartition(".")[2], replace(earlier)
        for name in ("format", "mode", "outputMode", "partitionBy"):
            settings.set(name, arguments.get(name))
        settings.add_layout([arguments.get("partitionBy"), arguments.get("condition")])
        settings.add_options(arguments.get("options", {}) | (arguments.get("properties") or {}))
        given = {
            "path": arguments.get("path"),
            "url": arguments.get("url"),
            "dbtable": arguments.get("table"),
            "sep": arguments.get("sep"),
        }
        settings.add_options({key: value for key, value in given.items() if value is not None})
        if (overwrite := arguments.get("overwrite")) is not None:
            settings.mode = "overwrite" if overwrite else "append"
        if method == "insertInto":  # which does not pass this option on
            settings.add_options({"partitionOverwriteMode": None})
        table = table or arguments.get("name") or arguments.get("tableName")
        if not table and method not in ("save", "start"):
            settings.format = method
        if not table and settings.format == "iceberg" and "/" not in settings.options.get("path", "/"):
            table = settings.options["path"]
        replaces_all = method == "overwrite" and repr(arguments["condition"]).lower() == "column<'true'>"
        return cls(spark, method, settings, table, replaces_all)

    @property
    def shown(self) -> tuple[str, ...]:
        """The arguments that are recorded. Options are not: they hold passwords."""
        mode = "" if self.method in _STREAMS else self.settings.mode
        return tuple(filter(None, dict.fromkeys([self._path, self.table_name, mode])))

    @property
    def layout(self) -> tuple[object, ...]:
        return *self.settings.layout, *filter(None, [self.settings.options.get("replacewhere")])

    @cached_property
    def _table(self) -> list[str] | None:
        return naming.split(self.table_name) if self.table_name else None

    @property
    def _path(self) -> str:
        return self.settings.options.get("path", "")

    def is_skipped(self) -> bool:
        """Whether mode `ignore` is about to find its target there, and write nothing."""
        if self.settings.mode != "ignore" or self.method in _NEED_A_TABLE:
            return False
        if self._table:
            return catalogs.of(self.spark).has_table(self._table)
        if connectors.is_files(self.settings.format, self._path):
            return catalogs.of(self.spark).exists(self._path)
        return self.settings.format == "jdbc" and self._can_be_read()

    def _can_be_read(self) -> bool:
        try:
            return bool(self.spark.read.format("jdbc").options(**self.settings.options).load().columns)
        except Exception:  # As Spark itself decides it: by any failure to read the schema.
            return False

    def planned(self) -> PlannedWrite:
        """What the call would do. This can be asked before it runs, and changes nothing."""
        lookup, defines = (
            catalogs.of(self.spark),
            Domain.TABLE if self.method in _DEFINE_A_TABLE else None,
        )
        if self._table and self.method in _NEED_A_TABLE and lookup.is_temporary(self._table):
            return _to_unknown_target()
        asked = WriteFacts(self._mode(), defines, self.settings.options, setting=lookup.setting)
        facts = replace(asked, storage=partial(self._storage, lookup, asked))
        return PlannedWrite(self._target(lookup), effects.of(facts))

    def _target(self, lookup: Lookup) -> Dataset:
        format, options = self.settings.format, self.settings.options
        # Iceberg takes this option from `save` alone. By any other route, rows go to the main branch.
        is_chosen = self.method == "save" and format == "iceberg"
        branch = versions.branch(options.get("branch", "")) if is_chosen else None
        if self._table and self.method == "insertInto":
            return lookup.table(self._table)
        if self._table:
            return lookup.by_name(self._table)._replace(version=branch)
        if connectors.is_files(format, self._path):
            files = lookup.files(self._path)._replace(version=branch)
            # Without the writer's own credentials, Delta's log may be out of our reach.
            is_delta = format == "delta" and not any(key.startswith(("fs.", "dfs.")) for key in options)
            return lakehouse.note(
                files, "delta" * is_delta, ["delta", lookup.qualified(self._path)] if is_delta else ()
            )
        found = connectors.datasets(self.settings.for_connector(), "write")
        assert isinstance(found, list)
        return found[0]

    def _mode(self) -> Mode:
        asked = self.settings.mode
        if self.method == "overwrite":
            return Mode.OVERWRITE_ALL if self.replaces_all else Mode.OVERWRITE_SOME
        if self.method in _MODES:
            return _MODES[self.method]
        overwrites = asked in ("overwrite", "complete")
        if asked == "append" or (not overwrites and self.method in ("insertInto", *_STREAMS)):
            return Mode.APPEND
        if not self._table and naming.is_partition(self._path):
            return Mode.OVERWRITE_SOME
        if not overwrites:
            return Mode.NEW
        is_all = asked == "complete" or (self.method == "save" and self.settings.format == "iceberg")
        return Mode.OVERWRITE_ALL if is_all else Mode.OVERWRITE

    def _storage(self, lookup: Lookup, asked: WriteFacts) -> Storage:
        if self._table and self.method != "saveAsTable":
            return lookup.storage(self._table)
        format = connectors.short_name(self.settings.format or self._default_format())
        given = Storage(format, bool(self.settings.partitions))
        # These targets keep their partitions, so a writer need not mention them.
        if format in ("iceberg", "bigquery"):
            return Storage(format, True)
        if format == "delta" and not given.is_partitioned and effects.may_be_dynamic(asked, given):
            path = self._path if self._table or urls.parse(self._path) else lookup.files(self._path).name
            stored = lookup.storage(self._table or ["delta", path])
            return Storage(format, stored.is_partitioned or not stored.format)
        return given

    def _default_format(self) -> str:
        with suppress(Exception):  # A server may refuse to tell.
            return str(self.spark.conf.get("spark.sql.sources.default"))
        return "unknown"

    def changes(self, frame: Frame, call: UserCall) -> list[Change]:
        relation, call.parents = frame.resolve(), [frame.call]
        if self.settings.format in _NOWHERE:
            return hops.taken(frame, call)
        if self.settings.format == ON_SERVER:
            target = gaps.unknown_target()._replace(columns=frame.columns)
            gap = commands.unknown_write(
                target, "the function of foreachBatch runs on the Connect server"
            )
            return [gaps.from_any_of(gap, hops.whole(frame, target))]
        try:
            target, effect = self.planned()
        except Exception as fault:  # It is ours only if the write succeeds.
            (target, effect), self._fault = _to_unknown_target(), fault
        target = target._replace(columns=target.columns or frame.columns)
        if not self._table and connectors.is_files(self.settings.format, self._path):
            names = enumerate(column.name.lower() for column in target.columns)
            partitions = tuple(at for at, name in names if name in self.settings.partitions)
            how = sources.format_of(self.settings.format, self.settings.options)
            target = target._replace(files=how._replace(partitions=partitions, globs=()))
        return [commands.write(effect, target, relation, frame.output, frame.columns, target.columns)]

    def settled(self, event: Event) -> Event:
        """A table's location and the spelling of its columns are certain only after the write."""
        if self._fault:
            raise self._fault
        is_by_name = self.method != "insertInto" and event.action is not Action.READ
        if not self._table or not is_by_name or event.target.name == gaps.unknown_target().name:
            return event
        return commands.retargeted(event, catalogs.of(self.spark).table(self._table))
