"""`spl.lineage(df)` in a cell of a real JupyterLab, with a real kernel and Spark."""

import json
import os
import secrets
import signal
import sys

import pytest
from playwright.sync_api import expect

from tests.integration.servers import HOST, free_port, listening, serving
from tests.integration.venvs import ROOT
from tests.viewer.browser import chromium, downloaded, press, texts, wires

CELL = """\
import spark_lineage as spl
from pyspark.sql import SparkSession, functions as F

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
orders = spark.read.schema("price double, qty int, state string").csv("orders.csv")
spl.track_df(orders, "orders")
sales = orders.filter(F.col("state") == "paid").withColumn("total", F.col("price") * F.col("qty"))
spl.lineage(sales)"""


@pytest.fixture
def notebook(tmp_path):
    """The address of a notebook with that cell."""
    cell = {"cell_type": "code", "id": "a", "metadata": {}, "outputs": [], "execution_count": None}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    book = {"cells": [cell | {"source": CELL}], "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}
    (tmp_path / "sales.ipynb").write_text(json.dumps(book))
    (tmp_path / "orders.csv").write_text("2.5,3,paid\n")
    port, token = free_port(), secrets.token_hex()
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        f"--ip={HOST}",
        f"--port={port}",
    ]
    command += [
        f"--IdentityProvider.token={token}",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    env = os.environ | dict.fromkeys(folders, str(tmp_path / "home")) | {"PYTHONPATH": str(ROOT)}
    # Asked to stop, it stops its kernel too.
    with serving(
        command, tmp_path / "log", lambda: listening(port), stop=signal.SIGTERM, cwd=tmp_path, env=env
    ):
        yield f"http://{HOST}:{port}/lab/tree/sales.ipynb?token={token}"


def test_a_frame_is_explored_in_its_cell(notebook):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1100})
        page.set_default_timeout(180_000)
        faults = []
        page.on("pageerror", lambda error: "srcdoc" in error.stack and faults.append(error.stack))
        page.goto(notebook)
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-CodeCell .cm-content").click()
        page.keyboard.press("Control+Enter")
        frame, address = page.frame_locator(".jp-OutputArea iframe"), page.url
        frame.locator("body[data-ready]").wait_for()
        page.set_default_timeout(30_000)

        frame.locator("#search").fill("sales.total")
        page.keyboard.press("Enter")
        assert wires(frame) == {"orders.price → sales.total", "orders.qty → sales.total"}
        page.keyboard.press("e")  # The keys go to the viewer, and not to the notebook.
        assert texts(frame, "#page .formula") == ["total = price * qty", "WHERE state = '***'"]
        expect(frame.locator("#mask-note")).to_be_visible()
        press(frame, "Copy Python call")
        expect(frame.locator(".toast")).to_have_text("Copied")
        frame.locator(".trace .excerpt").click()
        assert "total" in texts(frame, ".current .chip")

        frame.locator("#search").fill("orders.state")
        page.keyboard.press("Enter")
        page.keyboard.press("i")
        uses = [(line["column"], line["why"]) for line in downloaded(frame, tab=page)]
        assert sorted(uses) == [("", "FILTER"), ("state", "IDENTITY")]
        for _ in range(3):
            press(frame, "Back")
        expect(frame.locator("#page h2")).to_have_text("total")
        assert (page.url, faults) == (address, [])
