"""Columns that a job names, and so fails without, though nothing that it writes depends on them."""

import pytest
from pyspark.sql import functions as F

import spark_lineage as spl

pytestmark = pytest.mark.both

NAMED = {
    "selected_and_left_out": (lambda s: s.table("o").select("id", "qty").select("id"), "o.qty"),
    "as_a_column": (lambda s: s.table("o").select("id", F.col("QTY")).drop("qty"), "o.qty"),
    "in_a_dead_formula": (
        lambda s: s.table("o").withColumn("x", F.col("qty") + 1).select("id"),
        "o.qty",
    ),
    "renamed_on_the_way": (
        lambda s: s.table("o").withColumnRenamed("qty", "n").select("id", "n").select("id"),
        "o.qty",
    ),
    "carried_by_a_star": (lambda s: s.table("o").select("*").select("id"), ""),
    "beside_a_star": (lambda s: s.table("o").select(F.col("*"), F.col("amt") * 2).select("id"), "o.amt"),
    "carried_by_with_column": (lambda s: s.table("o").withColumn("x", F.lit(1)).select("id"), ""),
    "only_dropped": (lambda s: s.table("o").drop("qty").select("id"), ""),
    "only_renamed": (lambda s: s.table("o").withColumnRenamed("qty", "n").select("id"), ""),
    "filled_everywhere": (lambda s: s.table("o").fillna(0).select("id"), ""),
    "filled_by_name": (lambda s: s.table("o").fillna({"qty": 0}).select("id"), "o.qty"),
    "a_dead_aggregate": (lambda s: s.table("o").groupBy("id").agg(F.max("amt")).select("id"), "o.amt"),
    "sides_of_a_union": (
        lambda s: s.table("r").union(s.table("o").drop("qty", "status")).select("id"),
        "o.amt r.amt",
    ),
    "one_table_on_both_sides": (lambda s: s.table("o").unionByName(s.table("o")).select("id"), ""),
    "halves_of_one_frame": (
        lambda s: (o := s.table("o")).where("id > 1").union(o.withColumn("qty", F.lit(0))).select("id"),
        "o.qty",
    ),
    "one_table_out_of_step": (
        lambda s: (o := s.table("o")).drop("amt").union(o.drop("qty")).select("id"),
        "o.amt o.qty",
    ),
    "sql_subquery": (lambda s: s.sql("SELECT id FROM (SELECT id, `Qty` FROM o)"), "o.qty"),
    "sql_star": (lambda s: s.sql("SELECT id FROM (SELECT * FROM o) -- not qty"), ""),
    "sql_unused_cte": (lambda s: s.sql("WITH x AS (SELECT amt FROM r) SELECT id FROM o"), "r.amt"),
    "sql_exists": (
        lambda s: s.sql("SELECT id FROM o WHERE EXISTS (SELECT r.amt FROM r WHERE r.id = o.id)"),
        "r.amt",
    ),
    "sql_except": (
        lambda s: s.sql("SELECT id FROM (SELECT * EXCEPT (Qty, o.amt) FROM o)"),
        "o.amt o.qty",
    ),
    "select_except": (lambda s: s.table("o").selectExpr("* EXCEPT (qty)").select("id"), "o.qty"),
    "select_expr": (lambda s: s.table("o").selectExpr("id", "qty AS n").select("id"), "o.qty"),
}


def named(df):
    (event,) = spl.tracking.describe(df)
    return sorted(".".join([one.dataset.split(".")[-1], one.column, *one.path]) for one in event.named)


@pytest.mark.parametrize("case", NAMED)
def test_named(shop, store, case):
    job, wanted = NAMED[case]
    if "except" in case and shop.version < "4":
        pytest.skip("Spark 3 has no * EXCEPT")
    assert named(job(shop)) == wanted.split()


def test_a_field_is_named_without_its_siblings(shop, store):
    shop.sql("CREATE TABLE n USING parquet AS SELECT 1 id, named_struct('a', 1, 'b', 2) s")
    assert named(shop.table("n").select("id", "s.a").select("id")) == ["n.s.a"]
    assert named(shop.table("n").select("s", "s.a").select("s")) == []
