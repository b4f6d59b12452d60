"""SQL that writes, and DDL."""

import json

import pytest

import spark_lineage as spl
from tests.cases import wanted
from tests.reports import changes, edges, roots, short, summary, writes
from tests.sparks import VERSION

pytestmark = pytest.mark.both


def run(spark, script):
    for statement in script.split(";"):
        spark.sql(statement)


def upstream(name, domain="COLUMN"):
    rows = spl.get_lineage(name, domain, "UPSTREAM")
    return [
        ".".join(filter(None, (short(row.source_object_name), row.source_column_name))) for row in rows
    ]


def test_create_table_as(shop, store):
    shop.sql(
        "CREATE TABLE t USING parquet PARTITIONED BY (s) AS "
        "SELECT status s, amt * qty v FROM o WHERE id > 0"
    )
    (event,) = writes(store)
    assert summary(store) == ["create CTAS t"]
    assert edges(event) == wanted({"v": "o.amt:T o.qty:T", "s": "o.status"}, "o.id:FILTER")


def test_an_inserted_struct_is_a_copy(shop, store):
    columns = "s STRUCT<n: STRUCT<x: INT>, y: INT>, a ARRAY<STRUCT<x: INT>>, m MAP<INT, STRUCT<x: INT>>"
    for table in "tu":
        shop.sql(f"CREATE TABLE {table} ({columns}) USING parquet")
    shop.sql("INSERT INTO u SELECT * FROM t")
    (event,) = writes(store)
    assert (edges(event), event.steps) == (wanted({"s": "t.s", "a": "t.a", "m": "t.m"}), ())


def test_a_struct_that_loses_a_field_is_no_copy(shop, store):
    shop.sql("CREATE TABLE t (s STRUCT<x: INT, y: INT>) USING parquet")
    shop.sql("CREATE TABLE u USING parquet AS SELECT if(s IS NULL, NULL, struct(s.x)) s FROM t")
    assert edges(writes(store)[0]) == wanted({"s": "t.s.x:T t.s:C"})


def test_if_not_exists_counts_only_when_it_creates(shop, store):
    for source in "or":
        shop.sql(f"/* again */ create table if not exists `t` USING parquet AS SELECT amt FROM {source}")
        shop.sql(f"CREATE VIEW IF NOT EXISTS shop.v AS SELECT amt FROM {source}")
        shop.sql("CREATE TABLE IF NOT EXISTS t (amt DOUBLE) USING parquet")
    assert summary(store) == ["create CTAS t", "create CREATE_VIEW v"]


@pytest.mark.skipif(VERSION < (4, 0), reason="Collations came with Spark 4")
def test_a_string_is_copied_whatever_its_collation_and_length(shop, store):
    run(
        shop,
        """CREATE TABLE s (a STRING COLLATE UTF8_BINARY, b STRING COLLATE UTF8_LCASE) USING parquet;
        CREATE TABLE t (a CHAR(7), b STRING COLLATE UTF8_LCASE, c STRING COLLATE UTF8_BINARY)
            USING parquet;
        INSERT INTO t SELECT a, b, status FROM s, o""",
    )
    (event,) = writes(store)
    assert edges(event) == wanted({"a": "s.a", "b": "s.b", "c": "o.status"})
    assert [column.type for column in event.target.columns[1:]] == ["string", "string"]


def test_inserts(shop, store):
    run(
        shop,
        """CREATE TABLE t (a DOUBLE, b INT, day STRING) USING parquet PARTITIONED BY (day);
        INSERT INTO t (b, day, a) SELECT qty, status, amt FROM o;
        INSERT INTO t PARTITION (day = 'x') SELECT amt, id FROM r;
        INSERT OVERWRITE t PARTITION (day = 'x') VALUES (1, 2);
        WITH x AS (SELECT * FROM o) INSERT OVERWRITE t PARTITION (day) SELECT amt, qty, status FROM x""",
    )
    assert summary(store) == ["create t", *["append DML t"] * 3, "overwrite DML t"]
    from_orders = wanted({"a": "o.amt", "b": "o.qty", "day": "o.status"})
    assert [edges(event) for event in writes(store)] == [
        from_orders,
        wanted({"a": "r.amt", "b": "r.id:T", "day": "@constant"}),
        wanted(dict.fromkeys(("a", "b", "day"), "@constant")),
        from_orders,
    ]


