"""Every route from a DataFrame to storage."""

import os

import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage.capture import catalogs
from spark_lineage.model import Files
from tests.cases import wanted
from tests.reports import changes, edges, short, summary, targets, writes
from tests.sparks import VERSION

pytestmark = pytest.mark.both

DOUBLED = wanted({"id": "o.id", "v": "o.amt:T"})


def doubled(spark):
    return spark.table("o").select("id", (F.col("amt") * 2).alias("v"))


def test_every_route_to_files(shop, store, tmp_path):
    df, path = doubled(shop), str(tmp_path)
    df.write.parquet(f"{path}/a")
    df.write.csv(path=f"{path}/b/", header=True)
    df.write.json(f"file://{path}/c", mode="append")
    df.write.orc(f"file:{path}/d")
    df.write.format("parquet").save(f"{path}/x/../e")
    df.write.option("PATH", f"{path}/f").save()
    df.write.options(path=f"{path}/g").format("json").save()
    df.write.save(f"{path}/h", "csv", "overwrite")
    assert [event.target.name for event in writes(store)] == [f"{path}/{name}" for name in "abcdefgh"]
    assert [edges(event) for event in writes(store)] == [DOUBLED] * 8
    assert writes(store)[0].calls[-1].operation == "write.parquet"


@pytest.mark.classic
def test_a_relative_path_is_made_absolute(shop, store, tmp_path):
    doubled(shop).write.json(os.path.relpath(tmp_path / "p"))
    assert writes(store)[0].target.name == str(tmp_path / "p")


def test_a_path_without_a_host_is_on_the_default_file_system(shop, store, tmp_path):
    host = f"node{abs(hash(tmp_path))}"  # Hadoop keeps the mount table of a host that it has met.
    mount = f"fs.viewfs.mounttable.{host}.link./data"
    doubled(shop).write.parquet(f"{tmp_path}/local")
    shop.conf.set("fs.defaultFS", f"viewfs://{host}")
    shop.conf.set(mount, tmp_path.as_uri())
    spellings = ("/data/p", "viewfs:///data/p", "viewfs:/data/p", f"viewfs://{host}/data/p")
    try:
        for path in spellings:
            doubled(shop).write.parquet(path, "append")
            shop.read.parquet(path).write.json(f"file:{tmp_path}/out", "append")
            shop.sql(f"INSERT INTO r SELECT * FROM parquet.`{path}`")
        shop.sql("CREATE TABLE t USING parquet LOCATION 'viewfs:///data/p'")
        shop.sql("DROP TABLE t")
    finally:
        shop.conf.unset("fs.defaultFS")
        shop.conf.unset(mount)
    table, p = "spark_catalog.shop.", spellings[-1]
    found = {(source.dataset.name, e.target.name) for e in writes(store) for source in e.sources}
    assert found == {
        (f"{table}o", f"{tmp_path}/local"),
        (f"{table}o", p),
        (p, f"{tmp_path}/out"),
        (p, f"{table}r"),
    }
    assert changes(store)[-2].target.location == p


def test_save_as_table_names_the_table_and_its_location(shop, store, tmp_path):
    doubled(shop).write.option("path", str(tmp_path / "out")).saveAsTable("`Out`")
    (event,) = writes(store)
    assert event.target.name == "spark_catalog.shop.out"
    assert event.target.location == str(tmp_path / "out")
    assert [(column.name, column.type) for column in event.target.columns] == [
        ("id", "bigint"),
        ("v", "double"),
    ]
    assert edges(event) == DOUBLED


def test_insert_into_goes_by_position_and_append_by_name(shop, store):
    shop.sql("CREATE TABLE t (amt DOUBLE, id DOUBLE) USING parquet")
    shop.table("o").select("id", "amt").write.insertInto("t")
    shop.table("o").select("ID", "AMT").write.mode("append").saveAsTable("shop.t")
    by_position, by_name = writes(store)
    assert edges(by_position) == wanted({"amt": "o.id:T", "id": "o.amt"})
    assert edges(by_name) == wanted({"amt": "o.amt", "id": "o.id:T"})
    assert [made.column for made in by_name.columns] == ["amt", "id"]


