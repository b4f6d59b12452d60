"""The copy of a client's plan that we have the server explain.

Its text quotes nothing, and names neither files nor the call behind an operator. So in the copy each
string is made harmless to a parser, and a marker stands above each relation that we care about.
"""

import json
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from spark_lineage import sql_text
from spark_lineage.capture import schemas, sql_tables
from spark_lineage.capture.connect import strings
from spark_lineage.capture.connect.runs import Runs
from spark_lineage.masking.names import may_be_generated
from spark_lineage.masking.policy import NUMBER
from spark_lineage.masking.sql import value_of
from spark_lineage.plan.sql_statements import is_query
from spark_lineage.plan.sql_tokens import Tokens

MARKER = 2_000_000_000
"""`coalesce(MARKER + n)` changes no column, no qualifier and no row, and shows in the text."""
MAX_MARKERS = 200  # Each one nests the request deeper, and servers limit that.

_NOT_BEFORE_STRINGS = ("escape", "x", "interval")  # What is quoted after these is not shown as a string.
_VALUE_WORDS = ("true", "false", "null")
_VALUE_KINDS = ("null", "boolean", "byte", "short", "integer", "long", "float", "double")


class Unreadable(Exception):
    """Its message is shown to the user, so it quotes nothing of the plan."""


@dataclass
class Request:
    plan: Any
    marked: list[Any] = field(default_factory=list)  # the relation under each marker, as it was
    literals: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # of its SQL and its casts, in lower case
    tags: dict[tuple[int, str], tuple[str, ...]] = field(default_factory=dict)  # by plan id and alias
    runs: Runs = field(default_factory=Runs)
    spellings: Mapping[str, str] = field(default_factory=dict)  # where `harmless` is not enough
    values: set[str] = field(default_factory=set)  # its numbers, booleans and nulls, as printed
    changes_strings: bool = True
    has_changed_strings: bool = False
    unchanged: set[str] = field(default_factory=set)  # strings that the text will show as they are
    is_crowded: bool = False  # It has too many calls for each to get a marker.

    @classmethod
    def of(
        cls,
        relation: Any,
        tracked: Container[int] = (),
        special: Container[int] = (),
        changes_strings: bool = True,
    ) -> "Request":
        """The `special` ones among the `tracked` plan ids get a marker of their own in any case."""
        request = cls(without_rows(relation), changes_strings=changes_strings)
        request._rewrite(tracked, special)
        if changes_strings and (spellings := request._needed_spellings()):
            request = cls(without_rows(relation), spellings=spellings)
            request._rewrite(tracked, special)
        return request

    def _needed_spellings(self) -> dict[str, str]:
        """The string '1' must not look like the number 1 beside it.

        And a string stays as it is if a column may be named after it: `drop` and `withColumnRenamed`
        would miss that column, and say nothing.
        """
        given = {strings.restored(one): one for one in self.literals}
        found = {one: strings.disguised(one) for one in given if one.removeprefix("-") in self.values}
        named = "\0".join(filter(may_be_generated, self.names))
        changed = (one for one, sent in given.items() if one != sent or one in found)
        return found | {one: one for one in changed if one in self.names or one in named}

    def _rewrite(self, tracked: Container[int], special: Container[int]) -> None:
        relations = [
            (relation, parent, self.runs.joins(relation, tracked, special))
            for relation, parent in self._visit(self.plan.root.limit.input)
        ]
        if sum(not in_run for *_, in_run in relations) > MAX_MARKERS:
            tracked, self.runs.makers, self.is_crowded = special, {}, True
        for relation, parent, in_run in reversed(relations):
            kind, id = relation.WhichOneof("rel_type"), relation.common.plan_id
            self.runs.merge(relation)
            if kind == "range":
                self._project(relation)
            # Spark resolves `filter(sum(x) > 1)` only right above its aggregate.
            is_having = kind == "aggregate" and parent in ("filter", "sort")
            is_fixed = kind in ("sql", "subquery_alias") and parent == "with_relations"
            # It refuses a lateral table function that has anything above it.
            is_fixed |= kind.endswith("_function") and parent == "lateral_join"
            is_source = kind in ("read", "sql", "with_relations")
            is_source |= is_local_data(relation) and parent != "to_df"
            is_ours = not relation.HasField("common")  # Only what we have put in has no plan id.
            if (is_source or id in tracked) and not (in_run or is_having or is_fixed or is_ours):
                self._mark(relation, keeps_id=parent == "with_relations")

    def made_harmless(self, text: str) -> str:
        """The server's answer, with the names and strings dealt with that we could not change."""
        return strings.with_harmless_literals(
            strings.with_harmless_names(text, self.names), self.unchanged
        )

    @cached_property
    def literal_pattern(self) -> re.Pattern[str] | None:
        return strings.as_operands(self.literals)

    def _project(self, relation: Any) -> None:
        below = type(relation)(range=relation.range)
        relation.project.input.CopyFrom(below)
        relation.project.expressions.add().unresolved_attribute.unparsed_identifier = "id"

    def _mark(self, relation: Any, keeps_id: bool) -> None:
        below = type(relation)()
        below.CopyFrom(relation)
        relation.Clear()
        relation.repartition.input.CopyFrom(below)
        relation.repartition.num_partitions = MARKER + len(self.marked)
        relation.repartition.shuffle = False
        if keeps_id:
            relation.common.plan_id = below.common.plan_id
        self.marked.append(below)

    def _visit(self, root: Any) -> Iterator[tuple[Any, str]]:
        """Each relation with its parent's kind, parents first. Strings are dealt with on the way."""
        stack = [(root, root, False)]
        while stack:
            message, parent, as_is = stack.pop()
            kind = message.DESCRIPTOR.name
            if kind == "Relation":
                yield message, "" if message is root else parent.WhichOneof("rel_type")
                parent, as_is = message, False
            elif kind == "Alias" and message.metadata:
                tags = schemas.tags(json.loads(message.metadata))
                self.tags[parent.common.plan_id, message.name[0]] = tuple(tags)
            elif kind == "Literal" and message.HasField("string"):
                message.string = self._literal(message.string, as_is)
            elif kind == "Literal" and (form := message.WhichOneof("literal_type")) in _VALUE_KINDS:
                value = form if form == "null" else getattr(message, form)
                self.values.add(str(value).lower().removeprefix("-"))
            elif kind == "WithColumnsRenamed":
                self.names.update(message.rename_columns_map)  # Spark 3's
            elif kind == "UnresolvedAttribute" and parent.HasField("drop"):
                self.names.add(message.unparsed_identifier.strip("`"))
            elif kind == "ExpressionString":
                message.expression = self._sql(message.expression)
            elif kind == "SQL":
                if not is_query(message.query):
                    raise Unreadable("explaining this statement could run it again")
                message.query = self._sql(message.query)
            elif kind == "UnresolvedFunction":
                as_is = bool(strings.PARSED.fullmatch(message.function_name))
            elif kind == "Cast":
                self.words.update(strings.words(message.type_str or message.type.WhichOneof("kind")))
            elif kind == "Pivot":  # Its values become column names.
                as_is = True
            texts = [kind]
            for descriptor, value in message.ListFields():
                values = [value] if hasattr(value, "ListFields") or isinstance(value, str) else value
                if descriptor.name == "plan_id":
                    self.runs.keep(value)
                elif descriptor.message_type and descriptor.name != "common":
                    values = values.values() if hasattr(values, "values") else values
                    stack += [(item, parent, as_is) for item in values if hasattr(item, "ListFields")]
                elif descriptor.type == descriptor.TYPE_STRING and kind != "Literal":
                    self.names.update(values if "name" in descriptor.name else ())
                    texts += values
            if parent.WhichOneof("rel_type") in ("with_columns", "filter"):
                self.runs.notice(parent.common.plan_id, texts)

    def _literal(self, text: str, as_is: bool = False) -> str:
        if as_is or not self.changes_strings or self.spellings.get(text) == text:
            self.unchanged.add(text)
            self.literals |= {text, strings.harmless(text)}
            return text
        self.literals.add(safe := self.spellings.get(text) or strings.harmless(text))
        self.has_changed_strings |= safe != text
        return safe

    def _sql(self, text: str) -> str:
        pieces, at, functions, previous = [], 0, [""], ""
        adjacent: list[str] = []
        for kind, typed, start in sql_text.tokens(text := _with_ranges_projected(text)):
            if kind == "comment":
                continue
            if kind != "string":
                adjacent = []
            if kind == "string" and typed[0] != "$" and previous.lower() not in _NOT_BEFORE_STRINGS:
                as_is = any(map(strings.PARSED.fullmatch, functions[-1:])) or "pivot" in functions
                if (safe := self._literal(value := value_of(typed), as_is)) != value:
                    pieces += [text[at:start], strings.quoted(safe, typed[-1])]
                    at = start + len(typed)
                adjacent.append(safe)
                if len(adjacent) > 1:  # Spark joins 'a' 'b'. Newer versions keep a quote of 'it''s'.
                    for joined in ("".join(adjacent), typed[-1].join(adjacent)):
                        self._literal(joined, as_is=True)
            elif kind == "name":
                self.names.add(typed[1:-1].replace("``", "`"))
            elif typed.isalpha():
                self.words.add(typed.lower())
                self.values.update({typed.lower()}.intersection(_VALUE_WORDS))
            elif typed[0].isdigit() and (number := NUMBER.match(text, start)):
                self.values.add(number[0])
            elif typed == "(":
                functions.append(previous.lower())
            elif typed == ")":
                functions = functions[:-1]
            previous = typed
        return "".join(pieces) + text[at:]


