import os
import sys

import pytest

os.environ["SPARK_LINEAGE_STRICT"] = "1"
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ.pop("SPARK_LINEAGE_STORE", None)


def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker("spark")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from tests.sparks import start

    session = start(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()
