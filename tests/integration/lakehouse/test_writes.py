"""Each way to write to a table."""

import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from tests import sparks
from tests.cases import wanted
from tests.integration.lakehouse.tables import (
    FORMATS,
    ON,
    Table,
    delta_table,
)
from tests.reports import changes, edges, roots, short, summary, writes
from tests.sparks import VERSION

pytestmark = pytest.mark.both


def test_merge_update_and_delete(any_table, store):
    any_table.sql("""
        MERGE INTO {t} t USING (SELECT id, abs(amt) v, op FROM s) s ON t.id = s.id
        WHEN MATCHED AND s.op = 'd' THEN DELETE
        WHEN MATCHED THEN UPDATE SET a = s.v
        WHEN NOT MATCHED THEN INSERT (id, a, b) VALUES (s.id, s.v, 0)""")
    any_table.sql("UPDATE {t} SET a = b * 2 WHERE id > 0")
    any_table.sql("DELETE FROM {t} WHERE abs(b) > 5")
    assert summary(store) == ["append DML t"] * 3
    assert [edges(event) for event in writes(store)] == [
        wanted({"id": "s.id", "a": "s.amt:T", "b": "@constant"}, f"{ON} s.op:FILTER"),
        wanted({"a": "t.b:T"}, "t.id:FILTER"),
        wanted({}, "t.b:FILTER"),
    ]
    rows = spl.get_lineage("t.a", "COLUMN", "UPSTREAM", 1)
    assert ("s", "amt") in [(short(row.source_object_name), row.source_column_name) for row in rows]


def test_merge_that_updates_one_column(any_table, store):
    any_table.sql("MERGE INTO {t} t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET a = a + amt")
    assert [edges(event) for event in writes(store)] == [wanted({"a": "t.a:T s.amt:T"}, ON)]


def test_writes_by_every_route(table, store):
    df = table.spark.table("s").selectExpr("amt b", "id", "-amt a")
    df.writeTo(table.name).append()
    df.writeTo(table.name).overwrite(F.col("id") == 5 if table.using == "iceberg" else F.col("id") == 1)
    df.writeTo(table.name).overwrite(F.lit(True))
    df.writeTo(table.name).overwritePartitions()
    df.write.format(table.using).mode("append").saveAsTable(table.name)
    table.sql("INSERT INTO {t} SELECT id, -amt, amt FROM s")
    table.sql("INSERT OVERWRITE {t} SELECT id, -amt, amt FROM s")
    table.sql("CREATE OR REPLACE TABLE {t} USING {using} AS SELECT id, -amt a, amt b FROM s")
    df.writeTo(table.name).using(table.using).createOrReplace()
    actions = " ".join(line.split()[0] for line in summary(store))
    assert actions == "append append overwrite overwrite append append overwrite create create"
    assert [edges(event) for event in writes(store)] == [
        wanted({"id": "s.id", "a": "s.amt:T", "b": "s.amt"})
    ] * 9
    assert len({(event.target.name, event.target.location) for event in writes(store)}) == 1


def test_column_changes(table, store):
    if table.using == "delta":
        table.sql("ALTER TABLE {t} SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')")
    table.sql("INSERT INTO {t} SELECT id, amt, amt FROM s")
    table.sql("ALTER TABLE {t} RENAME COLUMN a TO c")
    table.sql("ALTER TABLE {t} DROP COLUMN b")
    table.sql("ALTER TABLE {t} ADD COLUMN b DOUBLE")
    assert [row.source_column_name for row in spl.get_lineage("t.c", "COLUMN", "UPSTREAM")] == ["amt"]
    assert spl.get_lineage("t.b", "COLUMN", "UPSTREAM") == []
    table.sql("DROP TABLE {t}")
    assert spl.get_lineage("s", "TABLE", "DOWNSTREAM") == []


def test_time_travel_and_the_change_feed_read_the_table(table, store, tmp_path):
    spark = table.spark
    if table.using == "delta":
        table.sql("ALTER TABLE {t} SET TBLPROPERTIES ('delta.enableChangeDataFeed' = true)")
        version = 0
        feed = spark.read.option("readChangeFeed", True).option("startingVersion", 1).table("t")
    else:
        version = table.sql("SELECT snapshot_id FROM {t}.snapshots").first()[0]
        feed = spark.table("ice.db.t.changes")
    table.sql("INSERT INTO {t} VALUES (2, 2, 2)")
    table.sql(f"SELECT a FROM {{t}} VERSION AS OF {version}").write.json(str(tmp_path / "old"))
    feed.select("a", "_change_type").write.json(str(tmp_path / "feed"))
    assert [edges(event) for event in writes(store)[1:]] == [
        wanted({"a": "t.a"}),
        wanted({"a": "t.a", "_change_type": "@constant"}),
    ]
    rows = spl.get_lineage(f"{table.name}.a", "COLUMN", "DOWNSTREAM")
    assert [short(row.target_object_name) for row in rows] == ["feed", "old"]


