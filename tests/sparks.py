"""A small, quiet Spark on loopback."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark
import pytest
from pyspark.sql import SparkSession

from spark_lineage.capture import recording
from spark_lineage.run import active_run
from tests.integration.servers import free_port, listening, serving
from tests.jars import jars

VERSION = tuple(int(part) for part in pyspark.__version__.split(".")[:2])

sends_python = pytest.mark.skipif(
    VERSION < (3, 4),
    reason="Spark 3.3 cannot send rows or functions of Python 3.11, nor a pandas 2 frame",
)


def delivered(store):
    """The events of a session that is still open. A job does not wait for those of its reads."""
    recording.finish(active_run())
    return list(store.events())


def settings(folder):
    return {
        "spark.master": "local[1]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # Tests are too short to earn back the optimizing compiler's work.
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dderby.system.home={folder}",  # noqa: E501
        "spark.sql.shuffle.partitions": "1",
        "pandas_on_Spark.compute.fail_on_ansi_mode": "false",  # Spark 4.0
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
    }


def start(folder, extra=None):
    builder = SparkSession.builder
    for key, value in (settings(folder) | (extra or {})).items():
        builder = builder.config(key, value)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark


@contextmanager
def connect_server(folder, extra=None):
    """A Spark Connect server in a process of its own. Gives its URL."""
    port = free_port()
    binding = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    options = [
        f"--conf={key}={value}" for key, value in (settings(folder) | binding | (extra or {})).items()
    ]
    if VERSION < (4, 0):  # PySpark 3 comes without the server.
        (jar,) = jars("org.apache.spark:spark-connect_2.12:3.5.7", alone=True)
        options += [f"--driver-class-path={jar}", f"--jars={jar}"]
    home = Path(pyspark.__file__).parent
    server = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    command = ["env", f"SPARK_HOME={home}", home / "bin" / "spark-submit", *options, *server]
    with serving(command, folder / "server.log", lambda: listening(port)):
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def session(folder, connect, extra=None):
    with ExitStack() as stack:
        if connect:
            url = stack.enter_context(connect_server(folder, extra))
            spark = SparkSession.builder.remote(url).getOrCreate()
        else:
            spark = start(folder, extra)
        stack.callback(spark.stop)
        yield spark
