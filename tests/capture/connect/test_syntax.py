"""Taking a command's text apart, with no Spark."""

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from spark_lineage import sql_text
from spark_lineage.capture.connect import syntax
from spark_lineage.capture.connect.syntax import (
    Alteration,
    Definition,
    Insertion,
    Modification,
    Rows,
    When,
)
from spark_lineage.model import Action, Domain, Version
from spark_lineage.plan.effects import Mode
from spark_lineage.plan.sql_tokens import Tokens, Unrecognized

Q, T, TABLE, VIEW = "SELECT a FROM s", ["t"], Domain.TABLE, Domain.VIEW
VALUES = {":db || '.t'": "shop.t", "target": "`a.b`"}


def insertion(mode=Mode.APPEND, query=Q, table=T, **more):
    return Insertion(table, None, mode, query, **more)


COMMANDS = {
    f"insert into table `t` {Q};": insertion(),
    f"INSERT INTO t (values, `from`) ({Q})": insertion(query=f"({Q})", columns=["values", "from"]),
    f"INSERT INTO t ({Q}) UNION {Q}": insertion(query=f"({Q}) UNION {Q}"),
    "INSERT INTO t TABLE s": insertion(query="TABLE s"),
    "INSERT INTO values VALUES (1)": insertion(query="VALUES (1)", table=["values"]),
    f"INSERT INTO IDENTIFIER(:db || '.t') BY NAME {Q}": insertion(table=["shop", "t"], is_by_name=True),
    f"INSERT INTO s.IDENTIFIER(target) {Q}": insertion(table=["s", "a.b"]),
    f"INSERT WITH SCHEMA EVOLUTION INTO t {Q}": insertion(),
    f"WITH s AS (SELECT 1) INSERT OVERWRITE t PARTITION (d) {Q}": insertion(
        Mode.OVERWRITE, f"WITH s AS (SELECT 1) {Q}"
    ),
    f"INSERT OVERWRITE t PARTITION (d = 1, e) {Q}": insertion(Mode.OVERWRITE_SOME, fixed=["d"]),
    f"INSERT OVERWRITE t WITH ('Branch' = 'b') {Q}": insertion(Mode.OVERWRITE, options={"branch": "b"}),
    f"INSERT INTO t REPLACE WHERE a IN (SELECT 1) AND b IS DISTINCT FROM 2 {Q}": insertion(
        Mode.OVERWRITE_SOME
    ),
    f"INSERT INTO t REPLACE WHERE true {Q}": insertion(Mode.OVERWRITE_ALL),
    f"INSERT INTO t REPLACE USING (a, b) {Q}": insertion(Mode.OVERWRITE_SOME),
    f"INSERT INTO t AS x REPLACE ON x.a = y.a ({Q}) AS y": insertion(Mode.OVERWRITE_SOME, f"({Q})"),
    f"INSERT OVERWRITE DIRECTORY USING csv OPTIONS (path '/p') {Q}": Insertion(
        None, "/p", Mode.OVERWRITE, Q, format="csv"
    ),
    f"CREATE TABLE t USING x OPTIONS (table 'other', a.b = 1) AS {Q}": Definition(
        T, TABLE, Mode.NEW, Q, options={"table": "other", "a.b": "1"}
    ),
    f"REPLACE TABLE t TBLPROPERTIES (select = 1) AS ({Q})": Definition(T, TABLE, Mode.REPLACE, f"({Q})"),
    "CREATE TABLE IF NOT EXISTS t (table INT, b INT) STORED AS ORC": Definition(T, TABLE, Mode.NEW),
    "CREATE TABLE t (values ARRAY<INT>)": Definition(T, TABLE, Mode.NEW),
    "CREATE TABLE t (table STRING)": Definition(T, TABLE, Mode.NEW),
    "CREATE TABLE t SHALLOW CLONE s VERSION AS OF 1": Definition(
        T, TABLE, Mode.NEW, clone_of=["s"], version=Version("1")
    ),
    f"CREATE GLOBAL TEMP VIEW t (x COMMENT 'c') AS {Q}": Definition(
        ["global_temp", "t"], VIEW, Mode.NEW, Q, ["x"], is_temporary=True
    ),
    f"CREATE VIEW t WITH SCHEMA EVOLUTION AS {Q}": Definition(T, VIEW, Mode.NEW, Q),
    f"CACHE TABLE t {Q}": Definition(T, TABLE, Mode.NEW, Q, is_temporary=True),
    f"ALTER VIEW t AS {Q}": Definition(T, VIEW, Mode.OVERWRITE, Q),
    "DROP VIEW IF EXISTS IDENTIFIER(:db || '.t')": Alteration(Action.DROP, ["shop", "t"], VIEW),
    "TRUNCATE TABLE t": Alteration(Action.OVERWRITE, T, TABLE),
    "ALTER TABLE t RENAME TO s.u": Alteration(Action.RENAME, T, TABLE, new_name=["s", "u"]),
    "ALTER TABLE t RENAME COLUMN a.b TO c": Alteration(
        Action.RENAME_COLUMN, T, TABLE, [["a", "b"]], ["c"]
    ),
    "ALTER TABLE t ADD COLUMNS (a STRUCT<x: INT, y: MAP<INT, INT>>, b DECIMAL(1, 1))": Alteration(
        Action.ADD_COLUMN, T, TABLE, [["a"], ["b"]]
    ),
    "ALTER TABLE t DROP COLUMN IF EXISTS a, b.c": Alteration(
        Action.DROP_COLUMN, T, TABLE, [["a"], ["b", "c"]]
    ),
    "ALTER TABLE t REPLACE COLUMNS (a INT)": Alteration(Action.DROP_COLUMN, T, TABLE, [["a"]], (), True),
    "WITH c AS (SELECT 1) UPDATE t x SET x.a = b = 1, c = DEFAULT WHERE d": Modification(
        T, "WITH c AS (SELECT 1)", "t x", [When(Rows.TARGET, "d", {"x.a": "b = 1", "c": "NULL"})]
    ),
    "DELETE FROM t": Modification(T, "", "t", [When(Rows.TARGET, "", {})]),
    """MERGE INTO t USING (VALUES (1)) AS s(a) ON t.a = s.a
    WHEN MATCHED AND CASE WHEN b THEN c END THEN UPDATE SET *
    WHEN NOT MATCHED BY TARGET THEN INSERT (a) VALUES (f(a, 1))
    WHEN NOT MATCHED BY SOURCE THEN DELETE""": Modification(
        T,
        "",
        "t",
        [
            When(Rows.MATCHED, "CASE WHEN b THEN c END", None),
            When(Rows.SOURCE, "", {"a": "f(a, 1)"}),
            When(Rows.TARGET, "", {}),
        ],
        "(VALUES (1)) AS s(a)",
        "s",
        "t.a = s.a",
    ),
}


