"""Plans whose lists Spark cuts short, and the second session that shows them whole."""

import uuid

import pyspark
import pytest
from pyspark.sql.connect import functions as F

import spark_lineage as spl
from spark_lineage.capture.connect import second_sessions

pytestmark = pytest.mark.both

MAX_FIELDS = "spark.sql.debug.maxToStringFields"


def wide(remote, tmp_path):
    schema = ", ".join(f"c{at} int" for at in range(40))
    source = spl.track_df(remote.read.schema(schema).parquet(str(tmp_path)), "w")
    return source.withColumn("c1", F.col("c2") + 1).withColumn("last", F.col("c3") + F.col("c39"))


def refuse(*args, **kwargs):
    raise pyspark.errors.AnalysisException("CONFIG_NOT_AVAILABLE")


@pytest.fixture(params=["clone", "new session"])
def second_session(request, monkeypatch):
    if request.param == "new session":
        monkeypatch.setattr(second_sessions, "_clone", refuse)
    return request.param


@pytest.mark.parametrize("before", [None, "30"])
def test_wide_plans_are_exact_and_settings_are_left_as_they_were(
    remote, store, tmp_path, before, second_session
):
    if before:
        remote.conf.set(MAX_FIELDS, before)
    settings = remote.conf.getAll
    found = spl.lineage(wide(remote, tmp_path).localCheckpoint().withColumn("c0", F.col("last")))
    assert [source.column for source in found["c0"].sources] == ["c3", "c39"]
    assert {column.origin for column in found.values()} == {"columns"}
    assert remote.conf.getAll == settings


def test_the_second_session_follows_the_job_and_is_released(
    remote, url, store, second_session, tmp_path
):
    def last(table):
        df = remote.table(table).selectExpr(*(f"1 c{at}" for at in range(30)), "a")
        column = spl.lineage(df)["a"]
        return [source.name for source in column.sources] or column.origin

    one, two = (f"d{uuid.uuid4().hex}" for _ in "12")
    for database in (one, two):
        remote.sql(f"CREATE DATABASE {database}")
        remote.sql(f"CREATE TABLE {database}.people (a INT) USING json")
    remote.sql(f"USE {one}")
    assert last("people") == [f"spark_catalog.{one}.people"]
    second = second_sessions._open[remote.client].client
    assert (last("people"), second_sessions._open[remote.client].client) == (
        [f"spark_catalog.{one}.people"],
        second,
    )
    remote.catalog.setCurrentDatabase(two)
    assert last("people") == [f"spark_catalog.{two}.people"]
    remote.table(f"{one}.people").createTempView("people")
    assert last("people") == (
        [f"spark_catalog.{one}.people"] if second_session == "clone" else "unknown"
    )
    remote.catalog.dropTempView("people")
    last("people")
    second_sessions._open[remote.client].client.release_session()  # as the server does after an hour
    assert last("people") == [f"spark_catalog.{two}.people"]
    remote.conf.set(
        "spark.sql.catalog.db", "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"
    )
    remote.conf.set("spark.sql.catalog.db.url", f"jdbc:derby:{tmp_path}/db;create=true")
    remote.sql("CREATE TABLE db.APP.people (a INT)")
    remote.sql("USE db.APP")
    (name,) = last("people")
    assert name.startswith("derby:")
    newest = second_sessions._open[remote.client].client
    remote.stop()
    for closed in (second, newest):
        closed._channel = pyspark.sql.connect.client.DefaultChannelBuilder(url).toChannel()
        closed._stub = type(closed._stub)(closed._channel)
        with pytest.raises(Exception, match="SESSION_CLOSED"):
            closed._analyze("spark_version")


def test_where_the_server_refuses_the_setting_what_is_cut_is_unknown(
    remote, store, tmp_path, monkeypatch
):
    send = remote.client._stub.Config

    def config(request, **options):
        return (refuse if request.operation.HasField("set") else send)(request, **options)

    monkeypatch.setattr(remote.client._stub, "Config", config)
    found = spl.lineage(wide(remote, tmp_path))
    shown = {
        name: [source.column for source in found[name].sources]
        for name in found
        if found[name].origin == "columns"
    }
    assert shown == {f"c{at}": [f"c{at + (at == 1)}"] for at in range(len(shown))}
    assert len(shown) >= 24
    assert found["last"].origin == "unknown"
    assert MAX_FIELDS in found["last"].note
