"""Hostile names, the content security policy, notebooks and accessibility."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from spark_lineage import save_store_report
from spark_lineage.model import Column, Statement
from tests.documents import store_report
from tests.events import dataset, event, store_of, write
from tests.viewer.browser import downloaded, press, row, texts, visit
from tests.viewer.shop import RUN, shop

NAMES = [
    "<!--<script>",
    "</script><img src=x onerror=alert(1)>",
    '=cmd|"a",b',
    "{{ 1 }}",
    "__proto__",
    "ü\ud83d",
]


def test_names_stay_text_in_the_page_and_in_csv(page, tmp_path):
    *names, broken = NAMES
    hostile = names[1]
    made = write(
        dataset(f"/out/{names[0]}", map(Column, names)), dict.fromkeys(names, "db.t.a"), job=hostile
    )
    made = made._replace(statements=(Statement("job.py", 11, hostile),))
    store = store_of(made, event("tag", "db.t", field=("a",), value=hostile))
    visit(page, save_store_report(store, tmp_path / "r.json", name=hostile + broken)[0])
    assert texts(page, "h1")[0].startswith(hostile)
    assert texts(page, ".card:not(.root) :is(.card-title, .row) > .name") == [names[0], *names]
    row(page, "db.t", "a").click()
    for view in ("Details", "Code", "Tags", "Impact"):
        press(page, view, "#tabs")
        expect(page.locator("#page")).to_contain_text(hostile)
        assert page.locator("img").count() == 0
    columns = {line["column"] for line in downloaded(page)}
    assert columns == {f"'{name}" if name[0] == "=" else name for name in names}


def test_the_policy_stops_requests_and_foreign_scripts(context, shop_file):
    page = context.new_page()
    visit(page, shop_file)
    attempt = """() => new Promise((resolve) => {
        const refused = new Set();
        addEventListener("securitypolicyviolation", (event) => {
            if (refused.add(event.effectiveDirective).size === 3) resolve([...refused].sort());
        });
        fetch("data:,x").catch(() => {});
        new Image().src = "shop.json";
        document.body.append(Object.assign(document.createElement("script"), { text: "1" }));
    })"""
    assert page.evaluate(attempt) == ["connect-src", "img-src", "script-src-elem"]
    page.close()


def test_in_a_notebook_frame(page, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(
        '<meta charset="utf-8">' + store_report(store_of(*shop()), RUN)._repr_html_(), "utf-8"
    )
    page.goto(notebook.as_uri())
    frame = page.frame_locator("iframe")
    row(frame, "gold.sales", "total").click()
    press(frame, "Light or dark")
    press(frame, "Explain")
    expect(frame.locator("#page h2")).to_have_text("total")
    press(frame, "Back")
    expect(frame.locator(".row.start")).to_have_text("total")
    assert page.url == notebook.as_uri()


def test_a_small_report_is_small(shop_file):
    assert shop_file.stat().st_size < 275_000


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 1920)])
def test_accessibility(page, shop_file, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 1400})
    axe = Axe()
    for fragment, keys in [
        ("dataset=silver.orders&column=revenue&rows=1", "/o"),
        ("view=details&dataset=gold.sales&columns=raw_orders%09price", ""),
        ("view=details&dataset=gold.sales&column=total&sources=raw_orders", ""),
        ("view=details&dataset=churn&column=segment", ""),
        ("view=impact&dataset=raw_orders&column=price", ""),
        ("view=code&dataset=silver.orders&column=revenue&line=6", ""),
        ("group=job", ""),
        ("view=tags", "?"),
    ]:
        visit(page, shop_file, fragment)
        page.keyboard.type(keys)
        found = axe.run(page).response["violations"]
        assert [
            (v["id"], node["html"], node["failureSummary"]) for v in found for node in v["nodes"]
        ] == []
        page.locator("#main").focus()
