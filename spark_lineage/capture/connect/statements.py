"""SQL commands on Spark Connect.

A command leaves no plan behind there, and explaining some commands runs them. So we take a statement
apart by its keywords, and have the server explain only the query in it.
"""

import itertools
import re
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import calls, catalogs, statements, views, worker
from spark_lineage.capture.connect import merges, requests
from spark_lineage.capture.connect.tokens import Tokens
from spark_lineage.capture.frames import Frame
from spark_lineage.model import Action, Column, Dataset, Domain, Kind
from spark_lineage.plan import commands
from spark_lineage.plan.events import Change
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.values import UserCall

_COMMANDS = {"insert", "create", "replace", "cache", "alter", "drop", "truncate"}
_COMMANDS |= {"merge", "update", "delete", "execute", "with", "from"}
_PLAIN_EXECUTE = re.compile(r"""(?is)\s*execute\s+immediate\s+(?:'([^'\\]*)'|"([^"\\]*)")\s*""")


@dataclass
class Statement:
    spark: Any
    text: str
    parameters: Any
    named: dict[str, Any]  # the call's keyword arguments, which may fill `{placeholders}`
    call: UserCall
    parents: tuple[Frame, ...]
    # Asked while the statement runs: each query with the words before it, and an INSERT's table.
    _queries: list[tuple[Tokens, Future[Frame], Future[Dataset] | None]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if quoted := _PLAIN_EXECUTE.fullmatch(self.text):
            self.text = quoted[1] or quoted[2]
        self._tokens = Tokens.of(self.text, self.parameters)
        self.is_command = self._tokens.word(0) in _COMMANDS and not requests.is_query(self.text)

    def prepare(self, lineage: bool) -> None:
        """Before the statement runs, as it may replace what it reads."""
        tokens = self._tokens
        if not self.is_command or not (lineage or _is_temporary(tokens)):
            return
        inserts = tokens.find_all("insert") if tokens.word(0) in ("insert", "with", "from") else []
        if inserts or tokens.word(0) in ("create", "replace", "alter", "cache"):
            ctes = tokens[: inserts[0]] if inserts else ""
            for start, end in itertools.pairwise([*(inserts or [0]), len(tokens)]):
                part = tokens[start:end]
                if (at := part.query_start()) is not None:
                    head = part[:at]
                    query = worker.submit(partial(self._query, f"{ctes} {part[at:]}", head))
                    has_table = inserts and "directory" not in head.words()[:4]
                    table = worker.submit(partial(self._table, head)) if has_table else None
                    self._queries.append((head, query, table))
        if tokens.find("replace") is not None or tokens.word(0) == "alter":
            worker.flush()

    def _query(self, text: str, head: Tokens) -> Frame:
        from pyspark.sql.connect.dataframe import DataFrame
        from pyspark.sql.connect.plan import SQL

        named = {key: value for key, value in self.named.items() if key not in ("sqlQuery", "args")}
        if not requests.is_query(text):
            raise requests.Unreadable("not a query")
        if self.parameters or named:
            df = self.spark.sql(text, self.parameters, **named)
        else:  # `spark.sql` would have the server analyze it once more.
            df = DataFrame(SQL(text), self.spark)
        if _is_temporary(head) and (names := _listed_names(head[head.name_after("view", "table")[1] :])):
            df = df.toDF(*names)
        query = Frame(self.call, None)
        query.take_over(calls.attach(df, self.call, self.parents))
        return query

    def _table(self, head: Tokens) -> Dataset:
        return catalogs.of(self.spark).table(head.name_after("into", "overwrite")[0])

    def changes(self, lineage: bool, ddl: bool) -> list[Change]:
        tokens, first = self._tokens, self._tokens.word(0)
        if self._queries:
            return [change for asked in self._queries for change in self._written(*asked)]
        if first == "execute":  # What it runs is a string, or a variable that we cannot see.
            strings = (token.text[1:-1] for token in tokens.tokens if token.kind == "string")
            targets = statements.targets_in(" ".join(strings)) if lineage else []
            return statements.gaps(self.spark, targets, "EXECUTE IMMEDIATE cannot be explained safely")
        if first in ("merge", "update", "delete", "with"):
            return merges.of_statement(self.spark, tokens, self.call) if lineage else []
        if lineage and first in ("create", "replace") and _clones(tokens):
            catalog = catalogs.of(self.spark)
            source, target = (catalog.table(tokens.name_after(word)[0]) for word in ("clone", "table"))
            return [commands.cloned(Evaluation(self.call), source, target)]
        return [change for change in self._definitions(tokens) if ddl]

    def _written(
        self, head: Tokens, asked: Future[Frame], table: Future[Dataset] | None
    ) -> Iterator[Change]:
        catalog, words, query = catalogs.of(self.spark), head.words(), asked.result()
        if _is_temporary(head):
            name = head.name_after("view", "table")[0][-1]
            views.define(self.spark, name, query, "global" in words[:4])
            return
        into, action, kind = query.columns, Action.CREATE, Kind.CTAS
        if table:
            target, kind = table.result(), Kind.DML
            action, into = self._insertion(head, target, query.columns)
            if len(query.columns) > len(set(into).intersection(target.columns)):
                target = self._table(head)  # The statement has added columns to it.
                action, into = self._insertion(head, target, query.columns)
        elif "directory" in words[:4]:
            path = head.string_after("directory") or head.string_after("path")
            target, kind = catalog.files(path)._replace(columns=into), Kind.DML
            action = Action.APPEND if naming.is_partition(path) else Action.OVERWRITE
        else:
            target = catalog.table(head.name_after("view", "table")[0])
            if target.domain is Domain.VIEW:
                into, kind = target.columns, Kind.CREATE_VIEW
                action = Action.OVERWRITE if words[0] == "alter" else Action.CREATE
        change = commands.write(action, kind, target, query.resolve(), query.output, query.columns, into)
        yield commands.with_constants(change)

    def _insertion(
        self, head: Tokens, target: Dataset, given: tuple[Column, ...]
    ) -> tuple[Action, tuple[Column, ...]]:
        """What an INSERT does, and to which columns."""
        parts, at = head.name_after("into", "overwrite")
        rest, by_name = head[at:], {column.name.lower(): column for column in target.columns}
        partitions = rest.group_after("partition")
        fixed = [item.name(0)[0][0].lower() for item in partitions if item.find("=") is not None]
        names = [c.name for c in given] if rest.find("name") is not None else _listed_names(rest)
        names = names or [name for name in by_name if name not in fixed]
        whole = head.word(1) == "overwrite" and not fixed
        if whole and self.spark.conf.get(catalogs.OVERWRITE_MODE).lower() == "dynamic":
            whole = not catalogs.of(self.spark).is_partitioned(parts)
        into = tuple(by_name.get(name.lower(), Column(name)) for name in names)
        return Action.OVERWRITE if whole else Action.APPEND, into

    def _definitions(self, tokens: Tokens) -> Iterator[Change]:
        first, catalog = tokens.word(0), catalogs.of(self.spark)
        noun = next((word for word in tokens.words()[1:5] if word in ("table", "view")), None)
        if noun is None or first == "cache":
            return
        parts, at = tokens.name_after(noun)
        domain, rest = Domain(noun.upper()), tokens[at:]
        is_global = parts[0].lower() == "global_temp" or tokens.find("global") is not None
        is_temporary = (len(parts) == 1 or is_global) and views.find(self.spark, parts[-1], is_global)
        if _is_temporary(tokens) or (is_temporary and first == "drop"):
            views.define(self.spark, parts[-1], None, is_global)
        elif is_temporary and first == "alter":
            views.rename(parts[-1], rest.name_after("to")[0][-1])
        elif first == "drop":
            yield Change(Action.DROP, catalogs.by_name(self.spark, parts, domain))
        elif first in ("create", "replace"):
            yield Change(Action.CREATE, catalog.table(parts))
        elif first == "truncate" and not rest:
            yield Change(Action.OVERWRITE, catalog.table(parts))
        elif rest.words()[:2] == ["rename", "to"]:
            old, typed = catalog.full_name(parts), rest.name(2)[0]
            was, now = (
                catalogs.by_name(self.spark, old, domain),
                catalog.table([*old[: -len(typed)], *typed]),
            )
            yield Change(Action.RENAME, was._replace(location=now.location), value=now.name)
        elif rest.words()[:2] == ["rename", "column"]:
            path, new_name = tuple(rest.name(2)[0]), rest.name_after("to")[0][-1]
            yield Change(Action.RENAME_COLUMN, catalog.table(parts), path=path, value=new_name)
        elif re.fullmatch(r"(add|drop) columns?", " ".join(rest.words()[:2])):
            listed, table = rest[2 + 2 * (rest.word(2) == "if") :], catalog.table(parts)
            for item in listed.inner().split() if listed.word(0) == "(" else listed.split():
                yield Change(Action(f"{rest.word(0)}_column"), table, path=tuple(item.name(0)[0]))


def _clones(tokens: Tokens) -> bool:
    return any(tokens.word(at - 1) in ("shallow", "deep") for at in tokens.find_all("clone"))


def _is_temporary(head: Tokens) -> bool:
    first, *others = head.words()[:5]
    return first == "cache" or (first == "create" and bool({"temp", "temporary"} & set(others)))


def _listed_names(tokens: Tokens) -> list[str]:
    """The column list of a head, which is no PARTITION (...) and no other clause's."""
    for at in tokens.find_all("("):
        if at == 0 or tokens.word(at - 1) == ")":
            return [item.name(0)[0][0] for item in tokens[at:].inner().split()]
    return []
