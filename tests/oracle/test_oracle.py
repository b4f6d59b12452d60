import pytest

from spark_lineage.model import Subtype
from spark_lineage.plan import expressions, operators
from spark_lineage.plan.values import Value, merge
from tests.oracle.check import SETTINGS, Oracle
from tests.oracle.pipelines import Pipeline
from tests.sparks import VERSION

__test__ = VERSION >= (4, 0)  # The pipelines use the SQL of Spark 4.


@pytest.fixture(scope="module")
def oracle(spark, tmp_path_factory):
    for key, value in SETTINGS.items():
        spark.conf.set(key, value)
    yield Oracle(spark, tmp_path_factory.mktemp("oracle"))
    for key in SETTINGS:
        spark.conf.unset(key)
        spark.sparkContext.setLocalProperty(key, None)
    for view in spark.catalog.listTables():
        if view.isTemporary:
            spark.catalog.dropTempView(view.name)


@pytest.mark.parametrize("seed", range(30))
def test_lineage_is_what_spark_computes(oracle, seed):
    lines = Pipeline(seed).lines
    assert oracle.faults(lines, seed) == [], "\n".join(lines)


PROGRAM = "out = t.selectExpr('if(c > 1, s.g.x, 0) AS a', 'b')"


def test_a_missing_input_is_caught(oracle, monkeypatch):
    monkeypatch.setitem(expressions._RULES, "If", lambda part, operands: merge(operands[1:]))
    assert oracle.faults([PROGRAM], 1) == ["a changes with t.c, unlisted"]


def test_a_missing_row_input_is_caught(oracle, monkeypatch):
    monkeypatch.setattr(operators.Evaluation, "restrict", lambda *_: None)
    assert oracle.faults(["out = z.filter('e > 1').select('a', 'b')"], 0) == [
        "a changes with z.e, unlisted",
        "b changes with z.e, unlisted",
    ]


def test_listing_too_much_is_caught(oracle, monkeypatch):
    def whole(part, operands):
        return Value(operands[0].inputs).used(Subtype.TRANSFORMATION)

    monkeypatch.setitem(expressions._RULES, "GetStructField", whole)
    assert oracle.faults([PROGRAM], 0) == ["a lists t.s.g.y t.s.p t.s.q, which Spark does not read"]
