"""Two names for one dataset, and one name for two."""

import pytest

import spark_lineage as spl
from spark_lineage.model import Call, Domain
from tests.events import append, create, dataset, event, store_of, write
from tests.index.test_history import edges
from tests.index.test_parts import below, flagged, sources


@pytest.mark.parametrize(
    ("written", "read", "alias", "shown"),
    [
        ("/mnt/lake/o", "s3://lake/o", ("/mnt/lake/", "s3a://lake"), "s3://lake/o"),
        ("/mnt/lake/o", "s3://lake/o", ("s3://lake", "/mnt/lake"), "/mnt/lake/o"),
        (
            "/mnt/lake/2027-01-01/o",
            "s3://lake/2027-01-01/o",
            ("/mnt/lake", "s3://lake"),
            "s3://lake/{date}/o",
        ),
        ("/old/2027-01-01", "/new/2027-01-01", ("/old/2027-01-01", "/new/2027-01-01"), "/new"),
        ("/snap/20200101/o", "/lake/o", ("/snap/20200101", "/lake"), "/lake/o"),
        ("db.old", "db.new", ("OLD", "db.new"), "new"),
        ("db.o_20270101", "db.p_20270101", ("o_20270101", "p_20270101"), "p_{date}"),
        ("hive.db.t", "db.t", ("hive", "spark_catalog"), "t"),
        ("stage.t", "db.t", ("stage", "db"), "t"),
        ("db.t", "/w/t", ("t", "/w/t"), "t"),
    ],
)
def test_an_alias_makes_two_names_one_until_it_is_taken_back(written, read, alias, shown):
    store = store_of(write(written, {"x": "db.a.x"}), write("db.c", {"x": f"{read}.x"}))
    apart = edges(store)
    spl.alias(*alias, store=store)
    assert edges(store) == {f"a.x {shown}.x", f"{shown}.x c.x"}
    assert (
        sources(store, "c.x") == sources(store, f"{written}.x") == sources(store, f"{read}.x") == {"a.x"}
    )
    assert flagged(store, "a.x") == {f"{shown}.x", "c.x"}
    spl.unalias(alias[0], store=store)
    assert edges(store) == apart


def test_a_prefix_ends_at_a_folder():
    store = store_of(write("/mnt/lake2/o", {"x": "/mnt/lake/o.x /mnt/lake.csv.x"}))
    spl.alias("/mnt/lake", "/data", store=store)
    assert edges(store) == {"/data/o.x /mnt/lake2/o.x", "/mnt/lake.csv.x /mnt/lake2/o.x"}


@pytest.mark.parametrize("alias", [("/mnt", "/data"), ("/mnt/o", "/data/moved")])
def test_a_read_of_a_folder_meets_writes_under_another_name(alias):
    store = store_of(
        write("/mnt/o", {"x": "db.a.x"}), write("db.c", {"x": "/data.x"}, reads=below("/data", "*"))
    )
    spl.alias(*alias, store=store)
    assert (sources(store, "c.x"), "c.x" in flagged(store, "a.x")) == ({"a.x"}, True)


def test_aliases_chain_and_keep_tags():
    store = store_of(write("db.b", {"y": "/one/o.y /one/o.x!"}), write("db.c", {"x": "/three/o.x"}))
    spl.tag("/one/o.x", store=store)
    spl.alias("/one", "/two", store=store)
    spl.alias("/two", "/three", store=store)
    assert [row.column for row in spl.check_tag(store=store)] == ["x"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("/a", "/a/"), "the same already"),
        (("/b", "/a"), "the same already"),
        (("/a", "/c"), "unalias it first"),
        (("/b", "/b/inner"), "inside it"),
        (("/b", "/a/inner"), "inside it"),
        (("/b/{date}", "/c"), "same dates"),
        (("", "/a"), "needs a name"),
        (("db..t", "/a"), "not a name"),
    ],
)
def test_a_bad_alias_is_refused(names, message):
    store = store_of(write("/b/o", {"x": "/a/p.x"}))
    spl.alias("/a", "/b", store=store)
    with pytest.raises(spl.LineageError, match=message):
        spl.alias(*names, store=store)
    with pytest.raises(LookupError, match="is in no alias; these are: /a"):
        spl.unalias("/c", store=store)