def test_dynamic_partition_overwrite_is_an_append(shop, store):
    shop.sql("CREATE TABLE t (a DOUBLE, id BIGINT) USING parquet PARTITIONED BY (id)")
    shop.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    try:
        shop.sql("INSERT OVERWRITE t SELECT amt, id FROM r")
        shop.table("r").select("amt", "id").write.insertInto("t", overwrite=True)
        shop.table("o").select("id", "amt").write.insertInto("r", overwrite=True)
    finally:
        shop.conf.unset("spark.sql.sources.partitionOverwriteMode")
    assert summary(store) == ["create t", "append DML t", "append DML t", "overwrite DML r"]


def test_multi_insert_and_directory(shop, store, tmp_path):
    run(
        shop,
        f"""CREATE TABLE t (a INT) USING parquet;
        FROM o INSERT INTO t SELECT qty WHERE amt > 1 INSERT INTO r SELECT id, amt;
        INSERT OVERWRITE DIRECTORY '{tmp_path}/p/' USING json SELECT amt v FROM r""",
    )
    assert summary(store)[1:] == ["append DML t", "append DML r", "overwrite DML p"]
    assert [edges(event) for event in writes(store)] == [
        wanted({"a": "o.qty"}, "o.amt:FILTER"),
        wanted({"id": "o.id", "amt": "o.amt"}),
        wanted({"v": "r.amt"}),
    ]


def test_a_permanent_view_is_a_dataset(shop, store):
    run(
        shop,
        "CREATE VIEW v (d) AS SELECT amt * 2 x FROM o; CREATE TABLE t USING parquet AS SELECT d FROM v",
    )
    assert [edges(event) for event in writes(store)] == [wanted({"d": "o.amt:T"}), wanted({"d": "v.d"})]
    assert upstream("t.d") == ["v.d", "o.amt"]
    shop.sql("ALTER VIEW v AS SELECT amt d FROM r")
    assert upstream("v.d") == ["r.amt"]
    run(shop, "ALTER VIEW v RENAME TO w; DROP VIEW w")
    assert summary(store)[2:] == ["overwrite CREATE_VIEW v", "rename v", "drop w"]


def test_edges_follow_a_rename_and_a_new_table_inherits_nothing(shop, store):
    run(shop, "CREATE TABLE stage USING parquet AS SELECT amt FROM o; ALTER TABLE stage RENAME TO Live")
    assert upstream("live.amt") == ["o.amt"]
    run(shop, "DROP TABLE live; CREATE TABLE live (amt DOUBLE) USING parquet")
    assert upstream("live.amt") == []


def test_other_ddl(shop, store):
    run(
        shop,
        """CREATE TABLE t LIKE r; ALTER TABLE t ADD COLUMNS (x INT); TRUNCATE TABLE t; SHOW TABLES;
        EXPLAIN INSERT INTO r SELECT * FROM r; CREATE TEMP VIEW gone AS SELECT 1; DROP VIEW gone;
        DROP DATABASE shop CASCADE""",
    )
    assert summary(store) == ["create t", "add_column t", "overwrite t", "drop o", "drop r", "drop t"]


def test_a_table_made_by_the_catalog_is_its_files(shop, store, tmp_path):
    shop.table("r").write.parquet(str(tmp_path / "p"))
    shop.catalog.createTable("t", str(tmp_path / "p"))
    assert upstream("t.amt") == ["r.amt"]


