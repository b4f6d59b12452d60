"""Check the pipelines of a range of seeds: python -m tests.oracle FIRST END

Prints each fault with its program, and exits with 1 if there was any.
"""

import logging
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests import sparks
from tests.oracle.check import SETTINGS, Oracle, Refused
from tests.oracle.pipelines import Pipeline


def main(first, end):
    os.environ["SPARK_LINEAGE_STRICT"] = "1"
    logging.disable()  # PySpark logs each query that it refuses.
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        quick = {"spark.python.sql.dataFrameDebugging.enabled": "false", "spark.driver.memory": "2g"}
        spark = sparks.start(folder, SETTINGS | quick)
        oracle = Oracle(spark, Path(folder))
        for seed in range(first, end):
            lines = Pipeline(seed).lines
            try:
                faults = oracle.faults(lines, seed)
            except Refused:
                counts["refused by Spark"] += 1
                continue
            counts["faulty" if faults else "exact"] += 1
            if faults:
                print(f"seed {seed}:", *faults, *lines, sep="\n  ", flush=True)
            if seed % 250 == 249:
                print(f"to seed {seed}: {dict(counts)}", flush=True)
        spark.stop()
    print(f"seeds {first} to {end - 1}: {dict(counts)}")
    return counts["faulty"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
