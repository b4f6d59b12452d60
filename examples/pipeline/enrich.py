"""A day's order lines joined with products and customers, by way of a staging table."""

from pyspark.sql import Window
from pyspark.sql import functions as F
from shop import DAY, FOLDER, spark

import spark_lineage as spl


def build_sales():
    lines = spark.read.parquet(f"{FOLDER}/lake/order_lines/{DAY}")
    products = spark.read.csv(f"{FOLDER}/raw/products.csv", header=True, inferSchema=True)
    customers = spark.table("shop.customers")
    by_customer = Window.partitionBy("customer_id").orderBy("order_id")
    return (
        lines.join(F.broadcast(products), "sku")
        .join(customers, "customer_id", "left")
        .withColumn("discount", F.when(F.col("segment") == "business", 0.1).otherwise(0.0))
        .withColumn("revenue", F.col("amount") * (1 - F.col("discount")))
        .withColumn("profit", F.col("revenue") - F.col("unit_cost") * F.col("quantity"))
        .withColumn("visit", F.dense_rank().over(by_customer))
        .drop("amount", "discount", "unit_cost")
    )


with spl.session(run_id=DAY, keep_literals="code"):
    staging = f"shop.new_sales_{DAY.replace('-', '')}"
    build_sales().write.mode("overwrite").saveAsTable(staging)
    spark.table(staging).write.mode("append").saveAsTable("shop.sales")
    spark.sql(f"DROP TABLE {staging}")
