import json
import random

import networkx
import pytest

import spark_lineage as spl
from spark_lineage import LineageEdge, LineageGraph, LineageNode
from spark_lineage.model import Column, Dataset, Domain, Input
from tests.events import append, column, create, dataset, event, rename, short, store_of, write


def hops(store, *arguments, **options):
    return [
        (
            row.distance,
            short(".".join(filter(None, row[2:4]))),
            short(".".join(filter(None, row[5:7]))),
        )
        for row in spl.get_lineage(*arguments, store=store, **options)
    ]


@pytest.fixture
def store():
    return store_of(
        write("db.clean", {"id": "/raw/o.json.id", "mail": "/raw/o.json.mail"}, rows="/raw/o.json.paid"),
        create(
            "db.v_all", {"who": "db.clean.mail db.clean.id:CONDITIONAL", "one": ""}, reads=["db.days"]
        ),
        write("/out", {"who": "db.v_all.who"}),
    )


def test_a_row_has_the_nine_columns():
    made = create("db.b", {"y": "/p.x"}, time=86400.5, run_id="r", job="j")
    (row,) = spl.get_lineage("db.b.y", "COLUMN", "UPSTREAM", store=store_of(made))
    assert json.loads(json.dumps(row._asdict())) == {
        "distance": 1,
        "source_object_domain": "STAGE",
        "source_object_name": "/p",
        "source_column_name": "x",
        "target_object_domain": "TABLE",
        "target_object_name": "spark_catalog.db.b",
        "target_column_name": "y",
        "target_status": "ACTIVE",
        "process": {
            "query_id": made.id,
            "query_kind": "write",
            "lineage_kind": "CTAS",
            "event_time": "1970-01-02T00:00:00.500000+00:00",
            "job": "j",
            "run_id": "r",
        },
    }


def test_objects_keep_their_orientation_in_both_directions(store):
    assert hops(store, "/out", "STAGE", "UPSTREAM") == [
        (1, "v_all", "/out"),
        (2, "clean", "v_all"),
        (2, "days", "v_all"),
        (3, "/raw/o.json", "clean"),
    ]
    assert hops(store, "clean", "table", "Downstream") == [(1, "clean", "v_all"), (2, "v_all", "/out")]
    assert hops(store, "v_all", " view", "downstream") == [(1, "v_all", "/out")]


def test_columns_have_direct_and_indirect_inputs(store):
    assert hops(store, "v_all.who", "COLUMN", "UPSTREAM") == [
        (1, "clean.id", "v_all.who"),
        (1, "clean.mail", "v_all.who"),
        (2, "/raw/o.json.id", "clean.id"),
        (2, "/raw/o.json.mail", "clean.mail"),
    ]


def test_row_inputs_come_only_when_asked_for(store):
    paid = (1, "/raw/o.json.paid", "clean")
    assert hops(store, "o.json.paid", "COLUMN", "DOWNSTREAM") == []
    assert hops(store, "clean.id", "COLUMN", "UPSTREAM", row_inputs=True) == [
        (1, "/raw/o.json.id", "clean.id"),
        paid,
    ]
    assert hops(store, "o.json.paid", "COLUMN", "DOWNSTREAM", 2, row_inputs=True) == [
        paid,
        (2, "clean.id", "v_all.who"),
        (2, "clean.mail", "v_all.who"),
    ]


def test_what_is_known_but_has_no_lineage_gives_no_rows(store):
    store.append(event("create", dataset("db.empty", ["x"])))
    asked = [("v_all.one", "COLUMN"), ("days", "TABLE"), ("empty", "TABLE"), ("empty.x", "COLUMN")]
    assert [hops(store, *each, "UPSTREAM") for each in asked] == [[]] * 4


