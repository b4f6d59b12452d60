"""A summary table in SQL, and an export for another team."""

from pyspark.sql import functions as F
from shop import DAY, FOLDER, spark

import spark_lineage as spl

with spl.session(run_id=DAY, keep_literals="code"):
    spark.sql("DROP TABLE IF EXISTS shop.category_summary")
    spark.sql("""
        CREATE TABLE shop.category_summary USING parquet AS
        WITH totals AS (
            SELECT category, country, count(*) AS lines, sum(revenue) AS revenue, sum(profit) AS profit
            FROM shop.sales
            GROUP BY category, country
        )
        SELECT category, country, lines, revenue, round(100 * profit / revenue, 1) AS margin_pct,
               'EUR' AS currency
        FROM totals
    """)

    loyal = (
        spark.table("shop.sales")
        .groupBy("email", "phone_hash")
        .agg(F.sum("revenue").alias("lifetime_value"), F.max("visit").alias("visits"))
        .filter("visits >= 3")
    )
    loyal.write.mode("overwrite").csv(f"{FOLDER}/exports/loyal_customers/{DAY}", header=True)