@pytest.mark.classic
def test_streams_from_a_table_into_a_merge(table, store, tmp_path):
    spark, copy = table.spark, f"{table.name}_copy"
    spark.sql(f"CREATE OR REPLACE TABLE {copy} (id BIGINT, v DOUBLE) USING {table.using}")

    def upsert(batch, number):
        batch.createOrReplaceTempView("news")
        batch.sparkSession.sql(
            f"MERGE INTO {copy} c USING news n ON c.id = n.id WHEN MATCHED THEN UPDATE SET v = a"
        )

    stream = spark.readStream.table(table.name).writeStream.option("checkpointLocation", str(tmp_path))
    stream.trigger(availableNow=True).foreachBatch(upsert).start().awaitTermination()
    assert [edges(event) for event in writes(store)] == [
        wanted({"v": "t.a"}, "t_copy.id:JOIN t.id:JOIN")
    ]


def test_delta_python_api(delta, store):
    spark = delta.spark
    source = spark.table("s").withColumn("v", F.abs("amt"))
    merge = delta_table(spark).alias("t").merge(source.alias("s"), "t.id = s.id")
    merge.whenMatchedUpdate(F.col("s.op") == "u", {"a": "s.v"}).whenNotMatchedBySourceDelete(
        "t.b < 0"
    ).execute()
    delta_table(spark).update("id > 0", {"b": F.col("a") + 1})
    delta_table(spark).delete(F.col("a") > 9)
    assert [edges(event) for event in writes(store)] == [
        wanted({"a": "s.amt:T"}, f"{ON} s.op:FILTER t.b:FILTER"),
        wanted({"b": "t.a:T"}, "t.id:FILTER"),
        wanted({}, "t.a:FILTER"),
    ]
    assert [step.expression for step in writes(store)[0].steps][:2] == ["abs(amt)", "v"]
    assert {event.target.name for event in writes(store)} == {"spark_catalog.default.t"}


@pytest.mark.classic
def test_delta_schema_evolution(delta, store):
    source = delta.spark.table("s").selectExpr("id", "amt a", "amt b", "extra")
    merge = delta_table(delta.spark).alias("t").merge(source.alias("s"), "t.id = s.id")
    merge.withSchemaEvolution().whenMatchedUpdateAll().execute()
    more = source.withColumn("more", F.col("extra") + 1)
    more.write.format("delta").mode("append").option("mergeSchema", True).saveAsTable("t")
    same = {"id": "s.id", "a": "s.amt", "b": "s.amt", "extra": "s.extra"}
    assert [edges(event) for event in writes(store)] == [
        wanted(same, ON),
        wanted(same | {"more": "s.extra:T"}),
    ]


def test_a_delta_tables_frames_are_exact_and_its_upkeep_is_no_gap(delta, store, tmp_path):
    spark, by_name = delta.spark, delta_table(delta.spark)
    folder = by_name.detail().select("location").first()[0]
    by_path = type(by_name).forPath(spark, folder)
    for table in (by_name, by_path.alias("x")):
        table.toDF().selectExpr("-a v").write.json(str(tmp_path / "out"), "append")
    by_name.optimize().executeCompaction()
    assert type(by_name).isDeltaTable(spark, folder)
    by_name.history(1).select("operationMetrics.numFiles").collect()
    assert [edges(event) for event in writes(store)] == [wanted({"v": "t.a:T"})] * 2
    taken = [event for event in sparks.delivered(store) if event.action == "read"]
    assert sorted(made.column for event in taken for made in event.columns) == ["location", "numFiles"]
    assert {made.origin for event in taken for made in event.columns} == {"columns"}


