"""Readers that find the columns of CSV files by position."""

import pytest

import spark_lineage as spl
from spark_lineage.model import Files
from tests.events import dataset, short, store_of, write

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
