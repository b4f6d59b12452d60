"""Prove the answers on a range of seeds: python -m tests.warehouses --seeds 0-999

Prints each false answer, then the figures. Exits with 1 if there was any.
"""

import argparse
import json
import logging
import os
import shutil
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

from tests.warehouses import checks, generator, runner


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", required=True, help="FIRST-LAST, or a list with commas")
    parser.add_argument("--connect", action="store_true", help="run on a Connect server")
    parser.add_argument("--lake", action="store_true", help="MERGE into Delta and Iceberg (Spark 4.1)")
    parser.add_argument("--without", action="append", default=[], choices=sorted(generator.HABITS))
    parser.add_argument("--every-column", type=int, default=20, metavar="N", help="in each Nth seed")
    parser.add_argument("--log", type=Path, help="a line of JSON for each seed; those in it are skipped")
    parser.add_argument("--keep", type=Path, help="a folder for the jobs and stores of faulty seeds")
    parser.add_argument("--show", action="store_true", help="print the jobs, and run nothing")
    given = parser.parse_args()
    spans = [span.split("-") for span in given.seeds.split(",")]
    seeds = [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]
    habits = generator.HABITS - {
        *given.without,
        *["merge"] * (not given.lake),
        *["rdds"] * given.connect,
    }
    if given.show:
        for seed in seeds:
            for name, text in generator.generate(seed, habits).files.items():
                print(f"# seed {seed}: {name}\n{text}" * (name != "common.py"))
        return 0
    lines = given.log.read_text().splitlines() if given.log and given.log.exists() else []
    results = {result["seed"]: result for result in map(json.loads, lines)}
    for result in proved([seed for seed in seeds if seed not in results], habits, given):
        results[result["seed"]] = result
        for fault in result["faults"]:
            print(f"seed {result['seed']}: {fault}", flush=True)
        if given.log:
            with given.log.open("a") as log:
                print(json.dumps(result), file=log)
    counts = sum((Counter(results[seed]["counts"]) for seed in seeds), Counter())
    faulty = sum(bool(results[seed]["faults"]) for seed in seeds)
    print(*(f"{count:7} {what}" for what, count in sorted(counts.items())), sep="\n")
    print(f"{len(seeds):7} seeds, of which {faulty} have a fault")
    return faulty > 0


def proved(seeds, habits, given):
    if not seeds:
        return
    logging.disable()  # PySpark logs each query that it refuses.
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as name:
        folder = Path(name)
        os.environ.update(
            SPARK_LINEAGE_STRICT="1", SPARK_LINEAGE_CACHE=name, PYSPARK_PYTHON=sys.executable
        )
        with runner.spark_in(
            folder, given.connect, lake_settings(folder) if given.lake else {}
        ) as spark:
            for seed in seeds:
                run = runner.Runner(spark, folder, generator.generate(seed, habits))
                proof = checks.Proof(run)
                try:
                    run.all_days()
                    proof.all(every_column=seed % given.every_column == 0)
                except Exception as error:
                    place = traceback.format_tb(error.__traceback__)
                    place = [line for line in place if "site-packages" not in line][-2:]
                    proof.faults.append(f"{error!r:.400} {error!s:.400}\n{''.join(place)}")
                if given.keep and (proof.faults or proof.imprecise):
                    shutil.copytree(run.folder, given.keep / str(seed), dirs_exist_ok=True)
                run.close()
                yield {
                    "seed": seed,
                    "faults": proof.faults,
                    "counts": proof.counts,
                    "imprecise": proof.imprecise,
                }


def lake_settings(folder):
    from tests.integration.lakehouse import tables

    own = {"spark.sql.catalog.ice.warehouse": folder, "spark.sql.catalog.ice.cache-enabled": "false"}
    own["spark.hadoop.fs.file.impl"] = "org.apache.hadoop.fs.LocalFileSystem"  # Delta needs its scheme.
    own["spark.hadoop.fs.AbstractFileSystem.file.impl"] = "org.apache.hadoop.fs.local.LocalFs"
    # Otherwise Spark 4.1 binds no `:name` once an extension wraps its parser.
    own["spark.sql.legacy.parameterSubstitution.constantsOnly"] = "true"
    return tables.lake_settings(folder) | own


if __name__ == "__main__":
    sys.exit(main())
