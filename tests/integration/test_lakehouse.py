"""Delta and Iceberg, on their real jars, in a Spark of their own."""

import importlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context
from functools import partial
from pathlib import Path

import pytest
from pyspark import TaskContext
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage.capture import catalogs
from spark_lineage.capture.recording import Recording
from tests import sparks
from tests.cases import wanted
from tests.jars import jars
from tests.reports import changes, edges, roots, short, summary, writes
from tests.sparks import VERSION

DELTA, ICEBERG = {
    (3, 5): ("delta-spark_2.12:3.3.3", "iceberg-spark-runtime-3.5_2.12:1.12.0"),
    (4, 1): ("delta-spark_4.1_2.13:4.4.1", "iceberg-spark-runtime-4.1_2.13:1.12.0"),
}[VERSION]
DELTA_CONNECT = [f"io.delta:delta-connect-{part}_4.1_2.13:4.4.1" for part in ("server", "common")]
DELTA_CONNECT += ["com.google.protobuf:protobuf-java:4.33.0"]
pytestmark = pytest.mark.both
ON = "t.id:JOIN s.id:JOIN"
FORMATS = {
    "delta": ("default", "delta"),
    "iceberg": ("ice.db", "iceberg"),
    "iceberg_merge_on_read": (
        "ice.db",
        "iceberg TBLPROPERTIES ('format-version' = 2, 'write.merge.mode' = 'merge-on-read', "
        "'write.update.mode' = 'merge-on-read', 'write.delete.mode' = 'merge-on-read')",
    ),
}


def lake_settings(folder):
    needed = [*jars(f"io.delta:{DELTA}"), *jars(f"org.apache.iceberg:{ICEBERG}")]
    return {
        "spark.jars": ",".join(map(str, needed)),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": f"{folder}/ice",
        "spark.databricks.delta.snapshotPartitions": "1",
    }


@pytest.fixture(scope="module")
def spark(request, tmp_path_factory):
    settings = lake_settings(folder := tmp_path_factory.mktemp("lakehouse"))
    if connect := request.config.getoption("connect"):
        server = jars(*DELTA_CONNECT, alone=True)
        settings["spark.jars"] += "".join(f",{jar}" for jar in server)
        for kind in ("Relation", "Command"):
            plugin = f"org.apache.spark.sql.connect.delta.Delta{kind}Plugin"
            settings[f"spark.connect.extensions.{kind.lower()}.classes"] = plugin
    with sparks.session(folder, connect, settings) as session:
        session.sql("CREATE TABLE s USING parquet AS SELECT 1L id, 2.0D amt, 'x' op, 7 extra")
        yield session


class Table:
    """A table `t` in one format."""

    def __init__(self, spark, kind):
        self.spark, (schema, self.using) = spark, FORMATS[kind]
        self.name = f"{schema}.t"
        self.sql("DROP TABLE IF EXISTS {t}")
        self.sql("CREATE TABLE {t} USING {using} AS SELECT 1L id, 1.0D a, 1.0D b")

    def sql(self, text):
        return self.spark.sql(text.format(t=self.name, using=self.using))


@pytest.fixture(params=FORMATS)
def any_table(spark, request):
    return Table(spark, request.param)


@pytest.fixture(params=["delta", "iceberg"])
def table(spark, request):
    return Table(spark, request.param)


@pytest.fixture
def delta(spark):
    return Table(spark, "delta")


def delta_table(spark):
    return importlib.import_module("delta.tables").DeltaTable.forName(spark, "t")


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


COLUMN_OF = {1: "id", 2: "amt", 7: "extra"}
"""By the values of `s`."""


def assert_traced(df, folder, columns):
    """The lineage of its `a` leads to these columns of `s`, and they are what it holds."""
    df.select("a").write.json(str(folder), "overwrite")
    held = {json.loads(line)["a"] for file in folder.glob("*.json") for line in file.read_text().split()}
    assert roots(f"`{folder}`.a") == {COLUMN_OF[value] for value in held} == set(columns)


def now(spark):
    return spark.sql("VALUES (string(now()))").collect()[0][0]


