"""Other tools' names are ours, and our own events come back as they went."""

import json
import random

import pytest

import spark_lineage as spl
from spark_lineage import naming
from spark_lineage.model import Action, Domain
from spark_lineage.output.openlineage.names import Name, dataset_of
from tests.events import dataset, store_of, write
from tests.histories import Warehouse
from tests.importing.reported import imported, reported, table

SNOWFLAKE = "jdbc:snowflake://{}.snowflakecomputing.com/?db=shop&schema=sales"


@pytest.mark.parametrize(
    ("namespace", "name", "ours"),
    [
        ("file", "/data/raw dir/", "/data/raw dir"),
        ("file://", "/data/t/day=1", "/data/t"),
        ("s3a://bucket", "key/path", "s3://bucket/key/path"),
        ("s3://bucket/", "/db.t", "s3://bucket/db.t"),
        ("s3://bucket", "/", "s3://bucket"),
        ("abfs://box@account.example", "a", "abfss://box@account.example/a"),
        ("hdfs://node:8020", "/a/b", "hdfs://node:8020/a/b"),
        ("dbfs", "/mnt/a", "dbfs:/mnt/a"),
        ("airflow", "gs://bucket/a", "gs://bucket/a"),
        ("kafka://Broker:9092", "orders.v1", "kafka://broker:9092/orders.v1"),
        ("hive://meta:9083", "Shop.Orders", "spark_catalog.shop.orders"),
        ("file:/warehouse", "default.t", "spark_catalog.default.t"),
        ("arn:aws:glue:eu-west-1:123", "table/shop/orders", "spark_catalog.shop.orders"),
        ("awsathena://athena.example", "awsdatacatalog.shop.orders", "spark_catalog.shop.orders"),
        ("spark://thrift:10001", "shop.orders", "spark_catalog.shop.orders"),
        ("databricks://workspace", "main.shop.orders", "main.shop.orders"),
        ("unity-catalog", "main.shop.orders", "main.shop.orders"),
        ("mongodb://host:27017", "shop.orders", "mongodb://host:27017/shop.orders"),
        ("postgres://DB", "Shop.public.Orders", ("jdbc:postgresql://db:5432/Shop", "orders")),
        ("mysql://db:3306", "shop.Orders", ("jdbc:mariadb://db/shop", "orders")),
        ("mssql://db:1433", "Shop.dbo.Orders", ("jdbc:sqlserver://db;database=shop", "orders")),
        ("trino://db:8080", "hive.shop.orders", ("jdbc:trino://db:8080/hive/shop", "orders")),
        ("bigquery", "p.Shop.Orders", ("jdbc:bigquery://host;ProjectId=p", "Shop.Orders")),
        (
            "snowflake://Org-my_account",
            "shop.sales.orders",
            (SNOWFLAKE.format("org-my-account"), "Orders"),
        ),
        (
            "snowflake://xy1.us-east-1.aws",
            "SHOP.SALES.ORDERS",
            (SNOWFLAKE.format("xy1.us-east-1"), "orders"),
        ),
        ("snowflake://xy1.us-east-2.aws", "shop.sales.t", (SNOWFLAKE.format("xy1.us-east-2.aws"), "t")),
        ("snowflake://xy1.us-west-1.aws", 'shop.sales."t"', (SNOWFLAKE.format("xy1"), '"t"')),
    ],
)
def test_a_name_is_the_one_that_a_tracked_job_gives(namespace, name, ours):
    expected = ours if isinstance(ours, str) else naming.jdbc_name(ours[0], ours[1].split("."))
    assert dataset_of(Name(namespace, name)).name == expected


def test_a_symlink_makes_a_table_of_files():
    files, listed = Name("s3://lake", "t"), Name("hive://meta:9083", "db.t")
    expected = dataset("db.t", location="s3://lake/t")
    assert dataset_of(files, [listed]) == dataset_of(listed, [files]) == expected
    assert dataset_of(files, [Name("s3://lake/ice", "db.t")], "ice").name == "ice.db.t"


