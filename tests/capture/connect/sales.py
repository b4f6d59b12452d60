"""A small table, and jobs on it that a server must not be made to analyze twice."""

import sys
import uuid

import pyspark
from pyspark.sql import functions as classic_functions
from pyspark.sql.connect import functions as F
from pyspark.sql.connect.session import SparkSession

import spark_lineage as spl
from tests.reports import edges, writes


def make_sales(session, database):
    session.sql(f"CREATE DATABASE {database}")
    session.sql(f"USE {database}")
    session.sql(
        "CREATE TABLE s USING parquet AS VALUES (1, 'a', 2.5D), (2, 'b', 1D) AS t(id, kind, amt)"
    )


class Pieces:
    @staticmethod
    def analyze(*given):
        from pyspark.sql.types import StringType, StructType
        from pyspark.sql.udtf import AnalyzeResult

        return AnalyzeResult(StructType().add("x", StringType()).add("y", StringType()))

    def eval(self, *given):
        yield "x", "y"


def register_pieces(remote):
    pyspark.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    remote.udtf.register("pieces", pieces := F.udtf(Pieces))
    return pieces


def written(session, code, tmp_path):
    return edges(last_write(session, code, tmp_path))


def last_write(session, code, tmp_path):
    is_remote, store = isinstance(session, SparkSession), spl.MemoryStore()
    names = {"spark": session, "F": F if is_remote else classic_functions, "files": tmp_path / "files"}
    if is_remote:
        names["pieces"] = register_pieces(session)
    with spl.session(store=store):
        names |= {"s": session.table("s"), "out": str(tmp_path / uuid.uuid4().hex)}
        pivot = names["s"].groupBy("id").pivot("kind")
        exec(code, names | {"p": pivot, "summed": pivot.agg(names["F"].sum("amt"))})
    return writes(store)[-1]
