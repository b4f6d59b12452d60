"""A real PostgreSQL and a real Kafka, in a Spark of their own."""

import pyspark
import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from tests import sparks
from tests.cases import wanted
from tests.integration.postgres import DRIVER
from tests.jars import jars
from tests.reports import edges, summary, writes

SCALA = "2.13" if sparks.VERSION >= (4, 0) else "2.12"
KAFKA = f"org.apache.spark:spark-sql-kafka-0-10_{SCALA}:{pyspark.__version__}"


@pytest.fixture(scope="module")
def spark(tmp_path_factory, postgres):
    postgres.sql("CREATE DATABASE store")
    postgres.sql(
        """CREATE SCHEMA sales;
        CREATE TABLE items (id int, price float8, "Name" text, code char(3));
        INSERT INTO items VALUES (1, 2, 'a', 'b');
        CREATE TABLE sales.lines (item int, qty int)""",
        "store",
    )
    catalog = {"": "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"}
    catalog |= {f".{key}": value for key, value in login(postgres).items()}
    settings = {f"spark.sql.catalog.pg{key}": value for key, value in catalog.items()}
    settings["spark.jars"] = ",".join(map(str, [*jars(DRIVER), *jars(KAFKA)]))
    session = sparks.start(tmp_path_factory.mktemp("connectors"), settings)
    yield session
    session.stop()


def login(postgres):
    secrets = {"user": postgres.user, "password": postgres.password}
    return {"url": postgres.url("store"), "driver": "org.postgresql.Driver", **secrets}


def test_every_route_names_server_database_and_table(spark, postgres, store):
    options = login(postgres)
    url = f"{options.pop('url')}?ssl=false"
    df = spark.read.jdbc(url, "ITEMS", properties=options).select(
        "code", (F.col("price") * 2).alias("v")
    )
    df.write.jdbc(url, "sales.copy", properties=options)
    df.write.jdbc(url, "sales.copy", "ignore", options)
    df.write.format("jdbc").options(**login(postgres), dbtable='"sales".COPY').mode("overwrite").save()
    spark.sql("INSERT INTO pg.sales.copy SELECT code, price * 2 FROM pg.public.items")
    df.writeTo("pg.sales.copy").append()
    server = f"postgres://{postgres.host}:{postgres.port}/store"
    assert [event.action for event in writes(store)] == ["overwrite", "overwrite", "append", "append"]
    for event in writes(store):
        assert (event.sources[0].dataset.name, event.target.name) == (
            f"{server}.public.items",
            f"{server}.sales.copy",
        )
        assert edges(event) == wanted({"code": "items.code", "v": "items.price:T"})
    spark.sql("DROP TABLE pg.sales.copy")
    assert spl.get_lineage(f"{server}.public.items", "TABLE", "DOWNSTREAM") == []


@pytest.mark.parametrize(
    ("query", "columns", "rows"),
    [
        ("SELECT price AS p FROM items", {"p": "items.price"}, ""),
        (
            "SELECT *, qty * 2 twice FROM sales.lines",
            {"item": "lines.item", "qty": "lines.qty", "twice": "lines.qty:T"},
            "",
        ),
        (
            """WITH sold AS (SELECT item, sum(qty) n FROM sales.lines WHERE qty > 0 GROUP BY 1)
            SELECT i."Name", CASE WHEN i.code = 'CANARY' THEN s.n * i.price END total, count(*) OVER () c
            FROM items i JOIN sold s ON s.item = i.id ORDER BY total""",
            {"Name": "items.Name", "total": "lines.qty:A items.price:T items.code:C", "c": "@row_count"},
            "lines.qty:FILTER lines.item:GROUP_BY lines.item:JOIN items.id:JOIN "
            "lines.qty:SORT items.price:SORT items.code:SORT",
        ),
        ("SELECT id FROM items UNION ALL SELECT qty FROM sales.lines", {"id": "items.id lines.qty"}, ""),
        ("SELECT qty FROM items, sales.lines WHERE code <> $$CANARY$$", {"qty": "@opaque"}, ""),
    ],
)
def test_a_query_resolves_to_its_tables_or_is_opaque(spark, postgres, tmp_path, query, columns, rows):
    store = spl.FileStore(tmp_path / "store")
    with spl.session(store=store, keep_literals=False):
        reader = spark.read.format("jdbc").options(**login(postgres))
        reader.option("query", query).load().write.json(str(tmp_path / "a"))
        spark.read.jdbc(postgres.url("store"), f"({query}) q", properties=login(postgres)).write.json(
            str(tmp_path / "b")
        )
    for event in writes(store):
        assert edges(event) == wanted(columns, rows)
        assert {source.dataset.name.rpartition(".")[2] for source in event.sources} == {
            t for t in ("items", "lines") if t in query
        }
    stored = "".join(file.read_text() for file in (tmp_path / "store").rglob("*") if file.is_file())
    assert len(writes(store)) == 2
    assert "CANARY" not in stored
    assert postgres.password not in stored.replace("postgres:", "")


def test_kafka_in_batches_and_streams(spark, kafka, store, tmp_path):
    server = {"kafka.bootstrap.servers": kafka, "kafka.client.id": "CANARY"}
    rows = spl.track_df(spark.range(2), "n").selectExpr("string(id) value")
    rows.write.format("kafka").options(**server, topic="raw").save()
    stream = (
        spark.readStream.format("kafka")
        .options(**server, subscribe="raw", startingOffsets="earliest")
        .load()
    )
    sink = (
        stream.selectExpr("upper(string(value)) value")
        .writeStream.format("kafka")
        .options(**server, topic="loud")
    )
    sink.option("checkpointLocation", str(tmp_path / "state")).trigger(
        availableNow=True
    ).start().awaitTermination()
    spark.read.format("kafka").options(**server, subscribe="loud, raw").load().select(
        "value"
    ).write.json(str(tmp_path / "out"))
    assert summary(store) == ["append DML raw", "append DML loud", "overwrite DML out"]
    assert [edges(event) for event in writes(store)] == [
        wanted({"value": "n.id:T"}),
        wanted({"value": "raw.value:T"}),
        wanted({"value": "raw.value loud.value"}),
    ]
    assert writes(store)[1].target.name == f"kafka://{kafka}/loud"
    assert "CANARY" not in repr(store.events())
