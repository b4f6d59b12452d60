"""On seeded histories, the page's paths, Impact rows and history are Python's."""

import json
import os
import random

import pytest

import spark_lineage as spl
from spark_lineage.errors import NotFoundError
from spark_lineage.model import Column, Input, Named
from spark_lineage.output import page as page_module
from spark_lineage.query.mapping import MappingRow
from spark_lineage.query.names import column_name
from tests.documents import store_report
from tests.events import append, collect, column, create, dataset, event, short, store_of, write
from tests.histories import Lake, Warehouse
from tests.query.test_branches import unions
from tests.query.test_daily_histories import summarized
from tests.query.test_needed import views_and_writers
from tests.query.test_superseded import edited

MODULES = page_module._bundle("answers.js", "blame.js", "mapping.js")
ANSWERS = """
const name = (subject) => fullName(datasetOf(subject).name, pathOf(subject));
const plain = ({ subject, sources, stop, write, site, formula, ...fields }) => fields;
const columns = datasets.flatMap((dataset) => dataset.columns);
const fields = [...columns, ...columns.flatMap(fieldsIn)];
const each = (subjects, answer) => Object.fromEntries(subjects.map((one) => [name(one), answer(one)]));
return JSON.stringify({
  traces: writes.filter((write) => write.isTarget).flatMap((write) => write.cells.map((cell) => {
    const { role, sources } = traceOf(cell);
    const inputs = upstream(cell.column, [cell]).flatMap((visit) => visit.inputs);
    const ends = inputs.filter((input) => !makersOf(input).length);
    return {
      column: [cell.column.dataset.name, cell.name],
      role,
      sources: sources.map((s) => [s.column.dataset.name, s.column.name, s.path, s.subtype, s.masking]),
      ends: ends.map((input) => [input.column.dataset.name, input.column.name]),
      roots: rootsOf(write).map((dataset) => dataset.name),
    };
  })),
  impact: each([...datasets, ...fields], (subject) => impactRows(subject).map(completed).map(plain)),
  paths: each(fields, (field) => reach(field).hops.map(({ from, to }) => [name(from), name(to)])),
  mapping: each(datasets, mappingRows),
  why: each(fields, (field) => whyRows(field).map(plain)),
  blame: each(columns, (column) => blameOf(column).rows.map((row) => (
    [row.edition.run, row.what, row.before.join("; "), row.after.join("; "), row.file, row.line]
  ))),
});
"""


def answers(page, report):
    payload = json.dumps(report.page_data())
    script = f"""async (payload) => {{
        document.body.innerHTML = '<script type="application/json" id="payload"></script>';
        document.getElementById("payload").textContent = payload;
        {MODULES}\n{ANSWERS}
    }}"""
    return json.loads(page.evaluate(script, payload))


def as_text(rows, fields):
    """In one order, and with one spelling of nothing."""
    rows = (row if isinstance(row, dict) else row._asdict() for row in rows)
    return sorted(json.dumps([row.get(field) or None for field in fields]) for row in rows)


def asked(question, found, index, **options):
    """Each name with the page's answer and Python's, where Python knows the name."""
    for name, rows in found.items():
        try:
            yield name, rows, question(name, store=index, **options)
        except NotFoundError:
            continue


def check_impact(found, index):
    for name, rows, expected in asked(spl.impact, found["impact"], index):
        fields = expected[0]._fields if expected else ["dataset"]
        assert as_text(rows, fields) == as_text(expected, fields), name
        if name in found["paths"]:  # The picture holds each of these, and joins it to the start.
            drawn, hops = {name}, found["paths"][name]
            for _ in hops:
                drawn |= {to for start, to in hops if start in drawn}
            named = {column_name(r.dataset, (r.column, *r.path) if r.column else ()) for r in expected}
            assert named <= drawn, name
            assert drawn == {name, *(to for _, to in hops)}, name


def check_why(found, index, unlike=("earlier", "commit")):
    """The page knows only the newest run of a write, where Python may come to an older one."""
    for name, rows, expected in asked(spl.why, found["why"], index):
        # A condition is listed under whichever column first led to its write.
        for is_condition, left_out in (False, ()), (True, ("column", "path")):
            fields = [field for field in expected[0]._fields if field not in (*left_out, *unlike)]
            page = [row for row in rows if (row["origin"] == "rows") == is_condition]
            python = [row for row in expected if (row.origin == "rows") == is_condition]
            if is_condition:
                fields.remove("distance")
            assert set(as_text(page, fields)) == set(as_text(python, fields)), name


def check_blame(found, index, nowhere):
    for name, rows, expected in asked(spl.blame, found["blame"], index, checkout=nowhere):
        assert {
            (run, what, file, line) for run, what, _, _, file, line in rows if what != "sources"
        } == {(r.run_id, r.what, r.file, r.line) for r in expected if r.what != "sources"}, name
        assert {(row[0], *row[2:4]) for row in rows if row[1] != "sources"} == {
            (r.run_id, r.before, r.after) for r in expected if r.what != "sources"
        }, name


def check_mapping(found, index):
    for name, rows, expected in asked(spl.mapping, found["mapping"], index):
        if expected:  # Python may tell one formula again for each run that a walk goes through.
            fields = [field for field in expected[0]._fields if field not in ("formula", "conditions")]
            assert as_text(rows, fields) == as_text(expected, fields), name


