"""A shop's pipeline: three jobs, each in its own process, that share nothing but a store.

python examples/pipeline/run.py [FOLDER]
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import raw_data

import spark_lineage as spl
from spark_lineage import save_store_report

HERE = Path(__file__).resolve().parent


def main(folder: Path) -> None:
    for made in ("raw", "lake", "exports", "warehouse", "metastore_db", "lineage"):
        shutil.rmtree(folder / made, ignore_errors=True)
    raw_data.write(folder / "raw")
    settings = {"SPARK_LINEAGE_STORE": str(folder / "lineage"), "SPARK_LOCAL_IP": "127.0.0.1"}
    for job in ("ingest", "enrich", "publish"):
        print(f"Running {job}.py", flush=True)
        subprocess.run(
            [sys.executable, f"{job}.py", folder], cwd=HERE, env=os.environ | settings, check=True
        )
    for path in save_store_report(
        spl.FileStore(folder / "lineage"), folder / "report", "nightly", "Shop"
    ):
        print(f"Wrote {path}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out").resolve())