def test_distance_is_five_unless_it_is_given():
    store = store_of(*(write(f"db.t{n + 1}", {"x": f"db.t{n}.x"}) for n in range(1200)))
    limits = [(), (1,), (None,)]
    assert [len(hops(store, "t0.x", "COLUMN", "DOWNSTREAM", *limit)) for limit in limits] == [5, 1, 1200]
    assert len(spl.impact("t0.x", store=store)) == len(spl.why("t1200.x", store=store)) - 1 == 1200


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(
            (("clean", "TABLE", "UPSTREAM", n), "distance must be from 1 to 5")
            for n in (0, 6, "2", 1.0, True)
        ),
        (("clean", "FILE", "UPSTREAM"), "domain must be one of"),
        (("clean", "TABLE", "UP"), "direction must be one of"),
        ((" ", "TABLE", "UPSTREAM"), "a name must have"),
        (("x" * 10_001, "TABLE", "UPSTREAM"), "a name must have"),
    ],
)
def test_bad_arguments(store, arguments, message):
    with pytest.raises(ValueError, match=message):
        hops(store, *arguments)


def test_an_edge_comes_once_at_its_shortest_distance_with_its_newest_process():
    events = [
        write("db.b", {"x": "db.a.x"}),
        create("db.c", {"x": "db.a.x db.b.x"}),
        create("db.d", {"x": "db.c.x"}),
        append("db.d", {"x": "db.c.x", "y": "db.c.x"}),
    ]
    rows = spl.get_lineage("a", "TABLE", "DOWNSTREAM", store=store_of(*events))
    assert [(row.distance, row.process["query_id"]) for row in rows] == [
        (distance, events[at].id) for distance, at in [(1, 0), (1, 1), (2, 1), (2, 3)]
    ]


def test_a_cycle_is_walked_once():
    store = store_of(append("db.b", {"x": "db.a.x db.b.x"}), append("db.a", {"x": "db.b.x"}))
    assert hops(store, "a", "TABLE", "DOWNSTREAM", None) == [(1, "a", "b"), (2, "b", "a")]
    assert hops(store, "a.x", "COLUMN", "UPSTREAM", None) == [(1, "b.x", "a.x"), (2, "a.x", "b.x")]


def test_masked_is_the_live_status_of_a_target_column(store):
    def statuses(*arguments):
        return [row.target_status for row in spl.get_lineage(*arguments, store=store)]

    spl.set_masking_policy("clean.MAIL", "hide_mail", store=store)
    assert statuses("o.json.mail", "COLUMN", "DOWNSTREAM") == ["MASKED", "ACTIVE", "ACTIVE"]
    assert statuses("`/out`.who", "COLUMN", "UPSTREAM") == ["ACTIVE"] * 4 + ["MASKED"]
    assert statuses("clean", "TABLE", "UPSTREAM") == ["ACTIVE"]
    assert store.index().masks(dataset("db.clean")) == {("mail",): "hide_mail"}
    spl.unset_masking_policy("clean.mail", store=store)
    assert statuses("clean.mail", "COLUMN", "UPSTREAM") == ["ACTIVE"]


def test_a_policy_follows_a_rename_and_an_overwrite_but_not_a_replacement():
    def status_after(*events):
        for each in events:
            store.append(each)
        return spl.get_lineage("r.y", "COLUMN", "UPSTREAM", store=store)[0].target_status

    store = store_of(write("db.b", {"x": "db.a.x"}), event("mask", "db.b", field=("x",), value="p"))
    assert status_after(rename("db.b", "db.r"), column("rename", "db.r", "x", value="y")) == "MASKED"
    assert status_after(write("db.r", {"y": "db.a.x"})) == "MASKED"
    assert status_after(create("db.r", {"y": "db.a.x"})) == "ACTIVE"


JDBC = "postgres://db.example:5432/shop.public.Users"


