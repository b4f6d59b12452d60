"""A pipeline in a git repository, run at each of its commits."""

import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import spark_lineage as spl
from spark_lineage.cli import main
from tests.documents import page_text
from tests.events import append, create, event, short, store_of, write

CLEAN = """\
from pyspark.sql import functions as F

VAT = 1.19


def net(orders):
    return orders.withColumn("net", F.col("amt") / VAT)


def clean(spark, day):
    orders = spark.table("o").where(F.col("status") == "paid").where(F.lit(day) > "2000")
    priced = net(orders).withColumn("units", F.col("qty") + 1)
    priced.write.mode("overwrite").saveAsTable("clean")
"""
NET = CLEAN[CLEAN.index("def net") : CLEAN.index("def clean")]
FILES = {
    "__init__.py": "",
    "clean.py": CLEAN,
    "revenue.sql": "SELECT id,\n       sum(net) AS revenue\nFROM clean\nGROUP BY id\n",
    "job.py": """\
from pathlib import Path

from tills.clean import clean


def main(spark, day):
    clean(spark, day)
    query = (Path(__file__).parent / "revenue.sql").read_text()
    spark.sql(query).write.mode("overwrite").saveAsTable("gold")
""",
}
COMMITS = {
    "first": ("job.py", lambda text: text),
    "next day": None,
    "number": ("clean.py", lambda text: text.replace("1.19", "1.21")),
    "string": ("clean.py", lambda text: text.replace("paid", "shipped")),
    "sql": ("revenue.sql", lambda text: text.replace("sum(", "max(")),
    "moved": ("clean.py", lambda text: text.replace(NET, "") + f"\n\n# Without tax.\n{NET}"),
    "unrelated": ("clean.py", lambda text: text.replace("+ 1", "+ 2")),
}


@pytest.fixture(scope="module")
def ran(spark, tmp_path_factory):
    """Each commit runs from the checkout, and from an installed copy that has no git."""
    root = tmp_path_factory.mktemp("blame")
    repository, installed = root / "repository", root / "site-packages"
    (package := repository / "src/tills").mkdir(parents=True)
    for name, text in FILES.items():
        (package / name).write_text(text)

    def git(*arguments, author="nobody"):
        who = ["-c", f"user.name={author}", "-c", "user.email=tester@example.com"]
        return subprocess.check_output(["git", *who, *arguments], text=True, cwd=repository).strip()

    git("init", "-q")
    spark.sql("CREATE TABLE o USING parquet AS SELECT 1L id, 2.5D amt, 3 qty, 'paid' status")
    found = SimpleNamespace(git=spl.MemoryStore(), wheel=spl.MemoryStore(), folder=repository, runs={})
    for day, (run, edit) in enumerate(COMMITS.items(), 1):
        if edit:
            (package / edit[0]).write_text(edit[1]((package / edit[0]).read_text()))
            git("add", ".")
            git("commit", "-qm", run, author=f"author of {run}")
        found.runs.setdefault(commit := git("rev-parse", "HEAD"), run)
        shutil.copytree(package, installed / "tills", dirs_exist_ok=True)
        for store, folder in (found.git, package.parent), (found.wheel, installed):
            with pytest.MonkeyPatch.context() as patch, spl.session(run, store, job="tills"):
                patch.syspath_prepend(folder)
                patch.setattr(sys, "dont_write_bytecode", True)
                patch.setenv("SPARK_LINEAGE_COMMIT", commit)
                in_thread(runpy.run_module("tills.job")["main"], spark, f"2027-01-0{day}")
            for name in [name for name in sys.modules if name.startswith("tills")]:
                del sys.modules[name]
    yield found
    for table in ("o", "clean", "gold"):
        spark.sql(f"DROP TABLE {table}")


def in_thread(job, *arguments):
    """So that this file, which has a repository of its own, is not among the job's callers."""
    with ThreadPoolExecutor() as pool:
        pool.submit(job, *arguments).result()


def told(ran, rows):
    assert all(ran.runs[row.commit] == row.run_id for row in rows)
    return [
        (
            r.run_id,
            r.dataset.split(".")[-1],
            r.column,
            r.what,
            r.before,
            r.after,
            os.path.basename(r.file),
            r.line,
        )
        for r in rows
    ]


SQL = "sql", "gold", "revenue", "formula", "revenue = sum(net)", "revenue = max(net)", "revenue.sql", 2
NUMBER = "number", "clean", "net", "formula", "net = amt / 1.19", "net = amt / 1.21", "clean.py", 3
STRING = "string", "clean", None, "condition", "WHERE status = 'paid'", "WHERE status = 'shipped'"


