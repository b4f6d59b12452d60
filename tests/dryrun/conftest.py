import pytest

from spark_lineage.dryrun.runner import Runner


@pytest.fixture(scope="package")
def runner():
    with Runner(is_verbose=True) as shared:
        yield shared
