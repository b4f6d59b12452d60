"""The process that holds the JVM for all tries. It has none of this machine's settings for Spark."""

import os
import re
import sys
from multiprocessing.connection import Connection
from typing import Any

from pyspark import SparkConf, SparkContext

from spark_lineage.dryrun.messages import Gateway

# If a route to Hadoop were to get past the gate, it would still find no remote file system.
_SCHEMES = (
    "s3 s3a s3n gs abfs abfss adl wasb wasbs hdfs webhdfs swebhdfs viewfs ftp sftp http https oss dbfs"
)
_OUTSIDE = re.compile(
    r"(SPARK|HADOOP|YARN)_CONF_DIR|PYSPARK_(SUBMIT_ARGS|GATEWAY_PORT)|SPARK_LINEAGE_\w+"
    r"|SPARK_(REMOTE|CONNECT_MODE_ENABLED|API_MODE|DIST_CLASSPATH)"
)


def serve(connection: Connection, scratch: str, is_verbose: bool) -> None:
    """Until the command closes the connection."""
    leave_the_outside(is_verbose)
    os.chdir(scratch)
    os.environ |= {"SPARK_CONF_DIR": scratch, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": scratch}
    settings = {
        "spark.master": "local[1]",
        "spark.app.name": "spark-lineage plan",
        "spark.ui.enabled": "false",
        "spark.driver.memory": "8g",  # Each try leaves about a megabyte behind.
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none",
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.runSQLOnFiles": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        **{f"spark.hadoop.fs.{scheme}.impl": "NoFileSystemInADryRun" for scheme in _SCHEMES.split()},
    }
    context: Any = SparkContext(conf=SparkConf().setAll(list(settings.items())))
    parameters = context._gateway.gateway_parameters
    connection.send(Gateway(parameters.port, parameters.auth_token))
    connection.poll(None)
    context._gateway.proc.kill()
    os._exit(0)


def leave_the_outside(is_verbose: bool) -> None:
    for name in [name for name in os.environ if _OUTSIDE.fullmatch(name)]:
        del os.environ[name]
    os.environ |= {"SPARK_LINEAGE_PLAN": "1", "PYSPARK_PYTHON": sys.executable}
    for stream in (1, 2):  # Standard output is for the answer.
        os.dup2(2 if is_verbose else os.open(os.devnull, os.O_WRONLY), stream)
