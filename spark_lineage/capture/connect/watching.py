"""Wrappers on the Connect client. They note what the job tells the server, and learns from it."""

import functools
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

from spark_lineage import sql_text
from spark_lineage.capture import calls, remote_lookup, unwritten, worker
from spark_lineage.capture.connect import second_sessions, sessions
from spark_lineage.capture.connect.requests import Unreadable
from spark_lineage.capture.patching import patch
from spark_lineage.plan.sql_statements import is_query
from spark_lineage.run import active_run

_DEFINES = re.compile(
    r"(?is)\s*(?:create|alter|cache|drop)\s\s*(?:(?:or|replace|global|temp\w*|lazy)\s+)*"
    r"(?:view|function|(?<=cache )table|(?<=lazy )table)\s+"
    r"(?:if\s+(?:not\s+)?exists\s+)?(?:[\w`]+\.)*`?(\w+)"
)
_SELECTS = re.compile(r"(?i)\s*select\b")
_REGISTERS = ("register_udf", "register_java", "register_udtf", "register_data_source")


def patch_client(module: ModuleType) -> None:
    second_sessions.release_all()  # While we were uninstalled, their sessions may have changed.
    client = module.SparkConnectClient
    patch(client, "config", functools.partial(_watched, note=_note_setting))
    noting = functools.partial(_watched, note=_note_command)
    patch(client, "execute_command", noting, _sparing_queries, _defining_pipelines)
    if hasattr(client, "execute_command_as_iterator"):
        patch(client, "execute_command_as_iterator", _running_pipelines)
    for name in filter(functools.partial(hasattr, client), _REGISTERS):
        patch(client, name, functools.partial(_watched, note=_note_function))
    for name in filter(functools.partial(hasattr, client), ("release_session", "close")):
        patch(client, name, _releasing)


def patch_catalog(module: ModuleType) -> None:
    patch(module.Catalog, "_execute_and_fetch", functools.partial(_watched, note=_note_catalog))


def patch_dataframe(module: ModuleType) -> None:
    patch(
        module.DataFrame, "_schema" if hasattr(module.DataFrame, "_schema") else "schema", _noting_schema
    )
    for name in filter(functools.partial(hasattr, module.DataFrame), ("scalar", "exists")):
        patch(module.DataFrame, name, _holding_frame)
    calls.remote_frame = _remote_frame


PATCHES = {"client.core": patch_client, "catalog": patch_catalog, "dataframe": patch_dataframe}


def _remote_frame(df: Any, call: Any, parents: Any, run: Any, link: Any) -> Any:
    from spark_lineage.capture.connect.frames import RemoteFrame  # An idle job does not load it.

    shown = vars(df).get("_cached_schema")
    return RemoteFrame(call, df._plan, parents, run, link, spark=df.sparkSession, shown=shown)


def _safe_schema(df: Any) -> Any:
    from spark_lineage.capture.connect.frames import Part

    spark = df.sparkSession
    copy = Part(calls.user_call("schema"), None, spark=spark, sent=df._plan.plan(spark.client)).copy()
    if copy.open():
        raise Unreadable(copy.note())
    return copy.struct()


def _watched(function: Callable[..., Any], note: Callable[..., None]) -> Callable[..., Any]:
    """A request that fails may still have changed something, so it is noted too."""

    @functools.wraps(function)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return function(self, *args, **kwargs)
        finally:
            if not worker.is_current():
                with worker.guarded("follow the job's session"):
                    note(self, *args, **kwargs)

    return wrapper


def _note_setting(client: Any, operation: Any) -> None:
    if operation.WhichOneof("op_type") in ("set", "unset"):
        _changed(client, str(operation))


