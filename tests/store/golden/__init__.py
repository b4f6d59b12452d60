"""The same events, with every action and value, as a store of each format, loose and packed.

Version 0.1.0 wrote format 1, and `answers.json` holds every row that it gave. No store here is ever made
again. A new format's comes from `python -m tests.store.golden tests/store/golden/NUMBER`.
"""

import json
from enum import Enum
from math import inf
from pathlib import Path

import spark_lineage as spl
from spark_lineage import codec
from spark_lineage.index.selection import Selection, Span
from spark_lineage.index.tables import REVISION, Tables
from spark_lineage.model import Column, Dataset, Domain, Input, Statement
from tests.events import append, collect, column, create, dataset, event, rename, write

FOLDER = Path(__file__).parent


def events():
    who = Column("who", "struct", (Column("mail", "string", tags=("pii",)), Column("age", "int")))
    raw = dataset("/in/people", ["id", who, "fax", "day", "größe"])._replace(label="people")
    everything = Dataset("", Domain.STAGE)
    made = {
        "id": "/in/people.id",
        "card": "/in/people.who/mail>to:IDENTITY /in/people.who/age>age:TRANSFORMATION~mixed",
        "hash": "/in/people.who/mail!",
        "known": "/in/people.who:CONDITIONAL~shell",
        "old": "/in/people.day:WINDOW",
        "one": "",
    }
    listed = [
        append("db.totals", {"n": "db.stale.n"}, job="retired"),
        event("expire", everything),
        create(
            "db.staged",
            made,
            reads=[raw],
            rows="/in/people.day /in/people.id:JOIN",
            location="/w/staged",
            keys=(Input(0, "größe"),),
            statements=(Statement("job.py", 10, "spark.read\n.csv(***)"),),
            job="ingest",
        ),
        rename("db.staged", "db.people", "/w/people"),
        column("rename", "db.people", "id", value="key"),
        column("drop", "db.people", "old"),
        column("add", "db.people", "note"),
        create("db.v_cards", {"card": "db.people.card", "key": "db.people.key"}),
        write("/out/mail", {"to": "db.v_cards.card/to", "score": ("opaque", "db.v_cards.key")}),
        append(
            "db.totals",
            {"n": ("row_count", ""), "top": "/w/people.key:AGGREGATION"},
            rows="/w/people.known:GROUP_BY /w/people.key:SORT",
            line=30,
        ),
        write("db.lost", {"x": ("unknown", "")}, reads=["/out/mail"]),
        collect({"hash": "db.people.hash"}),
        event("mask", "db.people", field=("hash",), value="hide"),
        event("mask", "db.people", field=("key",), value="hide"),
        event("unmask", "db.people", field=("key",)),
        event("tag", "/in/people", field=("id",), value="key"),
        event("tag", "/in/people", field=("day",), value="key"),
        event("untag", "/in/people", field=("day",), value="key"),
        create("db.gone", {"key": "db.people.key"}),
        event("drop", "db.gone"),
        event("vacuum", "db.gone"),
        event("drop", "db.totals"),
        event("undrop", "db.totals"),
    ]
    engine = (("version", "4.0.0"), ("app", "shop"))
    return [
        each._replace(id=f"{at:032x}", time=1.7e9 + at + 0.25, run_id=f"run {at // 8}", engine=engine)
        for at, each in enumerate(listed)
    ]


def answers(store):
    """As JSON. Each record is an object, so a field that has moved shows under another name."""
    found = {
        "events": sorted(store.events(), key=lambda each: each.time),
        "edges": list(store.edges()),
        "runs": store.runs(),
        "lineage": spl.get_lineage("/in/people.id", "COLUMN", "DOWNSTREAM", store=store),
        "masked": spl.get_lineage("people.hash", "COLUMN", "UPSTREAM", store=store, row_inputs=True),
        "why": spl.why("/out/mail.to", store=store),
        "impact": spl.impact("/in/people", store=store),
        "tagged": spl.tagged(store=store),
        "check": spl.check_tag("pii", ["db.people"], store=store),
        "unused": spl.unused_columns(store=store),
    }
    return {name: named(rows) for name, rows in found.items()}


def derived():
    """The rows that the index derives, with each pattern's digest as a number."""
    tables, patterns = Tables(), {}
    tables.add(map(codec.split, events()))
    names, selection = tables.lookup("tail"), Selection(tables, [Span(None, inf)])
    entries = sorted(
        (e for name in ("", *names) for e in selection.entries(name)),
        key=lambda e: (e.order, e.head.name),
    )
    digests = dict.fromkeys(("schemas", "form", "key"), "")
    heads = [
        e.head._replace(pattern=patterns.setdefault(e.head.pattern, len(patterns)), **digests)
        for e in entries
    ]
    readers = sorted(
        (patterns.get(p, -1), name, tables.links(p, name))
        for name in names
        for _, p in selection.readers(name)
    )
    lookups = [names, tables.lookup("tag"), *(tables.lookup("tie", name) for name in names)]
    return {"revision": [REVISION], "heads": named(heads), "links": named(readers), "lookups": lookups}


def named(value):
    """Fields that hold their default are left out, so adding one changes nothing here."""
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        return {k: named(v) for k, v in value._asdict().items() if v != defaults.get(k, ...)}
    if isinstance(value, tuple | list):
        return list(map(named, value))
    return value.value if isinstance(value, Enum) else value


def save(path, lists):
    """One item a line."""
    parts = (
        f'"{name}": [\n' + ",\n".join(map(json.dumps, items)) + "\n]" for name, items in lists.items()
    )
    path.write_text("{" + ",\n".join(parts) + "}\n")
