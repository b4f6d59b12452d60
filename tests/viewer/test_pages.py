"""The pages of datasets and columns, the code, tags and unused fields."""

import random

import pytest
from playwright.sync_api import expect

from spark_lineage.model import OF_A_RUN, Column, Input
from spark_lineage.output.report import frame_report
from spark_lineage.query.answer import MASK_NOTE
from tests.documents import store_report
from tests.events import append, collect, create, dataset, event, rename, store_of, write
from tests.viewer.browser import attributes, cards, copied, find, press, texts, visit
from tests.viewer.shop import shop

AVERAGE = "view=details&dataset=gold.sales&column=average"
MARKDOWN = f"""\
### `gold.sales.total` (created)

From:

- `raw_orders.price`: aggregation
- `raw_orders.quantity`: aggregation
- `raw_orders.discount`: aggregation

Steps:

1. `gross = price * quantity` (`withColumn` at `jobs/ingest.py:5`)
2. `revenue = gross - discount` (`withColumn` at `jobs/ingest.py:6`)
3. Written to `silver.orders.revenue` by `ingest` (`write.saveAsTable` at `jobs/ingest.py:12`)
4. `total = sum(revenue)` (`groupBy.agg` at `jobs/marts.py:8`)
5. Written to `gold.sales.total` by `marts` (`write.saveAsTable` at `jobs/marts.py:17`)

What shaped the rows of `silver.orders`:

- `status != '***'` (`filter` at `jobs/ingest.py:4`)
  - reads `raw_orders.status`

What shaped the rows of `gold.sales`:

- `customer_id = customer_id` (`join` at `jobs/marts.py:6`)
  - reads `silver.orders.customer_id`, `silver.customers.customer_id`
- `country` (`groupBy.agg` at `jobs/marts.py:8`)
  - reads `silver.customers.country`

`***`{MASK_NOTE[3:]}
"""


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
    assert sorted(texts(page, "#page li:has(.hops)")) == [
        "churn.risk opaque 2 hops",
        "churn.segment unknown 2 hops",
        "gold.sales.country identity 2 hops",
        "rows of gold.sales group by 2 hops",
        "silver.customers.country identity 1 hop",
    ]


def test_where_a_column_is_read_lists_only_those_that_use_it(page, hub_file):
    visit(page, hub_file, "view=details&dataset=sales&column=c3")
    assert texts(page, ".section:has-text('Where it is read') li") == [
        f"mart_{n} marts.m{n} job.py:11 identity" for n in (23, 3, 43)
    ]


def test_a_struct_field_has_its_own_page_path_and_impact(shop_page):
    press(shop_page, "Unused 4")
    press(shop_page, "raw_orders.address.zip")
    assert texts(shop_page, "#page h2") == ["address.zip"]
    assert texts(shop_page, ".page-head .badge") == ["source column", "unused"]
    assert "No recorded job uses it." in texts(shop_page, "#page .empty")
    shop_page.keyboard.press("g")
    assert cards(shop_page) == {"raw_orders"}
    shop_page.keyboard.press("i")
    assert texts(shop_page, "#page .empty") == ["No recorded job depends on it."]
    find(shop_page, "address.city")
    assert texts(shop_page, "td:nth-child(2)") == ["silver.orders.city"]


def test_dropped_tables_and_readers_of_an_earlier_object_are_kept_and_marked(show):
    page = show(
        create("db.t", {"a": "db.raw.a"}),
        create("db.stage", {"a": "db.t.a"}),
        create("db.out", {"a": "db.stage.a"}),
        event("drop", "db.stage"),
        create("db.t", {"a": "db.raw.b"}),
        fragment="view=details&dataset=db.t&column=a",
    )
    assert texts(page, "#page li:has(.hops)") == [
        "db.stage.a dropped identity 1 hop",
        "db.out.a earlier object identity 2 hops",
    ]


