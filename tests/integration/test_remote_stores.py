"""FileStore on an S3 server (moto) and on HDFS (Hadoop's mini cluster, over WebHDFS)."""

import getpass
import json
import os
import subprocess
import sys
import uuid

import pytest

import spark_lineage as spl
from spark_lineage.store.testing import StoreSuite, copy, sources
from tests.integration.servers import HOST, QUICK_JVM, free_port, serving
from tests.jars import jars
from tests.stress import stress

HADOOP = ["common:3.4.2", "common:3.4.2:tests", "hdfs:3.4.2", "hdfs:3.4.2:tests", "hdfs-client:3.4.2"]
MINI_CLUSTER = """
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

public class Cluster {
  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    settings.set(MiniDFSCluster.HDFS_MINIDFS_BASEDIR, args[0]);
    settings.setInt("dfs.replication", 1);
    int port = Integer.parseInt(args[1]);
    new MiniDFSCluster.Builder(settings).nameNodeHttpPort(port).build().waitActive();
    System.out.println("The cluster is up");
    Thread.currentThread().join();
  }
}
"""


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LINEAGE_CACHE", str(tmp_path))


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("hdfs")
    (folder / "Cluster.java").write_text(MINI_CLUSTER)
    found = jars(
        *(f"org.apache.hadoop:hadoop-{name}" for name in HADOOP), "org.mockito:mockito-core:4.11.0"
    )
    command = [
        "java",
        *QUICK_JVM,
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "-cp",
        os.pathsep.join(map(str, found)),
        "Cluster.java",
        "data",
        str(port),
    ]
    with serving(command, folder / "log", lambda: "is up" in (folder / "log").read_text(), cwd=folder):
        yield f"webhdfs://{HOST}:{port}/lineage", {"user": getpass.getuser()}


@pytest.fixture(params=["s3", "hdfs"])
def place(request):
    root, options = request.getfixturevalue(request.param)
    return f"{root}/{uuid.uuid4().hex}", options


@pytest.fixture
def connect(place):
    return lambda: spl.FileStore(place[0], **place[1])


class TestRemote(StoreSuite):
    def test_compaction_packs_all_but_a_damaged_file(self, connect):
        store = connect()
        store.append(copy("a", "b", 1))
        store.folder.publish("events/bad.json", b"{")
        assert sources(store, "b") == ["a"]
        assert connect().compact()[:2] == (1, 1)
        store.append(copy("b", "c", 2))
        files, events, (problem,) = connect().compact()
        assert (files, events, "events/bad.json is damaged" in problem) == (2, 2, True)
        assert (store.folder.names("events"), sources(store, "c")) == (["events/bad.json"], ["b", "a"])

    def test_a_file_over_the_limit_is_not_read(self, connect):
        folder, files = connect().folder, {"a/empty": b"", "a/fits": b"123", "a/over": b"1234"}
        for name, data in files.items():
            folder.publish(name, data)
        assert dict(folder.read([*files, "a/gone"], 3)) == files | {"a/over": None}


def test_killed_writers_and_compactions_lose_nothing_on_s3(s3, tmp_path):
    stress(f"{s3[0]}/stress", s3[1], tmp_path, kills=16, preload=["s3fs"])


def test_the_command_takes_storage_options_from_the_environment(s3):
    root, options = s3
    spl.FileStore(f"{root}/cli", **options).append(copy("a", "b", 1))
    settings = {"FSSPEC_S3": json.dumps(options), "SPARK_LINEAGE_STORE": f"{root}/cli/"}
    command = [sys.executable, "-m", "spark_lineage", "lineage", "b"]
    output = subprocess.check_output(command, env=os.environ | settings, text=True)
    assert output == "db.b\n└─ db.a  [job]\n"


@pytest.mark.parametrize("start", ["s3a://", "s3n://", "s3:/", "S3://"])
def test_every_spelling_of_a_bucket_is_one_store(s3, start):
    path = f"lineage/{uuid.uuid4().hex}"
    spl.FileStore(start + path, **s3[1]).append(copy("a", "b", 1))
    assert sources(spl.FileStore(f"s3://{path}", **s3[1]), "b") == ["a"]


def test_a_missing_bucket_is_an_error_that_holds_no_secret(s3):
    with pytest.raises((spl.StoreError, OSError), match="s3://no-bucket/x") as raised:
        spl.FileStore("s3://no-bucket/x", **s3[1]).append(copy("a", "b", 1))
    assert "test-secret" not in str(raised.value)
