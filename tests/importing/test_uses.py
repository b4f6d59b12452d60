"""A consumer that emits nothing."""

from datetime import timedelta

import pytest
from click.testing import CliRunner

import spark_lineage as spl
from spark_lineage.cli import main
from spark_lineage.model import Column
from tests.events import dataset, store_of, write
from tests.importing.reported import ORDERS, impact, lake, leaks, unused

BOARD = "consumer:Finance/Revenue v1.2"


@pytest.fixture
def store():
    spl.record_use("Finance/Revenue v1.2", ["orders.amount", "Orders.MAIL"], store=(store := lake()))
    return store


def test_it_shows_in_every_answer(store):
    assert impact(store, "/raw.amount") == {
        ("orders", "amount", "IDENTITY"),
        (BOARD, "amount", "IDENTITY"),
    }
    assert [(r.column, r.target, r.job, r.tool) for r in spl.uses("orders", store=store)] == [
        (column, BOARD, "Finance/Revenue v1.2", "declared") for column in ("amount", "mail")
    ]
    assert unused(store) == {"id", "status", "fax"}
    assert leaks(store) == leaks(store, "memory:*") == {(BOARD, "mail", "raw")}
    assert (
        leaks(store, BOARD) == leaks(store, "consumer:*") == leaks(store, "consumer:Finance/*") == set()
    )
    assert [
        r.target_object_name for r in spl.get_lineage("orders", "TABLE", "DOWNSTREAM", store=store)
    ] == [BOARD]
    assert [row.source for row in spl.mapping(BOARD, store=store)] == ["/raw", "/raw"]
    assert spl.unused_columns(store=store).notes == []


def test_it_shows_what_the_table_holds_now_and_never_expires(store):
    made = {column.name: "/new.x" for column in ORDERS.columns}
    store.append(write(ORDERS, made, time=store.events()[-1].time + 1e-3))
    assert leaks(store) == set() and (BOARD, "mail", "IDENTITY") in impact(store, "/new.x")
    spl.expire(timedelta(0), store=store)
    assert unused(store) == {"id", "status", "fax"}


def test_calls_add_up_until_it_is_dropped(store):
    spl.record_use(BOARD, "orders.id", store=store)
    assert unused(store) == {"status", "fax"}
    assert len(spl.mapping(BOARD, store=store)) == 3
    spl.drop(BOARD, store=store)
    assert (spl.uses("orders", store=store), leaks(store)) == ([], set())
    spl.record_use(BOARD, "orders", store=store)
    assert unused(store) == set()


def test_a_struct_field_is_used_alone():
    ship = Column("ship", "struct", (Column("zip", "int"), Column("city", "string")))
    store = store_of(write(dataset("db.t", [ship]), {"ship": "/raw.ship"}))
    spl.record_use("map", ["t.ship.zip"], store=store)
    assert [row.path for row in spl.unused_columns("t", store=store)] == [("city",)]


def test_columns_of_one_name_stay_apart():
    store = store_of(*(write(f"db.{t}", {"sum": f"/raw.{t}", t: "/raw.id"}) for t in "ab"))
    spl.record_use("board", ["a.sum", "b.sum", "a.a", "a.SUM"], store=store)
    assert {
        (row.target_column, row.source_column) for row in spl.mapping("consumer:board", store=store)
    } == {
        ("db.a.sum", "a"),
        ("db.b.sum", "b"),
        ("a", "id"),
    }


def test_a_suggestion_is_told_from_the_list_of_all_columns(store):
    with pytest.raises(spl.LineageError, match=r"no column amont: did you mean amount\?"):
        spl.record_use("x", "orders.amont", store=store)
    with pytest.raises(spl.LineageError, match="no column zzz: it has amount, id, mail, status, fax"):
        spl.record_use("x", "orders.zzz", store=store)


def test_a_mistake_records_nothing(store):
    before = store.events()
    for consumer, columns in [("x", ["orders.id", "orders.nope"]), (" ", ["orders.id"]), ("x", [])]:
        with pytest.raises(spl.LineageError):
            spl.record_use(consumer, columns, store=store)
    assert store.events() == before


def test_the_command_keeps_no_credential(file_store):
    lake(file_store)
    assert CliRunner().invoke(main, ["use", "https://me:pw@bi/7?token=1", "orders.mail"]).exit_code == 0
    assert leaks(file_store) == {("consumer:https://bi/7", "mail", "raw")}