def check_traces(found, report):
    keys = "src_name", "col", "path", "subtype", "masking"
    expected = {
        (target["name"], column, target["col_roles"][column], *sorted(sources), *sorted(roots))
        for target in report.document()["targets"]
        for roots in [{source["name"] for source in target["source_dfs"]}]
        for column, trace in target["traces"].items()
        for sources in [{repr([source[key] for key in keys]) for source in trace["sources"]}]
    }
    traces = found["traces"]
    assert {
        (*t["column"], t["role"], *sorted(map(repr, t["sources"])), *sorted(t["roots"])) for t in traces
    } == expected
    for trace in traces:
        assert set(map(tuple, trace["ends"])) == {tuple(source[:2]) for source in trace["sources"]}


def has_renames(events):
    """Across one, the page follows a column under both names, and `blame` under the name read."""
    return any(event.action in ("rename", "rename_column") for event in events)


def check_warehouse(page, seed, nowhere):
    warehouse = Warehouse(seed)
    index = warehouse.store.index()
    found = answers(page, report := store_report(index))
    check_traces(found, report)
    check_impact(found, index)
    check_why(found, index)
    check_mapping(found, index)
    if not has_renames(warehouse.events):
        check_blame(found, index, nowhere)
    for raw, holders in warehouse.holders().items():
        reached = {short(to) for _, to in found["paths"][f"spark_catalog.db.{raw}"]}
        assert all(holder in reached or holder[:-2] in reached for holder in holders)


def busy_store(seed):
    """Jobs with filters, keys, gaps and reads to the driver, between edits and changes of columns."""
    choose = random.Random(seed)
    struct = Column("s", "struct", (Column("f", "int"), Column("g", "int")))
    tables = {name: ["a", "b", "s"] for name in ("raw", "t", "u", "v")}

    def schema(table):
        return dataset(f"db.{table}", [struct if name == "s" else name for name in tables[table]])

    def job(number):
        sources = choose.sample(list(tables), choose.choice([1, 2]))
        target = choose.choice(["t", "u", "v"])
        make, picks = choose.choice([write, write, append, create, None]), choose.random()

        def run(edit):
            pick = random.Random(picks + edit // 2)

            def use():
                name = pick.choice(tables[table := pick.choice(sources)])
                return f"db.{table}.{name}{pick.choice(['', '/f', '/g']) * (name == 's')}"

            def spec():
                return pick.choice(
                    [use(), use(), use(), f"{use()} {use()}", ("opaque", use()), ("unknown", "")]
                )

            columns = {name: spec() for name in tables[target]}
            first = schema(sources[0])
            more = {
                "rows": pick.choice(["", use()]),
                "reads": list(map(schema, sources)),
                "job": f"job{number}",
                "formulas": {"b": f"b + {edit}"},
                "keys": pick.choice([(), (), (Input(0, first.columns[0].name),)]),
                "named": pick.choice([(), (), (Named(first.name, first.columns[1].name),)]),
            }
            return make(schema(target), columns, **more) if make else collect(columns, **more)

        return run

    jobs, edits, events = [job(number) for number in range(5)], [0] * 5, []
    for turn in range(choose.choice([10, 25])):
        at, table, roll = choose.randrange(5), choose.choice(["t", "u", "v"]), choose.random()
        edits[at] += choose.random() < 0.25
        if roll < 0.82:
            events.append(jobs[at](edits[at]))
        elif roll < 0.88:
            events.append(column("rename", f"db.{table}", tables[table][0], value=f"a{turn}"))
            tables[table][0] = f"a{turn}"
        elif roll < 0.94:
            events += column("drop", f"db.{table}", "b"), column("add", f"db.{table}", "b")
        else:
            events.append(event("drop", f"db.{table}"))
    return events


def check_busy_store(page, seed, nowhere):
    index = store_of(*(events := busy_store(seed))).index()
    found = answers(page, store_report(index))
    check_impact(found, index)
    check_why(found, index)
    if not has_renames(events):
        check_blame(found, index, nowhere)


def check_lake(page, seed, nowhere):
    """Dated parts, folders, scratch tables and versions; with an odd seed, in a compacted store."""
    events = Lake(seed, days=8).events
    index = summarized(events) if seed % 2 else store_of(*events).index()
    found = answers(page, store_report(index))
    check_impact(found, index)
    check_why(found, index)
    check_mapping(found, index)


def test_the_page_keeps_branches_and_subqueries_apart_as_python_does(page):
    index = store_of(*unions()).index()
    found = answers(page, store_report(index))
    check_why(found, index)
    for name in (made.target.name for made in unions()):
        rows, expected = found["mapping"][name], spl.mapping(name, store=index)
        assert as_text(rows, MappingRow._fields) == as_text(expected, MappingRow._fields), name


def test_the_page_tells_earlier_code_from_the_newest_as_python_does(page):
    index = store_of(*edited()).index()
    found = answers(page, store_report(index))
    check_why(found, index, unlike=())
    check_impact(found, index)


def test_the_page_lists_a_views_readers_as_python_does(page):
    index = store_of(*views_and_writers()).index()
    check_impact(answers(page, store_report(index)), index)


@pytest.mark.parametrize("check", [check_warehouse, check_busy_store, check_lake])
def test_the_page_answers_as_python_does(page, tmp_path, check):
    for seed in range(int(os.environ.get("SEEDS", "12"))):
        print(f"seed {seed}")
        check(page, seed, tmp_path)