def test_time_travel_and_restore_lead_to_the_write_of_a_delta_version(spark, store, tmp_path):
    path, traced = f"{tmp_path}/t", partial(assert_traced, folder=tmp_path / "out")
    spark.sql(f"CREATE TABLE past USING delta LOCATION '{path}' AS SELECT double(id) a FROM s")
    then = now(spark)
    spark.table("s").selectExpr("amt a").write.save(path, "delta", "overwrite")
    both = spark.sql("SELECT past.a, n.a b FROM past VERSION AS OF 0 JOIN past n")
    traced(both.selectExpr("b a"), columns=["amt"])
    for old in (
        both,
        spark.sql(f"SELECT x.a FROM past FOR TIMESTAMP AS OF timestamp'{then}' + INTERVAL 0 DAYS x"),
        spark.read.option("timestampAsOf", then).table("past"),
        spark.read.format("delta").load(f"{path}@v0"),
    ):
        traced(old, columns=["id"])
    spark.sql("RESTORE TABLE past TO VERSION AS OF 0")
    traced(spark.table("past"), columns=["id"])
    spark.sql("CREATE TABLE past_copy SHALLOW CLONE past VERSION AS OF 1")
    assert roots("past_copy.a") == {"amt"}
    with untracked():
        spark.sql("INSERT INTO past SELECT extra FROM s")
    spark.sql("CREATE TABLE past_gap USING json AS SELECT a FROM past VERSION AS OF 3")
    assert roots("past_gap.a") == {"?"}


@contextmanager
def untracked():
    with spl.session(store=spl.MemoryStore()):
        yield


class History:
    """An Iceberg table whose first write copied `id`, and its second `amt`."""

    def __init__(self, spark, folder):
        self.spark, self.folder, self.name = spark, folder, "ice.db.Past"
        self.sql("DROP TABLE IF EXISTS {t}")
        self.sql(
            "CREATE TABLE {t} USING iceberg TBLPROPERTIES (write.wap.enabled = true) "
            "AS SELECT double(id) a FROM s"
        )
        self.first, self.then = self.newest(), now(spark)
        self.sql("INSERT OVERWRITE {t} SELECT amt FROM s")

    def sql(self, text):
        return self.spark.sql(text.format(t=self.name, **vars(self)))

    def newest(self):
        with untracked():
            return self.sql("SELECT max_by(snapshot_id, committed_at) FROM {t}.snapshots").first()[0]

    def holds(self, text, *columns):
        assert_traced(self.sql(f"SELECT a FROM {text}"), self.folder, columns)

    def audited(self, key, value, statement):
        self.spark.conf.set(f"spark.wap.{key}", value)
        try:
            return statement() if callable(statement) else self.sql(statement)
        finally:
            self.spark.conf.unset(f"spark.wap.{key}")


@pytest.fixture
def history(spark, store, tmp_path):
    return History(spark, tmp_path / "out")


def test_time_travel_and_rollback_lead_to_the_write_of_a_snapshot(history):
    second = history.newest()
    history.sql("ALTER TABLE {t} CREATE TAG old AS OF VERSION {first}")
    for old in (
        " VERSION AS OF {first}",
        " TIMESTAMP AS OF '{then}'",
        " VERSION AS OF 'old'",
        ".tag_old",
    ):
        history.holds("{t}" + old, "id")
    option = "snapshot-id" if VERSION < (4, 0) else "versionAsOf"
    assert_traced(
        history.spark.read.option(option, history.first).table(history.name), history.folder, ["id"]
    )
    for call, column in (
        ("rollback_to_timestamp('db.Past', timestamp'{then}')", "id"),
        (f"set_current_snapshot('db.Past', {second})", "amt"),
        ("set_current_snapshot(ref => 'old', table => 'db.Past')", "id"),
    ):
        history.sql(f"CALL ice.system.{call}")
        history.holds("{t}", column)
    history.sql(
        f"MERGE INTO {{t}} t USING {{t}}.snapshot_id_{second} o ON true "
        "WHEN MATCHED THEN UPDATE SET a = o.a"
    )
    assert roots("ice.db.past.a") == {"id", "amt"}


def test_a_branch_has_its_own_writes_until_it_is_published(history):
    history.sql("ALTER TABLE {t} CREATE BRANCH IF NOT EXISTS b")
    history.sql("INSERT OVERWRITE {t}.branch_b SELECT extra FROM s")
    history.sql("ALTER TABLE {t} CREATE BRANCH IF NOT EXISTS b")
    history.holds("{t}", "amt")
    history.holds("{t} VERSION AS OF 'b'", "extra")
    history.sql("CALL ice.system.fast_forward('db.Past', 'main', 'b')")
    history.holds("{t}", "extra")
    history.audited("branch", "w", "INSERT INTO {t} SELECT id FROM s")
    history.audited("branch", "w", lambda: history.holds("{t}", "extra", "id"))
    history.holds("{t}", "extra")


