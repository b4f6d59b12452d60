"""Our events beside those of OpenLineage's Spark agent and in Marquez; its and dbt's in a store."""

import json
import shutil
import subprocess
import sys
import uuid

import pytest
import requests
from jsonschema import ValidationError

import spark_lineage as spl
from spark_lineage.output.openlineage.runs import run_event
from tests.events import write
from tests.integration import dbt
from tests.integration.schemas import validate


@pytest.fixture(scope="module")
def folder(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("openlineage")
    postgres.sql("CREATE DATABASE shop")
    arguments = [folder, postgres.url("shop"), postgres.user, postgres.password]
    subprocess.run([sys.executable, "-m", "tests.integration.openlineage_job", *arguments], check=True)
    return folder


@pytest.fixture(scope="module")
def ours(folder):
    """What the session sent, then what only a replay of its store sends."""
    sent, replayed = json.loads((folder / "ours.json").read_text()), []
    spl.replay_openlineage(folder / "store", replayed.append)
    runs = {event["run"]["runId"] for event in sent}
    assert len(runs) >= 7
    return sent + [event for event in replayed if event["run"]["runId"] not in runs]


def test_each_run_starts_and_ends_once(ours, postgres):
    runs = {}
    for event in ours:
        runs.setdefault(event["run"]["runId"], []).append(event["eventType"])
    done = ["START", "COMPLETE"]
    assert list(runs.values()) == [done] * 5 + [["START", "FAIL"]] + [done] * 3
    assert postgres.password not in json.dumps(ours)


def test_events_are_valid(ours):
    keys = {"JobNamespace": "prod", "JobName": "dag.task", "RunId": str(uuid.uuid4())}
    engine = [
        (f"spark.openlineage.{p}{k}", v) for p in ("parent", "rootParent") for k, v in keys.items()
    ]
    gaps = write("/out", {"lost": ("unknown", ""), "hop": ("opaque", "/raw.a")}, engine=tuple(engine))
    for event in [*ours, run_event([gaps], "COMPLETE")]:
        validate(event)
    broken = run_event([gaps], "COMPLETE")
    broken["run"]["facets"]["parent"]["run"]["runId"] = "nightly"
    with pytest.raises(ValidationError):
        validate(broken)


def test_dataset_names_and_symlinks_are_the_agents(folder, ours):
    def names(events):
        datasets = [dataset for event in events for dataset in event["inputs"] + event["outputs"]]
        links = [(d, d.get("facets", {}).get("symlinks", {}).get("identifiers", [])) for d in datasets]
        pairs = {
            (d["namespace"], d["name"], i["namespace"], i["name"]) for d, found in links for i in found
        }
        return {(d["namespace"], d["name"]) for d in datasets if d["namespace"] != "inmemory://"}, pairs

    agents = names(map(json.loads, (folder / "both.jsonl").read_text().splitlines()))
    *kept, _, drop = ours
    assert names(kept) == agents
    (dropped,) = drop["outputs"]  # It has no files any more.
    assert (dropped["namespace"], dropped["name"]) in {pair[2:] for pair in agents[1]}
    assert [len(found) for found in agents] == [8, 3]


def test_marquez_gives_the_column_lineage_back(folder, ours, marquez):
    def lineage():
        query = {"nodeId": f"dataset:file:{folder}/export", "depth": 10}
        nodes = requests.get(f"{marquez}/api/v1/column-lineage", query, timeout=30).json()["graph"]
        return {
            tuple(
                f"{end['dataset'].rpartition('/')[2]}:{end['field']}" for end in (source, node["data"])
            )
            for node in nodes
            for source in node["data"]["inputFields"]
            if source["namespace"] != "inmemory://"
        }

    def runs():
        jobs = requests.get(f"{marquez}/api/v1/namespaces/default/jobs", timeout=30).json()["jobs"]
        return {
            (run["id"], run["state"])
            for job in jobs
            if job["parentJobName"]
            for run in job["latestRuns"]
        }

    for event in ours:
        requests.post(f"{marquez}/api/v1/lineage", json=event, timeout=30).raise_for_status()
    ends = {"COMPLETE": "COMPLETED", "FAIL": "FAILED"}
    expected = {(e["run"]["runId"], ends[e["eventType"]]) for e in ours if e["eventType"] in ends}
    edges = {
        ("raw data:ship", "orders:zip"),
        ("raw data:price", "orders:price"),
        ("orders:zip", "totals:zip"),
        ("orders:price", "totals:total"),
        ("totals:zip", "shop.public.totals:zip"),
        ("totals:total", "shop.public.totals:total"),
        ("shop.public.totals:zip", "export:zip"),
        ("shop.public.totals:total", "export:total"),
    }
    assert (lineage(), runs()) == (edges, expected)
    assert spl.replay_openlineage(spl.FileStore(folder / "store"), marquez, timeout=30) == 16
    assert (lineage(), runs()) == (edges, expected)


@pytest.fixture
def copy(folder, tmp_path):
    return spl.FileStore(shutil.copytree(folder / "store", tmp_path / "store"))


def last(name):
    return name.replace("/", ".").rpartition(".")[2]


def reached(store, folder, field, tool):
    rows = spl.impact(f"`{folder}/raw data/2027-01-31`.{field}", store=store)
    return {
        (last(row.dataset), row.column, row.why)
        for row in rows
        if row.tool == tool and row.why != "ROWS"
    }


def test_our_own_events_come_back_with_the_same_edges(folder, ours, copy):
    def edges(store):
        return {(e.source, e.source_column, e.target, e.target_column, e.type) for e in store.edges()}

    assert spl.import_openlineage(ours, store=(back := spl.MemoryStore())).problems == []
    assert edges(back) == edges(copy)
    assert spl.import_openlineage(ours, store=copy).stored == 0


def test_the_agents_events_give_the_column_edges_that_we_record(folder, copy):
    def edges(store):
        found = (e for e in store.edges() if e.source_domain != "MEMORY" and e.target_column)
        return {
            (last(e.source), e.source_column, last(e.target), e.target_column, e.masking) for e in found
        }

    done = spl.import_openlineage(folder / "both.jsonl", store=(theirs := spl.MemoryStore()))
    assert (done.problems, edges(theirs)) == ([], edges(copy))


def test_impact_reaches_a_job_that_only_the_agent_saw(folder, copy):
    assert spl.import_openlineage(folder / "agent.jsonl", store=copy).problems == []
    assert reached(copy, folder, "price", "spark") == {
        ("late", None, "FILTER"),
        ("scala", "twice", "TRANSFORMATION"),
        ("scala", "twice", "IDENTITY"),
        ("late", "twice", "IDENTITY"),
    }
    assert {
        (last(e.source), e.source_column, last(e.target), e.target_column)
        for e in copy.edges()
        if e.tool
    } == {
        ("orders", "price", "scala", "twice"),
        ("orders", "id", "scala", None),
        ("totals", "total", "scala", "twice"),
        ("scala", "twice", "late", "twice"),
        ("scala", "twice", "late", None),
    }
    assert [row.column for row in spl.unused_columns("default.orders", store=copy)] == ["who"]
    assert "'4242'" not in repr(list(copy.events()))


def test_impact_reaches_the_models_of_a_dbt_project(folder, copy, postgres, wheel, tmp_path):
    dbt.build(tmp_path, postgres, wheel, copy.folder.name)
    assert {
        (last(e.source), e.source_column, last(e.target), e.target_column)
        for e in copy.edges()
        if e.tool
    } == {
        ("totals", "total", "gross", "gross"),
        ("totals", "zip", "gross", None),
        ("rates", "rate", "gross", "gross"),
        ("rates", "zip", "gross", None),
        ("gross", "gross", "history", "gross"),
    }
    assert reached(copy, folder, "price", "dbt") == {
        ("gross", "gross", "TRANSFORMATION"),
        ("test", None, "NAMED"),
        ("history", "gross", "IDENTITY"),
        ("everything", "*", "UNKNOWN"),
    }
    spl.tag(f"`{folder}/raw data/2027-01-31`.price", store=copy)
    leaks = {(last(row.dataset), row.state) for row in spl.check_tag("pii", store=copy) if row.tool}
    assert leaks == {("gross", "raw"), ("history", "raw"), ("everything", "unknown")}
    assert spl.search("broken", store=copy) == spl.search("kept", store=copy) == []
    assert dbt.SECRET not in repr(list(copy.events())) and postgres.password not in repr(
        list(copy.events())
    )
