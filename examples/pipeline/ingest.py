"""Raw files to clean tables."""

from pyspark.sql import functions as F
from shop import DAY, FOLDER, spark

import spark_lineage as spl


def flatten_orders():
    orders = spark.read.json(f"{FOLDER}/raw/{DAY}/orders.json")
    lines = (
        orders.filter(F.col("status") == "paid")
        .withColumn("item", F.explode("items"))
        .select(
            "order_id",
            "customer_id",
            F.to_date("placed_at").alias("day"),
            F.col("shipping.country").alias("country"),
            "item.sku",
            "item.quantity",
            (F.col("item.price") * F.col("item.quantity")).alias("amount"),
        )
    )
    lines.write.mode("overwrite").parquet(f"{FOLDER}/lake/order_lines/{DAY}")


def load_customers():
    customers = spark.read.csv(f"{FOLDER}/raw/customers.csv", header=True)
    cleaned = customers.select(
        F.col("customer_id").cast("long"),
        F.lower("email").alias("email"),
        F.sha2("phone", 256).alias("phone_hash"),
        "segment",
    )
    cleaned.write.mode("overwrite").saveAsTable("shop.customers")


with spl.session(run_id=DAY, keep_literals="code"):
    spark.sql("CREATE DATABASE IF NOT EXISTS shop")
    flatten_orders()
    load_customers()
