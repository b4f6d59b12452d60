"""The only code that touches pyspark or py4j."""