@pytest.fixture(scope="module")
def named():
    struct = Column("s", "struct<f:int>", (Column("f", "int"),))
    sources = [
        dataset("db.orders", ["id", "a.b", struct], location="/warehouse/orders"),
        dataset("db.`odd name.``x`", ["id"]),
        *(dataset(name, ["id"]) for name in ("db.twin", "other.twin", "cat.db.far")),
        *(dataset(name, ["id"]) for name in ("/raw/orders", "/v1.2/x.csv", "s3://b/events")),
        Dataset(JDBC, Domain.TABLE, (Column("id"),)),
    ]
    made = write("db.all", {"x": ""}, reads=sources)
    inputs = tuple(Input(at, c.name) for at, s in enumerate(sources) for c in s.columns)
    made = made._replace(columns=(made.columns[0]._replace(inputs=inputs),))
    gone = [
        write("db.gone", {}),
        event("drop", "db.gone"),
        write("db.old", {}),
        rename("db.old", "db.new"),
    ]
    return store_of(made, *gone)


@pytest.mark.parametrize(
    ("name", "domain", "found"),
    [
        *(
            (name, "TABLE", "orders")
            for name in ("orders", " DB.Orders\r\n", "`spark_catalog`.`db`.`orders`")
        ),
        ("/warehouse/orders/", "STAGE", "orders"),
        ("`odd name.``x`", "TABLE", "`odd name.``x`"),
        ("db.twin", "TABLE", "twin"),
        ("far", "TABLE", "cat.db.far"),
        *(
            (name, "STAGE", "/raw/orders")
            for name in ("raw/orders", "file:///raw/orders/day=1/", "`/raw/orders`")
        ),
        ("s3a://key:secret@b/events/*.json", "STAGE", "s3://b/events"),
        *((name, "TABLE", JDBC) for name in (JDBC, "users", "public.users")),
        ("ORDERS.ID", "COLUMN", "orders.id"),
        ("db.orders.`a.b`", "COLUMN", "orders.a.b"),
        *(
            (name, "COLUMN", "/v1.2/x.csv.id")
            for name in ("`/v1.2/x.csv`.id", "/v1.2/x.csv.id", "x.csv.id")
        ),
        *((name, "COLUMN", f"{JDBC}.id") for name in (f"`{JDBC}`.id", f"{JDBC}.id", "users.id")),
    ],
)
def test_names_as_people_type_them(named, name, domain, found):
    assert [source for _, source, _ in hops(named, name, domain, "DOWNSTREAM")] == [found]


@pytest.mark.parametrize(
    ("name", "domain", "message"),
    [
        ("twin", "TABLE", "ambiguous: it may be spark_catalog.db.twin, spark_catalog.other.twin"),
        ("twin.id", "COLUMN", "ambiguous"),
        ("db.ordres", "TABLE", "did you mean .*spark_catalog.db.orders"),
        ("ordres.id", "COLUMN", "did you mean .*spark_catalog.db.orders"),
        ("orders.idd", "COLUMN", "has no column idd: did you mean id"),
        ("orders", "COLUMN", "is a dataset"),
        ("orders.s.f", "COLUMN", "is a struct field"),
        ("db.orders", "VIEW", "is a TABLE, not a VIEW"),
        ("/RAW/orders", "STAGE", "did you mean .*/raw/orders"),
        ("gone", "TABLE", "db.gone was dropped"),
        ("old", "TABLE", "was renamed to spark_catalog.db.new"),
        *(
            (name, "COLUMN", "nothing is called")
            for name in ("`", "``", "a..b", "'; DROP TABLE events", "\udcff")
        ),
    ],
)
def test_a_name_that_fits_nothing_or_too_much(named, name, domain, message):
    with pytest.raises(LookupError, match=message):
        hops(named, name, domain, "DOWNSTREAM")


def test_the_default_store_is_named_by_the_environment(tmp_path, monkeypatch):
    store_of(write("db.b", {"x": "db.a.x"}), store=spl.FileStore(tmp_path / "s"))
    monkeypatch.setenv("SPARK_LINEAGE_STORE", str(tmp_path / "s"))
    monkeypatch.setenv("SPARK_LINEAGE_CACHE", str(tmp_path))
    for store in (None, tmp_path / "s"):
        assert hops(store, "b", "TABLE", "UPSTREAM") == [(1, "a", "b")]


