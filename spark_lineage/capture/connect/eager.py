"""Which parts of a plan a server can analyze without running a Spark job or the user's code.

It goes by lists of what is known to be safe, so whatever a later Spark adds is left alone.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

from spark_lineage import naming, sql_text
from spark_lineage.capture import sql_tables
from spark_lineage.capture.connect import sessions
from spark_lineage.capture.connect.strings import words
from spark_lineage.capture.remote_lookup import rows
from spark_lineage.masking.sql import value_of
from spark_lineage.plan.sql_statements import is_query

SAFE = {
    *("project", "filter", "join", "set_op", "sort", "limit", "offset", "tail", "sample", "deduplicate"),
    *("range", "local_relation", "cached_local_relation", "chunked_cached_local_relation", "hint"),
    *("subquery_alias", "repartition", "repartition_by_expression", "to_df", "to_schema", "drop"),
    *("with_columns", "with_columns_renamed", "unpivot", "collect_metrics", "with_watermark"),
    *("map_partitions", "group_map", "co_group_map", "apply_in_pandas_with_state", "with_relations"),
    *("as_of_join", "lateral_join", "nearest_by_join", "zip", "relation_changes"),
    *("fill_na", "drop_na", "replace", "summary", "describe", "freq_items", "sample_by"),
    "cached_remote_relation",
}
UDTF = "common_inline_user_defined_table_function"
INFERRING = {"parquet", "csv", "json", "xml"}
"""Without a schema, a read of these starts a Spark job to find it."""

_READING = {"read", "aggregate", "crosstab", "transpose", "parse", "ml_relation", UDTF}
_TABLE_FORMATS = {"delta", "iceberg", "paimon", "hudi"}
_OWN_SCHEMA = {
    "orc",
    "avro",
    "text",
    "binaryfile",
    "jdbc",
    "kafka",
    "rate",
    "rate-micro-batch",
    "socket",
}
_TABLE_FUNCTIONS = re.compile(
    r"range|(pos|variant_)?explode(_outer)?|inline(_outer)?|json_tuple|stack|collations|sql_keywords"
    r"|table_changes(_by_path)?|table|lateral|stream|unnest"  # The last four are keywords.
)
_TIME_TRAVEL = re.compile(
    r"(?is)\b(timestamp|system_time)\s+as\s+of\s+[^']{0,40}\(\s*(select|with|from)\b"
)
SUBQUERY = re.compile(rb"(?i)\(\s*(select|with|from|table|/\*|--)")


def cause(spark: Any, relation: Any) -> str | None:
    """What the server would run to analyze this relation, its inputs aside. None if it is nothing."""
    kind = relation.WhichOneof("rel_type")
    if kind == "aggregate":
        is_pivot = relation.aggregate.HasField("pivot")
        return "a pivot without values" if is_pivot and not relation.aggregate.pivot.values else None
    if kind == UDTF:
        is_plain = getattr(relation, kind).python_udtf.HasField("return_type")
        return None if is_plain else "a table function's analyze()"
    if kind == "unresolved_table_valued_function":
        return in_sql(spark, f"FROM {relation.unresolved_table_valued_function.function_name}()")
    if kind == "read":
        return in_sql(spark, relation.read.named_table.unparsed_identifier)
    if kind == "sql":
        return in_sql(spark, relation.sql.query) if is_query(relation.sql.query) else "a SQL statement"
    if kind == "with_relations" and relation.with_relations.root.HasField("sql"):
        return cause(spark, relation.with_relations.root)
    return None if kind in SAFE else f"Spark's {kind.replace('_', ' ')}"


def in_sql(
    spark: Any, text: str, with_files: bool = False, seen: frozenset[str] = frozenset()
) -> str | None:
    """The same for SQL. Files that it names count only `with_files`: elsewhere they get stand-ins."""
    session = sessions.of(spark.client)
    if _TIME_TRAVEL.search(text):
        return "a subquery in TIMESTAMP AS OF"
    if with_files and any(files_in(text)):
        return "the schema inference of files that are named in a view or subquery"
    tokens = _tokens(text) if "(" in text else []
    for at in sql_tables.starts([token.text.lower() for token in tokens]):
        parts, end = _name(tokens, at)
        name = naming.join(parts).lower()
        is_call = bool(parts) and end < len(tokens) and tokens[end].text == "("
        if is_call and not (name in session.plain_functions or _is_plain(spark, name, tokens[end:])):
            return "a table function's analyze()"
    # Spark keeps a SQL view as text, and analyzes that wherever it is used.
    used = (session.definitions.keys() - seen) & set(words(text))
    causes = (in_sql(spark, session.definitions.get(name, ""), True, seen | used) for name in used)
    return next(filter(None, causes), None)


def files_in(text: str) -> Iterator[tuple[str, str, int, int]]:
    """Each ``format.`path` `` whose schema Spark must infer: the format, the path, its start and end."""
    tokens = _tokens(text) if "`" in text else []
    for at in sql_tables.starts([token.text.lower() for token in tokens]):
        parts, end = _name(tokens, at)
        if len(parts) == 2 and parts[0].lower() in INFERRING and re.search(r"[/.]", parts[1]):
            last = tokens[end - 1]
            yield parts[0].lower(), parts[1], tokens[at].start, last.start + len(last.text)


def is_table_format(source: Any) -> bool:
    """A read of these only looks the table up, and the plan's text may be all that names it."""
    return source.format.lower() in _TABLE_FORMATS