def test_delta_by_path(spark, store, tmp_path):
    path, df = str(tmp_path / "p"), spark.table("s").select("id", "amt")
    df.write.format("delta").save(path)
    df.write.format("delta").mode("overwrite").option("replaceWhere", "id = 1").save(path)
    spark.sql(f"INSERT INTO delta.`{path}` SELECT id, amt FROM s")
    spark.sql(f"UPDATE delta.`{path}` SET amt = id")
    spark.read.format("delta").option("versionAsOf", 0).load(path).write.json(f"{path}2")
    assert summary(store) == ["overwrite DML p", *["append DML p"] * 3, "overwrite DML p2"]
    assert edges(writes(store)[-1]) == wanted({"id": "p.id", "amt": "p.amt"})


def test_an_insert_that_adds_a_column(delta, store):
    delta.spark.conf.set("spark.databricks.delta.schema.autoMerge.enabled", "true")
    delta.sql("INSERT INTO t SELECT id, amt, amt, extra FROM s")
    delta.spark.conf.unset("spark.databricks.delta.schema.autoMerge.enabled")
    (event,) = writes(store)
    assert edges(event) == wanted({"id": "s.id", "a": "s.amt", "b": "s.amt", "extra": "s.extra"})


def test_delta_clone(delta, store):
    delta.sql("CREATE OR REPLACE TABLE twin SHALLOW CLONE t")
    assert summary(store) == ["create CTAS twin"]
    assert edges(changes(store)[0]) == wanted({"id": "t.id", "a": "t.a", "b": "t.b"})


def test_iceberg_by_save_and_branch(spark, store):
    Table(spark, "iceberg").sql("ALTER TABLE {t} CREATE BRANCH audit")
    spark.table("s").selectExpr("id", "amt a", "amt b").write.format("iceberg").mode("append").save(
        "ice.db.t"
    )
    assert {event.target.name for event in changes(store)} == {"ice.db.t"}
    assert spl.lineage(spark.table("ice.db.t.branch_audit"))["a"].steps[-1].dataset == "ice.db.t"


DYNAMIC = {"spark.sql.sources.partitionOverwriteMode": "dynamic"}
NEW_ROW = "SELECT amt a, 2 m FROM s"
# By format: the session's settings, and SQL or a function of a DataFrame and the table's name.
OVERWRITES = {
    "delta": [
        ({}, lambda df, t: df.write.saveAsTable(t, "delta", "overwrite")),
        (
            {},
            lambda df, t: df.write.saveAsTable(
                t, "delta", "overwrite", partitionOverwriteMode="dynamic"
            ),
        ),
        ({}, lambda df, t: df.write.save(location(df, t), "delta", "overwrite", replaceWhere="m = 2")),
        (
            {},
            lambda df, t: (
                df.writeTo(t).using("delta").partitionedBy("m").option("replaceWhere", "m = 2").replace()
            ),
        ),
        ({}, "INSERT INTO {t} REPLACE WHERE m = 2"),
        (DYNAMIC, lambda df, t: df.write.save(location(df, t), "delta", "overwrite")),
        (DYNAMIC, lambda df, t: df.writeTo(t).overwrite(F.lit(True))),
        (DYNAMIC, "INSERT OVERWRITE {t}"),
        (DYNAMIC, "REPLACE TABLE {t} USING delta PARTITIONED BY (m) AS"),
    ],
    "iceberg": [
        ({}, lambda df, t: df.write.insertInto(t, True)),
        ({}, lambda df, t: df.write.option("overwrite-mode", "dynamic").insertInto(t, True)),
        ({}, lambda df, t: df.writeTo(t).overwritePartitions()),
        ({}, lambda df, t: df.writeTo(t).option("branch", "audit").overwrite(F.lit(True))),
        ({}, lambda df, t: df.write.option("branch", "audit").save(t, "iceberg", "overwrite")),
        ({}, lambda df, t: df.writeTo(f"{t}.branch_audit").overwrite(F.lit(True))),
        ({}, "INSERT OVERWRITE {t}"),
        ({}, "INSERT OVERWRITE {t}.branch_audit"),
        ({}, "INSERT OVERWRITE {t} PARTITION (m)"),
        (DYNAMIC, "INSERT OVERWRITE {t}"),
        (DYNAMIC, lambda df, t: df.write.save(t, "iceberg", "overwrite")),
        ({"spark.wap.branch": "audit"}, "INSERT OVERWRITE {t}"),
        ({"spark.wap.id": "1"}, "INSERT OVERWRITE {t}"),
        ({"spark.wap.id": "2"}, lambda df, t: df.write.insertInto(t, True)),
    ],
}
if VERSION >= (4, 1):
    OVERWRITES["delta"] += [
        ({}, lambda df, t: df.write.saveAsTable(t, "delta", "overwrite", replaceUsing="m")),
        ({}, "INSERT OVERWRITE {t} WITH ('replaceWhere' = 'm = 2')"),
        ({}, "REPLACE TABLE {t} USING delta OPTIONS (replaceWhere 'm = 2') PARTITIONED BY (m) AS"),
    ]


