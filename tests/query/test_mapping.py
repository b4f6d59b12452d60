"""The source-to-target sheet."""

import pytest

import spark_lineage as spl
from spark_lineage.model import Column
from tests.events import append, create, dataset, event, short, store_of, write
from tests.histories import FIELDS, Warehouse

SHIP = Column("ship", "struct", (Column("zip", "int"),))
RAW = dataset("/raw", [Column("price", "double"), "qty", "mail", "paid", SHIP])


def shop():
    lines = {"net": "/raw.price /raw.qty", "mail": "/raw.mail", "to": "/raw.ship", "unit": ""}
    formulas = {"net": "price * qty", "": "WHERE paid", "unit": "'***'", "mail": "mail", "to": "ship"}
    totals = {
        "total": "db.lines.net:AGGREGATION db.lines.unit",
        "zip": "db.lines.to/zip",
        "who": "db.lines.mail!",
        "unit": "db.lines.unit",
        "n": ("row_count", ""),
    }
    return store_of(
        event("tag", RAW, field=("mail",), value="pii"),
        write("db.lines", lines, reads=[RAW], rows="/raw.paid", formulas=formulas, job="load"),
        write(
            "db.totals",
            totals,
            rows="db.lines.to/zip:GROUP_BY",
            formulas={"total": "sum(net)", "": "GROUP BY to.zip"},
            checkout=(("commit", "c0ffee"),),
            job="sum",
        ),
    )


def sources(store, *names, **options):
    return [
        (row.target_column, row.source and short(row.source), row.source_column, row.subtype)
        for row in spl.mapping(*names, store=store, **options)
    ]


def test_each_column_has_a_row_for_each_original_source():
    assert sources(shop(), "totals") == [
        ("total", "/raw", "price", "AGGREGATION"),
        ("total", "/raw", "qty", "AGGREGATION"),
        ("zip", "/raw", "ship.zip", "IDENTITY"),
        ("who", "/raw", "mail", "TRANSFORMATION"),
        ("unit", None, None, "CONSTANT"),
        ("n", None, None, "ROW_COUNT"),
    ]


def test_a_row_has_the_formulas_and_conditions_on_its_way():
    total, _, zip, who, *_ = answer = spl.mapping("totals", store=shop())
    assert total._asdict() == {
        "target": "spark_catalog.db.totals",
        "target_column": "total",
        "target_type": "string",
        "source": "/raw",
        "source_column": "price",
        "source_type": "double",
        "subtype": "AGGREGATION",
        "formula": "net = price * qty; total = sum(net)",
        "conditions": "spark_catalog.db.lines: WHERE paid; GROUP BY to.zip",
        "tags": "",
        "job": "sum",
        "file": "job.py",
        "line": 11,
        "commit": "c0ffee",
        "tool": None,
    }
    assert (zip.source_type, who.tags) == ("int", "pii (masked)")
    assert (answer.doubts, len(answer.notes)) == ([], 1)


def test_a_distance_of_one_stops_at_the_nearest_datasets():
    assert sources(shop(), "totals", distance=1) == [
        ("total", "lines", "net", "AGGREGATION"),
        ("total", "lines", "unit", "TRANSFORMATION"),
        ("zip", "lines", "to.zip", "IDENTITY"),
        ("who", "lines", "mail", "TRANSFORMATION"),
        ("unit", "lines", "unit", "IDENTITY"),
        ("n", None, None, "ROW_COUNT"),
    ]
    assert spl.mapping("totals", distance=1, store=shop())[0].formula == "sum(net)"
    with pytest.raises(spl.ArgumentError, match="distance"):
        spl.mapping(distance=0, store=shop())


def test_a_scratch_table_is_no_nearest_dataset():
    store = store_of(
        create("db.tmp", {"a": "db.raw.x"}, run_id="one"),
        write("db.out", {"b": "db.tmp.a"}, run_id="one"),
        event("drop", "db.tmp", run_id="one"),
    )
    assert sources(store, distance=1) == [("b", "raw", "x", "IDENTITY")]


def test_the_default_is_every_written_dataset_and_a_raw_one_is_told():
    assert {short(row.target) for row in spl.mapping(store=shop())} == {"lines", "totals"}
    raw = spl.mapping("/raw", store=shop())
    assert (raw, raw.notes) == ([], ["No recorded job writes /raw."])
    assert spl.mapping("totals", "DB.Totals", store=shop()) == spl.mapping("totals", store=shop())


def test_each_job_that_fills_a_table_has_its_rows_once():
    runs = [append("db.t", {"a": f"db.raw.{c}"}, job=job) for job, c in ["px", "qy", "qz"] * 3]
    rows = spl.mapping(store=store_of(*runs))
    assert sorted((row.job, row.source_column) for row in rows) == [("p", "x"), ("q", "y"), ("q", "z")]


def test_lost_lineage_is_shown_and_doubted():
    store = store_of(
        write("db.t", {"a": ("unknown", ""), "b": ("opaque", "db.raw.x")}),
        write("db.u", {"a": "db.t.a", "b": "db.t.b"}),
        event("add_column", "db.u", field=("c",)),
    )
    assert sources(store, "u") == [
        ("a", "raw", None, "UNKNOWN"),
        ("b", "raw", "x", "OPAQUE"),
        ("c", None, None, "UNKNOWN"),
    ]
    assert "spark_catalog.db.u.a, " in spl.mapping("u", store=store).doubts[0]


def test_a_chain_longer_than_the_stack():
    store = store_of(*(write(f"db.t{n + 1}", {"a": f"db.t{n}.a"}) for n in range(1100)))
    assert sources(store, "t1100") == [("a", "t0", "a", "IDENTITY")]


@pytest.mark.parametrize("seed", range(60))
def test_the_sources_are_those_of_a_simulation(seed):
    house = Warehouse(seed)
    for table in house.tables():
        found = {
            (row.target_column, f"{short(row.source)}.{row.source_column}"[:3])
            for row in spl.mapping(f"db.{table}", store=house.store)
            if row.source
        }
        assert found == {(c, raw[:3]) for c, f in FIELDS for raw in house.sources(table, c, f)}
