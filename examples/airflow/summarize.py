"""Revenue by country: python summarize.py FOLDER"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

if __name__ == "__main__":
    with SparkSession.builder.getOrCreate() as spark:
        priced = spark.read.parquet(f"{sys.argv[1]}/priced")
        revenue = priced.groupBy("country").agg(F.sum("amount").alias("revenue"))
        revenue.write.mode("overwrite").parquet(f"{sys.argv[1]}/revenue")
