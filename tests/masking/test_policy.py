import pytest

from spark_lineage.masking import names, policy
from spark_lineage.masking.policy import Keep, Literal, Provenance, Use

STRING, FORMAT, KEY = Literal("paid"), Literal("yyyy", use=Use.STRUCTURE), Literal("x", use=Use.KEY)
SHORT, LONG = Literal("1.19", "number"), Literal("4111111111111111", "number")


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMP_LTZ"])
def test_a_date_in_a_generated_name_is_no_plain_number(kind):
    name = f"(born < {kind} '1959-12-31')"
    assert names.rebuilt(name, {"born"}, (), ()) == f"(born < {kind} '***')"
    assert names.rebuilt(name, {"born", "1959", "12", "31"}, (), ()) == name


@pytest.mark.parametrize(
    ("keep", "provenance", "shown"),
    [
        (Keep.DEFAULT, Provenance.TYPED, [FORMAT, SHORT]),
        (Keep.DEFAULT, Provenance.PARAMETER, [SHORT]),
        (Keep.DEFAULT, Provenance.SECRET, []),
        (Keep.DEFAULT, Provenance.DATA, []),
        (Keep.CODE, Provenance.TYPED, [STRING, FORMAT, SHORT, LONG]),
        (Keep.CODE, Provenance.PARAMETER, [SHORT]),
        (Keep.CODE, Provenance.SECRET, []),
        (Keep.CODE, Provenance.DATA, []),
        (Keep.ALL, Provenance.DATA, [STRING, FORMAT, KEY, SHORT, LONG]),
    ],
)
def test_what_each_mode_shows(keep, provenance, shown):
    every = [STRING, FORMAT, KEY, SHORT, LONG]
    assert [one for one in every if policy.is_shown(one, keep, lambda: provenance)] == shown


@pytest.mark.parametrize(
    "number", ["1.19", "86400", "86400000", "0.0000001", "2147483647", "1048576", "1.0E12", "3.1415926"]
)
def test_an_ordinary_constant_is_not_long(number):
    assert not policy.has_long_number(number)


@pytest.mark.parametrize(
    "number", ["1234567", "-20270101", "4111110000000000", "1.234567E8", "0.82736455192", "7654321.0"]
)
def test_an_id_is_long(number):
    assert policy.has_long_number(number)


@pytest.mark.parametrize(
    ("function", "position", "structure", "other"),
    [
        ("date_format", 1, "yyyy-MM-dd'T'HH:mm", "'pepper'"),
        ("to_number", 1, "$999,999,999.99", "4111111111111111"),
        ("from_utc_timestamp", 1, "America/New_York", "hunter2"),
        ("date_trunc", 0, "MONTH", "hunter2"),
        ("get_json_object", 1, "$.items[0]['unit price']", "hunter2"),
        ("concat_ws", 0, " | ", "pepper"),
        ("split", 1, r"\s+", "pepper"),
    ],
)
def test_structure_needs_its_place_and_its_form(function, position, structure, other):
    uses = [(structure, position), (structure, position + 5), (other, position)]
    found = [policy.use_as_argument(Literal(text), function, at) for text, at in uses]
    assert found == [Use.STRUCTURE, Use.VALUE, Use.VALUE]


@pytest.mark.parametrize(
    ("setting", "keep"), [(True, "all"), (False, "default"), (" Code", "code"), ("1", "all")]
)
def test_the_spellings_of_keep_literals(setting, keep):
    assert Keep.of(setting) == keep


def test_another_word_for_keep_literals_is_refused():
    with pytest.raises(ValueError, match=r"keep_literals must be .*not 'some'"):
        Keep.of("some")


@pytest.mark.parametrize(
    ("name", "recorded"),
    [
        ("sum(amount)", "sum(amount)"),
        ("round(email, 2)", "round(email, 2)"),
        ("concat(email, a, (b))", "concat(***)"),
        ("(email = ann@example.com)", "(***)"),
        ("CASE WHEN (email = x) THEN 1 END", "CASE ***"),
        ("concat(email, 4111111111111111)", "concat(***)"),
    ],
)
def test_a_name_whose_formula_was_never_seen(name, recorded):
    assert names.without_formula(name, {"email"}, {"concat", "round"}) == recorded
    assert names.fits(name, recorded)


@pytest.mark.parametrize("name", ["Weight(kg)", "price(eur, net)", "Amount (USD)", "temp[C]", "(blank)"])
def test_a_name_that_people_type_is_not_generated(name):
    assert not names.is_generated(name, {"concat"})
