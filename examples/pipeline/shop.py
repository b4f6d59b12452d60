"""What the three jobs share: a folder, a day, and a Spark whose tables outlive the process."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

FOLDER, DAY = Path(sys.argv[1]).resolve(), sys.argv[2]

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.ui.showConsoleProgress", "false")
    .config("spark.log.level", "ERROR")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.extraJavaOptions", f'-XX:TieredStopAtLevel=1 "-Dderby.system.home={FOLDER}"')
    .config("spark.sql.shuffle.partitions", "1")
    .config("spark.sql.warehouse.dir", f"{FOLDER}/warehouse")
    .enableHiveSupport()
    .getOrCreate()
)
