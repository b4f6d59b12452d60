"""The Chromium that tests, benchmarks and the screenshot script drive."""

import csv
import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    """The one that CHROMIUM names, else one on PATH, else that of `playwright install chromium`."""
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)
    with sync_playwright() as playwright:
        arguments = [
            *_OFFLINE,
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
        ]
        browser = playwright.chromium.launch(executable_path=path, args=arguments)
        try:
            yield browser
        finally:
            browser.close()


def visit(page, file, fragment=""):
    page.goto(f"{file.as_uri()}#{fragment}")
    page.locator("body[data-ready]").wait_for()


def texts(page, selector):
    """The text of each match as it is shown, on one line."""
    script = "all => all.map((element) => element.innerText.replace(/\\s+/g, ' ').trim())"
    return page.locator(selector).evaluate_all(script)


def row(page, dataset, column):
    return page.locator(f'.card[data-dataset="{dataset}"] [data-column="{column}"]')


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name, exact=True).click()


def attributes(page, selector, name):
    return page.locator(selector).evaluate_all(f"all => all.map((e) => e.getAttribute('{name}'))")


def wires(page, kind=""):
    return set(attributes(page, f"#wires [data-edge]{kind}", "data-edge"))


def cards(page):
    return set(attributes(page, ".card[data-dataset]", "data-dataset"))


def boxes(page, selector=".card"):
    return page.locator(selector).evaluate_all(
        "all => all.map((e) => e.getBoundingClientRect().toJSON())"
    )


def click_edge(page, name, along=0.5, off=0):
    """`off` is how many pixels below the line."""
    point = """(path, along) => {
        const { x, y } = path.getPointAtLength(path.getTotalLength() * along);
        const onScreen = new DOMPoint(x, y).matrixTransform(path.getScreenCTM());
        return [onScreen.x, onScreen.y];
    }"""
    x, y = page.locator(f'#wires [data-edge="{name}"]').evaluate(point, along)
    page.mouse.click(x, y + off)


def find(page, text):
    page.locator("#search").fill(text)
    page.keyboard.press("Enter")


def copied(page, what):
    press(page, f"Copy {what}")
    expect(page.locator(".toast")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def downloaded(page, button="CSV", tab=None):
    """`tab` is the page around it, if `page` is a frame."""
    with (tab or page).expect_download() as download:
        press(page, button)
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("body *")]
    .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim()))
    .map((e) => parseFloat(getComputedStyle(e).fontSize)
        * (e.closest("#world") ? Number(getComputedStyle(e.closest("#world")).scale) : 1)))"""
