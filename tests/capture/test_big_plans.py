"""Work and size follow a plan's distinct parts, and a gap is marked where a budget ends."""

import json
from functools import reduce

import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage.capture.jvm import expressions, plans, walker
from spark_lineage.plan import events
from tests import cases
from tests.reports import edges, writes


@pytest.fixture
def read(spark, store, tmp_path):
    def read(width):
        (tmp_path / "t").mkdir(exist_ok=True)
        return spark.read.schema(", ".join(f"c{n} long" for n in range(width))).parquet(
            str(tmp_path / "t")
        )

    return read


def counted(monkeypatch, reader, method="_fill"):
    """One item for each operator or expression that `reader` goes on to ask the JVM about."""
    calls, original = [], getattr(reader, method)
    monkeypatch.setattr(reader, method, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def sources(df):
    return {name: {s.column for s in column.sources} for name, column in spl.lineage(df).items()}


def test_doubling_a_union_reads_each_level_once(read, monkeypatch):
    copied = counted(monkeypatch, plans.PlanReader)
    df = reduce(lambda df, _: df.union(df), range(8), read(2))
    assert sources(df) == {"c0": {"c0"}, "c1": {"c1"}}
    assert len(copied) <= 2 * 8


def test_a_growing_union_reads_each_side_once(read, monkeypatch):
    df, sides = read(20), counted(monkeypatch, plans.PlanReader, "node")
    union = reduce(lambda a, b: a.union(b), (df.select(F.col(c).alias("v")) for c in df.columns))
    assert sources(union) == {"v": set(df.columns)}
    assert len(sides) <= 5 * 20


@pytest.mark.parametrize("renumbered", [False, True])
def test_nested_nullif_is_read_in_linear_time(spark, read, monkeypatch, renumbered):
    copied = counted(monkeypatch, expressions.ExpressionReader, "_one_node")
    df = read(9).selectExpr("nullif(" * 8 + "c0" + "".join(f", c{n + 1})" for n in range(8)) + " AS n")
    if renumbered:
        df = spark.sql(
            "SELECT b.m AS n FROM (SELECT n + 1 AS k FROM {df}) a, (SELECT n AS m FROM {df}) b", df=df
        )
    assert sources(df) == {"n": {f"c{n}" for n in range(9)}}
    assert len(copied) <= 20 * 8


def test_a_long_chain_over_many_columns(read):
    df = read(200)
    for step in range(60):
        df = df.withColumn("c0", F.col("c0") + F.col(f"c{step + 1}"))
    own = {f"c{n}": {f"c{n}"} for n in range(200)}
    assert sources(df) == own | {"c0": {f"c{n}" for n in range(61)}}
    assert len(spl.lineage(df)["c0"].steps) == 60


def test_distinct_gives_each_column_one_edge(read, store, tmp_path):
    df = read(300).distinct()
    df.write.parquet(str(tmp_path / "out"))
    (write,) = writes(store)
    names = df.columns
    assert edges(write) == cases.wanted(
        {n: f"t.{n}" for n in names}, " ".join(f"t.{n}:GROUP_BY" for n in names)
    )
    assert len(json.dumps(spl.build_ol_event(df))) < 300 * 1000


def test_past_the_operator_budget_the_gap_is_marked(spark, store, monkeypatch):
    monkeypatch.setattr(plans, "MAX_OPERATORS", 3)
    nested = reduce(
        lambda sql, _: f"SELECT id + 1 AS id FROM ({sql})", range(5), "SELECT id FROM range(1)"
    )
    lineage = spl.lineage(spark.sql(f"SELECT id, 1 AS one FROM ({nested})"))
    assert {name: (column.origin, column.note) for name, column in lineage.items()} == {
        "id": ("unknown", "the plan has more than 3 operators"),
        "one": ("constant", None),
    }


def test_past_the_edge_budget_the_gap_is_marked(read, monkeypatch):
    monkeypatch.setattr(events, "MAX_INPUTS", 3)
    lineage = spl.lineage(read(2).selectExpr("c0 + c1 AS a", "c0 - c1 AS b"))
    assert {name: (c.origin, c.note, len(c.sources)) for name, c in lineage.items()} == {
        "a": ("columns", None, 2),
        "b": ("unknown", "the write has more than 3 column edges", 0),
    }


def test_the_round_trips_do_not_grow_with_the_formulas(read, monkeypatch):
    def trips(width):
        df = read(width)
        spl.lineage(df)
        df = df.selectExpr(*(f"if(c{n} > {n}, upper('{n}'), 'x{n}') n{n}" for n in range(width)))
        sent = counted(monkeypatch, walker.Walker, "_visited")
        assert sources(df) == {f"n{n}": {f"c{n}"} for n in range(width)}
        return len(sent)

    trips(1)  # It meets the classes.
    assert trips(50) == trips(1) == 1


def test_a_formula_as_deep_as_spark_takes(read):
    df = read(300)
    total = reduce(lambda a, b: a + b, map(F.col, df.columns[:200]))
    (step,) = spl.lineage(df.select(total.alias("n")))["n"].steps
    assert step.expression == " + ".join(df.columns[:200])
