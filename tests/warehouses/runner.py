"""Running a warehouse's job files in one Spark, each as if in a process of its own."""

import os
import re
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest import mock

import spark_lineage as spl
from spark_lineage.capture import calls, provenance, views
from tests import sparks
from tests.warehouses import files
from tests.warehouses.script import ddl
from tests.warehouses.state import State, Stored

CHEAP = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.parquet.compression.codec": "none",
    "spark.sql.ui.explainMode": "simple",
}
"""These can be set in a session that is running."""

# Jobs run on a thread of their own, as our files on their stack would count as their code.
_thread = ThreadPoolExecutor(1)


@contextmanager
def spark_in(folder, connect=False, extra=None):
    """The cheapest Spark. Hadoop's thousand defaults are left out: each task would be sent them."""
    (classes := folder / "classes").mkdir()
    for name in ("core", "mapred", "yarn", "hdfs", "hdfs-rbf"):
        (classes / f"{name}-default.xml").write_text("<configuration/>")
    settings = {
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": classes,
        "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -Xmn600m "
        f"-XX:ReservedCodeCacheSize=300m -Dderby.system.home={folder}",
        "spark.local.dir": folder,
        "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
        "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.ui.retainedExecutions": "5",
        "spark.ui.retainedJobs": "5",
        "spark.ui.retainedStages": "5",
        "spark.broadcast.compress": "false",
        "spark.shuffle.compress": "false",
        "spark.buffer.pageSize": "256k",
    }
    with sparks.session(folder, connect, CHEAP | settings | (extra or {})) as spark:
        if not connect:  # Spark looks for Delta's catalog in the settings of the thread's own session.
            sessions = spark._jvm.org.apache.spark.sql.SparkSession
            _thread.submit(sessions.setActiveSession, spark._jsparkSession).result()
        yield spark


class Outcome(NamedTuple):
    """How a second run of the last day differed from the first."""

    failed: dict  # the exception of each job that failed
    waiting: list  # the jobs that did not run, as they use what a failed one writes
    changed: dict  # by dataset: see `Contents.differences`


