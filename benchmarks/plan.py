"""`plan` against really running the same jobs on ten rows: python -m benchmarks.plan [JOBS...]"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests import sparks
from tests.dryrun.repositories import Repository

FIRST = """\
rows = spark.range(10).selectExpr("id", "id % 3 AS shop", "id * 1.5 AS amount", "'paid' AS status")
rows.withColumn("net", F.col("amount") / 1.19).write.mode("overwrite").parquet("DATA/0")
"""
LATER = [
    """\
df = spark.read.parquet("DATA/{before}").where("status = 'paid'")
totals = df.groupBy("shop").agg(F.sum("net").alias("total"))
df.join(totals, "shop").withColumn("net", F.col("net") / F.col("total") + {at}).drop("total")\\
    .write.mode("overwrite").parquet("DATA/{at}")
""",
    """\
spark.read.parquet("DATA/{before}").createOrReplaceTempView("t")
spark.sql("SELECT id, shop, status, net + rank() OVER (PARTITION BY shop ORDER BY id) net FROM t")\\
    .write.mode("overwrite").parquet("DATA/{at}")
""",
]


def timed(action):
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def measure(count, folder):
    repository = Repository(folder)
    jobs = [FIRST, *(LATER[at % 2].format(at=at, before=at - 1) for at in range(1, count))]
    repository.write({f"jobs/job{at}.py": code for at, code in enumerate(jobs)})
    repository.commit()
    settings = " ".join(f"--conf '{key}={value}'" for key, value in sparks.settings(folder).items())
    variables = os.environ | {"PYSPARK_SUBMIT_ARGS": f"{settings} pyspark-shell"}

    def run_all():
        for at in range(count):
            command = [
                sys.executable,
                "-m",
                "spark_lineage",
                "run",
                "-s",
                repository.store,
                f"jobs/job{at}.py",
            ]
            subprocess.run(
                command, cwd=repository.folder, env=variables, check=True, capture_output=True
            )

    real, _ = timed(run_all)
    repository.edit("jobs/job0.py", "1.19", "1.21")
    planned, (code, plan) = timed(repository.command)
    assert code == 0 and len(plan["jobs"]) == count, plan
    print(
        f"{count} jobs: run {real:.1f} s, plan {planned:.1f} s, ratio {planned / real:.2f}", flush=True
    )


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (3, 30)):
        with tempfile.TemporaryDirectory() as folder:
            measure(count, Path(folder))
