"""Statements that change a table's rows without a query: they restore a version, or attach files.

Their plans differ with each vendor and version, and Connect shows none. Their text says it all.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import catalogs, computed, lakehouse, remote_lookup, sources, worker
from spark_lineage.capture.lookup import Lookup
from spark_lineage.capture.sql_call import SqlCall
from spark_lineage.model import Action, Dataset, Domain, Files, Kind, Version
from spark_lineage.plan import commands, effects, events, versions
from spark_lineage.plan.effects import Effect, Mode, WriteFacts
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.rules import Rules
from spark_lineage.plan.sql_statements import Head, Procedure
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized
from spark_lineage.plan.values import UserCall

VERBS = ("restore", "call", "alter", "load")

_REPLACE, _ADD = Effect(Action.OVERWRITE, Kind.DML), Effect(Action.APPEND, Kind.DML)
# Like a view, a partition shows whatever is at its location when it is read.
_POINT = Effect(Action.APPEND, Kind.CREATE_VIEW)
_BY_NAME = ("parquet", "orc", "avro", "json")

_Later = Callable[[], Iterator[Change]]
_PROCEDURES: Rules[Callable[["TableStatement", Procedure], Iterator[Change]]] = Rules()


@dataclass
class TableStatement:
    """Made before its statement runs."""

    statement: SqlCall
    call: UserCall
    result: Callable[[], Any]  # the DataFrame that it gave

    @property
    def lookup(self) -> Lookup:
        return catalogs.of(self.statement.spark)

    def prepared(self) -> Callable[[], list[Change]] | None:
        """What works out its changes once it has run, or None if it is no such statement."""
        with suppress(Unrecognized):
            if later := self._rule(self.statement.tokens):
                return lambda: list(later())
        return None

    def _rule(self, tokens: Tokens) -> _Later | None:
        if tokens.word(0) == "restore":
            return partial(self._restored, *tokens[1:].without("table").name())
        if tokens.word(0) == "call":
            rule = _PROCEDURES.get((procedure := Procedure.of(tokens)).name)
            return rule and partial(rule, self, procedure)
        if tokens.starts_with("load", "data"):
            return partial(self._loaded, tokens[2:])
        if (head := Head.of(tokens)).verb != "alter" or head.noun != "table":
            return None
        name, rest = head.rest.name()
        if (change := Head.of(rest)).noun in ("branch", "tag"):
            return self._referenced(name, change)
        if rest.starts_with("add", "constraint") and rest.word(3) == "check":
            return partial(self._constrained, name, str(rest[4:].group()[0]))
        if rest.starts_with("set", "location"):
            return partial(self._relocated, name, self._now(lambda: self.lookup.table(name)))
        if rest.find("location") is not None and rest.find("partition") is not None:
            return partial(self._partitioned, name, rest)
        return None

    def _now(self, ask: Callable[[], Any]) -> Any:
        """On the worker, whose errors PySpark does not log. None if it fails."""
        with suppress(Exception):
            return worker.finish(worker.submit(ask))
        return None

    def copied(
        self, effect: Effect, source: Dataset, target: Dataset, fixed: Sequence[str] = ()
    ) -> Change:
        return commands.copied(Evaluation(self.call), effect, source, target, fixed)

    def moved(
        self, effect: Effect, name: Sequence[str], version: Version | None, to: str = ""
    ) -> Change:
        """Rows go from a version of a table to one of its branches."""
        table, version = self.lookup.table(name), self.lookup.last_change(name, version)
        return self.copied(
            effect, table._replace(version=version), table._replace(version=versions.branch(to))
        )

    def row(self) -> list[str]:
        """A procedure's answer, which Spark has at hand."""
        df = self.result()
        return list(map(str, (remote_lookup.rows_of(df) if catalogs.is_remote(df) else df.collect())[0]))

    def _restored(self, name: list[str], rest: Tokens) -> Iterator[Change]:
        yield self.moved(_REPLACE, name, versions.of_clause(rest.without("to"))[0] or versions.UNKNOWN)

    def _referenced(self, name: list[str], head: Head) -> _Later:
        """CREATE, REPLACE or DROP of a branch or tag."""
        (reference, *_), rest = head.rest.name()
        child = [*self.lookup.full_name(name), f"{head.noun}_{reference}"]
        is_idle = (
            head.verb != "drop"
            and head.is_conditional
            and self._now(lambda: self.lookup.has_reference(child))
        )

        def changes() -> Iterator[Change]:
            if head.verb == "drop":
                yield Change(
                    Action.OVERWRITE,
                    self.lookup.table(name)._replace(version=versions.branch(reference)),
                )
            elif not is_idle:
                start = Version(rest.word(3)) if rest.starts_with("as", "of", "version") else None
                yield self.moved(_REPLACE, name, start, reference)

        return changes

    def _constrained(self, name: list[str], check: str) -> Iterator[Change]:
        """From now on the table cannot lose the columns that its constraint names."""
        computed.note_needs(self.statement.spark, lakehouse.Table("", name), check, self.call)
        yield Change(Action.READ, events.in_memory(self.call, (), "constraint"))

    def _relocated(self, name: list[str], before: Dataset | None) -> Iterator[Change]:
        """Iceberg, and a catalog's partitions, keep their files. Only new ones go to the new place."""
        table, storage = self.lookup.table(name), self.lookup.storage(name)
        if storage.format == "iceberg" or (before and before.location == table.location):
            return
        yield Change(Action.RELOCATE, table)
        if storage.is_partitioned and storage.format != "delta":
            if not (before and before.location):
                raise Unrecognized
            yield self.copied(_POINT, Dataset(before.location, Domain.STAGE), table)

    def _partitioned(self, name: list[str], rest: Tokens) -> Iterator[Change]:
        """ADD PARTITION (...) LOCATION, which may be repeated, and PARTITION (...) SET LOCATION."""
        table, found = self.lookup.table(name), {}
        for one in rest.split("partition")[1:]:
            values, after = one.group()
            if path := after.without("set").without("location"):
                typed = path.value()
                whole = (
                    typed
                    if naming.is_path(typed) and _is_absolute(typed)
                    else f"{table.location}/{typed}"
                )
                found[self.lookup.files(whole).name] = [item.name()[0][0] for item in values.split()]
        for folder, fixed in found.items():
            if folder != table.location:
                yield self.attached(_POINT, name, folder, fixed)

    def _loaded(self, tokens: Tokens) -> Iterator[Change]:
        head, target = tokens.partition("into")
        path, overwrites = (
            head.without("local").without("inpath").partition("overwrite")[0].value(),
            head.find("overwrite"),
        )
        name, rest = target.without("table").name()
        fixed = [item.name()[0][0] for item in rest[1:].group()[0].split()] if rest else []
        mode = Mode.APPEND if overwrites is None else Mode.OVERWRITE_SOME if fixed else Mode.OVERWRITE
        effect = effects.of(WriteFacts(mode, storage=partial(effects.Storage, "hive")))
        is_local = head.word(0) == "local" and (
            _is_absolute(path) or not catalogs.is_remote(self.statement.spark)
        )
        yield self.attached(effect, name, path if is_local else self.lookup.qualified(path), fixed)

    def attached(self, effect: Effect, name: list[str], path: str, fixed: Sequence[str]) -> Change:
        """The table reads the files in its own format."""
        table, format = self.lookup.table(name), self.lookup.file_format(name)
        (files,) = sources.matched([path], Files(format))
        if format in (*_BY_NAME, "csv"):
            return self.copied(effect, files, table, fixed)
        return commands.moved(
            Evaluation(self.call),
            effect,
            files,
            table,
            "the table's format decides how it reads these files",
        )


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or ":/" in path