def test_snowflakes_letter_case_parts_no_column():
    snow = {"namespace": "snowflake://org-account"}
    orders = table("shop.sales.orders", "AMOUNT", **snow)
    sums = table("SHOP.SALES.SUMS", "TOTAL", {"total": "SALES.ORDERS.amount"}, **snow)
    name = "snowflake://org-account.snowflakecomputing.com/SHOP.SALES."
    store = store_of(
        write(dataset(f"{name}ORDERS", ["AMOUNT"], domain=Domain.TABLE), {"AMOUNT": "/raw.a"})
    )
    rows = spl.impact("/raw.a", store=imported(reported([orders], [sums]), store=store))
    assert [(row.dataset, row.column) for row in rows] == [
        (f"{name}ORDERS", "AMOUNT"),
        (f"{name}SUMS", "TOTAL"),
    ]


def exported(store):
    events = []
    spl.replay_openlineage(store, events.append)
    return json.loads(json.dumps(events))


def top_level(store):
    return {
        (e.source_domain, e.source, e.source_column, e.target_domain, e.target, e.target_column, e.type)
        for e in store.edges()
    }


@pytest.mark.parametrize("seed", range(40))
def test_a_history_comes_back_with_the_same_edges(seed):
    store = Warehouse(seed).store
    random.Random(seed).shuffle(events := exported(store))
    assert top_level(imported(*events)) == top_level(store)


def stored_datasets(columns):
    def table(name, location=None):
        return dataset(name, columns, location, Domain.TABLE)

    paths = [
        "/data/a b",
        "s3://b/k",
        "s3://b",
        "/logs/2027-01-31",
        "/in/202701",
        "kafka://k:9092/t",
        "dbfs:/a",
    ]
    return [
        *(dataset(path, columns) for path in paths),
        dataset("memory:job/createDataFrame", columns, domain=Domain.MEMORY)._replace(
            name="memory:job/x"
        ),
        dataset("db.v_view", columns),
        table("db.plain"),
        table("db.`odd.name`", "/wh/db.db/odd"),
        table("db.managed", "/wh/db.db/managed"),
        table("db.external", "s3://b/external"),
        table("ice.db.t", "s3://b/ice/db/t"),
        table("main.db.t", "s3://b/x"),
        table("postgres://pg:5432/Shop.public.Orders"),
        table("snowflake://org.snowflakecomputing.com/SHOP.PUBLIC.lower"),
        table("sqlite:///tmp/shop.db.t"),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_every_kind_of_name_and_input_comes_back(seed):
    choose, names = random.Random(seed), ["a", "B", "c d", "f(a, ***)"]
    engine = choose.choice([(), (("warehouse", "file:/wh"),), (("metastore", "thrift://m:9083"),)])
    known, events = stored_datasets(names), []
    for _ in range(12):
        target, *reads = choose.sample(known, 3)
        kinds = ["IDENTITY", "TRANSFORMATION!", "AGGREGATION", "CONDITIONAL", "WINDOW"]
        made = {name: f"/0.a:{choose.choice(kinds)} /1.B:{choose.choice(kinds)}" for name in names}
        event = write(target, made, choose.choice([Action.APPEND, Action.OVERWRITE]), rows="/1.a:JOIN")
        sources = tuple(s._replace(dataset=d) for s, d in zip(event.sources, reads, strict=True))
        events.append(event._replace(sources=sources, engine=engine))
    back = imported(*exported(store := store_of(*events)))
    assert {edge[:-1] for edge in back.edges()} == {edge[:-1] for edge in store.edges()} != set()


def test_gaps_formulas_and_fields_come_back():
    made = {"one": "", "n": ("row_count", ""), "lost": ("unknown", ""), "hop": ("opaque", "/raw.a")}
    store = store_of(write("/out", made | {"zip": "/raw.ship/zip:TRANSFORMATION"}))

    def sheet(store):
        return [row[:7] for row in spl.mapping(store=store)], spl.why("/out.lost", store=store)[0].note

    assert sheet(back := imported(*exported(store))) == sheet(store)
    assert spl.why("/out.zip", store=back)[0].expression == "f(ship)"


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_store_gains_nothing_from_its_own_events(has_ids):
    events = exported(store := Warehouse(1).store)
    for event in () if has_ids else events:
        del event["run"]["facets"]["sparkLineage_run"]["events"]
    assert spl.import_openlineage(events, store=store)[1:3] == (0, len(store.events()))
