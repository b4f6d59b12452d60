"""Connect beside classic Spark, and from the client that has no JVM."""

import json
import random
import subprocess
import textwrap
import uuid

import pyspark
import pytest
from pyspark.sql import functions as classic_functions
from pyspark.sql.connect import functions as F
from pyspark.sql.connect.session import SparkSession

import spark_lineage as spl
from tests import sparks
from tests.capture.connect.sales import make_sales, written
from tests.integration import venvs
from tests.reports import edges, writes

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
def sales(spark, remote, tmp_path):
    """The same table, and the same as files, on classic Spark and on Connect."""
    database = f"d{uuid.uuid4().hex}"
    for session in (spark, remote):
        make_sales(session, database)
    spark.table("s").write.parquet(str(tmp_path / "files"))
    yield
    spark.sql("USE default")


def answer(df):
    found = spl.lineage(df)
    columns = [
        (c.origin, {(s.column, s.path, s.subtype, s.masking) for s in c.sources}) for c in found.values()
    ]
    rows = {(source.column, source.subtype) for source in found.row_sources}
    return columns, rows, "unknown" in repr(found)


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


def long_chain(source, functions, seed):
    """Each call builds on the one before it. Some replace a column, and a few see all of them."""
    pick, column, sql = random.Random(seed), functions.col, functions.expr
    df = source.withColumn("n", column("c0"))
    for _ in range(10):
        x, name = f"c{pick.randrange(12)}", pick.choice(["m", "C3", "c7", "c29", "x y"])
        made = pick.choice(
            [
                *[column(x.upper()), sql(f"`{x}` * 2"), source["c15"], column("s.a"), column("a b")] * 6,
                *[sql(f"max({x}) OVER (PARTITION BY c20)"), functions.explode(functions.array(x))] * 3,
                *[sql("hash(*)"), sql("hash(/**/ *)"), column("_metadata.file_size")],
            ]
        )
        df = df.withColumn(name, made).withColumn("n", column("n") + column(name))
        df = df.filter(f"c{pick.randrange(30)} > 0") if pick.random() < 0.2 else df
    return df


def test_a_long_chain_is_written_as_on_classic_spark(spark, remote, sales, store, tmp_path):
    schema = ", ".join(f"c{at} int" for at in range(30))
    schema = f"t struct<b:string>, {schema}, s struct<a:int>, `a b` int, `größe` int, z array<int>"

    def described(session, functions, seed):
        source = session.read.schema(schema).json(str(tmp_path / "in"))
        df = long_chain(session.table("w") if seed % 2 else source, functions, seed)
        df.write.json(str(tmp_path / uuid.uuid4().hex))
        return edges(event := writes(store)[-1]), event.target.columns

    (tmp_path / "in").mkdir()
    for session in (spark, remote):
        session.sql(f"CREATE TABLE w ({schema}) USING json")
    for seed in range(16):
        assert described(remote, F, seed) == described(spark, classic_functions, seed), seed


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
