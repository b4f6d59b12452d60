"""Time travel, RESTORE, branches, and a table that is pointed at other files."""

import pytest

import spark_lineage as spl
from spark_lineage.model import Version
from tests.events import append, create, dataset, event, short, store_of, write
from tests.index.test_history import edges
from tests.index.test_parts import flagged, sources


def at(**version):
    return dataset("db.t", "x", version=Version(**version))


def copy(target="db.c", make=write, **version):
    return make(target, {"x": "db.t.x"}, reads=[at(**version)])


def history():
    made = create("db.t", {"x": "db.a.x"}, version="0")
    listed = [
        made,
        append("db.t", {"x": "db.b.x"}, version="1"),
        write("db.t", {"x": "db.n.x"}, version="3"),
    ]
    return [each._replace(committed=each.time - 0.5) for each in listed]


@pytest.mark.parametrize(("number", "expected"), [(0, "a"), (1, "ab"), (2, "n")])
@pytest.mark.parametrize("by", ["id", "time"])
def test_a_read_of_an_earlier_version_leads_to_its_writes(number, expected, by):
    made = history()
    store = store_of(*made, copy(**{by: made[number].version if by == "id" else made[number].committed}))
    assert sources(store, "c.x") == {f"{table}.x" for table in expected}
    for table in "abn":
        spl.tag(f"{table}.x", table, store=store)
    assert {row.tag for row in spl.tagged(store=store) if short(row.dataset) == "c"} == set(expected)


@pytest.mark.parametrize("version", [{"id": "2"}, {"time": 1}, {"branch": "trial"}])
def test_a_version_that_no_recorded_write_made_is_unknown(version):
    store = store_of(*history(), copy(**version))
    assert [(row.origin, row.note[:17]) for row in spl.why("c.x", store=store)] == [
        ("unknown", "no recorded write")
    ]
    spl.tag("a.x", store=store)
    assert [row.state for row in spl.check_tag(store=store) if short(row.dataset) == "c"] == ["unknown"]


def test_a_time_just_before_a_write_whose_commit_is_not_known_is_unknown():
    first, second = write("db.t", {"x": "db.a.x"}, time=1000), write("db.t", {"x": "db.n.x"}, time=5000)
    assert sources(store_of(first, second, copy(time=2000)), "c.x") == {"a.x"}
    assert spl.why("c.x", store=store_of(first, second, copy(time=4999)))[0].origin == "unknown"


def test_restore_brings_back_the_lineage_of_that_version():
    store = store_of(*history(), copy("db.t", id="0"), write("db.c", {"x": "db.t.x"}))
    assert (sources(store, "c.x"), edges(store)) == ({"a.x"}, {"a.x t.x", "t.x c.x"})
    assert flagged(store, "n.x") == set()
    assert flagged(store, "a.x") == {"t.x", "c.x"}


@pytest.mark.parametrize("is_made", [True, False], ids=["seen made", "made unseen"])
def test_a_branch_has_its_own_writes_until_it_is_published(is_made):
    branch, base = at(branch="trial"), create("db.t", {"x": "db.a.x"})
    made = [write(branch, {"x": "db.t.x"})] * is_made
    store = store_of(base, *made, append(branch, {"x": "db.b.x"}), write("db.t", {"x": "db.n.x"}))
    store.append(copy(branch="trial"))
    assert (sources(store, "t.x"), sources(store, "c.x")) == ({"n.x"}, {"a.x", "b.x"})
    assert edges(store) == {"n.x t.x", "b.x t.x", "t.x c.x"}
    store.append(copy("db.t", branch="trial"))
    store.append(event("overwrite", branch))  # DROP BRANCH
    assert sources(store, "t.x") == {"a.x", "b.x"}
    assert flagged(store, "b.x") == {"t.x", "c.x"}
    assert edges(store) == {"a.x t.x", "b.x t.x", "t.x c.x"}


def test_a_table_that_is_pointed_at_other_files_has_their_lineage_and_leaves_its_own():
    green = write("/green", {"x": "db.n.x"})
    blue = create("db.t", {"x": "db.a.x"}, location="/blue")
    store = store_of(green, blue, event("relocate", dataset("db.t", "x", "/green")))
    assert edges(store) == {"n.x t.x", "a.x /blue.x"}
    store.append(event("relocate", dataset("db.t", "x", "/blue")))
    assert edges(store) == {"a.x t.x", "n.x /green.x"}
