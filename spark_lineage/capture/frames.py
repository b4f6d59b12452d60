"""What we keep for each tracked DataFrame, and the late reading of its plan."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from spark_lineage.capture import jvm, worker
from spark_lineage.capture.jvm import datasets
from spark_lineage.capture.jvm.plans import PlanReader
from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.plan import history
from spark_lineage.plan.operators import Evaluation
from spark_lineage.plan.tree import Attribute, Node
from spark_lineage.plan.values import Relation, UserCall, combine
from spark_lineage.run import Run
from spark_lineage.walk import bottom_up

MAX_HOPS = 1000
_IN_MEMORY = {"LogicalRDD", "LocalRelation", "ExternalRDD", "CommandResult", "Transpose", "MemoryPlan"}

_unindexed: "WeakValueDictionary[int, Frame]" = WeakValueDictionary()
_by_plan: "WeakValueDictionary[int, Frame]" = WeakValueDictionary()
by_rdd: "dict[int, Frame]" = {}
"""The newest frames that were turned into RDDs, by the RDD's id. They hold nothing of the JVM."""


@dataclass(eq=False)
class Frame:
    """It holds the analyzed plan, not the Dataset, which would keep shuffles and broadcasts alive."""

    call: UserCall
    plan: Any
    parents: tuple["Frame", ...] = ()
    run: Run | None = None
    # Where the plan does not show it, the rule that relates the frame to its parents.
    link: Callable[["Frame"], Node] | None = None
    reader: dict[str, str] = field(default_factory=dict)  # the format and options that name its source
    relation: Relation | None = None

    def __post_init__(self) -> None:
        if self.plan is not None:
            _unindexed[self.call.serial] = self

    @cached_property
    def output(self) -> list[Attribute]:
        return jvm.output(self.plan)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return jvm.schema(self.plan.schema())

    def resolve(self) -> Relation:
        """Its lineage. Only the worker thread calls this, so nothing here needs a lock."""
        for frame in bottom_up([self], lambda frame: () if frame.relation else frame.parents):
            frame.relation = frame.relation or frame._evaluate()
        assert self.relation
        return self.relation

    def ancestry(self) -> list["Frame"]:
        """The frames that it was made from, then itself."""
        return bottom_up([self], lambda frame: frame.parents)

    def node(self) -> Node:
        return Node("Known", relation=self.resolve(), output=self.output)

    def pinned(self) -> "Frame":
        """The frame as it is now, whatever becomes of the views that it reads."""
        return self

    def before_running(self) -> None:
        """Called before Spark runs the frame's plan, which we will read at the same time."""

    def detached(self) -> "Frame":
        """A frame with the same lineage that will hold nothing of the JVM."""
        copy = Frame(self.call, None, (self,), self.run)
        worker.submit(lambda: copy.take_over(self))
        return copy

    def take_over(self, other: "Frame") -> None:
        self.relation, self.output, self.parents = other.resolve(), other.output, ()
        self.columns = other.columns

    def cut(self) -> None:
        """Let go of the plans behind a checkpoint, as Spark has."""
        self.relation, self.parents = history.folded(self.resolve(), self.output, self.call), ()

    def _evaluate(self) -> Relation:
        try:
            reading = Reading(self)
            root = self.link(self) if self.link else reading.plans.read(self.plan)
            relation = reading.evaluation().run(root)
            if self.call.label and not relation.reads and not self.parents:
                relation = Evaluation(self.call).run(in_memory(self))  # literals that the user named
            if self.call.depth % 64 == 63:  # Columns that were overwritten would pile up.
                relation = combine(
                    [relation], {column.id: relation[column.id] for column in self.output}
                )
            return relation
        except Exception as error:
            return self._gap(error)

    def _gap(self, error: Exception) -> Relation:
        if not self.plan.resolved():  # a subquery that refers to the columns of its future user
            return Relation()
        worker.failed("read Spark's plan", error)
        note = f"Spark's plan could not be read ({worker.cause(error)})"
        gap = Evaluation(self.call).run(Node("Unknown", output=self.output, note=note))
        self.call.parents = [parent.call for parent in self.parents]
        return combine([*(parent.resolve() for parent in self.parents), gap], gap.values)


def same_columns(frame: Frame) -> Node:
    return Node("Renumber", [frame.parents[0].node()], output=frame.output)


def opaque(frame: Frame) -> Node:
    return Node("Opaque", [parent.node() for parent in frame.parents], output=frame.output)


