"""What tracking adds to a job's wall time, as a ratio within one run.

python -m benchmarks.overhead [--connect] [JOB ...]

Rounds of each job alternate between no patches at all and a session with a FileStore, on ten rows, in
one warm Spark. The figure is the median of the ratios of neighbouring rounds.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import spark_lineage as spl
from benchmarks import jobs
from tests import sparks


def timed(job, spark, folder, mode):
    spl.uninstall() if mode == "plain" else spl.install()
    start = time.perf_counter()
    with spl.session(store=f"{folder}/store") if mode == "tracked" else nullcontext():
        job.run(spark, folder)
    return time.perf_counter() - start


def compare(job, spark, folder, mode):
    for _ in range(job.warm_up):
        timed(job, spark, folder, mode)
    pairs = []
    for number in range(job.rounds):
        order = ("plain", mode) if number % 2 else (mode, "plain")
        seconds = {one: timed(job, spark, folder, one) for one in order}
        pairs.append((seconds["plain"], seconds[mode] / seconds["plain"]))
    plain, ratios = zip(*pairs, strict=True)
    low, median, high = statistics.quantiles(ratios, n=4)
    print(
        f"{job.name:16} {mode:8} {statistics.median(plain):7.2f} s   {median:.3f}",
        f" (quartiles {low:.3f} to {high:.3f})",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*", help="all by default")
    parser.add_argument("--connect", action="store_true", help="through a Spark Connect server")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        sparks.session(Path(folder), options.connect, jobs.FULL_SPEED) as spark,
    ):
        jobs.with_inputs(spark, folder)
        print(f"Spark {spark.version}: job, mode, untracked time, ratio")
        for job in jobs.JOBS:
            if not options.jobs or job.name in options.jobs:
                compare(job, spark, folder, "tracked")
        if not options.jobs or "idle" in options.jobs:
            compare(jobs.JOBS[0], spark, folder, "idle")


if __name__ == "__main__":
    main()
