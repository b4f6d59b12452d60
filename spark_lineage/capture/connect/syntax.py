"""A command's text, taken apart by its keywords. The queries and expressions in it stay text."""

import itertools
import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from spark_lineage import naming
from spark_lineage.model import Action, Domain, Version
from spark_lineage.plan import sql_statements, versions
from spark_lineage.plan.effects import Mode
from spark_lineage.plan.sql_statements import Head
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized

_QUERY_WORDS = ("select", "with", "values", "from", "table")
_TYPE = re.compile(
    r"(tiny|small|big)?int(eger|erval)?|long|short|byte|float|real|double|dec(imal)?|numeric|boolean"
    r"|string|(var)?char|binary|date|time(stamp\w*)?|array|map|struct|variant|comment"
)
_PLAIN_MODIFIERS = {"or", "replace", "global", "temp", "temporary", "external", "lazy"}


class Insertion(NamedTuple):
    table: list[str] | None
    directory: str | None
    mode: Mode
    query: str
    columns: Sequence[str] = ()  # those listed
    is_by_name: bool = False
    fixed: Sequence[str] = ()  # the partition columns that are given a value
    options: Mapping[str, str] = {}
    format: str = ""  # of a directory


class Definition(NamedTuple):
    """CREATE, REPLACE, CACHE ... AS and ALTER VIEW ... AS."""

    name: list[str]
    domain: Domain
    mode: Mode
    query: str = ""
    columns: Sequence[str] = ()  # those listed for a view
    options: Mapping[str, str] = {}
    is_temporary: bool = False
    clone_of: list[str] | None = None
    version: Version | None = None  # of the table that it is a clone of


class Alteration(NamedTuple):
    """DROP, TRUNCATE, RENAME and changes of columns."""

    action: Action
    name: list[str]
    domain: Domain
    columns: Sequence[list[str]] = ()  # each with its struct fields
    new_name: Sequence[str] = ()
    keeps_columns: bool = False  # REPLACE COLUMNS lists those that are not dropped


class Rows(Enum):
    """The rows that a clause of a MERGE works on."""

    MATCHED = auto()
    SOURCE = auto()
    TARGET = auto()


class When(NamedTuple):
    rows: Rows
    condition: str
    assignments: Mapping[str, str] | None  # None takes every column of the source


class Modification(NamedTuple):
    """MERGE, UPDATE and DELETE. `target` and `source` can follow FROM."""

    table: list[str]
    ctes: str
    target: str
    clauses: Sequence[When]
    source: str = ""
    source_alias: str = ""
    on: str = ""


Parsed = Insertion | Definition | Alteration | Modification


def parse(tokens: Tokens) -> list[Parsed]:
    """What a command does. Raises `Unrecognized` for any form that is not understood whole."""
    body = sql_statements.after_ctes(tokens)
    ctes, verb = tokens[: len(tokens) - len(body)], body.word(0)
    if verb in ("insert", "from") and (starts := sql_statements.insert_starts(body)):
        before = f"{ctes} {body[: starts[0]]}".strip()
        return [_insertion(body[a:b], before) for a, b in itertools.pairwise([*starts, len(body)])]
    if verb in ("merge", "update", "delete"):
        return [_modification(body, str(ctes))]
    head = Head.of(body)
    if head.noun not in ("table", "view") or head.modifiers - _PLAIN_MODIFIERS:
        raise Unrecognized
    (name, rest), domain = head.rest.name(), Domain(head.noun.upper())
    if verb in ("create", "replace", "cache") or (verb == "alter" and _query_start(rest) in (0, 1)):
        return [_definition(head, name, domain, rest)]
    if verb == "drop":
        return [Alteration(Action.DROP, name, domain)]
    if verb == "truncate":
        return [] if rest else [Alteration(Action.OVERWRITE, name, domain)]
    if verb == "alter":
        return [_alteration(name, domain, rest)]
    raise Unrecognized


