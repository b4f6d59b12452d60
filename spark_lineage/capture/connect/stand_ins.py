"""Empty relations that stand, in our copy of a plan, for what the server must not analyze again.

A stand-in has the part's columns, and gets its lineage by rule. Where the job has not shown us those
columns, it has a placeholder for them, and the ones that the plan turns out to name.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from pyspark.sql.connect import proto
from pyspark.sql.connect.types import pyspark_types_to_proto_types
from pyspark.sql.types import StringType, StructField, StructType

from spark_lineage import naming
from spark_lineage.capture import sources, unnamed
from spark_lineage.capture.connect import eager, server
from spark_lineage.capture.connect.reads import datasets_of
from spark_lineage.capture.connect.requests import Unreadable, relation_of
from spark_lineage.capture.unnamed import PLACEHOLDER, Rest
from spark_lineage.model import Column
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.tree import Attribute, Node
from spark_lineage.plan.values import Relation, UserCall, Value, combine, merge, serial, unknown

_ANY_ID = 1 << 50


class Part(Protocol):
    """A relation that is read by itself, as a frame is."""

    call: UserCall
    parents: tuple[Any, ...]

    def node(self, columns: tuple[Column, ...] = ()) -> Node: ...

    def copy(self) -> Any: ...


PartOf = Callable[[Any, UserCall | None], Part]


@dataclass(eq=False)
class StandIn:
    """For a data source. Its subclasses stand for other relations."""

    spark: Any
    relation: Any
    known: StructType | None
    cause: str = "the schema inference of its source"
    named: list[str] = field(default_factory=list)  # the columns that the plan was found to need
    first: int = 1  # the number of its first placeholder
    has_metadata: bool = False  # Only files have a `_metadata` column.
    guesses_types = True
    is_in_place = False

    def fields(self) -> list[StructField]:
        if self.known is not None:
            return list(self.known.fields)
        return [StructField(name, StringType()) for name in (*self.named, *self.placeholders())]

    def placeholders(self) -> dict[str, str]:
        """The suffix of the names behind each."""
        suffixes = [] if self.known is not None else self.suffixes()
        names = (
            PLACEHOLDER + str(at) * (at > 1) for at in range(self.first, self.first + len(suffixes))
        )
        return dict(zip(names, suffixes, strict=True))

    def suffixes(self) -> list[str]:
        return [""]

    def columns(self) -> tuple[Column, ...]:
        if self.known is None and self.guesses_types:
            return tuple(Column(one.name) for one in self.fields())
        return server.columns(StructType(self.fields()))

    def node(self, output: list[Attribute]) -> Node:
        found = datasets_of(self.spark, self.relation.read.data_source)
        return sources.read(found, output, self.columns())

    def any_node(self) -> Node:
        return self.node([Attribute(_ANY_ID + serial(), one.name) for one in self.fields()])

    def put(self, place: Any) -> None:
        """The rows have no plan id, which tells them from those of `createDataFrame`."""
        schema = StructType(self.fields()).json()
        rows = relation_of(local_relation={"schema": schema})
        if self.has_metadata:
            rows = relation_of(read={"data_source": {"format": "parquet", "schema": schema}})
        if self.relation.read.is_streaming:  # Spark drops the watermark of anything else.
            stream = {"read": {"data_source": {"format": "rate"}, "is_streaming": True}}
            join = {
                "left": rows,
                "right": {"project": {"input": stream}},
                "join_type": "JOIN_TYPE_CROSS",
            }
            rows = relation_of(join=join)
        place.repartition.CopyFrom(proto.Repartition(input=rows, num_partitions=1))


class TableFunction(StandIn):
    """With a type of its own, Spark does not call its `analyze`, and the plan shows its arguments."""

    is_in_place = True

    def put(self, place: Any) -> None:
        kind = pyspark_types_to_proto_types(StructType(self.fields()))
        getattr(place, eager.UDTF).python_udtf.return_type.CopyFrom(kind)


@dataclass(eq=False)
class Computed(StandIn):
    """Its lineage is worked out apart: that of its `fixed` columns, and that of all the `rest`."""

    scope: Relation = field(default_factory=Relation)
    fixed: list[tuple[StructField, Value]] = field(default_factory=list)
    rests: list[tuple[Any, Rest]] = field(default_factory=list)  # each with its data type

    def suffixes(self) -> list[str]:
        return [rest.suffix for _, rest in self.rests]

    def fields(self) -> list[StructField]:
        if self.known is not None:
            return super().fields()
        named = (
            StructField(name, next((t for t, r in self.rests if name.endswith(r.suffix)), StringType()))
            for name in self.named
        )
        rests = (
            StructField(n, kind) for n, (kind, _) in zip(self.placeholders(), self.rests, strict=True)
        )
        return [*(one for one, _ in self.fixed), *named, *rests]

    def node(self, output: list[Attribute]) -> Node:
        rests, fixed = [rest for _, rest in self.rests], [value for _, value in self.fixed]
        held = {name: rest.called(name) for name, rest in zip(self.placeholders(), rests, strict=False)}
        others = [one.name for one in self.fields()[len(fixed) :]]
        values = fixed + [
            held.get(name) or unnamed.choose(name, rests, note(self.cause)) for name in others
        ]
        relation = combine([self.scope], {a.id: value for a, value in zip(output, values, strict=True)})
        return Node("Known", relation=relation, output=output)


def note(cause: str) -> str:
    return f"to learn more, the server would have to run {cause} again"


def computed(spark: Any, relation: Any, known: StructType | None, cause: str, part: PartOf) -> Computed:
    """The stand-in for a relation whose analysis would run `cause`."""
    stand_in, whole = Computed(spark, relation, known, cause), part(relation, None)
    if aggregate := _with_one_value(relation):
        template = part(aggregate, whole.call)
        fields = template.copy().struct().fields
        _fill(stand_in, template.node(), fields, len(relation.aggregate.aggregate_expressions) or 1)
        return stand_in
    is_sql = relation.WhichOneof("rel_type") in ("sql", "with_relations", "read")
    parts = whole.parents if is_sql else [part(one, None) for one in eager.inputs(relation)]
    inputs = [one.node() for one in parts]
    if relation.WhichOneof("rel_type") == "transpose":
        stand_in.scope = _opaque(whole.call, inputs)
    else:
        stand_in.scope = blurred(whole.call, inputs, note(cause), relation)
    stand_in.rests = [(StringType(), Rest("", stand_in.scope[_ANY_ID]))]
    return stand_in


def shown(spark: Any, relation: Any, known: StructType, frame: Part) -> Computed:
    """The stand-in for a frame whose schema the job has got."""
    stand_in = Computed(spark, relation, known, "some of the job")
    _fill(stand_in, frame.node(server.columns(known)), known.fields, 0)
    return stand_in


def checkpoint(spark: Any, relation: Any, known: StructType) -> Computed:
    """A second session would not have its rows. If we tracked it, its frame has the lineage."""
    gap = unknown("computed while it was not tracked")
    scope, rests = Relation(rows={gap: None}), [(StringType(), Rest("", gap))]
    return Computed(spark, relation, known, "", scope=scope, rests=rests)


def blurred(call: UserCall, inputs: list[Node], gap: str, unread: Any, id: int = _ANY_ID) -> Relation:
    """One unknown column, from any of `inputs`, for all those of the relation `unread`."""
    relation = _opaque(call, inputs, id)
    call.strings = {*call.strings, *eager.strings(unread)}  # A column may be named after one.
    steps = tuple(replace(step, text=unnamed.UNREAD) for step in relation[id].formulas)
    relation.values[id] = replace(merge([relation[id], unknown(gap)]), formulas=steps)
    relation.rows[unknown(gap)] = None
    return relation


def _opaque(call: UserCall, inputs: list[Node], id: int = _ANY_ID) -> Relation:
    return Evaluation(call).run(Node("Opaque", inputs, output=[Attribute(id, PLACEHOLDER)]))


def _fill(stand_in: Computed, node: Node, fields: list[StructField], pivoted: int) -> None:
    """The last `pivoted` columns are those of a pivot's one value: `null`, or `null_sum` and so on."""
    if not node.relation or len(fields) != len(node.output):
        raise Unreadable(note(stand_in.cause))
    columns = [(one, node.relation[column.id]) for one, column in zip(fields, node.output, strict=True)]
    stand_in.scope, stand_in.fixed = node.relation, columns[: len(columns) - pivoted]
    stand_in.guesses_types = False
    for one, value in columns[len(stand_in.fixed) :]:
        steps = tuple(replace(formula, column=PLACEHOLDER) for formula in value.formulas)
        stand_in.rests.append(
            (one.dataType, Rest(one.name[4:], replace(value, formulas=steps, inlined=None)))
        )


def _with_one_value(relation: Any) -> Any:
    """A pivot or crosstab with NULL as its only value, whose columns have the lineage of any other's."""
    made = relation_of()
    if relation.aggregate.HasField("pivot") and not relation.aggregate.pivot.values:
        pivot = made.aggregate
        pivot.CopyFrom(relation.aggregate)
    elif relation.HasField("crosstab"):
        table, pivot = relation.crosstab, made.fill_na.input.aggregate
        made.fill_na.values.add(long=0)
        pivot.input.CopyFrom(table.input)
        pivot.group_type = pivot.GROUP_TYPE_PIVOT
        key, top = (
            f"CASE WHEN {name} IS NULL THEN 'null' ELSE CAST({name} AS STRING) END"
            for name in map(naming.join, map(naming.split, (table.col1, table.col2)))
        )
        name = naming.join([f"{table.col1}_{table.col2}"])
        pivot.grouping_expressions.add().expression_string.expression = f"{key} AS {name}"
        pivot.pivot.col.expression_string.expression = top
        pivot.aggregate_expressions.add().expression_string.expression = "count(1)"
    else:
        return None
    pivot.pivot.values.add().null.null.SetInParent()
    return made
