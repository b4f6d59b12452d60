"""The example DAG under a real Airflow 3: scheduler, API server and a process for each task."""

import json
import secrets
import subprocess
import time

import spark_lineage as spl
from tests.integration.servers import HOST, free_port, listening, serving
from tests.integration.venvs import ROOT, environment, spark_defaults, spark_venv

RUN = "manual__2027-01-31T00:00:00+00:00"

FAIL_ONCE = """
def fail_once(context, result):
    if context["ti"].try_number == 1:
        raise RuntimeError("the worker was lost after its write")


def task_policy(task):
    if task.task_id == "ingest":
        task._post_execute_hook = fail_once
"""


def test_tasks_share_a_run_and_a_retry_adds_no_edge(tmp_path, wheel, postgres):
    data, port = tmp_path / "data", free_port()
    postgres.sql("CREATE DATABASE airflow")
    database = (
        f"postgresql://{postgres.user}:{postgres.password}@{postgres.host}:{postgres.port}/airflow"
    )
    (tmp_path / "config").mkdir()
    (tmp_path / "config/airflow_local_settings.py").write_text(FAIL_ONCE)
    env = environment(
        spark_venv(tmp_path / "venv", "apache-airflow[postgres]>=3.1,<4", wheel),
        spark_defaults(tmp_path),
        {
            "ORDERS_DATA": data,
            "SCARF_ANALYTICS": "false",
            "DO_NOT_TRACK": "1",
            "AIRFLOW_HOME": tmp_path,
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
            "AIRFLOW__CORE__DAGS_FOLDER": ROOT / "examples/airflow",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__PARALLELISM": "1",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:{port}/execution/",
            "AIRFLOW__API__BASE_URL": f"http://{HOST}:{port}",
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
        },
    )
    for command in (
        ["db", "migrate"],
        ["dags", "reserialize"],
        ["dags", "trigger", "orders", "-r", RUN],
    ):
        subprocess.run(["airflow", *command], env=env, cwd=tmp_path, check=True)

    api = ["airflow", "api-server", "--host", HOST, "--port", str(port), "--workers", "1"]
    scheduler = ["airflow", "scheduler", "--skip-serve-logs"]
    with (
        serving(api, tmp_path / "api.log", lambda: listening(port), env=env, cwd=tmp_path),
        serving(scheduler, tmp_path / "scheduler.log", lambda: True, env=env, cwd=tmp_path),
    ):
        deadline = time.monotonic() + 400
        while postgres.sql("SELECT state FROM dag_run", "airflow") in ("queued", "running"):
            assert time.monotonic() < deadline, (tmp_path / "scheduler.log").read_text()[-4000:]
            time.sleep(1)
    tries = postgres.sql(
        "SELECT task_id, try_number FROM task_instance WHERE state = 'success'", "airflow"
    )
    logs = "\n".join(log.read_text()[-3000:] for log in tmp_path.glob("logs/dag_id=*/**/*.log"))
    assert set(tries.split()) == {"ingest|2", "summarize|1"}, logs

    store = spl.FileStore(data / "lineage")
    writes = sorted((event.run_id, event.job) for event in store.events() if event.kind)
    assert writes == [(RUN, "orders.ingest"), (RUN, "orders.ingest"), (RUN, "orders.summarize")]
    rows = spl.get_lineage(f"`{data}/revenue`.revenue", "column", "upstream", store=store)
    assert [(row.distance, row.source_object_name, row.source_column_name) for row in rows] == [
        (1, f"{data}/priced", "amount"),
        (2, f"{data}/orders.csv", "price"),
        (2, f"{data}/orders.csv", "quantity"),
    ]
    report = json.loads((data / "report.json").read_text())
    assert (report["meta"]["run_id"], len(report["targets"])) == (RUN, 2)