def location(df, name):
    return df.sparkSession.sql(f"DESCRIBE DETAIL {name}").first().location


@pytest.mark.parametrize(
    ("format", "settings", "overwrite"),
    [(f, *one) for f, listed in OVERWRITES.items() for one in listed],
)
def test_an_overwrite_retires_lineage_exactly_if_it_leaves_no_row(spark, format, settings, overwrite):
    name, store = f"{FORMATS[format][0]}.months", spl.MemoryStore()
    audits = "TBLPROPERTIES ('write.wap.enabled' = 'true')" * (format == "iceberg")
    with spl.session(store=store):
        spark.sql(
            f"CREATE OR REPLACE TABLE {name} USING {format} PARTITIONED BY (m) {audits} "
            "AS SELECT double(extra) a, 1 m FROM s"
        )
        if format == "iceberg":
            spark.sql(f"ALTER TABLE {name} CREATE OR REPLACE BRANCH audit")
        try:
            for key, value in settings.items():
                spark.conf.set(key, value)
            if callable(overwrite):
                overwrite(spark.sql(NEW_ROW), name)
            else:
                spark.sql(f"{overwrite.format(t=name)} {NEW_ROW}")
        finally:
            for key in settings:
                spark.conf.unset(key)
    is_left = bool(spark.table(name).filter("m = 1").count())
    is_added = bool(spark.table(name).filter("m = 2").count())
    assert roots(f"{name}.a", store) == {*["amt"] * is_added, *["extra"] * is_left}


def test_a_statement_after_a_cte(table, store):
    with_news = "WITH news AS (SELECT id, amt FROM s)"
    table.sql(with_news + " UPDATE {t} SET a = b + 1 WHERE id > 0")
    table.sql(with_news + " DELETE FROM {t} WHERE abs(b) > 5")
    table.sql(
        with_news + " MERGE INTO {t} USING news ON t.id = news.id WHEN MATCHED THEN UPDATE SET a = amt"
    )
    assert [edges(event) for event in writes(store)] == [
        wanted({"a": "t.b:T"}, "t.id:FILTER"),
        wanted({}, "t.b:FILTER"),
        wanted({"a": "s.amt"}, ON),
    ]


def test_replace_columns_drops_the_others(spark, store):
    Table(spark, "iceberg").sql("ALTER TABLE {t} REPLACE COLUMNS (id BIGINT, c DOUBLE)")
    assert [event.field for event in changes(store) if event.action == "drop_column"] == [("a",), ("b",)]


if VERSION >= (4, 0):

    def test_merge_into(table, store):
        merge = table.spark.table("s").mergeInto(table.name, F.expr("t.id = s.id"))
        merge.whenMatched().update({"a": F.col("amt") * 2}).merge()
        assert [edges(event) for event in writes(store)] == [wanted({"a": "s.amt:T"}, ON)]

    def test_deltas_other_writing_methods(delta, store, tmp_path):
        spark, tables = delta.spark, type(delta_table(delta.spark))
        delta.sql("DELETE FROM t")
        delta_table(spark).restoreToVersion(0)
        delta_table(spark).clone(str(tmp_path / "copy"), isShallow=True)
        delta_table(spark).cloneAtVersion(0, "again", isShallow=True, replace=True)
        tables.createIfNotExists(spark).tableName("again").addColumns(spark.table("t").schema).execute()
        tables.replace(spark).tableName("again").addColumn("x", "int").execute()
        spark.sql("DROP TABLE again")
        assert summary(store) == [
            "append DML t",
            "overwrite DML t",
            "create CTAS copy",
            "create CTAS again",
            "create again",
            "drop again",
        ]
        assert [edges(event) for event in writes(store)] == [
            wanted({}),
            *[wanted({"id": "t.id", "a": "t.a", "b": "t.b"})] * 3,
        ]
        asked = [event.sources[0].dataset.version for event in writes(store)[1:]]
        assert [version and version.id for version in asked] == ["0", None, "0"]
