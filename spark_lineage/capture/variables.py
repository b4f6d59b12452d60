"""SQL variables. What one is set to is analyzed as a query, which is never run."""

import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from spark_lineage.capture import calls, catalogs, driver, hops, worker
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.recording import Recording
from spark_lineage.plan.events import Change
from spark_lineage.plan.sql_statements import executed_text, is_query, verb_of
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized
from spark_lineage.plan.values import Relation, UserCall, unknown
from spark_lineage.run import active_run


def following(sql: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `spark.sql`, outside its hook: the queries are tracked like the job's own."""

    @functools.wraps(sql)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        text = args[0] if args else kwargs.get("sqlQuery")
        run = active_run() if calls.is_awake() and isinstance(text, str) else None
        if not run or verb_of(str(text)) not in ("declare", "set", "execute"):
            return sql(self, *args, **kwargs)
        others = {key: value for key, value in kwargs.items() if key != "sqlQuery"}
        queries: dict[tuple[str, ...], Frame | None] = {}
        with worker.guarded("follow a SQL variable"), suppress(Unrecognized):
            for names, query in assignments(Tokens.of(str(text))):
                queries[names] = None
                with suppress(Exception):  # The statement itself is about to say what is wrong.
                    queries[names] = (
                        calls.adopted(sql(self, query, *args[1:], **others)).pinned() if query else None
                    )
        result = sql(self, *args, **kwargs)
        with worker.guarded("follow a SQL variable"):
            for names, frame in queries.items():
                call = calls.user_call("SET VAR")
                # A Connect server analyzes a frame anew for each action, and so sees the latest value.
                since = -1 if catalogs.is_remote(self) else call.serial
                changes = functools.partial(_assigned, driver.of(run), names, frame, call, since)
                Recording(call, run, self, changes).succeeded(wait=False)
        return result

    return wrapper


def assignments(tokens: Tokens) -> Iterator[tuple[tuple[str, ...], str]]:
    """The variables that a statement sets, with a query for their values, or "" if none can be made."""
    if tokens.starts_with("execute"):
        if into := tokens.partition("into")[1].partition("using")[0]:
            query = ""
            with suppress(Unrecognized):
                text, has_parameters = executed_text(tokens)
                query = text if is_query(text) and not has_parameters else ""
            yield _names(into), query
    elif tokens.starts_with("declare"):
        rest = tokens[1:].without("or", "replace").without("variable").without("var")
        at = rest.find("default", "=")
        for name in _names(rest[:at]):
            yield (name,), f"SELECT {'NULL' if at is None else rest[at + 1 :]}"
    elif tokens.word(1) in ("var", "variable") and tokens.word(2) not in ("=", "."):
        for names, value in (item.partition("=") for item in tokens[2:].split()):
            if names.word(0) == "(":
                yield _names(names.group()[0]), str(value)
            else:
                yield _names(names), "" if value.words == ["default"] else f"SELECT {value}"


def _names(listed: Tokens) -> tuple[str, ...]:
    """A type may follow the last, and have commas of its own."""
    names = []
    for item in listed.split():
        parts, rest = item.name()
        names.append(parts[-1])
        if rest:
            break
    return tuple(names)


def _assigned(
    kept: driver.RunDriver, names: tuple[str, ...], query: Frame | None, call: UserCall, since: int
) -> list[Change]:
    if query is None:
        for name in names:
            kept.assign(name, since, unknown("a SQL variable whose query could not be read"), Relation())
        return []
    (change,) = hops.taken(query, call)
    for name, (_, value) in zip(names, change.columns, strict=False):
        kept.assign(name, since, value.named(name), change.relation)
    columns = zip(names, change.target.columns, strict=False)
    change.target = change.target._replace(
        columns=tuple(column._replace(name=name) for name, column in columns)
    )
    change.columns = [(name, value) for name, (_, value) in zip(names, change.columns, strict=False)]
    return [change] if change.relation.reads else []
