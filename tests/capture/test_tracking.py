"""Sessions, labels, call sites and the patches themselves."""

import asyncio
import inspect
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage.capture import calls
from spark_lineage.run import active_run
from tests.reports import short, targets, writes
from tests.sparks import sends_python


def line():
    return inspect.currentframe().f_back.f_lineno


def steps(df, column):
    return [(s.operation, s.column, s.expression, s.site.line) for s in spl.lineage(df)[column].steps]


def python(code):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], check=True, capture_output=True, text=True
    )


def test_each_step_has_its_operation_formula_and_line(shop, tmp_path):
    top = line()
    result = (
        spl.track_df(shop.table("o"), "orders")
        .withColumn("v", F.col("amt") * F.col("qty"))
        .filter("id > 0")
        .groupBy("status")
        .agg(F.sum("v").alias("total"))
    )
    assert steps(result, "total") == [
        ("withColumn", "v", "amt * qty", top + 3),
        ("groupBy.agg", "total", "sum(v)", top + 6),
    ]
    (target,) = targets(result, tmp_path)
    assert target["traces"]["total"]["steps"][1]["args"] == ["status", "sum(v)"]
    assert target["traces"]["total"]["steps"][1]["caller"] == {
        "fqn": f"{__name__}.test_each_step_has_its_operation_formula_and_line:{top + 6}",
        "file": "tests/capture/test_tracking.py",
        "file_short": "test_tracking.py",
        "line": top + 6,
    }


def test_steps_are_found_on_the_second_side_of_a_self_join(shop, store):
    one, made = shop.table("o").withColumn("v", F.abs("amt")), line()
    joined = one.alias("a").join(one.alias("b"), "id").select("b.v")
    assert steps(joined, "v") == [("withColumn", "v", "abs(amt)", made), ("join", "v", "b.v", made + 1)]


def test_steps_stay_with_their_call_when_spark_rewrites_it(shop, store):
    narrow, made = shop.table("o").select(F.abs("amt").alias("v")), line()
    assert steps(narrow.orderBy("qty"), "v") == [("select", "v", "abs(amt)", made)]


def test_an_unwritten_frame_is_named_after_its_variable_or_label(shop, store, tmp_path):
    priced = shop.table("o").select("amt")
    assert spl.lineage(priced).name == "priced"
    assert targets(priced, tmp_path)[0]["name"] == "priced"
    assert spl.lineage(spl.track_df(priced, "Prices")).name == "Prices"
    assert [source.name for source in spl.lineage(priced)["amt"].sources] == ["spark_catalog.shop.o"]


def test_a_label_is_not_the_stored_identity(shop, store, tmp_path):
    spl.track_df(shop.table("o"), "orders").write.json(str(tmp_path / "out"))
    assert [source.dataset[::4] for source in writes(store)[0].sources] == [
        ("spark_catalog.shop.o", "orders")
    ]


def test_tracked_task_names_roots_after_parameters(shop):
    @spl.tracked_task
    def net(orders, *, refunds, factor=1):
        return orders.join(refunds, "id").select((orders.amt - refunds.amt * factor).alias("net"))

    result = net(spl.track_df(shop.table("o"), "sales"), refunds=shop.table("r"))
    assert sorted(map(str, spl.lineage(result)["net"].sources)) == ["refunds.amt", "sales.amt"]
    with pytest.raises(TypeError, match="missing 1 required"):
        net(shop.table("o"))


def test_an_untracked_frame_says_how_to_track_it(shop, tmp_path):
    with spl.session(store=spl.MemoryStore()):
        pass
    with pytest.raises(ValueError, match=r"not tracked.*track_df.*session"):
        spl.save_report(shop.table("o").select("id"), tmp_path / "report")
    with pytest.raises(TypeError, match="track_df needs a PySpark DataFrame, not str"):
        spl.track_df("orders")


def test_a_wrong_declaration_names_the_columns_that_exist(shop, store):
    df = shop.table("r").select("amt")
    with pytest.raises(LookupError, match=r"no column 'ant'.*Nearest: amt"):
        spl.declare(df, {"amt": "ant"})
    assert spl.lineage(df)["amt"].sources[0].subtype == "IDENTITY"