def _insertion(tokens: Tokens, before: str) -> Insertion:
    overwrites = "overwrite" in tokens[:5].partition("into")[0].words
    mode, target = Mode.OVERWRITE if overwrites else Mode.APPEND, sql_statements.from_target(tokens)
    if path := sql_statements.directory(target):
        head, query = _at_query(target)
        format = head.partition("using")[1].word(0) or "hive"
        return Insertion(None, path, mode, f"{before} {query}".strip(), format=format)
    table, rest = target.name()
    rest, query = _at_query(rest)
    found = Insertion(table, None, mode, f"{before} {query}".strip())
    while rest:
        if rest.starts_with("with", "("):
            found, rest = found._replace(options=rest[1:].options()), rest[1:].group()[1]
        elif rest.starts_with("partition", "("):
            listed, rest = rest[1:].group()
            found = found._replace(fixed=_names([one for one in listed.split() if one.find("=")]))
        elif rest.starts_with("("):
            listed, rest = rest.group()
            found = found._replace(columns=_names(listed.split()))
        elif rest.starts_with("by", "name"):
            found, rest = found._replace(is_by_name=True), rest[2:]
        elif rest.starts_with("replace"):
            is_all = rest.words == ["replace", "where", "true"]
            return found._replace(mode=Mode.OVERWRITE_ALL if is_all else Mode.OVERWRITE_SOME)
        elif rest.starts_with("if", "not", "exists") or rest.starts_with("as"):
            rest = rest[3 if rest.word(0) == "if" else 2 :]
        else:
            raise Unrecognized
    return found._replace(mode=Mode.OVERWRITE_SOME) if overwrites and found.fixed else found


def _definition(head: Head, name: list[str], domain: Domain, rest: Tokens) -> Definition:
    replaces = head.verb == "replace" or "replace" in head.modifiers
    mode = Mode.OVERWRITE if head.verb == "alter" else Mode.REPLACE if replaces else Mode.NEW
    name = ["global_temp", *name] if "global" in head.modifiers else name
    found = Definition(name, domain, mode, is_temporary=head.is_temporary)
    cloned = rest.without("shallow").without("deep")
    if cloned.word(0) == "clone":
        original, rest = cloned[1:].name()
        return found._replace(clone_of=original, version=versions.of_clause(rest)[0])
    if _query_start(rest) is None:
        has_rows = any(rest.word(at - 1) not in ("stored", "defined") for at in rest.find_all("as"))
        if has_rows or head.verb == "cache" or (domain is Domain.VIEW and not head.is_temporary):
            raise Unrecognized
        return found
    rest, query = _at_query(rest)
    columns = _names(rest.group()[0].split()) if rest.word(0) == "(" else []
    options = rest.partition("options")[1]
    return found._replace(query=query, columns=columns, options=options.options() if options else {})


def _alteration(name: list[str], domain: Domain, rest: Tokens) -> Alteration:
    if rest.starts_with("rename", "to"):
        return Alteration(Action.RENAME, name, domain, new_name=rest[2:].name()[0])
    if rest.word(1) not in ("column", "columns"):
        raise Unrecognized
    verb, listed = rest.word(0), rest[2:].without("if", "exists")
    if verb == "rename":
        column, after = listed.name()
        return Alteration(Action.RENAME_COLUMN, name, domain, [column], after[1:].name()[0])
    if verb not in ("add", "drop", "replace"):
        raise Unrecognized
    columns = [
        one.name()[0] for one in column_list(listed.group()[0] if listed.word(0) == "(" else listed)
    ]
    action = Action.ADD_COLUMN if verb == "add" else Action.DROP_COLUMN
    return Alteration(action, name, domain, columns, keeps_columns=verb == "replace")


def column_list(listed: Tokens) -> list[Tokens]:
    """A comma inside `STRUCT<...>` or `MAP<...>` does not start a column."""
    found, depth = [], 0
    for item in listed.split():
        found += [item] * (depth <= 0)
        is_type = depth > 0 or item.find("struct", "map", "array") is not None
        depth += (len(item.find_all("<")) - len(item.find_all(">"))) * is_type
    return found


