"""The examples on other tools, the sheet and assistants run, and print what the pages say."""

import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from openlineage.client import OpenLineageClient

import spark_lineage as spl
from spark_lineage.api.tools import TOOLS
from spark_lineage.cli import main
from tests.events import dataset, event, store_of, write

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def shop(file_store):
    orders = dataset("shop.orders", ["price", "qty", "email"])
    made = {"total": "shop.orders.price shop.orders.qty", "buyer": "shop.orders.email"}
    formulas = {"total": "price * qty", "buyer": "email"}
    sales = write("shop.sales", made, reads=[orders], formulas=formulas, job="sell")
    store_of(event("tag", orders, field=("email",), value="pii"), sales, store=file_store)


@pytest.mark.parametrize("page", ["other-tools.md", "mapping.md"])
def test_the_examples_run(page, capsys):
    for language, text in blocks(page):
        if language == "json":
            Path("events.json").write_text(text)
        elif language == "yaml":
            Path("openlineage.yml").write_text(text)
            OpenLineageClient().transport.emit(json.loads(Path("events.json").read_text()))
            assert [each.job for each in spl.FileStore("lineage").events()] == ["revenue"]
        elif language == "python":
            exec(text, {"spl": spl})
            assert capsys.readouterr().out.splitlines() == re.findall(r"(?m)^# (.*)", text)
        else:
            for command, printed in re.findall(r"(?m)^\$ spark-lineage (.*)\n((?:[^$].*\n)*)", text):
                result = CliRunner().invoke(main, shlex.split(command))
                assert (result.stdout, result.exit_code) == (printed, int(command.startswith("check")))


def test_the_assistants_settings_start_a_server_with_the_listed_tools(monkeypatch):
    ((_, settings),), started = blocks("assistants.md"), []
    Path("store").rename("lineage")
    monkeypatch.setattr("mcp.server.mcpserver.MCPServer.run", lambda _, over: started.append(over))
    CliRunner().invoke(main, json.loads(settings)["mcpServers"]["lineage"]["args"])
    assert started == ["stdio"]
    listed = re.findall(r"(?m)^\| `(\w+)` \| `spl\.(\w+)`", (DOCS / "assistants.md").read_text())
    assert {tool: getattr(spl, call) for tool, call in listed} == TOOLS
