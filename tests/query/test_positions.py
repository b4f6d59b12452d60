"""Readers that find the columns of CSV files by position."""

from functools import partial

import pytest

import spark_lineage as spl
from spark_lineage.model import Action, Column, Files
from tests.events import dataset, event, short, store_of, write

CSV, HEADED = Files("csv", ","), Files("csv", ",", by_header=True)


@pytest.mark.parametrize("files", [CSV, HEADED])
@pytest.mark.parametrize("day", ["", "/2027-03-02"])
def test_a_use_of_a_position_is_a_use_of_each_name(files, day):
    first = f"/p{day.replace('02', '01')}"
    store = store_of(
        write("db.h", {"id": f"{first}.id"}, reads=[dataset(first, ["id", "mail", "fax"], files=files)]),
        write("db.t", {"x": f"/p{day}.b"}, reads=[dataset(f"/p{day}", "abc", files=CSV)]),
    )
    assert {row.column for row in spl.unused_columns("/p", store=store)} == {"fax", "c"}
    assert [(short(r.dataset), r.column) for r in spl.impact("/p.mail", store=store)] == [("t", "x")]
    spl.tag("/p.mail", store=store)
    assert [row.column for row in spl.check_tag(store=store)] == ["x"]


@pytest.mark.parametrize(("files", "wanted"), [(CSV, {("t", "NAMED"), ("u", "ROWS")}), (HEADED, set())])
def test_a_column_that_goes_shifts_those_after_it(files, wanted):
    store = store_of(
        write(dataset("/p", "abc", files=CSV), {name: f"db.s.{name}" for name in "abc"}),
        write("db.t", {"x": "/p.b"}, reads=[dataset("/p", "abc", files=files)]),
        write("db.u", {"y": "db.t.x"}),
    )
    found = {(short(r.dataset), r.why) for r in spl.impact("/p.a", store=store)}
    assert found == wanted
    assert spl.impact("/p.c", store=store) == []


@pytest.mark.parametrize(
    ("subtype", "wanted"), [("IDENTITY", {("u", "ROWS")}), ("TRANSFORMATION", set())]
)
def test_so_does_a_column_that_is_only_copied_on_its_way_to_the_files(subtype, wanted):
    store = store_of(
        write("db.m", {"a": f"db.s.a:{subtype}", "b": "db.s.b"}),
        write(dataset("/p", "ab", files=CSV), {name: f"db.m.{name}" for name in "ab"}),
        write("db.t", {"x": "/p.b"}, reads=[dataset("/p", "ab", files=CSV)]),
        write("db.u", {"y": "db.t.x"}),
    )
    found = {(short(r.dataset), r.why) for r in spl.impact("db.s.a", store=store)}
    assert found == {("m", subtype), ("/p", "IDENTITY"), ("t", "NAMED"), *wanted}


@pytest.mark.parametrize("is_table_first", [False, True])
@pytest.mark.parametrize("action", [Action.OVERWRITE, Action.APPEND])
def test_a_table_over_the_files_has_their_columns_under_its_own_names(is_table_first, action):
    made = [
        partial(write, dataset("/p", "abc", files=CSV), {n: f"db.s.{n}" for n in "abc"}, action),
        partial(event, "create", dataset("db.over", "uvw", "/p")),
    ]
    first = [make() for make in (made[::-1] if is_table_first else made)]
    read = dataset("db.over", "uvw", "/p", files=Files("csv"))
    store = store_of(*first, write("db.t", {"x": "db.over.v"}, reads=[read]))
    assert len(store.index().dataset("/p").columns) == 3
    assert [row.column for row in spl.unused_columns("over", store=store)] in (["c"], ["w"])
    assert [(short(r.dataset), r.column) for r in spl.impact("over.v", store=store)] == [("t", "x")]


def test_a_strict_reader_needs_every_position():
    store = store_of(
        write(dataset("/p", "abc", files=CSV), {name: f"db.s.{name}" for name in "abc"}),
        write("db.t", {"x": "/p.a"}, reads=[dataset("/p", "abc", files=CSV._replace(is_strict=True))]),
        write("db.u", {"y": "db.t.x"}),
    )
    assert spl.unused_columns("/p", store=store) == []
    assert {(short(r.dataset), r.why) for r in spl.impact("/p.c", store=store)} == {
        ("t", "NAMED"),
        ("u", "ROWS"),
    }


@pytest.mark.parametrize(
    ("files", "columns"),
    [
        (CSV, ["id", "mail", "_corrupt_record"]),
        (Files("json", record="bad"), ["id", "Bad"]),
        (Files("json", record="v"), ["v"]),
    ],
)
def test_a_column_of_whole_records_holds_all_the_others(files, columns):
    plain = dataset("/p", ["id", "mail"], files=files._replace(record=""))
    store = store_of(
        write("db.h", {"id": "/p.id"}, reads=[plain]),
        write("db.t", {"x": f"/p.{columns[-1]}"}, reads=[dataset("/p", columns, files=files)]),
    )
    spl.tag("/p.mail", store=store)
    assert [(short(row.dataset), row.state) for row in spl.check_tag(store=store)] == [("t", "raw")]
    assert [(r.column, r.why) for r in spl.impact("/p.mail", store=store) if r.column] == [
        ("x", "OPAQUE")
    ]
    assert spl.unused_columns("/p", store=store) == []


def test_a_readers_own_type_erases_no_known_field():
    who = Column("who", "struct", (Column("mail", "string"), Column("age", "int")))
    schemas = who, Column("who", "int"), who._replace(fields=who.fields[1:])
    reads = (dataset("/p", ["id", one], files=Files("json")) for one in schemas)
    store = store_of(*(write("db.t", {"id": "/p.id"}, reads=[read]) for read in reads))
    spl.tag("/p.who.mail", store=store)
    assert [(row.column, row.path) for row in spl.tagged(store=store)] == [("who", ("mail",))]
