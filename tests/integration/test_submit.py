"""spark-submit to a standalone cluster on loopback, from machines where we are not installed."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

import spark_lineage as spl
from tests.integration.servers import HOST, QUICK_JVM, free_port, listening, serving
from tests.integration.venvs import environment, spark_defaults, spark_venv, uv

JOB = """
import sys
from pyspark.sql import SparkSession, functions as F

spark = SparkSession.builder.getOrCreate()

@F.udf("string")
def shout(text):
    return text.upper()

@F.udf("boolean")
def loaded():
    return any(name.startswith("spark_lineage") for name in sys.modules)

people = spark.read.csv(f"{sys.argv[1]}/people.csv", header=True).repartition(2)
people.select(shout("name").alias("loud"), loaded().alias("ours")).write.json(f"{sys.argv[1]}/out")
spark.stop()
"""
WITH_SESSION = "import spark_lineage as spl\nwith spl.session():" + JOB.replace("\n", "\n    ")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The environment of a machine that has PySpark alone, and sends its jobs to two workers."""
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    master = f"spark://{HOST}:{port}"
    settings = {
        "spark.master": master,
        "spark.log.level": "ERROR",
        "spark.master.rest.enabled": "false",
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": " ".join(QUICK_JVM),
    }
    machine = spark_venv(folder / "venv")
    machine["SPARK_DAEMON_JAVA_OPTS"] = " ".join(QUICK_JVM)
    env = environment(machine, spark_defaults(folder, settings))

    def daemon(name, kind, port, *arguments):
        address = ["--host", HOST, "--port", str(port), "--webui-port", str(free_port())]
        command = ["spark-class", f"org.apache.spark.deploy.{kind}", *address, *arguments]
        return serving(command, folder / f"{name}.log", lambda: listening(port), env=env, cwd=folder)

    with ExitStack() as stack:
        stack.enter_context(daemon("master", "master.Master", port))
        for name in ("one", "two"):
            options = ["--cores", "1", "--memory", "512m", "--work-dir", folder / name, master]
            stack.enter_context(daemon(name, "worker.Worker", free_port(), *options))
        yield env


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, wheel):
    """A folder with deps/ and lineage.zip, made as docs/adopting.md says."""
    folder = tmp_path_factory.mktemp("bundle")
    uv("pip", "install", "--python", sys.executable, "--target", folder / "deps", wheel)
    shutil.make_archive(folder / "lineage", "zip", folder / "deps")
    return folder


@pytest.mark.parametrize("job", [JOB, WITH_SESSION], ids=["unchanged", "session"])
def test_a_submitted_job_records_its_lineage(job, cluster, bundle, tmp_path):
    (tmp_path / "job.py").write_text(job)
    (tmp_path / "people.csv").write_text("name,age\nab,1\ncd,2\n")
    launcher = (
        [bundle / "deps/spark_lineage/__main__.py", "run", "--report", "report"] if job is JOB else []
    )
    subprocess.run(
        ["spark-submit", "--py-files", bundle / "lineage.zip", *launcher, "job.py", tmp_path],
        env=cluster | {"SPARK_LINEAGE_STORE": str(tmp_path / "store")},
        cwd=tmp_path,
        check=True,
        timeout=400,
    )

    lines = sorted(
        line for part in tmp_path.glob("out/part-*") for line in part.read_text().splitlines()
    )
    assert list(map(json.loads, lines)) == [{"loud": "AB", "ours": False}, {"loud": "CD", "ours": False}]
    (write,) = spl.FileStore(tmp_path / "store").events()
    assert (write.job, write.target.name, write.calls[-1].site.file) == (
        "job",
        f"{tmp_path}/out",
        "job.py",
    )
    inputs = {
        c.column: [(write.sources[i.source].dataset.name, i.column) for i in c.inputs]
        for c in write.columns
    }
    assert inputs == {"loud": [(f"{tmp_path}/people.csv", "name")], "ours": []}
    assert (tmp_path / "report.html").exists() == bool(launcher)
