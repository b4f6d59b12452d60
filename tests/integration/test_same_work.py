"""A tracked job calls the user's code as often, runs as many stages and has the same settings."""

import itertools
import re
from contextlib import nullcontext
from functools import reduce

import pytest
from pyspark import TaskContext
from pyspark.sql import Window
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage.capture import catalogs, patches, patching
from tests import sparks
from tests.sparks import VERSION

# In each, `df` has a UDF in it. Calls that only add to a plan share a line, as each line costs two jobs.
FRAMES = {
    "rows": "df.filter('n > 0').where('n > 0').distinct().dropDuplicates().drop_duplicates().dropna()"
    ".limit(9).offset(0).sample(1.0, 1).sampleBy('n', {1: 1.0}, 1).sort('n').orderBy('k')"
    ".sortWithinPartitions('n').randomSplit([1.0], 1)[0][['k', 'n']]",
    "columns": "df.select('*').selectExpr('*').withColumn('a', F.rank().over(W.orderBy('n')))"
    ".withColumns({'b': F.lit(1)}).withColumnRenamed('a', 'c').withColumnsRenamed({'b': 'd'}).drop('d')"
    ".withMetadata('c', {}).toDF('k', 'n', 'c').fillna(0).replace(5, 6).to(df.schema).alias('x')",
    "layout": "df.coalesce(1).repartition(2).repartitionByRange(1, 'n').hint('rebalance')"
    ".observe('seen', F.count('n')).withColumn('t', F.current_timestamp()).withWatermark('t', '1 day')",
    "sets": "df.union(df).unionAll(df).unionByName(df).intersect(df).intersectAll(df)"
    ".subtract(df.limit(0)).exceptAll(df.limit(0))",
    "joins": "df.join(df.select('k'), 'k').crossJoin(spark.range(1))",
    "groups": "df.groupBy('k').sum().groupby('k').count().rollup('k').count().cube('k').count()"
    ".agg({'k': 'max'})",
    "unpivot": "df.unpivot('k', 'n', 'a', 'b').melt('k', 'b', 'c', 'd')",
    "statistics": "df.describe().drop('summary').summary().freqItems(['k'])",
    "pandas": "df.mapInPandas(lambda all: all, df.schema).mapInArrow(lambda all: all, df.schema)"
    ".groupBy('k').applyInPandas(lambda one: one, df.schema)",
    "checkpoint": "df.groupBy('n').pivot('k').count().localCheckpoint()",
    "cache": "df.cache().unpersist().persist()",
    "pivot": "df.groupBy('n').pivot('k').count().withColumn('c', F.col('a') + 1)",
    "pivot_with_values": "df.groupBy('n').pivot('k', ['a']).count()",
    "crosstab": "df.crosstab('n', 'k')",
    "udtf": "Typed(F.lit(1))",
    "udtf_in_sql": "spark.sql('SELECT * FROM source, LATERAL typed(n)')",
    "udtf_in_a_view": "spark.table('typed_view')",
    "udtf_in_a_formula": "df.selectExpr('(SELECT max(x) FROM typed(1)) y')",
    "frame_in_sql": "spark.sql('SELECT * FROM {p}', p=df.groupBy('n').pivot('k').count())",
    "inferred": "spark.read.json(f'{files}/json')"
    ".join(spark.read.parquet(f'{files}/parquet'), 'k', 'semi')",
    "many_inferred": "reduce(type(df).union, [spark.read.json(f'{files}/json') for _ in range(18)])",
    "files_in_sql": "spark.sql(f'SELECT k FROM json.`{files}/json`')",
    "file_metadata": "spark.read.json(f'{files}/json').select('k', '_metadata.file_name')",
    "wide": "spark.read.json(f'{files}/json').localCheckpoint().join(df, 'k', 'semi')"
    ".join(spark.read.json(f'{files}/json'), 'k', 'semi').selectExpr(*[f'n c{n}' for n in range(30)])",
}
if VERSION >= (4, 0):
    FRAMES |= {
        "transpose": "df.transpose()",
        "subqueries": "df.groupingSets([['k']], 'k').count().lateralJoin(spark.range(1))"
        ".withColumn('m', spark.read.json(f'{files}/json').agg(F.max('n')).scalar())",
        "table_argument": "Typed(df.asTable())",
        "python_source": "spark.read.format('counted').load()",
        "wide_python_source": "spark.read.format('counted').load()"
        ".selectExpr(*[f'n c{n}' for n in range(30)])",
    }
if VERSION >= (4, 3):
    FRAMES |= {
        "newest": "df.select('k').zip(df.select('n')).repartitionById(1, 'n').zipWithIndex()"
        ".nearestByJoin(spark.range(1), F.col('n') - F.col('id'), 1, 'exact', 'distance')",
        "parsed": "spark.read.json(df.select(F.to_json(F.struct('*'))))",
    }
