"""A DataFrame on a Connect server. Its plan binds late, so it is explained whenever it is written."""

import logging
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from spark_lineage import connectors, naming, redact
from spark_lineage.capture import catalogs, frames, jvm, views, worker
from spark_lineage.capture.connect import plans
from spark_lineage.capture.connect.catalog import RemoteCatalog
from spark_lineage.capture.connect.expressions import fields_of
from spark_lineage.capture.connect.plans import TextReader
from spark_lineage.capture.connect.requests import Request, Unreadable, is_local_data
from spark_lineage.capture.connect.text import Line, header, lines, upwards
from spark_lineage.capture.frames import Frame
from spark_lineage.capture.jvm import datasets
from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.tree import Attribute, Node
from spark_lineage.plan.values import Relation, UserCall
from spark_lineage.walk import bottom_up

_MAX_FIELDS = "spark.sql.debug.maxToStringFields"
_LEAVES = {"Relation", "RelationV2", "HiveTableRelation", "StreamingRelation", "StreamingRelationV2"}
_LEAVES |= {"LocalRelation", "LogicalRDD", "Range", "Transpose", "View", "MemoryPlan"}

_by_plan: "WeakValueDictionary[int, RemoteFrame]" = WeakValueDictionary()
_can_lift: "WeakKeyDictionary[Any, bool]" = WeakKeyDictionary()  # for sessions whose text was cut


# PySpark logs each error from the server, with its SQL. Those of our own requests are not the user's.
for _name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    _logger = getattr(sys.modules.get("pyspark.logger"), "PySparkLogger", logging).getLogger(_name)
    _logger.addFilter(lambda record: record.threadName != worker.NAME)


@dataclass(eq=False)
class RemoteFrame(Frame):
    spark: Any = None

    def __post_init__(self) -> None:
        self.call.parents = [parent.call for parent in self.parents if parent.call is not self.call]
        self.call.depth = 1 + max((parent.depth for parent in self.call.parents), default=0)
        _by_plan[self.plan._plan_id] = self

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return _schema(self.spark, self.plan.plan(self.spark.client))

    @cached_property
    def output(self) -> list[Attribute]:
        return [Attribute(at, column.name) for at, column in enumerate(self.columns)]

    def resolve(self) -> Relation:
        if self.link and not self.relation:
            self.relation = self._guarded(self.link)
        return self.relation or self._guarded(lambda _: _Explained(self).tree())

    def pinned(self) -> Frame:
        copy = self.detached()
        if any(frame.call.operation in ("sql", "table", "read.table") for frame in self.ancestry()):
            worker.flush()  # It may read the very view that it is about to replace.
        return copy

    def starts_jobs(self) -> bool:
        ends = (f for f in self.ancestry() if f.plan and (not f.parents or "pivot" in f.call.operation))
        return any(Request.of(end.plan.plan(self.spark.client), (), ()).starts_jobs for end in ends)

    def _guarded(self, tree: Callable[[Frame], Node]) -> Relation:
        try:
            relation = Evaluation(self.call).run(tree(self))
            if self.call.label and not relation.reads and not self.parents:
                relation = Evaluation(self.call).run(frames.in_memory(self))
            return relation
        except Exception as error:
            output = self.output  # If this fails too, so does the user's own call.
            note = (
                str(error)
                if isinstance(error, Unreadable)
                else f"Spark's plan could not be read ({worker.cause(error)})"
            )
            if not isinstance(error, Unreadable) and "AnalysisException" not in type(error).__name__:
                worker.failed("read Spark's plan", error)
            return Evaluation(self.call).run(Node("Unknown", output=output, note=note))


def _schema(spark: Any, relation: Any) -> tuple[Column, ...]:
    from pyspark.sql.connect import proto

    return jvm.parse_type(spark.client.schema(proto.Plan(root=relation)).jsonValue())[1]


def _explain(spark: Any, plan: Any) -> str:
    """Long lists are cut short unless a setting is raised, which we do for this one request."""
    if not _can_lift.get(spark):
        text = spark.client.explain_string(plan, "extended")
        if spark in _can_lift or not plans.CUT.search(text.partition("== Optimized")[0]):
            return str(text)
    before = spark.conf.get(_MAX_FIELDS, None)
    try:
        spark.conf.set(_MAX_FIELDS, 2**31 - 1)
    except Exception:  # Shared servers allow few settings.
        _can_lift[spark] = False
        return _explain(spark, plan)
    _can_lift[spark] = True
    try:
        return str(spark.client.explain_string(plan, "extended"))
    finally:
        spark.conf.unset(_MAX_FIELDS) if before is None else spark.conf.set(_MAX_FIELDS, before)


