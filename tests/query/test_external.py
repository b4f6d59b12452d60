"""An external table leaves its files behind, and those still hold what was written to it."""

import pytest

import spark_lineage as spl
from spark_lineage.model import Column
from tests.events import append, create, dataset, event, short, store_of, write
from tests.index.test_history import edges
from tests.query.test_daily_histories import summarized

RAW = dataset("db.a", [Column("x", "string", tags=("pii",)), "y"])


def table(location="/p", name="db.t", is_external=True):
    return dataset(name, "x", location, is_external=is_external)


def fill(target, column="x", how=create, **more):
    return how(target, {"x": f"db.a.{column}"}, reads=[RAW], **more)


def copy(source, **more):
    return write("db.c", {"x": f"{source.name}.x"}, reads=[source], **more)


def repointed(day, column):
    return fill(table(f"/snap/2027-01-0{day}"), column, write, kind="CTAS")


def leaks(store, **options):
    return sorted(short(row.dataset) for row in spl.check_tag(store=store, **options))


CASES = {  # the events, where the tagged values are, and the current edges
    "dropped": ([fill(table()), event("drop", "db.t")], ["/p"], set()),
    "a managed table takes its files": (
        [fill(table(is_external=False)), event("drop", "db.t")],
        [],
        set(),
    ),
    "dropped and vacuumed": (
        [fill(table()), event("drop", "db.t"), event("vacuum", "db.t")],
        ["/p"],
        set(),
    ),
    "the files are dropped too": (
        [fill(table()), event("drop", "db.t"), event("drop", "/p")],
        [],
        set(),
    ),
    "the files are overwritten": (
        [fill(table()), event("drop", "db.t"), write("/p", {"x": "db.a.y"})],
        [],
        {"a.y /p.x"},
    ),
    "scratch": (
        [fill(table(), run_id="r"), copy(table(), run_id="r"), event("drop", "db.t", run_id="r")],
        ["/p", "c"],
        {"a.x c.x"},
    ),
    "made again over its files": (
        [fill(table(), how=append), event("drop", "db.t"), event("create", table()), copy(table())],
        ["c", "t"],
        {"t.x c.x"},
    ),
    "made again from other rows": (
        [fill(table()), event("drop", "db.t"), fill(table(), "y"), copy(table())],
        [],
        {"a.y t.x", "t.x c.x"},
    ),
    "replaced in another folder": ([fill(table()), fill(table("/q"), "y")], ["/p"], {"a.y t.x"}),
    "overwritten in a new folder each day": (
        [repointed(1, "x"), copy(table("/snap/2027-01-01")), repointed(2, "y"), repointed(3, "y")],
        ["/snap", "c"],
        {"a.y t.x", "t.x c.x"},
    ),
    "an old day is read by its path": (
        [repointed(1, "x"), repointed(2, "y"), copy(dataset("/snap/2027-01-01", "x"))],
        ["/snap", "c"],
        {"a.y t.x", "/snap.x c.x"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_files_outlive_their_table(case):
    events, holders, current = CASES[case]
    store = store_of(*events)
    assert leaks(store) == holders
    assert edges(store) == current
    listed = {short(row.dataset) for row in spl.impact("a.x", store=store) if row.status == "ACTIVE"}
    assert sorted(listed) == holders


@pytest.mark.parametrize("name", ["/snap/2027-01-01", "/snap"])
def test_the_user_says_that_an_old_folder_is_gone(name):
    store = store_of(repointed(1, "x"), repointed(2, "y"))
    spl.drop(name, store=store)
    assert (leaks(store), edges(store)) == ([], {"a.y t.x"})


def test_that_does_not_cover_the_day_that_the_table_still_has():
    store = store_of(repointed(1, "x"), repointed(2, "x"), event("drop", "/snap"), repointed(3, "y"))
    assert leaks(store) == ["/snap"]


@pytest.mark.parametrize("allow", ["db.t", "db.t*"])
def test_to_allow_a_table_allows_the_files_that_it_left(allow):
    assert leaks(store_of(repointed(1, "x"), repointed(2, "x")), allow=[allow]) == []


def test_it_does_not_allow_another_table_over_them():
    store = store_of(fill(table()), event("drop", "db.t"), event("create", table(name="db.open")))
    assert leaks(store, allow=["db.t*"]) == ["open"]


@pytest.mark.parametrize("gone", [(), (1, 20), range(1, 21)])
def test_a_summary_keeps_the_old_folders(gone):
    days = [
        fill(
            table(f"/snap/2027-01-{day:02}"), "xy"[day > 20], write, kind="CTAS", time=1e9 + day * 86_400
        )
        for day in range(1, 31)
    ]
    drops = [event("drop", f"/snap/2027-01-{day:02}", run_id="", job="") for day in gone]
    assert leaks(summarized(days + drops)) == ["/snap"] * (len(gone) < 20)
