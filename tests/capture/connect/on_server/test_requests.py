"""What we ask the server, and when."""

import logging
import threading

import pyspark
import pytest
from pyspark.sql.connect import functions as F

import spark_lineage as spl
from spark_lineage.capture.connect import server
from tests.cases import wanted
from tests.reports import edges, writes

pytestmark = pytest.mark.both


@pytest.fixture
def requests(remote, monkeypatch):
    """The names of the RPCs that the client makes."""
    F.col("a")  # PySpark asks for a setting when a process makes its first Column.
    made, stub = [], remote.client._stub
    for name in ("AnalyzePlan", "ExecutePlan", "Config"):
        call = getattr(stub, name)
        monkeypatch.setattr(
            stub, name, lambda *a, name=name, call=call, **k: made.append(name) or call(*a, **k)
        )
    return made


def test_a_transformation_makes_no_request(remote, store, requests, tmp_path):
    df = remote.read.schema("a int, b int").parquet(str(tmp_path))
    df = df.withColumn("c", F.col("a") + 1).filter("b > 0").join(df.alias("x"), "a").groupBy("c").count()
    assert requests == []
    assert [source.column for source in spl.lineage(df)["c"].sources] == ["a"]


def test_steps_have_their_call_sites(remote, store, tmp_path):
    df = remote.read.schema("a int, b int").parquet(str(tmp_path))
    df = df.withColumn("c", F.col("a") + 1)
    df = df.groupBy("b").agg(F.sum("c").alias("s"))
    df = df.filter(F.col("s") > 0)
    first, second = spl.lineage(df)["s"].steps
    assert [(step.operation, step.expression) for step in (first, second)] == [
        ("withColumn", "a + 1"),
        ("groupBy.agg", "sum(c)"),
    ]
    assert second.site.line == first.site.line + 1


def test_a_read_is_credited_to_the_database_and_view_that_it_ran_under(remote, sales, monkeypatch):
    """Our request is held back until the job has switched or, as it does not, for a moment."""
    switched, explain, first = threading.Event(), server.explain, remote.catalog.currentDatabase()
    monkeypatch.setattr(server, "explain", lambda *given: [switched.wait(0.5), explain(*given)][1])
    with spl.session(store=(store := spl.MemoryStore())):
        remote.table("s").collect()
        remote.range(1).createTempView("s")
        remote.catalog.setCurrentDatabase("default")
        switched.set()
    (read,) = store.events()
    assert [source.dataset.name for source in read.sources] == [f"spark_catalog.{first}.s"]


def test_our_request_makes_none_of_the_views_that_the_jobs_request_needs(remote, store, monkeypatch):
    sent, explain = [], server.explain
    monkeypatch.setattr(server, "explain", lambda *given: sent.append(str(given[1])) or explain(*given))
    df = remote.sql("SELECT id FROM {given}", given=spl.track_df(remote.range(1), "n"))
    (view,) = df._plan.plan(remote.client).with_relations.references
    assert list(map(str, spl.lineage(df)["id"].sources)) == ["n.id"]
    assert view.subquery_alias.alias not in sent[-1]