class _Explained:
    """One reading of a frame's plan."""

    def __init__(self, frame: RemoteFrame) -> None:
        self.frame, self.spark = frame, frame.spark
        self.frames = dict(_by_plan)
        # `declare` gives a plan a second frame, which this one may or may not come after.
        self.frames |= {f.plan._plan_id: f for f in frame.ancestry() if isinstance(f, RemoteFrame)}
        special = {id for id, other in self.frames.items() if other.link or other.relation}
        self.request = Request.of(frame.plan.plan(self.spark.client), self.frames, special)
        self.schemas: dict[int | None, tuple[Column, ...]] = {}  # by marker
        self.reader = TextReader(self.request, self._leaf, self._known)

    def tree(self) -> Node:
        for at, relation in enumerate(self.request.marked):
            if relation.HasField("read") or is_local_data(relation):
                self.schemas[at] = _schema(self.spark, relation)
                self.request.names.update(column.name for column in self.schemas[at])
        text = self.request.with_harmless_names(_explain(self.spark, self.request.plan))
        try:
            node = self.reader.read(root := lines(text))
        except (LookupError, ValueError, StopIteration):
            # It is no stable format, and names are raw in it.
            raise Unreadable("the text of Spark's plan does not have the form that we know") from None
        # Asking for the schema has the server analyze the plan once more. Only that shows metadata.
        shown = header(text, [column.name for column in node.output])
        if shown and not self.request.tags and "columns" not in vars(self.frame):
            self.frame.columns = tuple(Column(name, kind, fields_of(kind)) for name, kind in shown)
        names = [column.name for column in self.frame.output]
        if len(names) != len(node.output) or any(
            c.name and c.name.lower() != name.lower() for c, name in zip(node.output, names, strict=True)
        ):
            raise Unreadable("the text of Spark's plan does not give the frame's own columns")
        for line in bottom_up([root], lambda line: [*line.children, *line.subqueries]):
            for alias in line.node.expressions if self.request.tags and self._relation(line) else ():
                alias.tags = self.request.tags.get((self._relation(line).common.plan_id, alias.name), ())
            for part in [line.node, *line.node.children * (not line.children)]:
                part.call = part.call or self._call(line)
        return Node("Renumber", [node], output=self.frame.output, call=self.frame.call)

    def _relation(self, line: Line) -> Any:
        return None if line.marker is None else self.request.marked[line.marker]

    def _frame(self, line: Line) -> RemoteFrame | None:
        relation = self._relation(line)
        return self.frames.get(relation.common.plan_id) if relation else None

    def _call(self, line: Line) -> UserCall:
        frame = next(filter(None, map(self._frame, upwards(line))), self.frame)
        is_having = line.kind == "Aggregate" and frame.call.operation in (
            "filter",
            "where",
            "sort",
            "orderBy",
        )
        return frame.parents[0].call if is_having and frame.parents else frame.call

    def _known(self, line: Line) -> Node | None:
        frame = self._frame(line)
        if frame and (frame.link or frame.relation or (frame.call.label and self._is_literal(line))):
            known = frame.node() if frame is not self.frame else frames.in_memory(frame)
            known.call = frame.call
            return self._renumbered(known, line.node.output, frame.columns)
        if is_local_data(self._relation(line)):
            columns = self.schemas[line.marker]
            dataset = Dataset("", Domain.MEMORY, columns)
            return Node("Read", output=self._typed(line.node.output, columns), dataset=dataset)
        return None

    def _is_literal(self, line: Line) -> bool:
        return not any(node.dataset or node.relation for node in bottom_up([line.node], Node.inputs))

    def _renumbered(self, known: Node, output: list[Attribute], columns: tuple[Column, ...]) -> Node:
        if len(output) != len(known.output):
            raise Unreadable("a view no longer has the columns that it was made with")
        return Node("Renumber", [known], output=self._typed(output, columns))

    def _typed(self, output: list[Attribute], columns: tuple[Column, ...]) -> list[Attribute]:
        if [column.name for column in output[: len(columns)]] != [column.name for column in columns]:
            return output
        self.reader.types |= {a.id: column.type for a, column in zip(output, columns, strict=False)}
        return [a._replace(fields=c.fields) for a, c in zip(output, columns, strict=False)] + output[
            len(columns) :
        ]

    def _leaf(self, line: Line) -> Node | None:
        if line.kind not in _LEAVES or line.text.startswith(" (`_pyspark_connect_temp_view"):
            return None
        if line.kind == "Range":
            dataset = Dataset("", Domain.MEMORY, (Column("id", "bigint"),))
            return Node(
                "Read", output=plans.mentioned_above(line, [Attribute(0, "id")]), dataset=dataset
            )
        name, listed = _name_and_list(line)
        parts = naming.split(name) if name else []
        if line.kind == "View" and (len(parts) == 1 or parts[0] == "global_temp"):
            return self._view(line, parts, listed)
        relation = self._relation(line)
        found = self._datasets(line, parts, relation)
        columns = self.schemas.get(line.marker) or self._columns(found, parts)
        output = self._typed(
            self.reader.columns(listed, line, [column.name for column in columns]), columns
        )
        if line.kind == "HiveTableRelation":
            output += self.reader.columns(line.text[line.text.index("Partition Cols: [") + 16 :], line)
        if isinstance(found, str):
            return Node("Unknown" if found else "Values", output=output, note=found)
        names = {column.name for column in output}
        if any("#" in column.name and column.name not in names for column in columns):
            raise Unreadable("a column's name cannot be told from the text around it")
        columns = (
            columns
            if columns and {column.name for column in columns} <= names
            else tuple(map(Column, (c.name for c in output)))
        )
        return datasets.reads(found, output, columns)

    def _view(self, line: Line, parts: list[str], listed: str) -> Node:
        frame = views.find(self.spark, parts[-1], len(parts) > 1)
        output = self.reader.columns(
            listed, line, [column.name for column in frame.output] if frame else None
        )
        if frame is None:
            return Node(
                "Unknown", output=output, note="a temporary view that was made before tracking began"
            )
        if frame.call not in (call := self._call(line)).parents:
            call.parents = [*call.parents, frame.call]
        return self._renumbered(frame.node(), output, frame.columns)

    def _datasets(
        self, line: Line, parts: list[str], relation: Any
    ) -> list[Dataset] | connectors.Query | str:
        """What a leaf reads. A text is the reason that we cannot tell; an empty one means constants."""
        relation = (
            relation.with_relations.root
            if relation and relation.WhichOneof("rel_type") == "with_relations"
            else relation
        )
        kind = relation.WhichOneof("rel_type") if relation else ""
        if line.kind in ("LocalRelation", "LogicalRDD", "Transpose", "MemoryPlan"):
            frame = self._frame(line)
            if frame and frame.link:
                return ""
            if line.kind == "LocalRelation":
                return "" if kind == "sql" else [Dataset("", Domain.MEMORY)]
            return "computed while it was not tracked"
        if kind == "read" and relation.read.HasField("data_source") and len(parts) < 2:
            return RemoteCatalog(self.spark).read(relation.read.data_source)
        if not parts and kind == "read":
            parts += naming.split(relation.read.named_table.unparsed_identifier)
        if not parts and kind == "sql":
            paths = set(re.findall(r"\w\.`([^`]*/[^`]*)`", redact.sql(relation.sql.query)))
            parts += ["files", *paths] if len(paths) == 1 else []
        if not parts:
            return "the server's plan does not say which files this is"
        return [
            catalogs.by_name(self.spark, parts, Domain.VIEW if line.kind == "View" else Domain.TABLE)
        ]

    def _columns(self, found: object, parts: list[str]) -> tuple[Column, ...]:
        """The text has no types, and so no struct fields."""
        if parts and not isinstance(found, str) and parts[0] != "files":
            return _schema(
                self.spark, self.spark.table(naming.join(parts))._plan.plan(self.spark.client)
            )
        return ()


def _name_and_list(line: Line) -> tuple[str, str]:
    """A leaf's table, if it shows one, and its text from where its columns are listed."""
    text = line.text
    if line.kind == "HiveTableRelation":
        return text[2 : text.index(", ")], text[text.index("Data Cols: [") + 11 :]
    if line.kind == "View":
        return text[2 : text.index(", [")], text[text.index(", [") + 2 :]
    if line.kind.startswith("Streaming"):
        return "", text[text.rindex(", [") + 2 :]
    after = re.search(r"\] (\w+(?:\.[\w`]+)+)(?: |$)", text) if line.kind == "RelationV2" else None
    return after[1] if after else text[: text.index("[")].strip() * (line.kind == "Relation"), text[
        text.index("[") :
    ]
