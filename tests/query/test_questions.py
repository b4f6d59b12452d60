"""why, impact, tags and unused columns."""

import random

import pytest

import spark_lineage as spl
from spark_lineage.model import Action, Column, Input
from tests.events import append, collect, column, create, dataset, event, rename, short, store_of, write


def struct(name, *fields, tags=()):
    return Column(
        name, "struct", tuple(Column(f, "int") if isinstance(f, str) else f for f in fields), tags
    )


def name(row):
    return short(".".join(filter(None, [row.dataset, row.column, *row.path])))


def why(store, asked):
    return [
        (r.distance, name(r), r.origin, r.expression, r.job, r.line) for r in spl.why(asked, store=store)
    ]


def test_why_leads_back_across_jobs_and_dropped_tables():
    store = store_of(
        create(
            "db.stg",
            {"net": "/raw.price /raw.qty", "other": "/raw.id"},
            job="ingest",
            formulas={"net": "p*q"},
        ),
        write(
            "db.out",
            {"total": "db.stg.net:AGGREGATION"},
            job="sum",
            line=20,
            formulas={"total": "sum(net)"},
        ),
        event("drop", "db.stg"),
        append("db.out", {"total": ""}, job="pad", line=30, formulas={"total": "0"}),
    )
    assert why(store, "out.total") == [
        (0, "out.total", "constant", "0", "pad", 31),
        (0, "out.total", "columns", "sum(net)", "sum", 21),
        (1, "stg.net", "columns", "p*q", "ingest", 11),
        (2, "/raw.price", "source", None, "ingest", 10),
        (2, "/raw.qty", "source", None, "ingest", 10),
    ]
    assert spl.why("out.total", store=store)[2].inputs == ("`/raw`.price", "`/raw`.qty")


def test_why_follows_one_struct_field():
    store = store_of(
        write("db.b", {"s": "/raw.x>f:IDENTITY /raw.y>g:IDENTITY"}),
        write(dataset("db.c", [struct("t", "f", "g")]), {"t": "db.b.s"}),
    )
    assert [row[1] for row in why(store, "c.t.G")] == ["c.t.g", "b.s.g", "/raw.y"]


def test_why_says_where_lineage_was_lost():
    (row,) = spl.why("b.x", store=store_of(write("db.b", {"x": ("unknown", "")}, reads=["db.a"])))
    assert (row.origin, row.note) == ("unknown", "a test says so")


def test_why_has_each_source_that_a_repeated_append_has_read():
    runs = [copy("a", "stg"), copy("stg", "c", append), copy("n", "stg"), copy("stg", "c", append)]
    assert {row[1] for row in why(store_of(*runs), "c.x")} == {"c.x", "stg.x", "n.x", "a.x"}


def impact(store, asked):
    return [
        f"{r.distance} {name(r)} {r.why} {r.status}".removesuffix(" ACTIVE")
        for r in spl.impact(asked, store=store)
    ]


def test_impact_gives_the_reason_the_job_and_the_line():
    store = store_of(
        write("db.b", {"v": "db.a.x", "c": "db.a.x:CONDITIONAL", "no": "db.a.y"}, job="one"),
        write("db.j", {"z": "db.a.y"}, rows="db.b.v:JOIN", job="two", line=20),
        write("db.k", {"n": ("row_count", "")}, reads=["db.j"], job="three", line=30),
    )
    assert [
        (r.distance, name(r), r.why, short(r.via), r.job, r.file, r.line)
        for r in spl.impact("a.x", store=store)
    ] == [
        (1, "b.c", "CONDITIONAL", "a.x", "one", "job.py", 12),
        (1, "b.v", "IDENTITY", "a.x", "one", "job.py", 11),
        (2, "j", "JOIN", "b.v", "two", "job.py", 22),
        (3, "k", "ROWS", "j", "three", "job.py", 32),
    ]
    assert spl.impact("b.v", store=store)[0].column is None


def staged(source, target):
    return [
        create("db.stg", {"x": f"db.{source}.x"}),
        write(f"db.{target}", {"x": "db.stg.x"}),
        event("drop", "db.stg"),
    ]


def copy(source, target, make=write):
    return make(f"db.{target}", {"x": f"db.{source}.x"})


