"""What ran, followed backwards."""

import pytest

from spark_lineage.model import Action
from spark_lineage.query.flow import Flow, Walk
from tests.events import append, column, create, dataset, event, rename, store_of, write


def producers(store, reader):
    found = Walk(store.index()).write(reader).producers(0)
    return [(made.event.id, names) for made, names in found.items()]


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
    (as_read,) = (write.event for write in Flow([reader], store.index()).targets[0].earlier())
    assert [producers(store, each)[0][0] for each in (as_read, view)] == [then.id, later.id]


@pytest.mark.parametrize("action", [Action.OVERWRITE, Action.APPEND])
def test_a_job_that_rewrites_its_input_leads_back_in_a_few_steps(action):
    base = write("db.b", {"x": "db.a.x"})
    daily = [write("db.b", {"x": "db.b.x"}, action) for _ in range(50)]
    flow = Flow([daily[-1]], store_of(base, *daily).index())
    # An append also shows the run before it, which stands for all those whose rows it read.
    between = [daily[-2]] * (action is Action.APPEND)
    assert [each.event for each in flow.writes] == [base, daily[0], *between, daily[-1]]


HABITS = {
    "an overwrite": lambda day: [write("db.b", {"x": "db.a.x"})],
    "an append": lambda day: [append("db.b", {"x": "db.a.x"})],
    "a truncate and an insert": lambda day: [
        event("overwrite", "db.b"),
        append("db.b", {"x": "db.a.x"}),
    ],
    "a table made anew": lambda day: [event("drop", "db.b"), create("db.b", {"x": "db.a.x"})],
    "a rewrite": lambda day: [write("db.b", {"x": "db.a.x db.b.x"})],
    "a rewrite that shifts a column": lambda day: [write("db.b", {"x": "db.b.y", "y": "db.a.x"})],
    "a merge and a delete": lambda day: [
        append("db.b", {"x": "db.b.y", "y": "db.a.x"}, rows="db.b.x"),
        append("db.b", {}, rows="db.b.y"),
    ],
    "two jobs in turn": lambda day: [write("db.b", {"x": f"db.a{day % 2}.x"})],
}


@pytest.mark.parametrize("habit", HABITS)
def test_more_days_of_the_same_jobs_add_no_write_to_the_flow(habit):
    def size(days):
        events = (
            e for day in range(days) for e in (*HABITS[habit](day), append("db.c", {"x": "db.b.x"}))
        )
        return len(Flow(None, store_of(*events).index()).writes)

    assert size(20) == size(60) < 20


@pytest.mark.parametrize(
    "habit",
    [
        lambda day: [
            write("db.s", {"x": f"/in/{day}.x"}),
            append("db.b", {"x": "db.s.x"}, rows="db.b.x"),
        ],
        lambda day: [write("db.b", {"x": "db.b.y db.a.x", "y": "db.b.x"})],
    ],
    ids=["a merge from a new folder each day", "a swap"],
)
def test_where_every_run_differs_the_links_grow_only_as_the_runs_do(habit):
    def links(days):
        events = (e for day in range(days) for e in (*habit(day), append("db.c", {"x": "db.b.x"})))
        return sum(len(list(each.earlier())) for each in Flow(None, store_of(*events).index()).writes)

    assert links(60) < 3.2 * links(20)
