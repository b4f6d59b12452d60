"""Hooks for `spark.sql` and the catalog. A statement is only ever looked at after it has run, once."""

import re
from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import Any

from spark_lineage import naming, sql_text
from spark_lineage.capture import calls, catalogs, jvm, views, worker
from spark_lineage.capture.calls import Invocation
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.jvm import datasets
from spark_lineage.capture.jvm.commands import Command
from spark_lineage.capture.jvm.frames import JvmFrame
from spark_lineage.capture.recording import Recording
from spark_lineage.capture.transformations import dataframes
from spark_lineage.model import Action, Kind
from spark_lineage.plan.events import Change
from spark_lineage.plan.tree import Node
from spark_lineage.plan.values import Relation, unknown
from spark_lineage.run import active_run, process_run

_NAME = rf"((?:\w+|{sql_text.QUOTED_NAME})(?:\s*\.\s*(?:\w+|{sql_text.QUOTED_NAME}))*)"
_UNLESS_THERE = re.compile(rf"(?is)\s*create\s+(?:\w+\s+)?(?:table|view)\s+if\s+not\s+exists\s+{_NAME}")
_CASCADE = re.compile(
    rf"(?is)\s*drop\s+(?:database|schema|namespace)\s+(?:if\s+exists\s+)?{_NAME}\s+cascade"
)
_SCRIPT = re.compile(r"(?i)\s*(\w+\s*:\s*)?begin\b")
_WRITES = re.compile(r"(?i)\s*(insert|merge|update|delete|with|from|create|replace)\b")
_TARGET = re.compile(
    rf"(?i)\b(?:insert\s+(?:into|overwrite)(?:\s+table)?|merge\s+into|update|delete\s+from"
    rf"|(?:create|replace)\s+table(?:\s+if\s+not\s+exists)?)\s+{_NAME}"
)
_IN_SCRIPT = "Spark does not show the plans of a BEGIN ... END script"


def sql(call: Invocation) -> Generator[None, None, None]:
    spark, named = call.owner, call.named()
    text = named.get("sqlQuery")
    if not isinstance(text, str):
        return
    given = [calls.frame_of(df) for df in dataframes(call.kwargs.values())]
    parents = (*views.named_in(_with_parameters(text, named.get("args"))), *filter(None, given))
    run = active_run()
    is_tracked = bool(run or parents)
    bare = sql_text.bare(text) if re.search(r"(?i)exists|cascade|begin", text) else ""
    name = _unless_there(bare, text, named.get("args"))
    if name and catalogs.of(spark).has_table(naming.split(name)):
        return
    doomed = _tables_in(spark, found[1]) if is_tracked and (found := _CASCADE.match(bare)) else []
    user_call, statement = call.user_call((text,)), None
    if catalogs.is_remote(spark) and not doomed and not _SCRIPT.match(bare):
        from spark_lineage.capture.connect.statements import Statement

        statement = Statement(spark, text, named.get("args"), call.kwargs, user_call, parents)
        statement.prepare(lineage=is_tracked)
    yield
    if call.error:
        return
    frame = calls.attach(call.result, user_call, parents)
    if not is_tracked:
        del call.result.__dict__[calls.FRAME]
    # Without a session, DDL still counts once this process has written something that it may concern.
    ddl = is_tracked or process_run().has_written
    changes: Callable[[], list[Change]]
    if _SCRIPT.match(bare) and is_tracked:
        frame.link = lambda frame: Node("Unknown", output=frame.output, note=_IN_SCRIPT)
        note = f"may have been written by a script: {_IN_SCRIPT}"
        changes = partial(gaps, spark, targets_in(text), note)
    elif doomed:
        changes = doomed.copy
    elif statement and statement.is_command:
        changes = partial(statement.changes, is_tracked, ddl)
    elif not catalogs.is_remote(spark) and Command.is_in(frame.plan):
        changes = Command(spark, frame, is_tracked, ddl).changes
    else:
        return
    changes = partial(_or_gap, changes, spark, text) if is_tracked else changes
    Recording(user_call, run or process_run(), spark, changes).succeeded()
    frame.parents = ()


def _with_parameters(text: str, parameters: Any) -> str:
    """`IDENTIFIER(:name)` may name a view."""
    values = parameters.values() if isinstance(parameters, dict) else parameters or ()
    return " ".join([text, *(value for value in values if isinstance(value, str))])


