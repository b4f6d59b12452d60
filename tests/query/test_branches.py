"""The sheet and `why` keep the branches of a union, and subqueries, apart."""

import spark_lineage as spl
from spark_lineage.model import Call, CallSite, Step
from tests.events import store_of, write

ONE, TWO = "both, branch 1", "both, branch 2"


def with_steps(event, calls, *steps):
    """Each step is the last of the column that it names or, with no name, of a condition."""

    def last(name):
        return [at for at, step in enumerate(steps) if step.column == name]

    return event._replace(
        calls=tuple(
            Call(name, (), CallSite("job.py", at + 1, "main"), up) for at, (name, up) in enumerate(calls)
        ),
        steps=steps,
        columns=tuple(one._replace(steps=tuple(last(one.column))) for one in event.columns),
        rows=tuple(event.rows[0]._replace(steps=(at,)) for at in last("")),
    )


def unions():
    rides = {
        "day": "db.new.started:TRANSFORMATION db.old.day:IDENTITY",
        "km": "db.new.route/km",
        "most": "db.docks.n:AGGREGATION",
    }
    shared = {"km": "db.rides.km", "id": "db.new.id:IDENTITY db.old.no:TRANSFORMATION"}
    return [
        with_steps(
            write("db.rides", rides, rows="db.old.minutes"),
            [("sql", ())],
            Step(0, "day", "to_date(started)", sql_line=1, part=ONE),
            Step(0, "km", "route.km", sql_line=1, part=ONE),
            Step(0, "km", "CAST(null AS DOUBLE)", sql_line=1, part=TWO),
            Step(0, "most", "(SELECT max(n) FROM docks WHERE open GROUP BY city)"),
            Step(0, "", "WHERE minutes > 2", sql_line=1, part=TWO),
            Step(0, "", "WHERE open"),
            Step(0, "", "GROUP BY city"),
            Step(0, "", "GROUP BY city", sql_line=9),
        ),
        with_steps(
            write("db.shared", shared, rows="db.old.no"),
            [
                ("table", ()),
                ("filter", (0,)),
                ("select", (1,)),
                ("unionByName", (0, 2)),
                ("write", (3,)),
            ],
            Step(1, "", "WHERE no > 0"),
            Step(2, "id", "no + 1"),
            Step(3, "km", "null"),
        ),
        with_steps(
            write("db.merged", {"n": "db.new.a db.new.b", "flag": "db.new.a"}),
            [("sql", ())],
            Step(0, "n", "a + 1"),
            Step(0, "n", "b * 2"),
            Step(0, "flag", "0"),
        ),
    ]


def sheet(name, **options):
    return spl.mapping(name, store=store_of(*unions()), **options)


def formulas(name):
    return [(row.target_column, row.source_column, row.formula) for row in sheet(name)]


def test_a_copy_gets_no_branch_that_computes_and_no_source_gets_a_constant():
    assert formulas("rides")[:3] == [
        ("day", "started", "[both, branch 1] to_date(started)"),
        ("day", "day", ""),
        ("km", "route.km", "[both, branch 1] route.km"),
    ]
    assert formulas("shared") == [
        ("km", "route.km", "[both, branch 1] route.km"),
        ("id", "id", ""),
        ("id", "no", "[union at line 4, branch 2] no + 1"),
    ]
    assert [row.line for row in sheet("shared")] == [5, 5, 3]


def test_formulas_with_no_branch_are_alternatives():
    both = "[alternative 1] n = a + 1; [alternative 2] n = b * 2"
    assert formulas("merged") == [("n", "a", both), ("n", "b", both), ("flag", "a", "")]


def test_a_condition_says_which_branch_or_subquery_it_is_in():
    assert sheet("rides")[0].conditions == (
        "[both, branch 2] WHERE minutes > 2; [inside a subquery] WHERE open; GROUP BY city"
    )
    assert sheet("shared", distance=1)[0].conditions == "[union at line 4, branch 2] WHERE no > 0"
    rows = spl.why("rides.day", store=store_of(*unions()))
    assert [(row.expression, row.part) for row in rows if row.origin == "rows"] == [
        ("WHERE minutes > 2", TWO),
        ("WHERE open", "inside a subquery"),
        ("GROUP BY city", None),
    ]
