"""The ways in which a job asks for a version or a branch of a Delta or Iceberg table."""

import re
from collections.abc import Callable, Mapping

from spark_lineage.model import Version
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized

UNKNOWN = Version("unknown")
"""No write has made this version, so a read of it leads to none."""

CHILD = re.compile(r"(?s)changes$|(branch|tag|snapshot_id|at_timestamp)_(.+)")
"""Iceberg addresses a table's changes and versions as its children."""
CLAUSES = {"version": False, "system_version": False, "timestamp": True, "system_time": True}
"""The words before AS OF, and whether each takes a time."""

Ask = Callable[[str], str]
"""The value of a constant SQL expression, in the job's session."""

ICEBERG_OPTIONS = {
    "snapshot-id": "snapshot_id",
    "as-of-timestamp": "at_timestamp",
    "branch": "branch",
    "tag": "tag",
}
_IN_INTERVAL = r"""[\d'"].*|to|(year|month|week|day|hour|minute|(milli|micro)?second)s?"""
_AT = re.compile(r"(?s)(.*)@(?:[vV](\d+)|(\d{17}))/?")


def branch(name: str) -> Version | None:
    return Version(branch=name) if name not in ("", "main") else None


def staged(audit_id: str) -> Version:
    """Where a write waits for its audit."""
    return Version(branch=f"wap.id={audit_id}")


def named(typed: str) -> Version | None:
    """What follows VERSION AS OF: a number, or the name of a branch or tag."""
    return Version(str(int(typed))) if re.fullmatch(r"\s*\d+\s*", typed) else branch(typed)


def at(expression: str, ask: Ask) -> Version:
    """Only Spark can read a time, as the session decides on its zone."""
    try:
        return Version(time=int(ask(f"string(unix_micros(timestamp({expression})))")) / 1e6)
    except Unrecognized:
        return UNKNOWN


def at_text(time: str, ask: Ask) -> Version:
    return at(f"'{time}'", ask) if re.fullmatch(r"[\w :./+-]+", time) else UNKNOWN


def of_child(name: str) -> Version | None:
    """
    >>> of_child("at_timestamp_1500"), of_child("branch_main")
    (Version(id='', time=1.5, branch=''), None)
    """
    kind, value = found.groups() if (found := CHILD.match(name)) else (None, "")
    if kind in ("branch", "tag", None):
        return branch(value or "")
    if not value.isdigit():
        return UNKNOWN
    return Version(value) if kind == "snapshot_id" else Version(time=int(value) / 1000)


def of_options(options: Mapping[str, str], ask: Ask) -> Version | None:
    """A reader's options, with lower-case keys."""
    if "versionasof" in options:
        return named(options["versionasof"])
    if "timestampasof" in options:
        return at_text(options["timestampasof"], ask)
    return next(
        (of_child(f"{kind}_{options[key]}") for key, kind in ICEBERG_OPTIONS.items() if key in options),
        None,
    )


def without_version(path: str) -> str:
    return of_path(path, lambda expression: "0")[0]


def of_path(path: str, ask: Ask) -> tuple[str, Version | None]:
    """A path without Delta's `@v3` or `@20270101000000000` or Iceberg's `#tag_x`, and that version."""
    table, _, child = path.rpartition("#")
    if table and CHILD.match(child):
        return table, of_child(child)
    if not (found := _AT.fullmatch(path)):
        return path, None
    time = f"to_timestamp('{found[3]}', 'yyyyMMddHHmmssSSS')"
    return found[1], named(found[2]) if found[2] else at(time, ask)


def of_clause(tokens: Tokens) -> tuple[Version | None, Tokens]:
    """The `[FOR] VERSION AS OF ...` that `tokens` may start with, and what follows it."""
    clause = tokens.without("for")
    if clause.word(0) not in CLAUSES or not clause[1:].starts_with("as", "of"):
        return None, tokens
    rest = _after_expression(given := clause[3:])
    value = given[: len(given) - len(rest)]
    if CLAUSES[clause.word(0)]:
        return at(str(value), tokens.ask), rest
    try:
        return named(value.text_value()), rest
    except Unrecognized:
        return UNKNOWN, rest


def _after_expression(tokens: Tokens) -> Tokens:
    """An alias may follow it without a keyword: `now() - INTERVAL 1 DAY old`."""
    while True:
        first, tokens = tokens.word(0), tokens if tokens.word(0) == "(" else tokens[1:]
        if tokens.word(0) == "(":
            tokens = tokens.group()[1]
        elif first in (":", "date", "timestamp", "timestamp_ltz", "timestamp_ntz"):
            tokens = tokens[1:]
        elif first == "interval":
            while re.fullmatch(_IN_INTERVAL, tokens.word(0)):
                tokens = tokens[1:]
        if tokens.word(0) not in ("+", "-", "*", "/", ".", ":"):
            return tokens
        tokens = tokens[1:]
