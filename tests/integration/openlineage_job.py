"""One job seen by both OpenLineage's Spark agent and us: python -m THIS FOLDER JDBC_URL USER PASSWORD"""

import json
import sys
from contextlib import suppress
from pathlib import Path

from pyspark.sql import functions as F

import spark_lineage as spl
from tests.integration.postgres import DRIVER
from tests.jars import jars
from tests.sparks import start

AGENT = "io.openlineage:openlineage-spark_2.13:1.53.0"

folder, url, user, password = sys.argv[1:]
login = {"user": user, "password": password, "driver": "org.postgresql.Driver"}
spark = start(
    folder,
    {
        "spark.jars": ",".join(map(str, jars(AGENT) + jars(DRIVER))),
        "spark.extraListeners": "io.openlineage.spark.agent.OpenLineageSparkListener",
        "spark.openlineage.transport.type": "file",
        "spark.openlineage.transport.location": f"{folder}/agent.jsonl",
    },
)
sent = []
with spl.session("nightly", f"{folder}/store", job="shop", openlineage=sent.append):
    raw = spark.createDataFrame(
        [(1, 2.5, "a@b", ("75001",))], "id int, price double, mail string, ship struct<zip: string>"
    )
    raw.write.parquet(f"{folder}/raw data/2027-01-31")
    orders = spark.read.parquet(f"{folder}/raw data/2027-01-31/").where("price > 0")
    orders.select("id", "price", "ship.zip", F.md5("mail").alias("who")).write.saveAsTable("Orders")
    totals = spark.table("orders").groupBy("zip").agg(F.sum("price").alias("total"))
    totals.write.option("path", f"{folder}/totals").saveAsTable("totals")
    spark.table("totals").write.jdbc(url, "public.totals", properties=login)
    spark.read.jdbc(url, "public.totals", properties=login).write.partitionBy("zip").json(
        f"{folder}/export"
    )
    with suppress(Exception):
        spark.table("totals").select(F.raise_error("zip").cast("int").alias("x")).write.json(
            f"{folder}/failed"
        )
    spark.sql("CREATE TABLE stage USING parquet AS SELECT id FROM orders")
    spark.sql("ALTER TABLE stage RENAME TO live")
    spark.sql("DROP TABLE live")
spark._jsc.sc().listenerBus().waitUntilEmpty(60_000)
Path(folder, "agent.jsonl").rename(f"{folder}/both.jsonl")

spl.uninstall()  # Only the agent sees the rest.
orders = spark.table("orders")
orders.where("id > 0").select((F.col("price") * 2).alias("twice")).write.saveAsTable("scala")
spark.table("totals").select(F.col("total").alias("twice")).write.mode("append").saveAsTable("scala")
with suppress(Exception):
    orders.select(F.raise_error("who").cast("int").alias("x")).write.json(f"{folder}/broken")
spark.sql("CREATE TABLE late USING parquet AS SELECT twice FROM scala WHERE twice != '4242'")
spark.stop()
Path(folder, "ours.json").write_text(json.dumps(sent))
