"""On seeded histories, the viewer's walks agree with a simulation and with Python's answers."""

import json
import re

import spark_lineage as spl
from spark_lineage.output import page as page_module
from spark_lineage.output.payload import Payload
from tests.documents import store_report
from tests.events import short, store_of, write
from tests.histories import Warehouse

MODULES = page_module._bundle("data.js", "origins.js")
ANSWERS = """
const name = (column, path) => [column.dataset.name, column.name, path];
const stored = writes.filter((write) => write.isTarget);
return {
  traces: stored.flatMap((write) => write.cells.map((cell) => {
    const { role, sources } = traceOf(cell);
    const ends = [...upstream([cell]).inputs.keys()].filter((input) => !makersOf(input).length);
    return {
      column: name(cell.column, []),
      role,
      sources: sources.map((link) => [...name(link.column, link.path), link.subtype, link.masking]),
      ends: ends.map((input) => name(input.column, [])),
      roots: rootsOf(write).map((dataset) => dataset.name),
    };
  })),
  fed: Object.fromEntries(datasets.flatMap((dataset) => dataset.columns.map((column) => [
    `${dataset.name}.${column.name}`,
    [...downstream([column]).keys()]
      .filter(({ owner }) => owner.write.holds)
      .map(({ owner }) => name(owner.column, [])),
  ]))),
  after: Object.fromEntries(datasets.map((dataset) => [
    dataset.name,
    [...readsAfter(dataset.reads).keys()].flatMap(({ write }) => write.holds ? write.dataset.name : []),
  ])),
};
"""


def answers(page, report):
    payload = json.dumps({"marks": [], **Payload(report.flow).tables()})
    page.set_content(f'<script type="application/json" id="payload">{payload}</script>')
    return page.evaluate(f"async () => {{{MODULES}\n{ANSWERS}}}")


def columns(names):
    return {f"{short(dataset)}.{column}" for dataset, column, *_ in names}


def check(page, warehouse):
    index = warehouse.store.index()
    report = store_report(index)
    found = answers(page, report)
    expected = {
        (target["name"], column, target["col_roles"][column], *sorted(sources), *sorted(roots))
        for target in report.document()["targets"]
        for roots in [{source["name"] for source in target["source_dfs"]}]
        for column, trace in target["traces"].items()
        for sources in [
            {
                repr([s[key] for key in ("src_name", "col", "path", "subtype", "masking")])
                for s in trace["sources"]
            }
        ]
    }
    traces = found["traces"]
    assert {
        (*t["column"][:2], t["role"], *sorted(map(repr, t["sources"])), *sorted(t["roots"]))
        for t in traces
    } == expected
    assert [columns(t["ends"]) for t in traces] == [columns(t["sources"]) for t in traces]
    for raw, holders in warehouse.holders().items():
        dataset, column = re.fullmatch(r"(.*)\.(.)\..", f"spark_catalog.db.{raw}").groups()
        affected = columns(
            (row.dataset, row.column) for row in spl.impact(f"{dataset}.{column}", store=index)
        )
        assert (
            {holder[:-2] for holder in holders}
            <= columns(found["fed"][f"{dataset}.{column}"])
            <= affected
        )
        reached = {short(row.dataset) for row in spl.impact(dataset, store=index)}
        assert {holder[:-4] for holder in holders} <= set(map(short, found["after"][dataset])) <= reached


def test_traces_and_impact_are_pythons(page):
    for seed in [*range(55), 90, 259]:
        print(f"seed {seed}")
        check(page, Warehouse(seed))


def test_two_jobs_that_share_a_scratch_table_stay_apart(page):
    pairs = ("raw", "tmp"), ("tmp", "out"), ("other", "tmp"), ("tmp", "out2")
    store = store_of(*(write(f"db.{target}", {"x": f"db.{source}.x"}) for source, target in pairs))
    found = answers(page, store_report(store))
    assert columns(found["fed"]["spark_catalog.db.raw.x"]) == {"out.x"}
    assert found["after"]["spark_catalog.db.raw"] == ["spark_catalog.db.out"]
