"""Which columns are used, and by whom."""

import pytest

import spark_lineage as spl
from spark_lineage.model import Files, Input, Named
from spark_lineage.query.unused import OTHER_KEYS
from tests.events import collect, column, dataset, event, store_of, write
from tests.query.test_questions import name, struct

RAW = dataset("db.a", ["x", "y", struct("s", "f", struct("g", "h", "i"))])


def reading(inputs, make=write, **more):
    return make("db.b", {"out": inputs}, reads=[RAW], **more)


UNUSED = {
    "a value": ([reading("db.a.X")], "y s"),
    "a condition, a filter or a key": (
        [reading("db.a.x:CONDITIONAL", rows="db.a.y:JOIN", keys=(Input(0, "s", ("g",)),))],
        "s.f",
    ),
    "a struct field": ([reading("db.a.s/g/h")], "x y s.f s.g.i"),
    "a whole struct": ([reading("db.a.s")], "x y"),
    "only the length of an array": ([reading("db.a.s~shell db.a.s/f")], "x y s.g"),
    "no column": ([reading("")], "x y s"),
    "rows taken to the driver": ([reading("db.a.x"), collect({"y": "db.a.y"})], "s"),
    "an opaque step": ([reading(("opaque", "db.a.x"))], "y s"),
    "a name that leads nowhere": ([reading("", named=(Named(RAW.name, "s", ("f",)),))], "x y s.g"),
    "an unknown condition": ([reading("db.a.x", rows=("unknown", ""))], ""),
    "a job whose output is gone": ([reading("db.a.x"), reading("db.a.y"), event("drop", "db.b")], "s"),
    "a reader of an earlier table": ([reading("db.a.x"), event("create", RAW), reading("db.a.y")], "s"),
    "a reader of its location": (
        [event("create", RAW._replace(location="/w/a")), write("db.b", {"x": "/w/a.x"})],
        "y s",
    ),
    "a reader of an old name": (
        [
            reading("db.a.x db.a.s/g/h"),
            column("rename", "db.a", "x", value="z"),
            column("rename", "db.a", "s", "g", value="k"),
        ],
        "y s.f s.k.i",
    ),
    "a reader that has expired": (
        [reading("db.a.x"), event("expire", dataset("/")._replace(name="")), reading("db.a.y")],
        "x s",
    ),
}


@pytest.mark.parametrize("case", UNUSED)
def test_unused_columns(case):
    events, expected = UNUSED[case]
    store = store_of(*events)
    assert [name(row) for row in spl.unused_columns(store=store)] == [
        f"a.{each}" for each in expected.split()
    ]
    assert spl.unused_columns("a", store=store) == spl.unused_columns(store=store)


def test_a_dataset_that_nobody_reads_is_reported_as_such():
    store = store_of(reading("db.a.x"))
    assert spl.unused_columns(store=store).notes == ["No recorded job reads spark_catalog.db.b."]
    assert [row.note for row in spl.unused_columns("b", store=store)] == ["the dataset has no reader"]


def test_old_readers_and_glances_can_be_left_out():
    glance = collect({"y": "db.a.y"}, job="notebook", time=3600)
    glance = glance._replace(calls=(*glance.calls[:-1], glance.calls[-1]._replace(operation="show")))
    store = store_of(reading("db.a.x", time=0), write("db.c", {"s": "db.a.s"}, time=7200), glance)
    assert [
        (row.column, row.job, row.last_used[11:16], row.glance) for row in spl.uses("a", store=store)
    ] == [
        ("s", "job", "02:00", False),
        ("x", "job", "00:00", False),
        ("y", "notebook", "01:00", True),
    ]
    asked = [{}, {"since": 60}, {"glances": False}]
    found = [[row.column for row in spl.unused_columns("a", store=store, **each)] for each in asked]
    assert found == [[], ["x"], ["y"]]


@pytest.mark.parametrize(
    ("other", "is_told"),
    [
        (write("db.c", {"y": "/in.y"}, reads=[dataset("/in", "y", files=Files("json"))]), True),
        (
            write("db.c", {"y": "/in.value"}, reads=[dataset("/in", ["value"], files=Files("text"))]),
            False,
        ),
        (write("db.c", {"y": ("unknown", "")}, reads=[dataset("/in", "y", files=Files("json"))]), False),
        (write(dataset("/in", "x", files=Files("json")), {"x": "db.b.x"}), False),
    ],
)
def test_keys_of_json_that_the_store_has_never_seen(other, is_told):
    first = write("db.b", {"x": "/in.x"}, reads=[dataset("/in", "x", files=Files("json"))])
    notes = spl.unused_columns("/in", store=store_of(first, other)).notes
    assert notes == [f"{OTHER_KEYS} /in."] * is_told