def _note_command(client: Any, command: Any, *_: Any, **__: Any) -> None:
    kind, session = command.WhichOneof("command_type"), sessions.of(client)
    if kind in ("write_operation", "write_operation_v2", "merge_into_table_command"):
        session.table_writes += not command.write_operation.HasField("path")
    elif not _SELECTS.match(text := _sql_of(command)):
        _changed(client, text)
        if kind == "create_dataframe_view":
            session.definitions.pop(command.create_dataframe_view.name.lower(), None)
        elif re.search(r"(?i)\b(as|return|drop|using)\b", text) and (
            defined := _DEFINES.match(sql_text.bare(text[:500]))
        ):
            session.definitions[defined[1].lower()] = text


def _note_function(client: Any, *args: Any, **kwargs: Any) -> None:
    _changed(client)
    given = dict(zip(("function", "return_type", "name"), args, strict=False)) | kwargs
    if isinstance(given.get("function"), type) and given.get("name"):  # A UDTF is a class.
        plain, name = sessions.of(client).plain_functions, given["name"].lower()
        plain.discard(name) if given.get("return_type") is None else plain.add(name)


def _note_catalog(catalog: Any, plan: Any) -> None:
    if not re.match(r"Current|List|Get|Is|\w+Exists", type(plan).__name__):
        _changed(catalog._sparkSession.client)


def _changed(client: Any, text: str = "") -> None:
    session = sessions.of(client)
    session.changes += 1
    session.function_plans.clear()
    if not text or re.search(r"(?i)\b(function|immediate)\b", text):
        session.temporary_functions = None
    if re.search(r"(?i)planCache|^\s*reset\b", text):
        session.keeps_reads = None
    if re.search(r"(?i)fs\.defaultFS|^\s*reset\b", text):
        remote_lookup.default_file_systems.pop(client, None)


def _sql_of(command: Any) -> str:
    sent = getattr(command.sql_command, "input", None)
    return str(
        command.sql_command.sql
        or (sent and (sent.sql.query or sent.with_relations.root.sql.query))
        or ""
    )


def _sparing_queries(execute: Callable[..., Any]) -> Callable[..., Any]:
    """`spark.sql` has the server analyze a query just to check it. Ours are analyzed with stand-ins."""

    @functools.wraps(execute)
    def wrapper(self: Any, command: Any, *args: Any, **kwargs: Any) -> Any:
        if worker.is_current() and is_query(_sql_of(command)):
            return (None, {}) if command.sql_command.sql else (None, {}, None)  # Spark 3's, and 4's
        return execute(self, command, *args, **kwargs)

    return wrapper


def _is_pipeline(command: Any) -> bool:
    return command.WhichOneof("command_type") == "pipeline_command" and active_run() is not None


def _defining_pipelines(execute: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(execute)
    def wrapper(self: Any, command: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_pipeline(command):
            with worker.guarded("follow a pipeline"):
                from spark_lineage.capture.connect import pipelines

                pipelines.note_definition(self, command.pipeline_command)
        return execute(self, command, *args, **kwargs)

    return wrapper


def _running_pipelines(execute: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(execute)
    def wrapper(self: Any, command: Any, *args: Any, **kwargs: Any) -> Any:
        answers = execute(self, command, *args, **kwargs)
        if _is_pipeline(command) and (sent := command.pipeline_command).HasField("start_run"):
            from spark_lineage.capture.connect import pipelines

            return answers if sent.start_run.dry else pipelines.following(self, sent.start_run, answers)
        return answers

    return wrapper


def _noting_schema(ask: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(ask)
    def wrapper(df: Any) -> Any:
        if worker.is_current():
            return _safe_schema(df)
        schema = ask(df)
        if frame := calls.frame_of(df):
            vars(frame)["shown"] = schema
            unwritten.analyzed(frame, df.sparkSession, df)
        return schema

    return wrapper


def _holding_frame(subquery: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A subquery keeps its frame, with its label and steps, after the job drops the DataFrame."""

    @functools.wraps(subquery)
    def wrapper(df: Any) -> Any:
        column = subquery(df)
        if frame := calls.frame_of(df):
            vars(column._expr)[calls.FRAME] = calls.Held([frame])
        return column

    return wrapper


def _releasing(close: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(close)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        second_sessions.release(self)
        return close(self, *args, **kwargs)

    return wrapper
