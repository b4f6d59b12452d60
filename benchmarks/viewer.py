"""The viewer's size and speed on synthetic warehouses: python -m benchmarks.viewer [TABLES ...]

Browser times are taken in the page, up to the frame that shows the result. Beside them stands the CPU
time of the page's thread, which other work on the machine disturbs less.
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from spark_lineage import save_store_report
from tests.events import store_of
from tests.viewer.browser import chromium, visit
from tests.viewer.warehouse import warehouse

WIDTH = 40
OVERVIEW = "#toolbar button:has-text('Overview')"
CLICKS = {  # what is clicked, and what is clicked first to bring that up
    "a column in the graph": (".row[data-column]",),
    "a target": (".target-head",),
    "a column in a target": (".column-name", ".target-head"),
    "a source filter": (".target .chip",),
    "Impact": (".tab:has-text('Impact')", ".target-head"),
    "a much-read dataset": (".entry", OVERVIEW),
    "a dataset in a fold": (".fold .scrolls button", OVERVIEW, ".entry >> nth=0"),
    "a much-read column": (".card.chosen .row[data-column]", OVERVIEW, ".entry >> nth=0"),
    "its Impact": (".tab:has-text('Impact')", OVERVIEW, ".entry >> nth=0", ".card.chosen .row"),
}
WATCH_START = """new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => {
    window.usable = performance.now();
}))).observe(document, { subtree: true, attributeFilter: ["data-ready"] });"""
TIME = """async (element, text) => {
    const start = performance.now();
    if (text) element.value = text;
    element.dispatchEvent(text ? new Event("input") : new MouseEvent("click", { bubbles: true }));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def measure(browser, tables, folder):
    store = store_of(*warehouse(tables, WIDTH))
    store.index()
    start = time.process_time()
    (file,) = save_store_report(store, folder / str(tables))
    print(f"{tables:,} tables of {WIDTH} columns")
    print(f"  {file.stat().st_size / 1e6:.2f} MB, made in {time.process_time() - start:.1f} s of CPU")

    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    page.add_init_script(WATCH_START)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def timed(locator, text=None):
        element = locator.element_handle()
        before = cpu()
        return element.evaluate(TIME, text), cpu() - before

    visit(page, file)
    usable = page.wait_for_function("() => window.usable").json_value()
    print(f"  usable after {usable:.0f} ms ({cpu():.0f} ms of CPU)")
    queries = ["o", "orders", "orders rate", f"_{tables // 8 * 8 - 1}_39"]
    report("searching", [timed(page.locator("#search"), text) for text in queries])
    page.locator("#search").press("Enter")  # The last layer has the longest paths.
    for name, (selector, *first) in CLICKS.items():
        times = []
        for turn in range(12):
            page.locator(".tab").first.click()
            for choices in map(page.locator, first):
                timed(choices.nth(turn % choices.count()))
            choices = page.locator(selector)
            times.append(timed(choices.nth(turn * 7 % choices.count())))
        report(f"clicking {name}", times)
    page.close()


def report(what, times):
    wall, cpu = (f"median {median(ms):.0f} ms, slowest {max(ms):.0f}" for ms in zip(*times, strict=True))
    print(f"  {what}: {wall} (CPU: {cpu})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for tables in map(int, sys.argv[1:] or (500, 5000)):
            measure(browser, tables, Path(folder))
