"""Delta and Iceberg, on their real jars, in a Spark of their own."""