IMPACTS = {
    "through a dropped staging table": (
        staged("a", "c"),
        ["1 stg.x IDENTITY DROPPED", "2 c.x IDENTITY"],
    ),
    "that is made every day": (
        [each for _ in range(30) for each in staged("a", "c")],
        ["1 stg.x IDENTITY DROPPED", "2 c.x IDENTITY"],
    ),
    "and that another job uses too": (
        staged("n", "d") + staged("a", "c") + staged("n", "e"),
        ["1 stg.x IDENTITY DROPPED", "2 c.x IDENTITY"],
    ),
    "through a staging table that has been overwritten": (
        [copy("a", "stg"), copy("stg", "c"), copy("n", "stg"), copy("stg", "d")],
        ["1 stg.x IDENTITY OVERWRITTEN", "2 c.x IDENTITY"],
    ),
    "not once all that it reached is overwritten": (
        [copy("a", "stg"), copy("stg", "c"), copy("n", "stg"), copy("stg", "c")],
        [],
    ),
    "but an append keeps it": (
        [copy("a", "stg"), copy("stg", "c", append), copy("n", "stg"), copy("stg", "c", append)],
        ["1 stg.x IDENTITY OVERWRITTEN", "2 c.x IDENTITY"],
    ),
    "not to a dropped table that nothing read": ([copy("a", "b"), event("drop", "db.b")], []),
    "not through what was vacuumed": ([*staged("a", "c"), event("vacuum", "db.stg")], []),
    "to what read an earlier object of the name": (
        [copy("a", "b"), copy("b", "c"), create("db.a", {"x": ""}), copy("a", "d")],
        ["1 b.x IDENTITY EARLIER_OBJECT", "1 d.x IDENTITY", "2 c.x IDENTITY EARLIER_OBJECT"],
    ),
    "also further down": (
        [copy("n", "b", create), copy("b", "c"), copy("a", "b", create)],
        ["1 b.x IDENTITY", "2 c.x IDENTITY EARLIER_OBJECT"],
    ),
    "even if an earlier run had filled that one too": (
        [copy("a", "b", create), copy("n", "b"), copy("b", "c"), copy("a", "b", create)],
        ["1 b.x IDENTITY", "2 c.x IDENTITY EARLIER_OBJECT"],
    ),
    "or an earlier column": (
        [copy("a", "b"), column("drop", "db.a", "x"), column("add", "db.a", "x")],
        ["1 b.x IDENTITY EARLIER_OBJECT"],
    ),
    "from a dropped table": ([copy("a", "b"), event("drop", "db.a")], ["1 b.x IDENTITY"]),
    "from a dropped column": (
        [write("db.b", {"x": "db.a.x", "y": "db.a.y"}), column("drop", "db.a", "x")],
        ["1 b.x IDENTITY EARLIER_OBJECT"],
    ),
    "under new names": (
        [
            *(write("db.b", {"y": "db.o.w"}), write("db.c", {"x": "db.b.y"}), rename("db.o", "db.a")),
            *(column("rename", "db.a", "w", value="x"), column("rename", "db.b", "y", value="z")),
        ],
        ["1 b.z IDENTITY", "2 c.x IDENTITY"],
    ),
    "to two tables that one job wrote under one name": (
        [copy("a", "b"), rename("db.b", "db.c"), copy("a", "b")],
        ["1 b.x IDENTITY", "1 c.x IDENTITY"],
    ),
    "through a table that rewrote itself": (
        [copy("a", "b"), write("db.b", {"y": "db.b.x"}), write("db.c", {"x": "db.b.y"})],
        ["1 b.x IDENTITY OVERWRITTEN", "2 b.y IDENTITY", "3 c.x IDENTITY"],
    ),
    "through a view over a dropped table": (
        [copy("a", "stg", create), copy("stg", "v_", create), copy("v_", "c"), event("drop", "db.stg")],
        ["1 stg.x IDENTITY DROPPED", "2 v_.x IDENTITY OVERWRITTEN", "3 c.x IDENTITY"],
    ),
    "to rows taken to the driver": ([collect({"y": "db.a.x"})], ["1 memory:job/collect.y IDENTITY"]),
    "to a repartition key, and no further": (
        [
            write("db.b", {"x": ""}, reads=[dataset("db.a", ["x"])], keys=(Input(0, "x"),)),
            copy("b", "c"),
        ],
        ["1 b KEY"],
    ),
    "to whatever has unknown inputs": (
        [write("db.b", {"x": ("unknown", "")}, reads=[dataset("db.a", ["x"])]), copy("b", "c")],
        ["1 b.x UNKNOWN", "2 c.x IDENTITY"],
    ),
    "to an opaque step only if it took the column": (
        [write("db.b", {"x": ("opaque", "db.a.x"), "y": ("opaque", "db.a.y")})],
        ["1 b.x OPAQUE"],
    ),
    "around a cycle": ([copy("a", "b", append), copy("b", "a", append)], ["1 b.x IDENTITY"]),
    "into a column that is packed into itself": (
        [copy("a", "b"), append("db.b", {"x": "db.b.x>f:IDENTITY"})],
        ["1 b.x IDENTITY", "2 b.x.f IDENTITY", "3 b.x IDENTITY"],
    ),
}