def _with_ranges_projected(text: str) -> str:
    """The text of a Range does not show the id of its column, so it gets a projection that does."""
    if not re.search(r"(?i)\brange\s*\(", text):
        return text
    tokens, edits = Tokens.of(text), []
    for at in sql_tables.starts(tokens.words):
        if tokens[at:].starts_with("range", "(") and (end := tokens[at:].find(")")):
            edits += [
                (tokens.tokens[at].start, "(SELECT id FROM "),
                (tokens.tokens[at + end].start + 1, ")"),
            ]
    for place, added in sorted(edits, reverse=True):
        text = text[:place] + added + text[place:]
    return text


def relation_of(**fields: Any) -> Any:
    """Its fields may be given as dicts. None may hold a job's plan: only CopyFrom takes a deep one."""
    from pyspark.sql.connect import proto

    return proto.Relation(**fields)


def aliased(relation: Any, alias: str) -> Any:
    named = relation_of(subquery_alias={"alias": alias})
    named.subquery_alias.input.CopyFrom(relation)
    return named


def put_with_views(place: Any, sql: Any, views: list[Any]) -> None:
    place.ClearField("with_relations")
    place.with_relations.root.CopyFrom(sql)
    for view in views:
        place.with_relations.references.add().CopyFrom(view)


def without_rows(relation: Any) -> Any:
    """Under LIMIT 0 there is little to optimize, and the server does not cache the job's own plan."""
    from pyspark.sql.connect import proto

    plan = proto.Plan()
    plan.root.limit.input.CopyFrom(relation)
    return plan


def is_local_data(relation: Any) -> bool:
    """What `createDataFrame` sends: rows, perhaps with other names for their columns."""
    rows = relation.to_df.input if relation.HasField("to_df") else relation
    return rows.WhichOneof("rel_type").endswith("local_relation")
