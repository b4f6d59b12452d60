"""The paths that a loop over data has written, as other jobs read them."""

import pytest

from spark_lineage.model import Files
from tests.events import append, dataset, store_of, write
from tests.index.test_history import edges
from tests.index.test_parts import below, flagged, sources

READS = {
    "the folder": ("/l/{value}", below("/l")),
    "a glob": ("/l/{value}.json", below("/l", "a*.json")),
    "a part": ("/l/{value}", below("/l/sales")),
    "some parts": ("/l/{value}", below("/l", "sales", "legal")),
    "a glob in a part": ("/l/{value}", below("/l/sales", "*.parquet")),
    "the folder of a part": ("/l/{value}/people", below("/l/sales")),
    "a part of a day": ("/l/2027-01-01/d_{value}", below("/l/2027-01-01/d_sales")),
    "a day of a part": ("/l/{value}/2027-01-01", below("/l/sales/2027-01-01")),
}


def reader(reads, column="x"):
    return write("db.c", {"x": f"{reads[0].name}.{column}"}, reads=reads)


@pytest.mark.parametrize("case", READS)
def test_a_reader_meets_the_loop(case):
    written, reads = READS[case]
    store = store_of(append(written, {"x": "db.a.x"}), reader(reads))
    name = written.replace("/2027-01-01/", "/{date}/").removesuffix("/2027-01-01")
    assert edges(store) == {f"a.x {name}.x", f"{name}.x c.x"}
    assert sources(store, "c.x") == {"a.x"}
    assert flagged(store, "db.a.x") >= {f"{name}.x", "c.x"}


OTHERS = {
    "another name": below("/l/e_sales"),
    "another day": below("/l/d_sales/2027-01-02"),
    "another glob": below("/l", "e_*"),
    "another format": [dataset("/l/d_sales", "x", files=Files("csv"))],
    "other columns": below("/l/d_sales", columns="z"),
}


@pytest.mark.parametrize("case", OTHERS)
def test_a_reader_of_something_else_does_not(case):
    (read,) = OTHERS[case]
    loop = append(dataset("/l/d_{value}/2027-01-01", "x", files=Files("parquet")), {"x": "db.a.x"})
    store = store_of(loop, reader([read], read.columns[0].name))
    assert "c.x" not in flagged(store, "db.a.x")


def test_what_the_loop_reads_is_no_part_of_what_it_writes():
    store = store_of(*(append("/l/{value}", {"x": "/l/all.x"}) for _ in range(2)))
    assert edges(store) == {"/l/all.x /l/{value}.x"}


def test_a_part_that_was_overwritten_since_holds_nothing_of_the_loop():
    writes = append("/l/{value}", {"x": "db.a.x"}), write("/l/sales", {"x": "db.n.x"})
    assert sources(store_of(*writes, reader(below("/l/sales"))), "c.x") == {"n.x"}


def test_the_name_of_a_part_finds_the_dataset():
    store = store_of(append("/l/{value}", {"x": "db.a.x"}))
    assert sources(store, "`/l/sales`.x") == sources(store, "`l/{value}`.x") == {"a.x"}
