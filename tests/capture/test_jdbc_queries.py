"""What is recorded of the SQL that a database runs for Spark."""

import pytest


@pytest.fixture(scope="module")
def database(spark):
    """Spark ships with Derby, which has no hash of its own."""
    url = "jdbc:derby:memory:queries;create=true"
    spark._jvm.System.setProperty("derby.stream.error.field", "java.lang.System.err")
    statement = spark._jvm.java.sql.DriverManager.getConnection(url).createStatement()
    statement.execute("CREATE TABLE people (id INT)")
    statement.execute(
        "CREATE FUNCTION md5(n INT) RETURNS INT LANGUAGE JAVA PARAMETER STYLE JAVA "
        "EXTERNAL NAME 'java.lang.Integer.reverse'"
    )
    return url


@pytest.mark.parametrize(
    ("query", "formulas"),
    [
        ("SELECT md5(id + 98765) h FROM people", ["MD5(id + ***)"]),
        ("SELECT md5(n) h FROM (SELECT id + 98765 n FROM people) p", ["id + ***", "MD5(n)"]),
        ("SELECT md5(id + 12) h FROM people", ["MD5(id + 12)"]),
        ("SELECT id + 1234 total FROM people", ["id + 1234"]),
    ],
)
def test_a_salt_is_masked(spark, store, database, tmp_path, query, formulas):
    spark.read.format("jdbc").options(url=database, query=query).load().write.json(str(tmp_path / "h"))
    (event,) = store.events()
    assert [step.expression for step in event.steps] == formulas
    assert "98765" not in repr(event._replace(id="", time=0, run_id="", engine=()))
