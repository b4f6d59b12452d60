"""Versions and branches of a table, and the files that it takes over."""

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
from tests.cases import wanted
from tests.integration.lakehouse.tables import (
    Table,
    delta_table,
)
from tests.reports import edges, roots, summary, writes
from tests.sparks import VERSION

pytestmark = pytest.mark.both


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
        everything = "table => 'db.t', options => map('rewrite-all', 'true')"
        table.sql(f"CALL ice.system.rewrite_data_files({everything})")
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
