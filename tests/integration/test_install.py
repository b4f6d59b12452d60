"""Installed away from the checkout, the package tracks a job and renders its report."""

import json
import subprocess

import pytest

from tests.integration.venvs import ROOT, environment, spark_defaults, spark_venv
from tests.viewer.browser import chromium, visit

JOB = """
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
orders = spark.read.csv("in.csv", "price int, quantity int, note string")
orders.selectExpr("price * quantity AS amount").write.parquet("priced")
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_a_job(source, wheel, tmp_path):
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    env = environment(spark_venv(tmp_path / "venv", package), spark_defaults(tmp_path))
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "in.csv").write_text("2,3,x\n")
    subprocess.run(
        ["spark-lineage", "run", "--report", "report", "job.py"], env=env, cwd=tmp_path, check=True
    )

    (target,) = json.loads((tmp_path / "report.json").read_text())["targets"]
    sources = {name: [s["col"] for s in trace["sources"]] for name, trace in target["traces"].items()}
    assert sources == {"amount": ["price", "quantity"]}
    with chromium() as browser:
        page = browser.new_page()
        visit(page, tmp_path / "report.html")
        assert "priced" in page.inner_text("body")
