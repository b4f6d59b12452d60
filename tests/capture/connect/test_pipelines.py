"""Declarative Pipelines, which exist only on Connect."""

from pathlib import Path

import pyspark
import pytest
from pyspark.sql import functions as F

from spark_lineage.capture import catalogs
from tests.cases import wanted
from tests.reports import changes, edges, short, summary, writes

dp = pytest.importorskip("pyspark.pipelines", reason="They came with Spark 4.1")
pytestmark = pytest.mark.both


@pytest.fixture
def pipeline(spark, request, tmp_path):
    """What `spark-pipelines run` does, without its YAML file."""
    if not catalogs.is_remote(spark):
        pytest.skip("They need a Connect session")
    from pyspark.pipelines import spark_connect_pipeline as remote
    from pyspark.pipelines.graph_element_registry import graph_element_registration_context
    from pyspark.pipelines.spark_connect_graph_element_registry import SparkConnectGraphElementRegistry

    request.getfixturevalue("shop")

    def run(define=lambda: None, sql="", **given):
        graph = remote.create_dataflow_graph(spark, None, "shop", {})
        registry = SparkConnectGraphElementRegistry(spark, graph)
        with graph_element_registration_context(registry):
            define()
        if sql:
            registry.register_sql(sql, Path("flows.sql"))
        options = {"full_refresh": [], "full_refresh_all": False, "refresh": [], "dry": False} | given
        list(remote.start_run(spark, graph, storage=(tmp_path / "state").as_uri(), **options))

    return run


def by_target(store):
    return {short(event.target.name): edges(event) for event in writes(store)}


def test_flows_are_stored_after_their_sources_and_pass_through_views(spark, pipeline, store):
    def define():
        @dp.materialized_view
        def total():
            return spark.sql("SELECT sum(net.x) s FROM net JOIN paid USING (id)")

        @dp.temporary_view
        def paid():
            return spark.read.table("o").filter("status = 'paid'")

        @dp.materialized_view
        def net():
            return spark.read.table("paid").select("id", (F.col("amt") * 2).alias("x"))

    pipeline(define, dry=True)
    assert changes(store) == []
    pipeline(define)
    assert summary(store) == ["overwrite CTAS net", "overwrite CTAS total"]
    assert by_target(store) == {
        "net": wanted({"id": "o.id", "x": "o.amt:T"}, "o.status:FILTER"),
        "total": wanted({"s": "net.x:A"}, "net.id:JOIN o.id:JOIN o.status:FILTER"),
    }
    steps = writes(store)[0].steps
    assert {step.expression for step in steps} == {"WHERE status = '***'", "amt * 2"}
    pipeline(define, refresh=["shop.total"])
    assert summary(store)[2:] == ["overwrite CTAS total"]


def test_streams_append_until_a_full_refresh(spark, pipeline, store, tmp_path):
    def define():
        dp.create_streaming_table("amounts")
        dp.create_sink("copy", "json", {"path": str(tmp_path / "out")})
        dp.append_flow(target="amounts", name="orders")(
            lambda: spark.readStream.table("o").select("amt")
        )
        dp.append_flow(target="copy", name="ids")(lambda: spark.readStream.table("o").select("id"))

    sql = "CREATE FLOW refunds AS INSERT INTO amounts BY NAME SELECT r.amt FROM STREAM(r)"
    pipeline(define, sql)
    assert summary(store) == ["append DML amounts", "append DML out", "append DML amounts"]
    assert list(map(edges, writes(store))) == [
        wanted({"amt": "o.amt"}),
        wanted({"id": "o.id"}),
        wanted({"amt": "r.amt"}),
    ]
    pipeline(define, sql, full_refresh=["amounts"])
    assert summary(store)[3:] == ["overwrite amounts", "append DML amounts", "append DML amounts"]


def test_a_sql_file(pipeline, store):
    pipeline(
        sql="""-- a comment; with a semicolon
        CREATE TEMPORARY VIEW big AS SELECT * FROM o WHERE qty > 1;
        CREATE MATERIALIZED VIEW m COMMENT 'as is' AS WITH b AS (TABLE big) SELECT amt FROM b;
        CREATE STREAMING TABLE s AS SELECT id FROM STREAM r;
        CREATE VIEW v AS SELECT -amt n FROM m;
        USE NAMESPACE shop;
        CREATE MATERIALIZED VIEW moved AS SELECT amt FROM r;"""
    )
    assert by_target(store) == {
        "m": wanted({"amt": "o.amt"}, "o.qty:FILTER"),
        "s": wanted({"id": "r.id"}),
        "v": wanted({"n": "m.amt:T"}),
        "moved": wanted({"amt": "@unknown"}),
    }


def test_a_run_that_fails_keeps_the_flows_that_completed(spark, pipeline, store):
    spark.conf.set("spark.sql.pipelines.maxFlowRetryAttempts", "0")
    with pytest.raises(pyspark.errors.PySparkException):
        pipeline(
            sql="CREATE MATERIALIZED VIEW good AS SELECT amt FROM o;"
            "CREATE MATERIALIZED VIEW bad AS SELECT int(raise_error(string(amt))) x FROM good"
        )
    assert by_target(store) == {"good": wanted({"amt": "o.amt"})}
