"""A diff, a plan, a column's history, and links into the repository."""

import json

import pytest

import spark_lineage as spl
from spark_lineage.dryrun.findings import PlannedChange
from spark_lineage.dryrun.planning import Plan
from spark_lineage.dryrun.trials import JobResult
from spark_lineage.errors import ArgumentError
from spark_lineage.model import Constant, Statement
from spark_lineage.output import history
from spark_lineage.output import page as page_module
from spark_lineage.query.tags import Tagged
from tests.documents import page_text
from tests.events import dataset, store_of, write
from tests.viewer.browser import attributes, cards, find, press, texts, visit, wires

MINUS = "\N{MINUS SIGN}"
REPOSITORY = "ssh://github.com/acme/tills.git"


def run(name, rate, more="old"):
    """Two jobs at one commit. Line 11 makes `net`."""
    code = Statement("job.py", 10, f'df = (raw\n    .withColumn("net", F.col("x") / {rate})\n)')
    facts = {
        "run_id": name,
        "checkout": (("commit", name.encode().hex().ljust(40, "0")), ("repository", REPOSITORY)),
    }
    columns = {"net": "db.raw.x", more: "db.raw.y"}
    return (
        write(
            "db.t", columns, formulas={"net": f"x / {rate}"}, statements=(code,), job="clean", **facts
        ),
        write("db.out", {"b": "db.t.net"}, job="publish", line=30, **facts),
    )


def test_changes_name_both_sides_and_show_the_edited_line(show):
    events = *run("monday", 1.19), *run("tuesday", 1.21, "new")
    page = show(*events, run_id="tuesday", diff=spl.diff("monday", "tuesday", store=store_of(*events)))
    assert wires(page) == {"db.t.net → db.out.b"}
    assert attributes(page, ".row:has(.glyph.change)", "data-column") == ["net", "new"]
    press(page, "Changes 3")
    assert texts(page, ".sides > *") == [f"{MINUS} run monday", "+ run tuesday"]
    changed, added, removed = texts(page, ".changes > li")
    assert changed == (
        f"db.t.net formulas changed job.py:11 {MINUS} net = x / 1.19 + net = x / 1.21 "
        '11 .withColumn("net", F.col("x") / 1.21) Downstream db.out.b'
    )
    assert added.startswith("db.t.new column added")
    assert removed.startswith("db.t.old column removed")


def test_an_added_dataset_is_called_so_and_follows_the_edits(show):
    added = write("db.added", {"a": "db.t.net"}, run_id="tuesday")
    events = *run("monday", 1.19), *run("tuesday", 1.21), added
    page = show(*events, run_id="tuesday", diff=spl.diff("monday", "tuesday", store=store_of(*events)))
    assert texts(page, '.card[data-dataset="db.added"] .badge') == ["added"]
    assert texts(page, '.card[data-dataset="db.t"] .badge') == ["changed"]
    press(page, "Changes 2")
    assert texts(page, ".changes .badge") == ["formulas changed", "dataset added"]


def test_two_versions_of_a_write_and_of_its_code_are_told_apart(show):
    page = show(
        *run("monday", 1.19), run("tuesday", 1.21)[0], fragment="view=details&dataset=db.t&column=net"
    )
    labels = [label.split(" · ") for label in texts(page, ".switch option")]
    assert [(words[0], words[-1]) for words in labels] == [
        ("earlier", "run monday"),
        ("current", "run tuesday"),
    ]
    assert texts(page, ".trace .formula") == ["net = x / 1.21"]
    page.keyboard.press("c")
    versions = page.locator(".statement:has(.version)")
    assert [(text.split()[0], "1.21" in text) for text in texts(versions, ":scope")] == [
        ("earlier", False),
        ("current", True),
    ]


def test_a_columns_history_has_each_edit_upstream_with_its_commit_and_line(show):
    page = show(
        *run("monday", 1.19),
        *run("tuesday", 1.21),
        *run("friday", 1.21),
        fragment="view=details&dataset=db.out&column=b",
    )
    (edit,) = texts(page, ".edit")
    assert edit.endswith(
        f"74756573 clean run tuesday formula db.t.net job.py:11 {MINUS} net = x / 1.19 + net = x / 1.21"
    )
    commit, home = b"tuesday".hex().ljust(40, "0"), "https://github.com/acme/tills"
    assert attributes(page, ".edit a", "href") == [
        f"{home}/commit/{commit}",
        f"{home}/blob/{commit}/job.py#L11",
    ]


def test_a_history_past_the_limit_says_that_it_is_cut(show, monkeypatch):
    monkeypatch.setattr(history, "MOST_EDITIONS", 2)
    page = show(
        *(one for n in range(5) for one in run(f"day{n}", n)),
        fragment="view=details&dataset=db.t&column=net",
    )
    assert texts(page, ".edit .after .formula") == ["net = x / 4", "net = x / 3"]
    assert "Older changes are left out." in page.inner_text("#page")


def test_a_masked_literal_that_may_have_changed_is_no_change_and_no_all_clear(show):
    def with_literal(digest):
        made = write(
            "db.t", {"a": "db.raw.a"}, formulas={"a": "a = '***'"}, run_id=digest, code_digest=digest
        )
        return made._replace(
            steps=(made.steps[0]._replace(constants=(Constant("'***'", "code", "job.py", 11),)),)
        )

    events = with_literal("one"), with_literal("two")
    page = show(*events, diff=spl.diff("one", "two", store=store_of(*events)), fragment="view=changes")
    assert texts(page, ".page-head .meta") == ["1 thing could not be told 0 changes"]
    assert "formulas: could not tell" in texts(page, ".changes .badge")
    find(page, "db.t.a")
    assert texts(page, ".section:has-text('History') summary") == [
        "1 time a masked literal may have changed"
    ]


