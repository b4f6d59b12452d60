"""One reading of a frame's plan: the server's text, joined with what only the client knows."""

from dataclasses import replace
from typing import Any

from pyspark.errors import PySparkException

from spark_lineage.capture import frames, sources
from spark_lineage.capture.connect import (
    leaves,
    narrowing,
    second_sessions,
    server,
    sessions,
    temp_views,
)
from spark_lineage.capture.connect.columns import mentioned_above
from spark_lineage.capture.connect.copies import Copy
from spark_lineage.capture.connect.plans import TextReader
from spark_lineage.capture.connect.reads import datasets_of
from spark_lineage.capture.connect.requests import Request, Unreadable, is_local_data
from spark_lineage.capture.connect.sql_functions import SqlFunctions
from spark_lineage.capture.connect.stand_ins import StandIn
from spark_lineage.capture.connect.strings import restored
from spark_lineage.capture.connect.text import Line, header, lines, upwards
from spark_lineage.capture.frames import Frame
from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.plan import named
from spark_lineage.plan.tree import Attribute, Node
from spark_lineage.walk import bottom_up

_AFTER_AGGREGATE = ("filter", "where", "sort", "orderBy")


class Explained:
    def __init__(self, spark: Any, frame: Frame, copy: Copy) -> None:
        self.spark, self.frame, self.copy, self.tracked = spark, frame, copy, copy.tracked
        self.stand_ins = {id: one for id, one in copy.stand_ins.items() if not one.is_in_place}
        self.request = self._request()
        known = sessions.of(spark.client).schemas
        self.schemas: dict[int | None, tuple[Column, ...]] = {
            marker: (
                server.columns(struct)
                if (struct := known.get(source.common.plan_id))
                else server.schema(spark, source)
            )
            for marker, source in enumerate(self.request.marked)
            if source.HasField("read") or is_local_data(source)
        }
        self.request.names.update(column.name for listed in self.schemas.values() for column in listed)
        self.request.names.update(
            field.name for one in copy.stand_ins.values() for field in one.fields()
        )
        frame.call.strings = {*frame.call.strings, *map(restored, self.request.literals)}
        if self.request.is_crowded:
            calls = [one.call for one in frame.ancestry()]
            lists = (named.words_given(call) for call in calls if call.operation in named.LISTS_COLUMNS)
            words = frozenset[str]().union(*lists)
            for call in calls:
                call.listed_before = words
        self.functions = SqlFunctions(spark, self._leaf_in_function)
        self.reader = TextReader(self.request, self._leaf, self._known, self.functions.call)
        self.uses: list[temp_views.Use] = []

    def _text(self) -> str:
        try:
            return second_sessions.whole_text(self.spark, self.request, self.copy.names_tables)
        except PySparkException:  # Spark may have had to parse one of the strings that we changed.
            if not self.request.has_changed_strings:
                raise
        names, self.request = self.request.names, self._request(changes_strings=False)
        self.request.names, self.reader.request = names, self.request
        return second_sessions.whole_text(self.spark, self.request, self.copy.names_tables)

    def _request(self, changes_strings: bool = True) -> Request:
        special = {id for id, one in self.tracked.items() if one.link or one.relation or one.call.label}
        tracked, special = {*self.tracked, *self.stand_ins}, {*special, *self.stand_ins}
        request = Request.of(self.copy.message, tracked, special, changes_strings)
        self.narrowing = narrowing.narrow(request, special)
        return request

    def tree(self) -> Node:
        text = self.request.made_harmless(self._text())
        try:
            node = self.reader.read(root := lines(text))
            shown = header(text, [column.name for column in node.output])
            if self.narrowing:
                node, shown = self._widened(root, self.narrowing, shown)
        except (LookupError, ValueError, StopIteration):
            # It is no stable format, and names are raw in it.
            raise Unreadable("the text of Spark's plan does not have the form that we know") from None
        self.frame.call.strings = {*self.frame.call.strings, *map(restored, self.functions.strings)}
        # Asking for the schema has the server analyze the plan once more. Only that shows metadata.
        if shown and not self.request.tags and "columns" not in vars(self.frame):
            self.frame.columns = shown
        if len(self.frame.output) != len(node.output) or any(
            read.name and read.name.lower() != own.name.lower()
            for read, own in zip(node.output, self.frame.output, strict=True)
        ):
            raise Unreadable("the text of Spark's plan does not give the frame's own columns")
        self._credit(root)
        return Node("Renumber", [node], output=self.frame.output, call=self.frame.call)

    def _widened(
        self, root: Line, narrowed: narrowing.Narrowing, shown: tuple[Column, ...]
    ) -> tuple[Node, tuple[Column, ...]]:
        """The plan, and its columns if their types are known, with those that the request left out."""
        source = root
        while (source.kind, source.marker) != ("Marker", narrowed.marker):
            source = source.children[0]
        output, types = narrowed.widened(source.node.output, root.node.output), self.reader.columns.types
        columns = {a.id: Column(a.name, types[a.id], a.fields) for a in output if a.id in types}
        columns |= {a.id: column for a, column in zip(root.node.output, shown, strict=False)}
        is_whole = shown and all(a.id in columns for a in output)
        node = Node("Subquery", [root.node], output=output)
        return node, tuple(columns[a.id] for a in output) if is_whole else ()

    def _credit(self, root: Line) -> None:
        """Give each operator its call: that of the marker above it or, in a run, of its column."""
        stack: list[tuple[Line, Frame, dict[str, int]]] = [(root, self.frame, {})]
        while stack:
            line, frame, run = stack.pop()
            if line.kind == "Marker":
                frame = self._frame(line) or frame
                run = self.request.runs.makers.get(self._relation(line).common.plan_id, {})
            for made in line.node.expressions:
                if made.kind in ("Alias", "Output") and made.name.lower() in run:
                    frame = self.tracked[run[made.name.lower()]]
                    made.call = frame.call
                made.tags = self.request.tags.get((frame.plan._plan_id, made.name), ())
            is_having = line.kind == "Aggregate" and frame.call.operation in _AFTER_AGGREGATE
            call = frame.parents[0].call if is_having and frame.parents else frame.call
            for node in [line.node] if line.children else [line.node, *line.node.children]:
                node.call = node.call or call
            stack += [(child, frame, run) for child in line.children]
            stack += [(subquery, frame, {}) for subquery in line.subqueries]

    def _relation(self, line: Line) -> Any:
        return None if line.marker is None else self.request.marked[line.marker]

    def _frame(self, line: Line) -> Frame | None:
        relation = self._relation(line)
        return self.tracked.get(relation.common.plan_id) if relation else None

    def _known(self, line: Line) -> Node | None:
        frame = self._frame(line)
        if frame and (frame.link or frame.relation or (frame.call.label and _is_literal(line))):
            known = frame.node() if frame.plan is not self.frame.plan else frames.in_memory(frame)
            return self._renumbered(replace(known, call=frame.call), line.node.output, frame.columns)
        if is_local_data(self._relation(line)):
            columns = self.schemas[line.marker]
            dataset = Dataset("", Domain.MEMORY, columns)
            return Node("Read", output=self._typed(line.node.output, columns), dataset=dataset)
        return None

    def _renumbered(self, known: Node, output: list[Attribute], columns: tuple[Column, ...]) -> Node:
        if len(output) != len(known.output):
            raise Unreadable("a view no longer has the columns that it was made with")
        return Node("Renumber", [known], output=self._typed(output, columns))

    def _typed(self, output: list[Attribute], columns: tuple[Column, ...]) -> list[Attribute]:
        """`output` may go on after `columns`, with metadata columns."""
        if [column.name for column in output[: len(columns)]] != [column.name for column in columns]:
            return output
        pairs = list(zip(output, columns, strict=False))
        self.reader.columns.types |= {attribute.id: column.type for attribute, column in pairs}
        typed = [attribute._replace(fields=column.fields) for attribute, column in pairs]
        return typed + output[len(typed) :]

    def _leaf(self, line: Line) -> Node | None:
        if line.kind == "Marker" and (
            stand_in := self.stand_ins.get(self._relation(line).common.plan_id)
        ):
            return self._stood_in(line, stand_in)
        self.copy.time_travel.unmark(line)
        if not leaves.is_leaf(line):
            return None
        if line.kind == "Range":
            output = mentioned_above(line, [Attribute(0, "id")])
            dataset = Dataset("", Domain.MEMORY, (Column("id", "bigint"),))
            return Node("Read", output=output, dataset=dataset)
        table, listed = leaves.table_and_columns(line)
        if line.kind == "View" and (len(table) == 1 or table[0] == "global_temp"):
            return self._view(line, table, listed)
        is_linked = bool((frame := self._frame(line)) and frame.link)
        leaf = leaves.identify(self.spark, line.kind, table, self._relation(line), is_linked)
        columns = self.schemas.get(line.marker) or leaf.columns(self.spark)
        output = self._typed(
            self.reader.columns.listed(listed, line, [c.name for c in columns]), columns
        )
        if line.kind == "HiveTableRelation":
            output += self.reader.columns.listed(line.text.partition("Partition Cols: ")[2], line)
        if not leaf.found:
            return Node("Unknown" if leaf.gap else "Values", output=output, note=leaf.gap)
        missing = {column.name for column in columns} - {column.name for column in output}
        if any("#" in name for name in missing):
            raise Unreadable("a column's name cannot be told from the text around it")
        if missing or not columns:
            columns = tuple(Column(column.name) for column in output)
        found = leaf.found
        if line.kind == "Relation" and isinstance(found, list):
            found = [sources.in_format(each, line.text.rpartition("] ")[2].lower()) for each in found]
        version = line.kind != "View" and self.copy.time_travel.of(line, self._relation(line))
        if version and isinstance(found, list):
            found = [each._replace(version=version) for each in found]
        return sources.read(found, output, columns)

    def _leaf_in_function(self, line: Line) -> Node | None:
        line.marker = None  # It is one of another request.
        return self._leaf(line) if line.kind != "Marker" else None

    def _stood_in(self, marker: Line, stand_in: StandIn) -> Node:
        if marker.in_subquery and stand_in.known is None:  # A name may mean its column, or one outside.
            raise Unreadable("a subquery reads columns that are not known")
        line, marker.children, columns = marker.children[0], [], stand_in.columns()
        while line.children:
            line = line.children[0]
        listed = line.text[line.text.index("[") :] if columns else "[]"
        output = self.reader.columns.listed(listed, line, [column.name for column in columns])
        return stand_in.node(self._typed(output, columns))

    def _view(self, line: Line, printed: list[str], listed: str) -> Node:
        name, is_global = printed[-1], len(printed) > 1
        is_in_function = line.marker is None or any(up.kind == "SQLFunctionNode" for up in upwards(line))
        names = (
            {name} if is_in_function else temp_views.names_meant(self.spark, name, self._relation(line))
        )
        view = temp_views.current(self.spark, min(names), is_global) if len(names) == 1 else None
        if not view and names == {name.lower()} and (source := temp_views.data_source(self.spark, name)):
            columns = leaves.Leaf(table=printed).columns(self.spark)
            output = self.reader.columns.listed(listed, line, [column.name for column in columns])
            return sources.read(datasets_of(self.spark, source), self._typed(output, columns), columns)
        output = self.reader.columns.listed(
            listed, line, [c.name for c in view.output] if view else None
        )
        if view is None:
            note = temp_views.AMBIGUOUS if len(names) > 1 else temp_views.UNSEEN
            return Node("Unknown", output=output, note=note)
        user = next(filter(None, map(self._frame, upwards(line))), self.frame).call
        user.parents = list(dict.fromkeys([*user.parents, view.call]))
        node = self._renumbered(view.node(tuple(Column(c.name) for c in output)), output, view.columns)
        self.uses.append(temp_views.Use(names.pop(), is_global, node))
        return node


def _is_literal(line: Line) -> bool:
    return not any(node.dataset or node.relation for node in bottom_up([line.node], Node.inputs))
