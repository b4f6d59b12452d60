"""What a Declarative Pipeline defines: its outputs, and the flows that fill them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql.connect import proto

from spark_lineage import naming
from spark_lineage.capture import calls, sql_tables
from spark_lineage.capture.connect import eager, syntax
from spark_lineage.capture.connect.copies import OWN_VIEW
from spark_lineage.capture.connect.frames import Part, RemoteFrame, frame_of_plan
from spark_lineage.capture.connect.requests import aliased, put_with_views, relation_of
from spark_lineage.capture.frames import Frame
from spark_lineage.plan.sql_statements import Head
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized
from spark_lineage.plan.values import UserCall

MATERIALIZED, STREAMING, TEMPORARY, VIEW, SINK = (
    *("MATERIALIZED_VIEW", "TABLE", "TEMPORARY_VIEW"),  # as the protocol calls them
    *("VIEW", "SINK"),
)


@dataclass
class Flow:
    name: list[str]
    target: list[str] | None  # None if the text does not tell
    call: UserCall
    frame: RemoteFrame | None = None
    gap: str = ""  # what keeps it from being exact


@dataclass
class Graph:
    spark: Any
    kinds: dict[str, str] = field(default_factory=dict)  # of its outputs, by `key`
    sinks: dict[str, Any] = field(default_factory=dict)  # their formats and options
    flows: list[Flow] = field(default_factory=list)

    def define_output(self, output: Any) -> None:
        name = key(naming.split(output.output_name))
        self.kinds[name], self.sinks[name] = (
            proto.OutputType.Name(output.output_type),
            output.sink_details,
        )

    def define_flow(self, sent: Any) -> None:
        name, target = naming.split(sent.flow_name), naming.split(sent.target_dataset_name)
        flow = Flow(name, target, calls.user_call("pipeline", (sent.target_dataset_name,)))
        kind = sent.WhichOneof("details")
        if kind == "relation_flow_details":
            flow.frame = frame_of_plan(sent.relation_flow_details.relation)
            flow.gap = "" if flow.frame else "the frame of this flow was made before tracking began"
        else:
            flow.gap = "Spark does not show the plan of this kind of flow"
            if source := getattr(getattr(sent, kind), "source", ""):
                flow.frame = self._frame(f"TABLE {source}", flow.call)
        if flow.frame:
            flow.frame.before_running()  # The server resolves its sources now.
        self.flows.append(flow)

    def define_sql(self, text: str) -> None:
        schema: list[str] = []
        is_moved = False  # The file has a current schema, and settings, of its own.
        for statement in filter(None, Tokens.of(text).split(";")):
            call = calls.user_call("sql", (str(statement),))
            if statement.word(0) in ("use", "set"):
                with suppress(Unrecognized):
                    schema = _schema_after(statement, schema)
                is_moved |= statement.word(0) == "use" or "catalog" in statement.words[1:2]
                continue
            try:
                name, target, query = self._statement(statement, schema)
            except Unrecognized:
                self.flows.append(Flow([], None, call, gap="this statement has no lineage rule"))
                continue
            if query and (is_moved or "${" in query):
                gap = "its file has a USE or a variable, which hold only inside the pipeline"
                self.flows.append(Flow(name, target, call, gap=gap))
            elif query:
                self.flows.append(Flow(name, target, call, self._frame(_as_batch(query), call)))

    def _statement(self, statement: Tokens, schema: list[str]) -> tuple[list[str], list[str], str]:
        """A flow's name, target and query. The output that it defines is noted."""
        head = Head.of(statement)
        name, rest = head.rest.name()
        if head.verb != "create" or head.noun not in ("flow", "table", "view"):
            raise Unrecognized
        if head.noun == "flow":
            inserts = syntax.parse(rest.partition("as")[1])
            if len(inserts) != 1 or not isinstance(one := inserts[0], syntax.Insertion) or not one.table:
                raise Unrecognized
            return name, _within(schema, one.table), one.query
        if "flow" in rest.words:  # AUTO CDC
            raise Unrecognized
        name = name if head.is_temporary else _within(schema, name)
        kind = (
            MATERIALIZED
            if "materialized" in head.modifiers
            else TEMPORARY
            if head.is_temporary
            else VIEW
        )
        self.kinds[key(name)] = STREAMING if head.noun == "table" else kind
        starts = (at for at in rest.find_all("as") if rest.word(at - 1) != "stored")
        return name, name, str(rest[next(starts, len(rest)) + 1 :])

    def _frame(self, query: str, call: UserCall) -> RemoteFrame:
        from pyspark.sql.connect.plan import SQL

        return RemoteFrame(call, SQL(query), spark=self.spark)

    def readable(self, flow: Flow) -> Frame:
        """A flow's frame, with the pipeline's temporary views put in: no session has those."""
        assert flow.frame
        views = {key(f.name): f.frame for f in self.flows if f.frame and self.kind_of(f) == TEMPORARY}
        message, around = flow.frame.message(), flow.frame.tracked()
        stack = [message]
        while stack:
            relation = stack.pop()
            names = [name for name in _tables(relation) if name in views]
            if names:
                _put_in(relation, {name: views[name].message() for name in names})
                reader = around.get(relation.common.plan_id, flow.frame).call
                reader.parents = [*reader.parents, *(views[name].call for name in names)]
            is_wrapped = names and relation.HasField("with_relations")
            stack += relation.with_relations.references if is_wrapped else eager.inputs(relation)
        return Part(flow.frame.call, None, spark=self.spark, sent=message, around=around)

    def kind_of(self, flow: Flow) -> str:
        """A flow may name its table with other qualifiers than the table's definition."""
        return self.kinds.get(key(flow.target or []), STREAMING)