def graph_of(*pairs):
    ids = dict.fromkeys(end for pair in pairs for end in pair)
    return LineageGraph([LineageNode(each) for each in ids], [LineageEdge(*pair) for pair in pairs])


def ids(nodes):
    return "".join(node.id for node in nodes)


def test_graph_traversal():
    graph = graph_of("ab", "ac", "ab", "bd", "cd", "de", "ed", "xx")
    assert (graph.find_node("a"), graph.find_node("?")) == (LineageNode("a"), None)
    assert graph.get_edges_for_node("c") == [LineageEdge("a", "c"), LineageEdge("c", "d")]
    assert graph.get_edges_for_node("x") == [LineageEdge("x", "x")]
    assert (ids(graph.get_upstream("d")), ids(graph.get_downstream("a"))) == ("bce", "bc")
    assert (ids(graph.get_upstream_all("d")), ids(graph.get_downstream_all("a"))) == ("bcea", "bcde")
    assert graph.get_impact("d") == graph.get_downstream_all("d") == [LineageNode("e")]
    assert (graph.get_upstream("?"), graph.get_impact("?"), graph.has_cycle("?")) == ([], [], False)


def test_a_graph_of_any_depth():
    pairs = [(str(n), str(n + 1)) for n in range(20_000)]
    assert (graph_of(*pairs).has_cycle("0"), graph_of(*pairs, ("20000", "7")).has_cycle("0")) == (
        False,
        True,
    )
    assert len(graph_of(*pairs).get_upstream_all("20000")) == 20_000


@pytest.mark.parametrize("seed", range(20))
def test_a_graph_agrees_with_networkx(seed):
    choose = random.Random(seed)
    graph = graph_of(*(choose.choices("abcdefghi", k=2) for _ in range(9)))
    other = graph.to_networkx()
    assert graph.has_cycle() != networkx.is_directed_acyclic_graph(other)
    for node in other:
        below = networkx.descendants(other, node)
        assert set(ids(graph.get_downstream_all(node))) == below
        assert set(ids(graph.get_upstream_all(node))) == networkx.ancestors(other, node)
        assert graph.has_cycle(node) != networkx.is_directed_acyclic_graph(
            other.subgraph({node, *below})
        )


def test_a_graph_refuses_loose_ends_and_two_nodes_of_one_id():
    with pytest.raises(ValueError, match="'b', which is no node"):
        LineageGraph([LineageNode("a")], [LineageEdge("a", "b")])
    with pytest.raises(ValueError, match="two nodes have the id 'a'"):
        LineageGraph([LineageNode("a", "one"), LineageNode("a", "other")])


def test_types_and_statuses_by_name():
    assert spl.LineageNodeTypes.by_name("Pipeline") is spl.LineageNodeTypes.PIPELINE
    assert spl.LineageEdgeTypes.by_name("derived_from") is spl.LineageEdgeTypes.DERIVED_FROM
    assert not spl.LineageNodeStatuses.by_name("DEPRECATED").is_empty
    assert spl.LineageNodeTypes.by_name("Feeds").is_empty


def test_the_graph_of_a_store(store):
    graph = store.graph()
    assert {short(node.id): node.node_type for node in graph.nodes} == {
        **{"/out": "Stage", "/raw/o.json": "Stage"},
        **{"clean": "Table", "days": "Table", "v_all": "View"},
    }
    assert [(short(e.source_id), short(e.target_id), e.edge_type) for e in graph.edges] == [
        ("/raw/o.json", "clean", "Feeds"),
        ("clean", "v_all", "DerivedFrom"),
        ("days", "v_all", "DerivedFrom"),
        ("v_all", "/out", "Feeds"),
    ]