def test_an_alias_may_come_before_its_datasets(caplog):
    spl.alias("/mnt", "/data", store=(store := store_of()))
    store.append(write("/mnt/o", {"x": "db.a.x"}))
    assert (edges(store), caplog.messages) == (
        {"a.x /data/o.x"},
        [
            "/mnt is now called /data, but no dataset is yet at or below /mnt or /data. "
            "To take it back: spark-lineage unalias /mnt"
        ],
    )


def two_engines():
    read = dataset("trino://t:8080/hive.dw.orders", domain=Domain.TABLE)
    return store_of(
        write("dw.orders", {"x": "/raw.x"}), write("/out", {"x": f"{read.name}.x"}, reads=[read])
    )


def test_an_alias_says_which_side_fits_nothing(caplog):
    spl.alias("hive.dw.orders", "spark_catalog.dw.orders", store=two_engines())
    spl.alias("hive.dw.orders", "dw.ordrs", store=two_engines())
    assert caplog.messages == [
        "trino://t:8080/hive.dw.orders is now called spark_catalog.dw.ordrs, but no dataset is yet at "
        "or below spark_catalog.dw.ordrs. Did you mean spark_catalog.dw.orders? "
        "To take it back: spark-lineage unalias trino://t:8080/hive.dw.orders"
    ]


@pytest.mark.parametrize(
    "names",
    [("hive.dw", "dw"), ("dw", "hive.dw"), ("hive", "spark_catalog"), ("trino://t:8080/hive.dw", "dw")],
)
def test_a_schema_of_a_server_is_refused(names):
    with pytest.raises(spl.ArgumentError, match=r"its tables, such as trino://t:8080/hive\.dw\.orders"):
        spl.alias(*names, store=(store := two_engines()))
    assert not store.index().spellings.aliases


def engine(warehouse="", metastore=""):
    return tuple(
        (key, value) for key, value in {"warehouse": warehouse, "metastore": metastore}.items() if value
    )


HOMES = {
    "metastores": (
        engine("/w", "thrift://live:9083,thrift://spare:9083"),
        engine("/w", "thrift://box:9083"),
        append,
    ),
    "warehouses": (engine("file:/live"), engine("file:/box"), append),
    "folders of the schema": (engine("/w"), engine("/w"), create),
}


@pytest.mark.parametrize("name", HOMES)
def test_tables_of_one_name_in_two_catalogs_stay_apart(name):
    live, box, make = HOMES[name]
    store = store_of(
        create("db.t", {"x": "db.a.x"}, location="/live/t", engine=live),
        event("tag", "db.t", field=("x",), value="early"),
        make("db.t", {"x": "db.n.x"}, location="/box/t", engine=box),
        write("/c", {"x": "db.t.x"}, reads=[dataset("db.t", "x", "/live/t")], engine=live),
    )
    assert (sources(store, "/c.x"), sources(store, "/box/t.x")) == ({"a.x"}, {"n.x"})
    with pytest.raises(spl.AmbiguousError, match=r"`spark_catalog@/?box.*`.db.t, `spark_catalog@/?live"):
        spl.why("db.t.x", store=store)
    tagged = [row.dataset for row in spl.tagged("early", store=store) if not row.distance]
    assert [sources(store, f"{table}.x") for table in tagged] == [{"n.x"}, {"a.x"}]
    store.append(event("drop", "db.t", engine=box))
    assert sources(store, "db.t.x") == {"a.x"}


def placed(made):
    return made._replace(calls=(*made.calls, Call("write.saveAsTable", (made.target.location, "t"))))


MOVES = {
    "it was dropped": lambda: [
        event("drop", "db.t"),
        create("db.t", {"x": "db.n.x"}, location="/new/t"),
    ],
    "the job chose the place": lambda: [placed(create("db.t", {"x": "db.n.x"}, location="/new/t"))],
    "the metastore has another host": lambda: [
        write("db.t", {"x": "db.n.x"}, location="/w/t", engine=engine("/w", "thrift://new:9083"))
    ],
    "another cluster has its own warehouse": lambda: [
        write("db.t", {"x": "db.n.x"}, location="/w/t", engine=engine("/other"))
    ],
}


@pytest.mark.parametrize("name", MOVES)
def test_a_table_that_only_moves_keeps_its_name(name):
    first = create("db.t", {"x": "db.a.x"}, location="/w/t", engine=engine("/w", "thrift://old:9083"))
    assert edges(store_of(first, *MOVES[name]())) == {"n.x t.x"}
