"""The steps of a flow as one graph. A trace's steps are all that lies behind its last ones."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from spark_lineage.model import CallSite, Constant
from spark_lineage.output.trace import Role
from spark_lineage.query.definitions import Code
from spark_lineage.query.flow import Flow, LinkedWrite

_READ, _FORMULA, _WRITE = range(3)


@dataclass(frozen=True)
class TraceStep:
    """A formula or, if it has a `dataset`, the write or the read by which a column crossed that."""

    operation: str
    args: tuple[str, ...]
    site: CallSite | None
    role: Role
    column: str
    expression: str
    job: str
    dataset: str | None = None
    constants: tuple[Constant, ...] = field(default=(), repr=False)
    code: Code = field(default=Code(), repr=False, compare=False)


class StepRef(NamedTuple):
    """Where a step stands in a flow. Sorted, they come oldest first."""

    write: int  # in `Flow.writes`
    kind: int
    at: int  # a read's source or a formula's step, in the event
    column: str = ""  # that was read or written


class StepGraph:
    """The formulas of a flow, and the reads and writes between jobs. Carrying a column is no step."""

    def __init__(self, flow: Flow) -> None:
        self._writes = flow.writes
        self._numbers = {write: at for at, write in enumerate(flow.writes)}
        self.parents = cache(self._parents)

    def last(self, write: LinkedWrite, key: str) -> set[StepRef]:
        """The formulas that made a column, and its reads of columns that earlier writes made."""
        number, made = self._numbers[write], write.columns[key]
        reads = (link for link in made.inputs if write.makers(link.source, link.column))
        return {StepRef(number, _READ, i.source, i.column) for i in reads} | self._formulas(
            number, made.steps
        )

    def conditions(self, write: LinkedWrite) -> set[StepRef]:
        """A write's own filters, joins, groupings and sorts."""
        steps = (at for made in write.event.rows for at in made.steps)
        return self._formulas(self._numbers[write], steps)

    def behind(self, last: Collection[StepRef]) -> Iterator[StepRef]:
        """These and all their ancestors, each once. It goes only as far as it is asked to."""
        seen, queue = set(last), list(last)
        yield from last
        for node in queue:
            for parent in self.parents(node):
                if parent not in seen:
                    seen.add(parent)
                    queue.append(parent)
                    yield parent

    def step(self, node: StepRef, role: Role = Role.INTERMEDIATE) -> TraceStep:
        """The step that a reference stands for. A formula gets `role`, and any other PASSTHROUGH."""
        write = self._writes[node.write]
        event = write.event
        if node.kind == _FORMULA:
            step = event.steps[node.at]
            call = event.call(step.call)
            what = call.operation, call.args, event.site(step), role, step.column, step.expression
            return TraceStep(*what, event.job, None, step.constants, Code.of(event))
        column, is_read = node.column, node.kind == _READ
        dataset = write.sources[node.at] if is_read else write.target
        call = event.call(event.sources[node.at].call if is_read else -1)
        return TraceStep(
            call.operation,
            call.args,
            call.site,
            Role.PASSTHROUGH,
            column,
            column,
            event.job,
            dataset.name,
        )

    def _parents(self, node: StepRef) -> set[StepRef]:
        write = self._writes[node.write]
        if node.kind == _FORMULA:
            return self._formulas(node.write, write.event.steps[node.at].parents)
        if node.kind == _WRITE:
            return self.last(write, node.column)
        makers = write.makers(node.at, node.column)
        return {StepRef(self._numbers[maker], _WRITE, 0, key) for maker, key in makers}

    @staticmethod
    def _formulas(write: int, steps: Iterable[int]) -> set[StepRef]:
        return {StepRef(write, _FORMULA, at) for at in steps}


def with_roles(
    nodes: Iterable[StepRef], last: set[StepRef], role: Role
) -> Iterator[tuple[StepRef, Role]]:
    """Each step with its role, oldest first. The last ones have their column's role."""
    return ((node, role if node in last else Role.INTERMEDIATE) for node in sorted(nodes))