@pytest.mark.parametrize("case", IMPACTS)
def test_impact(case):
    events, expected = IMPACTS[case]
    assert impact(store_of(*events), "a.x") == expected


def test_impact_follows_a_struct_field():
    raw = dataset("db.a", [struct("s", "f", "g")])
    made = {
        "all": "db.a.s",
        "f": "db.a.s/f",
        "g": "db.a.s/g",
        "json": "db.a.s~mixed",
        "size": "db.a.s~shell",
    }
    store = store_of(
        write("db.b", made, reads=[raw]), write("db.c", {"f": "db.b.all/f", "g": "db.b.all/g"})
    )
    assert [line.split()[1] for line in impact(store, "a.s.f")] == ["b.all.f", "b.f", "b.json", "c.f"]
    assert [line.split()[1] for line in impact(store, "a.s")] == [
        *(f"b.{c}" for c in made),
        "c.f",
        "c.g",
    ]


def test_impact_of_a_whole_dataset():
    store = store_of(copy("a", "b"), write("db.c", {"n": ("row_count", "")}, reads=["db.a"]))
    assert impact(store, "a") == ["1 b.x IDENTITY", "1 c ROWS"]


@pytest.mark.parametrize("seed", range(60))
def test_a_tag_is_found_wherever_a_simulation_puts_its_values(seed):
    choose, store, holding = random.Random(seed), store_of(), {"src": {"x"}}
    store_of(
        event("create", dataset("db.src", "xy")),
        event("tag", "db.src", field=("x",), value="pii"),
        store=store,
    )
    for _ in range(16):
        target, other = choose.sample("abcd", 2)
        step = choose.choice(["write"] * 5 + ["drop", "rename", "swap"])
        if step == "write":
            reads = {c: (choose.choice(list(holding)), choose.choice("xy")) for c in "xy"}
            action = choose.choice([Action.CREATE, Action.OVERWRITE, Action.APPEND])
            store.append(write(f"db.{target}", {c: "db.{}.{}".format(*reads[c]) for c in reads}, action))
            kept = holding.get(target, set()) if action is Action.APPEND else set()
            holding[target] = kept | {c for c, (table, read) in reads.items() if read in holding[table]}
        elif target in holding and step == "drop":
            store.append(event("drop", f"db.{target}"))
            del holding[target]
        elif target in holding and step == "swap":
            for old, new in ["xt", "yx", "ty"]:
                store.append(column("rename", f"db.{target}", old, value=new))
            holding[target] = {"y" if c == "x" else "x" for c in holding[target]}
        elif target in holding and other not in holding:
            store.append(rename(f"db.{target}", f"db.{other}"))
            holding[other] = holding.pop(target)
    truth = {f"{table}.{c}" for table in holding for c in holding[table] if table != "src"}
    assert truth <= {name(row) for row in spl.check_tag(store=store)}


@pytest.fixture
def people():
    raw = dataset("/raw", ["id", struct("who", "age", Column("mail", "string", tags=("PII",)))])
    made = {
        "who": "/raw.who",
        "age": "/raw.who/age",
        "hash": "/raw.who/mail!",
        "both": "/raw.who/mail! /raw.who/mail",
        "known": "/raw.who/mail:CONDITIONAL",
    }
    return store_of(
        create("secure.people", made, reads=[raw], rows="/raw.who/mail"),
        write("s3://out/a", {"mail": "secure.people.who/mail", "hash": "secure.people.hash"}),
        write("db.lost", {"x": ("unknown", "")}, reads=["secure.people"]),
        collect({"who": "secure.people.who"}),
    )


def test_tags_follow_values_and_tell_raw_from_masked(people):
    assert [
        (r.tag, r.distance, name(r).removeprefix("spark_catalog."), r.state)
        for r in spl.tagged(store=people)
    ] == [
        ("pii", 0, "/raw.who.mail", "raw"),
        ("pii", 1, "secure.people.both", "raw"),
        ("pii", 1, "secure.people.hash", "masked"),
        ("pii", 1, "secure.people.who.mail", "raw"),
        ("pii", 2, "memory:job/collect.who.mail", "raw"),
        ("pii", 2, "s3://out/a.hash", "masked"),
        ("pii", 2, "s3://out/a.mail", "raw"),
        ("pii", 2, "lost.x", "unknown"),
    ]


