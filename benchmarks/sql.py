"""What the lineage of a TPC-DS query costs, beside sqlglot and beside running it.

python -m benchmarks.sql

Each query is met once, in a new process. The first is shown apart, as it pays for both tools' start.
"""

import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import nullcontext

import sqlglot
from sqlglot.lineage import lineage

import spark_lineage as spl
from benchmarks import jobs, tpcds
from tests import sparks


def as_tables(spark, folder):
    """The seconds for every third query, tracked and untracked, after a run that warms Spark."""
    seconds = {True: 0, False: 0}
    spark.conf.set("spark.sql.ansi.enabled", "false")  # The tables are empty, and some queries divide.
    for at, sql in enumerate(list(tpcds.queries().values())[::3]):
        names = ", ".join(f"c{number}" for number in range(len(spark.sql(sql).columns)))
        for turn, is_tracked in enumerate((False, at % 2 == 0, at % 2 == 1)):
            spl.install() if is_tracked else spl.uninstall()
            with spl.session(store=f"{folder}/store") if is_tracked else nullcontext():
                start = time.perf_counter()
                spark.sql(
                    f"CREATE TABLE t{at}_{turn} USING parquet AS SELECT * FROM ({sql}) AS q({names})"
                )
                seconds[is_tracked] += (time.perf_counter() - start) * bool(turn)
    return seconds[True], seconds[False]


def main():
    seconds = defaultdict(list)
    schema = sqlglot.MappingSchema(tpcds.schema(), dialect="spark")

    def timed(what, function, *arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds[what].append(time.perf_counter() - start)
        return result

    with tempfile.TemporaryDirectory() as folder:
        spark = sparks.start(folder, jobs.FULL_SPEED)
        tpcds.create_tables(spark)
        with spl.session(store=spl.MemoryStore()):
            for sql in tpcds.queries().values():
                timed("ours", spl.lineage, timed("Spark's analysis", spark.sql, sql))
                timed("sqlglot", lineage, None, sql, schema, dialect="spark")
        tracked, untracked = as_tables(spark, folder)
        spark.stop()
    print(f"Spark {spark.version}, sqlglot {sqlglot.__version__}, {len(seconds['ours'])} queries")
    for what, (first, *others) in seconds.items():
        mean, median = statistics.mean(others) * 1000, statistics.median(others) * 1000
        print(f"{what:18} mean {mean:5.1f} ms, median {median:5.1f}, first {first * 1000:5.0f}")
    ratios = (sum(seconds["ours"][at:]) / sum(seconds["sqlglot"][at:]) for at in (1, 0))
    print("Ours over sqlglot's: {:.2f}, and with the first {:.2f}".format(*ratios))
    print(
        f"As CREATE TABLE AS: {untracked:.1f} s untracked, and {tracked / untracked:.3f} of that tracked"
    )


if __name__ == "__main__":
    main()
