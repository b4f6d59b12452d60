"""The JSON report and `Lineage`, from events alone."""

import json

import pytest

from spark_lineage import save_store_report
from spark_lineage.model import Column, Dataset, Domain
from spark_lineage.output.frame import Lineage
from spark_lineage.output.report import frame_report
from spark_lineage.store.file import FileStore
from tests.documents import checked, store_report
from tests.events import append, collect, create, dataset, event, rename, store_of, write
from tests.viewer.shop import RUN, shop


def target_of(frame, *events):
    (target,) = checked(frame_report(frame, False, store_of(*events), "none", True, None))["targets"]
    return target


def spelled(sources):
    def one(s):
        name = ".".join([s["src_name"].removeprefix("spark_catalog."), s["col"], *s["path"]])
        return f"{name}:{s['subtype']}{'!' * s['masking']}"

    return " ".join(map(one, sources))


def edges(target):
    return {column: spelled(trace["sources"]) for column, trace in target["traces"].items()}


def names(report):
    return [target["name"].removeprefix("spark_catalog.") for target in checked(report)["targets"]]


def test_a_run_of_three_jobs():
    document = checked(store_report(store_of(*shop()), RUN))
    orders, _, sales, churn = document["targets"]
    revenue = " ".join(f"raw_orders.{name}:AGGREGATION" for name in ("discount", "price", "quantity"))
    assert edges(sales) == {
        "country": "/data/raw/customers.csv.country:IDENTITY",
        "total": revenue,
        "orders": "",
        "average": revenue,
        "version": "",
    }
    assert spelled(sales["row_sources"]) == (
        "/data/raw/customers.csv.country:GROUP_BY /data/raw/customers.csv.customer_id:JOIN "
        "raw_orders.customer_id:JOIN raw_orders.status:FILTER"
    )
    assert [
        (s["operation"], s["role"], s["expression"], s.get("job"))
        for s in sales["traces"]["total"]["steps"]
    ] == [
        ("withColumn", "intermediate", "price * quantity", None),
        ("withColumn", "intermediate", "gross - discount", None),
        ("write.saveAsTable", "passthrough", "revenue", "ingest"),
        ("read.table", "passthrough", "revenue", "marts"),
        ("groupBy.agg", "created", "sum(revenue)", None),
    ]
    assert [step["expression"] for step in sales["row_steps"]] == [
        "customer_id = customer_id",
        "country",
    ]
    assert sales["caller"] == {
        "fqn": "marts.main:17",
        "file": "jobs/marts.py",
        "file_short": "marts.py",
        "line": 17,
    }
    assert [source["name"] for source in sales["source_dfs"]] == [
        "raw_orders",
        "/data/raw/customers.csv",
    ]
    assert document["sources"][0]["influence"]["price"] == {
        orders["id"]: ["revenue"],
        sales["id"]: ["total", "average"],
    }
    assert [(t["origin"], t["note"]) for t in churn["traces"].values()] == [
        ("opaque", "made by mapInPandas(churn)"),
        ("unknown", "the operator Enrich has no rule"),
    ]


def test_the_same_job_twice_differs_only_in_time_and_run_id():
    first = checked(store_report(store_of(*shop()), RUN, "t"))
    orders, customers, sales, churn = (each._replace(run_id="again") for each in shop())
    swapped = churn._replace(time=sales.time), sales._replace(time=churn.time)
    second = checked(store_report(store_of(orders, customers, *swapped), "again", "t"))
    for document in (first, second):
        del document["meta"]["generated_at"], document["meta"]["run_id"]
    assert json.dumps(first) == json.dumps(second)


@pytest.mark.parametrize(
    ("inputs", "role"),
    [
        ("db.t.a", "passthrough"),
        ("db.t.A", "passthrough"),
        ("db.t.a:IDENTITY db.u.a:IDENTITY", "passthrough"),
        ("db.t.b", "modified"),
        ("db.t.s/a", "modified"),
        ("db.t.a db.t.b", "modified"),
        ("db.t.a:AGGREGATION", "modified"),
        ("db.t.b:TRANSFORMATION", "created"),
        ("db.t.b>field", "created"),
        ("", "created"),
        (("opaque", "db.t.a"), "created"),
    ],
)
def test_roles(inputs, role):
    assert target_of(collect({"a": inputs}))["col_roles"] == {"a": role}