def test_altering_a_temporary_view_changes_it_and_no_table(shop, store):
    run(
        shop,
        """CREATE TEMP VIEW v AS SELECT amt FROM o; ALTER VIEW v AS SELECT amt FROM r;
        CREATE TABLE v USING parquet AS SELECT amt FROM v; ALTER VIEW v RENAME TO w; DROP VIEW w""",
    )
    assert summary(store) == ["create CTAS v"]
    assert edges(writes(store)[0]) == wanted({"amt": "r.amt"})
    assert writes(store)[0].target.location.endswith("/v")


def test_dropping_an_older_temporary_view_leaves_the_table_behind_it(shop):
    shop.table("o").createOrReplaceTempView("r")
    spl.uninstall(), spl.install()
    with spl.session(store=(store := spl.MemoryStore())):
        shop.sql("DROP VIEW r")
    assert summary(store) == []


def test_an_option_called_table_is_no_query(shop, store):
    shop.sql("CREATE TABLE t USING parquet OPTIONS (table 'other') AS SELECT amt FROM o")
    assert [edges(event) for event in changes(store)] == [wanted({"amt": "o.amt"})]


def test_a_setting_in_the_text_names_the_table(shop, store):
    shop.conf.set("shop.part", "_copy")
    shop.sql("CREATE TABLE r${shop.part} USING parquet AS SELECT amt FROM o")
    assert summary(store) == ["create CTAS r_copy"]


def test_upkeep_is_no_gap(shop):
    shop.sql("CREATE TABLE t (a INT, d INT) USING parquet PARTITIONED BY (d)")
    with spl.session(store=(store := spl.MemoryStore())):
        run(
            shop,
            """ALTER TABLE t ADD PARTITION (d = 1); ALTER TABLE t SET TBLPROPERTIES (a = 1); REFRESH t;
            TRUNCATE TABLE t PARTITION (d = 1); ANALYZE TABLE t COMPUTE STATISTICS; MSCK REPAIR TABLE t;
            DROP DATABASE IF EXISTS nowhere CASCADE; CACHE LAZY TABLE t; UNCACHE TABLE t;
            ALTER TABLE t ADD PARTITION (d = 2) LOCATION 'd=2'""",
        )
    assert summary(store) == []


def test_a_partition_shows_whatever_is_at_its_location(shop, store, tmp_path):
    def fill(folder, column):
        shop.table("o").selectExpr(f"double({column}) a").write.parquet(
            f"{tmp_path}/{folder}", "overwrite"
        )

    run(
        shop,
        f"""CREATE TABLE t (a DOUBLE, d INT) USING parquet PARTITIONED BY (d);
        ALTER TABLE t ADD IF NOT EXISTS PARTITION (d = 1) LOCATION '{tmp_path}/x' PARTITION (d = 2)
            PARTITION (d = 3) LOCATION 'file:{tmp_path}/y/d=3';
        ALTER TABLE t PARTITION (d = 2) SET LOCATION '{tmp_path}/z'""",
    )
    assert [edges(event) for event in writes(store)] == [
        wanted({"a": f"{folder}.a", "d": "@constant"}) for folder in "xyz"
    ]
    fill("x", "id")
    fill("x", "amt")
    fill("z", "qty")
    shop.sql("CREATE TABLE u USING parquet AS SELECT a FROM t")
    assert roots("shop.u.a") == {"amt", "qty"}
    assert {row.a for row in shop.table("u").collect()} == {2.5, 3}


def test_set_location_gives_a_table_other_rows_but_leaves_its_partitions(shop, store, tmp_path):
    shop.table("o").selectExpr("double(qty) a").write.parquet(f"{tmp_path}/green")
    run(
        shop,
        f"""CREATE TABLE t USING parquet LOCATION '{tmp_path}/blue' AS SELECT amt a FROM o;
        ALTER TABLE t SET LOCATION '{tmp_path}/green'""",
    )
    assert roots("shop.t.a") == {"qty"}
    run(
        shop,
        f"""ALTER TABLE t SET LOCATION '{tmp_path}/blue';
        CREATE TABLE p USING parquet PARTITIONED BY (id) AS SELECT amt a, id FROM o;
        ALTER TABLE p SET LOCATION '{tmp_path}/new'; INSERT INTO p SELECT qty, 2 FROM o""",
    )
    assert (roots("shop.t.a"), roots("shop.p.a")) == ({"amt"}, {"amt", "qty"})
    assert {row.a for row in shop.table("p").collect()} == {2.5, 3}
    run(
        shop,
        f"""DROP TABLE t; CREATE TABLE heir (a DOUBLE) USING parquet;
        ALTER TABLE heir SET LOCATION '{tmp_path}/blue'""",
    )
    assert (roots("shop.heir.a"), shop.table("heir").first().a) == ({"amt"}, 2.5)