def test_insert_into_matches_struct_fields_by_position(shop, store, tmp_path):
    shop.sql("CREATE TABLE t (s STRUCT<a: DOUBLE, b: BIGINT>) USING parquet")
    shop.table("o").select(F.struct("amt", "id")).write.insertInto("t")
    assert [(s.dataset, s.column) for s in spl.lineage(shop.table("t").select("s.b"))["b"].sources] == [
        ("spark_catalog.shop.o", "id")
    ]


def test_modes(shop, store, tmp_path):
    df, path = doubled(shop), str(tmp_path / "p")
    for mode in ("ignore", "ignore", "append", "Overwrite"):
        df.write.mode(mode).parquet(path)
        df.write.saveAsTable("t", mode=mode)
    df.write.insertInto("t", overwrite=True)
    assert summary(store) == [
        *("overwrite DML p", "create CTAS t", "append DML p", "append DML t"),
        *("overwrite DML p", "overwrite CTAS t", "overwrite DML t"),
    ]


def test_the_current_sources_follow_the_modes(shop, store, tmp_path):
    path = str(tmp_path / "p")

    def sources_after(table, mode):
        shop.table(table).select("amt").write.mode(mode).parquet(path)
        return [
            short(row.source_object_name)
            for row in spl.get_lineage(f"`{path}/`.AMT", "COLUMN", "UPSTREAM")
        ]

    steps = [("o", "error"), ("r", "ignore"), ("r", "append"), ("r", "overwrite")]
    assert [sources_after(*step) for step in steps] == [["o"], ["o"], ["o", "r"], ["r"]]


@pytest.mark.classic
def test_a_reliable_checkpoint_is_transparent(shop, store, tmp_path):
    shop.sparkContext.setCheckpointDir(str(tmp_path / "checkpoints"))
    doubled(shop).checkpoint().write.json(str(tmp_path / "p"))
    assert edges(writes(store)[0]) == DOUBLED


def test_overwriting_partitions_keeps_the_lineage_of_the_rest(shop, store, tmp_path):
    df, path = doubled(shop), str(tmp_path / "p")
    df.write.partitionBy("id").mode("overwrite").parquet(path)
    df.write.partitionBy("id").mode("overwrite").option("partitionOverwriteMode", "dynamic").parquet(
        path
    )
    df.drop("id").write.mode("overwrite").parquet(f"{path}/id=7")
    assert summary(store) == ["overwrite DML p", "append DML p", "append DML p"]


def test_no_option_stands_in_for_the_mode_format_or_table(shop, store, tmp_path):
    odd = {"mode": "overwrite", "format": "noop", "name": "r", "tableName": "r", "overwrite": "true"}
    doubled(shop).write.mode("append").options(**odd).save(str(tmp_path / "p"))
    doubled(shop).write.options(**odd).insertInto("r")
    assert summary(store) == ["append DML p", "append DML r"]


def test_a_table_at_a_chosen_location_keeps_its_other_partitions(shop, store, tmp_path):
    for table, id in ("o", 1), ("r", 2):
        writer = shop.table(table).select("amt", F.lit(id).alias("id")).write.partitionBy("id")
        writer.saveAsTable("t", mode="overwrite", path=str(tmp_path), partitionOverwriteMode="dynamic")
    assert shop.table("t").count() == 2
    rows = spl.get_lineage("t.amt", "COLUMN", "UPSTREAM")
    assert [short(row.source_object_name) for row in rows] == ["o", "r"]


def test_a_write_into_a_temporary_view_invents_no_table(shop, store):
    shop.table("r").createOrReplaceTempView("v")
    doubled(shop).write.insertInto("v")
    shop.catalog.dropTempView("v")
    assert [event.target.name.partition("/")[0] for event in changes(store)] == ["unknown:"]


def test_a_write_whose_target_cannot_be_looked_up_keeps_its_lineage(shop, store, monkeypatch, caplog):
    monkeypatch.delenv("SPARK_LINEAGE_STRICT")
    monkeypatch.setattr(type(catalogs.of(shop)), "table", lambda lookup, parts: 1 / 0)
    doubled(shop).write.insertInto("r")
    (event,) = writes(store)
    assert (event.target.name.partition("/")[0], edges(event)) == ("unknown:", DOUBLED)
    assert "ZeroDivisionError" in caplog.text


def test_write_to(shop, store):
    doubled(shop).writeTo("t").using("parquet").partitionedBy(F.col("id")).create()
    (event,) = writes(store)
    assert (summary(store), edges(event)) == (["create CTAS t"], DOUBLED)
    assert [column.name for column in event.target.columns] == ["v", "id"]


