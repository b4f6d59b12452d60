"""What the lineage of a TPC-DS query costs here, beside sqlglot: python -m benchmarks.sql

Each query is met once, in a new process. The first is shown apart, as it pays for both tools' start.
"""

import statistics
import tempfile
import time
from collections import defaultdict

import sqlglot
from sqlglot.lineage import lineage

import spark_lineage as spl
from benchmarks import jobs, tpcds
from tests import sparks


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
        spark.stop()
    print(f"Spark {spark.version}, sqlglot {sqlglot.__version__}, {len(seconds['ours'])} queries")
    for what, (first, *others) in seconds.items():
        mean, median = statistics.mean(others) * 1000, statistics.median(others) * 1000
        print(f"{what:18} mean {mean:5.1f} ms, median {median:5.1f}, first {first * 1000:5.0f}")
    ratios = (sum(seconds["ours"][at:]) / sum(seconds["sqlglot"][at:]) for at in (1, 0))
    print("Ours over sqlglot's: {:.2f}, and with the first {:.2f}".format(*ratios))


if __name__ == "__main__":
    main()
