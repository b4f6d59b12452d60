"""The viewer's main flows in Firefox: the one that FIREFOX names, else one on PATH."""

import os
import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from spark_lineage import save_store_report
from tests.documents import store_report
from tests.events import store_of
from tests.integration.servers import HOST, free_port
from tests.viewer.browser import SMALLEST_TEXT
from tests.viewer.shop import RUN, shop
from tests.viewer.warehouse import hub, warehouse

_OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}


class Firefox:
    def __init__(self, client, downloads):
        self.client, self.downloads = client, downloads

    def visit(self, file, fragment=""):
        self.client.switch_to_frame()
        self.client.navigate("about:blank")
        self.client.navigate(f"{file.as_uri()}#{fragment}")

    def run(self, script, *arguments):
        return self.client.execute_script(script, arguments)

    def until(self, is_so):
        return Wait(self.client, timeout=30).until(lambda _: is_so())

    def one(self, selector):
        return self.until(lambda: self.client.find_elements(By.CSS_SELECTOR, selector))[0]

    def click(self, name):
        self.client.find_element(
            By.XPATH, f"//button[normalize-space()='{name}' or @aria-label='{name}']"
        ).click()

    def type(self, *keys):
        self.client.get_active_element().send_keys(*keys)

    def find(self, text):
        self.one("body[data-ready] #search").send_keys(text, Keys.ENTER)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def wires(self, kind=""):
        found = self.client.find_elements(By.CSS_SELECTOR, f"#wires [data-edge]{kind}")
        return {wire.get_attribute("data-edge") for wire in found}


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firefox")
    program = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Firefox is not installed"
    prefs = _OFFLINE | {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    options = {"workspace": str(folder), "gecko_log": str(folder / "log"), "startup_timeout": 180}
    client = Marionette(HOST, free_port(), bin=program, headless=True, prefs=prefs, **options)
    try:
        client.start_session()
        client.set_window_rect(width=1280, height=810)
        yield Firefox(client, folder)
    finally:
        client.cleanup()


def test_from_the_overview_to_a_path_an_edge_its_impact_and_back(firefox, tmp_path):
    firefox.visit(save_store_report(store_of(*hub()), tmp_path / "hub")[0])
    firefox.one(".tile")
    assert firefox.texts(".tile h2") == ["default 1", "marts 60"]
    firefox.find("sales.profit")
    assert (len(firefox.wires()), len(firefox.wires(".dashed"))) == (10, 3)
    firefox.type(Keys.ARROW_RIGHT)
    firefox.type(Keys.ENTER)
    assert firefox.wires(".chosen") == {"sales.profit → marts.m14.margin"}
    assert firefox.texts("#peek .formula") == ["margin = f(profit, price)"]
    firefox.click("Impact")
    assert len(firefox.texts("tbody tr")) == 10
    firefox.click("CSV")
    file = firefox.downloads / "impact.csv"
    firefox.until(lambda: file.exists() and file.read_text("utf-8-sig").count("\n") == 11)
    firefox.client.go_back()
    firefox.one("#graph:not([hidden]) .wire.chosen")


def test_a_long_path_is_readable_and_stays_in_place_through_a_reload(firefox, tmp_path):
    firefox.visit(save_store_report(store_of(*warehouse(240, 12)), tmp_path / "large")[0])
    firefox.one(".entry").click()
    firefox.one(".card.chosen .row").click()
    assert firefox.texts(".fold b")
    assert firefox.run(f"return ({SMALLEST_TEXT})()") >= 11
    firefox.click("Zoom in")
    place = "return [...document.querySelectorAll('.card')].map((e) => e.getBoundingClientRect().x)"
    firefox.run("document.getElementById('viewport').scrollTo(444, 0)")
    before = firefox.run(place)
    firefox.client.refresh()
    firefox.one("body[data-ready]")
    assert firefox.run(place) == before


def test_in_a_frame_a_column_is_explained_down_to_its_line(firefox, tmp_path):
    frame = store_report(store_of(*shop()), RUN)._repr_html_()
    (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{frame}', "utf-8")
    firefox.visit(tmp_path / "cell.html")
    firefox.client.switch_to_frame(firefox.one("iframe"))
    firefox.find("gold.sales.total")
    assert "silver.orders.revenue → gold.sales.total" in firefox.wires()
    assert (
        firefox.run("return document.querySelector('.card .icon path').getBBox().width") > 0
    )  # an icon
    firefox.click("Explain")
    assert firefox.texts(".trace .formula b") == ["gross", "revenue", "total"]
    firefox.click("Copy Markdown")
    assert firefox.until(lambda: firefox.texts(".toast")) == ["Copied"]
    firefox.click("ingest.py:5")
    assert firefox.texts(".current .chip") == ["gross"]
    firefox.click("Back")
    assert firefox.texts("#page h2") == ["total"]