def test_a_failed_write_is_not_recorded(shop, store, tmp_path):
    with pytest.raises(Exception, match=r"no thanks|Job aborted|TASK_WRITE_FAILED"):
        shop.table("o").select(F.raise_error("no thanks").cast("int").alias("x")).write.parquet(
            str(tmp_path / "p")
        )
    with pytest.raises(Exception, match="already exists"):
        shop.table("r").write.saveAsTable("o")
    assert changes(store) == []


def test_a_write_to_nowhere_stores_no_dataset(shop, store):
    doubled(shop).write.format("noop").mode("append").save()
    assert changes(store) == []


def test_every_spelling_of_a_read_is_one_dataset(shop, store, tmp_path):
    path = str(tmp_path / "p")
    shop.table("o").write.partitionBy("status").parquet(path)
    file = next((tmp_path / "p" / "status=paid").glob("*.parquet"))
    reads = [
        *map(shop.read.parquet, (f"{path}/", f"file://{path}", f"{path}/status=paid", str(file))),
        *map(shop.read.parquet, (f"{path}/status=paid/*.parquet", f"{path}/*", f"{path}/status=p*/")),
        shop.read.option("basePath", path).parquet(f"{path}/status=paid"),
        shop.sql(f"SELECT * FROM parquet.`{path}`"),
    ]
    for number, df in enumerate(reads):
        df.select("amt").write.json(str(tmp_path / str(number)))
    assert [[source.dataset.name for source in event.sources] for event in writes(store)[1:]] == [
        [path]
    ] * 9


def test_a_read_and_a_write_of_files_record_their_format(shop, store, tmp_path):
    path, read = str(tmp_path / "p"), lambda: shop.read
    shop.table("o").write.partitionBy("status", "AMT").csv(path, sep=";", header=True)
    shop.sql(f"CREATE TABLE t (a STRING) USING csv LOCATION '{path}'")
    reads = [
        (read().csv(path, sep=";", header=True), Files("csv", ";", True)),
        (read().format("csv").options(header=True, delimiter=";").load(path), Files("csv", ";", True)),
        (read().schema("a string").csv(path, header=True), Files("csv", ",")),
        (read().csv(path, "a string", header=True), Files("csv", ",")),
        (read().text(f"{path}/status=paid/*"), Files("text", globs=("status=*/*",))),
        (read().text(path, recursiveFileLookup=True), Files("text", globs=("**",))),
        (read().format("binaryFile").load(path), Files("binaryfile")),
        (shop.table("t"), Files("csv")),
        (shop.table("o"), None),
    ]
    for df, _ in reads:
        df.select(df.columns[0]).write.mode("overwrite").saveAsTable("copy")
    first, *copies = writes(store)
    assert first.target.files == Files("csv", ";", partitions=(1, 3))
    assert [event.sources[0].dataset.files for event in copies] == [files for _, files in reads]


def test_files_in_one_folder_stay_apart(spark, store, tmp_path):
    for name in ("people", "prices"):
        (tmp_path / f"{name}.csv").write_text("a\n1\n")
    spark.read.csv([str(tmp_path / "people.csv"), str(tmp_path / "prices.csv")], header=True).write.json(
        str(tmp_path / "out")
    )
    assert edges(writes(store)[0]) == wanted({"a": "people.csv.a prices.csv.a"})


def test_a_read_of_many_files_is_a_read_of_their_folder(spark, store, tmp_path):
    (tmp_path / "in").mkdir()
    paths = [tmp_path / "in" / f"{number}.json" for number in range(30)]
    for path in paths:
        path.write_text('{"a": 1}')
    spark.read.schema("a int").json(list(map(str, paths))).limit(1).write.json(str(tmp_path / "out"))
    assert edges(writes(store)[0]) == wanted({"a": "in.a"})
    assert set(writes(store)[0].sources[0].dataset.files.globs) == {path.name for path in paths}


def test_paths_with_odd_characters(shop, store, tmp_path):
    path = str(tmp_path / "größe 100% #1")
    doubled(shop).write.option("path", path).saveAsTable("t")
    shop.read.parquet(path).write.json(f"{path} b")
    table, copy = writes(store)
    assert (table.target.location, copy.sources[0].dataset.name, copy.target.name) == (
        path,
        path,
        f"{path} b",
    )


