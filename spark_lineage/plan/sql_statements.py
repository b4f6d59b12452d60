"""What a statement's text alone tells: whether it may write, and to which table.

Only the statements listed here are known to add no data. Any other may, whoever's SQL it is.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from spark_lineage import naming, sql_text
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized

_QUERIES = {"select", "values", "table", "("}
_CHANGES_ROWS = ("insert", "update", "delete", "merge")
WRITE_NOTHING = {
    *("show", "desc", "describe", "use", "set", "reset", "declare", "uncache", "clear", "analyze"),
    *("add", "list", "comment", "grant", "revoke", "deny", "start", "transaction", "commit"),
    *("msck", "repair", "optimize", "vacuum", "reorg", "generate", "convert", "fsck"),  # same rows
    *("end", "until", "leave", "iterate", "signal", "resignal", "get", "open", "fetch", "close", ""),
}
_MODIFIERS = {"or", "replace", "refresh", "global", "temp", "temporary", "external", "lazy"}
_MODIFIERS |= {"materialized", "streaming", "live", "private"}
SCHEMAS = ("database", "schema", "namespace")
_HOLD_NO_ROWS = {
    *SCHEMAS,
    "catalog",
    "function",
    "procedure",
    "variable",
    "index",
    "bloomfilter",
    "role",
}
_ALTERS_NO_ROWS = re.compile(
    r"(un)?set (tblproperties|serde|serdeproperties|identifier|tags|owner)\b"
    r"|(alter|change|write|owner) "
    r"|(add|drop) (constraint|check|primary|foreign|unique|feature|identifier)\b|(cluster|recover) "
    r"|(add|drop|replace) (if (not )?exists )?partition\b(?!.* location ['a-z:])"
    r"|default collation|with schema"
    r"|((create|or|replace|drop) )+(tag|branch (if (not )?exists )?(?!(if |`?main\b)))"
    r"|partition \(.*\) (rename|change|set serde)"
)
_UPKEEP_PROCEDURES = re.compile(  # Iceberg's
    r"(rewrite|compute)_\w+|remove_orphan_files|expire_snapshots|ancestors_of|create_changelog_view"
)


class Head(NamedTuple):
    """`CREATE OR REPLACE TEMP VIEW IF NOT EXISTS`, and the rest from its name on."""

    verb: str
    modifiers: frozenset[str]
    noun: str
    is_conditional: bool  # IF EXISTS or IF NOT EXISTS
    rest: Tokens

    @classmethod
    def of(cls, tokens: Tokens) -> "Head":
        at = 1
        while tokens.word(at) in _MODIFIERS:
            at += 1
        named = tokens[at + 1 :]
        rest = named.without("if", "not", "exists").without("if", "exists")
        modifiers = frozenset(tokens[1:at].words)
        return cls(tokens.word(0), modifiers, tokens.word(at), len(rest) < len(named), rest)

    @property
    def is_temporary(self) -> bool:
        return self.verb == "cache" or not self.modifiers.isdisjoint({"temp", "temporary"})


class Procedure(NamedTuple):
    """A CALL of one of a catalog's `system` procedures. Any other may write anywhere."""

    catalog: list[str]  # empty for the current one
    name: str
    arguments: list[Tokens]

    @classmethod
    def of(cls, tokens: Tokens) -> "Procedure":
        (*above, name), rest = tokens[1:].name()
        if [part.lower() for part in above[-1:]] != ["system"]:
            raise Unrecognized
        return cls(above[:-1], name.lower(), rest.group()[0].split())

    def argument(self, position: int, name: str) -> Tokens:
        """Empty if it is not given."""
        for at, one in enumerate(self.arguments):
            is_named = one[1:].starts_with("=", ">")
            if one.word(0).strip("`") == name if is_named else at == position:
                return one[3:] if is_named else one
        return self.arguments[0][:0]

    def name_in(self, position: int, name: str) -> list[str]:
        try:
            return naming.split(self.argument(position, name).value())
        except ValueError:
            raise Unrecognized from None

    def table(self, position: int = 0) -> list[str]:
        """The table that it works on, which is one of its own catalog."""
        table = self.name_in(position, "table")
        return table if table[:1] == self.catalog else [*self.catalog, *table]


class PossibleWrite(NamedTuple):
    verb: str
    name: list[str] | None = None  # of a table, or a path alone. None if the text does not tell.
    is_temporary_view: bool = False


def verb_of(text: str) -> str:
    """The first word, in lower case. The label of a script does not count."""
    words = (token.text.lower() for token in sql_text.tokens(text) if token.kind != "comment")
    first, *others = [*itertools.islice(words, 3)] or [""]
    return "begin" if others == [":", "begin"] else first


def is_query(text: str) -> bool:
    """Whether a statement only reads, so that Spark can analyze it without changing anything.

    >>> is_query("WITH old AS (SELECT 1) DELETE FROM t"), is_query("FROM t SELECT update")
    (False, True)
    """
    first = verb_of(text)
    if first not in ("with", "from"):
        return first in _QUERIES
    body = after_ctes(Tokens.of(text))
    return body.word(0) in _QUERIES or (body.word(0) == "from" and not insert_starts(body))


def after_ctes(tokens: Tokens) -> Tokens:
    if tokens.word(0) != "with":
        return tokens
    ends = tokens.find_all(")")
    for at in ends:
        if tokens.word(at + 1) not in (",", "as", "(", "max"):
            break
    else:
        return tokens
    # In `WITH a AS (...) (SELECT ...) ORDER BY 1`, the last bracket is the query itself.
    opening = max((start for start in tokens.find_all("(") if start < at), default=0)
    follows_a_cte = opening - 1 in ends and tokens.word(at + 1) not in (*_CHANGES_ROWS, "from")
    return tokens[opening if follows_a_cte else at + 1 :]


