"""`spark-lineage plan`: jobs are run with no data, on the base and on the working tree."""
