"""The JSON report. `report.schema.json` describes it."""

import uuid
from collections import Counter
from datetime import UTC, datetime
from functools import cache, lru_cache
from math import inf
from pathlib import PurePath
from typing import Any

from spark_lineage.model import CallSite
from spark_lineage.output.budget import Budget
from spark_lineage.output.steps import StepGraph, StepRef, with_roles
from spark_lineage.output.trace import Role, SourceColumn, Tracer
from spark_lineage.query.flow import Flow, LinkedWrite

FORMAT_VERSION = 1

# Traces repeat whatever they have in common. These are the pools of their budgets.
EXTRA_STEPS = 5_000
EXTRA_SOURCES = 500_000

Json = dict[str, Any]


def document(flow: Flow, title: str, run_id: str | None, *, whole: bool = False) -> Json:
    """The report as JSON data; if `whole`, with no budget. Equal parts are one object: change none."""
    sources_budget = Budget(inf if whole else EXTRA_SOURCES)
    steps = _Steps(flow, Budget(inf if whole else EXTRA_STEPS))
    builder = _Builder(Tracer(flow, sources_budget), steps)
    targets = [builder.target(write) for write in flow.targets]
    sources = list(builder.sources.values())
    meta = {
        "title": title,
        "generated_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "source_count": len(sources),
        "target_count": len(targets),
        "format_version": FORMAT_VERSION,
        "run_id": run_id,
    }
    if sources_budget.refused:
        meta["sources_cut"] = True
    return {"meta": meta, "sources": sources, "targets": targets, **steps.shared()}


class _Steps:
    def __init__(self, flow: Flow, budget: Budget) -> None:
        self._graph, self._budget = StepGraph(flow), budget
        self._shortened: list[tuple[Json, set[StepRef]]] = []
        self._step = cache(self._describe)

    def add_to(self, trace: Json, write: LinkedWrite, key: str, role: Role) -> None:
        """Give a trace all its steps or, past the budget, only the last ones."""
        last = self._graph.last(write, key)
        nodes = self._budget.fit(self._graph.behind(last), len(last))
        if nodes is None:
            self._shortened.append((trace, last))
        trace["steps"] = [self._step(*step) for step in with_roles(nodes or last, last, role)]

    def of_rows(self, write: LinkedWrite) -> list[Json]:
        nodes = sorted(self._graph.behind(self._graph.conditions(write)))
        return [self._step(node, Role.INTERMEDIATE) for node in nodes]

    def shared(self) -> Json:
        """The report's `shared_steps`. Each shortened trace gets the numbers of its own among them."""
        nodes = sorted(self._graph.behind({node for _, last in self._shortened for node in last}))
        numbers = {node: at for at, node in enumerate(nodes)}

        def numbered(some: set[StepRef]) -> list[int]:
            return sorted(numbers[node] for node in some)

        for trace, last in self._shortened:
            trace["shared_steps"] = numbered(last)
        steps = [
            self._step(node, Role.INTERMEDIATE) | {"parents": numbered(self._graph.parents(node))}
            for node in nodes
        ]
        return {"shared_steps": steps} if steps else {}

    def _describe(self, node: StepRef, role: Role) -> Json:
        step = self._graph.step(node, role)
        constants = [constant._asdict() for constant in step.constants]
        code = {"constants": constants, "code_digest": step.code.digest, "commit": step.code.commit}
        return {
            "operation": step.operation,
            "role": step.role.value,
            "args": list(step.args),
            "caller": _caller(step.site),
            "column": step.column,
            "expression": step.expression,
            **({"dataset": step.dataset, "job": step.job} if step.dataset else {}),
            **(code if constants else {}),
        }


class _Builder:
    def __init__(self, tracer: Tracer, steps: _Steps) -> None:
        self.sources: dict[int, Json] = {}  # by root
        self._tracer, self._steps = tracer, steps
        self._counts: Counter[tuple[str, str]] = Counter()
        self._column = cache(self._describe)

    def target(self, write: LinkedWrite) -> Json:
        tracer, target_id = self._tracer, self._id("target", write.name)
        rows = tracer.rows(write)
        row_sources = tracer.sources(rows.inputs)
        columns = {key: tracer.sources(tracer.column(write, key).inputs) for key in write.columns}
        used = (column.root for each in (*columns.values(), row_sources) for column in each)
        sources = [self._source(root) for root in dict.fromkeys([*rows.roots, *used])]
        if sources:
            sources[0]["primary"] = True
        self._note_influence(target_id, columns)
        roles = {key: tracer.role(write, key) for key in columns}
        call = write.event.call(-1)
        return {
            "id": target_id,
            "label": call.operation,
            "name": write.name,
            "job": write.event.job,
            "caller": _caller(call.site),
            "source_dfs": [{key: source[key] for key in ("id", "name", "caller")} for source in sources],
            "columns": list(columns),
            "col_roles": {key: role.value for key, role in roles.items()},
            "traces": {key: self._trace(write, key, roles[key], columns[key]) for key in columns},
            "row_sources": list(map(self._column, row_sources)),
            "row_steps": self._steps.of_rows(write),
            "row_gaps": [{"origin": origin.value, "note": note} for origin, note in rows.gaps],
        }

    def _trace(self, write: LinkedWrite, key: str, role: Role, sources: list[SourceColumn]) -> Json:
        resolved = self._tracer.column(write, key)
        listed = list(map(self._column, sources))
        trace = {"origin": resolved.origin.value, "note": resolved.note, "sources": listed}
        self._steps.add_to(trace, write, key, role)
        return trace

    def _note_influence(self, target_id: str, columns: dict[str, list[SourceColumn]]) -> None:
        for key, sources in columns.items():
            for root, column in dict.fromkeys((source.root, source.column) for source in sources):
                influence = self.sources[root]["influence"]
                influence.setdefault(column, {}).setdefault(target_id, []).append(key)

    def _source(self, at: int) -> Json:
        if at not in self.sources:
            root = self._tracer.roots[at]
            self.sources[at] = {
                "id": self._id("source", root.name),
                "name": root.name,
                "dataset": root.dataset.name,
                "primary": False,
                "caller": _caller(root.site),
                "columns": [column.name for column in root.dataset.columns],
                "influence": {},
            }
        return self.sources[at]

    def _describe(self, column: SourceColumn) -> Json:
        return {
            "src_id": self.sources[column.root]["id"],
            "col": column.column,
            "src_name": column.name,
            "path": list(column.path),
            "type": column.type,
            "subtype": column.subtype.value,
            "masking": column.masking,
        }

    def _id(self, kind: str, name: str) -> str:
        """An id that is the same in every run: made of the name, and how often that came before."""
        self._counts[kind, name] += 1
        return uuid.uuid5(uuid.NAMESPACE_URL, ascii(((kind, name), self._counts[kind, name]))).hex


@lru_cache(maxsize=1024)
def _caller(site: CallSite | None) -> Json:
    if site is None:
        return {"fqn": "", "file": "", "file_short": "", "line": 0}
    return {
        "fqn": f"{site.function}:{site.line}",
        "file": site.file,
        "file_short": PurePath(site.file).name,
        "line": site.line,
    }
