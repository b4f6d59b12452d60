"""The graph: the selection decides the picture, and it stays readable when the report is large."""

import pytest
from playwright.sync_api import expect

from tests.events import event, write
from tests.viewer.browser import (
    SMALLEST_TEXT,
    attributes,
    boxes,
    cards,
    click_edge,
    find,
    press,
    row,
    texts,
    visit,
    wires,
)

REVENUE_PATH = {
    *(f"raw_orders.{name} → silver.orders.revenue" for name in ("price", "quantity", "discount")),
    *(f"silver.orders.revenue → gold.sales.{name}" for name in ("total", "average")),
}
FED = {f"marts.m{number}" for number in range(5, 60, 9)}
FILTERED = {"marts.m19", "marts.m39", "marts.m58"}


def test_pointing_previews_a_path_a_click_draws_it_alone_and_escape_clears(shop_page):
    assert len(cards(shop_page)) == 6
    row(shop_page, "silver.orders", "revenue").hover()
    expect(shop_page.locator("#preview .wire")).to_have_count(5)
    row(shop_page, "silver.orders", "revenue").click()
    assert wires(shop_page) == REVENUE_PATH
    assert cards(shop_page) == {"raw_orders", "silver.orders", "gold.sales"}
    assert attributes(shop_page, ".row.up", "data-column") == ["price", "quantity", "discount"]
    assert attributes(shop_page, ".row.down", "data-column") == ["total", "average"]
    assert texts(shop_page, "#peek .formula") == ["revenue = gross - discount"]
    left = [box["x"] for box in boxes(shop_page)]
    assert left == sorted(set(left))
    shop_page.keyboard.press("Escape")
    assert len(cards(shop_page)) == 6


def test_a_large_report_opens_on_groups_with_the_most_read_first(page, large_file):
    visit(page, large_file)
    layers = ["raw", "landing", "clean", "core", "facts", "marts", "metrics", "exports"]
    assert texts(page, ".tile h2 .name") == layers
    readers = list(map(int, texts(page.locator(".tile").first, ".use")))
    assert readers == sorted(readers, reverse=True)
    assert readers[0] > readers[-1]
    press(page, "By job")
    assert texts(page, ".tile h2")[0] == "Sources 30"
    page.locator(".entry").first.click()
    assert attributes(page, ".card.chosen", "data-dataset")[0].startswith("raw.")


def test_files_are_grouped_by_folder_and_called_files_in_every_view(shop_page):
    assert texts(shop_page, '[data-dataset="raw_orders"] .below') == ["source files"]
    press(shop_page, "By schema or folder")
    assert texts(shop_page, ".tile h2 .name") == ["/data/raw", "silver", "gold", "/data/export"]
    find(shop_page, "raw_orders")
    for key in "eic":
        shop_page.keyboard.press(key)
        assert "stage" not in shop_page.inner_text("body").lower()


def test_a_search_shows_all_that_a_column_feeds_or_filters_and_nothing_else(page, hub_file):
    visit(page, hub_file)
    find(page, "sales.profit")
    assert cards(page) == {"sales", *FED, *FILTERED}
    assert wires(page, ".dashed") == {f"sales.profit → {name}" for name in FILTERED}
    assert texts(page, "#status .key") == ["feeds 7 columns in 7 datasets", "used for the rows of 3"]
    for card in page.locator(".card").all():
        expect(card).to_be_in_viewport(ratio=0.99)
    find(page, "sales.c3")
    assert cards(page) == {"sales", "marts.m3", "marts.m23", "marts.m43"}


def test_a_click_on_an_edge_leaves_the_picture_as_it_is(page, hub_file):
    visit(page, hub_file, "dataset=sales&column=profit")
    before = boxes(page, ".row"), texts(page, ".row")
    click_edge(page, "sales.profit → marts.m32.margin")
    assert (boxes(page, ".row"), texts(page, ".row")) == before
    assert wires(page, ".chosen") == {"sales.profit → marts.m32.margin"}
    for text in ("margin = f(profit, price)", "mart_32", "2023", "job.py:12"):
        expect(page.locator("#peek")).to_contain_text(text)


