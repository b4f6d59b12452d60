"""The graph: paths, the camera, and staying small when the report is large."""

import pytest
from playwright.sync_api import expect

from tests.events import write
from tests.viewer.browser import attributes, press, row, texts, visit

REVENUE_PATH = {
    *(f"raw_orders.{name} → silver.orders.revenue" for name in ("price", "quantity", "discount")),
    *(f"silver.orders.revenue → gold.sales.{name}" for name in ("total", "average")),
}


def wires(page, kind=""):
    return set(attributes(page, f"#wires .wire{kind}", "data-edge"))


def cards(page):
    return set(attributes(page, ".card[data-dataset]", "data-dataset"))


def boxes(page, selector=".card"):
    return page.locator(selector).evaluate_all(
        "all => all.map((e) => e.getBoundingClientRect().toJSON())"
    )


def click_edge(page, name):
    middle = """path => {
        const point = path.getPointAtLength(path.getTotalLength() / 2);
        const { x, y } = point.matrixTransform(path.getScreenCTM());
        return [x, y];
    }"""
    page.mouse.click(*page.locator(f'[data-edge="{name}"] .line').evaluate(middle))


def test_hover_previews_click_pins_and_escape_clears(shop_page):
    before = boxes(shop_page)
    revenue = row(shop_page, "silver.orders", "revenue")
    revenue.hover()
    expect(shop_page.locator(".wire")).to_have_count(5)
    shop_page.mouse.move(0, 0)
    expect(shop_page.locator(".wire")).to_have_count(0)
    revenue.click()
    shop_page.mouse.move(0, 0)
    assert wires(shop_page) == REVENUE_PATH
    assert attributes(shop_page, ".row.up", "data-column") == ["price", "quantity", "discount"]
    assert attributes(shop_page, ".row.down", "data-column") == ["total", "average"]
    assert texts(shop_page, "#peek .formula") == ["revenue = gross - discount"]
    assert boxes(shop_page) == before
    shop_page.keyboard.press("Escape")
    assert wires(shop_page) == set()


def test_cards_run_from_left_to_right(shop_page):
    left = [
        boxes(shop_page, f'[data-dataset="{name}"]')[0]["x"]
        for name in ("raw_orders", "silver.orders", "gold.sales")
    ]
    assert left == sorted(set(left))


def test_a_hidden_column_on_the_path_takes_a_row_and_nothing_moves(show):
    wide = write("db.wide", {f"c{n}": f"db.raw.c{n}" for n in range(30)})
    page = show(wide, write("db.out", {"x": "db.wide.c25"}))
    before = boxes(page)
    row(page, "db.out", "x").click()
    assert attributes(page, ".row.up", "data-column") == ["c25", "c25"]
    assert boxes(page) == before
    corner = boxes(page, '[data-dataset="db.wide"] .card-head')
    press(page, "18 more columns", '[data-dataset="db.wide"]')
    assert len(texts(page, '[data-dataset="db.wide"] [data-column]')) == 30
    assert boxes(page, '[data-dataset="db.wide"] .card-head') == [pytest.approx(corner[0], abs=0.5)]


def test_a_struct_field_lights_only_its_own_way(show):
    packed = write("db.t", {"s": "db.raw.a>x:IDENTITY db.raw.b>y:IDENTITY"})
    page = show(packed, write("db.out", {"x": "db.t.s/x", "y": "db.t.s/y"}))
    for dataset, column in [("db.raw", "a"), ("db.out", "x")]:
        row(page, dataset, column).click()
        assert wires(page) == {"db.raw.a → db.t.s", "db.t.s → db.out.x"}


def test_filters_and_joins_are_a_dashed_layer(shop_page):
    row(shop_page, "silver.orders", "revenue").click()
    assert wires(shop_page, ".dashed") == set()
    press(shop_page, "Filters and joins")
    assert wires(shop_page, ".dashed") == {"raw_orders.status → silver.orders"}
    shop_page.keyboard.press("Escape")
    assert len(wires(shop_page, ".dashed")) == 4


def test_only_this_path_direction_depth_and_centre(shop_page):
    row(shop_page, "silver.orders", "revenue").click()
    press(shop_page, "Only this path")
    assert cards(shop_page) == {"raw_orders", "silver.orders", "gold.sales"}
    assert len(texts(shop_page, ".row")) == 6
    press(shop_page, "Only this path")
    press(shop_page, "Upstream")
    assert cards(shop_page) == {"raw_orders", "silver.orders"}
    assert texts(shop_page, "#status") == ["2 of 6 datasets shown · this path reaches 1 more"]
    press(shop_page, "Show all")
    shop_page.locator('[data-dataset="gold.sales"] .card-head').click()
    press(shop_page, "Centre")
    assert "churn" not in cards(shop_page)
    press(shop_page, "1")
    assert cards(shop_page) == {"silver.orders", "silver.customers", "gold.sales"}