def statistics(frame: Frame) -> Node:
    return Node("Describe", [frame.parents[0].node()], output=frame.output)


def in_memory(frame: Frame) -> Node:
    return Node("Read", output=frame.output, dataset=Dataset("", Domain.MEMORY, frame.columns))


class Reading:
    """The reading of what one call added to the plans of earlier frames."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.plans = PlanReader(self._recognize, self._leaf, frame.call.operation == "sql")
        self.matched: dict[Frame, None] = {}

    def evaluation(self) -> Evaluation:
        frame, call = self.frame, self.frame.call
        # SQL's parents are only the views that it may have meant.
        copied = [parent for parent in frame.parents if parent not in self.matched and not frame.link]
        used = (
            self.matched if call.operation == "sql" else dict.fromkeys([*frame.parents, *self.matched])
        )
        call.parents = [parent.call for parent in used if parent.call is not call]
        call.depth = 1 + max((parent.depth for parent in call.parents), default=0)
        return Evaluation(call, *history.authors(parent.resolve() for parent in copied))

    def _recognize(self, plan: Any, renumbered: bool) -> Node | None:
        frame = self.frame
        parents = [parent for parent in frame.parents if parent.plan is not None]
        if len(parents) == 1 and plan.equals(parents[0].plan):
            return self._known(parents[0])
        if plan is frame.plan or frame.call.operation.startswith("read.") > bool(parents):
            return None
        while _unindexed:
            _, other = _unindexed.popitem()
            identity = jvm.identity(other.plan)
            if other.call.serial < _by_plan.setdefault(identity, other).call.serial:
                _by_plan[identity] = other
        found = _by_plan.get(jvm.identity(plan))
        if found and found.call.serial < frame.call.serial and plan.equals(found.plan):
            # `cache` or `track_df` may have given the same plan a newer frame, with a label.
            return self._known(
                next((p for p in parents if p is not found and plan.equals(p.plan)), found)
            )
        return (
            self._renumbered(plan, sorted(parents, key=self.matched.__contains__))
            if renumbered
            else None
        )

    def _known(self, frame: Frame) -> Node:
        self.matched[frame] = None
        return Node("Known", relation=frame.resolve())

    def _renumbered(self, plan: Any, candidates: list[Frame]) -> Node | None:
        """On the second side of a self-join, Spark gives a copy of the plan new ids."""
        output = jvm.output(plan) if candidates else []
        for frame in candidates:
            alike = frame.resolve().values and [c.name for c in frame.output] == [c.name for c in output]
            if alike and plan.sameResult(frame.plan):
                self.matched[frame] = None
                return Node("Renumber", [frame.node()], output=output)
        return None

    def _leaf(self, plan: Any, kind: str) -> Node:
        frame = self.frame
        if kind not in _IN_MEMORY:
            return datasets.leaf(plan, kind, frame.reader)
        *ancestors, _ = frame.ancestry()
        if copy := self._renumbered(plan, [a for a in ancestors if a.link and a.plan is not None]):
            return copy
        here, is_sql = replace(frame, plan=None), frame.call.operation == "sql"
        here.output, here.columns = jvm.typed_output(plan)
        if kind == "LogicalRDD" and (hops := _frames_behind(plan.rdd())):
            frame.parents, here.parents = (*frame.parents, *hops), hops
            self.matched |= dict.fromkeys(hops)
            return opaque(here)
        if len(frame.parents) == 1 and not is_sql:
            return opaque(here)  # Spark computed the result on the spot, as it does for `transpose`.
        if kind == "LogicalRDD" and plan.rdd().isCheckpointed():
            return Node("Unknown", output=here.output, note="checkpointed while it was not tracked")
        if kind == "Transpose":
            return Node("Unknown", output=here.output, note="transposed while it was not tracked")
        if kind == "LocalRelation" and is_sql and not self.plans.in_view:
            return Node("Values", output=here.output)
        return in_memory(here)


def _frames_behind(rdd: Any) -> tuple[Frame, ...]:
    """The frames whose `.rdd` an RDD was computed from."""
    found, seen, stack = [], set(), [rdd] if by_rdd else []
    while stack:
        rdd = stack.pop()
        if (id := rdd.id()) in by_rdd:
            found.append(by_rdd[id])
        elif id not in seen:
            stack += [dependency.rdd() for dependency in jvm.items(rdd.dependencies())]
        seen.add(id)
    return tuple(dict.fromkeys(found))
