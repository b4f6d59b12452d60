"""Overviews, traces, impact, code and findings."""

import csv
import json
import random

import pytest
from playwright.sync_api import expect

import spark_lineage as spl
from spark_lineage import save_store_report
from spark_lineage.model import Column, Input
from spark_lineage.output.report import frame_report
from spark_lineage.query.lineage import LineageRow
from tests.documents import store_report
from tests.events import append, collect, create, dataset, event, rename, store_of, write
from tests.viewer.browser import attributes, press, texts, visit
from tests.viewer.shop import shop

AVERAGE = "view=details&dataset=gold.sales&column=average"


def clipboard(page):
    expect(page.locator(".toast")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def exported(page):
    with page.expect_download() as download:
        press(page, "CSV")
    with open(download.value.path(), encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_a_target_groups_its_columns_by_role(shop_page):
    shop_page.locator('[data-target="silver.orders"]').click()
    assert texts(shop_page, ".created-columns li") == [
        "revenue double raw_orders.price raw_orders.quantity raw_orders.discount"
    ]
    assert texts(shop_page, ".modified-columns li") == ["city string raw_orders.address.city"]
    assert texts(shop_page, ".passthrough-columns .column-name") == ["order_id", "customer_id"]
    for role in ("created", "modified", "passthrough"):
        shop_page.locator(f'#page [data-term="{role}"]').hover()
        assert texts(shop_page, "#tooltip b") == [role.title()]
        assert texts(shop_page, "#tooltip pre")[0].startswith("df.")
    press(shop_page, "revenue", "#page")
    assert texts(shop_page, "#page h2") == ["revenue"]


def test_a_trace_runs_from_the_files_through_every_job(page, shop_file):
    visit(page, shop_file, AVERAGE)
    labels = [label.split()[0] for label in texts(page, ".stop-label:not(:empty)")]
    assert labels == ["FROM", "VIA", "VIA", "NEXT", "VIA", "VIA", "CREATED", "OUTPUT"]
    assert texts(page, ".from li") == [
        "raw_orders.price double aggregation",
        "raw_orders.quantity int aggregation",
        "raw_orders.discount double aggregation",
    ]
    assert texts(page, ".trace .formula b") == ["gross", "revenue", "total", "orders", "average"]
    assert texts(page, ".handover .meta") == [
        "written by ingest write.saveAsTable ingest.py:12",
        "read by marts read.table marts.py:1",
    ]
    assert texts(page, ".excerpt")[0] == '5 .withColumn("gross", F.col("price") * F.col("quantity"))'
    page.get_by_text("carried through 2 steps").click()
    expect(page.locator(".carried .operation")).to_have_text(["withColumn", "coalesce"])
    page.get_by_text("1 condition earlier, in silver.orders").click()
    expect(page.locator(".stack .formula")).to_have_text(
        ["customer_id = customer_id", "country", "status != '***'"]
    )
    page.locator('.trace [data-term="intermediate"]').first.focus()
    assert texts(page, "#tooltip b") == ["Intermediate"]


def test_what_depends_on_a_column(page, shop_file):
    visit(page, shop_file, "view=details&dataset=customers.csv&column=country")
    assert texts(page, "#page .rows li") == [
        "silver.customers.country identity 1 hop",
        "gold.sales.country identity 2 hops",
        "rows of gold.sales group by 2 hops",
        "churn.risk transformation 2 hops",
    ]


def test_dropped_tables_and_readers_of_an_earlier_object_are_kept_and_marked(show):
    page = show(
        create("db.t", {"a": "db.raw.a"}),
        create("db.stage", {"a": "db.t.a"}),
        create("db.out", {"a": "db.stage.a"}),
        event("drop", "db.stage"),
        create("db.t", {"a": "db.raw.b"}),
        fragment="view=details&dataset=db.t&column=a",
    )
    assert texts(page, "#page .section > .rows li") == [
        "db.stage.a dropped earlier object identity 1 hop",
        "db.out.a identity 2 hops",
    ]


def test_gaps_look_different_and_name_their_cause(page, shop_file):
    looks = set()
    for table, column, words in [
        ("gold.sales", "version", "No source column feeds it"),
        ("gold.sales", "orders", "whole-dataset aggregate"),
        ("churn", "risk", "made by mapInPandas(churn)"),
        ("churn", "segment", "the operator Enrich has no rule"),
    ]:
        visit(page, shop_file, f"view=details&dataset={table}&column={column}")
        expect(page.locator(".note")).to_contain_text(words)
        looks.add(
            (
                *attributes(page, ".note use", "href"),
                page.locator(".note .icon").evaluate("e => getComputedStyle(e).color"),
            )
        )
    assert len({icon for icon, _ in looks}) == len({colour for _, colour in looks}) == 4


def test_from_a_step_to_its_line_and_back_to_a_column(page, shop_file):
    visit(page, shop_file, AVERAGE)
    press(page, "ingest.py:5", "#page")
    assert texts(page, ".current .chip") == ["gross"]
    assert texts(page, ".line-detail li") == [
        "gross = price * quantity ends up in silver.orders.revenue"
    ]
    assert texts(page, ".current .syntax-call") == ["withColumn", "col", "col"]
    for key, line in [("j", "6"), ("j", "7"), ("j", "12"), ("k", "7")]:
        page.keyboard.press(key)
        assert attributes(page, ".current", "data-line") == [line]
    page.get_by_role("combobox", name="3 files").select_option("jobs/marts.py")
    assert texts(page, '[data-line="8"] .made') == ["total", "orders"]
    press(page, "total", '[data-line="8"]')
    assert texts(page, "#page h2") == ["total"]


def test_copying_a_trace(page, shop_file):
    visit(page, shop_file, "view=details&dataset=silver.customers&column=email")
    press(page, "Copy Markdown")
    assert clipboard(page) == (
        "### `silver.customers.email` (modified)\n\nFrom:\n\n"
        "- `customers.csv.email`: transformation, masked\n\nSteps:\n\n"
        "1. `email = sha2(email, 256)` (withColumn at `ingest.py:16`)\n"
        "2. Written to `silver.customers` by `ingest` (write.saveAsTable at `ingest.py:16`)\n"
    )


@pytest.mark.parametrize(
    "fragment",
    [
        "dataset=raw_orders&column=price",
        "dataset=gold.sales&column=average&hops=1",
        "dataset=customers.csv",
        "dataset=gold.sales",
    ],
)
def test_the_impact_table_is_what_its_python_call_returns(page, shop_file, fragment):
    visit(page, shop_file, f"view=impact&{fragment}")
    press(page, "Copy Python call")
    store = store_of(*shop(), event("mask", "gold.sales", field=("total",), value="p"))
    rows = eval(f"{clipboard(page)[:-1]}, store=store)", {"spl": spl, "store": store})
    header, *shown = exported(page)
    assert header == list(LineageRow._fields)
    assert sorted(row[:8] for row in shown) == sorted([str(v or "") for v in row[:8]] for row in rows)
    assert json.loads(shown[0][8]).keys() == rows[0].process.keys()


def test_sorting_and_widening_the_impact_table(page, shop_file):
    visit(page, shop_file, "view=impact&dataset=customers.csv&column=country")
    press(page, "target_object_name")
    assert texts(page, "td:nth-child(6)") == ["churn", "gold.sales", "silver.customers"]
    press(page, "target_object_name")
    assert texts(page, "td:nth-child(6)") == ["silver.customers", "gold.sales", "churn"]
    press(page, "Filters and joins", "#page")
    assert "its rows group by" in texts(page, "td:nth-child(7)")
    press(page, "1", "#page")
    assert texts(page, "td:nth-child(6)") == ["silver.customers"]
    press(page, "Upstream", "#page")
    assert texts(page, "#page .empty") == ["This report has nothing upstream of it."]


def test_tags_masks_and_unused_fields(shop_page):
    assert attributes(shop_page, '[data-column="total"] .glyph', "title") == ["Masked: finance_only"]
    press(shop_page, "Tags")
    raw, masked = shop_page.locator("#page .section").all()
    assert sorted(texts(raw, ".column-link")) == [
        "customers.csv.email",
        "raw_orders.address.city",
        "silver.orders.city",
    ]
    assert sorted(texts(masked, ".column-link")) == [
        "churn.risk",
        "churn.segment",
        "silver.customers.email",
    ]
    press(shop_page, "Unused 4")
    assert texts(shop_page, "#page .column-link") == [
        "raw_orders.coupon",
        "raw_orders.address.zip",
        "silver.orders.order_id",
        "silver.orders.city",
    ]


def test_an_unwritten_frame_gets_tags_and_its_columns_are_not_unused(page, tmp_path):
    store = store_of(*shop(), event("tag", "/data/raw/orders", field=("address",), value="pii"))
    frame = collect({"town": "silver.orders.city", "hash": "silver.orders.city!"})
    visit(page, frame_report(frame, False, store, "", True, None).save_html(tmp_path / "r"))
    assert attributes(page, ".card.frame .glyph", "title") == ["Raw: pii", "Masked: pii"]
    page.get_by_role("button", name="Unused").click()
    assert "silver.orders.city" not in texts(page, "#page .column-link")


def test_a_frame_shows_tags_from_column_metadata_and_its_keys(page, tmp_path):
    source = dataset("db.t", [Column("a", "string", tags=("PII",)), "k"])
    frame = collect({"b": "db.t.a"}, reads=[source], keys=(Input(0, "k"),))
    visit(page, frame_report(frame, False, store_of(), "", True, None).save_html(tmp_path / "r"))
    assert attributes(page, ".card .glyph", "title") == ["Raw: pii", "Raw: pii"]
    press(page, "Reach no output")
    assert texts(page, "#sources .chip") == ["k key or filter"]


def test_changes_are_listed_and_marked(page, tmp_path):
    store = store_of(
        write("db.t", {"a": "db.raw.x", "old": "db.raw.y"}, run_id="1", formulas={"a": "x + 1"}),
        write("db.out", {"b": "db.t.a"}, run_id="1"),
        write("db.t", {"a": "db.raw.x"}, run_id="2", formulas={"a": "x + 2"}),
        write("db.out", {"b": "db.t.a"}, run_id="2"),
    )
    visit(page, save_store_report(store, tmp_path / "r", "2", diff=spl.diff("1", "2", store=store))[0])
    assert attributes(page, ".row:has(.glyph.change)", "data-column") == ["a"]
    press(page, "Changes 2")
    changed, removed = texts(page, ".changes > li")
    formulas = "\N{MINUS SIGN}a = x + 1 +a = x + 2"
    assert changed == f"db.t.a formulas changed job.py:11 {formulas} Downstream db.out.b"
    assert removed.startswith("db.t.old column removed")
    press(page, "db.out.b")
    assert texts(page, "#page h2") == ["b"]


def test_each_write_of_a_table_has_its_own_trace(show):
    events = (
        write("db.t", {"a": "db.one.a"}, job="first"),
        append("db.t", {"a": "db.two.a"}, job="second"),
    )
    page = show(*events, fragment="view=details&dataset=db.t&column=a")
    assert texts(page, ".from .column-link") == ["db.two.a"]
    page.get_by_role("combobox", name="2 writes").select_option(index=0)
    assert texts(page, ".from .column-link") == ["db.one.a"]


def test_files_are_shown_as_the_table_that_a_reader_knows_them_as(show):
    table = dataset("db.t", ["a"], location="/lake/t")
    page = show(write("/lake/t", {"a": "db.raw.a"}), write("db.out", {"a": "db.t.a"}, reads=[table]))
    assert attributes(page, ".card", "data-dataset") == ["db.raw", "db.t", "db.out"]


def random_history(rng):
    """Writes over a few tables with struct fields, between renames and columns that are added anew."""
    names = {f"db.t{n}": ["a", "b", "c"] for n in range(5)}

    def link():
        table = rng.choice(list(names))
        path, into = rng.choice(["", "", "/x", "/y"]), rng.choice(["", "", ">x", ">y"])
        kind = rng.choice(
            ["IDENTITY", "IDENTITY", "IDENTITY~mixed", "TRANSFORMATION~mixed", "CONDITIONAL~shell"]
        )
        return f"{table}.{rng.choice(names[table])}{path}{into}:{kind}{rng.choice(['', '', '!'])}"

    for _ in range(10):
        table = rng.choice(list(names))
        columns = {
            name: " ".join(link() for _ in range(rng.choice([1, 1, 2, 3]))) for name in names[table]
        }
        yield rng.choice([write, append, create])(table, columns)
    yield event("drop_column", "db.t0", field=("a",))
    yield event("add_column", "db.t0", field=("a",))
    yield rename("db.t1", "db.renamed")
    names["db.renamed"] = names.pop("db.t1")
    yield event("rename_column", "db.t2", field=("a",), value="z")
    names["db.t2"] = ["z", "b", "c"]
    yield write(
        "db.out", {name: link() for name in "abcz"} | {"r": "db.t2.z", "n": "db.t0.a"}, run_id="last"
    )


@pytest.mark.parametrize("seed", [0, 1, 2, 7, 18])
def test_the_viewer_and_the_json_agree(page, tmp_path, seed):
    report = store_report(store_of(*random_history(random.Random(seed))), "last")
    (target,) = report.document()["targets"]
    file = report.save_html(tmp_path / "r")
    for column, trace in target["traces"].items():
        visit(page, file, f"view=details&dataset=db.out&column={column}")
        expect(page.locator("#page h2")).to_have_text(column)
        while page.locator(".from .more").is_visible():
            page.locator(".from .more").click()
        expected = {
            " ".join([name, *["masked"] * s["masking"], s["subtype"].lower()])
            for s in trace["sources"]
            for name in [".".join([s["src_name"].removeprefix("spark_catalog."), s["col"], *s["path"]])]
        }
        assert {text.replace(" string", "") for text in texts(page, ".from li")} == expected
        assert attributes(page, ".page-head .term", "data-term")[0] == target["col_roles"][column]
