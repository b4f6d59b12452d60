"""The Airflow task that this process belongs to."""

import os


def task_identity() -> tuple[str | None, str | None]:
    """The DAG run's id and `dag.task`, or None for each outside a task.

    Airflow exports these before it executes a task, so they also reach a process that the task starts.
    """
    dag, task = os.environ.get("AIRFLOW_CTX_DAG_ID"), os.environ.get("AIRFLOW_CTX_TASK_ID")
    return os.environ.get("AIRFLOW_CTX_DAG_RUN_ID") or None, f"{dag}.{task}" if dag and task else None