def test_a_staged_write_counts_once_it_is_published(history):
    history.audited("id", "a", "INSERT OVERWRITE {t} SELECT extra FROM s")
    history.holds("{t}", "amt")
    history.sql("CALL ice.system.publish_changes('db.Past', 'a')")
    history.holds("{t}", "extra")
    history.audited("id", "b", "INSERT INTO {t} SELECT id FROM s")
    staged = history.newest()
    history.sql("INSERT INTO {t} SELECT amt FROM s")
    history.sql(f"CALL ice.system.cherrypick_snapshot('db.Past', {staged})")
    # A client cannot learn the id of a snapshot that is not the table's current one.
    picked = "?" if catalogs.is_remote(history.spark) else "id"
    assert roots("ice.db.past.a") == {"extra", "amt", picked}


def test_a_version_that_another_writer_may_have_made_is_not_claimed(table, store, monkeypatch):
    """The other writer commits between the job's commit and our look at the table."""
    insert, succeeded = "INSERT INTO {t} VALUES (2, 2, 2)", Recording.succeeded

    def late(recording, *arguments):
        monkeypatch.undo()
        with ThreadPoolExecutor(1) as other:
            other.submit(Context().run, table.sql, insert).result()
        succeeded(recording, *arguments)

    table.sql(insert)
    monkeypatch.setattr(Recording, "succeeded", late)
    table.sql(insert)
    alone, _, overtaken = writes(store)
    assert (bool(alone.version), overtaken.version) == (True, "")


def test_learning_of_versions_runs_no_stage(table):
    spark, stage = table.spark, F.udf(lambda: TaskContext.get().stageId(), "int")

    def last_stage():
        return spark.range(0, 1, 1, 1).select(stage()).collect()[0][0]

    def stages():
        first = last_stage()
        spark.range(0, 1, 1, 1).selectExpr("id", "1.0D a", "1.0D b").writeTo(table.name).append()
        return last_stage() - first

    with spl.session(store=(store := spl.MemoryStore())):
        tracked = stages()
    assert tracked == stages()
    assert writes(store)[0].version


def test_upkeep_is_no_gap_and_keeps_the_rows_of_the_version_before_it(table, store, tmp_path):
    table.sql("INSERT OVERWRITE {t} SELECT id, amt, amt FROM s UNION ALL SELECT id, amt, amt FROM s")
    if table.using == "delta":
        table.sql("OPTIMIZE {t}")
        version = 2
    else:
        table.sql("CALL ice.system.rewrite_data_files('db.t', options => map('rewrite-all', 'true'))")
        table.sql("CALL ice.system.expire_snapshots('db.t')")
        version = table.sql("CALL ice.system.ancestors_of('db.t')").collect()[0][0]
    assert summary(store) == ["overwrite DML t"]
    table.sql(f"SELECT a FROM {{t}} VERSION AS OF {version}").write.json(str(tmp_path / "out"))
    assert roots(f"`{tmp_path}/out`.a") == {"?" if catalogs.is_remote(table.spark) else "amt"}


def test_files_and_tables_that_iceberg_takes_over_feed_it(spark, store, tmp_path):
    spark.table("s").selectExpr("extra a").write.parquet(f"{tmp_path}/in")
    spark.sql("CREATE TABLE ice.db.Fed (a INT) USING iceberg")
    spark.sql(f"CALL ice.system.add_files('db.Fed', '`parquet`.`{tmp_path}/in`')")
    spark.sql("CALL ice.system.snapshot('default.s', 'ice.db.trial')")
    spark.sql(
        "CALL ice.system.add_files(source_table => 'default.s', table => 'db.trial', "
        "check_duplicate_files => false)"
    )
    folder = Path(writes(store)[1].target.location)
    newest = max(folder.glob("metadata/v*.json"))
    spark.sql(f"CALL ice.system.register_table('db.twin', '{newest}')")
    assert [edges(event) for event in writes(store)[1:]] == [
        wanted({"a": "in.a"}),
        *[wanted({name: f"s.{name}" for name in ("id", "amt", "op", "extra")})] * 2,
    ]
    assert_traced(spark.table("ice.db.twin"), tmp_path / "out", ["extra"])


