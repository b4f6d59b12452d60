"""Hooks for Delta's Python API, which runs its commands without showing their plans."""

from collections.abc import Generator
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import calls, jvm, statements
from spark_lineage.capture.calls import Invocation
from spark_lineage.capture.jvm import datasets
from spark_lineage.capture.jvm.frames import JvmFrame, Reading
from spark_lineage.capture.recording import Recording
from spark_lineage.plan import commands
from spark_lineage.plan.commands import Clause
from spark_lineage.plan.events import Change
from spark_lineage.run import active_run


def _start_merge(call: Invocation) -> Generator[None, None, None]:
    yield
    source = call.named().get("source")
    if not call.error and (active_run() or calls.frame_of(source)):
        call.result.__dict__[calls.FRAME] = calls.adopted(source)


def _add_clause(call: Invocation) -> Generator[None, None, None]:
    yield
    if not call.error and calls.FRAME in call.owner.__dict__:
        call.result.__dict__[calls.FRAME] = call.owner.__dict__[calls.FRAME]


def _execute(call: Invocation) -> Generator[None, None, None]:
    if source := call.owner.__dict__.get(calls.FRAME):
        call.operation = "DeltaTable.merge"
        command = jvm.borrowed(call.owner._jbuilder).mergePlan()
        yield from statements.analyzed_command(call, call.owner._spark, command, (source,))


def _modify(call: Invocation) -> Generator[None, None, None]:
    """`update` and `delete`: Spark resolves their expressions in a query that is never run."""
    yield
    if call.error or not (run := active_run()):
        return
    from pyspark.sql.functions import expr, lit

    def column(value: Any) -> Any:
        return expr(value) if isinstance(value, str) else lit(True) if value is None else value

    named, table = call.named(), call.owner.toDF()
    assignments = named.get("set") or {}
    query = table.select(
        *(column(v).alias("value") for v in (named.get("condition"), *assignments.values()))
    )
    frame = JvmFrame(call.user_call(()), jvm.plan_of(query))

    def changes() -> list[Change]:
        reading = Reading(frame)
        root = reading.plans.read(frame.plan)
        condition, *values = (alias.children[0] for alias in root.expressions)
        paths = map(naming.split, assignments)
        clause = Clause(condition, list(zip(paths, values, strict=True)))
        target = datasets.target(frame.plan)
        return [commands.modify(reading.evaluation(), target, root.children[0], [clause], "WHERE")]

    Recording(frame.call, run, call.owner._spark, changes).succeeded()


def _to_frame(call: Invocation) -> Generator[None, None, None]:
    yield
    if not call.error and active_run():
        calls.attach(call.result, call.user_call(()))


_CLAUSES = ["whenMatchedUpdate", "whenMatchedUpdateAll", "whenMatchedDelete", "whenNotMatchedInsert"]
_CLAUSES += ["whenNotMatchedInsertAll", "whenNotMatchedBySourceUpdate", "whenNotMatchedBySourceDelete"]
HOOKS = [
    ("DeltaTable", "toDF", _to_frame),
    ("DeltaTable", "update", _modify),
    ("DeltaTable", "delete", _modify),
    ("DeltaTable", "merge", _start_merge),
    *(("DeltaMergeBuilder", name, _add_clause) for name in (*_CLAUSES, "withSchemaEvolution")),
    ("DeltaMergeBuilder", "execute", _execute),
]