class Runner:
    """`folder` gets the data and a folder for the seed, with its `repository` and its `store`."""

    def __init__(self, spark, folder, warehouse):
        self.spark, self.root, self.warehouse = spark, folder, warehouse
        self.folder = folder / f"seed_{warehouse.seed}"
        self.repository, self.store = self.folder / "repository", self.folder / "store"
        self.state = State(spark, folder, warehouse.datasets)
        self.before = {}  # the state that each job found on the last day
        self.writes = {job.name: set() for job in warehouse.jobs}  # the datasets that each has touched
        self.contents = {}  # what each job left in them
        self.repository.mkdir(parents=True)
        self._git("init", "-q")
        self.commit(warehouse.files)

    def commit(self, texts):
        """Makes these the files of the repository."""
        for name in {*self._git("ls-files").split(), *texts}:
            (file := self.repository / name).parent.mkdir(exist_ok=True)
            file.write_text(texts[name]) if name in texts else file.unlink()
        self._git("add", "-A")
        self._git("commit", "-qm", "Edit the jobs", "--allow-empty")

    def _git(self, *arguments):
        command = ["git", "-c", "user.name=tests", "-c", "user.email=tests@localhost", *arguments]
        return subprocess.check_output(command, cwd=self.repository, text=True)

    def all_days(self):
        """Each job's run is called `{day} {job}`. An exception of a job is raised."""
        warehouse, state = self.warehouse, self.state
        for day in warehouse.days:
            state.put({name: self._arrival(name, day) for name in warehouse.raw})
            for job in warehouse.jobs:
                self.before[job.name] = dict(state.now)
                self.run(job, day, f"{day} {job.name}")
                self.writes[job.name].update(state.look(self.named_by(job)))
                if day == warehouse.days[-1]:
                    self.contents[job.name] = {n: state.contents(n) for n in self.writes[job.name]}

    def _arrival(self, name, day):
        dataset = self.warehouse.datasets[name]
        file, data = files.encode(dataset, self.warehouse.rows(name, day))
        held = self.state.now[name].files | {f"{day}/" * dataset.dated + file: data}
        return Stored(held, ddl(dataset.columns) * (dataset.layout == "table"))

    def named_by(self, job):
        """A job can read and write only the datasets that it names, and those behind its views."""
        text = self.warehouse.code_of(job)
        for name, stored in reversed(self.state.now.items()):
            text += f" {stored.definition} " * bool(
                stored.definition.startswith("CREATE") and name in text
            )
        return [name for name in self.warehouse.datasets if re.search(rf"\b{name}\b", text)]

    def run(self, job, day, run_id=None):
        """It is tracked if it has a run id."""
        script, given = str(self.repository / f"{job.name}.py"), [day, str(self.root)]
        settings = {} if job.takes_arguments else {"SHOP_DAY": day, "SHOP_ROOT": given[1]}
        with ExitStack() as stack:
            stack.callback(self._tidy)
            stack.enter_context(mock.patch.dict(os.environ, settings))
            path, arguments = [str(self.repository), *sys.path], [script, *given * job.takes_arguments]
            stack.enter_context(
                mock.patch.multiple(sys, argv=arguments, path=path, dont_write_bytecode=True)
            )
            stack.enter_context(mock.patch.object(provenance, "_in_process", provenance.Taken()))
            provenance._environment.cache_clear()
            if run_id:
                stack.enter_context(spl.session(run_id, self.store, job=job.name))
            _thread.submit(runpy.run_path, script, run_name="__main__").result()

    def _tidy(self):
        for module in ("common", "formulas"):
            sys.modules.pop(module, None)
        sys.path_importer_cache.pop(str(self.repository), None)
        views.clear()
        calls.sleep()  # Or a job with no session would still be tracked from its RDDs.
        self.spark.catalog.clearCache()

    def close(self):
        for row in self.spark.sql("SHOW VIEWS IN shop").where("isTemporary").collect():
            self.spark.catalog.dropTempView(row.viewName)
        self.spark.sql("DROP DATABASE shop CASCADE")
        files.save(self.folder, {})

    def without(self, columns, new_name=None):
        """Runs the last day again after columns have been dropped, or one has been renamed.

        Each is a dataset's name and a path. It is changed once its last writer has run.
        """
        paths = {name: [path for other, path in columns if other == name] for name, _ in columns}
        return self._again(paths=paths, new_name=new_name)

    def edited(self, edit, label=None, downstream=True, paths=()):
        """Runs the last day again with an edit. Given a label, its jobs are tracked as `{label} {job}`.

        Without `downstream`, only they run, and each finds what it found the first time. `paths` are
        the columns to drop, by dataset.
        """
        self.commit(self.warehouse.files | edit.files)
        try:
            return self._again(edit.jobs, label, downstream, paths)
        finally:
            self.commit(self.warehouse.files)

    def _again(self, edited=(), label=None, downstream=True, paths=(), new_name=None):
        outcome, different, lost = Outcome({}, [], {}), {}, set()
        for at, job in enumerate(jobs := self.warehouse.jobs):
            before, writes = self.before[job.name], self.writes[job.name]
            for name in list(paths):
                if not any(name in self.writes[later.name] for later in jobs[at:]):
                    stored = different.get(name, before[name])
                    different[name] = self.state.altered(name, stored, paths.pop(name), new_name)
            named = self.named_by(job)
            if lost.intersection(named):
                outcome.waiting.append(job.name)
                lost |= writes
            elif job.name in edited or different.keys() & named:
                self.state.put({name: different.get(name, before[name]) for name in named})
                try:
                    self.run(
                        job,
                        self.warehouse.days[-1],
                        label and job.name in edited and f"{label} {job.name}",
                    )
                except Exception as error:
                    outcome.failed[job.name] = error
                    lost |= writes if downstream else set()
                    for row in self.spark.sql("SHOW TABLES IN shop LIKE 'scratch*'").collect():
                        self.spark.sql(f"DROP TABLE IF EXISTS shop.{row.tableName}")
                self.state.look(named)
                for name in writes if job.name not in outcome.failed else ():
                    if found := self.contents[job.name][name].differences(self.state.contents(name)):
                        outcome.changed[name] = outcome.changed.get(name, set()) | found
                    if downstream and (found or name in different):
                        different[name] = self.state.now[name]
        return outcome