def test_sql_over_a_tracked_view_is_recorded_without_a_session(shop):
    spl.track_df(shop.table("o")).selectExpr("id", "-amt v").createOrReplaceTempView("negated")
    shop.sql("INSERT INTO r SELECT * FROM negated")
    shop.catalog.dropTempView("negated")
    assert upstream("shop.r.amt") == ["o.amt"]
    shop.sql("DROP TABLE r")
    assert spl.get_lineage("shop.o.amt", "COLUMN", "DOWNSTREAM") == []


def test_get_lineage_is_a_table(shop, store):
    run(shop, "CREATE TABLE t USING parquet AS SELECT amt * qty `v'{x}` FROM o")
    rows = shop.sql(
        """SELECT l.*, 'FROM get_lineage(' note -- FROM GET_LINEAGE(
        FROM (SELECT 1) one, get_lineage("t.`v'{x}`", 'column', 'Upstream', 3) AS l
        WHERE distance = 1 ORDER BY source_column_name"""
    ).collect()
    assert [row[:8] for row in rows] == [
        (1, "TABLE", "spark_catalog.shop.o", name, "TABLE", "spark_catalog.shop.t", "v'{x}", "ACTIVE")
        for name in ("amt", "qty")
    ]
    assert (json.loads(rows[0].process)["lineage_kind"], rows[0].note) == ("CTAS", "FROM get_lineage(")
    assert shop.sql("SELECT count(*) FROM GET_LINEAGE('t', 'TABLE', 'DOWNSTREAM')").first()[0] == 0
    assert shop.sql("SELECT get_lineage FROM (SELECT 1 get_lineage) get_lineage").first()[0] == 1
    with pytest.raises(LookupError, match="nope"):
        shop.sql("SELECT * FROM GET_LINEAGE('nope', 'TABLE', 'UPSTREAM')")
    with pytest.raises(ValueError, match="GET_LINEAGE takes"):
        shop.sql("SELECT * FROM GET_LINEAGE('t')")


@pytest.mark.classic
def test_sync_hides_what_was_dropped_and_adds_older_views(shop):
    store = spl.MemoryStore()
    shop.sql("CREATE VIEW v (d) AS SELECT amt * 2 x FROM o")
    with spl.session(store=store):
        run(
            shop,
            "CREATE TABLE t USING parquet AS SELECT d FROM v; "
            "CREATE TABLE u USING parquet AS SELECT d FROM v",
        )
    shop.sql("DROP TABLE u")
    spl.sync_catalog(shop, store)
    rows = spl.get_lineage("shop.o.amt", "COLUMN", "DOWNSTREAM", store=store)
    assert [(short(row.target_object_name), row.target_column_name) for row in rows] == [
        ("v", "d"),
        ("t", "d"),
    ]


