"""On seeded daily pipelines the answers agree with a simulation, whether or not runs are left out."""

import os
import re
from math import inf

import pytest

import spark_lineage as spl
from spark_lineage import codec
from spark_lineage.index.selection import Span
from spark_lineage.index.snapshot import Index
from spark_lineage.query import listing, thinning
from spark_lineage.query.edges import edges
from spark_lineage.query.names import column_name
from tests.documents import store_report
from tests.events import append, event, store_of, write
from tests.histories import FIELDS, Lake, fields_in, fields_of

SEEDS = range(int(os.environ.get("SEEDS", "12")))
CURRENT = ("ACTIVE", "EARLIER_OBJECT", "EARLIER_RUN")
RAW = {"r": "db.r", "s": "db.s", "i": "/lake/i/2027-01-01"}


def summarized(events, batch=12):
    """The index of a store that was compacted after every few events."""
    tables = store_of()._tables()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thinning, "FEWEST", 1)
        for at in range(0, len(events), batch):
            tables.add(map(codec.split, events[at : at + batch]))
            for made in list(thinning.new_summaries(tables)):
                made.add_to(tables)
    return Index(tables)


def unthinned(index, as_of=inf):
    return Index(index.tables, as_of, [Span(None, as_of)])


@pytest.fixture(scope="module", params=SEEDS)
def lake(request):
    lake = Lake(request.param, days=30)
    tags = [
        event("tag", name, field=field, value=".".join((raw, *field)), time=1.7e9 - 1, run_id="", job="")
        for raw, name in RAW.items()
        for field in FIELDS
    ]
    lake.thin = summarized(tags + lake.events)
    lake.indexes = lake.thin, unthinned(lake.thin)
    return lake


def test_why_gives_exactly_the_sources(lake):
    for index in lake.indexes:
        for name, rows in lake.tables().items():
            for field in FIELDS:
                found = spl.why(column_name(name, field), store=index)
                assert fields_in(r for r in found if r.origin == "source") == {
                    raw for raw, _ in rows[field]
                }


def test_tags_miss_no_holder(lake):
    for index in lake.indexes:
        found = {
            (row.tag, field, row.state)
            for row in spl.tagged(store=index)
            if row.status in CURRENT
            for field in fields_of(row.dataset, row.column, row.path)
        }
        for name, rows in lake.tables().items():
            for field, (raw, is_masked) in ((f, one) for f in FIELDS for one in rows[f]):
                (place,) = fields_of(name.removeprefix("db."), field[0], field[1])
                assert (raw, place, "raw") in found or (is_masked and (raw, place, "masked") in found)


def test_the_report_of_an_old_run_has_exactly_its_sources(lake):
    for run_id in list(lake.computed)[5::23]:
        target = store_report(lake.thin, run_id).document()["targets"][-1]
        for column, trace in target["traces"].items():
            listed = (
                fields_of(each["src_name"], each["col"], each["path"]) for each in trace["sources"]
            )
            assert set().union(*listed) == {
                raw for f in "fg" for raw, _ in lake.computed[run_id][column, f]
            }


def of_any_run(name):
    """A summary keeps only some of the scratch tables that are named after their run."""
    return re.sub(r"_r\d+", "", name)


def impacts(name, index):
    rows = spl.impact(name, store=index)
    return {(*row[1:5], of_any_run(row.via)) for row in rows if row.status in CURRENT}


def last_uses(name, index):
    rows = sorted(spl.uses(name, store=index), key=lambda row: row.last_used)
    return {(*row[:4], of_any_run(row.target), row.job): row for row in rows}


def answers(index):
    names = [
        column_name(content.name, (column,))
        for content in index.contents()
        for column in content.columns
    ]
    return {
        "list": list(listing.datasets(index)),
        "edges": set(edges(index)),
        "tags": {row[:5] for row in spl.tagged(store=index) if row.status in CURRENT},
        "unused": spl.unused_columns(store=index),
        "uses": [last_uses(content.name, index) for content in index.contents()],
        "blame": [spl.blame(name, store=index) for name in names],
        "impact": [impacts(name, index) for name in names],
    }


def test_a_summary_changes_no_answer(lake):
    assert answers(lake.thin) == answers(unthinned(lake.thin))
    then = lake.events[len(lake.events) * 2 // 3].time
    assert answers(lake.thin.until(then)) == answers(unthinned(lake.thin, then))


def test_a_current_edge_is_the_same_from_both_ends_and_ends_at_no_scratch_table(lake):
    index = lake.thin
    flat = {(e.source, e.source_column, e.target, e.target_column) for e in edges(index)}
    names = [column_name(content.name, (column,)) for content in index.contents() for column in "xy"]
    for direction in ("UPSTREAM", "DOWNSTREAM"):
        rows = (
            row for name in names for row in spl.get_lineage(name, "COLUMN", direction, 1, store=index)
        )
        assert {(*row[2:4], *row[5:7]) for row in rows} == flat
    assert not [edge for edge in flat if "stg" in edge[0]]


def test_daily_exports_of_a_growing_table_are_one_write_until_its_source_changes():
    store, exports = store_of(), []
    for day, source in enumerate("aaabb", 1):
        store.append(append("db.sales", {"x": f"db.{source}.x"}))
        store.append(write(f"/export/2027-01-0{day}", {"x": "db.sales.x"}))
        exports.append(
            [one["name"] for one in store_report(store).document()["targets"]].count("/export")
        )
    assert exports == [1, 1, 1, 2, 2]


def test_the_last_run_of_a_job_is_found_among_those_left_out(lake):
    then = lake.thin.until(lake.events[len(lake.events) // 2].time)
    last = {event.job: event.run_id for event in lake.events if event.time <= then.as_of}
    runs = then.runs()
    for job, run_id in last.items():
        assert then.last_runs({job}) == [run for run in runs if run.run_id == run_id]
