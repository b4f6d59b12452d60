"""The process that holds the JVM for all tries. It has none of this machine's settings for Spark."""

import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.find_spark_home import _find_spark_home

from spark_lineage.dryrun.messages import Gateway

# If a route to Hadoop were to get past the gate, it would still find no remote file system.
_SCHEMES = (
    "s3 s3a s3n gs abfs abfss adl wasb wasbs hdfs webhdfs swebhdfs viewfs ftp sftp http https oss dbfs"
)
_OUTSIDE = re.compile(
    r"(SPARK|HADOOP|YARN)_CONF_DIR|PYSPARK_(SUBMIT_ARGS|GATEWAY_PORT)|SPARK_LINEAGE_\w+"
    r"|SPARK_(REMOTE|CONNECT_MODE_ENABLED|API_MODE|DIST_CLASSPATH)"
)
# A dry run is over before the optimizing compiler, or collecting unused classes, would pay.
_JVM_OPTIONS = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:MetaspaceSize=256m -XX:NewSize=256m -Xverify:none"
)
# The JVM looks for each class in one jar after another, and most classes are in these.
_BUSIEST_JARS = "spark-catalyst_*", "scala-library-*", "scala-reflect-*", "spark-sql*", "spark-core_*"
_SLOW_SQL_CLASSES = "ml.InternalFunctionRegistration$", "catalyst.analysis.FunctionRegistry$"
_GRAMMAR = "catalyst.parser.SqlBaseLexer", "catalyst.parser.SqlBaseParser"  # These need only ANTLR.


def serve(connection: Connection, scratch: str, is_verbose: bool) -> None:
    """Sends the Gateway. Then frees memory whenever it is asked, until the command closes the line."""
    leave_the_outside(is_verbose)
    os.chdir(scratch)
    os.environ |= {"SPARK_CONF_DIR": scratch, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": scratch}
    os.environ["SPARK_HOME"] = _find_spark_home()  # Spark's scripts would start a Python to find it.
    settings = SparkConf().setAll(list(_settings().items()))
    SparkContext._ensure_initialized(conf=settings)
    gateway: Any = SparkContext._gateway
    gateway._gateway_client.converters = []  # PySpark's would import pandas.
    with ThreadPoolExecutor() as second_core:
        # The first session would wait a second for these classes, which need no context. Only one
        # thread may do this: two that initialize classes which need each other can deadlock.
        second_core.submit(_initialize, gateway, *_SLOW_SQL_CLASSES)
        context = gateway.jvm.JavaSparkContext(gateway.jvm.SparkConf()).sc()
        _initialize(gateway, *_GRAMMAR)
    free = _freeing(gateway, context)
    connection.send(Gateway(gateway.gateway_parameters.port, gateway.gateway_parameters.auth_token))
    with suppress(EOFError, ConnectionError):
        while connection.recv():
            connection.send(free())
    gateway.proc.kill()
    os._exit(0)


def _settings() -> dict[str, str]:
    jars = Path(os.environ["SPARK_HOME"], "jars")
    return {
        "spark.master": "local[1]",
        "spark.app.name": "spark-lineage plan",
        "spark.ui.enabled": "false",
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": _JVM_OPTIONS,
        "spark.driver.extraClassPath": os.pathsep.join(
            str(jar) for pattern in _BUSIEST_JARS for jar in jars.glob(pattern)
        ),
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.runSQLOnFiles": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        **{f"spark.hadoop.fs.{scheme}.impl": "NoFileSystemInADryRun" for scheme in _SCHEMES.split()},
    }


def _initialize(gateway: Any, *classes: str) -> None:
    for name in classes:
        with suppress(Py4JError):  # Not every Spark has each.
            gateway.jvm.java.lang.Class.forName(f"org.apache.spark.sql.{name}")


def _freeing(gateway: Any, context: Any) -> Callable[[], int]:
    """Py4J keeps each object that a try was given, and the context keeps each session's listeners.

    The function drops both, and returns how many objects Py4J had kept for tries.
    """
    bus, held = context.listenerBus(), gateway.java_gateway_server.getGateway().getBindings()
    listeners, names = bus.listeners(), held.keySet()
    own_names = gateway.jvm.java.util.HashSet()
    own_names.addAll(names)

    def free() -> int:
        count = len(names) - len(own_names)
        added = gateway.jvm.java.util.ArrayList(bus.listeners())
        added.removeAll(listeners)
        for at in range(len(added)):
            bus.removeListener(added[at])
        names.retainAll(own_names)
        return count

    return free


def leave_the_outside(is_verbose: bool) -> None:
    for name in [name for name in os.environ if _OUTSIDE.fullmatch(name)]:
        del os.environ[name]
    os.environ |= {"SPARK_LINEAGE_PLAN": "1", "PYSPARK_PYTHON": sys.executable}
    for stream in (1, 2):  # Standard output is for the answer.
        os.dup2(2 if is_verbose else os.open(os.devnull, os.O_WRONLY), stream)
