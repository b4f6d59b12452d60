"""Lineage cases as data. They are model-labelled.

A case has `code` (with an optional `setup`) or `sql`, over the tables in `SCHEMAS`. `want` lists the
inputs of every output column, and `rows` every row input. An input is `table.column[.field...]`, then
its subtype unless that is IDENTITY, then `!` if it is masked. `@origin` stands for any origin other
than `columns`. `since` and `before` bound the Spark versions; `classic` leaves Spark Connect out, and
`connect_since` its older versions.
"""

import tomllib
from pathlib import Path

import pytest

import spark_lineage as spl
from tests.sparks import VERSION

SCHEMAS = {
    "o": "id long, cust long, amt double, qty int, status string, tags array<string>, "
    "attrs map<string,string>, "
    "ship struct<city:string, zip:string, geo:struct<lat:double, lon:double>>, "
    "items array<struct<sku:string, price:double>>",
    "c": "id long, name string, boss long, home struct<town:string, code:string>",
    "r": "id long, amt double, why string",
}
SHORT = {"TRANSFORMATION": "T", "AGGREGATION": "A", "CONDITIONAL": "C", "WINDOW": "W"}


def load():
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        for name, case in tomllib.loads(file.read_text(encoding="utf-8")).items():
            if tuple(case.get("since", (3, 3))) <= VERSION < tuple(case.get("before", (99,))):
                is_classic = "classic" in case or tuple(case.get("connect_since", ())) > VERSION
                yield pytest.param(case, id=name, marks=[pytest.mark.classic] * is_classic)


def build(case, spark, folder):
    import pandas as pd
    from pyspark.sql import Window
    from pyspark.sql import functions as F

    names = {"spark": spark, "F": F, "W": Window, "pd": pd, "spl": spl}
    for table, schema in SCHEMAS.items():
        (folder / table).mkdir(exist_ok=True)
        names[table] = spl.track_df(spark.read.schema(schema).parquet(str(folder / table)), table)
        names[table].createOrReplaceTempView(table)
    exec(case.get("setup", ""), names)
    return spark.sql(case["sql"]) if "sql" in case else eval(f"({case['code']})", names)


def edges(sources):
    """The JSON report's sources, in the notation of the cases."""
    return {
        ".".join([source["src_name"], source["col"], *source["path"]])
        + f":{SHORT.get(source['subtype'], source['subtype'])}".replace(":IDENTITY", "")
        + "!" * source["masking"]
        for source in sources
    }


def found(target):
    columns = {
        column: edges(trace["sources"]) | ({f"@{trace['origin']}"} - {"@columns"})
        for column, trace in target["traces"].items()
    }
    return columns, edges(target["row_sources"])


def wanted(want, rows=""):
    return {column: set(inputs.split()) for column, inputs in want.items()}, set(rows.split())
