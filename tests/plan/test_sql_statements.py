"""What a statement's text tells, with no Spark."""

import doctest

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from spark_lineage import sql_text
from spark_lineage.plan import sql_statements
from spark_lineage.plan.sql_tokens import Tokens

QUERIES = """
SELECT insert, update FROM t
/* INSERT INTO t */ (SELECT 'DELETE FROM t') UNION VALUES (1);
TABLE t |> WHERE a > 1
FROM t SELECT insert
WITH a (x) AS (SELECT 1), b (SELECT 2) SELECT merge, into FROM a
WITH a AS (SELECT 1) (SELECT delete FROM a) ORDER BY 1
WITH a AS (SELECT 1) (SELECT 1)
WITH RECURSIVE a(n) MAX RECURSION LEVEL 3 AS (SELECT 1) FROM a SELECT n
WITH case AS (SELECT 1 case) SELECT * FROM case
"""
WRITE_NOTHING = """
SHOW CREATE TABLE t
EXPLAIN INSERT INTO t SELECT 1
SET a = INSERT INTO t
CREATE OR REPLACE TEMPORARY FUNCTION f() RETURNS INT RETURN SELECT max(a) FROM t
CREATE SCHEMA IF NOT EXISTS s
DROP DATABASE s
CACHE LAZY TABLE t OPTIONS ('storageLevel' 'DISK_ONLY')
REFRESH TABLE t
OPTIMIZE t ZORDER BY a
ALTER TABLE t SET TBLPROPERTIES ('location' = 'x')
ALTER TABLE t ALTER COLUMN a TYPE BIGINT
ALTER TABLE t ADD IF NOT EXISTS PARTITION (location = 'x')
ALTER TABLE t DROP PARTITION (a = 1)
ALTER TABLE t CREATE OR REPLACE BRANCH audit
ALTER TABLE t DROP BRANCH IF EXISTS audit
CALL ice.system.rewrite_data_files('db.t')
EXECUTE IMMEDIATE 'SELECT 1' INTO v
BEGIN DECLARE a INT; l: WHILE a < 1 DO SET a = 1; LEAVE l; END WHILE; SELECT a; END
"""
# Each with its targets. `?` is one that the text does not tell.
MAY_WRITE = """
t -- COPY INTO t FROM '/in' FILEFORMAT = CSV
s.t -- WITH a AS (SELECT 1) UPDATE s.`t` SET x = 1
t -- with a as (select 1), b as (select 2) delete from t
t -- WITH a AS (SELECT 1) MERGE WITH SCHEMA EVOLUTION INTO t USING a ON true WHEN MATCHED THEN DELETE
t u -- FROM s INSERT INTO TABLE t SELECT 1 INSERT OVERWRITE u SELECT 2
./out -- INSERT OVERWRITE LOCAL DIRECTORY '/out' SELECT 1
t -- UPSERT INTO t SELECT 1
t -- RESTORE t TO VERSION AS OF 1
delta./p -- RESTORE TABLE delta.`/p` VERSION AS OF 1
t -- LOAD DATA INPATH '/in' OVERWRITE INTO TABLE t
t -- ALTER TABLE t SET LOCATION '/p'
t -- ALTER TABLE t ADD PARTITION (a = 1) LOCATION '/p'
t -- ALTER TABLE t REPLACE BRANCH main AS OF VERSION 1
t -- CREATE OR REFRESH STREAMING TABLE t AS SELECT 1
v -- REFRESH MATERIALIZED VIEW v
ice.db.t -- CALL ice.system.rollback_to_snapshot('db.t', 1)
ice.db.t -- CALL ice.system.fast_forward(branch => 'main', table => 'ice.db.t', to => 'audit')
ice.db.t -- CALL ice.system.snapshot('db.source', 'db.t')
? -- CALL nightly_load(1)
? -- CREATE FLOW f AS INSERT INTO t SELECT 1
t -- EXECUTE IMMEDIATE 'DELETE FROM t WHERE a = ?' USING 1
t -- EXPLAIN EXECUTE IMMEDIATE 'DELETE FROM t'
? -- EXECUTE IMMEDIATE statement
? -- INSERT INTO t_${day} SELECT 1
? -- BEGIN INSERT INTO IDENTIFIER(name) SELECT 1; END
t u -- repair: BEGIN IF CASE WHEN x THEN y END THEN DELETE FROM t; ELSE DROP TABLE u; END IF; END
t -- BEGIN DECLARE EXIT HANDLER FOR SQLEXCEPTION INSERT INTO t VALUES (1); END
t -- BEGIN CASE a WHEN 1 THEN FOR r AS SELECT 1 DO TRUNCATE TABLE t; END FOR; END CASE; END
"""


def targets(text):
    return [".".join(write.name or "?") for write in sql_statements.possible_writes(Tokens.of(text))]


@pytest.mark.parametrize("text", QUERIES.strip().splitlines())
def test_a_query_writes_nothing(text):
    assert (sql_statements.is_query(text), targets(text)) == (True, [])


@pytest.mark.parametrize("text", WRITE_NOTHING.strip().splitlines())
def test_a_command_that_is_known_to_write_nothing(text):
    assert (sql_statements.is_query(text), targets(text)) == (False, [])


@pytest.mark.parametrize("line", MAY_WRITE.strip().splitlines())
def test_any_other_statement_may_write(line):
    wanted, text = line.split(" -- ")
    assert (sql_statements.is_query(text), targets(text)) == (False, wanted.split())


def test_the_examples_hold():
    assert doctest.testmod(sql_statements) == (0, 2)


fuzz = settings(max_examples=300, derandomize=True, database=None, deadline=None)
PIECES = [
    "a",
    "b1",
    "`x y`",
    "`it's`",
    "`a``b`",
    "'--'",
    r"'it\'s'",
    r"'\\'",
    '"/*"',
    "'`'",
    "(",
    ")",
    ",",
]
PIECES += ["-- it's\n", "/* ' */", "/* a /* ` */ b */", "12", "*", ";"]


@fuzz
@given(st.lists(st.sampled_from(PIECES), max_size=10).map(" ".join))
def test_sqlglot_finds_the_same_tokens(text):
    ours = [token.text for token in sql_text.tokens(text) if token.kind != "comment"]
    assert ours == [text[token.start : token.end + 1] for token in sqlglot.tokenize(text, "spark")]


@fuzz
@given(st.sampled_from((QUERIES + WRITE_NOTHING + MAY_WRITE).split("\n")), st.data())
def test_a_damaged_statement_breaks_nothing(line, data):
    words = [token.text for token in sql_text.tokens(line.rpartition(" -- ")[2])]
    start, length = data.draw(st.integers(0, len(words))), data.draw(st.integers(1, 4))
    text = " ".join(words[:start] + words[start + length :])
    assert not (sql_statements.is_query(text) and targets(text))
