"""Parts of a plan whose analysis would run some of the job again."""

import pytest
from pyspark.sql.connect import functions as F

from spark_lineage.capture.connect import eager
from tests.capture.connect.sales import Pieces, last_write, register_pieces, written
from tests.cases import wanted

pytestmark = pytest.mark.both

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
    register_pieces(remote)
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
