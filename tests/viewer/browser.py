"""The Chromium that tests, benchmarks and the screenshot script drive."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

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
