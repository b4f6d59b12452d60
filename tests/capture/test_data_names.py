"""Which calls of `createDataFrame` are one source."""

import runpy
import sys
import textwrap

import pytest

import spark_lineage as spl
from tests.reports import writes
from tests.sparks import sends_python

pytestmark = [pytest.mark.both, sends_python]
HELPER = "def make(spark, rows):\n    kept = list(rows)\n    return spark.createDataFrame(kept, 'v int')"
# The parts of a job, which can come in any order after the first, and the name that each one gives.
JOBS = {
    "variables": {
        "": None,
        "a = spark.createDataFrame([(1,)], 'v int')\nkeep(a)": "job/a",
        "def run():\n    b = spark.createDataFrame([(1,)], 'v int')\n    keep(b)\nrun()": "job/b",
        "keep(spl.track_df(spark.createDataFrame([(1,)], 'v int'), 'rates'))": "job/rates",
    },
    "two functions": {
        "def people():\n    return spark.createDataFrame([(1,)], 'v int')\n"
        "def skus():\n    return spark.createDataFrame([(2,)], 'v int')": None,
        "keep(people())": "job/people/createDataFrame",
        "keep(skus())": "job/skus/createDataFrame",
        "keep(people().limit(1))": "job/people/createDataFrame",
    },
    "one variable": {
        "rows = [(1,)]": None,
        "df = spark.createDataFrame([('secret',)], 'who string')\nkeep(df)": "job/df#who",
        "df = spark.createDataFrame([(1,)], ['sku'])\nkeep(df)": "job/df#sku",
        "df = spark.createDataFrame(rows, ['v'])\nkeep(df)": "job/df#rows",
    },
    "a helper": {
        HELPER: None,
        "a = make(spark, [(1,)])\nkeep(a)": "job/a/make/createDataFrame",
        "def run():\n    keep(make(spark, [(2,)]))\nrun()": "job/make/createDataFrame",
    },
    "a helper in another file": {
        "from making import make": None,
        "a = make(spark, [(1,)])\nkeep(a)": "job/a/make/createDataFrame",
        "b = make(spark, [(1,)])\nkeep(b)": "job/b/make/createDataFrame",
    },
}


def sources(spark, folder, parts):
    def keep(df):
        df.limit(0).write.json(str(folder / "out"), "append")

    folder.mkdir()
    (folder / "job.py").write_text("\n".join(parts))
    with spl.session(store=(store := spl.MemoryStore())):
        runpy.run_path(str(folder / "job.py"), {"spark": spark, "spl": spl, "keep": keep})
    return [source.dataset.name.removeprefix("memory:") for e in writes(store) for source in e.sources]


@pytest.mark.parametrize("job", JOBS)
def test_each_call_has_its_own_name_wherever_it_moves(spark, tmp_path, monkeypatch, job):
    (tmp_path / "making.py").write_text(HELPER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "making", raising=False)
    (first, *parts), (_, *names) = JOBS[job], JOBS[job].values()
    assert sources(spark, tmp_path / "old", [first, *parts]) == names
    assert sources(spark, tmp_path / "new", ["\n\n", first, *reversed(parts)]) == names[::-1]


def test_calls_that_differ_only_in_their_values_go_by_their_order(spark, tmp_path):
    job = """
        def run():
            keep(spark.createDataFrame([('a',)], 'v string'))
            keep(spark.createDataFrame([('b',)], 'v string'))
        run()"""
    found = sources(spark, tmp_path / "job", [textwrap.dedent(job)])
    assert found == ["job/run/createDataFrame#1", "job/run/createDataFrame#2"]


def test_notebooks_and_cells_stay_apart_however_often_they_run(spark, store, tmp_path, monkeypatch):
    from IPython.core.interactiveshell import InteractiveShell

    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    cell = "df = spark.createDataFrame([({},)], '{} int')\ndf.write.json(folder, 'append')"
    for name in ("billing", "hiring"):
        given = {"spark": spark, "folder": str(tmp_path / name), "__session__": f"/w/{name}.ipynb"}
        shell = InteractiveShell.instance(user_ns=given)
        try:
            for values in ((1, "v"), (1, "w"), (2, "v")):
                shell.run_cell(cell.format(*values), store_history=True).raise_error()
        finally:
            InteractiveShell.clear_instance()
    names = [event.sources[0].dataset.name for event in writes(store)]
    assert [names.index(name) for name in names] == [0, 1, 0, 3, 4, 3]
    assert names[3].startswith("memory:hiring/df#")
    assert writes(store)[-1].call(-1).site.file == "hiring.ipynb Cell In[3]"
