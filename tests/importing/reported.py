"""OpenLineage events for tests, in the shapes that dbt and Spark's listener send."""

import uuid

import spark_lineage as spl
from spark_lineage.model import Column, Domain
from spark_lineage.times import iso
from tests.events import dataset, now, store_of, write

PG = "postgres://db:5432"
ORDERS = dataset(
    f"{PG}/shop.public.orders",
    [Column("amount", "decimal(9,2)"), "id", "mail", "status", "fax"],
    domain=Domain.TABLE,
)


def table(name, columns="", lineage=None, *, namespace=PG, rows="", lifecycle=None, **facets):
    """`lineage` maps each column to inputs such as `orders.amount`, then optionally `:SUBTYPE`."""

    def full(name):
        return f"shop.public.{name}" if namespace == PG and "." not in name else name

    def inputs(text):
        for source, _, subtype in (each.partition(":") for each in text.split()):
            name, _, field = source.rpartition(".")
            ways = [{"type": "DIRECT", "subtype": subtype.strip("!"), "masking": "!" in subtype}]
            named = {"namespace": namespace, "name": full(name), "field": field}
            yield named | {"transformations": ways if subtype else []}

    if columns:
        facets["schema"] = {"fields": [{"name": each, "type": "text"} for each in columns.split()]}
    if lineage:
        fields = {column: {"inputFields": list(inputs(text))} for column, text in lineage.items()}
        facets["columnLineage"] = {"fields": fields, "dataset": list(inputs(rows))}
    if lifecycle:
        facets["lifecycleStateChange"] = {"lifecycleStateChange": lifecycle}
    return {"namespace": namespace, "name": full(name), "facets": facets}


def dbt(materialized):
    return {"dbt_model": {"config": {"materialized": materialized}}}


def reported(inputs=(), outputs=(), state="COMPLETE", *, run=None, job="model", tool="dbt", **more):
    facets = {"jobType": {"integration": tool.upper(), "jobType": more.get("type", "MODEL")}}
    if "sql" in more:
        facets["sql"] = {"query": more["sql"], "dialect": more.get("dialect")}
    parent = {"parent": {"run": {"runId": more["parent"]}}} if "parent" in more else {}
    return {
        "eventType": state,
        "eventTime": iso(more.get("time") or now()),
        "producer": "https://example.org/producer",
        "run": {"runId": run or str(uuid.uuid4()), "facets": parent},
        "job": {"namespace": "jobs", "name": job, "facets": facets},
        "inputs": [table(each) if isinstance(each, str) else each for each in inputs],
        "outputs": [table(each) if isinstance(each, str) else each for each in outputs],
    }


def lake(store=None):
    """A tracked job has loaded `orders` from a file, whose `mail` is tagged."""
    made = write(ORDERS, {column.name: f"/raw.{column.name}" for column in ORDERS.columns}, job="load")
    store = store_of(made._replace(time=0), store=store)
    spl.tag("/raw.mail", store=store)
    return store


def export(name, column):
    """A tracked job reads a column of a table."""
    read = dataset(f"{PG}/shop.public.{name}", domain=Domain.TABLE)
    return write("/out", {"x": f"{read.name}.{column}"}, reads=[read], job="export")


def imported(*events, store=None):
    store = spl.MemoryStore() if store is None else store
    assert spl.import_openlineage(events, store=store).problems == []
    return store


def short(name):
    return name.replace(f"{PG}/shop.public.", "")


def edges(store):
    """Those that other tools have reported."""
    return {
        (f"{short(e.source)}.{e.source_column}", f"{short(e.target)}.{e.target_column or ''}", e.subtype)
        for e in store.edges()
        if e.tool
    }


def impact(store, name):
    return {(short(row.dataset), row.column, row.why) for row in spl.impact(name, store=store)}


def unused(store):
    """The unused columns of `orders`, or None if any may be used."""
    found = spl.unused_columns("orders", store=store)
    return None if found.doubts else {row.column for row in found}


def leaks(store, *allowed):
    rows = spl.check_tag("pii", ["orders", *allowed], store=store)
    return {(short(row.dataset), row.column, row.state) for row in rows}
