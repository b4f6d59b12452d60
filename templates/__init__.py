"""The viewer, installed as `spark_lineage.templates`."""
