import json

import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from tests.collector import collecting, edges


@pytest.fixture(scope="module")
def raw(spark, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("openlineage") / "raw")
    spark.sql("SELECT 1 id, 2.5 price, 'a@b' mail").write.parquet(path)
    return path


def test_an_unwritten_frame_is_the_output_and_no_literal_is_sent(spark, raw):
    orders = spl.track_df(spark.read.parquet(raw))
    result = orders.where("mail != 'hunter2'").select(
        "id", F.concat("mail", F.lit("hunter2")).alias("m")
    )
    event = spl.build_ol_event(result, job_name="preprocess", job_namespace="shop")
    assert (event["eventType"], event["outputs"][0]["namespace"]) == ("COMPLETE", "inmemory://")
    assert (event["job"]["namespace"], event["job"]["name"]) == ("shop", "preprocess")
    assert event["run"]["facets"]["processing_engine"]["version"] == spark.version
    assert edges(event) == {
        ("id", raw, "id", "IDENTITY"),
        ("m", raw, "mail", "TRANSFORMATION"),
        ("", raw, "mail", "FILTER"),
    }
    assert "hunter2" not in json.dumps(event)


def test_each_write_of_a_frame_is_sent_as_a_run(spark, raw, tmp_path):
    orders = spl.track_df(spark.read.parquet(raw))
    ids = orders.select("id")
    ids.collect()
    ids.write.parquet(f"{tmp_path}/ids")
    with collecting() as collector:
        assert spl.emit_openlineage(ids, collector.url, job_name="one") == collector.events
    assert [(e["eventType"], e["job"]["name"]) for e in collector.events] == [
        ("START", "one"),
        ("COMPLETE", "one"),
    ]

    orders.select("price").write.parquet(f"{tmp_path}/prices")
    sent = []
    spl.emit_openlineage(orders, sent.append, job_name="two")
    assert [edges(e) for e in sent[1::2]] == [
        {(name, raw, name, "IDENTITY")} for name in ("id", "price")
    ]
    assert len({e["run"]["runId"] for e in sent}) == 2
    assert {e["run"]["facets"]["parent"]["job"]["name"] for e in sent} == {"two"}
    outputs = spl.build_ol_event(orders)["outputs"]
    assert [output["name"] for output in outputs] == [f"{tmp_path}/ids", f"{tmp_path}/prices"]


def test_a_failed_write_is_one_start_and_one_fail(spark, raw, tmp_path):
    store, sent = spl.MemoryStore(), []
    with pytest.raises(Exception, match="hunter2"), spl.session(store=store, openlineage=sent.append):
        failing = F.raise_error("hunter2").cast("string").alias("x")
        spark.read.parquet(raw).select(failing).write.parquet(f"{tmp_path}/out")
    assert [event["eventType"] for event in sent] == ["START", "FAIL"]
    assert sent[0]["run"]["runId"] == sent[1]["run"]["runId"]
    assert "hunter2" not in json.dumps(sent)
    assert list(store.events()) == []


def test_a_write_that_is_ignored_leaves_no_run_open(spark, raw):
    sent = []
    with spl.session(store=spl.MemoryStore(), openlineage=sent.append):
        spark.range(1).write.mode("ignore").parquet(raw)
    assert sent == []


def test_a_dead_collector_does_not_harm_a_write(spark, raw, tmp_path, caplog):
    with collecting() as collector:
        pass
    store = spl.MemoryStore()
    with spl.session(store=store, openlineage=collector.url):
        spark.read.parquet(raw).write.parquet(f"{tmp_path}/out")
    assert (spark.read.parquet(f"{tmp_path}/out").count(), len(list(store.events()))) == (1, 1)
    (warning,) = [record.getMessage() for record in caplog.records if record.name == "spark_lineage"]
    assert "refused" in warning


def test_nothing_is_sent_unless_asked_for(spark, tmp_path, monkeypatch):
    with collecting() as collector:
        monkeypatch.setenv("OPENLINEAGE_URL", collector.url)
        for options in ({}, {"openlineage": True}):
            with spl.session(store=spl.MemoryStore(), **options):
                spark.range(1).write.mode("append").parquet(f"{tmp_path}/out")
    assert collector.states() == ["START", "COMPLETE"]


def test_with_tracking_off_a_job_that_asks_for_events_still_runs(spark, monkeypatch):
    monkeypatch.setenv("SPARK_LINEAGE_DISABLED", "1")
    frame, sent = spark.range(1), []
    assert spl.emit_openlineage(frame, sent.append) == sent == []
    event = spl.build_ol_event(frame)
    assert (event["inputs"], event["outputs"]) == ([], [])