def test_a_write_is_captured_with_the_view_that_it_saw(remote, store, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    remote.read.schema("a int").parquet(str(tmp_path / "old")).createOrReplaceTempView("v")
    remote.table("v").selectExpr("a + 1 a").createOrReplaceTempView("v")
    df = remote.table("v")
    df.write.json(str(tmp_path / "first"))
    remote.read.schema("a int").parquet(str(tmp_path / "new")).createOrReplaceTempView("v")
    df.select("a").write.json(str(tmp_path / "second"))
    assert edges(writes(store)[0]) == wanted({"a": "old.a:T"})


def test_asking_for_lineage_does_not_bind_a_plan_early(remote, store, tmp_path):
    remote.sql("SELECT 'old' a").createOrReplaceTempView("v")
    df = remote.table("v").withColumn("b", F.col("a").alias("b", metadata={"pii": True}))
    df.write.json(str(tmp_path / "first"))
    remote.sql("SELECT 'new' a").createOrReplaceTempView("v")
    assert df.collect() == [("new", "new")]


def test_a_missing_source_fails_and_is_logged_as_without_us(remote, tmp_path, monkeypatch):
    def outcome():
        logged = []
        monkeypatch.setattr(logging.Logger, "callHandlers", lambda _, record: logged.append(record.name))
        with pytest.raises(pyspark.errors.AnalysisException) as raised:
            remote.read.csv(str(tmp_path / "nope")).write.json(str(tmp_path / "out"))
        return raised.value.getCondition(), raised.value.__context__.__class__, logged

    plain = outcome()
    with spl.session(store=spl.MemoryStore()):
        assert outcome() == plain


def test_independent_columns_are_analyzed_as_one_step(remote, store, tmp_path, monkeypatch):
    texts, explain = [], server.explain
    monkeypatch.setattr(server, "explain", lambda *given: texts.append(explain(*given)) or texts[-1])
    df = remote.read.schema(", ".join(f"c{at} int" for at in range(30))).json(str(tmp_path))
    for at in range(30):
        df = df.withColumn(f"c{at}", F.col(f"c{at}") * 2)
    assert [len(column.steps) for column in spl.lineage(df).values()] == [1] * 30
    text = texts[-1]
    assert text.partition("== Analyzed")[2].count("Project") == 1


def test_a_long_chain_is_analyzed_without_the_columns_that_it_never_names(
    remote, store, tmp_path, monkeypatch, requests
):
    texts, explain = [], server.explain
    monkeypatch.setattr(server, "explain", lambda *given: texts.append(explain(*given)) or texts[-1])
    (tmp_path / "t").mkdir()
    df = remote.read.schema("a int, idle date, b int").json(str(tmp_path / "t"))
    spl.lineage(df)
    for _ in range(10):
        df = df.withColumn("b", F.col("b") + F.col("a"))
    requests.clear()
    df.write.json(str(tmp_path / "out"))
    (event,) = writes(store)
    assert [(column.name, column.type) for column in event.target.columns] == [
        ("a", "int"),
        ("idle", "date"),
        ("b", "int"),
    ]
    assert edges(event) == wanted({"a": "t.a", "idle": "t.idle", "b": "t.a:T t.b:T"})
    assert texts[-1].partition("== Analyzed")[2].partition("== Optimized")[0].count("idle") == 1
    assert requests.count("AnalyzePlan") == 1


def test_a_type_that_the_client_lacks_is_read_from_the_plans_text(remote, sales, store, tmp_path):
    remote.conf.set("spark.sql.timestampNanosTypes.enabled", "true")
    remote.sql("CREATE TABLE n (a INT, t TIMESTAMP_LTZ(9)) USING parquet")
    (event,) = spl.tracking.describe(remote.sql("SELECT coalesce(t, t), a FROM n"))
    assert edges(event) == wanted({"coalesce(t, t)": "n.t:T", "a": "n.a"})
    remote.table("n").write.parquet(files := str(tmp_path / "nanos"))
    remote.read.parquet(files).write.saveAsTable("copy")
    assert edges(writes(store)[-1]) == wanted({"a": "nanos.a", "t": "nanos.t"})
    for df in (remote.read.parquet(files), remote.table("n").groupBy("t").pivot("a").count()):
        assert [column.origin for column in spl.lineage(df).values()] == ["unknown"]


def test_a_deep_plan_is_copied_whole(remote, sales, store, tmp_path):
    df = remote.table("s").select(F.col("id").alias("c0"))
    for at in range(40):
        df = df.withColumnRenamed(f"c{at}", f"c{at + 1}")
    df = df.withColumn("a", F.lit(1)).withColumn("b", F.lit(2))
    df.write.json(str(tmp_path / "out"))
    assert edges(writes(store)[-1]) == wanted({"c40": "s.id", "a": "@constant", "b": "@constant"})


@pytest.mark.parametrize("name", ["${job.key}", "IDENTIFIER('i' || 'd')"])
def test_a_name_that_is_not_spelled_out_finds_the_column_of_the_call_before(remote, store, name):
    remote.conf.set("job.key", "id")
    df = remote.range(1).select("id", F.rand().alias("r"))
    df = df.withColumn("id", F.col("r")).withColumn("x", F.expr(f"abs({name})"))
    assert spl.lineage(df)["x"].origin == "constant"