# Each runs on a pivot, which Spark works out while it analyzes the plan.
ACTIONS = {
    "collect": "df.collect(), df.first(), df.tail(1), list(df.toLocalIterator()), df.show()",
    "count": "df.count(), df.isEmpty(), df.toPandas(), df.foreach(id), df.foreachPartition(id)",
    "numbers": "df.approxQuantile('n', [0.5], 0), df.corr('n', 'a'), df.cov('n', 'a')",
    "columns_first": "df.columns, df.write.saveAsTable(name), df.write.insertInto(name)",
    "table": "df.write.saveAsTable(name), df.write.insertInto(name)",
    "view": "df.createOrReplaceTempView('v'), spark.sql(f'CREATE TABLE {name} USING json TABLE v')",
    "statement": "spark.sql(f'CREATE TABLE {name} USING json AS SELECT * FROM {{p}}', p=df)",
    "udtf": "spark.sql(f'CREATE TABLE {name} USING json AS SELECT * FROM typed(:n)', {'n': 1})",
    "report": "df.write.saveAsTable(name), is_tracked and spl.save_report(df, files / name)",
}
NOT_RUN = {"checkpoint", "dropDuplicatesWithinWatermark", "rdd", "toJSON", "toArrow", "na", "stat"}


@pytest.fixture(scope="module", params=["classic", "connect"])
def spark(request, tmp_path_factory):
    with sparks.session(tmp_path_factory.mktemp("spark"), request.param == "connect") as session:
        yield session


@pytest.fixture(scope="module")
def world(spark, tmp_path_factory):
    """The names that the lines above use."""
    files = tmp_path_factory.mktemp("work")
    log = str(files / "calls")

    def note(letter):
        with open(log, "a") as file:
            file.write(letter)

    class Typed:
        @staticmethod
        def analyze(given):
            from pyspark.sql.types import IntegerType, StructType
            from pyspark.sql.udtf import AnalyzeResult

            note("a")
            return AnalyzeResult(StructType().add("x", IntegerType()))

        def eval(self, given):
            note("e")
            yield (1,)

    spark.sql("CREATE TABLE source USING parquet AS VALUES ('a', 1), ('b', 2) AS t(k, n)")
    for kind in ("json", "parquet"):
        spark.table("source").write.save(str(files / kind), kind)
    if VERSION >= (4, 0):
        from pyspark.sql.datasource import DataSource, DataSourceReader

        class Reader(DataSourceReader):
            def read(self, partition):
                note("r")
                yield (1,)

        class Counted(DataSource):
            name = classmethod(lambda _: "counted")

            def schema(self):
                return note("s") or "n int"

            def reader(self, schema):
                return note("p") or Reader()

        spark.dataSource.register(Counted)
    typed = F.udtf(Typed) if VERSION >= (4, 0) else F.udtf(Typed, returnType="x int")
    spark.udtf.register("typed", typed)
    spark.sql("CREATE TEMP VIEW typed_view AS SELECT * FROM typed(1)")
    counted = F.udf(lambda value: note("u") or value)
    names = {"spark": spark, "F": F, "W": Window, "spl": spl, "reduce": reduce, "Typed": typed}
    return names | {"files": files, "counted": counted, "numbers": itertools.count()}


def work(world, code, is_tracked):
    """The calls of the user's code, the number of stages, and the settings afterwards."""
    spark, log = world["spark"], world["files"] / "calls"
    stage_id = F.udf(lambda _: TaskContext.get().stageId(), "int")

    def last_stage():
        return spark.range(0, 1, 1, 1).select(stage_id("id")).collect()[0][0]

    log.write_text("")
    first, store = last_stage(), spl.MemoryStore()
    with spl.session(store=store) if is_tracked else nullcontext():
        df = spark.table("source").withColumn("k", world["counted"]("k"))
        exec(code, world | {"df": df, "name": f"t{next(world['numbers'])}", "is_tracked": is_tracked})
    assert bool(store.events()) == is_tracked
    found = "".join(sorted(log.read_text())), last_stage() - first, spark.sql("SET").collect()
    spark.catalog.clearCache()
    return found


def compare(world, code, monkeypatch):
    spl.uninstall()
    try:
        untracked = work(world, code, False)
    finally:
        spl.install()
    with monkeypatch.context() as patch:
        if catalogs.is_remote(spark := world["spark"]):  # Not even for a moment.
            send = spark.client._stub.Config

            def only_reading(request, **options):
                is_the_jobs = request.session_id == spark.session_id
                assert not is_the_jobs or "get" in request.operation.WhichOneof("op_type")
                return send(request, **options)

            patch.setattr(spark.client._stub, "Config", only_reading)
        assert work(world, code, True) == untracked


@pytest.mark.parametrize("frame", FRAMES)
def test_writing_a_frame(world, frame, monkeypatch):
    compare(world, f"{FRAMES[frame]}.write.json(str(files / name))", monkeypatch)


@pytest.mark.parametrize("action", ACTIONS)
def test_acting_on_a_pivot(world, action, monkeypatch):
    compare(world, f"df = df.groupBy('n').pivot('k').count()\n{ACTIONS[action]}", monkeypatch)


def test_these_lines_call_every_method_of_a_dataframe_that_we_track(spark):
    members = patching.members(type(spark.range(1)))
    tracked = {name for name, returns in members if patches.wraps_for("DataFrame", name, returns)}
    called = set(re.findall(r"\.(\w+)", " ".join([*FRAMES.values(), *ACTIONS.values()])))
    others = r"(create\w*TempView|registerTempTable|write\w+|mergeInto|__getitem__)"
    assert {name for name in tracked - called - NOT_RUN if not re.fullmatch(others, name)} == set()
