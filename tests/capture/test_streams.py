"""Structured Streaming, from files and tables."""

import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage.capture import catalogs
from tests.cases import wanted
from tests.reports import edges, summary, writes
from tests.sparks import VERSION

pytestmark = pytest.mark.both

NEGATED = wanted({"v": "in.amt:T"}, "in.id:FILTER")


@pytest.fixture
def stream(spark, tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(3):
        (tmp_path / "in" / f"{number}.json").write_text('{"id": 1, "amt": 2}')
    reader = spark.readStream.schema("id int, amt int").option("maxFilesPerTrigger", 1)
    return lambda: reader.json(str(tmp_path / "in")).filter("id > 0").select((-F.col("amt")).alias("v"))


def writer(df, tmp_path):
    return df.writeStream.option("checkpointLocation", str(tmp_path / "state")).trigger(
        availableNow=True
    )


def test_files_to_files(stream, store, tmp_path):
    writer(stream(), tmp_path).format("json").start(str(tmp_path / "out")).awaitTermination()
    assert (summary(store), edges(writes(store)[0])) == (["append DML out"], NEGATED)


def test_table_to_table(shop, store, tmp_path):
    source = (
        shop.readStream.table("o").withColumn("at", F.current_timestamp()).withWatermark("at", "1 hour")
    )
    writer(source.select("amt"), tmp_path).toTable("t").awaitTermination()
    (event,) = writes(store)
    assert (summary(store), edges(event)) == (["append DML t"], wanted({"amt": "o.amt"}))
    assert event.sources[0].dataset.name.endswith(".shop.o" if VERSION >= (3, 4) else "/shop.db/o")


@pytest.mark.classic
def test_batches_are_stored_once_even_after_the_session(spark, stream, tmp_path):
    store, batches = spl.MemoryStore(), []

    def save(batch, number):
        batches.append(number)
        batch.write.mode("append").json(str(tmp_path / "out"))

    with spl.session(store=store):
        query = writer(stream(), tmp_path).foreachBatch(save).start()
    query.awaitTermination()
    assert batches == [0, 1, 2]
    assert (summary(store), edges(writes(store)[0])) == (["append DML out"], NEGATED)


@pytest.mark.classic
def test_sql_inside_a_batch(shop, stream, store, tmp_path):
    def save(batch, number):
        batch.createOrReplaceTempView("news")
        batch.sparkSession.sql("INSERT INTO shop.r SELECT 1, v FROM news")

    writer(stream(), tmp_path).foreachBatch(save).start().awaitTermination()
    assert [edges(e) for e in writes(store)] == [
        wanted({"id": "@constant", "amt": "in.amt:T"}, "in.id:FILTER")
    ]


def test_a_batch_function_on_a_server_is_a_gap(spark, stream, store, tmp_path):
    if not catalogs.is_remote(spark):
        pytest.skip("A classic session runs it here")
    started = writer(stream(), tmp_path).format("delta").foreachBatch(lambda batch, number: None).start()
    started.awaitTermination()
    (event,) = writes(store)
    assert event.target.name.startswith("unknown:/")
    assert edges(event) == wanted({"v": "in.amt:T @unknown"}, "in.id:FILTER")


def test_a_memory_sink_is_a_view(spark, stream, store, tmp_path):
    writer(stream(), tmp_path).format("memory").queryName("latest").start().awaitTermination()
    spark.sql("SELECT v FROM latest").write.json(str(tmp_path / "out"))
    assert [edges(event) for event in writes(store)] == [NEGATED]


def test_a_source_without_a_name(spark, store):
    (source,) = spl.lineage(spark.readStream.format("rate").load())["value"].sources
    assert source.dataset.startswith("rate:///unnamed/")
