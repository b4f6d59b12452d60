import sys

import pytest

from tests.integration.kafka import kafka
from tests.integration.marquez import marquez
from tests.integration.postgres import postgres
from tests.integration.s3 import s3
from tests.integration.venvs import ROOT, uv

__all__ = ["kafka", "marquez", "postgres", "s3"]


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source distribution, as an index would serve it."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))