def test_targets_outside_a_session_share_a_source_with_the_frame(shop, tmp_path):
    shop.table("r").write.parquet(str(tmp_path / "in"))
    source = spl.track_df(shop.read.parquet(str(tmp_path / "in")), "in")
    written, unwritten = source.select("id"), source.select("amt")
    written.write.json(str(tmp_path / "a"))
    spl.track_df(shop.table("o")).write.json(str(tmp_path / "unrelated"))
    assert [short(target["name"]) for target in targets(source, tmp_path)] == ["a"]
    assert [short(target["name"]) for target in targets(unwritten, tmp_path)] == ["df", "a"]


def test_a_frame_reports_on_its_session_after_it_has_ended(shop, tmp_path):
    with spl.session("any / string\n", spl.MemoryStore()) as run_id:
        (df := shop.table("o")).write.json(str(tmp_path / "a"))
    assert run_id == "any / string\n"
    assert [short(target["name"]) for target in targets(df, tmp_path)] == ["a"]


def test_nested_sessions_threads_and_pools(shop, tmp_path):
    store, inside = spl.MemoryStore(), threading.Barrier(2)

    def write(name):
        shop.table("shop.o").write.json(str(tmp_path / name))

    def in_own_session(name):
        with spl.session(name, store):
            inside.wait()
            write(name)
            inside.wait()

    with spl.session("outer", store), ThreadPoolExecutor(2) as pool:
        with spl.session("inner"):
            write("nested")
        list(pool.map(in_own_session, "ab"))
        list(pool.map(write, "cd"))
    write("after")
    assert {short(event.target.name): event.run_id for event in writes(store)} == {
        **{"nested": "inner", "a": "a", "b": "b"},
        **{"c": "outer", "d": "outer"},
    }


def in_new_thread(work):
    (thread := threading.Thread(target=work)).start()
    thread.join()


@pytest.mark.parametrize("way", ["executor", "asyncio", "thread", "apply", "map", "imap", "nested"])
def test_work_that_is_handed_on_stays_in_its_own_session(way):
    both, found = threading.Barrier(2), {}

    async def awaited(work):
        await asyncio.get_running_loop().run_in_executor(None, work)

    def task(name):
        with spl.session(name, spl.MemoryStore()):
            both.wait()
            ways[way](lambda *_: found.update({name: active_run().id}))
            both.wait()

    with ThreadPoolExecutor(1) as shared, ThreadPool(1) as pool, ThreadPoolExecutor(2) as tasks:
        ways = {
            "executor": lambda work: shared.submit(work).result(),
            "asyncio": lambda work: asyncio.run(awaited(work)),
            "thread": in_new_thread,
            "apply": lambda work: pool.apply_async(func=work).get(),
            "map": lambda work: pool.map(work, [1]),
            "imap": lambda work: list(pool.imap(work, [1])),
            "nested": lambda work: shared.submit(in_new_thread, work).result(),
        }
        list(tasks.map(task, "ab"))
    assert found == {"a": "a", "b": "b"}


def test_a_task_that_outlives_its_session_is_not_filed_in_the_next():
    go = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with spl.session("first", spl.MemoryStore()):
            late = pool.submit(lambda: go.wait() and active_run().id)
        with spl.session("second", spl.MemoryStore()):
            go.set()
            assert late.result() == "first"


@pytest.mark.parametrize(("inner", "warnings"), [("a", 0), ("b", 1)])
def test_a_thread_that_may_serve_another_store_says_so_once(shop, tmp_path, caplog, inner, warnings):
    go = threading.Event()

    def serve():
        go.wait()
        for name in "xy":
            shop.table("shop.o").write.json(str(tmp_path / name))

    with spl.session("outer", tmp_path / "a"):
        (thread := threading.Thread(target=serve)).start()
        with spl.session("inner", tmp_path / inner):
            go.set()
            thread.join()
    assert [event.run_id for event in writes(spl.FileStore(tmp_path / inner))] == ["inner"] * 2
    assert ["cannot tell" in text and f"{tmp_path}/b" in text for text in caplog.messages] == [
        True
    ] * warnings


