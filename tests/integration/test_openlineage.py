"""Our events beside those of OpenLineage's Spark agent, against its schemas, and in a real Marquez."""

import json
import subprocess
import sys
import uuid

import pytest
import requests
from jsonschema import ValidationError

import spark_lineage as spl
from spark_lineage.output.openlineage.runs import run_event
from tests.events import write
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

    agents = names(map(json.loads, (folder / "agent.jsonl").read_text().splitlines()))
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
