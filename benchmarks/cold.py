"""A whole process, from Python's start to its exit, tracked and not: python -m benchmarks.cold"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests import sparks

ROUNDS = 7
JOB = """
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.config(map={settings}).getOrCreate()
orders = spark.range(10).selectExpr("id", "id % 3 AS shop", "id * 1.5 AS amount")
orders.write.mode("overwrite").parquet("orders")
totals = spark.read.parquet("orders").groupBy("shop").agg(F.sum("amount").alias("sum"))
totals.write.mode("overwrite").parquet("totals")
"""


def seconds(folder, *launcher):
    start = time.perf_counter()
    subprocess.run([sys.executable, *launcher, "job.py"], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.py").write_text(JOB.format(settings=sparks.settings(folder)))
        tracking = "-m", "spark_lineage", "run", "--store", "store"
        rounds = [(seconds(folder), seconds(folder, *tracking)) for _ in range(ROUNDS)]
    low, median, high = statistics.quantiles((tracked / plain for plain, tracked in rounds), n=4)
    plain = statistics.median(plain for plain, _ in rounds)
    print(f"{plain:.1f} s untracked, tracked {median:.3f} (quartiles {low:.2f} to {high:.2f})")
