"""An Airflow DAG whose tasks, each in a process of its own, share one FileStore.

No task names a run id or a job: both come from Airflow.
"""

import os
from datetime import timedelta
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import dag, task

import spark_lineage as spl

DATA = os.environ.get("ORDERS_DATA", os.path.expanduser("~/orders-example"))
STORE = f"{DATA}/lineage"


@dag(schedule=None, default_args={"retries": 1, "retry_delay": timedelta(seconds=1)})
def orders():
    @task
    def ingest():
        from pyspark.sql import SparkSession

        Path(DATA).mkdir(exist_ok=True)
        Path(DATA, "orders.csv").write_text("country,price,quantity\nFR,2.5,4\nDE,10,1\nFR,1,0\n")
        with SparkSession.builder.getOrCreate() as spark, spl.session(store=STORE):
            raw = spark.read.csv(f"{DATA}/orders.csv", header=True, inferSchema=True)
            priced = raw.select("country", (raw.price * raw.quantity).alias("amount"))
            priced.write.mode("overwrite").parquet(f"{DATA}/priced")

    # A job that knows nothing of lineage.
    summarize = BashOperator(
        task_id="summarize",
        bash_command='spark-lineage run --store "$STORE" --report "$DATA/report" "$JOB" "$DATA"',
        env={"STORE": STORE, "DATA": DATA, "JOB": str(Path(__file__).with_name("summarize.py"))},
        append_env=True,
    )

    ingest() >> summarize


orders()
