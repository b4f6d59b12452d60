"""Order lines joined with products and customers."""

from pyspark.sql import Window
from pyspark.sql import functions as F
from shop import FOLDER, spark

import spark_lineage as spl


def build_sales():
    lines = spark.read.parquet(f"{FOLDER}/lake/order_lines")
    products = spark.read.csv(f"{FOLDER}/raw/products.csv", header=True, inferSchema=True)
    customers = spark.table("shop.customers")
    by_customer = Window.partitionBy("customer_id").orderBy("day")
    return (
        lines.join(F.broadcast(products), "sku")
        .join(customers, "customer_id", "left")
        .withColumn("discount", F.when(F.col("segment") == "business", 0.1).otherwise(0.0))
        .withColumn("revenue", F.col("amount") * (1 - F.col("discount")))
        .withColumn("profit", F.col("revenue") - F.col("unit_cost") * F.col("quantity"))
        .withColumn("visit", F.dense_rank().over(by_customer))
        .drop("amount", "discount", "unit_cost")
    )


with spl.session(run_id="nightly"):
    build_sales().write.mode("overwrite").saveAsTable("shop.sales")