def _modification(tokens: Tokens, ctes: str) -> Modification:
    verb, (table, rest) = tokens.word(0), sql_statements.from_target(tokens).name()
    if verb != "merge":
        rest, condition = rest.partition("where")
        alias, assignments = rest.partition("set")
        clause = When(Rows.TARGET, str(condition), _assigned(assignments) if verb == "update" else {})
        return Modification(table, ctes, _aliased(table, alias), [clause])
    alias, rest = rest.partition("using")
    head, *clauses = rest.split("when")
    source, on = head.partition("on")
    if not (source and on and clauses):
        raise Unrecognized
    # `name`, `(query) alias` and `(VALUES ...) alias(a, b)` end in their alias.
    lists_columns = len(source.find_all("(")) > 1 and source.word(len(source) - 1) == ")"
    last = source[: source.find_all("(")[-1] if lists_columns else len(source)][-1:]
    text, name = (f"{source} _source", "_source") if last.word(0) in ")}" else (str(source), str(last))
    return Modification(table, ctes, _aliased(table, alias), [*map(_when, clauses)], text, name, str(on))


def _aliased(table: list[str], rest: Tokens) -> str:
    alias = rest.partition("with")[0].without("as")
    if len(alias) > 1:
        raise Unrecognized
    return f"{naming.join(table)} {alias}".strip()


def _when(clause: Tokens) -> When:
    test, action = clause.partition("then")
    kind, condition = test.partition("and")
    rows = Rows.MATCHED if kind.words == ["matched"] else Rows.SOURCE
    rows = Rows.TARGET if "source" in kind.words else rows
    if action.words in (["update", "set", "*"], ["insert", "*"]):
        return When(rows, str(condition), None)
    if action.words == ["delete"]:
        return When(rows, str(condition), {})
    if action.starts_with("update", "set"):
        return When(rows, str(condition), _assigned(action[2:]))
    names, rest = action[1:].group()
    pairs = zip(names.split(), rest[1:].group()[0].split(), strict=False)
    return When(rows, str(condition), dict(itertools.starmap(_assignment, pairs)))


def _assigned(listed: Tokens) -> dict[str, str]:
    return dict(_assignment(*item.partition("=")) for item in listed.split())


def _assignment(column: Tokens, value: Tokens) -> tuple[str, str]:
    if not value or any(value.word(at - 1) != "distinct" for at in value.find_all("from")):
        raise Unrecognized
    return naming.join(column.name()[0]), "NULL" if value.words == ["default"] else str(value)


def _names(items: list[Tokens]) -> list[str]:
    return [item.name()[0][0] for item in items]


def _at_query(tokens: Tokens) -> tuple[Tokens, str]:
    """What precedes the query that a command ends in, and that query."""
    if (at := _query_start(tokens)) is None:
        raise Unrecognized
    query = tokens[at:]
    if query.word(0) == "(" and len((after := query.group()[1]).without("as")) == 1:
        query = query[: -len(after)]  # `REPLACE ON t.a = s.a (SELECT ...) AS s`
    return tokens[:at], str(query)


def _query_start(tokens: Tokens) -> int | None:
    for at in tokens.find_all("(", *_QUERY_WORDS):
        word, before = tokens.word(at), tokens.word(at - 1)
        if word == "(":
            if _is_bracketed_query(tokens[at:].group()[0], before):
                return at
        elif word == "with":
            if tokens.word(at + 1) not in ("(", "schema", "serdeproperties", "metrics", "row"):
                return at
        elif not (word == "from" and before == "distinct") and before not in ("like", "column"):
            return at
    return None


def _is_bracketed_query(inside: Tokens, before: str) -> bool:
    """Not `OPTIONS (table 'x')`, `IN (SELECT ...)` or a list of columns that are called `values`."""
    if before in ("options", "tblproperties", "serdeproperties", "with", "by", "partition", "using"):
        return False
    if before in ("in", "exists", "and", "or", "not", "where", "on", "=", "<", ">", "+", "-", "*", "/"):
        return False
    first = next((word for word in inside.words if word != "("), "")
    if first not in _QUERY_WORDS or len(inside.split()[0]) == 1:
        return False
    return before == "as" or first in ("select", "with") or not _TYPE.fullmatch(inside.word(1))
