"""A shop's daily pipeline of three jobs, on made-up data. All that it writes goes into FOLDER.

    python run.py [FOLDER]          start afresh, and run three days
    python run.py FOLDER DAY...     run further days

Each job also runs by itself: python enrich.py FOLDER DAY. Here they share a Spark, which starts once.
"""

import os
import runpy
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import raw_data

import spark_lineage as spl

HERE = Path(__file__).resolve().parent
FIRST_DAYS = ["2027-01-01", "2027-01-02", "2027-01-03"]


def run(job: str, folder: Path, day: str) -> None:
    print(f"Running {job} for {day}", flush=True)
    sys.argv = [job, str(folder), day]
    sys.modules.pop("shop", None)  # It reads the arguments when it is imported.
    with ThreadPoolExecutor() as thread:  # On a thread of its own, it has no callers in this file.
        thread.submit(runpy.run_path, str(HERE / job), run_name="__main__").result()


def main(folder: Path, days: list[str]) -> None:
    if not days:
        for made in ("raw", "lake", "exports", "warehouse", "metastore_db", "lineage"):
            shutil.rmtree(folder / made, ignore_errors=True)
    os.environ.update(SPARK_LINEAGE_STORE=str(folder / "lineage"), SPARK_LOCAL_IP="127.0.0.1")
    for day in days or FIRST_DAYS:
        raw_data.write(folder / "raw", day)
        for job in ("ingest.py", "enrich.py", "publish.py"):
            run(job, folder, day)
    for path in spl.save_store_report(folder / "lineage", folder / "report", day, "Shop"):
        print(f"Wrote {path}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "out").resolve(), sys.argv[2:])