def test_a_table_and_its_location_are_one_dataset(shop, store, tmp_path):
    doubled(shop).write.option("path", str(tmp_path / "p")).saveAsTable("t")
    shop.read.parquet(str(tmp_path / "p")).select("V").write.saveAsTable("u")
    rows = spl.get_lineage("u.v", "COLUMN", "UPSTREAM")
    assert [(short(row.source_object_name), row.source_column_name) for row in rows] == [
        ("t", "v"),
        ("o", "amt"),
    ]


def test_v2_file_sources(shop, store, tmp_path):
    doubled(shop).write.parquet(str(tmp_path / "p"))
    shop.conf.set("spark.sql.sources.useV1SourceList", "")
    try:
        shop.read.parquet(str(tmp_path / "p")).select("v").write.saveAsTable("t")
    finally:
        shop.conf.unset("spark.sql.sources.useV1SourceList")
    assert edges(writes(store)[1]) == wanted({"v": "p.v"})


def test_a_trace_follows_a_struct_field_through_a_write(shop, store, tmp_path):
    shop.table("o").select(F.array(F.struct("amt", "qty")).alias("s")).write.parquet(str(tmp_path / "p"))
    result = shop.read.parquet(str(tmp_path / "p")).select("s.qty")
    trace = targets(result, tmp_path)[-1]["traces"]["qty"]
    assert [(source["src_name"], source["col"]) for source in trace["sources"]] == [
        ("spark_catalog.shop.o", "qty")
    ]


def test_tags_come_from_column_metadata(shop, store, tmp_path):
    tagged = shop.table("o").withMetadata("id", {"tags": ["key", "pii"], "comment": "x"})
    tagged.withMetadata("amt", {"pii": True}).write.json(str(tmp_path / "p"))
    assert [column.tags for column in writes(store)[0].target.columns] == [
        ("key", "pii"),
        ("pii",),
        (),
        (),
    ]


def test_a_tag_set_on_the_way_is_not_lost(shop, store, tmp_path):
    df = shop.table("o").withMetadata("status", {"pii": True})
    df = df.select("status", (F.col("id") + 1).alias("key", metadata={"tags": "secret, key"}))
    df.select(
        F.upper("status").alias("a"), (F.col("key") * 2).alias("b"), F.hash("key").alias("c")
    ).write.saveAsTable("t")
    assert {(row.tag, short(row.dataset), row.column) for row in spl.tagged()} == {
        *(("pii", "o", "status"), ("pii", "t", "a"), ("secret", "t", "b"), ("key", "t", "b")),
    }


def test_what_the_driver_takes_and_what_steers_a_job_is_in_use(shop, store, tmp_path):
    shop.table("o").repartition("qty").select("id").write.json(str(tmp_path / "p"))
    for _ in range(3):
        shop.table("o").filter("amt > 0").count()
    spl.lineage(shop.range(1))  # waits for what is being recorded
    assert [(short(row.dataset), row.column) for row in spl.unused_columns()] == [("o", "status")]
    assert [event.action for event in store.events()] == ["overwrite", "read"]


if VERSION >= (4, 0):

    def test_a_python_data_source_gets_a_generic_name(spark, store, tmp_path):
        from pyspark.sql.datasource import DataSource

        class Ledger(DataSource):
            def schema(self):
                return "total int"

        spark.dataSource.register(Ledger)
        df = (
            spark.read.format("Ledger")
            .options(host="me:pw@Books:99/x", table="gl.entries", token="t")
            .load()
        )
        assert [source.dataset for source in spl.lineage(df)["total"].sources] == [
            "ledger://books:99/gl.entries"
        ]


@pytest.mark.classic
def test_a_pivot_on_an_empty_string_makes_a_column_like_any_other(shop, store, tmp_path):
    keyed = shop.table("o").selectExpr("id", "amt", "substr(status, 99) AS key")
    keyed.groupBy("id").pivot("key").max("amt").write.parquet(str(tmp_path / "out"))
    (event,) = writes(store)
    _, name = (column.name for column in event.target.columns)
    assert name.startswith("***")
    assert edges(event) == wanted(
        {"id": "o.id", name: "o.amt:A o.status:C"}, "o.id:GROUP_BY o.status:GROUP_BY"
    )
    spl.tag("o.amt")
    assert [row.column for row in spl.check_tag()] == [name]