@pytest.mark.parametrize(
    ("allow", "found"),
    [
        (["SECURE.*"], ["memory:job/collect.who.mail", "s3://out/a.mail", "lost.x"]),
        (["people", "s3a://out/*", "memory:*"], ["lost.x"]),
        (["secure.people", "s3://out/a/", "db.*", "memory:job/collect"], []),
        ("*", []),
    ],
)
def test_the_check_lists_unmasked_values_outside_the_allowed_datasets(people, allow, found):
    assert [name(row) for row in spl.check_tag("Pii", allow, store=people)] == found


def test_a_pattern_that_allows_nothing_is_named(people):
    found = spl.check_tag("pii", ["secure.*", "out/*"], store=people)
    assert list(found.notes) == [
        "The pattern 'out/*' allows nothing: no dataset that holds pii fits it."
    ]


def test_a_misspelling_cannot_pass_the_check(people):
    with pytest.raises(LookupError, match="no column has the tag 'pi'; the tags in use are: pii"):
        spl.check_tag("pi", store=people)
    with pytest.raises(LookupError, match="did you mean"):
        spl.check_tag("pii", ["peple"], store=people)


def test_tags_are_set_and_taken_off_by_name(people):
    spl.untag("`/raw`.who.mail", store=people)
    spl.tag("`/raw`.WHO.Age", "age", store=people)
    assert [name(row).removeprefix("spark_catalog.secure.") for row in spl.tagged(store=people)] == [
        *("/raw.who.age", "people.age", "people.who.age", "memory:job/collect.who.age", "lost.x")
    ]
    with pytest.raises(LookupError, match="remove it where it is set"):
        spl.untag("people.age", "age", store=people)


def test_a_tag_outlives_its_table_and_passes_to_the_next_of_that_name():
    tag = event("tag", "db.b", field=("x",), value="pii")
    store = store_of(copy("a", "b", create), tag, copy("b", "c"), event("drop", "db.b"))
    assert [name(row) for row in spl.tagged(store=store)] == ["c.x"]
    store_of(copy("a", "b", create), copy("b", "d"), store=store)
    assert [name(row) for row in spl.tagged(store=store)] == ["b.x", "c.x", "d.x"]


def test_masking_a_table_in_place_passes_the_check():
    tagged = dataset("db.b", [Column("x", tags=("pii",))])
    store = store_of(write(tagged, {"x": "db.a.x"}))
    assert [name(row) for row in spl.check_tag(store=store)] == ["b.x"]
    store_of(
        event("tag", "db.a", field=("x",), value="pii"), write("db.b", {"x": "db.b.x!"}), store=store
    )
    assert spl.check_tag(store=store) == []


def test_a_notebook_shows_an_answer_as_a_table_of_text():
    rows = spl.why("b.x", store=store_of(write("db.b", {"x": "db.a.x"}, formulas={"x": "x <b> '***'"})))
    page = rows._repr_html_()
    assert isinstance(rows, list) and page.count("<tr>") == 3
    assert "x &lt;b&gt;" in page and "keep_literals" in page


def test_impact_lists_an_edge_once_though_its_line_has_moved():
    store = store_of(
        write("db.a", {"x": "db.s.x"}),
        append("db.b", {"x": "db.a.x"}),
        write("db.a", {"x": "db.s.x", "y": "db.s.y"}, line=40),
    )
    rows = spl.impact("s.x", store=store)
    assert [(short(r.dataset), r.status, r.line) for r in rows] == [
        ("a", "ACTIVE", 41),
        ("b", "ACTIVE", 11),
    ]


@pytest.mark.parametrize(
    "name", ["/out/mailing/.x", "mailing/.x", "/out/mailing/.`x`", "`/out/mailing/`.x"]
)
def test_a_folder_may_end_in_a_slash_before_its_column(name):
    store = store_of(write("/out/mailing", {"x": "/raw.y"}))
    assert [row.column for row in spl.why(name, store=store)] == ["x", "y"]


def test_a_columns_bare_name_gets_a_hint():
    store = store_of(write("db.sales", {"net": "/raw.net_of_tax"}))
    with pytest.raises(spl.NotFoundError, match=r"did you mean spark_catalog\.db\.sales\.net\?"):
        spl.why("Net", store=store)
