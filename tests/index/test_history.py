"""How events become current edges: patterns, views, and the life of tables and columns."""

import random
import time
from datetime import UTC, datetime, timedelta

import pytest

import spark_lineage as spl
from spark_lineage.query.edges import edges as current_edges
from spark_lineage.query.flow import Walk
from spark_lineage.query.names import column_name
from tests.events import (
    append,
    collect,
    column,
    create,
    dataset,
    event,
    rename,
    short,
    store_of,
    write,
)


def edges(store):
    """All current column edges, after checking that get_lineage finds each from both of its ends."""
    found = {
        (e.source, e.source_column, e.target, e.target_column) for e in store.edges() if e.target_column
    }
    index = store.index()
    for direction in ("UPSTREAM", "DOWNSTREAM"):
        rows = [
            (r.source_object_name, r.source_column_name, r.target_object_name, r.target_column_name)
            for content in index.contents()
            for column in content.columns.values()
            for name in [column_name(content.name, (column.name,))]
            for r in spl.get_lineage(name, "COLUMN", direction, 1, store=index)
        ]
        assert sorted(rows) == sorted(found)
    return {f"{short(a)}.{x} {short(b)}.{y}" for a, x, b, y in found}


def a_to_b_to_c():
    return [create("db.b", {"x": "db.a.x"}), create("db.c", {"x": "db.b.x"})]


def at(name, location):
    return dataset(name, location=location)


