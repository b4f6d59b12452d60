"""What is particular to Spark Connect. `pytest --connect` runs the rest of the suite on it."""

import json
import logging
import random
import subprocess
import sys
import textwrap
import threading
import uuid

import pyspark
import pytest
from pyspark.sql import functions as classic_functions
from pyspark.sql.connect import functions as F
from pyspark.sql.connect.session import SparkSession

import spark_lineage as spl
from spark_lineage.capture.connect import eager, server, twins
from tests import sparks
from tests.cases import wanted
from tests.integration import venvs
from tests.reports import edges, writes

MAX_FIELDS = "spark.sql.debug.maxToStringFields"
ODD = ["a b", "x#1", "n#7, m", "f(", "]", "a AS b", "a,b", "größe", "it's", "1", "END", "if (", "a\nb"]
ODD += ["+- Y", "a#0", "lambda x", ":)", "... 3 more fields", "x, y", "sum(a)", "[", "A else B"]
ODD += ["\n+- Project [a#1]"]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with sparks.connect_server(tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture
def remote(url):
    session = SparkSession.builder.remote(url).create()
    yield session
    session.stop()


@pytest.fixture
def requests(remote, monkeypatch):
    """The names of the RPCs that the client makes."""
    made, stub = [], remote.client._stub
    for name in ("AnalyzePlan", "ExecutePlan", "Config"):
        call = getattr(stub, name)
        monkeypatch.setattr(
            stub, name, lambda *a, name=name, call=call, **k: made.append(name) or call(*a, **k)
        )
    return made


def wide(remote, tmp_path):
    schema = ", ".join(f"c{at} int" for at in range(40))
    source = spl.track_df(remote.read.schema(schema).parquet(str(tmp_path)), "w")
    return source.withColumn("c1", F.col("c2") + 1).withColumn("last", F.col("c3") + F.col("c39"))


def answer(df):
    found = spl.lineage(df)
    columns = [
        (c.origin, {(s.column, s.path, s.subtype, s.masking) for s in c.sources}) for c in found.values()
    ]
    rows = {(source.column, source.subtype) for source in found.row_sources}
    return columns, rows, "unknown" in repr(found)


def test_a_transformation_makes_no_request(remote, store, requests, tmp_path):
    df = remote.read.schema("a int, b int").parquet(str(tmp_path))
    df = df.withColumn("c", F.col("a") + 1).filter("b > 0").join(df.alias("x"), "a").groupBy("c").count()
    assert requests == []
    assert [source.column for source in spl.lineage(df)["c"].sources] == ["a"]


def test_steps_have_their_call_sites(remote, store, tmp_path):
    df = remote.read.schema("a int, b int").parquet(str(tmp_path))
    df = df.withColumn("c", F.col("a") + 1)
    df = df.groupBy("b").agg(F.sum("c").alias("s"))
    df = df.filter(F.col("s") > 0)
    first, second = spl.lineage(df)["s"].steps
    assert [(step.operation, step.expression) for step in (first, second)] == [
        ("withColumn", "a + 1"),
        ("groupBy.agg", "sum(c)"),
    ]
    assert second.site.line == first.site.line + 1


def refuse(*args, **kwargs):
    raise pyspark.errors.AnalysisException("CONFIG_NOT_AVAILABLE")


@pytest.fixture(params=["clone", "new session"])
def second_session(request, monkeypatch):
    if request.param == "new session":
        monkeypatch.setattr(twins, "_clone", refuse)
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


def test_the_second_session_follows_the_job_and_is_released(remote, store, second_session, tmp_path):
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
    twin = twins._twins[remote.client].client
    assert (last("people"), twins._twins[remote.client].client) == (
        [f"spark_catalog.{one}.people"],
        twin,
    )
    remote.catalog.setCurrentDatabase(two)
    assert last("people") == [f"spark_catalog.{two}.people"]
    remote.table(f"{one}.people").createTempView("people")
    assert last("people") == (
        [f"spark_catalog.{one}.people"] if second_session == "clone" else "unknown"
    )
    remote.catalog.dropTempView("people")
    last("people")
    twins._twins[remote.client].client.release_session()  # as the server does after an hour
    assert last("people") == [f"spark_catalog.{two}.people"]
    remote.conf.set(
        "spark.sql.catalog.db", "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"
    )
    remote.conf.set("spark.sql.catalog.db.url", f"jdbc:derby:{tmp_path}/db;create=true")
    remote.sql("CREATE TABLE db.APP.people (a INT)")
    remote.sql("USE db.APP")
    (name,) = last("people")
    assert name.startswith("derby:")
    newest = twins._twins[remote.client].client
    remote.stop()
    for closed in (twin, newest):
        closed._channel = pyspark.sql.connect.client.DefaultChannelBuilder(url_of(remote)).toChannel()
        closed._stub = type(closed._stub)(closed._channel)
        with pytest.raises(Exception, match="SESSION_CLOSED"):
            closed._analyze("spark_version")


def url_of(remote):
    return f"sc://{remote.client._builder.endpoint}"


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


@pytest.fixture
def sales(spark, remote, tmp_path):
    """The same table, and the same as files, on classic Spark and on Connect."""
    name = f"d{uuid.uuid4().hex}"
    for session in (spark, remote):
        session.sql(f"CREATE DATABASE {name}")
        session.sql(f"USE {name}")
        session.sql(
            "CREATE TABLE s USING parquet AS VALUES (1, 'a', 2.5D), (2, 'b', 1D) AS t(id, kind, amt)"
        )
    spark.table("s").write.parquet(str(tmp_path / "files"))
    yield
    spark.sql("USE default")


class Pieces:
    @staticmethod
    def analyze(*given):
        from pyspark.sql.types import StringType, StructType
        from pyspark.sql.udtf import AnalyzeResult

        return AnalyzeResult(StructType().add("x", StringType()).add("y", StringType()))

    def eval(self, *given):
        yield "x", "y"


def written(session, code, tmp_path):
    return edges(last_write(session, code, tmp_path))


def last_write(session, code, tmp_path):
    is_remote, store = isinstance(session, SparkSession), spl.MemoryStore()
    names = {"spark": session, "F": F if is_remote else classic_functions, "files": tmp_path / "files"}
    if is_remote:
        pyspark.cloudpickle.register_pickle_by_value(sys.modules[__name__])
        names["pieces"] = F.udtf(Pieces)
        session.udtf.register("pieces", names["pieces"])
    with spl.session(store=store):
        names |= {"s": session.table("s"), "out": str(tmp_path / uuid.uuid4().hex)}
        pivot = names["s"].groupBy("id").pivot("kind")
        exec(code, names | {"p": pivot, "summed": pivot.agg(names["F"].sum("amt"))})
    return writes(store)[-1]


@pytest.mark.parametrize(
    "code",
    [
        "summed.write.saveAsTable('t')",
        "p.agg(F.sum('amt').alias('total'), F.count('amt')).write.partitionBy('id').saveAsTable('t')",
        "summed.fillna(0).withColumn('c', F.col('a') + 1).filter('b > 0').write.saveAsTable('t')",
        "summed.join(s, 'id').select('a', 'kind').write.json(out)",
        "df = summed; df.select(df['a']).write.json(out)",
        "df = summed; df.columns; df.toDF('x', 'y', 'z').write.json(out)",
        "df = summed.fillna(0); df.columns; df.union(df).write.json(out)",
        "df = summed.fillna(0); df.columns; df.write.json(out)",
        "summed.groupBy('a').pivot('id').agg(F.max('b')).write.saveAsTable('t')",
        "summed.localCheckpoint().write.json(out)",
        "summed.createOrReplaceTempView('v'); spark.sql('SELECT b, id FROM v').write.json(out)",
        "spark.sql('CREATE TABLE t USING json AS SELECT * FROM {x}', x=summed)",
        "s.crosstab('id', 'kind').write.saveAsTable('t')",
        "s.select('kind', 'amt').transpose().write.saveAsTable('t')",
        "spark.sql(f'SELECT * FROM parquet.`{files}` WHERE id > 0').write.saveAsTable('t')",
        "spark.sql(f'SELECT f.id, upper(kind) k FROM parquet.`{files}` f').write.json(out)",
        "spark.sql(f'CREATE TABLE t USING json AS SELECT *, 1 one FROM parquet.`{files}`')",
        "spark.table(f'parquet.`{files}`').select('amt').write.json(out)",
        "spark.read.parquet(str(files)).select('id', '_metadata.file_name').write.json(out)",
    ],
)
def test_what_the_server_must_not_run_again_is_as_exact_as_on_classic_spark(
    spark, remote, sales, tmp_path, code
):
    assert written(remote, code, tmp_path) == written(spark, code, tmp_path)


PIVOTED = "s.amt:A s.kind:C @unknown"
GROUPED = "s.id:GROUP_BY s.kind:GROUP_BY"
ANY = "s.id:T s.amt:T s.kind:T s.amt:A s.kind:C @unknown"
ALL_ROWS = f"{GROUPED} s.id:FILTER s.amt:FILTER s.kind:FILTER"


@pytest.mark.parametrize(
    ("code", "columns", "rows"),
    [
        ("summed.write.json(out)", {"id": "s.id", "…": PIVOTED}, GROUPED),
        (
            "spark.sql('CREATE TABLE t (x INT, y DOUBLE, z DOUBLE) USING json')\n"
            "summed.write.insertInto('t')",
            dict.fromkeys("xyz", f"s.id {PIVOTED}"),
            GROUPED,
        ),
        (
            "summed.toDF('x', 'y', 'z').write.saveAsTable('t')",
            dict.fromkeys("xyz", ANY),
            ALL_ROWS,
        ),
        ("summed.select(F.hash('*').alias('h')).write.json(out)", {"…": ANY}, ALL_ROWS),
        ("spark.sql(f'SELECT * FROM parquet.`{files}`').write.json(out)", {"…": "@unknown"}, ""),
        (
            "spark.sql(f'SELECT id FROM s WHERE id IN (SELECT id FROM parquet.`{files}`)')"
            ".write.saveAsTable('t')",
            {"id": "@unknown"},
            "",
        ),
        (
            "s.lateralJoin(pieces(F.col('kind').outer())).select('id', 'x').write.json(out)",
            {"id": "s.id", "x": "s.kind:T @opaque"},
            "s.kind:FILTER",
        ),
        ("spark.sql('SELECT x FROM pieces(1)').write.saveAsTable('t')", {"x": "@unknown"}, ""),
    ],
)
def test_columns_that_only_more_work_would_show_are_unknown(
    remote, sales, tmp_path, code, columns, rows
):
    found, found_rows = written(remote, code, tmp_path)
    unmasked = {"…" if name.startswith("***") else name: inputs for name, inputs in found.items()}
    assert (unmasked, found_rows) == wanted(columns, rows)


@pytest.mark.parametrize(
    "frame",
    [
        "animals.fillna(0)",
        "animals.withColumn('h', F.hash('*'))",
        "animals.localCheckpoint()",
        "s.select(F.reverse(F.lit('surlaw')), 'amt').limit(1).transpose().fillna(0)",
        "p.agg(F.max(F.concat('kind', F.lit('Marmot'))), F.sum('amt'))",
        "summed.select(F.hash('*'), F.concat('id', F.lit('Marmot')), F.lit('Marmot'))",
        "summed.toDF('x', 'y', 'z').select(F.lit('Marmot'), F.expr('upper(\"Marmot\")'))",
        'spark.sql(\'SELECT "Marmot", concat(x, "Marmot") FROM pieces(1)\')',
    ],
)
def test_a_name_that_only_the_table_shows_keeps_no_literal_and_no_data(remote, sales, tmp_path, frame):
    animals = "s.withColumn('k', F.reverse(F.lit('surlaw'))).groupBy('id').pivot('k').count()"
    event = last_write(remote, f"animals = {animals}\n{frame}.write.saveAsTable('t')", tmp_path)
    secret = "marmot" if "Marmot" in frame else "surlaw"[::-1]  # Data must not be typed in this file.
    assert secret in str(remote.table("t").columns).lower()
    assert len(event.columns) == len(remote.table("t").columns)
    assert secret not in repr(event).lower()


@pytest.mark.parametrize(
    ("text", "is_safe"),
    [
        (
            "SELECT extract(year FROM mine(d)), a IS DISTINCT FROM mine(b) FROM t, LATERAL explode(x)",
            True,
        ),
        ("SELECT * FROM t JOIN u USING (mine) LATERAL VIEW explode(x) v AS a, b WHERE mine(a)", True),
        ("SELECT * FROM (VALUES (1), (2)) JOIN (SELECT mine(1)) JOIN IDENTIFIER('t') (a)", False),
        ("SELECT * FROM (VALUES (1), (2)) JOIN (SELECT mine(1)) JOIN IDENTIFIER('t') a", True),
        ("SELECT * FROM plain(1), in_sql(1) -- FROM pieces(1)", True),
        ("SELECT * FROM t, `Pieces` /* */ (1)", False),
        ("SELECT * FROM (t JOIN pieces(1))", False),
        ("SELECT * FROM plain(TABLE(SELECT * FROM pieces(1)))", False),
        ("SELECT * FROM over_view", False),
        ("SELECT * FROM t TIMESTAMP AS OF (SELECT max(d) FROM u)", False),
    ],
)
def test_sql_is_analyzed_only_if_that_runs_nothing(remote, text, is_safe):
    pyspark.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    remote.udtf.register("pieces", F.udtf(Pieces))
    remote.udtf.register(
        "plain", F.udtf(type("Plain", (), {"eval": Pieces.eval}), returnType="x string")
    )
    remote.sql("CREATE TEMPORARY FUNCTION in_sql(n INT) RETURNS TABLE (x INT) RETURN SELECT n")
    if "over_view" in text:
        remote.sql("CREATE OR REPLACE TEMP VIEW `Inner_View` AS SELECT * FROM pieces(1)")
        remote.sql("/* AS */ CREATE TEMPORARY VIEW over_view AS TABLE inner_view")
    assert (eager.in_sql(remote, text) is None) == is_safe


def test_a_server_that_keeps_no_source_is_not_asked_to_infer_again(remote, sales, tmp_path):
    remote.conf.set("spark.connect.session.planCache.enabled", "false")
    code = "spark.read.parquet(str(files)).withColumn('k', F.upper('kind')).write"
    known = {"kind": "files.kind", "k": "files.kind:T"}
    assert written(remote, f"{code}.json(out)", tmp_path) == wanted(known | {"…": "@unknown"})
    whole = known | {"id": "files.id", "amt": "files.amt"}
    assert written(remote, f"{code}.saveAsTable('t')", tmp_path) == wanted(whole)


def test_a_read_is_credited_to_the_database_and_view_that_it_ran_under(remote, sales, monkeypatch):
    """Our request is held back until the job has switched or, as it does not, for a moment."""
    switched, explain, first = threading.Event(), server.explain, remote.catalog.currentDatabase()
    monkeypatch.setattr(server, "explain", lambda *given: [switched.wait(0.5), explain(*given)][1])
    with spl.session(store=(store := spl.MemoryStore())):
        remote.table("s").collect()
        remote.range(1).createTempView("s")
        remote.catalog.setCurrentDatabase("default")
        switched.set()
    (read,) = store.events()
    assert [source.dataset.name for source in read.sources] == [f"spark_catalog.{first}.s"]


def test_our_request_makes_none_of_the_views_that_the_jobs_request_needs(remote, store, monkeypatch):
    sent, explain = [], server.explain
    monkeypatch.setattr(server, "explain", lambda *given: sent.append(str(given[1])) or explain(*given))
    df = remote.sql("SELECT id FROM {given}", given=spl.track_df(remote.range(1), "n"))
    (view,) = df._plan.plan(remote.client).with_relations.references
    assert list(map(str, spl.lineage(df)["id"].sources)) == ["n.id"]
    assert view.subquery_alias.alias not in sent[-1]


def test_a_write_is_captured_with_the_view_that_it_saw(remote, store, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    remote.read.schema("a int").parquet(str(tmp_path / "old")).createOrReplaceTempView("v")
    remote.table("v").selectExpr("a + 1 a").createOrReplaceTempView("v")
    df = remote.table("v")
    df.write.json(str(tmp_path / "first"))
    remote.read.schema("a int").parquet(str(tmp_path / "new")).createOrReplaceTempView("v")
    df.select("a").write.json(str(tmp_path / "second"))
    assert edges(writes(store)[0]) == wanted({"a": "old.a:T"})


def test_asking_for_lineage_does_not_bind_a_plan_early(remote, store, tmp_path):
    remote.sql("SELECT 'old' a").createOrReplaceTempView("v")
    df = remote.table("v").withColumn("b", F.col("a").alias("b", metadata={"pii": True}))
    df.write.json(str(tmp_path / "first"))
    remote.sql("SELECT 'new' a").createOrReplaceTempView("v")
    assert df.collect() == [("new", "new")]


def test_a_missing_source_fails_and_is_logged_as_without_us(remote, tmp_path, monkeypatch):
    def outcome():
        logged = []
        monkeypatch.setattr(logging.Logger, "callHandlers", lambda _, record: logged.append(record.name))
        with pytest.raises(pyspark.errors.AnalysisException) as raised:
            remote.read.csv(str(tmp_path / "nope")).write.json(str(tmp_path / "out"))
        return raised.value.getCondition(), raised.value.__context__.__class__, logged

    plain = outcome()
    with spl.session(store=spl.MemoryStore()):
        assert outcome() == plain


def columns_in_a_row(spark, functions, folder, seed):
    """Calls that may share a marker or be merged, and some that must not."""
    pick, live = random.Random(seed), ["a", "b", "c"]
    df = spl.track_df(spark.read.schema("a int, b int, c int").json(str(folder)), "t")
    for line in range(10):
        x, y, name = pick.choice(live), pick.choice(live[:3]), pick.choice("abcdefghijklmn")
        column, sql = functions.col, functions.expr
        made = pick.choice(
            [
                *[column(x.upper()) * column(y), sql(f"`{x}` + {y}"), column(y), functions.lit(1)] * 3,
                df[x] + 1,
                functions.hash("*"),
                sql("hash(*)"),
                sql(f"max({x}) OVER (PARTITION BY {y})"),
                sql(f"(SELECT 1 {pick.choice(live)}) + {x}"),
                functions.explode(functions.array(x, y)),
            ]
        )
        # Each call has a line of its own.
        df = eval("\n" * line + "df.withColumn(*given)", {"df": df, "given": (name, made)})
        live = list(dict.fromkeys([*live, name]))
    return df


def test_columns_made_in_a_row_have_the_sources_and_lines_of_classic_spark(
    spark, remote, store, tmp_path
):
    def lines(df):
        found = spl.lineage(df).values()
        return [{(step.column, step.site.line) for step in column.steps} for column in found]

    for seed in range(40):
        classic = columns_in_a_row(spark, classic_functions, tmp_path, seed)
        df = columns_in_a_row(remote, F, tmp_path, seed)
        assert answer(df) == answer(classic), seed
        assert lines(df) == lines(classic), seed


def test_independent_columns_are_analyzed_as_one_step(remote, store, tmp_path, monkeypatch):
    texts, explain = [], server.explain
    monkeypatch.setattr(server, "explain", lambda *given: texts.append(explain(*given)) or texts[-1])
    df = remote.read.schema(", ".join(f"c{at} int" for at in range(30))).json(str(tmp_path))
    for at in range(30):
        df = df.withColumn(f"c{at}", F.col(f"c{at}") * 2)
    assert [len(column.steps) for column in spl.lineage(df).values()] == [1] * 30
    text = texts[-1]
    assert text.partition("== Analyzed")[2].count("Project") == 1


def pipeline(spark, functions, folder, seed):
    """Odd names in the files and in aliases, and odd literals in each kind of formula."""
    pick = random.Random(seed)
    names = [pick.choice(ODD) + str(at) * pick.choice([0, 1]) for at in range(7)]
    names = list({name.lower(): name for name in [*names, "p", "q", "r", "s"]}.values())

    def column():
        return functions.col("`" + pick.choice(live).replace("`", "``") + "`")

    def text():
        return functions.lit(pick.choice(ODD))

    schema = pyspark.sql.types.StructType(
        [pyspark.sql.types.StructField(n, pyspark.sql.types.StringType()) for n in names[:3]]
    )
    df, live = spl.track_df(spark.read.schema(schema).json(str(folder)), "t"), names[:3]
    for name in names[3:7]:
        made = pick.choice(
            [
                lambda: functions.concat(column(), text(), column()),
                lambda: functions.when(column() == text(), column()).otherwise(text()),
                lambda: functions.md5(functions.coalesce(column(), text())),
                lambda: functions.nvl2(column(), text(), column()),
                lambda: functions.struct(column().alias("k"), text().alias("v"))["k"],
                lambda: functions.transform(
                    functions.array(column()), lambda x: functions.concat(x, text())
                )[0],
                column,
                text,
            ]
        )()
        df, live = df.withColumn(name, made), [*live, name]
    df = df.filter(column() != text())
    return df.groupBy(column()).agg(functions.max(column()).alias("top")) if pick.random() < 0.3 else df


def test_with_odd_names_and_literals_the_answer_is_the_classic_one_or_unknown(
    spark, remote, store, tmp_path
):
    columns = unknown = 0
    for seed in range(120):
        expected, expected_rows, _ = answer(pipeline(spark, classic_functions, tmp_path, seed))
        found, rows, has_gap = answer(pipeline(remote, F, tmp_path, seed))
        for (origin, sources), (right_origin, right_sources) in zip(found, expected, strict=True):
            columns, unknown = columns + 1, unknown + (origin == "unknown")
            assert (origin, sources) == (right_origin, right_sources) or (
                origin == "unknown" and sources <= right_sources
            ), seed
        assert rows == expected_rows or (has_gap and rows <= expected_rows), seed
    print(f"{unknown} of {columns} columns are unknown")
    assert unknown < columns / 20


def test_the_client_without_a_jvm(url, wheel, tmp_path):
    active = venvs.venv(tmp_path / "venv", wheel, f"pyspark-client=={pyspark.__version__}", "pandas<3")
    job = f"""
        import sys, spark_lineage as spl
        assert "grpc" not in sys.modules
        from pyspark.sql import SparkSession
        spark = SparkSession.builder.remote("{url}").getOrCreate()
        with spl.session():
            df = spl.track_df(spark.range(3), "n").selectExpr("id * 2 twice")
            df.write.json("{tmp_path}/out")
            spl.save_report(df, "{tmp_path}/report")
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(job))
    subprocess.run(["python", "job.py"], env=venvs.environment(active), cwd=tmp_path, check=True)
    (target,) = json.loads((tmp_path / "report.json").read_text())["targets"]
    assert [(source["src_name"], source["col"]) for source in target["traces"]["twice"]["sources"]] == [
        ("n", "id")
    ]