@_PROCEDURES.add("rollback_to_snapshot", "rollback_to_timestamp", "set_current_snapshot")
def _rolled_back(run: TableStatement, procedure: Procedure) -> Iterator[Change]:
    reference = procedure.argument(2, "ref")
    is_named = reference and reference.words != ["null"]
    version = versions.branch(reference.value()) if is_named else Version(run.row()[1])
    yield run.moved(_REPLACE, procedure.table(), version)


@_PROCEDURES.add("fast_forward")
def _fast_forwarded(run: TableStatement, procedure: Procedure) -> Iterator[Change]:
    branch, to = procedure.argument(1, "branch").value(), procedure.argument(2, "to").value()
    yield run.moved(_REPLACE, procedure.table(), versions.branch(to), branch)


@_PROCEDURES.add("cherrypick_snapshot", "publish_changes")
def _published(run: TableStatement, procedure: Procedure) -> Iterator[Change]:
    """If the table has not moved on since, the snapshot itself becomes the current one."""
    picked, current = run.row()
    is_audit = procedure.name == "publish_changes"
    version = (
        versions.staged(procedure.argument(1, "wap_id").text_value()) if is_audit else Version(picked)
    )
    yield run.moved(_REPLACE if picked == current else _ADD, procedure.table(), version)


@_PROCEDURES.add("add_files")
def _added(run: TableStatement, procedure: Procedure) -> Iterator[Change]:
    *above, last = parts = procedure.name_in(1, "source_table")
    if len(above) == 1 and above[0].lower() in _BY_NAME:
        (source,) = sources.matched([run.lookup.qualified(last)], Files(above[0].lower()))
    else:
        source = run.lookup.table([naming.DEFAULT_CATALOG, *parts] if len(parts) == 2 else parts)
    yield run.copied(_ADD, source, run.lookup.table(procedure.table())._replace(version=None))


@_PROCEDURES.add("snapshot")
def _snapshot(run: TableStatement, procedure: Procedure) -> Iterator[Change]:
    source, table = (procedure.name_in(*one) for one in enumerate(("source_table", "table")))
    yield commands.cloned(Evaluation(run.call), run.lookup.table(source), run.lookup.table(table))


@_PROCEDURES.add("migrate")
def _migrated(run: TableStatement, procedure: Procedure) -> Iterator[Change]:
    """The table keeps its name and its rows. The original stays beside it, unless it is dropped."""
    *above, last = name = run.lookup.full_name(procedure.name_in(0, "table"))
    typed = procedure.argument(3, "backup_table_name")
    if run.lookup.has_table(backup := [*above, typed.value() if typed else f"{last}_BACKUP_"]):
        table, original = run.lookup.table(name), run.lookup.table(backup)
        if table.location == original.location:
            yield Change(Action.CREATE, original)
        else:
            yield commands.cloned(Evaluation(run.call), table, original)


@_PROCEDURES.add("register_table")
def _registered(run: TableStatement, procedure: Procedure) -> Iterator[Change]:
    """A new name for the files at a location."""
    yield Change(Action.RELOCATE, run.lookup.table(procedure.table()))