def test_a_struct_field_is_followed_alone_through_a_write():
    packed = write("db.t", {"s": "db.raw.a>x:IDENTITY db.raw.b>y:IDENTITY"})
    assert edges(target_of(collect({"a": "db.t.s/x", "s": "db.t.s"}), packed)) == {
        "a": "db.raw.a:IDENTITY",
        "s": "db.raw.a:TRANSFORMATION db.raw.b:TRANSFORMATION",
    }


def test_masking_holds_only_if_every_way_is_masked():
    first = write("db.t", {"hash": "db.raw.email!", "domain": "db.raw.email:TRANSFORMATION"})
    assert edges(target_of(collect({"one": "db.t.hash", "both": "db.t.hash db.t.domain"}), first)) == {
        "one": "db.raw.email:TRANSFORMATION!",
        "both": "db.raw.email:TRANSFORMATION",
    }


def test_an_origin_survives_a_crossing():
    first = write("db.t", {"c": "", "n": ("row_count", ""), "u": ("unknown", ""), "a": "db.raw.a"})
    frame = collect({"c": "db.t.c", "n": "db.t.n db.t.c", "u": "db.t.u db.t.a", "a": "db.t.a db.t.c"})
    traces = target_of(frame, first)["traces"]
    assert {name: (trace["origin"], trace["note"]) for name, trace in traces.items()} == {
        "c": ("constant", None),
        "n": ("row_count", None),
        "u": ("unknown", "a test says so"),
        "a": ("columns", None),
    }


def test_a_filter_on_a_column_whose_lineage_was_lost_is_a_gap():
    first = write("db.t", {"u": ("unknown", ""), "a": "db.raw.a"})
    target = target_of(collect({"a": "db.t.a"}, rows="db.t.u"), first)
    assert target["row_gaps"] == [{"origin": "unknown", "note": "a test says so"}]


def test_a_trace_sees_every_append_but_not_what_was_overwritten_or_came_later():
    events = [
        write("db.t", {"a": "db.old.a"}),
        write("db.t", {"a": "db.one.a"}),
        append("db.t", {"a": "db.two.a"}),
    ]
    frame = collect({"a": "db.t.a", "b": "db.t.b"})
    assert edges(target_of(frame, *events, write("db.t", {"a": "db.later.a"}))) == {
        "a": "db.one.a:IDENTITY db.two.a:IDENTITY",
        "b": "db.t.b:IDENTITY",
    }


def test_a_trace_passes_renames_views_and_dropped_staging_tables():
    events = [
        create("db.stage", {"a": "db.raw.a"}),
        create("db.t", {"a": "db.stage.a"}),
        event("drop", "db.stage"),
        rename("db.t", "db.u"),
        event("rename_column", "db.u", field=("a",), value="b"),
        create("db.v_u", {"c": "db.u.b"}),
    ]
    assert edges(target_of(collect({"c": "db.v_u.c"}), *events)) == {"c": "db.raw.a:IDENTITY"}


def test_views_that_name_one_another_end():
    events = [create("db.v_a", {"x": "db.v_b.x"}), create("db.v_b", {"x": "db.v_a.x"})]
    assert edges(target_of(collect({"x": "db.v_a.x"}), *events)) == {"x": "db.v_a.x:IDENTITY"}


def test_a_chain_longer_than_the_recursion_limit():
    chain = [write(f"db.t{n + 1}", {"a": f"db.t{n}.a"}) for n in range(1100)]
    column = Lineage(collect({"a": "db.t1100.a"}), store_of(*chain))["a"]
    assert [str(source) for source in column.sources] == ["spark_catalog.db.t0.a"]
    assert len(column.steps) == 3 * 1100 + 1


def test_repeated_column_names_are_both_kept():
    frame = collect({"id": "db.t.id", "other": "db.u.id"})
    frame = frame._replace(columns=tuple(column._replace(column="id") for column in frame.columns))
    assert edges(target_of(frame)) == {"id": "db.t.id:IDENTITY", "id#2": "db.u.id:IDENTITY"}


def test_a_source_that_gives_only_rows_is_listed():
    target = target_of(collect({"n": ("row_count", "")}, reads=["db.t"]))
    assert [source["name"] for source in target["source_dfs"]] == ["spark_catalog.db.t"]


