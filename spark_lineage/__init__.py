"""Column-level lineage for PySpark."""

from importlib import import_module
from typing import TYPE_CHECKING

import wrapt

from spark_lineage.version import __version__ as __version__

# The public names of each module. It is loaded when one is first used, so a job pays only for capture,
# and a question never imports pyspark. The imports below tell type checkers the same.
_API = {
    "api.questions": "blame check_tag get_lineage impact mapping search tagged unused_columns uses why",
    "api.reports": "diff save_store_report",
    "api.upkeep": "alias approve drop expire purged record_use set_masking_policy tag unalias "
    "unapprove undrop "
    "unset_masking_policy untag vacuum",
    "capture.live": "edges_df sync_catalog",
    "capture.patches": "install uninstall",
    "emitting": "build_ol_event emit_openlineage replay_openlineage",
    "errors": "AmbiguousError ArgumentError DamagedError IncompleteError LineageError "
    "NewerFormatError NotFoundError OpenLineageError StoreError",
    "importing.importer": "import_openlineage",
    "launch": "load_ipython_extension unload_ipython_extension",
    "query.graph": "LineageEdge LineageEdgeTypes LineageGraph LineageNode LineageNodeStatuses "
    "LineageNodeTypes",
    "store.base": "LineageStore",
    "store.file": "FileStore",
    "store.memory": "MemoryStore",
    "tracking": "declare lineage save_report session track_df tracked_task",
}
_HOMES = {name: module for module, names in _API.items() for name in names.split()}

if TYPE_CHECKING:
    from spark_lineage.api.questions import (
        blame as blame,
        check_tag as check_tag,
        get_lineage as get_lineage,
        impact as impact,
        mapping as mapping,
        search as search,
        tagged as tagged,
        unused_columns as unused_columns,
        uses as uses,
        why as why,
    )
    from spark_lineage.api.reports import diff as diff, save_store_report as save_store_report
    from spark_lineage.api.upkeep import (
        alias as alias,
        approve as approve,
        drop as drop,
        unalias as unalias,
        unapprove as unapprove,
        expire as expire,
        purged as purged,
        record_use as record_use,
        set_masking_policy as set_masking_policy,
        tag as tag,
        undrop as undrop,
        unset_masking_policy as unset_masking_policy,
        untag as untag,
        vacuum as vacuum,
    )
    from spark_lineage.capture.live import edges_df as edges_df, sync_catalog as sync_catalog
    from spark_lineage.capture.patches import install as install, uninstall as uninstall
    from spark_lineage.emitting import (
        build_ol_event as build_ol_event,
        emit_openlineage as emit_openlineage,
        replay_openlineage as replay_openlineage,
    )
    from spark_lineage.errors import (
        AmbiguousError as AmbiguousError,
        ArgumentError as ArgumentError,
        DamagedError as DamagedError,
        IncompleteError as IncompleteError,
        LineageError as LineageError,
        NewerFormatError as NewerFormatError,
        NotFoundError as NotFoundError,
        OpenLineageError as OpenLineageError,
        StoreError as StoreError,
    )
    from spark_lineage.importing.importer import import_openlineage as import_openlineage
    from spark_lineage.launch import (
        load_ipython_extension as load_ipython_extension,
        unload_ipython_extension as unload_ipython_extension,
    )
    from spark_lineage.query.graph import (
        LineageEdge as LineageEdge,
        LineageEdgeTypes as LineageEdgeTypes,
        LineageGraph as LineageGraph,
        LineageNode as LineageNode,
        LineageNodeStatuses as LineageNodeStatuses,
        LineageNodeTypes as LineageNodeTypes,
    )
    from spark_lineage.store.base import LineageStore as LineageStore
    from spark_lineage.store.file import FileStore as FileStore
    from spark_lineage.store.memory import MemoryStore as MemoryStore
    from spark_lineage.tracking import (
        declare as declare,
        lineage as lineage,
        save_report as save_report,
        session as session,
        track_df as track_df,
        tracked_task as tracked_task,
    )
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


def _patch_pyspark(_: object) -> None:
    from spark_lineage.capture.worker import guarded

    with guarded("patch PySpark"):
        import_module(f"{__name__}.capture.patches")


wrapt.register_post_import_hook(_patch_pyspark, "pyspark")
