"""What the lineage of a large analytic query costs here, beside sqlglot.

python -m benchmarks.sql [QUERIES]

As many other queries come first, to warm the JVM. Our first query is shown too: it is the only one that
meets no formula whose shape we have seen before.
"""

import statistics
import sys
import tempfile
import time

import sqlglot
from sqlglot.lineage import lineage

import spark_lineage as spl
from benchmarks import jobs, queries
from tests import sparks


def main(count=20):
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
            agreed += sum(found[name] == theirs[name] for name in found)
            total += len(found)
        spark.stop()
    print(f"Spark {spark.version}, sqlglot {sqlglot.__version__}: {agreed} of {total} columns agree")
    means = {what: statistics.mean(times[count:]) for what, times in seconds.items()}
    for what, mean in means.items():
        ratio = f"  ours takes {means['ours, on top of that'] / mean:.2f} of it" * ("sqlglot" in what)
        print(f"{what:34}{mean * 1000:7.0f} ms a query, the first {seconds[what][0] * 1000:5.0f}{ratio}")


if __name__ == "__main__":
    main(*sys.argv[1:])