@pytest.mark.classic
def test_a_migrated_table_and_its_backup_keep_their_lineage(spark, store, tmp_path):
    other = spark.newSession()
    catalog = {
        "": "org.apache.iceberg.spark.SparkSessionCatalog",
        ".type": "jdbc",
        ".warehouse": str(tmp_path),
    }
    for key, value in (
        catalog | {".uri": f"jdbc:derby:memory:{tmp_path.name}{id(other)};create=true"}
    ).items():
        other.conf.set(f"spark.sql.catalog.spark_catalog{key}", value)
    for name, place in (("managed", ""), ("placed", f"LOCATION '{tmp_path}/placed'")):
        other.sql(f"CREATE TABLE {name} USING parquet {place} AS SELECT amt a FROM s")
        other.sql(f"CALL system.migrate('default.{name}')")
        assert roots(f"{name}.a") == roots(f"{name}_backup_.a") == {"amt"}


def test_delta_fills_in_generated_columns_and_needs_what_its_rules_name(spark, store):
    with untracked():
        table = type(delta_table(Table(spark, "delta").spark)).create(spark).tableName("made")
        table = table.addColumn("e", "string").addColumn("k", "int").addColumn("n", "int")
        table = table.addColumn(
            "h", "string", generatedAlwaysAs="concat(sha2(e, 256), 'CANARY', k)"
        ).execute()
    spark.table("s").selectExpr("op e", "extra k").write.saveAsTable("made", "delta", "append")
    spark.sql("ALTER TABLE made ADD CONSTRAINT positive CHECK (n IS NULL OR n > 0)")
    spark.sql("INSERT INTO made (k, e) SELECT extra, op FROM s")
    spark.sql("MERGE INTO made USING s ON n = id WHEN NOT MATCHED THEN INSERT (e, k) VALUES (op, extra)")
    table.update(set={"k": "n"})
    inserted = {"e": "s.op", "k": "s.extra", "n": "@constant", "h": "s.op:T! s.extra:T"}
    assert [edges(event) for event in writes(store)] == [
        *[wanted(inserted)] * 2,
        wanted(inserted, "made.n:JOIN s.id:JOIN"),
        wanted({"k": "made.n", "h": "made.e:T! made.n:T"}),
    ]
    assert [{one.column for one in event.named} for event in writes(store)[:2]] == [
        {"e", "k"},
        {"e", "k", "n"},
    ]
    assert [row.column for row in spl.unused_columns("made")] == ["h"]
    assert "CANARY" not in repr(list(store.events()))


@pytest.mark.classic
def test_a_sync_finds_a_table_with_capital_letters(spark, store):
    for name in ("Shop.Kept", "Shop.Gone"):
        spark.sql(f"CREATE TABLE ice.{name} USING iceberg AS SELECT id FROM s")
    with untracked():
        spark.sql("DROP TABLE ice.Shop.Gone")
    assert spl.sync_catalog(spark, store)[0] == ["ice.shop.gone"]


def test_every_way_to_address_an_iceberg_table_keeps_its_name(spark, store, tmp_path):
    spark.sql("CREATE OR REPLACE TABLE ice.db.Big (id BIGINT, a DOUBLE) USING iceberg")
    spark.sql("INSERT INTO ice.db.Big SELECT id, amt FROM s")
    spark.sql("ALTER TABLE ice.db.Big CREATE BRANCH b")
    spark.sql(
        "MERGE INTO ice.db.Big.branch_b t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET a = amt"
    )
    spark.table("ice.db.Big.snapshots").select("operation").write.json(str(tmp_path / "log"))
    spark.read.format("iceberg").load(writes(store)[0].target.location).write.json(
        str(tmp_path / "rows")
    )
    assert [edges(event) for event in writes(store)[:3]] == [
        wanted({"id": "s.id", "a": "s.amt"}),
        wanted({"id": "big.id", "a": "big.a"}),
        wanted({"a": "s.amt"}, "big.id:JOIN s.id:JOIN"),
    ]
    rows = spl.get_lineage("s.amt", "COLUMN", "DOWNSTREAM")
    assert [row.target_object_name for row in rows] == ["ice.db.big", str(tmp_path / "rows")]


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
