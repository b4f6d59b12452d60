"""What reports and exports ask of a snapshot."""

import pytest

import spark_lineage as spl
from spark_lineage.model import Action, Domain, Kind
from spark_lineage.query.producers import producers as held_by
from tests.events import (
    append,
    collect,
    column,
    create,
    dataset,
    event,
    rename,
    store_of,
    write,
)


def producers(store, reader, source=0):
    return [(made.id, names) for made, names in held_by(store.index(), reader, source)]


def test_producers_are_what_the_source_held_at_the_time():
    old, first, more = (
        each("db.b", {"x": f"db.a.{n}"}) for n, each in enumerate((write, write, append))
    )
    reader = write("db.c", {"x": "db.b.X"})
    store = store_of(old, first, more, write("db.b", {"x": "db.n.x"}), event("drop", "db.b"))
    assert producers(store, reader) == [(first.id, {"X": "x"}), (more.id, {"X": "x"})]


def test_producers_follow_renames_and_locations():
    made = create("db.b", {"x": "db.a.x", "y": "db.a.y"}, location="/w/b")
    changes = [rename("db.b", "db.r", "/w/r"), column("drop", "db.r", "y"), column("add", "db.r", "y")]
    store = store_of(made, *changes, column("rename", "db.r", "x", value="z"))
    reader = write("db.c", {"x": "/w/r.z /w/r.y"})
    assert producers(store, reader) == [(made.id, {"z": "x"})]
    assert store.index().display_name(dataset("/w/r"), reader.time) == "spark_catalog.db.r"


def test_an_unstored_reader_may_be_the_first_to_know_a_location_or_a_real_name():
    made = write("/w/b", {"f(***)": "db.a.x"})
    reader = write("db.c", {"x": "db.b.f(1)"}, reads=[dataset("db.b", location="/w/b")])
    assert producers(store_of(made), reader) == [(made.id, {"f(1)": "f(***)"})]


def test_a_run_may_write_what_it_had_read_from_a_table_that_it_has_dropped():
    made, drop = create("db.b", {"x": "db.a.x"}), event("drop", "db.b", run_id="r")
    cached, other = (write(f"db.{run}", {"x": "db.b.x"}, run_id=run) for run in "rs")
    store = store_of(made, drop, cached)
    assert (producers(store, cached), producers(store, other)) == ([(made.id, {"x": "x"})], [])
    assert list(store.edges()) == []


def test_a_view_shows_what_its_table_held_when_the_view_was_read():
    view = create("db.v_", {"x": "db.b.x"})
    then, reader, later = (
        write("db.b", {"x": "db.a.x"}),
        write("db.c", {"x": "db.v_.x"}),
        write("db.b", {"x": ""}),
    )
    store = store_of(view, then, reader, later)
    ((as_read, _),) = held_by(store.index(), reader, 0)
    assert [producers(store, each)[0][0] for each in (as_read, view)] == [then.id, later.id]


@pytest.mark.parametrize("action", [Action.OVERWRITE, Action.APPEND])
def test_a_job_that_rewrites_its_input_leads_back_in_a_few_steps(action):
    base = write("db.b", {"x": "db.a.x"})
    daily = [write("db.b", {"x": "db.b.x"}, action) for _ in range(50)]
    index = store_of(base, *daily).index()
    found = [daily[-1]]
    for each in found:
        found += [made for made, _ in held_by(index, each, 0) if made not in found]
    assert set(found) == {daily[-1], daily[0], base}


def test_runs():
    events = [write("db.b", {"x": "db.a.x"}, run_id="r", job=job) for job in "ji"]
    store = store_of(
        *events, event("drop", "db.n", run_id="r", job="j"), collect({"x": "db.b.x"}, run_id="s")
    )
    spl.tag("b.x", store=store)
    assert [(run.run_id, run.jobs, run.events) for run in store.runs()] == [
        ("r", ("i", "j"), 3),
        ("s", ("job",), 1),
    ]
    assert store.index().run_events("r") == events


def test_edges_are_flat_rows():
    made = write(
        "/p", {"s": "db.a.t/u/v>w:AGGREGATION!"}, rows="db.a.k:JOIN", run_id="r", time=0, kind=Kind.DML
    )
    source, process = (
        (Domain.TABLE, "spark_catalog.db.a"),
        ("DML", "job", "r", "1970-01-01T00:00:00.000000+00:00"),
    )
    assert set(store_of(made).edges()) == {
        (*source, "t", "u.v", "STAGE", "/p", "s", "w", "DIRECT", "AGGREGATION", True, *process),
        (*source, "k", "", "STAGE", "/p", None, "", "INDIRECT", "JOIN", False, *process),
    }
