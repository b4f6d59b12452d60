"""Declarative Pipelines. The server runs their flows, and we read each once its tables are there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from spark_lineage import naming
from spark_lineage.capture import calls, catalogs, gaps, worker
from spark_lineage.capture.connect import flows, sessions
from spark_lineage.capture.connect.flows import Flow, Graph
from spark_lineage.capture.connect.frames import frame_of_plan
from spark_lineage.capture.recording import Recording
from spark_lineage.capture.writer_call import Settings, WriterCall
from spark_lineage.model import Action, Domain
from spark_lineage.plan import commands, effects
from spark_lineage.plan.effects import Mode, WriteFacts
from spark_lineage.plan.events import Change
from spark_lineage.walk import bottom_up

_PROGRESS = re.compile(r"Flow '?(\S+?)'? (has COMPLETED|is RUNNING)")


def note_definition(client: Any, command: Any) -> None:
    kind = command.WhichOneof("command_type")
    if not kind.startswith("define_"):
        return
    sent = getattr(command, kind)
    graph = _graph(client, sent.dataflow_graph_id)
    if kind == "define_output":
        graph.define_output(sent)
    elif kind == "define_flow":
        frame = frame_of_plan(sent.relation_flow_details.relation)
        graph.spark = frame.spark if frame else graph.spark
        graph.define_flow(sent)
    elif kind == "define_sql_graph_elements":
        graph.define_sql(sent.sql_text)


def _graph(client: Any, id: str) -> Graph:
    from pyspark.sql.connect.session import SparkSession

    graphs = sessions.of(client).graphs
    if id not in graphs:
        graphs[id] = Graph(SparkSession.active())
    return graphs[id]  # type: ignore[no-any-return]


def following(client: Any, start: Any, answers: Iterator[Any]) -> Iterator[Any]:
    """Passes on the answers to the command that starts a run, and records the run when they end."""
    update = _Update(client, start)
    try:
        for answer in answers:
            with worker.guarded("follow a pipeline"):
                update.see(answer)
            yield answer
        update.has_succeeded = True
    finally:
        with worker.guarded("record a pipeline"):
            update.record()


@dataclass
class _Update:
    """One run of a pipeline."""

    client: Any
    start: Any
    has_succeeded: bool = False
    progress: dict[str, str] = field(default_factory=dict)  # by the flow's name

    def see(self, answer: Any) -> None:
        told = answer.get("pipeline_event_result")
        if found := told and _PROGRESS.match(told.event.message):
            self.progress[flows.key(naming.split(found[1]))] = found[2]

    def record(self) -> None:
        self.graph = _graph(self.client, self.start.dataflow_graph_id)
        sessions.of(self.client).changes += 1
        if not self.graph.flows:
            gap = "this pipeline was defined before tracking began"
            self.graph.flows.append(Flow([], None, calls.user_call("pipeline"), gap=gap))
        read = (worker.finish(worker.submit(partial(self._read, flow))) for flow in self.graph.flows)
        writes = list(filter(None, read))
        emptied: set[str] = set()
        # A read is credited to the writes before it, so each table is stored after its sources.
        for write in bottom_up(writes, lambda one: (other for other in writes if one.reads(other))):
            changes, target = [write.change], write.change.target
            if write.starts_afresh and target.name not in emptied:
                emptied.add(target.name)
                changes.insert(0, Change(Action.OVERWRITE, target))
            recording = Recording(write.flow.call, calls.current_run(), self.graph.spark, changes.copy)
            recording.succeeded(write.settle)

    def _has_run(self, flow: Flow, kind: str) -> bool:
        """A stream that failed may have written some batches."""
        start = self.start
        if flow.target is None:
            return True
        if kind in (flows.TEMPORARY, flows.VIEW):
            return kind == flows.VIEW and self.has_succeeded
        if self.has_succeeded:
            chosen = [*start.refresh_selection, *start.full_refresh_selection]
            return not chosen or self._is_among(flow.target, chosen)
        wanted = ("has COMPLETED", "is RUNNING")[: 1 if kind == flows.MATERIALIZED else 2]
        return self._is_among(flow.name, [name for name, to in self.progress.items() if to in wanted])

    def _is_among(self, name: list[str], names: Any) -> bool:
        lookup = catalogs.of(self.graph.spark)
        same_end = (parts for parts in map(naming.split, names) if parts[-1].lower() == name[-1].lower())
        return any(lookup.by_name(parts).name == lookup.by_name(name).name for parts in same_end)

    def _read(self, flow: Flow) -> "_Write | None":
        kind, spark = self.graph.kind_of(flow), self.graph.spark
        if not self._has_run(flow, kind):
            return None
        if not (flow.frame and flow.target):
            return _Write(flow, gaps.of_table(spark, flow.target, flow.gap))
        frame, table = self.graph.readable(flow), naming.join(flow.target)
        if kind == flows.VIEW:
            view, effect = (
                catalogs.of(spark).table(flow.target),
                effects.of(WriteFacts(Mode.REPLACE, Domain.VIEW)),
            )
            relation = frame.resolve()
            return _Write(
                flow, commands.write(effect, view, relation, frame.output, frame.columns, view.columns)
            )
        if kind == flows.SINK:
            sink = self.graph.sinks[flows.key(flow.target)]
            writer = WriterCall(spark, "start", Settings(sink.format.lower()))
            writer.settings.add_options(sink.options)
        elif kind == flows.MATERIALIZED:
            writer = WriterCall(spark, "saveAsTable", Settings("parquet", "overwrite"), table)
        else:
            writer = WriterCall(spark, "toTable", Settings(), table)
        earlier = list(flow.call.parents)
        (change,) = writer.changes(frame, flow.call)
        if frame.call is flow.call:
            flow.call.parents = earlier
        if flow.gap:
            gap = gaps.of_table(spark, flow.target, flow.gap)
            return _Write(flow, gaps.from_any_of(gap, change))
        is_chosen = self.start.full_refresh_all or self._is_among(
            flow.target, self.start.full_refresh_selection
        )
        return _Write(
            flow, change, writer, kind == flows.STREAMING and is_chosen and self._may_reset(flow)
        )

    def _may_reset(self, flow: Flow) -> bool:
        assert flow.target
        properties = catalogs.of(self.graph.spark).storage(flow.target).properties
        return properties.get("pipelines.reset.allowed") != "false"


@dataclass(eq=False)
class _Write:
    flow: Flow
    change: Change
    writer: WriterCall | None = None
    starts_afresh: bool = False

    def reads(self, other: "_Write") -> bool:
        return any(
            read.dataset.name == other.change.target.name for read in self.change.relation.reads.values()
        )

    def settle(self, event: Any) -> Any:
        return self.writer.settled(event) if self.writer and event.kind else event
