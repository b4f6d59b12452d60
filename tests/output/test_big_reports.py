"""A report grows with the distinct parts of its writes, and says where its budgets ended."""

import json
from pathlib import Path

import pytest

import spark_lineage as spl
from spark_lineage.output import budget, document, steps, trace
from spark_lineage.output.frame import Lineage
from tests import shapes
from tests.documents import checked, store_report
from tests.events import collect, store_of, write


def report_of(events):
    return store_report(store_of(*events), shapes.RUN)


def traces(data):
    return [each for target in data["targets"] for each in target["traces"].values()]


@pytest.fixture
def limit(monkeypatch):
    def limit(free, steps=10**6, sources=10**6):
        monkeypatch.setattr(budget, "FREE", free)
        monkeypatch.setattr(document, "EXTRA_STEPS", steps)
        monkeypatch.setattr(document, "EXTRA_SOURCES", sources)

    return limit


@pytest.mark.parametrize(
    "shape", [shapes.wide, shapes.fan, shapes.chain, lambda tables: shapes.dense(tables, width=4)]
)
def test_four_times_the_plan_is_four_times_the_work_and_the_size(shape, limit, monkeypatch, tmp_path):
    limit(free=5, steps=20, sources=20)
    fit, offered = budget.Budget.fit, []

    def counted(self, items, own=0):
        return fit(self, (offered.append(item) or item for item in items), own)

    monkeypatch.setattr(budget.Budget, "fit", counted)

    def cost(size):
        offered.clear()
        return report_of(shape(size)).save_json(tmp_path / "r").stat().st_size, len(offered)

    assert max(big / small for small, big in zip(cost(80), cost(320), strict=True)) < 4.6


def documented(function):
    page, names = (Path(__file__).parents[2] / "docs/reports.md").read_text(), {}
    exec(page[page.index(f"def {function}(") :].partition("```")[0], names)
    return names[function]


def test_shared_steps_lose_nothing(limit):
    report = report_of([*shapes.dense(8, width=4), *shapes.fan(9)])
    whole = checked(report)
    limit(free=4, steps=30)
    short, all_steps = checked(report), documented("all_steps")
    assert "shared_steps" not in whole
    assert {"shared_steps" in each for each in traces(short)} == {True, False}
    blank = {"role": None, "parents": None}
    for ours, full in zip(traces(short), traces(whole), strict=True):
        assert [s | blank for s in all_steps(short, ours)] == [s | blank for s in full["steps"]]
        assert ours["steps"][-1] == full["steps"][-1]
        assert ours["sources"] == full["sources"]


def test_a_diff_reads_shared_steps(limit):
    events = shapes.dense(8, width=4)
    first, *others = events[0].steps
    changed = [events[0]._replace(steps=(first._replace(expression="0"), *others)), *events[1:]]
    whole = [checked(report_of(each)) for each in (events, changed)]
    limit(free=2, steps=0)
    short = [checked(report_of(each)) for each in (events, changed)]
    assert spl.diff(whole[0], short[0]) == spl.diff(short[0], store_of(*events)) == []
    assert spl.diff(*short) == spl.diff(*whole) != []


def test_sources_past_the_budget_are_unknown_and_never_just_missing(limit, tmp_path, caplog):
    report = report_of(shapes.chain(12))
    whole = checked(report)
    limit(free=3, sources=10)
    cut = checked(report)
    assert ("sources_cut" in whole["meta"], cut["meta"]["sources_cut"]) == (False, True)
    assert [source["id"] for source in cut["sources"]] == [source["id"] for source in whole["sources"]]
    marked = []
    for ours, full in zip(cut["targets"], whole["targets"], strict=True):
        column = ours["traces"]["a"]
        if column != full["traces"]["a"]:
            marked.append((column["origin"], column["note"]))
        if ours["row_sources"] != full["row_sources"] or ours["source_dfs"] != full["source_dfs"]:
            marked.append(tuple(ours["row_gaps"][0].values()))
    assert set(marked) == {("unknown", trace.CUT)}
    assert 2 < len(marked) < 20
    file = report.save_json(tmp_path / "r")
    assert [str(file) in message for message in caplog.messages] == [True]
    with pytest.raises(ValueError, match="compare the runs or stores"):
        spl.diff(file, file)


def test_a_writes_own_edges_are_outside_the_budget(limit):
    limit(free=0, steps=0, sources=0)
    inputs = " ".join(f"db.raw{n}.a" for n in range(9))
    data = checked(report_of([write("db.t", {"a": inputs}, rows=inputs, run_id=shapes.RUN)]))
    (target,) = data["targets"]
    assert len(target["traces"]["a"]["sources"]) == len(target["row_sources"]) == 9
    assert "sources_cut" not in data["meta"]


def test_a_cause_is_named_once_however_many_ways_lead_to_it():
    def level(n):
        event = write(f"db.t{n + 1}", dict.fromkeys("ab", ("opaque", f"db.t{n}.a db.t{n}.b")))
        columns = (made._replace(note=f"{made.column}{n}") for made in event.columns)
        return event._replace(columns=tuple(columns))

    store = store_of(*map(level, range(10)))
    causes = Lineage(collect({"a": "db.t10.a db.t10.b"}), store)["a"].note.split("; ")
    assert sorted(causes) == [f"{column}{n}" for column in "ab" for n in range(10)]


def test_printing_lineage_walks_no_steps(monkeypatch):
    monkeypatch.delattr(steps.StepGraph, "behind")
    assert len(str(Lineage(*shapes.fan(3), store_of())).splitlines()) == 4


def test_the_file_is_the_document(tmp_path, limit):
    limit(free=1, steps=0)
    report = report_of(shapes.fan(3))
    saved = json.loads(report.save_json(tmp_path / "r").read_text())
    assert saved | {"meta": None} == report.document() | {"meta": None}
