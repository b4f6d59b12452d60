"""The columns and fields that another tool reads, held against those that a tracked job wrote."""

import pytest

import spark_lineage as spl
from spark_lineage.model import Column, Domain
from tests.events import dataset, store_of, write
from tests.importing.reported import PG, dbt, impact, imported, lake, leaks, reported, short, table

FIELDS = (Column("contact", "string"), Column("age", "int"))


def rides(type="struct<contact:string,age:int>"):
    made = dataset(f"{PG}/shop.public.orders", [Column("rider", type, FIELDS)], domain=Domain.TABLE)
    store = store_of(write(made, {"rider": "/raw.rider"})._replace(time=0))
    spl.tag("orders.rider.contact", store=store)
    return store


def model(sql, claim="orders.rider"):
    return reported(["orders"], [table("t", "a", {"a": claim})], sql=sql)


@pytest.mark.parametrize("claim", ["orders.rider", "orders.rider:TRANSFORMATION"])
@pytest.mark.parametrize(
    "sql",
    [
        "select o.rider.{} as a from orders o",
        "select rider.{} as a from orders",
        "select upper((o.rider).{}) as a from orders o",
        "with c as (select rider as r from orders) select c.r.{} as a from c",
    ],
)
def test_a_field_is_read_without_its_siblings(sql, claim):
    store = imported(model(sql.format("AGE"), claim), store=rides())
    assert leaks(store) == impact(store, "orders.rider.contact") == set()
    assert {row[:2] for row in impact(store, "orders.rider.age")} == {("t", "a")}
    assert [row.path for row in spl.unused_columns("orders", store=store)] == [("contact",)]
    assert leaks(imported(model(sql.format("contact"), claim), store=rides())) == {("t", "a", "raw")}


@pytest.mark.parametrize(
    ("type", "sql"),
    [
        ("map<string,struct<contact:string,age:int>>", "select o.rider.age as a from orders o"),
        ("map<string,struct<contact:string,age:int>>", "select o.rider.home.contact as a from orders o"),
        ("struct", "select r.age as a from (select swap(rider) r from orders) s"),
        ("struct", "select f(o.rider.age, o.rider) as a from orders o"),
    ],
)
def test_what_may_be_no_field_takes_the_whole_column(type, sql):
    assert leaks(imported(model(sql), store=rides(type))) == {("t", "a", "raw")}


@pytest.mark.parametrize("materialized", ["table", "view"])
@pytest.mark.parametrize("schema", ["", "id mail"])
def test_a_column_that_the_table_lacks_is_unknown(schema, materialized):
    output = table("t", "a b", {"a": "orders.contact", "b": "orders.id"}, **dbt(materialized))
    store = imported(reported([table("orders", schema)], [output]), store=lake())
    with pytest.raises(spl.LineageError, match="has no column contact"):
        spl.why("orders.contact", store=store)
    (row,) = spl.why("t.a", store=store)
    assert (row.origin, row.inputs) == ("unknown", ())
    assert short(row.note) == "dbt reported that it reads contact, but orders has no such column"
    assert leaks(store) == {("t", "a", "unknown")}
    assert impact(store, "orders.id") == {("t", "a", "UNKNOWN"), ("t", "b", "TRANSFORMATION")}
    assert spl.unused_columns("orders", store=store).doubts


def test_a_column_in_the_schema_of_the_event_has_been_added_to_the_table():
    event = reported([table("orders", "id note")], [table("t", "a", {"a": "orders.note"})])
    store = imported(event, store=lake())
    assert (leaks(store), impact(store, "orders.note")) == (set(), {("t", "a", "TRANSFORMATION")})
