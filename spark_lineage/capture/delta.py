"""Hooks for Delta's Python API, which runs its commands without showing their plans."""

from collections.abc import Generator
from functools import partial
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import calls, catalogs, commits, frames, jvm, lakehouse, statements
from spark_lineage.capture.calls import Invocation
from spark_lineage.capture.jvm import datasets
from spark_lineage.capture.jvm.frames import JvmFrame, Reading
from spark_lineage.capture.recording import Recording
from spark_lineage.capture.sql_call import SqlCall
from spark_lineage.capture.statements import Changes
from spark_lineage.model import Action, Dataset, Domain, Kind, Version
from spark_lineage.plan import commands, versions
from spark_lineage.plan.commands import Clause
from spark_lineage.plan.effects import Effect
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.values import UserCall
from spark_lineage.run import active_run

_MERGE = (
    "_spark_lineage_merge"  # of a merge builder: its DeltaTable, and its source with that one's frame
)


def _is_remote(table: Any) -> bool:
    return type(table).__module__.startswith("delta.connect.")


def _dataset(table: Any) -> Dataset:
    """The dataset of a DeltaTable."""
    if _is_remote(table):
        parts = ["delta", table._path] if table._path else naming.split(table._tableOrViewName)
        return catalogs.of(table._spark).table(parts)
    return lakehouse.note(datasets.target(jvm.plan_of(table.toDF())), "delta")


def _record(call: UserCall, table: Any, changes: Changes) -> None:
    """If its changes cannot be worked out, the write is a gap."""

    def gap() -> Change:
        return commands.unknown_write(
            _dataset(table), f"Delta does not show the plan of {call.operation}"
        )

    recorded = partial(statements.or_gap, changes, gap)
    Recording(call, calls.current_run(), table._spark, recorded).succeeded()


def _start_merge(call: Invocation) -> Generator[None, None, None]:
    yield
    source = call.named().get("source")
    if not call.error and (active_run() or calls.frame_of(source)):
        call.result.__dict__[_MERGE] = call.owner, source, calls.adopted(source)


def _add_clause(call: Invocation) -> Generator[None, None, None]:
    yield
    if not call.error and _MERGE in call.owner.__dict__:
        call.result.__dict__[_MERGE] = call.owner.__dict__[_MERGE]


@commits.timed
def _execute_merge(call: Invocation) -> Generator[None, None, None]:
    if _MERGE not in call.owner.__dict__:
        return
    table, source, frame = call.owner.__dict__[_MERGE]
    call.operation = "DeltaTable.merge"
    user_call = call.user_call(())
    if _is_remote(table):
        frame.before_running()
        changes = partial(_merged_remotely, call.owner, table, source, user_call)
    else:
        command = jvm.borrowed(call.owner._jbuilder).mergePlan()
        changes = partial(
            statements.analyzed, table._spark, command, JvmFrame(user_call, None, (frame,))
        )
    yield
    if not call.error:
        _record(user_call, table, changes)


def _merged_remotely(builder: Any, table: Any, source: Any, call: UserCall) -> list[Change]:
    from spark_lineage.capture.connect import merges

    return [merges.of_delta_builder(builder, _dataset(table), table.toDF(), source, call)]


@commits.timed
def _modify(call: Invocation) -> Generator[None, None, None]:
    yield
    if not call.error and active_run():
        table, named, user_call = call.owner, call.named(), call.user_call(())
        changes = partial(_modified, table, named.get("condition"), named.get("set") or {}, user_call)
        _record(user_call, table, changes)


def _modified(table: Any, condition: Any, assignments: dict[str, Any], call: UserCall) -> list[Change]:
    """`update` and `delete`: Spark resolves their expressions in a query that is never run."""
    from pyspark.sql.functions import expr, lit

    def column(value: Any) -> Any:
        return expr(value) if isinstance(value, str) else lit(True) if value is None else value

    if _is_remote(table):
        from spark_lineage.capture.connect import merges

        values = {name: column(value) for name, value in assignments.items()}
        action = merges.Action(None if condition is None else column(condition), values)
        return [merges.of_update(_dataset(table), table.toDF(), action, call)]
    query = table.toDF().select(*(column(v).alias("value") for v in (condition, *assignments.values())))
    frame = JvmFrame(call, jvm.plan_of(query))
    reading = Reading(frame)
    root = reading.plans.read(frame.plan)
    test, *formulas = (alias.children[0] for alias in root.expressions)
    clause = Clause(test, list(zip(map(naming.split, assignments), formulas, strict=True)))
    target = lakehouse.note(datasets.target(frame.plan), "delta")
    return [commands.modify(reading.evaluation(), target, root.children[0], [clause], "WHERE")]


