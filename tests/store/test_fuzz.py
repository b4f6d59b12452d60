"""Seeded properties of what reads stored events, and of the names that questions are asked by."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spark_lineage as spl
from spark_lineage import naming
from spark_lineage.errors import DamagedError, NewerFormatError
from spark_lineage.model import Column, Dataset, Domain, Input, Origin
from spark_lineage.query import listing
from spark_lineage.query.names import column_name
from spark_lineage.store import codec
from spark_lineage.store.testing import copy
from tests.documents import store_report
from tests.events import store_of, write
from tests.fuzzing import NOISE, PASSWORD, ROOT, SECRET, WORD, fuzz

EVENT = codec.encode(copy("a", "b", 2)._replace(id="0" * 32))
ODD_VALUES = [None, True, -1, 0, 7, 1e300, [], [[]], [""], {}, "", "`.", "\0", "\udcff", "nan", "c.db.a"]
ODD_VALUES += ["drop", "rename", "expire", "create", "tag", "rename_column", "CREATE_VIEW", "MEMORY"]


def ask_everything(store):
    """Only a name that is gone or that is none, or an all-clear, may be refused."""
    index = store.index()
    report = store_report(index)
    json.dumps(report.document()), report.html(), spl.replay_openlineage(store, json.dumps)
    list(store.edges()), store.graph(), store.runs(), spl.tagged(store=index)
    list(listing.datasets(index)), list(listing.search(index, "c"))
    with suppress(spl.IncompleteError):
        spl.diff(store_of(), index), spl.unused_columns(store=index)
    for name in ("a.c", "b.c", "c.c", "b.c.f"):
        for ask in (spl.why, spl.impact, upstream):
            with suppress(spl.NotFoundError, spl.IncompleteError):
                ask(name, store=index)


def upstream(name, store):
    return spl.get_lineage(name, "COLUMN", "UPSTREAM", store=store)


def is_answered(data):
    try:
        event = codec.decode(data)
    except (DamagedError, NewerFormatError):
        return False
    ask_everything(store_of(copy("z", "a", 1), event, copy("b", "c", 3)))
    return True


def mutated(choose):
    """The event, with one value anywhere in it replaced."""
    lines = [json.loads(line) for line in EVENT.splitlines()]
    places = [(line, key) for line in lines for key in line]
    for holder, key in places:
        if isinstance(holder[key], list):
            places += [(holder[key], at) for at in range(len(holder[key]))]
    holder, key = choose.choice(places)
    holder[key] = choose.choice(ODD_VALUES)
    return "\n".join(map(json.dumps, lines)).encode()


def test_an_event_with_any_value_is_refused_or_answered():
    choose = random.Random(0)
    assert 40 < sum(is_answered(mutated(choose)) for _ in range(250)) < 200


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"job":"job"', rb'"job":"\udcff"'), (b"c.db.a", b"c.db."), (b"c.db.b", b"`")],
)
def test_an_event_with_an_odd_name_is_answered(old, new):
    assert old in EVENT and is_answered(EVENT.replace(old, new))


def test_a_read_by_a_call_that_the_event_lacks_is_refused():
    event = copy("a", "b", 1)
    assert not is_answered(codec.encode(event._replace(sources=(event.sources[0]._replace(call=7),))))


@fuzz
@given(st.integers(0, len(EVENT)), st.integers(0, 9), st.binary(max_size=4))
def test_an_event_with_any_bytes_is_refused_or_answered(at, length, data):
    harmed = EVENT[:at] + data + EVENT[at + length :]
    assert is_answered(harmed) or harmed != EVENT


NAME = NOISE.filter(bool)
TABLE = st.builds(naming.table_name, st.lists(NAME, min_size=2, max_size=3))
PATH = st.builds(lambda root, rest: naming.path_name(root + rest), ROOT, NOISE)


@fuzz
@given(TABLE | PATH, NAME)
def test_any_stored_name_can_be_asked_for_reported_and_sent(name, column):
    domain = Domain.STAGE if naming.is_path(name) else Domain.TABLE
    source = Dataset(name, domain, (Column(column),))
    event = write("db.out", {"a": ""}, reads=[source])
    made = event.columns[0]._replace(origin=Origin.COLUMNS, inputs=(Input(0, column),))
    store = store_of(event._replace(columns=(made,)))
    (row,) = spl.get_lineage(column_name(name, (column,)), "COLUMN", "DOWNSTREAM", store=store)
    assert (row.source_object_name, row.source_column_name) == (name, column)
    assert [source["dataset"] for source in store_report(store).document()["sources"]] == [name]
    assert spl.replay_openlineage(store, json.dumps) == 2


@fuzz
@given(NOISE | st.builds("{}{}{}".format, NOISE, st.sampled_from(["b", "b.c", "/w/b"]), NOISE))
def test_any_text_is_found_or_refused(text):
    index = store_of(copy("a", "b", 1)).index()
    try:
        found = spl.impact(text, store=index)
    except (LookupError, ValueError) as error:
        assert isinstance(error, spl.LineageError)
    else:
        assert {row.dataset for row in found} <= {"c.db.b"}


@fuzz
@given(WORD, PASSWORD)
def test_no_password_shows_in_a_stores_name_or_errors(user, password):
    store = spl.FileStore(f"nothing://{user}:{password}@here/lineage")
    with pytest.raises(spl.StoreError, match="at nothing://here/lineage cannot") as raised:
        store.append(copy("a", "b", 1))
    assert SECRET not in f"{store!r} {raised.value}"
