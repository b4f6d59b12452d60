"""What reports and exports ask of a snapshot."""

import spark_lineage as spl
from spark_lineage.model import Domain, Kind
from tests.events import (
    collect,
    event,
    store_of,
    write,
)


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
        ("DML", "job", "r", "1970-01-01T00:00:00.000000+00:00", None),
    )
    assert set(store_of(made).edges()) == {
        (*source, "t", "u.v", "STAGE", "/p", "s", "w", "DIRECT", "AGGREGATION", True, *process),
        (*source, "k", "", "STAGE", "/p", None, "", "INDIRECT", "JOIN", False, *process),
    }
