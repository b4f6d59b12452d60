"""The lineage rules: pure functions over a plain copy of Spark's analyzed plan."""
