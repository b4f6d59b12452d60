"""GET_LINEAGE as a table in `spark.sql`. Its rows go into the statement: nothing is registered."""

import functools
import json
import re
from collections.abc import Callable
from typing import Any

from spark_lineage import sql_text
from spark_lineage.capture import sql_tables, worker

_ROW = (
    "distance INT, source_object_domain STRING, source_object_name STRING, source_column_name STRING, "
    "target_object_domain STRING, target_object_name STRING, target_column_name STRING, "
    "target_status STRING, process STRING"
)
_MENTION = re.compile("get_lineage", re.IGNORECASE)
_USAGE = "GET_LINEAGE takes ('name', 'domain', 'direction' [, distance]), as literals or :parameters"


def answering(sql: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(sql)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        text = args[0] if args else kwargs.get("sqlQuery")
        if isinstance(text, str) and _MENTION.search(text) and not _has_its_own(self):
            text = rewritten(text, args[1] if len(args) > 1 else kwargs.get("args"))
            args, kwargs = ((text, *args[1:]), kwargs) if args else (args, kwargs | {"sqlQuery": text})
        return sql(self, *args, **kwargs)

    return wrapper


def _has_its_own(spark: Any) -> bool:
    """A function that the user has registered under our name wins."""
    with worker.guarded("look for a function called get_lineage"):
        return bool(spark.catalog.functionExists("get_lineage"))
    return False


def rewritten(text: str, parameters: Any = None) -> str:
    """Only where a table can stand: not in a string, a comment, a name or a select list."""
    tokens = [token for token in sql_text.tokens(text) if token.kind != "comment"]
    words = [token.text.lower() for token in tokens]
    pieces, copied = [], 0
    for at in sql_tables.starts(words):
        if words[at : at + 2] == ["get_lineage", "("]:
            end = words.index(")", at) if ")" in words[at:] else at
            arguments = _arguments(tokens[at + 2 : end], parameters)
            pieces += [text[copied : tokens[at].start], _table(arguments)]
            copied = tokens[end].start + 1
    return "".join(pieces) + text[copied:]


def _arguments(tokens: list[sql_text.Token], parameters: Any) -> list[Any]:
    groups: list[list[sql_text.Token]] = [[]]
    for token in tokens:
        groups.append([]) if token.text == "," else groups[-1].append(token)
    if len(groups) not in (3, 4):
        raise ValueError(_USAGE)
    return [_value(group, parameters) for group in groups]


def _value(tokens: list[sql_text.Token], parameters: Any) -> Any:
    text = "".join(token.text for token in tokens)
    if len(tokens) == 1 and tokens[0].kind == "string":
        return text[2:-1] if text[0] in "rR" else re.sub(r"\\(.)", r"\1", text[1:-1])
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    if text.lower() == "null":
        return None
    if text[:1] == ":" and isinstance(parameters, dict) and text[1:] in parameters:
        return parameters[text[1:]]
    raise ValueError(_USAGE)


def _table(arguments: list[Any]) -> str:
    from spark_lineage.api.questions import get_lineage

    worker.flush()
    rows = [row._asdict() | {"process": json.dumps(row.process)} for row in get_lineage(*arguments)]
    # As hex, so that no name is ever read as SQL, a ${variable} or a {placeholder}.
    data = f"CAST(X'{json.dumps(rows).encode().hex()}' AS STRING)"
    return f"(SELECT inline(from_json({data}, 'ARRAY<STRUCT<{re.sub(r'(?<=[a-z]) ', ': ', _ROW)}>>')))"
