"""A second session on the server, like the job's own except that it prints long lists whole.

Spark cuts each list in a plan's text after 25 items. Raising that limit in the job's session would show
to the job, and could undo its own `set`.
"""

import atexit
import copy
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from spark_lineage import naming
from spark_lineage.capture import worker
from spark_lineage.capture.connect import server, sessions
from spark_lineage.capture.connect.requests import Request
from spark_lineage.capture.connect.strings import words
from spark_lineage.capture.connect.text import CUT
from spark_lineage.capture.remote_lookup import rows

SHOWN_FIELDS = 25
MAX_FIELDS = "spark.sql.debug.maxToStringFields"
_SETTINGS = {MAX_FIELDS: str(2**31 - 1), "spark.sql.defaultCatalog": naming.DEFAULT_CATALOG}

_open: "WeakKeyDictionary[Any, SecondSession]" = WeakKeyDictionary()  # by the job's client
_refusing: "WeakSet[Any]" = WeakSet()


@dataclass
class SecondSession:
    client: Any
    changes: int  # the counts of the job's session when this one was made
    table_writes: int
    is_clone: bool = False
    lacks: set[str] = field(default_factory=set)  # the job's temporary views and functions
    namespace: list[str] | None = None  # the job's current catalog and schema, once they were needed


def whole_text(spark: Any, request: Request, names_tables: bool) -> str:
    """Long lists are cut short in it, unless a second session gives it."""
    is_wide = len(request.names) > SHOWN_FIELDS
    text = "" if is_wide else server.explain(spark.client, request.plan)
    if is_wide or CUT.search(text.partition("== Optimized")[0]):
        text = explain(spark, request.plan, names_tables) or text
    return text or server.explain(spark.client, request.plan)


def explain(spark: Any, plan: Any, names_tables: bool) -> str | None:
    """The plan's whole text, or None if no second session can give it."""
    if spark.client in _refusing:
        return None
    old = _open.get(spark.client)
    try:
        second = _fresh(spark, names_tables)
    except Exception:  # Shared servers allow few settings.
        _refusing.add(spark.client)
        release(spark.client)
        return None
    try:
        if names_tables:
            _follow(spark, second)
        is_lacking = second.lacks and second.lacks.intersection(words(str(plan)))
        return None if is_lacking else server.explain(second.client, plan)
    except Exception:
        if second is not old:  # It has no SQL variables, nor the tables of a catalog in memory.
            return None
        release(spark.client)  # The server may have closed it for being idle.
        return explain(spark, plan, names_tables)


def release(client: Any) -> None:
    if second := _open.pop(client, None):
        _close(second)


def _fresh(spark: Any, names_tables: bool) -> SecondSession:
    from pyspark.sql.connect import proto

    client, session = spark.client, sessions.of(spark.client)
    old = _open.get(client)
    is_current = old and old.changes == session.changes
    if old and is_current and (old.table_writes == session.table_writes or not names_tables):
        return old
    if old:
        worker.submit(lambda: _close(old))
    if not hasattr(client, "release_session"):
        raise NotImplementedError("Spark 3 would keep each session for an hour")
    own = copy.copy(client)  # It shares the job's connection.
    own._session_id, own._server_session_id = str(uuid.uuid4()), None
    second = _open[client] = SecondSession(own, session.changes, session.table_writes)
    settings = {}
    try:
        _clone(client, own._session_id)
        second.is_clone = True
    except Exception:  # before Spark 4.1
        settings = spark.conf.getAll
        views, functions = (
            rows(spark, f"SHOW {what} IN {naming.DEFAULT_CATALOG}.default")
            for what in ("VIEWS", "USER FUNCTIONS")
        )
        second.lacks = {word for _, name, is_temporary in views if is_temporary for word in words(name)}
        second.lacks |= {name.lower() for (name,) in functions}
    for given, silent in ((settings, True), (_SETTINGS, False)):  # Static ones are the same already.
        if pairs := [proto.KeyValue(key=key, value=value) for key, value in given.items()]:
            own.config(
                proto.ConfigRequest.Operation(set=proto.ConfigRequest.Set(pairs=pairs, silent=silent))
            )
    if old and is_current and second.is_clone and (old.namespace or [""])[0] == naming.DEFAULT_CATALOG:
        second.namespace = old.namespace
    return second


def _clone(client: Any, new_id: str) -> None:
    """Not `cloneSession`, which opens another connection and runs the job's session hooks."""
    from pyspark.sql.connect import proto

    request = proto.CloneSessionRequest(session_id=client._session_id, new_session_id=new_id)
    request.user_context.user_id = client._user_id or ""
    client._stub.CloneSession(request, metadata=client._builder.metadata())


def _follow(spark: Any, second: SecondSession) -> None:
    """A clone has the current schema of Spark's own catalog, but not the current catalog."""
    from pyspark.sql.connect.plan import SQL

    if second.namespace is None:
        ((catalog, schema),) = rows(spark, "SHOW CURRENT NAMESPACE")
        namespace = [catalog, *(naming.split(schema) if schema else ())]
        if catalog != naming.DEFAULT_CATALOG or not second.is_clone:
            second.client.execute_command(SQL(f"USE {naming.join(namespace)}").command(second.client))
        second.namespace = namespace


def _close(second: SecondSession) -> None:
    with suppress(Exception):  # The server closes an idle session by itself.
        second.client.set_retry_policies([])
        second.client.release_session()


def release_all() -> None:
    if _open:
        worker.finish(worker.submit(lambda: list(map(release, list(_open)))))


atexit.register(release_all)
if hasattr(os, "register_at_fork"):  # They are the parent's to release.
    os.register_at_fork(after_in_child=_open.clear)
