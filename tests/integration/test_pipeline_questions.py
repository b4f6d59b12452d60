"""The five answers for the example pipeline, whose jobs run in processes of their own."""

import subprocess
import sys
from pathlib import Path

import pytest

import spark_lineage as spl

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for script in ("pipeline/run.py", "questions.py"):
        subprocess.run([sys.executable, EXAMPLES / script, folder], check=True)
    return folder / "lineage"


def short(name):
    return name.replace("`", "").rpartition("/")[2].removeprefix("spark_catalog.shop.")


def name(row):
    return ".".join([short(row.dataset), row.column, *row.path])


def code(row):
    return (EXAMPLES / "pipeline" / row.file).read_text().splitlines()[row.line - 1]


def test_why(store):
    rows = spl.why("category_summary.revenue", store=store)
    assert [(name(row), row.job, row.expression) for row in rows] == [
        ("category_summary.revenue", "publish", "sum(revenue)"),
        ("sales.revenue", "enrich", "(amount * (1 - discount))"),
        ("sales.revenue", "enrich", "CASE WHEN (segment = '***') THEN 0.1D ELSE 0.0D END"),
        ("order_lines.amount", "ingest", "(item.price * item.quantity)"),
        ("order_lines.amount", "ingest", "explode(items)"),
        ("customers.segment", "ingest", None),
        ("orders.json.items.price", "ingest", None),
        ("orders.json.items.quantity", "ingest", None),
        ("customers.csv.segment", "ingest", None),
    ]
    assert all(f".{row.operation.rpartition('.')[2]}(" in code(row) for row in rows)


def test_impact(store):
    rows = spl.impact("customers.csv.segment", store=store)
    assert [(row.distance, name(row), row.why, short(row.via), row.job) for row in rows] == [
        (1, "customers.segment", "IDENTITY", "customers.csv.segment", "ingest"),
        (2, "sales.profit", "CONDITIONAL", "customers.segment", "enrich"),
        (2, "sales.revenue", "CONDITIONAL", "customers.segment", "enrich"),
        (2, "sales.segment", "IDENTITY", "customers.segment", "enrich"),
        (3, "loyal_customers.lifetime_value", "AGGREGATION", "sales.revenue", "publish"),
        (3, "category_summary.margin_pct", "AGGREGATION", "sales.profit", "publish"),
        (3, "category_summary.margin_pct", "AGGREGATION", "sales.revenue", "publish"),
        (3, "category_summary.revenue", "AGGREGATION", "sales.revenue", "publish"),
    ]
    rows = spl.impact("orders.json.status", store=store)
    assert [(short(row.dataset), row.column, row.why) for row in rows] == [
        ("order_lines", None, "FILTER"),
        *((dataset, None, "ROWS") for dataset in ("sales", "loyal_customers", "category_summary")),
    ]
    assert '.filter(F.col("status")' in code(rows[0])


def test_personal_data(store):
    assert {name(row): row.state for row in spl.tagged("pii", store=store)} == {
        **dict.fromkeys(["customers.csv.email", "customers.csv.phone"], "raw"),
        **{f"{dataset}.email": "raw" for dataset in ("customers", "sales", "loyal_customers")},
        **{f"{dataset}.phone_hash": "masked" for dataset in ("customers", "sales", "loyal_customers")},
    }
    assert list(map(name, spl.check_tag("pii", ["shop.*"], store=store))) == ["loyal_customers.email"]


def test_unused_columns(store):
    assert set(map(name, spl.unused_columns(store=store))) == {
        *(f"orders.json.{field}" for field in ("coupon", "items.gift", "shipping.zip")),
        *(f"sales.{c}" for c in ("customer_id", "sku", "order_id", "day", "quantity", "segment")),
    }


def test_diff(store):
    changes = spl.diff(store, store.parent / "branch/lineage")
    was, now = (f"discount = CASE WHEN (segment = '***') THEN {n}D ELSE 0.0D END" for n in (0.1, 0.15))
    assert {(c.what, short(c.dataset), c.before, c.after) for c in changes} == {
        ("formulas", "sales", (was,), (now,))
    }
    assert {c.column: set(map(short, c.downstream)) for c in changes} == {
        "revenue": {
            "loyal_customers.lifetime_value",
            "category_summary.margin_pct",
            "category_summary.revenue",
        },
        "profit": {"category_summary.margin_pct"},
    }
