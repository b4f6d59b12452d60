"""A small, quiet Spark on loopback."""

import pyspark
from pyspark.sql import SparkSession

VERSION = tuple(int(part) for part in pyspark.__version__.split(".")[:2])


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
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
    }


def start(folder, extra=None):
    builder = SparkSession.builder
    for key, value in (settings(folder) | (extra or {})).items():
        builder = builder.config(key, value)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark
