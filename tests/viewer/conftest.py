import itertools

import pytest

from spark_lineage import save_store_report
from tests.events import event, store_of
from tests.viewer.browser import chromium, visit
from tests.viewer.marts import marts
from tests.viewer.shop import RUN, shop
from tests.viewer.warehouse import hub, warehouse


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def shop_store():
    return store_of(
        *shop(),
        event("tag", "/data/raw/customers.csv", field=("email",), value="pii"),
        event("tag", "/data/raw/orders", field=("address", "city"), value="pii"),
        event("mask", "gold.sales", field=("total",), value="finance_only"),
    )


@pytest.fixture(scope="package")
def shop_file(shop_store, tmp_path_factory):
    return save_store_report(shop_store, tmp_path_factory.mktemp("shop") / "shop", RUN, "Nightly sales")[
        0
    ]


@pytest.fixture(scope="package")
def hub_file(tmp_path_factory):
    return save_store_report(store_of(*hub()), tmp_path_factory.mktemp("hub") / "hub")[0]


@pytest.fixture(scope="package")
def marts_file(spark, tmp_path_factory):
    return save_store_report(marts(spark), tmp_path_factory.mktemp("marts") / "marts")[0]


@pytest.fixture(scope="package")
def large_file(tmp_path_factory):
    return save_store_report(store_of(*warehouse(240, 12)), tmp_path_factory.mktemp("large") / "large")[
        0
    ]


@pytest.fixture(scope="package")
def context(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    context.set_default_timeout(15_000)
    return context


@pytest.fixture
def page(context):
    """Fails its test on any console message, uncaught error, or request for more than the file."""
    page = context.new_page()
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def shop_page(page, shop_file):
    visit(page, shop_file)
    return page


@pytest.fixture
def show(page, tmp_path):
    """Opens the whole-store report of some events."""
    numbers = itertools.count()

    def show(*events, fragment="", **options):
        file = tmp_path / f"report{next(numbers)}"
        visit(page, save_store_report(store_of(*events), file, **options)[0], fragment)
        return page

    return show
