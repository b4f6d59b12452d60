"""How tracking grows with the size of a plan, and whether memory stays flat in a long job.

python -m benchmarks.big_plans [SHAPE ...]
python -m benchmarks.big_plans --long [ROUNDS BATCHES]

Each shape is built at a smaller size and at its full one. `Spark` is the time that the calls take, which
is Spark's own analysis; `ours` is the time from there to the saved HTML and JSON report.
"""

import gc
import os
import sys
import tempfile
import time
from pathlib import Path

from pyspark.sql import functions as F

import spark_lineage as spl
from benchmarks import usage
from tests import sparks

# Spark recurses over a plan, and overflows the default stack at some hundreds of steps.
SETTINGS = {"spark.driver.memory": "4g", "spark.driver.extraJavaOptions": "-Xss64m"}
# Spark's own history of jobs and queries would hide ours, until it is full.
SHORT_HISTORY = dict.fromkeys(
    [f"spark.ui.retained{what}" for what in ("Jobs", "Stages", "Tasks")]
    + ["spark.sql.ui.retainedExecutions", "spark.sql.streaming.ui.retainedProgressUpdates"],
    "10",
)


def wide(read, columns):
    return read(columns).selectExpr(*(f"c{at} + c{at // 2} AS n{at}" for at in range(columns)))


def steps(read, count):
    df = read(20)
    for step in range(count):
        df = df.withColumn(f"c{step % 20}", F.col(f"c{step % 20}") + F.col(f"c{(step + 7) % 20}"))
    return df


def unions(read, times):
    df = read(5)
    for _ in range(times):
        df = df.union(df)
    return df


def nullifs(read, depth):
    tests = "".join(f", c{at + 1})" for at in range(depth))
    df = read(20).selectExpr(f"{'nullif(' * depth}c0{tests} AS n")
    return df.union(df.filter("n > 0"))


def distinct(read, columns):
    return read(columns).distinct()


SHAPES = {
    wide: (1250, 5000),
    steps: (250, 1000),
    unions: (10, 12),
    nullifs: (6, 12),
    distinct: (250, 1000),
}


def measure(spark, folder, shape, size):
    def read(width):
        (source := Path(folder, "source")).mkdir(exist_ok=True)
        return spark.read.schema(", ".join(f"c{at} long" for at in range(width))).parquet(str(source))

    with spl.session(store=spl.MemoryStore()):
        start = time.perf_counter()
        df = shape(read, size)
        built = time.perf_counter()
        usage.reset_peak(os.getpid())
        memory = usage.megabytes(os.getpid(), "VmRSS")
        files = spl.save_report(df, f"{folder}/report")
        seconds = time.perf_counter() - built
    memory = usage.megabytes(os.getpid(), "VmHWM") - memory
    html, document = (file.stat().st_size / 1000 for file in files)
    return (
        f"{shape.__name__:9} {size:5} {built - start:7.2f} s {seconds:7.2f} s {memory:7.1f} MB"
        f" {html:8.0f} kB {document:8.0f} kB"
    )


def held(spark):
    heap, resident = usage.live_heap(spark), usage.megabytes(os.getpid(), "VmRSS")
    return f"Python {resident:6.1f} MB, {len(gc.get_objects()):7} objects   JVM heap {heap:6.1f} MB"


def loop(spark, folder, rounds):
    df = spark.range(10, numPartitions=1).selectExpr("id", "id AS rank")
    for done in range(1, rounds + 1):
        df = df.withColumn("rank", (F.col("rank") + F.col("id")) % 7).filter("rank >= 0")
        df = df.localCheckpoint()
        if done % (rounds // 5) == 0:
            df.write.mode("overwrite").parquet(f"{folder}/ranks")
            print(f"loop   {done:5} {held(spark)}", flush=True)


def stream(spark, folder, batches):
    def write(batch, number):
        batch.withColumn("w", F.col("v") + 1).write.mode("overwrite").parquet(f"{folder}/batches")
        if (number + 1) % (batches // 5) == 0:
            print(f"stream {number + 1:5} {held(spark)}", flush=True)

    rates = spark.readStream.format("rate-micro-batch").options(rowsPerBatch=10, numPartitions=1).load()
    writer = rates.selectExpr("value * 2 AS v").writeStream.foreachBatch(write)
    query = writer.option("checkpointLocation", f"{folder}/checkpoint").start()
    while not query.awaitTermination(1):
        if query.lastProgress and query.lastProgress["batchId"] >= batches - 1:
            break
    query.stop()


def main(arguments):
    with tempfile.TemporaryDirectory() as folder:
        spark = sparks.start(folder, SETTINGS | SHORT_HISTORY)
        print(f"Spark {spark.version}")
        if arguments[:1] == ["--long"]:
            for job, size in zip((loop, stream), map(int, arguments[1:] or (5000, 1000)), strict=True):
                with spl.session(store=f"{folder}/store"):
                    job(spark, folder, size)
        else:
            print("shape      size     Spark      ours  added peak        HTML        JSON")
            measure(spark, folder, steps, 20)  # loads the report's libraries
            for shape, sizes in SHAPES.items():
                for size in sizes if not arguments or shape.__name__ in arguments else ():
                    print(measure(spark, folder, shape, size), flush=True)
        spark.stop()


if __name__ == "__main__":
    main(sys.argv[1:])
