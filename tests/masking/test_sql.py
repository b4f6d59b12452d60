import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spark_lineage.masking import sql

fuzz = settings(max_examples=150, derandomize=True, database=None, deadline=None)


def masked(text):
    return sql.masked(text, lambda literal, typed: typed if literal.type == "number" else "'***'", str)


def secrets(alphabet):
    around = st.text(alphabet, max_size=3)
    return st.builds("{}CANARY{}CANARY{}".format, around, around, around)


def escaped(quote):
    return lambda text: quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


HIDDEN = secrets("a '\"`\\\n-/*$()=;")
PRIVATE = st.one_of(
    HIDDEN.map(escaped("'")),
    HIDDEN.map(escaped('"')),
    secrets('a "`\\\n-/*').map("r'{}'".format),
    secrets("a '\"`-/*").map("-- {}\n".format),
    secrets("a '\"`\n-").map("/* {0} /* {0} */ {0} */".format),
)
PUBLIC = st.sampled_from(["SELECT", "a", "r", "t.b", "`it's`", "`--`", "`a``b`", "1.5", *"(),-*"])


@fuzz
@given(st.lists(PRIVATE | PUBLIC, max_size=8))
def test_sql_loses_strings_and_comments_and_nothing_else(parts):
    text = " ".join(parts)
    kept = [part if "CANARY" not in part else "'***'" for part in parts if part[:2] not in ("--", "/*")]
    assert masked(text).split() == kept
    assert masked(text).count("\n") == text.count("\n")
    assert masked(masked(text)) == masked(text)


@fuzz
@given(st.lists(PRIVATE | PUBLIC, max_size=6).map(" ".join), st.integers(0, 60))
def test_sql_that_is_cut_short_leaks_nothing(text, length):
    assert "CANARY" not in masked(text[:length])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("SET fs.key=CANARY x", "SET fs.key= ***"),
        ("SET VAR top = (SELECT max(a) FROM t)", "SET VAR top = (SELECT max(a) FROM t)"),
        (
            "USING x OPTIONS (pin 1234, a.b = CANARY, url 'x')",
            "USING x OPTIONS (pin ***, a.b = ***, url '***')",
        ),
    ],
)
def test_the_values_of_settings_are_masked(text, shown):
    assert masked(text) == shown


def test_literals_have_their_values():
    found = sql.literals(
        r"a1 > 1.50BD AND t1.b IN ('it\'s', r'\d', 2e3) OR d < INTERVAL '2' DAY IS TRUE"
    )
    assert [literal[:2] for literal in found] == [
        ("1.50", "number"),
        ("it's", "string"),
        ("\\d", "string"),
        ("2e3", "number"),
        ("2", "interval"),
        ("true", "boolean"),
    ]
