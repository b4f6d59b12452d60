"""The left pane, search, and links."""

from playwright.sync_api import expect

from tests.viewer.browser import attributes, cards, find, press, row, texts, visit, wires


def highlighted(page):
    return attributes(page, ".target.match .target-head", "data-target")


def test_a_source_folds_without_selecting(shop_page):
    source = shop_page.locator(".source").first
    assert texts(source, ".caller") == ["ingest.main:1"]
    assert len(texts(source, ".chip")) == 8
    source.locator(".source-head").click()
    assert texts(source, ".chip") == []
    source.locator(".source-head").click()
    assert len(texts(source, ".chip")) == 8
    assert texts(shop_page, ".target.match, .target.dim") == []


def test_sources_combine_with_and(shop_page):
    shop_page.locator(".target .chip", has_text="raw_orders").first.click()
    assert highlighted(shop_page) == ["silver.orders", "gold.sales"]
    assert attributes(shop_page, ".dim .target-head", "data-target") == ["silver.customers", "churn"]
    press(shop_page, "Targets fed by customers.csv")
    assert highlighted(shop_page) == ["gold.sales"]
    assert texts(shop_page, "#filter p") == ["1 of 4 targets fed by ALL of 2 sources"]
    press(shop_page, "Clear")
    assert texts(shop_page, ".target.match, .target.dim") == []
    expect(shop_page.locator(".target-head").first).to_be_focused()


def test_columns_combine_with_or_and_count_their_influence(shop_page):
    press(shop_page, "price", "#sources")
    assert texts(shop_page, ".match .target-head") == ["silver.orders 1 column", "gold.sales 2 columns"]
    shop_page.locator("#sources .chip", has_text="email").click()
    assert highlighted(shop_page) == ["silver.orders", "silver.customers", "gold.sales", "churn"]
    assert texts(shop_page, "#filter p") == ["4 of 4 targets fed by ANY of 2 columns"]
    shop_page.locator('[data-target="gold.sales"]').click()
    assert texts(shop_page, ".influenced .column-name") == ["total", "average"]


def test_a_column_that_only_filters_says_so(shop_page):
    press(shop_page, "status", "#sources")
    assert highlighted(shop_page) == []
    assert texts(shop_page, ".target-head:has(.badge)") == [
        "silver.orders rows only",
        "gold.sales rows only",
    ]


def test_the_graph_draws_the_path_of_each_picked_column(shop_page):
    press(shop_page, "quantity", "#sources")
    assert cards(shop_page) == {"raw_orders", "silver.orders", "gold.sales"}
    press(shop_page, "country", "#sources")
    assert {
        "raw_orders.quantity → silver.orders.revenue",
        "customers.csv.country → silver.customers.country",
    } < wires(shop_page)
    find(shop_page, "raw_orders.order_id")
    assert wires(shop_page) == {"raw_orders.order_id → silver.orders.order_id"}
    assert texts(shop_page, '#sources .chip[aria-pressed="true"]') == ["order_id"]


def test_in_a_long_list_targets_that_only_filter_follow_those_that_are_fed(page, hub_file):
    visit(page, hub_file, "dataset=sales&column=profit")
    assert texts(page, ".target-head .badge") == ["1 column"] * 7 + ["rows only"] * 3
    assert attributes(page, ".target", "class")[10] == "target dim"


def test_source_columns_that_reach_no_output(shop_page):
    press(shop_page, "Reach no output")
    assert texts(shop_page, "#sources .chip") == ["status key or filter", "coupon"]


def test_search_by_keyboard_alone(shop_page):
    keys = shop_page.keyboard
    keys.type("/CITY")
    assert texts(shop_page, "#results li") == ["address.city raw_orders", "city silver.orders"]
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(row(shop_page, "silver.orders", "city")).to_be_focused()
    assert attributes(shop_page, ".row.start", "data-column") == ["city"]
    keys.type("/`gold`.sales.total")
    assert texts(shop_page, "#results li") == ["total gold.sales"]
    keys.press("Escape")
    keys.type("/nothing")
    assert texts(shop_page, "#results-foot") == ["Nothing has that name."]
    keys.press("Escape")
    keys.type("/marts.py\n")
    assert texts(shop_page, "#page h2") == ["jobs/marts.py"]


def test_a_link_to_what_is_gone_says_so(page, shop_file):
    junk = "view=constructor&zoom=z&group=toString&sort=-&shown=q&columns=w&write=length&step=a&from=x"
    visit(page, shop_file, f"dataset=gold.sales&column=y&{junk}")
    assert texts(page, "#missing")[0].startswith("This report has no gold.sales.y.")
    assert texts(page, "#page h2") == ["Nightly sales"]
    page.keyboard.type("cig")
    assert len(cards(page)) == 6
    page.keyboard.press("Escape")
    expect(page.locator("#missing")).to_be_empty()


def test_theme_and_help(shop_page):
    def background():
        return shop_page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    press(shop_page, "Light or dark")
    shop_page.reload()
    shop_page.locator("body[data-ready]").wait_for()
    assert background() != light
    shop_page.evaluate("localStorage.clear()")
    shop_page.keyboard.press("?")
    expect(shop_page.get_by_role("dialog")).to_contain_text("Next and previous line")
    shop_page.keyboard.press("Escape")
    expect(shop_page.get_by_role("dialog")).to_be_hidden()