def test_of_two_close_edges_a_click_takes_the_nearer(show):
    page = show(write("db.t", dict.fromkeys("xyz", "db.raw.a")), fragment="dataset=db.raw&column=a")
    for name, off in ("x", 1), ("y", -1), ("y", 1), ("z", -1), ("x", -8):
        click_edge(page, f"db.raw.a → db.t.{name}", 0.3, off)
        assert wires(page, ".chosen") == {f"db.raw.a → db.t.{name}"}


def test_the_keyboard_travels_along_edges(shop_page):
    shop_page.locator('[data-dataset="silver.orders"] .card-head').focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter", "ArrowRight", "ArrowDown", "Enter"):
        shop_page.keyboard.press(key)
    assert wires(shop_page) == REVENUE_PATH
    assert wires(shop_page, ".chosen:focus") == {"silver.orders.revenue → gold.sales.average"}
    shop_page.keyboard.press("ArrowRight")
    expect(row(shop_page, "gold.sales", "average")).to_be_focused()


def test_a_fold_is_lit_and_is_a_list_to_scroll_and_search(page, hub_file):
    visit(page, hub_file, "dataset=sales&column=day")
    folded = 61 - len(cards(page))
    assert texts(page, ".fold.down b") == [f"{folded} more"]
    assert page.locator(".fold .scrolls").evaluate("e => e.scrollHeight > e.clientHeight")
    page.locator(".fold input").fill("M5")
    assert texts(page, ".fold b") == [f"11 of {folded} more"]
    page.locator(".fold input").fill("m57")
    page.keyboard.press("Enter")
    assert "sales.day → marts.m57" in wires(page)
    while page.locator(".fold").count():
        page.locator(".fold-head button").click()
    assert len(cards(page)) == 61