@commits.timed
def _restore(call: Invocation) -> Generator[None, None, None]:
    yield
    if call.error or not active_run():
        return
    user_call = call.user_call(())

    def changes() -> list[Change]:
        old, effect = _asked_for(call), Effect(Action.OVERWRITE, Kind.DML)
        return [commands.copied(Evaluation(user_call), effect, old, old._replace(version=None))]

    _record(user_call, call.owner, changes)


def _asked_for(call: Invocation) -> Dataset:
    """The table, with the columns that it has by now, at the version that its method was given."""
    named, spark = call.named(), call.owner._spark
    lookup, parts = catalogs.of(spark), lakehouse.met[_dataset(call.owner).name].parts
    version = Version(str(named["version"])) if "version" in named else None
    if "timestamp" in named:
        version = versions.at_text(named["timestamp"], SqlCall(spark, "").value)
    return lookup.table(parts)._replace(version=lookup.last_change(parts, version))


@commits.timed
def _clone(call: Invocation) -> Generator[None, None, None]:
    yield
    if call.error or not (run := active_run()):
        return
    spark, typed, user_call = call.owner._spark, call.named()["target"], call.user_call(())

    def changes() -> list[Change]:
        target = catalogs.of(spark).table(
            ["delta", typed] if naming.is_path(typed) else naming.split(typed)
        )
        return [commands.cloned(Evaluation(user_call), _asked_for(call), target)]

    Recording(user_call, run, spark, changes).succeeded()


@commits.timed
def _create(call: Invocation) -> Generator[None, None, None]:
    """`create`, `replace` and `createOrReplace` leave an empty table."""
    yield
    if call.error or not (run := active_run()):
        return
    call.operation, asked = "DeltaTable.create", _asked_of(call.owner)

    def changes() -> list[Change]:
        table = _dataset(call.result)
        # IF NOT EXISTS may have done nothing, and a new table may stand over files that are there.
        is_new = asked == "replace" or (asked == "create" and table.domain is Domain.TABLE)
        return [Change(Action.CREATE, table)] if is_new else []

    Recording(call.user_call(()), run, call.owner._spark, changes).succeeded()


def _asked_of(builder: Any) -> str:
    """`create`, `create if not exists` or `replace`. A classic builder tells only by a private field."""
    if _is_remote(builder):
        return {1: "create", 2: "create if not exists"}.get(builder._mode, "replace")
    in_jvm = jvm.borrowed(builder._jbuilder)
    field = in_jvm.getClass().getDeclaredField("builderOption")
    field.setAccessible(True)
    asked = {"CreateTableOptions(false)": "create", "CreateTableOptions(true)": "create if not exists"}
    return asked.get(field.get(in_jvm).toString(), "replace")


def _to_frame(call: Invocation) -> Generator[None, None, None]:
    yield
    if not call.error and active_run():
        calls.attach(call.result, call.user_call(()))


def _describe(call: Invocation) -> Generator[None, None, None]:
    """`history` and `detail` give facts about a table, and none of its rows."""
    yield
    if not call.error and active_run():
        calls.attach(call.result, call.user_call(()), link=frames.in_memory)


def _keep_rows(call: Invocation) -> Generator[None, None, None]:
    """Upkeep. On Connect it runs through `toPandas`, which is then not taken for the job's read."""
    yield


_CLAUSES = ["whenMatchedUpdate", "whenMatchedUpdateAll", "whenMatchedDelete", "whenNotMatchedInsert"]
_CLAUSES += ["whenNotMatchedInsertAll", "whenNotMatchedBySourceUpdate", "whenNotMatchedBySourceDelete"]
HOOKS = [
    ("DeltaTable", "toDF", _to_frame),
    ("DeltaTable", "update", _modify),
    ("DeltaTable", "delete", _modify),
    ("DeltaTable", "merge", _start_merge),
    *(("DeltaTable", name, _clone) for name in ("clone", "cloneAtVersion", "cloneAtTimestamp")),
    *(("DeltaTable", name, _restore) for name in ("restoreToVersion", "restoreToTimestamp")),
    *(("DeltaMergeBuilder", name, _add_clause) for name in (*_CLAUSES, "withSchemaEvolution")),
    ("DeltaMergeBuilder", "execute", _execute_merge),
    ("DeltaTableBuilder", "execute", _create),
    *(("DeltaTable", name, _describe) for name in ("history", "detail")),
    *(("DeltaTable", name, _keep_rows) for name in ("convertToDelta", "isDeltaTable")),
    *(("DeltaOptimizeBuilder", name, _keep_rows) for name in ("executeCompaction", "executeZOrderBy")),
]