if VERSION >= (3, 5):

    def test_edges_load_as_a_dataframe(shop, store):
        shop.sql("CREATE TABLE t USING parquet AS SELECT amt v FROM o")
        rows = spl.edges_df(shop).select("source", "source_column", "target", "target_column").collect()
        assert rows == [("spark_catalog.shop.o", "amt", "spark_catalog.shop.t", "v")]

    @pytest.mark.parametrize("how", ["", "BY NAME", "(s, a, m)"])
    def test_struct_fields_go_where_spark_puts_them(shop, store, how):
        pair, made = "STRUCT<y: INT, x: INT>", "struct(qty AS x, int(id) AS y)"
        run(
            shop,
            f"""CREATE TABLE t (s {pair}, a ARRAY<{pair}>, m MAP<INT, {pair}>) USING parquet;
            INSERT INTO t {how} SELECT {made} s, array({made}) a, map(0, {made}) m FROM o""",
        )
        row = shop.table("t").first()
        for column, struct in {"s": row.s, "a": row.a[0], "m": row.m[0]}.items():
            is_unsure = "connect" in type(shop).__module__ and "(" in how and column != "s"
            right = {"?", "qty", "id"} if is_unsure else {"qty" if struct.x == 3 else "id"}
            rows = spl.why(f"t.{column}.x")
            found = {row.column for row in rows if row.origin == "source"}
            assert found | {"?" for row in rows if row.origin == "unknown"} == right

    def test_insert_by_name_and_identifier(shop, store):
        shop.sql("INSERT INTO IDENTIFIER(:t) BY NAME SELECT amt, qty id FROM o", args={"t": "r"})
        shop.sql(
            "CREATE TABLE IF NOT EXISTS IDENTIFIER(:t) USING parquet AS SELECT 1 a", args={"t": "r"}
        )
        assert [edges(event) for event in changes(store)] == [wanted({"id": "o.qty:T", "amt": "o.amt"})]

    def test_a_computed_name_is_the_table_that_spark_takes_it_for(shop, store):
        table = "IDENTIFIER(:t || lower('_COPY'))"
        for _ in range(2):
            shop.sql(
                f"CREATE TABLE IF NOT EXISTS {table} USING parquet AS SELECT amt FROM o", {"t": "r"}
            )
        shop.sql("INSERT INTO IDENTIFIER(?) SELECT amt * ? FROM r WHERE id > ?", ["shop.r_copy", 2, 0])
        shop.sql(f"DROP TABLE {table}", {"t": "r"})
        assert summary(store) == ["create CTAS r_copy", "append DML r_copy", "drop r_copy"]
        assert edges(writes(store)[1]) == wanted({"amt": "r.amt:T"}, "r.id:FILTER")


if VERSION >= (4, 1):

    def test_a_variable_names_a_table_or_holds_a_statement(shop, store):
        run(
            shop,
            """DECLARE OR REPLACE target = 'r'; INSERT INTO IDENTIFIER(target) SELECT id, amt FROM o;
            DECLARE OR REPLACE text = 'INSERT INTO r SELECT id, amt FROM o'; EXECUTE IMMEDIATE text;
            EXECUTE IMMEDIATE 'SELECT max(status) FROM o' INTO target;
            CREATE TEMPORARY FUNCTION top() RETURNS DOUBLE RETURN SELECT max(amt) FROM o;
            DROP TEMPORARY FUNCTION top; DROP TEMPORARY VARIABLE target; DROP TEMPORARY VARIABLE text""",
        )
        assert summary(store) == ["append DML r"] * 2
        assert [edges(event) for event in changes(store)] == [wanted({"id": "o.id", "amt": "o.amt"})] * 2
        assert shop.table("r").count() == 3

    def test_a_write_to_a_table_that_the_text_does_not_name_is_a_gap_too(shop, store):
        shop.sql("BEGIN DECLARE t STRING DEFAULT 'r'; INSERT INTO IDENTIFIER(t) VALUES (1, 2); END")
        (event,) = changes(store)
        assert (event.action, event.target.name.partition("/")[0]) == ("append", "unknown:")
        assert [(row.origin, "BEGIN ... END" in row.note) for row in event.rows] == [("unknown", True)]

    def test_several_inserts_from_a_recursive_cte(shop, store):
        run(
            shop,
            """CREATE TABLE t (n INT) USING parquet; CREATE TABLE u (n INT) USING parquet;
            WITH RECURSIVE down(n) AS (SELECT qty FROM o UNION ALL SELECT n - 1 FROM down WHERE n > 1)
            FROM down INSERT INTO t SELECT n INSERT INTO u SELECT n""",
        )
        assert [edges(event) for event in writes(store)] == [
            wanted({"n": "o.qty o.qty:T"}, "o.qty:FILTER")
        ] * 2

    def test_execute_immediate_runs_once(shop, store):
        shop.sql("EXECUTE IMMEDIATE 'INSERT INTO r SELECT id, amt FROM o'")
        assert [edges(event) for event in changes(store)] == [wanted({"id": "o.id", "amt": "o.amt"})]
        assert shop.table("r").count() == 2

    def test_a_script_is_a_gap(shop, store):
        result = shop.sql("BEGIN INSERT INTO r SELECT id, amt FROM o; SELECT amt FROM r; END")
        (event,) = changes(store)
        assert edges(event) == wanted({"id": "@unknown", "amt": "@unknown"})
        assert "BEGIN ... END" in event.columns[0].note
        assert spl.lineage(result)["amt"].origin == "unknown"
        assert shop.table("r").count() == 2


