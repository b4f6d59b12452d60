"""Where a clause that asks for a version ends, and what it asks for."""

import doctest

import pytest

from spark_lineage.model import Version
from spark_lineage.plan import versions
from spark_lineage.plan.sql_tokens import Tokens


@pytest.mark.parametrize(
    "time",
    [
        "'2027-01-01'",
        "timestamp'2027-01-01' + INTERVAL '1 day'",
        "current_timestamp() - interval 1 day 12 hours",
        "(now())",
        "'2027-01-01'::timestamp",
        "session.cutoff",
        "CAST('2027-01-01' AS TIMESTAMP)",
    ],
)
@pytest.mark.parametrize("after", ["", "old WHERE a", ", other", ")"])
def test_a_time_ends_before_its_alias(time, after):
    asked = {f"string(unix_micros(timestamp({time})))": "1500000"}
    version, rest = versions.of_clause(Tokens.of(f"FOR SYSTEM_TIME AS OF {time} {after}", asked.get))
    assert (version, str(rest)) == (Version(time=1.5), after)


@pytest.mark.parametrize(
    ("clause", "version"),
    [
        ("version as of 007", Version("7")),
        ("VERSION AS OF '7'", Version("7")),
        ("SYSTEM_VERSION AS OF 'Audit'", Version(branch="Audit")),
        ("VERSION AS OF 'main'", None),
        ("VERSION AS OF :unbound", versions.UNKNOWN),
        ("TIMESTAMP AS OF unbound", versions.UNKNOWN),
    ],
)
def test_a_version_is_a_number_or_a_name(clause, version):
    found, rest = versions.of_clause(Tokens.of(f"{clause} old"))
    assert (found, str(rest)) == (version, "old")


@pytest.mark.parametrize(
    ("path", "table", "version"),
    [
        ("/t@V3/", "/t", Version("3")),
        ("/t@20270101000000000", "/t", Version(time=2)),
        ("/t#snapshot_id_5", "/t", Version("5")),
        ("/me@v2.example/t", "/me@v2.example/t", None),
        ("/t#1", "/t#1", None),
    ],
)
def test_a_path_may_end_in_a_version(path, table, version):
    assert versions.of_path(path, lambda expression: "2000000") == (table, version)


def test_the_example_holds():
    assert doctest.testmod(versions) == (0, 1)