BOTH = {"a.x b.x", "b.x c.x"}
CASES = {
    "an append adds a pattern": (
        [*a_to_b_to_c(), append("db.b", {"x": "db.n.y"})],
        BOTH | {"n.y b.x"},
    ),
    "an overwrite retires incoming edges, and keeps outgoing ones": (
        [*a_to_b_to_c(), write("db.b", {"x": "db.n.y"})],
        {"n.y b.x", "b.x c.x"},
    ),
    "a column that an overwrite leaves out loses its outgoing edges, even if it comes back": (
        [*a_to_b_to_c(), write("db.b", {"y": "db.a.x"}), write("db.b", {"x": "db.a.x"})],
        {"a.x b.x"},
    ),
    "truncate": ([*a_to_b_to_c(), event("overwrite", "db.b")], {"b.x c.x"}),
    "an overwrite that reads its target keeps earlier edges, and makes no self-loop": (
        [*a_to_b_to_c(), write("db.b", {"x": "db.b.x", "y": "db.b.x"})],
        BOTH | {"b.x b.y"},
    ),
    "a self-insert adds nothing": ([*a_to_b_to_c(), append("db.b", {"x": "db.b.x"})], BOTH),
    "rows taken to the driver are no edge": ([*a_to_b_to_c(), collect({"x": "db.c.x"})], BOTH),
    "a renamed table keeps its edges": (
        [*a_to_b_to_c(), rename("db.b", "db.r")],
        {"a.x r.x", "r.x c.x"},
    ),
    "a table known only from reads can be renamed": (
        [*a_to_b_to_c(), rename("db.a", "db.r")],
        {"r.x b.x", "b.x c.x"},
    ),
    "the old name of a renamed table starts anew": (
        [
            *a_to_b_to_c(),
            rename("db.b", "db.r"),
            append("db.b", {"x": "db.n.x"}),
            append("db.c", {"x": "db.b.x"}),
        ],
        {"a.x r.x", "r.x c.x", "n.x b.x", "b.x c.x"},
    ),
    "one pattern may have read two tables of one name": (
        [append("db.c", {"x": "db.b.x"}), rename("db.b", "db.r"), append("db.c", {"x": "db.b.x"})],
        {"r.x c.x", "b.x c.x"},
    ),
    "two tables swap names": (
        [
            *(create("db.b", {"x": "db.a.x"}), create("db.c", {"x": "db.n.x"})),
            *(rename("db.b", "db.t"), rename("db.c", "db.b"), rename("db.t", "db.c")),
        ],
        {"a.x c.x", "n.x b.x"},
    ),
    "a renamed column keeps its edges": (
        [
            *a_to_b_to_c(),
            column("rename", "db.b", "X", value="y"),
            column("rename", "db.b", "y", value="z"),
        ],
        {"a.x b.z", "b.z c.x"},
    ),
    "a column dropped and added inherits nothing": (
        [*a_to_b_to_c(), column("drop", "db.b", "x"), column("add", "db.b", "x")],
        set(),
    ),
    "drop hides edges": ([*a_to_b_to_c(), event("drop", "db.b")], set()),
    "undrop restores them": ([*a_to_b_to_c(), event("drop", "db.b"), event("undrop", "db.b")], BOTH),
    "even after a second DROP IF EXISTS": (
        [*a_to_b_to_c(), event("drop", "db.b"), event("drop", "db.b"), event("undrop", "db.b")],
        BOTH,
    ),
    "but not after a vacuum": (
        [*a_to_b_to_c(), event("drop", "db.b"), event("vacuum", "db.b"), event("undrop", "db.b")],
        set(),
    ),
    "drop then create": ([*a_to_b_to_c(), event("drop", "db.b"), event("create", "db.b")], set()),
    "drop then append": (
        [*a_to_b_to_c(), event("drop", "db.b"), append("db.b", {"x": "db.n.x"})],
        {"n.x b.x"},
    ),
    "create or replace": ([*a_to_b_to_c(), create("db.b", {"x": "db.n.x"})], {"n.x b.x"}),
    "create or replace from itself": ([*a_to_b_to_c(), create("db.b", {"x": "db.b.x"})], set()),
    "the first write to a table that was read is to the same table": (
        [create("db.c", {"x": "db.b.x"}), write("db.b", {"x": "db.a.x"})],
        BOTH,
    ),
    "DDL on what was never seen": (
        [
            event("drop", "db.u"),
            rename("db.v", "db.w"),
            column("drop", "db.y", "x"),
            event("undrop", "db.z"),
        ],
        set(),
    ),
    "a view is a boundary": (
        [create("db.v_", {"y": "db.a.x"}), create("db.c", {"z": "db.v_.y"})],
        {"a.x v_.y", "v_.y c.z"},
    ),
    "a view loses a renamed table": ([create("db.v_", {"y": "db.a.x"}), rename("db.a", "db.r")], set()),
    "until the name returns": (
        [create("db.v_", {"y": "db.a.x"}), rename("db.a", "db.r"), create("db.a", {"x": ""})],
        {"a.x v_.y"},
    ),
    "a view loses a renamed column": (
        [create("db.v_", {"y": "db.a.x"}), column("rename", "db.a", "x", value="z")],
        set(),
    ),
    "until that name returns": (
        [create("db.v_", {"y": "db.a.x"}), column("drop", "db.a", "x"), column("add", "db.a", "x")],
        {"a.x v_.y"},
    ),
    "alter view keeps its readers": (
        [
            create("db.v_", {"y": "db.a.x"}),
            create("db.c", {"z": "db.v_.y"}),
            write("db.v_", {"y": "db.n.x"}),
        ],
        {"n.x v_.y", "v_.y c.z"},
    ),
    "a dropped view": ([create("db.v_", {"y": "db.a.x"}), event("drop", "db.v_")], set()),
    "a table is read by its location": (
        [create("db.b", {"x": "db.a.x"}, location="/w/b"), create("db.c", {"x": "/w/b.x"})],
        BOTH,
    ),
    "files are read as a table": (
        [write("/w/b", {"x": "db.a.x"}), create("db.c", {"x": "db.b.x"}, reads=[at("db.b", "/w/b")])],
        BOTH,
    ),
    "a table is created over files": (
        [
            write("/w/b", {"x": "db.a.x"}),
            event("create", at("db.b", "/w/b")),
            create("db.c", {"x": "db.b.x"}),
        ],
        BOTH,
    ),
    "files outlive the table over them": (
        [
            *(write("/w/b", {"x": "db.a.x"}), event("create", at("db.b", "/w/b"))),
            *(create("db.c", {"x": "db.b.x"}), create("db.d", {"x": "/w/b.x"}), event("drop", "db.b")),
        ],
        {"a.x /w/b.x", "/w/b.x d.x"},
    ),
    "overwriting a table's files overwrites the table": (
        [create("db.b", {"x": "db.n.x"}, location="/w/b"), write("/w/b", {"x": "db.a.x"})],
        {"a.x b.x"},
    ),
    "a table made again in its old location inherits nothing": (
        [
            *(create("db.b", {"x": "db.a.x"}, location="/w/b"), create("db.c", {"x": "db.b.x"})),
            *(event("drop", "db.b"), append("db.b", {"x": "db.n.x"}, location="/w/b")),
        ],
        {"n.x b.x"},
    ),
    "nor does it inherit those who read the old files": (
        [
            *(create("db.b", {"x": "db.a.x"}, location="/w/b"), create("db.c", {"x": "/w/b.x"})),
            create("db.b", {"x": "db.n.x"}, location="/w/b"),
        ],
        {"n.x b.x"},
    ),
    "a rename moves the location": (
        [
            *(create("db.r", {"x": "db.a.x"}, location="/w/r"), rename("db.r", "db.b", "/w/b")),
            *(create("db.c", {"x": "/w/b.x"}), append("db.r", {"x": "db.n.x"}, location="/w/r")),
        ],
        BOTH | {"n.x r.x"},
    ),
    "files that are deleted and written again keep their readers": (
        [create("/p", {"x": "db.n.x"}), create("db.c", {"x": "/p.x"}), create("/p", {"x": "db.a.x"})],
        {"a.x /p.x", "/p.x c.x"},
    ),
    "paths are case-sensitive": (
        [write("/p", {"x": "db.a.x"}), write("/P", {"x": "db.n.x"})],
        {"a.x /p.x", "n.x /P.x"},
    ),
    "columns are not": (
        [write("db.b", {"Id": "db.a.x"}), write("db.c", {"x": "db.b.ID"})],
        {"a.x b.Id", "b.Id c.x"},
    ),
    "unless two differ only by case": (
        [write("db.b", {"id": "db.a.x", "ID": "db.a.y"}), write("db.c", {"x": "db.b.ID"})],
        {"a.x b.id", "a.y b.ID", "b.ID c.x"},
    ),
    "a name with a masked literal is linked by position": (
        [
            write("/p", {"f(x,***)": "db.a.x", "g(x,***)": "db.a.y"}),
            write("db.c", {"x": "/p.f(x,1)", "y": "/p.h(x,2)"}),
        ],
        {"a.x /p.f(x,***)", "a.y /p.g(x,***)", "/p.f(x,***) c.x", "/p.h(x,2) c.y"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_edges(name):
    events, expected = CASES[name]
    assert edges(store_of(*events)) == expected
    assert edges(store_of(*reversed(events), *events)) == expected


def random_events(choose, count):
    tables, columns = ["db.a", "db.b", "db.c", "db.v_"], "xyz"
    for _ in range(count):
        table, other = choose.sample(tables, 2)
        location = f"/w/{table[3:]}" if choose.random() < 0.3 and table != "db.v_" else None
        inputs = {
            c: f"{choose.choice([*tables, '/w/a'])}.{choose.choice(columns)}"
            for c in columns[: choose.randint(1, 3)]
        }
        yield choose.choice(
            [
                *(each(table, inputs, location=location) for each in (write, append, create)),
                write("/w/a", inputs),
                rename(table, other, location),
                event(
                    choose.choice(["drop", "undrop", "vacuum", "create", "overwrite"]),
                    dataset(table, columns),
                ),
                column(
                    choose.choice(["add", "drop", "rename"]), table, choose.choice(columns), value="z"
                ),
            ]
        )


@pytest.mark.parametrize("seed", range(40))
def test_arrival_order_repeats_and_compaction_change_no_answer(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LINEAGE_CACHE", str(tmp_path))
    choose = random.Random(seed)
    events = list(random_events(choose, 14))
    store = spl.FileStore(tmp_path / "store")
    for each in choose.sample(events + events[::3], len(events + events[::3])):
        store.append(each)
        if choose.random() < 0.15:
            choose.choice([store.compact, store.index])()
    assert list(store.edges()) == list(store_of(*events).edges())
    edges(store)
    for edge in (edge for edge in store.edges() if edge.source != edge.target):
        name = column_name(edge.source, (edge.source_column,))
        assert edge.target in {row.dataset for row in spl.impact(name, store=store)}
    cut = choose.randrange(len(events))
    earlier = current_edges(store.index(events[cut].time))
    assert list(earlier) == list(store_of(*events[: cut + 1]).edges())


def process(store, name="b"):
    return [row.process for row in spl.get_lineage(name, "TABLE", "UPSTREAM", store=store)]


def test_the_same_pattern_again_only_updates_its_process():
    first, again = (append("db.b", {"x": "db.a.x"}, line=line) for line in (10, 50))
    store = store_of(first, again)
    assert [each["query_id"] for each in process(store)] == [again.id]
    assert store.index().writes() == [again]


def test_patterns_differ_by_kind_and_by_columns():
    events = [
        create("db.b", {"x": "db.a.x"}),
        append("db.b", {"x": "db.a.x"}),
        append("db.b", {"x": "db.a.y"}),
    ]
    assert store_of(*events).index().writes() == events


def test_retention_expires_only_dml_that_has_not_run_since():
    store = store_of(
        create("db.b", {"x": "db.a.ctas"}),
        create("db.v_", {"x": "db.a.view"}),
        append("db.b", {"x": "db.a.old"}),
        append("db.b", {"x": "db.a.daily"}),
        repeated := append("db.b", {"x": "db.a.daily"}),
    )
    spl.expire(repeated.time, store=store)
    assert edges(store) == {"a.ctas b.x", "a.view v_.x", "a.daily b.x"}
    with pytest.raises(ValueError, match="not in the past"):
        spl.expire(timedelta(days=-1), store=store)


def test_an_expired_overwrite_brings_nothing_back():
    store = store_of(create("db.b", {"x": "db.a.x"}), write("db.b", {"x": "db.n.x"}))
    spl.expire(timedelta(0), store=store)
    assert edges(store) == set()


def test_as_of_takes_any_kind_of_time():
    first, second = write("db.b", {"x": "db.a.x"}), write("db.b", {"x": "db.n.x"})
    store = store_of(first, second, rename("db.b", "db.r"))
    moment = datetime.fromtimestamp(first.time, UTC)
    for as_of in (first.time, moment, moment.isoformat(), f"{moment:%Y-%m-%d %H:%M:%S}z"):
        (row,) = spl.get_lineage("b", "TABLE", "UPSTREAM", store=store, as_of=as_of)
        assert short(row.source_object_name) == "a"
    with pytest.raises(LookupError, match="nothing is called"):
        spl.get_lineage("b", "TABLE", "UPSTREAM", store=store, as_of=moment.date() - timedelta(2))
    with pytest.raises(ValueError, match="'last week' is not a time"):
        spl.get_lineage("b", "TABLE", "UPSTREAM", store=store, as_of="last week")


def test_drop_undrop_and_vacuum_by_name():
    store = store_of(*a_to_b_to_c())
    spl.drop("b", store=store)
    assert edges(store) == set()
    spl.vacuum(before=timedelta(days=1), store=store)
    spl.undrop("B", store=store)
    assert edges(store) == BOTH
    spl.drop("b", store=store)
    store.append(create("db.b", {"x": "db.n.x"}, time=time.time()))
    with pytest.raises(ValueError, match="exists again"):
        spl.undrop("b", store=store)
    spl.vacuum(store=store)
    with pytest.raises(LookupError, match="vacuumed"):
        spl.undrop("b", store=store)
    assert edges(store) == {"n.x b.x"}


def test_a_change_by_hand_follows_what_a_fast_clock_stamped():
    store = store_of(write("db.b", {"x": "db.a.x"}, time=time.time() + 3600))
    spl.drop("b", store=store)
    assert edges(store) == set()


def test_sync_hides_what_is_gone_and_adds_unknown_views():
    reader = create("db.d", {"x": "db.v_old.x"})
    store = store_of(*a_to_b_to_c(), reader, create("db.v_known", {"x": "/p.x"}))
    views = [create("db.v_old", {"x": "db.a.x"}), create("db.v_known", {"x": "db.n.x"})]
    asked = []

    def existing(table):
        asked.append(short(table.name))
        return short(table.name) != "c"

    assert store.sync(existing, views) == (["spark_catalog.db.c"], ["spark_catalog.db.v_old"])
    assert asked == ["a", "b", "c", "d", "v_known", "v_old"]
    assert edges(store) == {"a.x b.x", "a.x v_old.x", "v_old.x d.x", "/p.x v_known.x"}
    assert [made.event.id for made in Walk(store.index()).write(reader).earlier()] == [views[0].id]
    assert store.sync(existing, views) == ([], [])