@pytest.mark.parametrize(("kind", "schema"), [("TEMP", ""), ("GLOBAL TEMP", "global_temp.")])
def test_a_renamed_temporary_view_is_not_the_next_one_of_its_old_name(shop, store, kind, schema):
    run(
        shop,
        f"""CREATE {kind} VIEW a AS SELECT amt FROM o; ALTER VIEW {schema}a RENAME TO {schema}b;
        ALTER VIEW {schema}b RENAME TO {schema}c; CREATE {kind} VIEW a AS SELECT amt FROM r;
        CREATE TABLE t USING parquet AS SELECT amt FROM {schema}c a;
        CREATE TABLE u USING parquet AS TABLE {schema}a; DROP VIEW {schema}a; DROP VIEW {schema}c""",
    )
    assert list(map(edges, writes(store))) == [wanted({"amt": "o.amt"}), wanted({"amt": "r.amt"})]


def test_a_sql_view_follows_the_temporary_view_under_it_when_that_is_replaced(shop, store):
    run(
        shop,
        """CREATE TEMP VIEW a AS SELECT id, amt FROM o; CREATE TEMP VIEW b AS SELECT amt * 2 x FROM a;
        CREATE TEMP VIEW c AS TABLE b; CREATE OR REPLACE TEMP VIEW a AS SELECT amt, 1 one, id FROM r;
        CREATE TABLE t USING parquet AS TABLE c; DROP VIEW a; DROP VIEW b; DROP VIEW c""",
    )
    assert list(map(edges, writes(store))) == [wanted({"x": "r.amt:T"})]


def test_a_temporary_view_of_files_is_a_read_of_them(shop, store, tmp_path):
    shop.table("r").write.parquet(str(tmp_path / "p"))
    run(
        shop,
        f"""CREATE TEMP VIEW f USING parquet OPTIONS (path '{tmp_path / "p"}');
        CREATE TABLE t USING parquet AS SELECT amt FROM f; DROP VIEW f""",
    )
    assert edges(writes(store)[-1]) == wanted({"amt": "p.amt"})


def test_a_char_column_is_copied_and_ranges_are_sources(shop, store):
    shop.sql("CREATE TABLE codes (c CHAR(3)) USING parquet")
    found = spl.lineage(shop.sql("SELECT c, a.id + b.id n FROM codes, range(2) a JOIN range(3) b"))
    assert [(source.column, source.subtype) for source in found["c"].sources] == [("c", "IDENTITY")]
    assert (found["n"].origin, {source.column for source in found["n"].sources}) == ("columns", {"id"})


def test_char_and_varchar_are_strings_to_writers_as_they_are_to_readers(shop, store):
    shop.sql("CREATE TABLE t (c CHAR(3), s STRUCT<v: VARCHAR(5)>) USING parquet")
    shop.sql("CREATE TABLE u USING parquet AS TABLE t")
    types = [[column.type for column in event.target.columns] for event in store.events()]
    assert types == [["string", "struct<v:string>"]] * 2
