"""Marts that Spark makes from SQL that is put together, read from a file, or typed in Python."""

import tomllib
from pathlib import Path

import spark_lineage as spl

HERE = Path(__file__).parent
TABLES = {
    "in_store": "buyer string, item int, day date, price double, cost double",
    "online": "buyer string, day date, price double, rebate double",
    "items": "id int, brand string, labels array<string>",
}


def marts(spark):
    store = spl.MemoryStore()
    spark.sql("CREATE DATABASE retail")
    spark.sql("USE retail")
    try:
        for name, columns in TABLES.items():
            spark.sql(f"CREATE TABLE {name} ({columns}) USING parquet")
        queries = tomllib.loads((HERE / "marts.toml").read_text())
        queries = {name: " ".join(text.split()) for name, text in queries.items()}
        for name, text in (queries | {"by_brand": (HERE / "by_brand.sql").read_text()}).items():
            with spl.session(store=store, job=name):
                spark.sql(text).write.saveAsTable(name)
        with spl.session(store=store, job="inline"):
            spark.sql("""
                CREATE TABLE takings USING parquet AS
                SELECT day,
                       sum(price) AS gross,
                       max(rebate) AS best_rebate
                FROM online
                GROUP BY day
            """)
    finally:
        spark.sql("USE default")
        spark.sql("DROP DATABASE retail CASCADE")
    return store