def test_which_writes_are_targets():
    store = store_of(
        write("db.near", {"a": "db.raw.a"}, run_id="r"),
        write("db.far", {"a": "db.near.a"}, run_id="r"),
        write("db.stranger", {"a": "db.other.a"}, run_id="r"),
        write("db.stranger", {"a": "db.other.a"}, run_id="r"),
        write("db.elsewhere", {"a": "db.raw.a"}, run_id="another"),
        collect({"a": "db.raw.a"}, run_id="r"),
        event("create", "db.empty", run_id="r"),
    )
    frame = collect({"a": "db.raw.a"})
    frame = frame._replace(target=dataset("m", ["a"], domain=Domain.MEMORY)._replace(label="df"))

    def targets(written, in_session):
        return sorted(names(frame_report(frame, written, store, "r", in_session, None)))

    assert targets(written=True, in_session=True) == ["db.far", "db.near", "db.stranger"]
    assert targets(written=False, in_session=True) == ["db.far", "db.near", "db.stranger", "df"]
    assert targets(written=True, in_session=False) == ["db.far", "db.near"]
    assert targets(written=False, in_session=False) == ["db.far", "db.near", "df"]


def test_a_written_frame_whose_write_is_in_another_store_is_still_reported():
    assert names(frame_report(collect({"a": "db.t.a"}), True, store_of(), "r", True, None)) == [
        "memory:job/collect"
    ]


def test_the_whole_store_shows_what_still_holds():
    events = [write("db.t", {"a": "db.old.a"}), write("db.t", {"a": "db.new.a"})]
    (target,) = checked(store_report(store_of(*events)))["targets"]
    assert edges(target) == {"a": "db.new.a:IDENTITY"}


@pytest.mark.parametrize(
    ("path", "stem"),
    [("a/b/r", "a/b/r"), ("v1.2", "v1.2"), ("r.html", "r"), ("r.JSON", "r"), ("out/", "out/report")],
)
def test_paths(tmp_path, path, stem):
    saved = store_report(store_of(*shop()), RUN, "naïve ✓").save(f"{tmp_path}/{path}")
    assert saved == (tmp_path / f"{stem}.html", tmp_path / f"{stem}.json")
    assert all("naïve ✓" in file.read_text(encoding="utf-8") for file in saved)


def test_a_whole_store_gets_its_json_only_on_request(tmp_path):
    store = store_of(*shop())
    assert [file.name for file in save_store_report(store, tmp_path / "a")] == ["a.html"]
    assert [file.name for file in save_store_report(store, tmp_path / "b.json")] == ["b.html", "b.json"]


def test_a_store_may_be_given_as_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LINEAGE_CACHE", str(tmp_path))
    store_of(*shop(), store=FileStore(tmp_path / "store"))
    _, file = save_store_report(str(tmp_path / "store"), tmp_path / "r", RUN)
    assert json.loads(file.read_text())["meta"]["target_count"] == 4


@pytest.mark.parametrize(
    "name",
    [
        "memory:job/range:3",
        "/data/k=v",
        "/data/a[1] ",
        "kafka://b:9092/t",
        "postgres://h:5432/d.s.T",
        "x.`a b`",
    ],
)
def test_any_dataset_name_can_be_shown(name):
    source = Dataset(name, Domain.MEMORY if name.startswith("memory") else Domain.STAGE, (Column("a"),))
    store = store_of(write("db.t", {"n": ("row_count", "")}, reads=[source]))
    assert json.dumps(name) in store_report(store).html()


def test_an_unknown_run_is_refused(tmp_path):
    with pytest.raises(LookupError, match="no write of run 'nightli'"):
        save_store_report(store_of(*shop()), tmp_path / "r", "nightli")
    assert not list(tmp_path.iterdir())


def test_lineage_as_objects():
    store = store_of(*shop())
    frame = collect(
        {"Email": "silver.customers.email", "n": ("row_count", "")}, rows="gold.sales.country"
    )
    lineage = Lineage(frame, store)
    assert list(lineage) == ["Email", "n"]
    assert lineage["email"] == lineage["`EMAIL`"] == lineage["Email"]
    assert "missing" not in lineage
    with pytest.raises(KeyError, match="no column 'emial'; among its columns are Email"):
        lineage["emial"]
    assert str(lineage).splitlines()[1:3] == [
        "  Email   modified     <- /data/raw/customers.csv.email (masked)",
        "  n       created      <- <row count>",
    ]
    assert "email = sha2(email, 256)  (withColumn at jobs/ingest.py:16)" in str(lineage["email"])
    assert lineage._repr_html_().startswith("<iframe")