def key(parts: list[str]) -> str:
    return naming.join(parts).lower()


def _within(schema: list[str], name: list[str]) -> list[str]:
    return [*schema[: len(schema) + 1 - len(name)], *name] if len(name) <= len(schema) else name


def _schema_after(statement: Tokens, schema: list[str]) -> list[str]:
    if statement.word(1) == "catalog":
        return [*statement[2:].name()[0], "default"]
    if statement.word(0) == "set":
        return schema
    return _within(schema[:-1], statement[1:].without("namespace").without("schema").name()[0])


def _as_batch(query: str) -> str:
    """`STREAM t` has the lineage of `t`, and cannot name one of our own views."""
    tokens = Tokens.of(query)
    for at in reversed(list(sql_tables.starts(tokens.words))):
        if tokens.word(at) == "stream" and (tokens.word(at + 1) != "." and tokens.word(at + 1)):
            name, rest = (
                tokens[at + 1 :].group() if tokens.word(at + 1) == "(" else (None, tokens[at + 1 :])
            )
            end = rest.tokens[0].start if rest else len(tokens.text)
            query = f"{query[: tokens.tokens[at].start]}{name or ''} {query[end:]}"
    return query


def _tables(relation: Any) -> Iterator[str]:
    if table := relation.read.named_table.unparsed_identifier:
        yield key(naming.split(table))
    words = Tokens.of(relation.sql.query).words
    yield from {words[at].strip("`") for at in sql_tables.starts(words)}


def _put_in(relation: Any, views: dict[str, Any]) -> None:
    """In SQL they become CTEs, as a view of the job's name would hide any table of that name."""
    if relation.HasField("read"):
        ((name, view),) = views.items()
        relation.subquery_alias.CopyFrom(aliased(view, name).subquery_alias)
        return
    own = {name: f"{OWN_VIEW}{relation.common.plan_id}_{at}" for at, name in enumerate(views)}
    ctes = ", ".join(f"{name} AS (TABLE {alias})" for name, alias in own.items())
    root = relation_of(sql=relation.sql)
    root.sql.query = f"WITH {ctes} ({_as_batch(str(Tokens.of(root.sql.query)))})"
    put_with_views(relation, root, [aliased(view, own[name]) for name, view in views.items()])
