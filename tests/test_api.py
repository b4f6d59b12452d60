"""The public names: listed, typed, documented, and loaded only when they are used."""

import ast
import doctest
import inspect
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

import spark_lineage as spl
from scripts import api_reference
from tests.events import dataset, event, write
from tests.sparks import sends_python

FUNCTIONS = [  # IPython calls its two hooks itself.
    name for name in spl.__all__ if inspect.isfunction(getattr(spl, name)) and "ipython" not in name
]
NEED_SPARK = [
    name for name in FUNCTIONS if getattr(spl, name).__module__.endswith(("tracking", "patches"))
]


def test_dir_and_the_type_checker_see_the_same_names():
    tree = ast.parse(Path(spl.__file__).read_text())
    (typed,) = (node.body for node in tree.body if isinstance(node, ast.If))
    homes = {alias.asname: line.module for line in typed for alias in line.names}
    assert homes == {name: getattr(spl, name).__module__ for name in dir(spl) if name != "__version__"}
    with pytest.raises(AttributeError, match="no attribute 'impcat'"):
        spl.impcat  # noqa: B018


def test_importing_and_listing_load_nothing_more():
    script = (
        "import sys, spark_lineage as spl; dir(spl); print(*(m for m in sys.modules if 'lineage.' in m))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True) == "spark_lineage.version\n"
    )


def check_docstring(name, **names):
    public = getattr(spl, name)
    arguments = (p for p in inspect.signature(public).parameters if not p.startswith("_"))
    assert [p for p in arguments if f"    {p}: " not in public.__doc__] == []
    test = doctest.DocTestParser().get_doctest(public.__doc__, {"spl": spl, **names}, name, None, 0)
    assert test.examples
    assert doctest.DocTestRunner().run(test).failed == 0


def test_the_reference_is_current():
    assert api_reference.PAGE.read_text(encoding="utf-8") == api_reference.page(), (
        "run python -m scripts.api_reference"
    )


@pytest.mark.parametrize("name", NEED_SPARK)
@sends_python
def test_a_docstring_of_tracking_has_each_argument_and_an_example(name, spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_docstring(name, spark=spark)


@pytest.mark.parametrize("name", sorted({*FUNCTIONS, "FileStore", "LineageGraph"} - {*NEED_SPARK}))
def test_a_docstring_has_each_argument_and_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARK_LINEAGE_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("SPARK_LINEAGE_CACHE", str(tmp_path / "cache"))
    store, orders = spl.FileStore("store"), dataset("shop.orders", ["price", "qty", "email", "fax"])
    store.append(event("tag", orders, field=("email",), value="pii"))
    for run_id, formula in (("monday", "price + qty"), ("tuesday", "price * qty")):
        made = {"total": "shop.orders.price shop.orders.qty", "buyer": "shop.orders.email"}
        store.append(
            write("shop.sales", made, reads=[orders], formulas={"total": formula}, run_id=run_id)
        )
    check_docstring(name, store=store, timedelta=timedelta)