def has_own_schema(source: Any) -> bool:
    """Whether asking for a data source's schema starts no job and runs none of the user's code."""
    kind = source.format.lower()
    if kind in INFERRING or not kind:
        return bool(source.schema)
    merges = any(key.lower() == "mergeschema" for key in source.options)
    return is_table_format(source) or (kind in _OWN_SCHEMA and not merges)


def only_reads(relation: Any) -> bool:
    """Whether analyzing an eager relation can do no more than read. A command would run again."""
    root = root_of(relation)
    kind = root.WhichOneof("rel_type")
    return is_query(root.sql.query) if kind == "sql" else kind in SAFE or kind in _READING


def root_of(relation: Any) -> Any:
    """Without the frames that it refers to. Spark 3 has no such wrapper, so `HasField` would fail."""
    return (
        relation.with_relations.root if relation.WhichOneof("rel_type") == "with_relations" else relation
    )


def walk(relation: Any) -> Iterator[Any]:
    stack = [relation]
    while stack:
        yield (relation := stack.pop())
        stack += inputs(relation)


def strings(relation: Any) -> Iterator[str]:
    """The string literals in a relation and below it."""
    for one in walk(relation):
        yield from (literal.string for literal in parts(one, "Literal") if literal.string)
        for text in (one.sql.query, *(part.expression for part in parts(one, "ExpressionString"))):
            typed = (token.text for token in sql_text.tokens(text) if token.kind == "string")
            yield from map(value_of, typed)


def inputs(relation: Any) -> list[Any]:
    """The relations right below one, whatever its kind."""
    body = getattr(relation, kind := relation.WhichOneof("rel_type"))
    return list(parts(body, "Relation")) if kind == "ml_relation" else _direct_inputs(body)


def parts(message: Any, kind: str) -> Iterator[Any]:
    """The messages of one type in `message`, without going into another relation."""
    stack = [message]
    while stack:
        for field, value in stack.pop().ListFields():
            for item in _messages(value) if field.message_type else ():
                name = item.DESCRIPTOR.name
                if name == kind:
                    yield item
                elif name not in ("Relation", "Origin"):
                    stack.append(item)


def _messages(value: Any) -> list[Any]:
    """Those in a field: one, a list of them, or the values of a map."""
    if hasattr(value, "ListFields"):
        return [value]
    items = value.values() if hasattr(value, "values") else value
    return [item for item in items if hasattr(item, "ListFields")]


def _direct_inputs(body: Any) -> list[Any]:
    found: list[Any] = []
    for name in _input_fields(body.DESCRIPTOR):
        value = getattr(body, name)
        found += [value] * body.HasField(name) if hasattr(value, "ListFields") else value
    return found


@cache
def _input_fields(descriptor: Any) -> list[str]:
    return [f.name for f in descriptor.fields if f.message_type and f.message_type.name == "Relation"]


def _tokens(text: str) -> list[sql_text.Token]:
    return [token for token in sql_text.tokens(text) if token.kind != "comment"]


def _name(tokens: list[sql_text.Token], at: int) -> tuple[list[str], int]:
    """The dotted name that starts at a token, and the token after it."""
    end = at + 1
    while end + 1 < len(tokens) and tokens[end].text == ".":
        end += 2
    typed = [token.text for token in tokens[at:end:2]]
    is_name = all(re.fullmatch(rf"\w+|{sql_text.QUOTED_NAME}", part) for part in typed)
    return naming.split(".".join(typed)) if is_name else [], end


def _is_plain(spark: Any, name: str, rest: list[sql_text.Token]) -> bool:
    """Whether a table function is Spark's own, or is written in SQL."""
    if name == "identifier":  # `IDENTIFIER('f')(1)` calls a function that the text does not name.
        depths = accumulate((token.text == "(") - (token.text == ")") for token in rest)
        after = next((at + 1 for at, depth in enumerate(depths) if not depth), len(rest))
        return [token.text for token in rest[after : after + 1]] != ["("]
    if _TABLE_FUNCTIONS.fullmatch(name):
        return True
    facts = [row[0] for row in rows(spark, f"DESCRIBE FUNCTION {name}")]
    return facts[1].startswith(("Type:", "Class: org.apache.spark.sql.catalyst."))
