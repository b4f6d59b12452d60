import importlib

from tests.jars import jars
from tests.sparks import VERSION

DELTA, ICEBERG = {
    (3, 5): ("delta-spark_2.12:3.3.3", "iceberg-spark-runtime-3.5_2.12:1.12.0"),
    (4, 1): ("delta-spark_4.1_2.13:4.4.1", "iceberg-spark-runtime-4.1_2.13:1.12.0"),
}[VERSION]
DELTA_CONNECT = [f"io.delta:delta-connect-{part}_4.1_2.13:4.4.1" for part in ("server", "common")]
DELTA_CONNECT += ["com.google.protobuf:protobuf-java:4.33.0"]
ON = "t.id:JOIN s.id:JOIN"
FORMATS = {
    "delta": ("default", "delta"),
    "iceberg": ("ice.db", "iceberg"),
    "iceberg_merge_on_read": (
        "ice.db",
        "iceberg TBLPROPERTIES ('format-version' = 2, 'write.merge.mode' = 'merge-on-read', "
        "'write.update.mode' = 'merge-on-read', 'write.delete.mode' = 'merge-on-read')",
    ),
}


def lake_settings(folder):
    needed = [*jars(f"io.delta:{DELTA}"), *jars(f"org.apache.iceberg:{ICEBERG}")]
    return {
        "spark.jars": ",".join(map(str, needed)),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": f"{folder}/ice",
        "spark.databricks.delta.snapshotPartitions": "1",
    }


class Table:
    """A table `t` in one format."""

    def __init__(self, spark, kind):
        self.spark, (schema, self.using) = spark, FORMATS[kind]
        self.name = f"{schema}.t"
        self.sql("DROP TABLE IF EXISTS {t}")
        self.sql("CREATE TABLE {t} USING {using} AS SELECT 1L id, 1.0D a, 1.0D b")

    def sql(self, text):
        return self.spark.sql(text.format(t=self.name, using=self.using))


def delta_table(spark):
    return importlib.import_module("delta.tables").DeltaTable.forName(spark, "t")
