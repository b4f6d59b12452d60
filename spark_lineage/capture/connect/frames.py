"""A DataFrame on a Connect server. Its plan binds late, so it is explained whenever it is written."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from spark_lineage.capture import worker
from spark_lineage.capture.connect import server
from spark_lineage.capture.connect.explained import Explained
from spark_lineage.capture.connect.requests import Request, Unreadable
from spark_lineage.capture.frames import Frame
from spark_lineage.model import Column
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.tree import Node
from spark_lineage.plan.values import Relation

_by_plan: "WeakValueDictionary[int, RemoteFrame]" = WeakValueDictionary()


@dataclass(eq=False)
class RemoteFrame(Frame):
    spark: Any = None
    sources: dict[int, tuple[Column, ...]] | None = None  # the schemas of the files in it, by plan id

    def __post_init__(self) -> None:
        self.follow(self.parents)
        _by_plan[self.plan._plan_id] = self

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return server.schema(self.spark, self.message())

    def message(self) -> Any:
        return self.plan.plan(self.spark.client)

    def resolve(self) -> Relation:
        if self.link and not self.relation:
            self.relation = self._guarded(self.link)
        return self.relation or self._guarded(lambda _: self._explained().tree())

    def pinned(self) -> Frame:
        self.before_running()
        copy = self.detached()
        if any(frame.call.operation in ("sql", "table", "read.table") for frame in self.ancestry()):
            worker.flush()  # It may read the very view that it is about to replace.
        return copy

    def before_running(self) -> None:
        """The server lists a source's files and infers its schema once, unless two ask at a time.

        That is the job's own work, however long it takes, and the job's own call reports its failure.
        """
        for end in self._remote_ancestry():
            if end.sources is None and not (end.parents or end.link):
                with suppress(Exception):
                    marked = Request.of(end.message()).marked
                    reads = (one for one in marked if one.read.HasField("data_source"))
                    end.sources = {one.common.plan_id: server.schema(self.spark, one) for one in reads}

    def _remote_ancestry(self) -> list["RemoteFrame"]:
        return [frame for frame in self.ancestry() if isinstance(frame, RemoteFrame)]

    def _explained(self) -> Explained:
        ancestry = self._remote_ancestry()
        # `declare` gives a plan a second frame, which this one may or may not come after.
        tracked: dict[int, Frame] = {**_by_plan, **{frame.plan._plan_id: frame for frame in ancestry}}
        schemas = {id: columns for frame in ancestry for id, columns in (frame.sources or {}).items()}
        return Explained(self.spark, self, self.message(), tracked, schemas)

    def _guarded(self, tree: Callable[[Frame], Node]) -> Relation:
        try:
            return self.evaluated(Evaluation(self.call), tree(self))
        except Unreadable as cause:
            return self.unknown(str(cause))
        except Exception as error:
            gap = self.unknown(error)  # If this fails too, so does the user's own call.
            if "AnalysisException" not in type(error).__name__:
                worker.failed("read Spark's plan", error)
            return gap