@pytest.mark.parametrize(
    ("repository", "file", "address"),
    [
        (
            "https://git.acme.io:8443/a/b.git",
            "x y/#.py",
            "https://git.acme.io:8443/a/b/blob/c1/x%20y/%23.py#L7",
        ),
        ("ssh://gitlab.com:2222/a/b/c", "j.py", "https://gitlab.com/a/b/c/-/blob/c1/j.py#L7"),
        ("https://bitbucket.org/a/b", "j.py", "https://bitbucket.org/a/b/src/c1/j.py#lines-7"),
        (
            "ssh://ssh.dev.azure.com/v3/o/p/r",
            "j.py",
            "https://dev.azure.com/o/p/_git/r?path=/j.py&version=GCc1&line=7",
        ),
        ("javascript://host/%0aalert(1)", "j.py", None),
        (REPOSITORY, "/elsewhere/j.py", None),
        (REPOSITORY, "sales.ipynb Cell In[3]", None),
    ],
)
def test_the_address_of_a_line(context, repository, file, address):
    page = context.new_page()
    script = f"""([checkout, file]) => {{ {page_module._bundle("repository.js")}
        return lineAddress(checkout, file, 7);
    }}"""
    checkout = {"repository": repository, "commit": "c1"}
    found = page.evaluate(script, [checkout, file])
    assert (found and found.partition("&lineEnd")[0]) == address
    assert page.evaluate(script, [checkout | {"dirty": "true"}, file]) is None
    page.close()


def breaking_plan():
    table, out = dataset("db.t").name, dataset("db.out").name
    paid, shipped = ("WHERE state = 'paid' AND card = 4111111111111111",), ("WHERE state = 'shipped'",)
    return Plan(
        "8c1f0e7a52d4" + "0" * 28,
        [
            JobResult("clean", "ok"),
            JobResult("publish", "fails", "job.py", 31, "`net` cannot be resolved"),
        ],
        [
            PlannedChange(
                "removed",
                "column",
                table,
                "net",
                ("net = x / 1.19",),
                (),
                (f"{out}.b",),
                "job.py",
                11,
                "breaking",
                ("board",),
            ),
            PlannedChange(
                "changed", "formulas", table, None, paid, shipped, (), "job.py", 12, "recomputed", ()
            ),
        ],
        [Tagged("pii", table, "mail", (), "raw", 1, "spark_catalog.db.raw.mail", job="clean")],
        [],
    )


def as_json(plan):
    rows = {key: [row._asdict() for row in getattr(plan, key)] for key in ("jobs", "changes", "leaks")}
    return json.dumps(plan._asdict() | rows)


def test_a_plan_opens_on_its_breaks(page, tmp_path):
    board = write("db.board", {"n": "db.t.net"}, job="board")
    store = store_of(*run("monday", 1.19), board, write("db.unrelated", {"y": "db.other.y"}))
    (tmp_path / "plan.json").write_text(as_json(breaking_plan()))
    (file,) = spl.save_store_report(store, tmp_path / "r", plan=tmp_path / "plan.json")
    visit(page, file)
    assert cards(page) == {"db.t", "db.out", "db.board"}
    assert {"db.t.net → db.out.b", "db.t.net → db.board.n"} < wires(page)
    flags = dict(
        zip(attributes(page, ".card.breaks", "data-dataset"), texts(page, ".card .badge"), strict=True)
    )
    assert flags == {"db.t": "new leak", "db.out": "would fail", "db.board": "would break"}
    assert texts(page, "#status .badge") == [
        "1 job would fail",
        "1 outside reader would break",
        "1 new leak",
    ]
    press(page, "Plan 2")
    assert texts(page, ".sides > *") == [f"{MINUS} base 8c1f0e7a52d4", "+ working tree"]
    assert texts(page, ".jobs > li") == [
        "would fail publish job.py:31 `net` cannot be resolved Writes db.out",
        "ok clean",
    ]
    assert texts(page, ".leaks > li") == ["db.t.mail pii · raw from db.raw.mail clean"]


@pytest.mark.parametrize("form", [lambda plan: plan, lambda plan: json.loads(as_json(plan))])
def test_no_literal_of_a_plan_gets_into_the_page(tmp_path, form):
    (file,) = spl.save_store_report(
        store_of(*run("monday", 1.19)), tmp_path / "r", plan=form(breaking_plan())
    )
    text = page_text(file)
    assert "WHERE state = '***' AND card = ***" in text
    assert not any(literal in text for literal in ("'paid'", "shipped", "4111"))


@pytest.mark.parametrize(
    ("status", "doubts", "verdict"),
    [
        ("ok", [], "nothing breaks"),
        ("not_checked", [], "1 job not checked"),
        ("ok", ["a file is damaged"], "1 thing could not be told"),
    ],
)
def test_nothing_breaks_is_said_only_of_a_plan_that_checked_all(show, status, doubts, verdict):
    page = show(*run("monday", 1.19), plan=Plan("c1", [JobResult("clean", status)], [], [], doubts))
    assert texts(page, "#status .badge") == [verdict]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read the plan"),
        ("1 job would fail", "is not the JSON of `spark-lineage plan`"),
        ('{"meta": {}}', "it has no 'jobs'"),
        ('{"jobs": [{"job": "a", "status": "?"}], "changes": [], "leaks": []}', "has the status"),
    ],
)
def test_what_is_no_plan_is_refused(tmp_path, text, message):
    if text:
        (tmp_path / "plan.json").write_text(text)
    with pytest.raises(ArgumentError, match=message):
        spl.save_store_report(store_of(), tmp_path / "r", plan=tmp_path / "plan.json")
    assert not (tmp_path / "r.html").exists()