def insert_starts(tokens: Tokens) -> list[int]:
    return [
        at for at in tokens.find_all("insert") if tokens.word(at + 1) in ("into", "overwrite", "with")
    ]


def from_target(tokens: Tokens) -> Tokens:
    """An INSERT, MERGE, UPDATE or DELETE, from the name of its target on."""
    rest = tokens[1:].without("with", "schema", "evolution")
    if tokens.word(0) == "update":
        return rest
    if rest.word(0) not in ("into", "overwrite", "from"):
        raise Unrecognized
    return rest[1:].without("table")


def directory(target: Tokens) -> str | None:
    """The path of an INSERT OVERWRITE DIRECTORY, given what follows OVERWRITE."""
    rest = target.without("local")
    if rest.word(0) != "directory":
        return None
    if rest.word(1)[:1] in ("'", '"', ":"):
        return rest[1 : 3 if rest.word(1) == ":" else 2].value()
    if rest.word(1) != "using":
        return None  # a table of that name
    if path := rest.partition("options")[1].options().get("path"):
        return path
    raise Unrecognized


def executed_text(tokens: Tokens) -> tuple[str, bool]:
    """The statement that an EXECUTE IMMEDIATE runs, and whether it is given parameters."""
    expression, parameters = tokens[2:].partition("using")
    return expression.partition("into")[0].value(), bool(parameters)


def possible_writes(tokens: Tokens) -> list[PossibleWrite]:
    """All that a statement or script may write. It is empty only if that is known to be nothing.

    >>> possible_writes(Tokens.of("COPY INTO shop.orders FROM '/in'"))
    [PossibleWrite(verb='copy', name=['shop', 'orders'], is_temporary_view=False)]
    """
    found: list[PossibleWrite] = []
    is_script = verb_of(str(tokens)) == "begin"
    for statement in _script_statements(tokens.unaided()) if is_script else [tokens]:
        body = after_ctes(statement)
        try:
            found += list(_writes(body))
        except Unrecognized:
            found.append(PossibleWrite(body.word(0)))
    return found


def _script_statements(script: Tokens) -> Iterator[Tokens]:
    """Each without the BEGIN, IF ... THEN or WHILE ... DO that leads up to it."""
    ends = [at for at, word in enumerate(script.words) if word == ";"]
    for start, end in zip([-1, *ends], [*ends, len(script)], strict=True):
        rest, length = script[start + 1 : end], -1
        while length != len(rest):
            first, length = rest.word(0), len(rest)
            if rest.word(1) == ":":
                rest = rest[2:]
            elif first in ("begin", "not", "atomic", "else", "loop", "repeat"):
                rest = rest[1:]
            elif first in ("if", "elseif", "case", "when", "while", "for"):
                rest = rest[1:].partition("do" if first in ("while", "for") else "then")[1]
            elif first == "declare" and rest.word(2) == "handler":
                actions = ("begin", "set", "call", "execute", "create", "drop", "with", *_CHANGES_ROWS)
                rest = rest[rest.find(*actions) or 1 :]
        yield rest


def _writes(tokens: Tokens) -> Iterator[PossibleWrite]:
    verb = tokens.word(0)
    if verb in WRITE_NOTHING or verb in _QUERIES:
        return
    if verb in ("insert", "from"):
        for start in insert_starts(tokens) or [0] * (verb == "insert"):
            path = directory(target := from_target(tokens[start:]))
            yield PossibleWrite("insert", ["", path] if path else target.name()[0])
    elif verb in _CHANGES_ROWS:
        yield PossibleWrite(verb, from_target(tokens).name()[0])
    elif verb in ("create", "replace", "alter", "drop", "cache", "refresh"):
        yield from _definition_writes(Head.of(tokens))
    elif verb == "explain":  # Spark runs an EXECUTE IMMEDIATE that it is asked to explain.
        yield from _writes(tokens[tokens.find("execute") or len(tokens) :])
    elif verb == "execute":
        text, has_parameters = executed_text(tokens)
        inner = Tokens.of(text, tokens.ask)
        yield from possible_writes(inner.unaided() if has_parameters else inner)
    elif verb == "call":
        yield from _procedure_writes(Procedure.of(tokens))
    else:
        named = tokens.partition("into")[1] or tokens.partition("table")[1] or tokens[1:]
        yield PossibleWrite(verb, named.without("table").name()[0])


def _definition_writes(head: Head) -> Iterator[PossibleWrite]:
    if head.verb == "refresh" and head.modifiers.isdisjoint({"materialized", "streaming"}):
        return
    if head.noun in _HOLD_NO_ROWS and not (head.verb == "drop" and "cascade" in head.rest.words):
        return
    if head.noun not in ("table", "view"):
        raise Unrecognized
    name, rest = head.rest.name()
    if head.verb == "cache" and not (rest[1:].group()[1] if rest.word(0) == "options" else rest):
        return
    if head.verb == "alter" and _ALTERS_NO_ROWS.match(" ".join(rest.words).replace('"', "'")):
        return
    yield PossibleWrite(head.verb, name, head.is_temporary)
    if head.verb == "alter" and rest.starts_with("rename", "to"):
        typed = rest[2:].name()[0]
        yield PossibleWrite(head.verb, [*name[: -len(typed)], *typed])


def _procedure_writes(procedure: Procedure) -> Iterator[PossibleWrite]:
    if not _UPKEEP_PROCEDURES.fullmatch(procedure.name):
        yield PossibleWrite("call", procedure.table(procedure.name == "snapshot"))
