"""What lineage costs here, beside the OpenLineage Spark listener and beside sqlglot.

python -m benchmarks.peers [listener [JOB ...] | sqlglot [QUERIES]]

The jobs run in three fresh processes: plain, tracked into a FileStore, and under the listener with a
file transport. A round ends when the listener has caught up. CPU and memory are those of Python and
the driver's JVM together. The listener keeps its defaults, by which a very wide write gets
no column lineage; each such job is named.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pyspark

from benchmarks import jobs, queries, usage
from tests import jars, sparks

LISTENER = f"io.openlineage:openlineage-spark_{'2.13' if sparks.VERSION >= (4, 0) else '2.12'}:1.53.0"


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def tracking(folder):
    import spark_lineage as spl  # not in the processes that it is compared with

    return spl.session(store=f"{folder}/store")


def listening(events):
    return {
        "spark.jars": ",".join(map(str, jars.jars(LISTENER))),
        "spark.extraListeners": "io.openlineage.spark.agent.OpenLineageSparkListener",
        "spark.openlineage.transport.type": "file",
        "spark.openlineage.transport.location": str(events),
    }


def run_jobs(mode, names):
    """The median wall and CPU seconds of a round of each job, and the peak megabytes of them all."""
    with tempfile.TemporaryDirectory() as folder:
        events, figures = Path(folder, "events.jsonl"), {}
        spark = jobs.start(folder, listening(events) if mode == "listener" else {})
        pids, bus = (os.getpid(), usage.jvm_pid(spark)), spark._jsc.sc().listenerBus()

        def clocks():
            bus.waitUntilEmpty(600_000)
            return time.perf_counter(), sum(map(usage.cpu_seconds, pids))

        def timed(job):
            before = clocks()
            with tracking(folder) if mode == "ours" else nullcontext():
                job.run(spark, folder)
            return [end - start for start, end in zip(before, clocks(), strict=True)]

        for job in (job for job in jobs.JOBS if not names or job.name in names):
            clocks()
            events.write_text("")
            warm_up = job.warm_up // 3
            rounds = [timed(job) for _ in range(warm_up + max(job.rounds // 5, 1))][warm_up:]
            figures[job.name] = [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]
            print(f"{mode}: {job.name} took {figures[job.name][0]:.2f} s", file=sys.stderr, flush=True)
            if mode == "listener" and '"inputFields"' not in events.read_text():
                print(f"The listener gave {job.name} no column lineage.", flush=True)
        peak = sum(usage.megabytes(pid, "VmHWM") for pid in pids)
        spark.stop()
    return figures, peak


def beside_listener(*names):
    (plain, memory), *others = (
        in_fresh_process(run_jobs, m, names) for m in ("plain", "ours", "listener")
    )
    print(f"Spark {pyspark.__version__}, {LISTENER}\n{'':24}{'plain':>9}{'ours':>9}{'listener':>9}")
    for name, figures in plain.items():
        for at, what in enumerate(("wall s", "CPU s")):
            added = "".join(f"{other[name][at] - figures[at]:+9.2f}" for other, _ in others)
            print(f"{name:16}{what:8}{figures[at]:9.2f}{added}")
    print(
        f"{'peak memory, MB':24}{memory:9.0f}" + "".join(f"{peak - memory:+9.0f}" for _, peak in others)
    )


def beside_sqlglot(count=20):
    """The first half of the queries only warms the JVM."""
    import sqlglot
    from sqlglot.lineage import lineage

    import spark_lineage as spl

    count, seconds = int(count), {}
    schema = sqlglot.MappingSchema(queries.SCHEMA, dialect="spark")

    def timed(what, function, *arguments):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.setdefault(what, []).append(time.perf_counter() - start)
        return result

    def ours(df):
        return {
            name: {f"{source.dataset.split('.')[-1]}.{source.column}" for source in column.sources}
            for name, column in spl.lineage(df).items()
        }

    def leaves(root):
        tables = (node for node in root.walk() if isinstance(node.expression, sqlglot.exp.Table))
        return {f"{node.expression.name}.{node.name.split('.')[-1]}" for node in tables}

    def at_once(sql):
        return {name: leaves(root) for name, root in lineage(None, sql, schema, dialect="spark").items()}

    def one_by_one(sql, names):
        return {name: leaves(lineage(name, sql, schema, dialect="spark")) for name in names}

    with tempfile.TemporaryDirectory() as folder:
        spark = sparks.start(folder, jobs.FULL_SPEED)
        for table, columns in queries.SCHEMA.items():
            spark.sql(
                f"CREATE TABLE {table} ({', '.join(map(' '.join, columns.items()))}) USING parquet"
            )
        agreed = total = 0
        for sql in map(queries.query, range(2 * count)):
            with spl.session(store=spl.MemoryStore()):
                df = timed("Spark's analysis", spark.sql, sql)
                found = timed("ours, on top of that", ours, df)
            theirs = timed("sqlglot, all columns in one call", at_once, sql)
            timed("sqlglot, one call for each column", one_by_one, sql, found)
            agreed, total = (
                agreed + sum(found[name] == theirs[name] for name in found),
                total + len(found),
            )
        spark.stop()
    print(f"Spark {spark.version}, sqlglot {sqlglot.__version__}: {agreed} of {total} columns agree")
    means = {what: statistics.mean(times[count:]) for what, times in seconds.items()}
    for what, mean in means.items():
        ratio = f"  ours takes {means['ours, on top of that'] / mean:.2f} of it" * ("sqlglot" in what)
        print(f"{what:34}{mean * 1000:7.0f} ms a query{ratio}")


if __name__ == "__main__":
    peers = {"listener": beside_listener, "sqlglot": beside_sqlglot}
    for name in sys.argv[1:2] or peers:
        peers[name](*sys.argv[2:])
