"""Column-level lineage for PySpark."""

from importlib import import_module
from typing import Any

import wrapt

__version__ = "0.1.0"

# Loaded on first use: a job pays only for capture, and a query never imports pyspark.
_HOMES = {
    **dict.fromkeys(("track_df", "session", "tracked_task", "declare"), "tracking"),
    **dict.fromkeys(("lineage", "save_report"), "tracking"),
    "save_store_report": "output.report",
    **dict.fromkeys(("edges_df", "sync_catalog"), "capture.live"),
    **dict.fromkeys(("install", "uninstall"), "capture.patches"),
    "FileStore": "store.file",
    "LineageStore": "store.base",
    "MemoryStore": "store.memory",
    "OpenLineageError": "output.openlineage.transport",
    "build_ol_event": "output.openlineage.api",
    "emit_openlineage": "output.openlineage.api",
    "replay_openlineage": "output.openlineage.api",
    **dict.fromkeys(("load_ipython_extension", "unload_ipython_extension"), "launch"),
    "LineageEdge": "query.graph",
    "LineageEdgeTypes": "query.graph",
    "LineageGraph": "query.graph",
    "LineageNode": "query.graph",
    "LineageNodeStatuses": "query.graph",
    "LineageNodeTypes": "query.graph",
    "get_lineage": "query.lineage",
    "diff": "query.diff",
    "impact": "query.impact",
    "why": "query.why",
    "tagged": "query.tags",
    "check_tag": "query.tags",
    "unused_columns": "query.unused",
    "drop": "query.upkeep",
    "expire": "query.upkeep",
    "set_masking_policy": "query.upkeep",
    "tag": "query.upkeep",
    "undrop": "query.upkeep",
    "unset_masking_policy": "query.upkeep",
    "untag": "query.upkeep",
    "vacuum": "query.upkeep",
    "StoreError": "store.errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def _patch_pyspark(_: object) -> None:
    from spark_lineage.capture.worker import guarded

    with guarded("patch PySpark"):
        import_module(f"{__name__}.capture.patches")


wrapt.register_post_import_hook(_patch_pyspark, "pyspark")
