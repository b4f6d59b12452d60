"""The datasets that a client's `read` names."""

import re
from typing import Any

from spark_lineage import connectors
from spark_lineage.capture import sources
from spark_lineage.capture.remote_lookup import RemoteLookup
from spark_lineage.model import Dataset
from spark_lineage.plan import versions


def datasets_of(spark: Any, source: Any) -> list[Dataset] | connectors.Query:
    options = {key.lower(): value for key, value in source.options.items()}
    options["format"] = source.format
    paths = source.paths or [options.get("path", "")]
    paths = [options["basepath"]] if "basepath" in options else paths
    if source.format.lower() in ("delta", "iceberg"):
        # Iceberg's `#snapshots` and its like are not the table's rows.
        paths = [re.sub(r"#\w+$", "/metadata", versions.without_version(path)) for path in paths]
    if not connectors.is_files(source.format, paths[0]):
        return connectors.datasets(options | {"path": paths[0]}, "read")
    options |= {} if source.schema else {sources.INFERRED: ""}
    return sources.matched(
        map(RemoteLookup(spark).qualified, paths), sources.format_of(source.format, options)
    )
