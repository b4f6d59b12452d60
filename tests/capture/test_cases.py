import pytest

from tests import cases
from tests.reports import targets

pytestmark = pytest.mark.both


@pytest.fixture(autouse=True)
def _drop_views(spark):
    yield
    for name in cases.SCHEMAS:
        spark.catalog.dropTempView(name)


@pytest.mark.parametrize("case", cases.load())
def test_case(spark, case, tmp_path):
    (target,) = targets(cases.build(case, spark, tmp_path), tmp_path)
    assert cases.found(target) == cases.wanted(case["want"], case.get("rows", ""))
