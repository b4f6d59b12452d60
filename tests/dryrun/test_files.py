"""Edits of how jobs hand files on to each other."""

import pytest

from tests.dryrun.repositories import Repository
from tests.dryrun.test_plan import changes, jobs

pytestmark = pytest.mark.spark

FILES = {
    "jobs/make.py": """\
        rows = spark.read.csv("DATA/in", header=True)
        rows.write.csv("DATA/text/dt=2027-03-01", header=True)
        rows.write.parquet("DATA/days/2027-03-01")
        """,
    "jobs/use.py": """\
        spark.read.csv("DATA/text/dt=2027-03-01", header=True).select("a").write.json("DATA/one")
        spark.read.parquet("DATA/days/2027-03-01").select("b").write.json("DATA/other")
        """,
}


@pytest.fixture(scope="module")
def recorded(spark, tmp_path_factory):
    made = Repository(tmp_path_factory.mktemp("files"))
    made.write(FILES)
    made.commit()
    made.write({"data/in/rows.csv": "a,b\n1,2\n"})
    made.run("make", "use")
    return made


@pytest.fixture
def repository(recorded):
    yield recorded
    recorded.reset()


@pytest.mark.parametrize(
    ("old", "new", "line", "listed"),
    [
        ('01", header=True', '01"', 2, [("text.", "formulas")]),
        ('01", header=True', '01", header=True, sep=";"', 2, [("text.", "formulas")]),
        (".parquet(", ".json(", 3, [("days.", "format")]),
        ("/days/", "/nights/", 3, [("days.", "dataset"), ("nights.", "dataset")]),
    ],
)
def test_a_reader_that_no_longer_fits_its_files(repository, runner, old, new, line, listed):
    repository.edit("jobs/make.py", old, new)
    plan = repository.plan(runner)
    assert jobs(plan) == {"make": "ok", "use": f"fails jobs/use.py:{line}"}
    assert [one[1:3] for one in changes(plan)] == listed


def test_another_days_partition_is_a_change(repository, runner):
    repository.edit("jobs/use.py", "dt=2027-03-01", "dt=2027-02-01")
    (change,) = repository.plan(runner).changes
    assert (change.what, change.before[0][-10:], change.after[0][-10:]) == (
        "days read",
        "2027-03-01",
        "2027-02-01",
    )


def test_a_script_that_no_job_runs_is_not_checked(repository, runner):
    repository.write(
        {"jobs/mail.py": 'spark.range(1).write.csv("DATA/mail")', "log.py": "file.write(1)"}
    )
    plan = repository.plan(runner)
    assert (jobs(plan), plan.exit_code) == ({"jobs/mail.py": "not_checked jobs/mail.py:1"}, 3)
