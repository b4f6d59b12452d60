"""Importing this tracks the rest of the process, as the SPARK_LINEAGE_* variables say."""

from spark_lineage.launch import start

start()
