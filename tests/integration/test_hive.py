"""SQL on Hive tables, in a Spark of its own."""

import pytest

from tests import sparks
from tests.cases import wanted
from tests.reports import edges, roots, summary, writes


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    hive = {"spark.sql.catalogImplementation": "hive", "hive.exec.dynamic.partition.mode": "nonstrict"}
    session = sparks.start(tmp_path_factory.mktemp("hive"), hive)
    session.sql("CREATE TABLE o STORED AS TEXTFILE AS SELECT 1 id, 2.5D amt, 'paid' status")
    yield session
    session.stop()


@pytest.mark.parametrize("stored", ["TEXTFILE", "PARQUET"])
def test_create_and_insert(spark, store, stored):
    spark.sql(f"CREATE TABLE c STORED AS {stored} AS SELECT amt * 2 v FROM o")
    spark.sql(f"CREATE TABLE p (v DOUBLE) PARTITIONED BY (day STRING, status STRING) STORED AS {stored}")
    spark.sql("INSERT OVERWRITE TABLE p PARTITION (day = 'x', status) SELECT amt, status FROM o")
    spark.sql(
        "FROM o INSERT OVERWRITE TABLE c SELECT amt "
        "INSERT INTO p PARTITION (day = 'x', status = 'y') SELECT amt"
    )
    spark.table("p").select("v").write.format("hive").mode("append").saveAsTable("c")
    spark.sql("DROP TABLE c")
    spark.sql("DROP TABLE p")
    assert summary(store) == [
        *(
            "create CTAS c",
            "create p",
            "append DML p",
            "overwrite DML c",
            "append DML p",
            "append DML c",
        ),
        *("drop c", "drop p"),
    ]
    assert [edges(event) for event in writes(store)] == [
        wanted({"v": "o.amt:T"}),
        wanted({"v": "o.amt", "day": "@constant", "status": "o.status"}),
        wanted({"v": "o.amt"}),
        wanted({"v": "o.amt", "day": "@constant", "status": "@constant"}),
        wanted({"v": "p.v"}),
    ]


@pytest.mark.parametrize("stored", ["TEXTFILE", "PARQUET"])
def test_an_overwrite_leaves_the_other_partitions(spark, store, stored):
    spark.sql(f"CREATE TABLE days_{stored} (v DOUBLE) PARTITIONED BY (day INT) STORED AS {stored}")
    spark.sql(f"INSERT OVERWRITE days_{stored} SELECT amt, 1 FROM o")
    spark.table("o").selectExpr("amt", "2").write.insertInto(f"days_{stored}", overwrite=True)
    assert spark.table(f"days_{stored}").count() == 2
    assert [event.action for event in writes(store)] == ["append"] * 2


def test_directory_and_load(spark, store, tmp_path):
    spark.sql(f"INSERT OVERWRITE LOCAL DIRECTORY '{tmp_path}/dump' STORED AS TEXTFILE SELECT id FROM o")
    spark.sql("CREATE TABLE loaded (id INT) STORED AS TEXTFILE")
    spark.sql(f"LOAD DATA LOCAL INPATH '{tmp_path}/dump' OVERWRITE INTO TABLE loaded")
    dump, load = writes(store)
    assert summary(store) == ["overwrite DML dump", "create loaded", "overwrite DML loaded"]
    assert (edges(dump), edges(load)) == (wanted({"id": "o.id"}), wanted({"id": "dump.id"}))
    assert [source.dataset.name for source in load.sources] == [dump.target.name]


@pytest.mark.parametrize("stored", ["TEXTFILE", "PARQUET"])
def test_loaded_files_are_read_as_the_table_reads_them(spark, store, tmp_path, stored):
    """Text goes by position, and Parquet by name."""
    spark.sql(
        f"INSERT OVERWRITE DIRECTORY '{tmp_path}/d' STORED AS {stored} SELECT amt b, double(id) a FROM o"
    )
    spark.sql(
        f"CREATE TABLE in_{stored} (a DOUBLE, b DOUBLE) PARTITIONED BY (day INT) STORED AS {stored}"
    )
    spark.sql(f"LOAD DATA INPATH '{tmp_path}/d' OVERWRITE INTO TABLE in_{stored} PARTITION (day = 1)")
    assert summary(store)[-1] == f"append DML in_{stored.lower()}"
    assert edges(writes(store)[-1]) == wanted({"a": "d.a", "b": "d.b", "day": "@constant"})
    assert roots(f"in_{stored}.a") == {{1: "id", 2.5: "amt"}[spark.table(f"in_{stored}").first().a]}


def test_a_script_transform_is_opaque(spark, store):
    spark.sql("CREATE TABLE piped AS SELECT TRANSFORM (id, amt) USING 'cat' AS (a, b) FROM o")
    both = "@opaque o.id:T o.amt:T"
    assert edges(writes(store)[0]) == wanted({"a": both, "b": both}, "o.id:FILTER o.amt:FILTER")
