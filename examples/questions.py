"""The five questions, asked of the store that examples/pipeline/run.py has left in FOLDER.

python examples/questions.py [FOLDER]
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

PIPELINE = Path(__file__).resolve().parent / "pipeline"


def ask(command: str, folder: Path) -> None:
    print(f"\n$ spark-lineage {command}", flush=True)
    arguments = [sys.executable, "-m", "spark_lineage", *shlex.split(command)]
    code = subprocess.run(
        arguments, cwd=folder, env=os.environ | {"SPARK_LINEAGE_STORE": "lineage"}
    ).returncode
    if code > 1:  # 1 is an answer: a leak, or a change
        sys.exit(code)


def run_a_branch(folder: Path) -> None:
    """Runs enrich.py with a larger discount, and records it in a copy of the store."""
    branch = folder / "branch"
    shutil.rmtree(branch, ignore_errors=True)
    shutil.copytree(folder / "lineage", branch / "lineage")
    shutil.copy(PIPELINE / "shop.py", branch)
    (branch / "enrich.py").write_text((PIPELINE / "enrich.py").read_text().replace("0.1)", "0.15)"))
    settings = {"SPARK_LINEAGE_STORE": str(branch / "lineage"), "PYSPARK_PYTHON": sys.executable}
    subprocess.run(
        [sys.executable, "enrich.py", folder, "2027-01-03"],
        cwd=branch,
        env=os.environ | settings,
        check=True,
    )


def main(folder: Path) -> None:
    if not (folder / "lineage").is_dir():
        sys.exit(f"{folder} has no store: run examples/pipeline/run.py first")
    ask("why category_summary.revenue", folder)
    ask("impact orders.json.items.price", folder)
    ask("tag customers.csv.email", folder)
    ask("tag customers.csv.phone", folder)
    ask("tags", folder)
    ask("check pii --allow 'shop.*'", folder)
    ask("unused", folder)
    ask("diff 2027-01-02 2027-01-03", folder)
    run_a_branch(folder)
    ask("diff lineage branch/lineage", folder)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out").resolve())
