"""The jobs that are timed. Each works on ten rows, where a fixed cost shows the most."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pyspark.sql import Window
from pyspark.sql import functions as F

from tests import sparks

FULL_SPEED = {"spark.driver.extraJavaOptions": "", "spark.driver.memory": "4g"}


def start(folder, extra=None):
    return with_inputs(sparks.start(folder, FULL_SPEED | (extra or {})), folder)


def with_inputs(spark, folder):
    for width in (20, 200, 1000):
        columns = [f"id + {number} AS c{number}" for number in range(width)]
        spark.range(10).selectExpr(*columns).write.parquet(f"{folder}/in{width}")
    spark.sql("CREATE TABLE sums (a BIGINT, b BIGINT) USING parquet")
    return spark


def chain(width, steps, spark, folder):
    df = spark.read.parquet(f"{folder}/in{width}")
    for step in range(steps):
        df = df.withColumn(f"n{step}", F.col(f"c{step % width}") * 2 + F.col(f"c{(step + 7) % width}"))
    df.write.mode("overwrite").parquet(f"{folder}/out")


def dependent_chain(width, steps, spark, folder):
    df = spark.read.parquet(f"{folder}/in{width}").withColumn("n0", F.col("c0"))
    for step in range(1, steps):
        df = df.withColumn(f"n{step}", F.col(f"n{step - 1}") % 7 + F.col(f"c{step % 20}"))
    df.write.mode("overwrite").parquet(f"{folder}/out")


def report(spark, folder):
    """The calls of an everyday job: a cleaning, a join, a window and an aggregate."""
    orders = spark.read.parquet(f"{folder}/in20").filter("c3 > 0").na.fill(0)
    buyers = spark.read.parquet(f"{folder}/in200").select("c0", F.col("c150").alias("region"))
    joined = orders.join(buyers, "c0", "left").withColumn("net", F.col("c1") * F.col("c2") - F.col("c3"))
    sized = joined.withColumn("size", F.when(F.col("net") > 20, "large").otherwise("small"))
    ranked = sized.withColumn("place", F.rank().over(Window.partitionBy("region").orderBy("net")))
    totals = ranked.where("place < 4").groupBy("region", "size").agg(F.sum("net"), F.countDistinct("c4"))
    totals.toDF("region", "size", "net", "n").write.mode("overwrite").parquet(f"{folder}/out")


def small_writes(count, spark, folder):
    df = spark.read.parquet(f"{folder}/in20")
    for number in range(count):
        small = df.filter(F.col("c0") > number % 5).select("c1", (F.col("c2") + number).alias("v"))
        small.write.mode("overwrite").parquet(f"{folder}/small{number % 10}")


def sql_inserts(count, spark, folder):
    spark.read.parquet(f"{folder}/in20").createOrReplaceTempView("numbers")
    for number in range(count):
        spark.sql(
            f"INSERT OVERWRITE sums SELECT c1, sum(c2 + {number}) FROM numbers WHERE c0 > 1 GROUP BY c1"
        )


class Job(NamedTuple):
    name: str
    run: Callable
    warm_up: int
    rounds: int


JOBS = [
    Job("20x30", partial(chain, 20, 30), 20, 60),
    Job("20x30-dependent", partial(dependent_chain, 20, 30), 5, 40),
    Job("join-window-sum", report, 10, 40),
    Job("200x100", partial(chain, 200, 100), 2, 16),
    Job("200x60-dependent", partial(dependent_chain, 200, 60), 1, 12),
    Job("1000x100", partial(chain, 1000, 100), 1, 8),
    Job("20-sql-inserts", partial(sql_inserts, 20), 2, 12),
    Job("50-writes", partial(small_writes, 50), 1, 6),
]
