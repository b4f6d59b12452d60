"""The JSON report. `report.schema.json` describes it."""

import uuid
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from spark_lineage.model import CallSite
from spark_lineage.output.flow import Flow, Write
from spark_lineage.output.trace import Root, SourceColumn, Tracer, TraceStep, row_gaps, row_steps

FORMAT_VERSION = 1

Json = dict[str, Any]


def document(flow: Flow, title: str, run_id: str | None) -> Json:
    builder = _Builder(flow)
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
    return {"meta": meta, "sources": sources, "targets": targets}


class _Builder:
    def __init__(self, flow: Flow) -> None:
        self.tracer = Tracer(flow)
        self.sources: dict[int, Json] = {}
        self._counts: dict[tuple[str, ...], int] = {}

    def target(self, write: Write) -> Json:
        target_id = self._id("target", write.name)
        roots = dict.fromkeys(self.tracer.roots_of(write))
        for root in roots:
            self._source(root)
        traces = {}
        for key in write.columns:
            origin, note, _ = self.tracer.column(write, key)
            columns = self.tracer.sources(write, key)
            for column in columns:
                roots[column.root] = None
                influence = self._source(column.root)["influence"]
                reached = influence.setdefault(column.column, {}).setdefault(target_id, [])
                if reached[-1:] != [key]:
                    reached.append(key)
            traces[key] = {
                "origin": origin.value,
                "note": note,
                "sources": [self._column(column) for column in columns],
                "steps": [_step(step) for step in self.tracer.steps(write, key)],
            }
        rows = self.tracer.row_sources(write)
        roots.update(dict.fromkeys(column.root for column in rows))
        sources = [self._source(root) for root in roots]
        if sources:
            sources[0]["primary"] = True
        call = write.call(-1)
        return {
            "id": target_id,
            "label": call.operation,
            "name": write.name,
            "job": write.event.job,
            "caller": _caller(call.site),
            "source_dfs": [{key: source[key] for key in ("id", "name", "caller")} for source in sources],
            "columns": list(traces),
            "col_roles": {key: self.tracer.role(write, key).value for key in traces},
            "traces": traces,
            "row_sources": [self._column(column) for column in rows],
            "row_steps": [_step(step) for step in row_steps(write)],
            "row_gaps": [{"origin": origin.value, "note": note} for origin, note in row_gaps(write)],
        }

    def _source(self, at: int) -> Json:
        if at not in self.sources:
            root: Root = self.tracer.roots[at]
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

    def _column(self, column: SourceColumn) -> Json:
        return {
            "src_id": self._source(column.root)["id"],
            "col": column.column,
            "src_name": column.name,
            "path": list(column.path),
            "type": column.type,
            "subtype": column.subtype.value,
            "masking": column.masking,
        }

    def _id(self, *key: str) -> str:
        """Made of the name, and of how often it came before, so that it is the same in every run."""
        self._counts[key] = self._counts.get(key, 0) + 1
        return uuid.uuid5(uuid.NAMESPACE_URL, ascii((key, self._counts[key]))).hex


def _step(step: TraceStep) -> Json:
    return {
        "operation": step.operation,
        "role": step.role.value,
        "args": list(step.args),
        "caller": _caller(step.site),
        "column": step.column,
        "expression": step.expression,
        **({"dataset": step.dataset, "job": step.job} if step.dataset else {}),
    }


def _caller(site: CallSite | None) -> Json:
    if site is None:
        return {"fqn": "", "file_short": "", "line": 0}
    return {
        "fqn": f"{site.function}:{site.line}",
        "file_short": PurePath(site.file).name,
        "line": site.line,
    }