def test_gaps_look_different_and_name_their_cause(page, shop_file):
    looks = set()
    for table, column, words in [
        ("gold.sales", "version", "No source column feeds it"),
        ("gold.sales", "orders", "It counts rows"),
        ("churn", "risk", "made by mapInPandas(churn)"),
        ("churn", "segment", "the operator Enrich has no rule"),
    ]:
        visit(page, shop_file, f"view=details&dataset={table}&column={column}")
        expect(page.locator(".note")).to_contain_text(words)
        looks.add(
            (
                *attributes(page, ".note .icon path", "d"),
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


def test_the_code_view_follows_the_selection(shop_page):
    find(shop_page, "silver.orders.revenue")
    shop_page.keyboard.press("c")
    assert texts(shop_page, "#page h2") == ["jobs/ingest.py"]
    assert attributes(shop_page, ".own", "data-line") == ["5", "6", "12"]
    find(shop_page, "gold.sales.version")
    assert texts(shop_page, "#page h2") == ["jobs/marts.py"]
    assert attributes(shop_page, ".own", "data-line") == ["13", "17"]


def test_markdown_stands_alone(page, shop_file):
    visit(page, shop_file, "view=details&dataset=gold.sales&column=total")
    assert copied(page, "Markdown") == MARKDOWN


def test_a_masked_literal_is_explained_wherever_one_shows(page, shop_file):
    visit(page, shop_file, "view=details&dataset=gold.sales&column=version")
    note = page.locator("#mask-note")
    expect(note).to_be_hidden()
    page.get_by_text("1 condition earlier").click()
    expect(note).to_have_text(MASK_NOTE)
    expect(note).to_be_in_viewport()
    page.keyboard.press("g")
    expect(note).to_be_hidden()
    visit(page, shop_file, "from=raw_orders%09status&to=silver.orders")
    expect(note).to_be_in_viewport()


def test_gaps_are_counted_once_each_and_conditions_count(show):
    lost = {"a": ("opaque", "db.raw.a"), "b": "db.raw.b"}
    page = show(
        write("db.t", lost, job="one"),
        append("db.t", lost, job="two"),
        write("db.out", {"a": "db.t.a"}, rows=("unknown", "")),
    )
    press(page, "2 gaps")
    assert texts(page, ".gaps .names") == ["db.t.a Opaque", "rows of db.out Unknown"]


def test_tags_say_where_they_come_from_and_what_is_approved(show):
    page = show(
        event("tag", "db.raw", field=("mail",), value="pii"),
        write("db.t", {"domain": "db.raw.mail"}, job="domains"),
        event("approve", "db.t", field=("domain",), value="pii", reason="only the part after the @"),
        fragment="view=tags",
    )
    assert texts(page, "#page li") == [
        "db.raw.mail string raw tagged here",
        "db.t.domain string approved from db.raw.mail domains job.py:11 only the part after the @",
    ]
    press(page, "db.t.domain")
    assert texts(page, ".page-head p") == ["pii is approved here: only the part after the @"]


def test_the_last_run_and_its_outcome(show):
    def mark(action, run, **more):
        return event(action, OF_A_RUN, run_id=run, job="load", **more)

    page = show(
        mark("start", "monday"),
        write("db.t", {"a": "db.raw.a"}, run_id="monday", job="load"),
        mark("end", "monday", value="succeeded"),
        mark("start", "tuesday"),
        mark("end", "tuesday", value="failed", reason="ValueError"),
    )
    assert texts(page, '[data-dataset="db.t"] .badge') == ["run failed"]
    page.locator('[data-target="db.t"]').click()
    assert texts(page, ".section:has-text('Last run') li")[0].startswith(
        "load run tuesday failed: ValueError"
    )


def test_another_tools_write_says_so_and_its_unlisted_columns_are_followed(show):
    model = write("db.model", {"*": ("opaque", "")}, reads=[dataset("db.raw", ["a"])], tool="dbt")
    page = show(
        model, write("db.out", {"x": "db.model.x"}), fragment="view=impact&dataset=db.raw&column=a"
    )
    assert texts(page, "td:nth-child(2)") == ["db.model.*", "db.out.x"]
    assert texts(page, "td:nth-child(5)")[0].startswith("job from dbt")
    press(page, "db.out.x")
    assert texts(page, ".handover .names, .handover .tool") == ["db.model.x", "from dbt"]
    assert "Opaque" in texts(page, ".page-head .badge")


def test_a_dated_dataset_is_one_card_and_lists_its_parts(show):
    days = [f"2027-03-{day:02}" for day in range(1, 9)]
    page = show(
        *(write(f"/lake/clicks/{day}", {"a": "db.raw.a"}) for day in days),
        write("db.out", {"a": f"/lake/clicks/{days[-1]}.a"}),
    )
    assert cards(page) == {"db.raw", "clicks", "db.out"}
    assert texts(page, '[data-dataset="clicks"] .badge') == ["8 parts"]
    page.locator('[data-target="clicks"]').click()
    names = [f"/lake/clicks/{day}" for day in reversed(days)]
    assert texts(page, ".parts li") == [*names[:5], "2 other parts between", names[-1]]


def test_a_renamed_column_has_the_name_of_today(show):
    page = show(
        write("db.t", {"old": "db.raw.a"}), event("rename_column", "db.t", field=("old",), value="new")
    )
    assert attributes(page, ".row", "data-column") == ["a", "new"]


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


def test_each_write_of_a_table_has_its_own_trace(show):
    events = (
        write("db.t", {"a": "db.one.a"}, job="first"),
        append("db.t", {"a": "db.two.a"}, job="second"),
    )
    page = show(*events, fragment="view=details&dataset=db.t&column=a")
    assert texts(page, ".from .column-link") == ["db.two.a"]
    page.get_by_role("combobox", name="2 writes").select_option(index=0)
    assert texts(page, ".from .column-link") == ["db.one.a"]
    lines = copied(page, "Markdown").splitlines()
    assert [line for line in lines if line.startswith(("Write ", "- "))] == [
        *("Write 1 of the 2 that make it.", "- `db.one.a`: identity"),
        *("Write 2 of the 2 that make it.", "- `db.two.a`: identity"),
    ]


def test_a_column_of_a_dropped_table_says_so_and_offers_no_call_that_would_raise(show):
    events = create("db.t", {"a": "db.raw.a"}), create("db.out", {"a": "db.t.a"}), event("drop", "db.t")
    page = show(*events, fragment="view=details&dataset=db.t&column=a")
    expect(page.locator("#page").get_by_text("dropped", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Copy Python call")).to_have_count(0)


def test_a_search_finds_a_job_and_turns_impact_downstream_again(show):
    events = write("db.t", {"a": "db.raw.a"}, job="loader"), write("db.out", {"a": "db.t.a"})
    page = show(*events, fragment="view=impact&dataset=db.out&column=a")
    press(page, "Upstream")
    find(page, "loader")
    assert "dataset=db.t" in page.url and "way=" not in page.url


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


@pytest.mark.parametrize("seed", [0, 7, 18])
def test_the_viewer_and_the_json_agree(page, tmp_path, seed):
    def today(source):
        return "z" if source["src_name"].endswith("t2") and source["col"] == "a" else source["col"]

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
            for name in [".".join([s["src_name"].removeprefix("spark_catalog."), today(s), *s["path"]])]
        }
        assert {text.replace(" string", "") for text in texts(page, ".from li")} == expected
        assert attributes(page, ".page-head .term", "data-term")[0] == target["col_roles"][column]
