"""`plan` stands in for Delta, Iceberg and a database with no jar. Its verdicts must be the real ones."""

import pytest

from spark_lineage.dryrun.runner import Runner
from tests import sparks
from tests.dryrun.repositories import Repository
from tests.integration import postgres as database
from tests.integration.lakehouse.tables import lake_settings
from tests.jars import jars

FRAME = """\
def rows(spark):
    df = spark.table("source").selectExpr("id", "n", "v")
    df.createOrReplaceTempView("s")
    return df
"""
EDITS = {
    "one more": ('"v")', '"v", "v AS more")'),
    "one less": (', "v")', ")"),
    "a string": ('"v")', '"string(v) AS v")'),
    "a smaller number": ('"n",', '"smallint(n) AS n",'),
    "an array": ('"v")', '"array(v) AS v")'),
}
MERGE = "MERGE INTO {} t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET {}"
ROUTES = {
    "parquet_append": 'df.write.mode("append").saveAsTable("p")',
    "parquet_insert": 'df.write.insertInto("p")',
    "delta_append": 'df.write.format("delta").mode("append").save("DATA/d")',
    "delta_overwrite": 'df.write.format("delta").mode("overwrite").saveAsTable("d")',
    "delta_merge_all": f'spark.sql("{MERGE.format("d", "*")}")',
    "delta_merge": f'spark.sql("{MERGE.format("d", "v = s.v")}")',
    "delta_api": "from delta.tables import DeltaTable\n"
    'DeltaTable.forPath(spark, "DATA/d").alias("t").merge(df.alias("s"), "t.id = s.id")'
    '.whenMatchedUpdate(set={"n": "s.n"}).whenNotMatchedInsertAll().execute()',
    "iceberg_append": 'df.writeTo("ice.db.i").append()',
    "iceberg_replace": 'df.writeTo("ice.db.r").using("iceberg").createOrReplace()',
    "iceberg_insert": 'spark.sql("INSERT INTO ice.db.i SELECT * FROM s")',
    "iceberg_merge": f'spark.sql("{MERGE.format("ice.db.i", "t.v = s.v")}")',
    "jdbc_append": 'df.write.jdbc("URL", "j", "append", {"driver": "org.postgresql.Driver"})',
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lakehouse")
    settings = lake_settings(folder)
    settings["spark.jars"] += "".join(f",{jar}" for jar in jars(database.DRIVER))
    with sparks.session(folder, False, settings) as session:
        yield session


@pytest.fixture(scope="module")
def runner():
    with Runner(is_verbose=True) as shared:
        yield shared


@pytest.fixture(scope="module")
def repository(spark, postgres, tmp_path_factory):
    made = Repository(tmp_path_factory.mktemp("plan"))
    url = f"{postgres.url()}?user={postgres.user}&password={postgres.password}"
    start = "import frame\ndf = frame.rows(spark)\n"
    made.write({f"jobs/{name}.py": start + code.replace("URL", url) for name, code in ROUTES.items()})
    made.write({"frame.py": FRAME})
    made.commit()
    spark.sql("CREATE TABLE source USING parquet AS SELECT 1L id, 2 n, 2.5D v")
    for table, format in (("p", "parquet"), ("d", "delta"), ("ice.db.i", "iceberg")):
        spark.sql(f"CREATE TABLE {table} (id long, n int, v double) USING {format}")
    made.run(*ROUTES)
    return made


@pytest.mark.parametrize("edit", EDITS)
def test_a_job_fails_in_the_plan_if_it_really_does(repository, runner, edit):
    repository.reset()
    repository.edit("frame.py", *EDITS[edit])
    planned = {job.job: job.status for job in repository.plan(runner).jobs}
    assert planned == {job: "fails" if repository.fails(job) else "ok" for job in ROUTES}
