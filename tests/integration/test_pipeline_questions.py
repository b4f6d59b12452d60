"""The five answers for the example pipeline, which runs for three days."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import spark_lineage as spl
from spark_lineage.query import listing

EXAMPLES = Path(__file__).parents[2] / "examples"
STAGING = "new_sales_{date}"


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
    return (EXAMPLES / "pipeline" / Path(row.file).name).read_text().splitlines()[row.line - 1]


def test_days_with_the_same_code_do_not_differ(store):
    for days in (("2027-01-01", "2027-01-02"), ("2027-01-02", "2027-01-03")):
        changes = spl.diff(*days, store=store)
        assert (changes, changes.doubts) == ([], [])


def test_the_third_day_adds_nothing_to_any_answer(store, tmp_path):
    def sizes(run):
        index = spl.FileStore(store).index(as_of=run.ended)
        reports = (
            spl.save_store_report(index, tmp_path / "report.json", run_id)[1].read_text()
            for run_id in (None, run.run_id)
        )
        why = spl.why("category_summary.revenue", store=index)
        # Times are printed with more or fewer digits.
        return (
            len(list(listing.datasets(index))),
            len(why),
            [len(re.sub(r"\d+", "0", r)) for r in reports],
        )

    _, second, third = map(sizes, spl.FileStore(store).runs()[:3])
    assert second == third
    assert third[0] == 8


def test_why(store):
    rows = spl.why("category_summary.revenue", store=store)
    assert [(name(row), row.job, row.expression) for row in rows if row.origin != "rows"] == [
        ("category_summary.revenue", "publish", "sum(revenue)"),
        ("sales.revenue", "enrich", None),
        (f"{STAGING}.revenue", "enrich", "amount * (1 - discount)"),
        (f"{STAGING}.revenue", "enrich", "CASE WHEN segment = 'business' THEN 0.1 ELSE 0.0 END"),
        ("order_lines.amount", "ingest", "item.price * item.quantity"),
        ("order_lines.amount", "ingest", "explode(items)"),
        ("customers.segment", "ingest", None),
        ("orders.json.items.price", "ingest", None),
        ("orders.json.items.quantity", "ingest", None),
        ("customers.csv.segment", "ingest", None),
    ]
    assert [row.expression for row in rows if row.origin == "rows"] == [
        "GROUP BY category, country",
        "JOIN ON order_lines.sku = products.sku",
        "LEFT JOIN ON order_lines.customer_id = customers.customer_id",
        "WHERE status = 'paid'",
        "LATERAL VIEW explode(items)",
    ]
    for row in rows:
        in_python = f".{row.operation.rpartition('.')[2]}("
        assert (row.expression if row.operation == "sql" else in_python) in code(row) or (
            row.operation == "select" and f'.alias("{row.column}")' in code(row)
        )


def test_impact(store):
    rows = spl.impact("customers.csv.segment", store=store)
    assert [(row.distance, name(row), row.why, short(row.via), row.job) for row in rows] == [
        (1, "customers.segment", "IDENTITY", "customers.csv.segment", "ingest"),
        (2, f"{STAGING}.profit", "CONDITIONAL", "customers.segment", "enrich"),
        (2, f"{STAGING}.revenue", "CONDITIONAL", "customers.segment", "enrich"),
        (2, f"{STAGING}.segment", "IDENTITY", "customers.segment", "enrich"),
        *(
            (3, f"sales.{c}", "IDENTITY", f"{STAGING}.{c}", "enrich")
            for c in ("profit", "revenue", "segment")
        ),
        (4, "loyal_customers.lifetime_value", "AGGREGATION", "sales.revenue", "publish"),
        (4, "category_summary.margin_pct", "AGGREGATION", "sales.profit", "publish"),
        (4, "category_summary.margin_pct", "AGGREGATION", "sales.revenue", "publish"),
        (4, "category_summary.revenue", "AGGREGATION", "sales.revenue", "publish"),
    ]
    rows = spl.impact("orders.json.status", store=store)
    assert [(short(row.dataset), row.column, row.why) for row in rows] == [
        ("order_lines", None, "FILTER"),
        *(
            (dataset, None, "ROWS")
            for dataset in (STAGING, "sales", "loyal_customers", "category_summary")
        ),
    ]
    assert '.filter(F.col("status")' in code(rows[0])


def test_personal_data(store):
    tables = "customers", STAGING, "sales", "loyal_customers"
    assert {name(row): row.state for row in spl.tagged("pii", store=store)} == {
        **dict.fromkeys(["customers.csv.email", "customers.csv.phone"], "raw"),
        **{f"{dataset}.email": "raw" for dataset in tables},
        **{f"{dataset}.phone_hash": "masked" for dataset in tables},
    }
    assert list(map(name, spl.check_tag("pii", ["shop.*"], store=store))) == ["loyal_customers.email"]


def test_unused_columns(store):
    assert set(map(name, spl.unused_columns(store=store))) == {
        *(f"orders.json.{field}" for field in ("coupon", "items.gift", "shipping.zip")),
        *(f"sales.{c}" for c in ("customer_id", "sku", "order_id", "day", "quantity", "segment")),
    }


def test_diff(store):
    changes = spl.diff(store, store.parent / "branch/lineage")
    was, now = (f"discount = CASE WHEN segment = 'business' THEN {n} ELSE 0.0 END" for n in (0.1, 0.15))
    assert {(c.what, short(c.dataset), c.before, c.after) for c in changes} == {
        ("formulas", "sales", (was,), (now,))
    }
    assert {c.column: set(map(short, c.downstream)) for c in changes} == {
        "revenue": {
            "sales.profit",
            "loyal_customers.lifetime_value",
            "category_summary.margin_pct",
            "category_summary.revenue",
        }
    }
