import pytest

from spark_lineage.capture import unwritten
from spark_lineage.plan import expressions, layout, named
from spark_lineage.query import definitions
from tests.sparks import VERSION
from tests.warehouses import checks, generator, mutations, runner
from tests.warehouses.script import LONG, TEXT, Dataset

__test__ = VERSION >= (4, 0)  # The jobs use the SQL of Spark 4.


@pytest.fixture
def proof_of(spark, tmp_path):
    """Runs a warehouse's days, and gives its Proof, which has not yet checked anything."""
    runners = []

    def proof_of(warehouse):
        runners.append(runner.Runner(spark, tmp_path, warehouse))
        runners[-1].all_days()
        return checks.Proof(runners[-1])

    for key, value in runner.CHEAP.items():
        spark.conf.set(key, value)
    yield proof_of
    runners[-1].close()
    for key in runner.CHEAP:
        spark.conf.unset(key)


@pytest.mark.parametrize("seed", range(1, 4))
def test_no_answer_is_a_false_all_clear(proof_of, seed):
    assert proof_of(generator.generate(seed)).all().faults == []


def small(*lines):
    """A warehouse of one job, whose `df` is the customers at first, and is written at the end."""
    text = "\n".join(
        [
            "import sys\nfrom pyspark.sql import functions as F\nimport common",
            "day, root = sys.argv[1:]",
            'df = common.session().table("shop.customers")',
            *lines,
            'df.write.mode("overwrite").saveAsTable("shop.out")\n',
        ]
    )
    columns = {"id": LONG, "email": TEXT, "fax": TEXT}
    datasets = {name: Dataset(name, "table", columns) for name in ("customers", "out")}
    files, jobs = {"common.py": generator.COMMON, "job.py": text}, [generator.Job("job", True)]
    days, tagged = ["2027-03-01", "2027-03-02"], [("customers", ("email",))]
    return generator.Warehouse(0, days, jobs, files, datasets, ["customers"], tagged)


def test_a_leak_that_is_taken_for_masked_is_caught(proof_of, monkeypatch):
    monkeypatch.setattr(expressions, "MASKING", {"Upper"})
    proof = proof_of(small('df = df.select(F.upper("email").alias("email"))'))
    proof.leaks()
    assert proof.faults == ["check misses out"]


@pytest.mark.parametrize(
    ("owner", "rule", "line"),
    [(named, "note", 'df = df.select("id", "fax")'), (unwritten, "finish", 'spare = df.select("fax")')],
)
def test_a_need_that_is_overlooked_is_caught(proof_of, monkeypatch, owner, rule, line):
    monkeypatch.setattr(owner, rule, lambda *given: owner is unwritten and unwritten.forget(*given))
    proof = proof_of(small(line, 'df = df.select("id")'))
    proof.drops(every_column=True)
    assert [fault.partition(":")[0] for fault in proof.faults] == [
        "impact of customers.('fax',) misses ['job']",
        "unused lists ('customers', ('fax',))",
    ]


def test_a_diff_that_is_blind_to_joins_is_caught(proof_of, monkeypatch):
    monkeypatch.setattr(layout, "join_words", lambda name: "JOIN")
    proof = proof_of(small('df = df.join(df.where("id > 2").select("id"), "id", "left_semi")'))
    proof.mutation(mutations.mutate(proof.warehouse, proof.random, ["join"]))
    assert proof.faults == [
        "diff of runs misses out after a change of join",
        "diff of stores misses out after a change of join",
    ]


def test_a_diff_that_takes_data_for_code_is_caught(proof_of, monkeypatch):
    monkeypatch.setattr(definitions, "lasting", lambda step: step.expression)
    monkeypatch.setenv("SPARK_LINEAGE_KEEP_LITERALS", "all")
    proof = proof_of(small('df = df.withColumn("day", F.lit(day))'))
    proof.next_day()
    assert [fault[:22] for fault in proof.faults] == ["diff of two days lists"]


@pytest.mark.parametrize(
    ("kind", "line", "error"),
    [
        (
            "dropped column",
            'df = df.select("id", "fax")\ndf = df.select("fax")',
            "UNRESOLVED_COLUMN",
        ),
        (
            "retyped column",
            'df = df.select("id", "fax").union(df.drop("email"))',
            "INCOMPATIBLE_COLUMN_TYPE",
        ),
        (
            "ambiguous name",
            'other = df.select("id", F.col("fax")).drop("fax")\n'
            'df = df.join(other, ["id"]).select("fax")',
            "AMBIGUOUS",
        ),
    ],
)
def test_a_mutation_can_make_a_job_fail_in_analysis(proof_of, kind, line, error):
    proof = proof_of(small(line))
    outcome = proof.runner.edited(mutations.mutate(proof.warehouse, proof.random, [kind]))
    assert error in str(outcome.failed["job"])
