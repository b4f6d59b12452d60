"""A real S3 server (moto) on loopback."""

import sys

import fsspec
import pytest

from tests.integration.servers import HOST, free_port, listening, serving


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The root URL and the storage options."""
    port, log = free_port(), tmp_path_factory.mktemp("s3") / "log"
    command = [sys.executable, "-m", "moto.server", "-H", HOST, "-p", str(port)]
    options = {
        "key": "test-key",
        "secret": "test-secret",
        "endpoint_url": f"http://{HOST}:{port}",
        "client_kwargs": {"region_name": "us-west-2"},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with serving(command, log, lambda: listening(port)):
            fsspec.filesystem("s3", **options).mkdir("lineage")
            yield "s3://lineage", options