@pytest.mark.spark
@pytest.mark.parametrize("how", ["git", "wheel"])
def test_in_a_checkout(ran, how):
    rows = spl.blame("gold.revenue", store=getattr(ran, how), checkout=ran.folder)
    assert told(ran, rows) == [SQL, (*STRING, "clean.py", 11), NUMBER]
    assert [row.author for row in rows] == ["author of sql", "author of string", "author of number"]
    assert (rows[-1].code, rows.doubts) == ("VAT = 1.21", [])
    assert rows[0].file == {"git": "src/tills/revenue.sql", "wheel": "tills/revenue.sql"}[how]
    assert "shipped" not in repr(list(getattr(ran, how).events()))


@pytest.mark.spark
@pytest.mark.parametrize("how", ["git", "wheel"])
def test_without_one_it_says_where_it_could_not_tell(ran, how, tmp_path):
    def untold(run, line):
        texts = "WHERE '***' > '***'", "WHERE status = '***'"
        return [(run, "clean", None, "could not tell", text, text, "clean.py", line) for text in texts]

    rows = spl.blame("gold.revenue", store=getattr(ran, how), checkout=tmp_path)
    wanted = [*untold("unrelated", 7), SQL, *untold("string", 11), NUMBER, *untold("number", 11)]
    assert sorted(told(ran, rows), key=repr) == sorted(wanted, key=repr)
    assert {row.author for row in rows} == {None}


@pytest.mark.spark
def test_a_diff_names_the_edited_line_once(ran, tmp_path):
    def changes(before, after):
        found = spl.diff(before, after, store=ran.git, checkout=ran.folder)
        return [(row.change, row.column, *row.after, row.line) for row in found] + found.doubts

    assert changes("first", "next day") == changes("sql", "moved") == []
    assert changes("first", "number") == [("changed", "net", "net = amt / 1.21", 3)]
    assert changes("number", "string") == [("changed", None, "WHERE status = 'shipped'", 11)]
    found = spl.diff("number", "string", store=ran.git, checkout=ran.folder)
    (page,) = spl.save_store_report(ran.git, tmp_path / "page", diff=found)
    assert "shipped" not in page_text(page)


@pytest.mark.spark
def test_the_command(ran, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LINEAGE_CACHE", str(tmp_path / "cache"))
    store_of(*ran.git.events(), store=spl.FileStore(tmp_path / "store"))
    monkeypatch.chdir(ran.folder / "src")
    result = CliRunner().invoke(main, ["blame", "gold.revenue", "-s", str(tmp_path / "store")])
    assert result.stdout.splitlines()[-5].endswith("author of number  job tills  run number")
    assert [line.replace("spark_catalog.default.", "") for line in result.stdout.splitlines()[-4:]] == [
        "    formula: clean.net  src/tills/clean.py:3",
        "      - net = amt / 1.19",
        "      + net = amt / 1.21",
        "      | VAT = 1.21",
    ]


def blamed(*events):
    rows = spl.blame("out.x", store=store_of(*events))
    return [(row.run_id, f"{short(row.dataset)}.{row.column}", row.what, row.after) for row in rows]


def made(target, source, formula, run, how=write, **more):
    return how(f"db.{target}", {"x": f"db.{source}.x"}, formulas={"x": formula}, run_id=run, **more)


def test_a_change_that_is_undone_is_two_changes():
    runs = (made("out", "a", formula, run, create) for run, formula in zip("1234", "ffgf", strict=True))
    assert blamed(*runs) == [("4", "out.x", "formula", "x = f"), ("3", "out.x", "formula", "x = g")]


def test_a_source_counts_only_while_it_fed_the_column():
    assert blamed(
        *(made("a", "raw", "f", "1"), made("out", "a", "x", "1")),
        *(made("a", "raw", "g", "2"), made("out", "b", "x", "3")),
        made("a", "raw", "h", "4"),
    ) == [("3", "out.x", "sources", "spark_catalog.db.b.x (identity)"), ("2", "a.x", "formula", "x = g")]


def test_two_jobs_that_take_turns_are_no_daily_change():
    runs = (made("out", job, job, f"{job}{day}", append, job=job) for day in "123" for job in "ab")
    assert blamed(*runs) == [("b1", "out.x", "formula", "x = b")]


def test_a_scratch_table_with_a_new_name_in_each_run_is_passed_through():
    def run(run, formula):
        scratch = f"stg_{run}"
        made_there = made(scratch, "raw", formula, run, create)
        return (
            made_there,
            made("out", scratch, f"{scratch}.x", run),
            event("drop", f"db.{scratch}", run_id=run),
        )

    assert blamed(*run("a", "f"), *run("b", "f"), *run("c", "g")) == [("c", "out.x", "formula", "x = g")]


def test_another_job_that_uses_the_same_staging_table_is_not_blamed():
    def run(run, job, source, formula="f"):
        events = made("tmp", source, formula, run), made(job, "tmp", "x", run)
        return [one._replace(job=job) for one in events]

    events = *run("a", "other", "b"), *run("b", "out", "raw"), *run("c", "other", "b", "h")
    assert blamed(*events, *run("d", "out", "raw", "g")) == [("d", "tmp.x", "formula", "x = g")]
