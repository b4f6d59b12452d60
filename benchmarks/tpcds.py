"""The TPC-DS queries and their tables, from the jar of Spark's own SQL tests."""

import re
import zipfile
from functools import cache

import pyspark

from tests import jars


@cache
def spark_tests():
    (jar,) = jars.jars(f"org.apache.spark:spark-sql_2.13:{pyspark.__version__}:tests", alone=True)
    return zipfile.ZipFile(jar)


def queries():
    paths = sorted(path for path in spark_tests().namelist() if re.match(r"tpcds/\w+\.sql", path))
    return {path[6:-4]: spark_tests().read(path).decode() for path in paths}


def schema():
    """The type of each column of each table, with STRING for CHAR and VARCHAR, as lakes have it."""
    text = spark_tests().read("org/apache/spark/sql/TPCDSSchema.class").decode("latin-1")
    # A class file keeps its strings in order, each between two marks: a table's name, then its columns.
    names = re.findall(r"(?s)\x01\x00.([a-z_]+)\x08", text)
    lists = re.findall(r"(?:\n *\|`.*)+", re.sub(r"(VAR)?CHAR\(\d+\)", "STRING", text))
    return {
        name: dict(re.findall(r"`(\w+)` (\S*[^\s,])", one))
        for name, one in zip(names, lists, strict=False)
    }


def create_tables(spark):
    for table, columns in schema().items():
        spark.sql(f"CREATE TABLE {table} ({', '.join(map(' '.join, columns.items()))}) USING parquet")
