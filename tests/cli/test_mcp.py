"""`spark-lineage mcp`, as the SDK's own client sees it."""

import json
import os
import sys

import anyio
import pytest
from click.testing import CliRunner
from mcp import Client, StdioServerParameters

from spark_lineage.api.tools import server
from spark_lineage.cli import main
from tests.events import dataset, event, store_of, write

CALLS = {
    "search": {"text": "price"},
    "why": {"name": "sales.total"},
    "impact": {"name": "orders.price"},
    "blame": {"name": "sales.total"},
    "tags": {"tag": "pii"},
    "unused": {"name": "orders"},
}


@pytest.fixture(autouse=True)
def store(file_store):
    orders = dataset("shop.orders", ["price", "qty", "email", "fax"])
    made = {"total": "shop.orders.price shop.orders.qty", "buyer": "shop.orders.email"}
    return store_of(
        event("tag", orders, field=("email",), value="pii"),
        write("shop.sales", made, reads=[orders], formulas={"total": "price + qty"}),
        write("shop.sales", made, reads=[orders], formulas={"total": "f(price, qty, '***')"}),
        store=file_store,
    )


def call(store, tool, **arguments):
    async def ask():
        async with Client(server(store)) as client:
            return await client.call_tool(tool, arguments)

    result = anyio.run(ask)
    return result.content[0].text if result.is_error else result.structured_content


def test_each_tool_answers_as_its_command_over_standard_input_and_output(tmp_path):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "spark_lineage", "mcp"], env=dict(os.environ)
    )

    async def ask():
        async with Client(command) as client:
            tools = (await client.list_tools()).tools
            return tools, {name: await client.call_tool(name, CALLS[name]) for name in CALLS}

    before = sorted((tmp_path / "store").rglob("*"))
    tools, results = anyio.run(ask)
    assert [tool.name for tool in tools] == list(CALLS)
    for tool in tools:
        printed = CliRunner().invoke(main, [tool.name, *CALLS[tool.name].values(), "-f", "json"])
        page, arguments = results[tool.name].structured_content, tool.input_schema["properties"]
        assert page["rows"] == json.loads(printed.stdout) != []
        assert page["doubts"] + page["notes"] == printed.stderr.splitlines()
        assert tool.annotations.read_only_hint and "rows" in tool.output_schema["required"]
        assert tool.description and all(each["description"] for each in arguments.values())
        assert not {"store", "checkout"} & arguments.keys()
    assert sorted((tmp_path / "store").rglob("*")) == before


def test_pages_add_up_to_the_answer(store):
    store.append(write("/wide\udc80", {f"c{n}": "shop.orders.qty" for n in range(119)}))
    pages = [call(store, "impact", name="orders.qty", offset=offset) for offset in (0, 50, 100, 500)]
    assert [(len(page["rows"]), page["total"], page["next_offset"]) for page in pages] == [
        (50, 120, 50),
        (50, 120, 100),
        (20, 120, None),
        (0, 120, None),
    ]
    whole = call(store, "impact", name="orders.qty", limit=500)["rows"]
    assert [row for page in pages for row in page["rows"]] == whole


def test_doubts_are_passed_on(store, tmp_path):
    store.append(write("/lost", {"a": ("unknown", "")}, reads=["shop.orders"]))
    page = call(store, "unused", name="orders")
    assert page["rows"] == [] and "Any column of" in page["doubts"][0]
    (tmp_path / "store/events/bad.json").write_text("{")
    assert "damaged" in call(store, "search", text="nothing")["doubts"][0]
    assert "cannot tell" in call(store, "impact", name="sales.total")


def test_times_and_ages(store):
    assert call(store, "search", text="price", as_of="2001-01-01")["total"] == 0
    assert call(store, "unused", name="orders", since="7d")["total"] == 4


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"name": "sale.total"}, "did you mean spark_catalog.shop.sales"),
        ({"name": "sales.total", "as_of": "soon"}, "is not a time"),
        ({"name": "sales.total", "limit": 501}, "less than or equal to 500"),
        ({}, "Field required"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(store, arguments, told):
    assert told in call(store, "why", **arguments)


def test_the_extra_is_named_if_it_is_missing(monkeypatch):
    monkeypatch.delitem(sys.modules, "spark_lineage.api.tools")
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    result = CliRunner().invoke(main, ["mcp"])
    assert result.exit_code == 2 and "pip install 'spark-lineage[mcp]'" in result.stderr