def parse(text):
    def ask(expression):
        if expression not in VALUES:
            raise Unrecognized
        return VALUES[expression]

    return syntax.parse(Tokens.of(text, ask))


def plain(record):
    return [(list(value) if isinstance(value, tuple) else value) for value in record]


@pytest.mark.parametrize("text", COMMANDS)
def test_a_command_is_taken_apart(text):
    assert [plain(part) for part in parse(text)] == [plain(COMMANDS[text])]


def test_each_insert_of_several_gets_the_shared_source():
    found = parse("WITH s AS (SELECT 1) FROM s INSERT INTO t SELECT a INSERT INTO u SELECT b")
    assert [(part.table, part.query) for part in found] == [
        (["t"], "WITH s AS (SELECT 1) FROM s SELECT a"),
        (["u"], "WITH s AS (SELECT 1) FROM s SELECT b"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "CREATE FUNCTION f() RETURNS TABLE RETURN SELECT 1",
        "CREATE MATERIALIZED VIEW v AS SELECT 1",
        "CREATE VIEW v WITH METRICS LANGUAGE YAML AS $$ source: t $$",
        "CREATE TABLE t STORED AS ORC AS MAP a USING 'cat'",
        "INSERT INTO IDENTIFIER(unheard) SELECT 1",
        "INSERT INTO t SIDEWAYS SELECT 1",
        "MERGE INTO t USING s ON true WHEN MATCHED THEN UPDATE SET * EXCEPT (a)",
        "UPDATE t SET a = s.a FROM s WHERE t.b = s.b",
        "DELETE FROM t USING s WHERE t.b = s.b",
        "ALTER TABLE t SET LOCATION '/p'",
    ],
)
def test_what_is_not_understood_whole_is_refused(text):
    with pytest.raises(Unrecognized):
        parse(text)


def test_sqlglot_finds_the_same_targets():
    compared = 0
    for text, part in COMMANDS.items():
        tree = sqlglot.parse_one(text, "spark", error_level=sqlglot.ErrorLevel.IGNORE)
        name = part.name if isinstance(part, Definition | Alteration) else part.table
        table = (
            tree.this.find(sqlglot.exp.Table) if isinstance(tree.this, sqlglot.exp.Expression) else None
        )
        if table and name and "IDENTIFIER" not in text:
            assert table.name == name[-1], text
            compared += 1
    assert compared >= 15


@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(list(COMMANDS)), st.data())
def test_a_damaged_command_is_taken_apart_or_refused(text, data):
    words = [token.text for token in sql_text.tokens(text)]
    start, length = data.draw(st.integers(0, len(words))), data.draw(st.integers(1, 4))
    try:
        found = parse(" ".join(words[:start] + words[start + length :]))
    except Unrecognized:
        return
    assert all(isinstance(part, syntax.Parsed) for part in found)
