"""Reading back what a tracked job recorded."""

import json
import re

import spark_lineage as spl
from spark_lineage.model import WRITES
from tests.cases import SHORT


def targets(df, folder):
    spl.save_report(df, folder / "report")
    return json.loads((folder / "report.json").read_text(encoding="utf-8"))["targets"]


def short(name):
    return re.sub(r"^postgres.*\.|.*/|^(spark_catalog|ice)\.\w+\.", "", name)


def changes(store):
    """Every event but the reads, in order."""
    return sorted((e for e in store.events() if e.action != "read"), key=lambda event: event.time)


def writes(store):
    return [event for event in changes(store) if event.action in WRITES and event.kind]


def edges(event):
    """One event's own edges, as `cases.wanted` gives them."""

    def listed(made):
        return {
            ".".join([short(event.sources[link.source].dataset.name), link.column, *link.path])
            + f":{SHORT.get(link.column_subtype, link.column_subtype)}".replace(":IDENTITY", "")
            + "!" * link.masking
            for link in made.inputs
        }

    columns = {
        made.column: listed(made) | ({f"@{made.origin}"} - {"@columns"}) for made in event.columns
    }
    return columns, set().union(*map(listed, event.rows))


def summary(store):
    """Each change as `action kind target`."""
    return [" ".join(filter(None, (e.action, e.kind, short(e.target.name)))) for e in changes(store)]


def roots(column, store=None):
    """The columns that a column's values were first read from. `?` stands for a gap on the way."""
    rows = spl.why(column, store=store)
    gaps = {"?" for row in rows if row.origin == "unknown"}
    return {row.column for row in rows if short(row.dataset) in ("o", "s")} | gaps
