"""`plan` against really running an edit, on generated warehouses: python -m tests.dryrun.agreement 0 50

Each seed gets ten edits. Prints each disagreement, then the figures. Exits with 1 if there was any.
"""

import logging
import os
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from pyspark.errors import AnalysisException

import spark_lineage as spl
from spark_lineage.dryrun.planning import plan_of
from spark_lineage.dryrun.runner import Runner
from tests.warehouses import generator, mutations, runner

DAY = "2027-03-04"  # No job has run for it yet.
BREAKING = ("dropped column", "renamed column", "retyped column", "ambiguous name")


def with_settings(warehouse, root):
    lines = (
        f'{job.name} = "{job.name}.py{f" {DAY} {root}" * job.takes_arguments}"' for job in warehouse.jobs
    )
    settings = "\n".join(["[tool.spark-lineage.jobs]", *lines])
    return warehouse._replace(files=warehouse.files | {"pyproject.toml": settings})


def verdicts(plan, outcome, writes, appends_files):
    """Those that start with "wrong" are disagreements."""
    status = {job.job: job.status for job in plan.jobs}
    for job in plan.jobs:
        yield f"jobs {job.status}", job
        if job.status == "fails" and job.job not in (*outcome.failed, *outcome.waiting):
            # Of a folder's old and new files, Spark takes the schema of whichever name sorts first.
            yield "breaks that come by chance" if appends_files else "wrong: called broken", job
    for job, error in outcome.failed.items():
        if not isinstance(error, AnalysisException):
            yield "failures that need data", job
        elif status.get(job) == "not_checked":
            yield "failures that were not checked", job
        else:
            yield (
                "failures named" if status.get(job) == "fails" else "wrong: failure missed",
                (job, error),
            )
    listed = " ".join(name for row in plan.changes for name in (row.dataset, *row.downstream))
    listed += " ".join(["", *plan.doubts])
    for name in outcome.changed:
        (*_, writer) = (job for job in writes if name in writes[job])
        # What Python exports is known as rows on its job's driver.
        if re.search(rf"memory:{writer}" if name.startswith("export") else rf"[./]{name}\b", listed):
            yield "changed outputs listed", name
        else:
            is_said = status.get(writer) == "not_checked"
            yield "changed outputs not checked" if is_said else "wrong: change missed", name


def tried(real, dry, edits):
    """Each edit with its verdicts. `real` has run all its days."""
    index, rng = spl.FileStore(real.store).index(), random.Random(real.warehouse.seed)
    for at in range(edits):
        edit = mutations.mutate(real.warehouse, rng, BREAKING if at % 3 == 0 else tuple(mutations.KINDS))
        if edit:
            for name, text in edit.files.items():
                (real.repository / name).write_text(text)
            plan = plan_of(index, dry, real.repository, "HEAD")
            appends_files = any('mode("append").parquet' in text for text in edit.files.values())
            found = list(verdicts(plan, real.edited(edit), real.writes, appends_files))
            yield edit, [*found, (f"edits with exit code {plan.exit_code}", plan.doubts)]


def main(first, last, edits=10):
    logging.disable()  # PySpark logs each query that it refuses.
    warnings.simplefilter("ignore")
    counts = Counter()
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(
            SHOP_DAY=DAY, SHOP_ROOT=name, SPARK_LINEAGE_CACHE=name, PYSPARK_PYTHON=sys.executable
        )
        with runner.spark_in(Path(name)) as spark, Runner() as dry:
            for seed in range(first, last):
                real = runner.Runner(spark, Path(name), with_settings(generator.generate(seed), name))
                real.all_days()
                for at, (edit, found) in enumerate(tried(real, dry, edits)):
                    counts.update(verdict for verdict, _ in found)
                    for verdict, about in found:
                        if re.search("wrong|not.checked|code 3", verdict):
                            print(f"seed {seed}, edit {at} ({edit.kind}): {verdict}: {about!s:.400}")
                real.close()
                print(f"after seed {seed}: {dict(sorted(counts.items()))}", file=sys.stderr, flush=True)
    print(*(f"{count:7} {what}" for what, count in sorted(counts.items())), sep="\n")
    return any(verdict.startswith("wrong") for verdict in counts)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
