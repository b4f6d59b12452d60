"""A statement that is read while it runs is recorded as it would be afterwards."""

import time

import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage.capture import running, worker
from tests.sparks import VERSION

pytestmark = pytest.mark.skipif(VERSION < (3, 4), reason="Spark 3.3 does not name the root execution")

QUERY = "SELECT status, held(amt) * qty AS total, named_struct('a', id) AS s FROM kept WHERE id > 0"
STATEMENTS = {
    "insert": f"INSERT INTO t (day, total, s) {QUERY}",
    "overwrite": "INSERT OVERWRITE t PARTITION (day = 'x') SELECT held(amt), struct(id) FROM o",
    "create": f"CREATE TABLE New USING parquet AS {QUERY}",
    "partitioned": f"CREATE TABLE new USING json PARTITIONED BY (status) AS {QUERY}",
    "carried": "CREATE TABLE new USING parquet PARTITIONED BY (id) AS SELECT *, held(amt) x FROM o",
    "generated name": "CREATE TABLE new USING json AS SELECT held(amt), concat(status, 'pepper') FROM o",
    "characters": "CREATE TABLE new USING orc AS SELECT held(amt) a, cast(status AS char(9)) b FROM o",
}


def events_of(spark, statement, told, on_start):
    """Spark cannot finish the statement until the file `told` is there."""

    def held(value):
        deadline = time.time() + 60
        while not told.exists():
            assert time.time() < deadline
            time.sleep(0.01)
        return value

    spark.sql("DROP TABLE IF EXISTS new")
    spark.udf.register("held", F.udf(held, "double"))
    with spl.session("run", store := spl.MemoryStore(), openlineage=on_start):
        spark.table("o").where("qty > 1").createOrReplaceTempView("kept")
        spark.sql(statement)
    return [event.without_stamp() for event in store.events()]


@pytest.fixture
def patient(shop, monkeypatch):
    shop.sql(
        "CREATE TABLE t (total DOUBLE, s STRUCT<b: LONG>, day STRING) USING parquet PARTITIONED BY (day)"
    )
    monkeypatch.setattr(running, "_PAUSES", [0.005] * 10_000)
    monkeypatch.setattr(worker, "has_tasks", lambda: False)
    return shop


@pytest.mark.parametrize("case", STATEMENTS)
def test_early_and_late_are_one(patient, tmp_path, monkeypatch, case):
    told, found = tmp_path / "told", []
    for kinds in (running._PLAN_TELLS_ALL, ()):
        monkeypatch.setattr(running, "_PLAN_TELLS_ALL", kinds)
        found.append(events_of(patient, STATEMENTS[case], told, lambda event: told.touch()))
    assert found[0] == found[1] and found[0][0].columns


def test_a_statement_that_fails_leaves_no_write(patient):
    store = spl.MemoryStore()
    with pytest.raises(Exception, match="stopped"), spl.session(store=store):
        patient.sql(
            "CREATE TABLE new USING parquet AS SELECT assert_true(id < 0, 'stopped') IS NULL x FROM o"
        )
    assert [event for event in store.events() if event.kind] == []
