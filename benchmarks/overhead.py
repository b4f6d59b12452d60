"""What tracking adds to a job's time, within one run.

python -m benchmarks.overhead [--connect | --listener] [JOB ...]

Each round runs the job once in every mode, in a shuffled order, on ten rows, in one warm Spark: with no
patches at all, in a session with a FileStore and, if asked, under the OpenLineage listener. A figure is
the median over the rounds. CPU time is that of Python and the driver's JVM together.
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path

import spark_lineage as spl
from benchmarks import jobs, listener, usage
from tests import sparks


def compare(job, spark, folder, modes, pids):
    def timed(mode):
        spl.uninstall()
        if mode in ("tracked", "idle"):
            spl.install()
        used, start = sum(map(usage.cpu_seconds, pids)), time.perf_counter()
        with modes[mode]():
            job.run(spark, folder)
        return time.perf_counter() - start, sum(map(usage.cpu_seconds, pids)) - used

    order = random.Random(job.name)
    rounds = [
        {mode: timed(mode) for mode in order.sample(list(modes), len(modes))}
        for _ in range(job.warm_up + job.rounds)
    ][job.warm_up :]
    print(f"{job.name:16} {statistics.median(each['plain'][0] for each in rounds):6.2f} s untracked")
    for mode in list(modes)[1:]:
        ratios = [each[mode][0] / each["plain"][0] for each in rounds]
        low, median, high = statistics.quantiles(ratios, n=4)
        wall, cpu = (statistics.median(r[mode][at] - r["plain"][at] for r in rounds) for at in (0, 1))
        added = f"adds {wall:6.3f} s" + f", CPU {cpu:5.2f} s" * bool(pids)
        print(f"  {mode:9} {median:.3f} (quartiles {low:.2f} to {high:.2f})  {added}", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*", help="all by default")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--connect", action="store_true", help="through a Spark Connect server")
    where.add_argument("--listener", action="store_true", help="beside the OpenLineage listener")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        settings = jobs.FULL_SPEED | (listener.settings(folder) if options.listener else {})
        spark = stack.enter_context(sparks.session(folder, options.connect, settings))
        jobs.with_inputs(spark, folder)
        modes, pids = {"plain": nullcontext, "tracked": partial(spl.session, store=folder / "store")}, ()
        if options.listener:
            modes["listener"] = listener.Switch(spark, folder).on
            pids = os.getpid(), usage.jvm_pid(spark)
        print(f"Spark {spark.version}")
        for job in jobs.JOBS:
            if not options.jobs or job.name in options.jobs:
                with_idle = {"idle": nullcontext} if job is jobs.JOBS[0] and not options.listener else {}
                compare(job, spark, folder, modes | with_idle, pids)


if __name__ == "__main__":
    main()
