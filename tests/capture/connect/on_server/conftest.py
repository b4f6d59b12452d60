"""These tests need a Connect server, and so are collected only with `--connect`."""

import uuid

import pytest


def pytest_ignore_collect(config):
    return None if config.getoption("connect") else True


@pytest.fixture
def url(spark):
    return f"sc://{spark.client._builder.endpoint}"


@pytest.fixture
def remote(spark, url, monkeypatch):
    """A session of its own. PySpark gives checkpoints and table functions to the active one."""
    session = type(spark).builder.remote(url).create()
    monkeypatch.setattr(type(spark)._active_session, "session", session)
    yield session
    session.stop()


@pytest.fixture
def sales(remote, tmp_path):
    """The table `s`, and the same as files."""
    from tests.capture.connect.sales import make_sales

    make_sales(remote, f"d{uuid.uuid4().hex}")
    remote.table("s").write.parquet(str(tmp_path / "files"))
