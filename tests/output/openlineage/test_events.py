import json
import uuid
from datetime import UTC, datetime

import pytest

from spark_lineage.model import Column, Domain
from spark_lineage.output.openlineage.names import name_of, symlink_of
from spark_lineage.output.openlineage.runs import run_event
from tests.collector import edges
from tests.events import append, create, dataset, event, rename, write

WAREHOUSE = {"warehouse": "file:/data/wh/"}
HIVE = {"metastore": "thrift://meta:9083,thrift://spare:9083", **WAREHOUSE}
PARENT = str(uuid.uuid4())


def complete(*events, **options):
    return run_event(events, "COMPLETE", **options)


def content(facet):
    return {key: value for key, value in facet.items() if not key.startswith("_")}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("/data/raw dir", ("file", "/data/raw dir")),
        ("s3://bucket/key/path", ("s3://bucket", "key/path")),
        ("s3://bucket", ("s3://bucket", "/")),
        ("gs://bucket/a?b#c", ("gs://bucket", "a?b#c")),
        (
            "abfss://box@account.dfs.core.windows.net/a",
            ("abfss://box@account.dfs.core.windows.net", "a"),
        ),
        ("hdfs://node:8020/a/b", ("hdfs://node:8020", "/a/b")),
        ("dbfs:/mnt/a", ("dbfs", "/mnt/a")),
        ("kafka://broker:9092/20270101", ("kafka://broker:9092", "20270101")),
        ("/logs/2027-01-31", ("file", "/logs")),
        ("/logs/20270131T1200Z", ("file", "/logs")),
        ("/logs/2027/01/31", ("file", "/logs")),
        ("s3://bucket/logs/region=eu/2027-01", ("s3://bucket", "logs")),
        ("/logs/2027-13-01", ("file", "/logs/2027-13-01")),
        ("/logs/2027-01-31.csv", ("file", "/logs/2027-01-31.csv")),
        ("/2027-01-31", ("file", "/2027-01-31")),
    ],
)
def test_files_and_topics_are_named_as_the_agent_names_them(name, expected):
    assert name_of(dataset(name), {}) == expected


@pytest.mark.parametrize(
    ("table", "location", "engine", "name", "symlink"),
    [
        ("db.t", "/data/wh/db.db/t", WAREHOUSE, ("file", "/data/wh/db.db/t"), ("file:/data/wh", "db.t")),
        ("db.t", "/data/wh2/t", WAREHOUSE, ("file", "/data/wh2/t"), None),
        ("db.t", "s3://b/t", HIVE, ("s3://b", "t"), ("hive://meta:9083", "db.t")),
        ("ice.db.t", "s3://b/ice/db/t", HIVE, ("s3://b", "ice/db/t"), ("s3://b/ice", "db.t")),
        ("main.db.t", "s3://b/x", HIVE, ("s3://b", "x"), ("main", "db.t")),
        ("db.v_t", None, HIVE, ("hive://meta:9083", "db.v_t"), None),
        ("db.t", None, {}, ("spark_catalog", "db.t"), None),
        ("postgres://pg:5432/shop.public.t", None, HIVE, ("postgres://pg:5432", "shop.public.t"), None),
    ],
)
def test_a_table_is_named_by_its_files_and_linked_to_its_catalog(table, location, engine, name, symlink):
    found = dataset(table, location=location, domain=Domain.TABLE)
    assert (name_of(found, engine), symlink_of(found, engine)) == (name, symlink)


def test_column_lineage_keeps_kinds_and_lists_row_inputs_once():
    columns = {
        "id": "/raw.id",
        "total": "/raw.price:AGGREGATION /raw.qty:CONDITIONAL /raw.qty:AGGREGATION",
        "zip": "/raw.ship/zip",
        "packed": "/raw.id>key",
    }
    found = complete(write("/out", columns, rows="/raw.day /other.id:JOIN"))
    assert edges(found) == {
        ("id", "/raw", "id", "IDENTITY"),
        ("total", "/raw", "price", "AGGREGATION"),
        ("total", "/raw", "qty", "AGGREGATION"),
        ("total", "/raw", "qty", "CONDITIONAL"),
        ("zip", "/raw", "ship", "TRANSFORMATION"),
        ("packed", "/raw", "id", "TRANSFORMATION"),
        ("", "/raw", "day", "FILTER"),
        ("", "/other", "id", "JOIN"),
    }
    (link,) = found["outputs"][0]["facets"]["columnLineage"]["fields"]["zip"]["inputFields"]
    assert link["transformations"] == [
        {"type": "DIRECT", "subtype": "TRANSFORMATION", "description": "ship.zip", "masking": False}
    ]


def test_a_column_is_masked_only_if_every_way_is():
    found = complete(write("/out", {"hash": "/raw.mail!", "both": "/raw.mail>a! /raw.mail>b"}))
    fields = found["outputs"][0]["facets"]["columnLineage"]["fields"]
    assert {
        name: (
            [way["masking"] for way in f["inputFields"][0]["transformations"]],
            f.get("transformationType"),
        )
        for name, f in fields.items()
    } == {"hash": ([True], "MASKED"), "both": ([False], None)}


def test_lost_lineage_does_not_look_like_a_constant():
    found = complete(write("/out", {"one": "", "lost": ("unknown", ""), "hop": ("opaque", "/raw.a")}))
    fields = found["outputs"][0]["facets"]["columnLineage"]["fields"]
    assert {name: field["transformationDescription"] for name, field in fields.items()} == {
        "one": "constant",
        "lost": "unknown: a test says so",
        "hop": "opaque: a test says so",
    }
    assert [gap["column"] for gap in found["run"]["facets"]["sparkLineage_run"]["gaps"]] == [
        "lost",
        "hop",
    ]
    assert edges(found) == {("hop", "/raw", "a", "TRANSFORMATION")}


