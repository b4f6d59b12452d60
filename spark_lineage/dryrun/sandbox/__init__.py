"""The process in which one job is tried. Spark analyzes its plans there, and runs none on its data."""
