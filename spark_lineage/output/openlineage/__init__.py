"""Events in OpenLineage's format, and their way to a collector."""

from spark_lineage.output.openlineage.emitter import Emitter

__all__ = ["Emitter"]
