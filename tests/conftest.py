import pytest

import spark_lineage as spl


@pytest.fixture
def file_store(tmp_path, monkeypatch):
    """An empty FileStore, which is the default one."""
    monkeypatch.setenv("SPARK_LINEAGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SPARK_LINEAGE_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    return spl.FileStore(tmp_path / "store")