def test_an_expanded_card_stays_put(page, shop_file):
    visit(page, shop_file, "focus=gold.sales&depth=1")
    card = '[data-dataset="silver.orders"]'
    before = boxes(page, card)[0]
    press(page, "Show 1 more upstream of silver.orders")
    assert "raw_orders" in cards(page)
    assert boxes(page, card)[0] == pytest.approx(before, abs=0.5)
    press(page, "Hide upstream of silver.orders")
    assert "raw_orders" not in cards(page)


def test_an_edge_tells_its_expression_job_time_and_call_site(shop_page):
    row(shop_page, "gold.sales", "total").click()
    click_edge(shop_page, "silver.orders.revenue → gold.sales.total")
    for text in ("total = sum(revenue)", "marts", "2023", "marts.py:8"):
        expect(shop_page.locator("#peek")).to_contain_text(text)
    shop_page.keyboard.press("Escape")
    click_edge(shop_page, "raw_orders → silver.orders")
    press(shop_page, "Open")
    assert texts(shop_page, "#page .formula") == [
        "revenue = gross - discount",
        "city = address.city",
        "status != '***'",
    ]


def test_pan_zoom_and_fit(shop_page):
    start = boxes(shop_page)[0]
    shop_page.mouse.move(start["x"] + 20, start["y"] + 20)
    shop_page.mouse.down()
    shop_page.mouse.move(start["x"] + 120, start["y"] + 70, steps=3)
    shop_page.mouse.up()
    assert boxes(shop_page)[0]["x"] == pytest.approx(start["x"] + 100, abs=1)
    assert texts(shop_page, ".chosen") == []
    level = shop_page.locator("#zoom-level")
    fitted = level.inner_text()
    shop_page.mouse.wheel(0, 200)
    expect(level).not_to_have_text(fitted)
    press(shop_page, "Fit to the screen")
    assert boxes(shop_page)[0] == start
    press(shop_page, "Zoom in")
    assert boxes(shop_page)[0]["width"] == pytest.approx(start["width"] * 1.25, abs=1)
    shop_page.keyboard.press("f")
    assert boxes(shop_page)[0] == start


def test_a_fitted_graph_stays_fitted_in_a_smaller_window(shop_page):
    shop_page.set_viewport_size({"width": 900, "height": 600})
    for card in shop_page.locator(".card").all():
        expect(card).to_be_in_viewport(ratio=0.99)


def test_arrow_keys_follow_a_path(shop_page):
    shop_page.locator('[data-dataset="silver.orders"] .card-head').focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter", "ArrowRight"):
        shop_page.keyboard.press(key)
    assert wires(shop_page) == REVENUE_PATH
    assert attributes(shop_page, ".row:focus", "data-column") in (["total"], ["average"])


def test_a_wide_screen_explains_beside_the_graph(shop_page):
    shop_page.set_viewport_size({"width": 1920, "height": 1080})
    expect(shop_page.locator("#page h2")).to_have_text("Nightly sales")
    before = boxes(shop_page)
    row(shop_page, "gold.sales", "total").click()
    assert texts(shop_page, "#page h2") == ["total"]
    assert boxes(shop_page) == before


def test_a_fan_out_folds_into_a_searchable_card(show):
    readers = [write(f"db.reader_{n}", {"a": "db.hub.a"}) for n in range(50)]
    page = show(*readers)
    assert len(cards(page)) == 9
    assert texts(page, ".fold > b") == ["42 more downstream"]
    page.locator(".fold input").fill("_49")
    press(page, "db.reader_49", ".fold")
    assert "db.reader_49" in cards(page)
    assert texts(page, "#status") == ["10 of 51 datasets shown"]


def test_a_large_report_draws_little_and_finds_the_rest(page, large_file):
    visit(page, large_file)
    assert 1 < len(cards(page)) <= 17
    press(page, "All")
    assert 17 < len(cards(page)) <= 60
    page.keyboard.type("/_319_13\n")
    assert attributes(page, ".row.chosen", "data-column")[0].endswith("_319_13")
    assert len(texts(page, ".target")) == 40
    press(page, "Show more (240 left)", "#targets")
    assert len(texts(page, ".target")) == 80


def test_cycles_are_drawn(show):
    page = show(
        write("db.b", {"s": "db.a.s/x"}),
        write("db.a", {"s": "db.b.s>y"}),
        write("db.a", {"s": "db.a.s>z"}),
    )
    row(page, "db.a", "s").click()
    assert wires(page) == {"db.a.s → db.b.s", "db.b.s → db.a.s"}


def test_an_empty_store_says_so(show):
    page = show()
    assert texts(page, "#status") == ["No lineage has been recorded yet."]
    for key in "eicjg":
        page.keyboard.press(key)