def test_schemas_are_nested_and_an_input_is_listed_once():
    ship = Column("ship", "struct<zip:string>", (Column("zip", "string"),))
    reads = [dataset("/raw/2027-01-01", [ship]), dataset("/raw/2027-01-02", [ship, "new"])]
    (found,) = complete(write("/out", {"one": ""}, reads=reads))["inputs"]
    assert found["facets"]["schema"]["fields"] == [
        {"name": "ship", "type": "struct<zip:string>", "fields": [{"name": "zip", "type": "string"}]},
        {"name": "new", "type": "string"},
    ]


def test_an_event_grows_with_the_columns_and_not_their_square():
    def size(width):
        columns = {f"c{i}": f"/raw.c{i}" for i in range(width)}
        keys = " ".join(f"{link}:GROUP_BY" for link in columns.values())
        return len(json.dumps(complete(write("/out", columns, rows=keys))))

    assert size(300) < 10 * size(30)


@pytest.mark.parametrize("state", ["START", "FAIL"])
def test_only_success_claims_lineage(state):
    (output,) = run_event([write("/out", {"a": "/raw.a"})], state)["outputs"]
    assert set(output["facets"]) == {"schema"}


def test_a_new_table_starts_and_completes_as_one_run_under_one_name():
    table = create("db.t", {"a": "/raw.a"})
    start = run_event([table], "START")
    end = complete(table._replace(target=table.target._replace(location="/wh/t")))
    assert (start["run"], start["job"], start["outputs"]) == (end["run"], end["job"], [])


def test_lifecycle():
    def change(happened):
        (output,) = complete(happened._replace(engine=tuple(HIVE.items())))["outputs"]
        return output["name"], content(output["facets"].get("lifecycleStateChange", {}))

    assert change(create("db.t", {"a": ""})) == ("db.t", {"lifecycleStateChange": "CREATE"})
    assert change(write("db.t", {"a": ""})) == ("db.t", {"lifecycleStateChange": "OVERWRITE"})
    assert change(append("db.t", {"a": ""})) == ("db.t", {})
    assert change(event("drop", "db.t")) == ("db.t", {"lifecycleStateChange": "DROP"})
    before = {"namespace": "hive://meta:9083", "name": "db.t"}
    assert change(rename("db.t", "db.u", "/wh/u")) == (
        "/wh/u",
        {"lifecycleStateChange": "RENAME", "previousIdentifier": before},
    )


def test_each_write_is_a_run_below_a_run_of_its_own_job():
    shared = {"run_id": "scheduled__2027-01-01T00:00:00+00:00"}
    writes = [write(f"/out/{name}", {"a": ""}, job=job, **shared) for name, job in ("ax", "bx", "by")]
    found = [complete(each) for each in writes]
    assert [each["job"]["name"] for each in found] == ["x.out_a", "x.out_b", "y.out_b"]
    assert len({uuid.UUID(each["run"]["runId"]) for each in found}) == 3
    parents = [uuid.UUID(each["run"]["facets"]["parent"]["run"]["runId"]) for each in found]
    assert parents[0] == parents[1] != parents[2]
    assert run_event(writes[:1], "START")["run"]["runId"] == found[0]["run"]["runId"]
    assert datetime.fromisoformat(found[0]["eventTime"]) == datetime.fromtimestamp(writes[0].time, UTC)


def test_a_given_run_id_is_used_if_it_is_a_uuid_and_hashed_if_not():
    def run(run_id, job):
        return complete(write("/out", {"a": ""}), run_id=run_id, job_name=job)["run"]["runId"]

    assert run(PARENT, "a") == PARENT
    first, again, other = (uuid.UUID(run("nightly", job)) for job in "aab")
    assert first == again != other


def test_the_scheduler_is_the_parent(monkeypatch):
    def parent(**settings):
        engine = tuple((f"spark.openlineage.{key}", value) for key, value in settings.items())
        return content(complete(write("/out", {"a": ""}, engine=engine))["run"]["facets"]["parent"])

    task = {"run": {"runId": PARENT}, "job": {"namespace": "prod", "name": "dag.task"}}
    dag = {"run": {"runId": PARENT}, "job": {"namespace": "prod", "name": "dag"}}
    settings = {"parentJobNamespace": "prod", "parentJobName": "dag.task", "parentRunId": PARENT}
    root = {"rootParentJobNamespace": "prod", "rootParentJobName": "dag", "rootParentRunId": PARENT}
    assert parent(**settings, **root) == task | {"root": dag}
    assert parent(context=json.dumps({"parent": dag | {"root": task}}), **settings) == dag | {
        "root": task
    }
    assert parent(context='{"parent": 1}', **settings) == task
    monkeypatch.setenv("OPENLINEAGE_PARENT_ID", f"prod/dag.task/{PARENT}")
    assert parent() == task


def test_the_namespace_comes_from_the_call_then_spark_then_the_environment(monkeypatch):
    plain = write("/out", {"a": ""})
    configured = plain._replace(engine=(("spark.openlineage.namespace", "conf"),))
    assert complete(plain)["job"]["namespace"] == "default"
    monkeypatch.setenv("OPENLINEAGE_NAMESPACE", "env")
    found = [complete(plain), complete(configured), complete(configured, namespace="call")]
    assert [each["job"]["namespace"] for each in found] == ["env", "conf", "call"]
