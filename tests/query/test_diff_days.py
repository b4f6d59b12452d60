"""All days of a dataset are one to `diff`, yet an edit that picks another day is no all-clear."""

import runpy
import sys

import pytest

import spark_lineage as spl

pytestmark = [pytest.mark.spark, pytest.mark.both]

JOB = """\
import sys
from pyspark.sql import functions as F
day, root = sys.argv[1:]
before = day[:-1] + str(int(day[-1]) - 1)
{variable} = {read}
{variable}.write.mode("overwrite").parquet(f"{{root}}/out")
"""
READS = {
    "folder": 'spark.read.parquet(f"{root}/in/{DAY}")',
    "partition": 'spark.read.parquet(f"{root}/parts/dt={DAY}")',
    "sql": 'spark.sql(f"SELECT * FROM parquet.`{root}/parts/dt={DAY}`")',
    "filter": 'spark.read.parquet(f"{root}/parts").where(F.col("dt") == DAY)',
}


@pytest.fixture(scope="module")
def root(spark, tmp_path_factory):
    root = tmp_path_factory.mktemp("days")
    for folder in (f"{name}2027-03-0{day}" for name in ("in/", "parts/dt=") for day in (2, 3)):
        spark.range(1).write.parquet(str(root / folder))
    return root


@pytest.mark.parametrize("read", READS)
def test_another_day(spark, root, tmp_path, monkeypatch, read):
    store = spl.MemoryStore()

    def run(name, day, chosen, variable="df"):
        (file := tmp_path / name / "job.py").parent.mkdir()
        file.write_text(JOB.format(variable=variable, read=READS[read].replace("DAY", chosen)))
        monkeypatch.setattr(sys, "argv", ["job.py", day, str(root)])
        with spl.session(name, store, job="job"):
            runpy.run_path(str(file), {"spark": spark})

    def told(*runs):
        return [(row.change, *row.after) for row in spl.diff(*runs, store=store)]

    run("first", "2027-03-02", "day")
    run("renamed", "2027-03-03", "day", "frame")
    run("edited", "2027-03-03", "before")
    run("edited again", "2027-03-03", "before", "frame")
    assert told("first", "renamed") == []
    assert told("first", "edited") == [("could not tell", "which days or partitions it uses")]
    assert told("edited", "edited again") == [("could not tell", "the days that it is passed")]
