import pytest

from tests import sparks
from tests.integration.lakehouse.tables import (
    DELTA_CONNECT,
    FORMATS,
    Table,
    lake_settings,
)
from tests.jars import jars


@pytest.fixture(scope="package")
def spark(request, tmp_path_factory):
    settings = lake_settings(folder := tmp_path_factory.mktemp("lakehouse"))
    if connect := request.config.getoption("connect"):
        server = jars(*DELTA_CONNECT, alone=True)
        settings["spark.jars"] += "".join(f",{jar}" for jar in server)
        for kind in ("Relation", "Command"):
            plugin = f"org.apache.spark.sql.connect.delta.Delta{kind}Plugin"
            settings[f"spark.connect.extensions.{kind.lower()}.classes"] = plugin
    with sparks.session(folder, connect, settings) as session:
        session.sql("CREATE TABLE s USING parquet AS SELECT 1L id, 2.0D amt, 'x' op, 7 extra")
        yield session


@pytest.fixture(params=FORMATS)
def any_table(spark, request):
    return Table(spark, request.param)


@pytest.fixture(params=["delta", "iceberg"])
def table(spark, request):
    return Table(spark, request.param)


@pytest.fixture
def delta(spark):
    return Table(spark, "delta")