@pytest.mark.parametrize("size", [(1280, 720), (1920, 1080)])
def test_a_long_path_scrolls_and_folds_and_no_text_is_small(page, large_file, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    visit(page, large_file)
    sizes = [page.evaluate(SMALLEST_TEXT)]
    page.locator(".entry").first.click()
    page.locator(".card.chosen .row").first.click()
    datasets = int(texts(page, ".key.down")[0].split()[-2])
    folded = sum(int(text.split()[0]) for text in texts(page, ".fold b"))
    assert folded > 0
    assert len(cards(page)) + folded > datasets  # Each is drawn or in a fold.
    assert page.locator("#viewport").evaluate("e => e.scrollWidth > e.clientWidth")
    expect(page.locator(".row.start")).to_be_in_viewport()
    for key in ["Shift", *"--eic"]:
        page.keyboard.press(key)
        sizes.append(page.evaluate(SMALLEST_TEXT))
    assert min(sizes) >= 11


def test_a_struct_field_has_its_own_path(show):
    packed = write("db.t", {"s": "db.raw.a>x:IDENTITY db.raw.b>y:IDENTITY"})
    page = show(packed, write("db.out", {"x": "db.t.s/x", "y": "db.t.s/y"}))
    for name in ("db.raw.a", "db.out.x"):
        find(page, name)
        assert wires(page) == {"db.raw.a → db.t.s.x", "db.t.s.x → db.out.x"}


def test_two_jobs_that_share_a_staging_table_stay_apart(show):
    pairs = ("raw", "tmp"), ("tmp", "out"), ("other", "tmp"), ("tmp", "out2")
    page = show(*(write(f"db.{target}", {"x": f"db.{source}.x"}) for source, target in pairs))
    for name in ("db.raw", "db.raw.x", "db.out.x"):
        find(page, name)
        assert cards(page) == {"db.raw", "db.tmp", "db.out"}


def test_the_filters_upstream_are_a_dashed_layer(shop_page):
    row(shop_page, "silver.orders", "revenue").click()
    assert wires(shop_page, ".dashed") == set()
    press(shop_page, "Filters and joins")
    assert wires(shop_page, ".dashed") == {"raw_orders.status → silver.orders"}
    shop_page.keyboard.press("Escape")
    assert len(wires(shop_page, ".dashed")) == 4


def test_an_edge_between_datasets_lists_its_formulas(shop_page):
    click_edge(shop_page, "raw_orders → silver.orders")
    press(shop_page, "Explain")
    assert texts(shop_page, "#page .formula") == [
        "revenue = gross - discount",
        "city = address.city",
        "status != '***'",
    ]


def test_the_selected_column_of_a_wide_table_shows_and_the_rest_unfold(show):
    page = show(write("db.wide", {f"c{n}": f"db.raw.c{n}" for n in range(60)}))
    find(page, "db.wide.c55")
    assert attributes(page, ".row.lit", "data-column") == ["c55", "c55"]
    press(page, "48 more columns")
    assert len(texts(page, '[data-dataset="db.wide"] [data-column]')) == 60


def test_dragging_and_zooming(page, hub_file):
    visit(page, hub_file, "dataset=sales&column=profit")
    width = boxes(page)[0]["width"]
    press(page, "Zoom in")
    start, address = boxes(page, '[data-dataset="sales"]')[0], page.url
    assert start["width"] == pytest.approx(width * 1.25, abs=1)
    page.mouse.move(start["x"] + 20, start["y"] + 200)
    page.mouse.down()
    page.mouse.move(start["x"] + 20, start["y"] + 170, steps=3)
    page.mouse.up()
    assert boxes(page, '[data-dataset="sales"]')[0]["y"] == pytest.approx(start["y"] - 30, abs=1)
    assert page.url == address
    page.keyboard.type("--")
    assert (texts(page, "#zoom-level"), texts(page, ".row")) == (["Names"], [])


def test_on_a_wide_screen_the_graph_follows_every_way_to_select(page, hub_file):
    page.set_viewport_size({"width": 1920, "height": 1080})
    visit(page, hub_file)
    page.locator('[data-target="marts.m0"]').click()
    assert (cards(page), texts(page, "#page h2")) == ({"sales", "marts.m0"}, ["marts.m0"])
    press(page, "sales.c0", "#page")
    assert cards(page) == {"sales", "marts.m0", "marts.m20", "marts.m40"}
    find(page, "sales.profit")
    assert (cards(page), texts(page, "#page h2")) == ({"sales", *FED, *FILTERED}, ["profit"])


def test_a_long_title_keeps_its_end(show):
    name = "warehouse_of_the_finance_team.monthly_revenue_by_region_and_channel_v"
    page = show(*(write(f"{name}{n}", {"a": "db.raw.a"}) for n in (1, 2)))
    ends_inside = """all => all.map((e) => {
        const [text, box] = [e.firstChild, e].map((each) => each.getBoundingClientRect());
        return text.left < box.left && text.right <= box.right + 1;
    })"""
    names = page.locator(".card:not(.root) .card-title > .name, .target-head .name")
    assert names.evaluate_all(ends_inside) == [True] * 4


def test_cycles_and_dropped_tables_are_drawn(show):
    page = show(
        write("db.b", {"s": "db.a.s"}),
        write("db.gone", {"s": "db.b.s"}),
        write("db.a", {"s": "db.gone.s"}),
        event("drop", "db.gone"),
        fragment="dataset=db.a&column=s",
    )
    assert wires(page) == {"db.a.s → db.b.s", "db.b.s → db.gone.s", "db.gone.s → db.a.s"}
    assert texts(page, '[data-dataset="db.gone"] .badge') == ["dropped"]


def test_an_empty_store_says_so(show):
    page = show()
    assert texts(page, "#status") == ["No lineage has been recorded yet."]
    for key in "eicjg+f":
        page.keyboard.press(key)
