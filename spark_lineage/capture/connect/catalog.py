"""The datasets that a client's `read` names."""

from typing import Any

from spark_lineage import connectors
from spark_lineage.capture import sources
from spark_lineage.capture.remote_lookup import RemoteLookup
from spark_lineage.model import Dataset


def datasets_of(spark: Any, source: Any) -> list[Dataset] | connectors.Query:
    options = {key.lower(): value for key, value in source.options.items()}
    options["format"] = source.format
    paths = source.paths or [options.get("path", "")]
    paths = [options["basepath"]] if "basepath" in options else paths
    if not connectors.is_files(source.format, paths[0]):
        return connectors.datasets(options | {"path": paths[0]}, "read")
    options |= {} if source.schema else {sources.INFERRED: ""}
    return sources.matched(
        map(RemoteLookup(spark).qualified, paths), sources.format_of(source.format, options)
    )
