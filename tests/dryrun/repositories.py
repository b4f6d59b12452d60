"""A git repository of jobs, with the store of a real run of them."""

import json
import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from textwrap import dedent
from unittest.mock import patch

import spark_lineage as spl
from spark_lineage.dryrun.planning import plan_of

PREAMBLE = """\
from pyspark.sql import SparkSession, functions as F; spark = SparkSession.builder.getOrCreate()
"""


@contextmanager
def _forgetting_modules(folder):
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in set(sys.modules) - before:
            if str(getattr(sys.modules[name], "__file__", "")).startswith(str(folder)):
                del sys.modules[name]


class Repository:
    def __init__(self, folder):
        self.folder, self.store = folder / "repository", folder / "store"
        self.folder.mkdir()
        self.git("init", "-qb", "main")
        self.write({".gitignore": "data/\n__pycache__/\n"})

    def git(self, *arguments):
        who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
        subprocess.run(["git", *who, *arguments], cwd=self.folder, check=True)

    def write(self, files):
        """A script in `jobs/` gets one line before it, which makes `spark` and `F`."""
        for name, text in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            is_job = name.startswith("jobs/") and name.endswith(".py")
            path.write_text(PREAMBLE * is_job + dedent(text).replace("DATA", str(self.folder / "data")))

    def commit(self, author="Tester"):
        self.git("add", ".")
        self.git("commit", "-qm", "Jobs", f"--author={author} <tester@example.com>")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def reset(self):
        self.git("checkout", "-q", ".")
        self.git("clean", "-qfd")

    def fails(self, job):
        """Whether it does for real. The store is not told."""
        try:
            self.run(job, store=spl.MemoryStore())
        except Exception:
            return True
        return False

    def run(self, *jobs, store=None):
        """For real, in the Spark that is running. On a thread, so that no test is among its callers."""
        for job in jobs:
            script = self.folder / f"jobs/{job}.py"
            with (
                _forgetting_modules(self.folder),
                chdir(self.folder),
                patch.object(sys, "path", [str(script.parent), str(self.folder), *sys.path]),
                patch.object(sys, "dont_write_bytecode", True),
                patch.object(sys, "argv", [str(script)]),
                spl.session(store=store or self.store, job=job),
                ThreadPoolExecutor() as pool,
            ):
                pool.submit(runpy.run_path, str(script), run_name="__main__").result()

    def plan(self, runner, *jobs):
        return plan_of(spl.FileStore(self.store).index(), runner, self.folder, names=jobs)

    def command(self, *arguments, format="json", **variables):
        command = [
            sys.executable,
            "-m",
            "spark_lineage",
            "plan",
            "-s",
            self.store,
            "-f",
            format,
            *arguments,
        ]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.stdout or done.returncode == 2, done.stderr
        said = (
            json.loads(done.stdout) if format == "json" and done.stdout else done.stdout or done.stderr
        )
        return done.returncode, said
