"""What is particular to Spark Connect. `pytest --connect` runs the rest of the suite on it."""

import json
import logging
import random
import subprocess
import textwrap

import pyspark
import pytest
from pyspark.sql import functions as classic_functions
from pyspark.sql.connect import functions as F
from pyspark.sql.connect.session import SparkSession

import spark_lineage as spl
from spark_lineage.capture.connect import server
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


@pytest.mark.parametrize("before", [None, "30"])
def test_wide_plans_are_exact_and_settings_are_left_as_they_were(remote, store, tmp_path, before):
    if before:
        remote.conf.set(MAX_FIELDS, before)
    settings = remote.conf.getAll
    found = spl.lineage(wide(remote, tmp_path))
    assert [source.column for source in found["last"].sources] == ["c3", "c39"]
    assert {column.origin for column in found.values()} == {"columns"}
    assert remote.conf.getAll == settings


def test_where_the_server_refuses_the_setting_what_is_cut_is_unknown(
    remote, store, tmp_path, monkeypatch
):
    def refuse(*setting):
        raise pyspark.errors.AnalysisException("CONFIG_NOT_AVAILABLE")

    monkeypatch.setattr(type(remote.conf), "set", refuse)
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
    (text,) = texts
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
