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
from tests.events import dataset, event, write

# Their examples need Spark, or they are no calls of the user's.
OTHERS = {"spark_lineage.tracking", "spark_lineage.capture.patches", "spark_lineage.launch"}
FUNCTIONS = [name for name in spl.__all__ if inspect.isfunction(getattr(spl, name))]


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


@pytest.mark.parametrize("name", [*FUNCTIONS, "FileStore", "LineageGraph"])
def test_a_docstring_has_each_argument_and_an_example_that_runs(name, tmp_path, monkeypatch):
    public = getattr(spl, name)
    if public.__module__ in OTHERS:
        assert public.__doc__ or "ipython" in name
        return
    assert [p for p in inspect.signature(public).parameters if f"    {p}: " not in public.__doc__] == []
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
    names = {"spl": spl, "store": store, "timedelta": timedelta}
    test = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, 0)
    assert test.examples
    assert doctest.DocTestRunner().run(test).failed == 0
