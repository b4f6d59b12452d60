"""No literal and no credential reaches a store, report, event or log."""

import json
import logging
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage import naming, redact

pytestmark = pytest.mark.both


@pytest.fixture
def recorded(tmp_path, caplog):
    """Runs a job, and gives all the text that came of it."""

    def run(job, **options):
        folder = tmp_path / "lineage"
        with (
            caplog.at_level(logging.DEBUG, "spark_lineage"),
            spl.session(store=folder / "store", **options),
        ):
            df = job()
            df.toDF(*(f"c{at}" for at in range(len(df.columns)))).write.json(str(tmp_path / "out"))
            spl.save_report(df, folder / "written")
            spl.save_report(df.limit(1), folder / "unwritten")
            shown = [repr(spl.lineage(df)), json.dumps(spl.build_ol_event(df)), caplog.text]
        return "\n".join([*shown, *(file.read_text() for file in folder.rglob("*") if file.is_file())])

    return run


def test_literals_in_dataframe_code(shop, recorded):
    def job():
        secret = "CANARY"
        return (
            shop.read.option("password", "CANARY")  # CANARY
            .options(token=f"CANARY{secret}", pin="CANARY")
            .table("o")
            .filter(
                F.col("status").isin("CANARY", "it's CANARY\\") | (F.col("status") != F.lit(b"CANARY"))
            )
            .filter(
                "status <> 'CANARY' /* CANARY /* nested */ CANARY */ AND status <> \"CANARY\" -- CANARY"
            )
            .na.fill("CANARY")
            .replace({"CANARY": "CANARY"}, subset=["status"])
            .select(
                "status",
                F.lit("CANARY"),
                F.concat("status", F.lit("a, (CANARY)")),
                F.col("status").like("%CANARY"),
                F.create_map(F.lit("CANARY"), "id")["CANARY"],
                F.expr("aes_encrypt(status, 'CANARYCANARYCANA')"),
                F.when(F.col("id") > 41, secret),
                F.transform(
                    F.array("status"),
                    lambda s: F.concat(
                        s,
                        F.lit("""CANARY
                    CANARY"""),
                    ),
                ),
            )
            .distinct()
        )

    text = recorded(job).replace("map(", "")
    assert "CANARY" not in text.upper()
    assert "43414E415259" not in text
    assert all(
        readable in text
        for readable in ("(id > 41)", "aes_encrypt(status, ", r"F.col(\"status\").isin(")
    )


def test_generated_names_stay_masked_downstream(shop, recorded):
    def job():
        df = shop.table("o").select("id", F.concat("status", F.lit("CANARY")))
        df = df.groupBy(df.columns[1]).agg(F.max(df[1]), F.min(df[1])).orderBy(df.columns[1])
        df.createOrReplaceTempView("generated")
        return shop.sql("SELECT * FROM generated UNION SELECT * FROM generated").describe()

    assert re.findall(".{80}CANARY", recorded(job)) == []


def test_literals_in_sql(shop, recorded):
    def job():
        shop.sql("SET spark.hadoop.fs.s3a.secret.key=CANARY")
        shop.sql(
            """CREATE TABLE t USING parquet OPTIONS (password 'CANARY') COMMENT 'CANARY' AS -- CANARY
            SELECT r'CANARY\\' a, X'43414E415259' b, 'x' 'CANARY' c, qty + 41 d FROM o"""
        )
        shop.sql("RESET spark.hadoop.fs.s3a.secret.key")
        return shop.table("t")

    text = recorded(job)
    assert "CANARY" not in text
    assert "43414E415259" not in text
    assert "qty + 41" in text


def test_kept_literals_are_never_credentials(shop, recorded):
    def job():
        return (
            shop.read.option("password", "CANARY").option("pin", "CANARY").options(**{"user": "CANARY"})
            .table("o")
            .filter("status = 'paid'")
            .select(F.lit("jdbc:x://me:CANARY@host/db?password=CANARY").alias("url"), F.lit("kept"))
        )  # fmt: skip

    text = recorded(job, keep_literals=True)
    assert "CANARY" not in text
    assert "(status = 'paid')" in text
    assert r"F.lit(\"kept\")" in text


def test_a_frame_made_under_keep_literals_is_masked_in_another_session(shop, recorded):
    with spl.session(store=spl.MemoryStore(), keep_literals=True):
        df = shop.table("o").select(F.lit("CANARY").alias("x"))
        assert "CANARY" in repr(spl.lineage(df)["x"])
    assert "CANARY" not in recorded(lambda: df)


@settings(derandomize=True, deadline=None)
@given(
    st.text("'\"\\`-/*\n ar$", max_size=8),
    st.text("'\"\\`-/*\n ar$", max_size=8),
    st.sampled_from("'\""),
)
def test_no_string_survives_in_sql(before, after, quote):
    literal = (before + "CANARY" + after).replace("\\", "\\\\").replace(quote, "\\" + quote)
    text = f"SELECT `a'b`, {quote}{literal}{quote} AS kept"
    assert redact.sql(text).replace("\n", "") == "SELECT `a'b`, '***' AS kept"


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("jdbc:postgresql://DB/shop?user=me&password=CANARY", "postgres://db:5432/shop.public.t"),
        ("jdbc:postgresql://db:6/shop?currentSchema=s&password=a@CANARY", "postgres://db:6/shop.s.t"),
        ("jdbc:mysql://me:CANARY@db/shop", "mysql://db:3306/shop.t"),
        ("jdbc:mysql://me:CAN?A;RY/@db/shop", "mysql://db:3306/shop.t"),
        ("jdbc:sqlserver://db;databaseName=shop;password={CANARY;}", "sqlserver://db:1433/shop.dbo.t"),
        ("jdbc:oracle:thin:me/CANARY@db:1522:shop", "oracle://db:1522/shop.t"),
        ("jdbc:oracle:thin:me/CANARY@//db/shop", "oracle://db:1521/shop.t"),
        ("jdbc:db2://db/shop:user=me;password=CANARY;", "db2://db:50000/shop.t"),
        ("jdbc:teradata://db/USER=me,PASSWORD=CANARY", "teradata://db/t"),
        ("jdbc:mysql://(host=db,password=CANARY)/shop", "mysql://db:3306/shop.t"),
    ],
)
def test_a_jdbc_name_holds_no_credential(url, name):
    assert naming.jdbc_name(url, ["t"]) == name


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("s3a://KEY:CANARY@bucket/a/", "s3://bucket/a"),
        ("s3a://KEY:1/CANARY@bucket/a", "s3://bucket/a"),
        ("s3n://KEY:CAN/ARY@bucket/a/", "s3://bucket/a"),
        ("S3://bucket/A/day=1/hour=2/*.parquet", "s3://bucket/A"),
        (
            "abfs://box@acme.dfs.core.windows.net/a?sv=1&sig=CANARY",
            "abfss://box@acme.dfs.core.windows.net/a",
        ),
        ("hdfs://nn:8020//a/./b/../c", "hdfs://nn:8020/a/c"),
        ("file:/a/b=c.csv", "/a/b=c.csv"),
        ("dbfs:/mnt/a/", "dbfs:/mnt/a"),
    ],
)
def test_a_path_has_one_name_without_credentials(path, name):
    assert naming.path_name(path) == name
