"""Back and a reload keep the reader's place."""

from playwright.sync_api import expect

from tests.viewer.browser import attributes, boxes, cards, find, press, row, texts, visit


def leave_and_return(page):
    """Yields after going Back from another selection, and again after a reload."""
    find(page, "sales.c1")
    page.go_back()
    expect(page.locator('#sources [aria-pressed="true"]')).not_to_have_text(["c1"])
    yield
    page.reload()
    page.locator("body[data-ready]").wait_for()
    yield


def test_each_selection_and_view_is_a_step_back(shop_page):
    row(shop_page, "gold.sales", "total").click()
    press(shop_page, "Explain")
    shop_page.reload()
    expect(shop_page.locator("#page h2")).to_have_text("total")
    shop_page.go_back()
    expect(shop_page.locator(".row.start")).to_have_text("total")
    shop_page.go_back()
    expect(shop_page.locator(".card")).to_have_count(6)


def test_the_graph_keeps_its_zoom_position_and_unfolded_cards(page, hub_file):
    visit(page, hub_file, "dataset=sales&column=day")
    press(page, "Zoom in")
    press(page, "Show 20")
    press(page, "11 more columns")
    page.locator("#viewport").evaluate("e => e.scrollTo(0, 333)")
    before = cards(page), boxes(page), texts(page, "#zoom-level")
    for _ in leave_and_return(page):
        assert (cards(page), boxes(page), texts(page, "#zoom-level")) == before


def test_a_page_keeps_its_scroll_and_its_folds(page, hub_file):
    visit(page, hub_file, "view=details&dataset=sales&column=day")
    page.locator("#page .more").last.click()
    page.locator("#page").evaluate("e => e.scrollTo(0, 900)")
    before = boxes(page, "#page li")
    assert len(before) == 75
    for _ in leave_and_return(page):
        assert boxes(page, "#page li") == before


def test_an_open_fold_stays_open(page, shop_file):
    visit(page, shop_file, "view=details&dataset=gold.sales&column=total")
    page.get_by_text("1 condition earlier").click()
    page.keyboard.type("ie")
    page.reload()
    expect(page.locator("details[open] .formula")).to_have_text("status != '***'")


def test_impact_keeps_its_sort(page, hub_file):
    visit(page, hub_file, "view=impact&dataset=sales&column=day")
    press(page, "Affected")
    press(page, "Affected")
    for _ in leave_and_return(page):
        assert attributes(page, "th[aria-sort]", "aria-sort") == ["descending"]
        assert texts(page, "td:nth-child(2)")[:2] == ["rows of marts.m59", "rows of marts.m58"]