@pytest.mark.spark
@sends_python
def test_a_new_spark_context_inherits_no_lineage(tmp_path):
    python(f"""
        import spark_lineage as spl
        from tests import sparks

        spark = sparks.start({str(tmp_path)!r})
        with spl.session():
            old = spl.track_df(spark.range(1), "old")
            old.createTempView("v")
            last = max(old.select("id").rdd.id() for _ in range(3))
        spark.sparkContext.stop()
        spark = sparks.start({str(tmp_path)!r})
        spark.sql("VALUES (1) AS t(n)").createTempView("v")
        with spl.session():
            rdd = spark.sparkContext.parallelize([(1,)])
            while rdd.id() <= last:
                rdd = rdd.union(spark.sparkContext.emptyRDD())
            for df in (spark.table("v"), spark.createDataFrame(rdd, "n int")):
                assert [source.column for source in spl.lineage(df)["n"].sources] == ["n"]
    """)


def test_the_same_job_twice_gives_the_same_report(shop, tmp_path):
    def report():
        with spl.session(store=spl.MemoryStore()):
            df = shop.table("o").select(
                F.rand().alias("x"), F.filter(F.array("id"), lambda i: i > 0).alias("y")
            )
            return targets(df, tmp_path)

    assert report() == report()


def test_a_notebook_cell_is_a_call_site(shop, store):
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance(user_ns={"spark": shop, "spl": spl})
    try:
        shell.run_cell("x = 1\ndoubled = spark.table('o').selectExpr('amt * 2 v')", store_history=True)
        found = shell.run_cell("spl.lineage(doubled)", store_history=True).result
    finally:
        InteractiveShell.clear_instance()
    (step,) = found["v"].steps
    assert (found.name, step.site.file, step.site.line) == ("doubled", "Cell In[1]", 2)
    assert "selectExpr" in found._repr_html_()


@pytest.mark.spark
@pytest.mark.parametrize("order", ["spark_lineage, pyspark.sql", "pyspark.sql, spark_lineage"])
def test_patches_go_on_in_either_import_order_once_and_come_off(order):
    python(f"""
        import {order}
        writer = pyspark.sql.DataFrameWriter
        ours = writer.parquet
        spark_lineage.install()
        assert writer.parquet is ours and not hasattr(ours.__wrapped__, "__wrapped__")
        writer.csv = theirs = lambda *args, ours=writer.csv: ours(*args)
        spark_lineage.uninstall()
        assert writer.parquet is ours.__wrapped__ and writer.csv is theirs
        spark_lineage.install()
        assert writer.parquet.__wrapped__ is ours.__wrapped__ and writer.csv is theirs
    """)


def test_importing_loads_no_pyspark_and_a_job_loads_no_heavy_library():
    python("""
        import sys, spark_lineage
        assert "pyspark" not in sys.modules
        with spark_lineage.session():
            assert not {"jinja2", "sqlglot", "requests", "fsspec", "grpc"} & set(sys.modules)
    """)


def test_nothing_is_noted_until_something_is_tracked(shop):
    calls.sleep()
    assert calls.frame_of(shop.table("o").select("id")) is None


def test_a_run_has_a_start_an_end_and_an_outcome(shop, tmp_path):
    store = spl.FileStore(tmp_path / "store")

    def outcomes():
        return [(run.run_id, run.events, run.outcome, run.error) for run in store.runs()]

    with spl.session("good", store):
        shop.table("o").write.saveAsTable("one")
        assert outcomes() == [("good", 1, "unfinished", None)]
    with pytest.raises(KeyError), spl.session("retried", store):
        raise KeyError("CANARY")
    assert outcomes()[1:] == [("retried", 0, "failed", "KeyError")]
    with spl.session("retried", store):
        shop.table("o").count()
    store.compact()
    assert outcomes() == [("good", 1, "succeeded", None), ("retried", 1, "succeeded", None)]
    assert len(list(store.events())) == 2 and "CANARY" not in repr(list(store.run_marks()))
    assert spl.save_store_report(store, tmp_path / "only_reads", "retried")[0].exists()


def test_a_run_that_fails_in_its_first_write_has_its_commit(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("spark_lineage.capture.checkout.facts", lambda *_: {"commit": "abc"})
    store = spl.FileStore(tmp_path / "store")
    with pytest.raises(Exception, match="broken"), spl.session("crash", store):
        shop.range(1).selectExpr("int(raise_error('broken')) a").write.json(str(tmp_path / "out"))
    assert [(run.events, run.outcome, run.commit) for run in store.runs()] == [(0, "failed", "abc")]