def _unless_there(bare: str, text: str, parameters: Any) -> str | None:
    """The name after IF NOT EXISTS. The plan is the same whether the statement did anything or not."""
    found = _UNLESS_THERE.match(bare)
    if found and found[1].lower() == "identifier":
        found = re.search(r"(?i)exists\s+identifier\s*\(\s*(?::(\w+)|'([^']*)'|\?)", text)
        values = parameters if isinstance(parameters, dict) else {None: (parameters or [None])[0]}
        return found and (found[2] or values.get(found[1]))
    return found and found[1]


def _tables_in(spark: Any, schema: str) -> list[Change]:
    if not spark.catalog.databaseExists(schema):
        return []
    tables = [table for table in spark.catalog.listTables(schema) if not table.isTemporary]
    return [
        Change(Action.DROP, catalogs.by_name(spark, [*naming.split(schema), t.name])) for t in tables
    ]


def gaps(spark: Any, names: Iterable[str], note: str) -> list[Change]:
    """A write to each of these tables, of which we know no more."""
    gap, changes = unknown(note), []
    for name in dict.fromkeys(names):
        if catalogs.of(spark).has_table(naming.split(name)):
            table = catalogs.of(spark).table(naming.split(name))
            columns = [(column.name, gap) for column in table.columns]
            changes.append(Change(Action.APPEND, table, Kind.DML, Relation(rows={gap: None}), columns))
    return changes


def targets_in(text: str) -> list[str]:
    return _TARGET.findall(sql_text.bare(text))


def _or_gap(changes: Callable[[], list[Change]], spark: Any, text: str) -> list[Change]:
    """A connector may run a statement as a command of its own, which we have no rule for."""
    with worker.guarded("work out the lineage of a statement"):
        if (found := changes()) or not _WRITES.match(sql_text.bare(text)):
            return found
    return gaps(spark, targets_in(text), "the plan of this statement could not be read")


def create_table(call: Invocation) -> Generator[None, None, None]:
    """`catalog.createTable` puts a name on files, which makes the two one dataset."""
    yield
    if call.error or not (run := active_run()):
        return
    spark, parts = call.owner._sparkSession, naming.split(call.named()["tableName"])

    def changes() -> list[Change]:
        return [Change(Action.CREATE, catalogs.of(spark).table(parts))]

    user_call = call.user_call(tuple(parts[-1:]))
    Recording(user_call, run, spark, changes).succeeded()
    calls.attach(call.result, call.user_call(()))


def merge(call: Invocation) -> Generator[None, None, None]:
    """`df.mergeInto(...).merge()` shows no plan, so its command is analyzed, which does not run it."""
    df = calls.dataframe_behind(call.owner)
    if not (active_run() or calls.frame_of(df)):
        return
    source = calls.adopted(df)
    spark, table, user_call = df.sparkSession, call.owner.__dict__[calls.TABLE], call.user_call(())
    if catalogs.is_remote(df):
        from spark_lineage.capture.connect import merges

        changes = partial(merges.of_writer, call.owner, df, user_call)
    elif spark.version.startswith("4.0."):
        changes = partial(gaps, spark, [table], "Spark 4.0 does not show the plan of mergeInto")
    else:
        yield from analyzed_command(
            call, spark, jvm.borrowed(call.owner._jwriter).mergeCommand(), (source,)
        )
        return
    yield
    if not call.error:
        Recording(user_call, calls.current_run(), spark, changes).succeeded()


def analyzed_command(
    call: Invocation, spark: Any, command: Any, parents: tuple[Frame, ...]
) -> Generator[None, None, None]:
    frame = JvmFrame(call.user_call(()), None, parents)

    def changes() -> list[Change]:
        with datasets.active(session := jvm.session(spark)):
            frame.plan = session.sessionState().analyzer().execute(command)
        return Command(spark, frame).changes()

    yield
    if not call.error:
        Recording(frame.call, calls.current_run(), spark, changes).succeeded()


def stop(call: Invocation) -> Generator[None, None, None]:
    worker.flush()
    views.clear(catalogs.of(call.owner).session_id() if catalogs.is_remote(call.owner) else None)
    yield
