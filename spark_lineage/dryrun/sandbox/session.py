"""The job's Spark session: its own catalog, settings and views, in the JVM that all jobs share."""

import os
import re
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from pyspark import SparkContext, SparkFiles
from pyspark.sql import SparkSession
from pyspark.sql.conf import RuntimeConfig

from spark_lineage.dryrun.sandbox import files, gate, trial
from spark_lineage.dryrun.sandbox.gate import stand_in

_STAYS_WITH_US = re.compile(
    r"(?!spark\.sql\.).*|spark\.sql\.(catalog|defaultCatalog|extensions|warehouse|runSQLOnFiles|hive"
    r"|streaming\.checkpoint|sources\.(default|commit|output|useV1)|execution\.arrow|codegen|artifact"
    r"|session\.localRelation|.*(Class|[lL]istener|plugin|classes)).*"
)

settings: dict[str, str] = {}
"""All that the job has set. Spark is given only those that can change an analysis."""


@cache
def java() -> Any:
    jvm = SparkContext._jvm
    assert jvm
    package = "sql.classic" if hasattr(SparkSession, "_get_j_spark_session_class") else "sql"
    kind = getattr(jvm, f"org.apache.spark.{package}.SparkSession")
    # A session that is not made from another has a catalog of its own.
    made = kind(jvm.org.apache.spark.SparkContext.getOrCreate(), {})
    kind.setActiveSession(made)
    return made


def current() -> Any:
    return SparkSession._instantiatedSession or SparkSession.builder.getOrCreate()


def configure(key: str, value: object) -> None:
    settings[key] = text = str(value).lower() if isinstance(value, bool) else str(value)
    for path in filter(None, text.split(",")) if key in ("spark.files", "spark.submit.pyFiles") else ():
        _send(path, is_code=key != "spark.files")
    if not _STAYS_WITH_US.fullmatch(key) and java().conf().isModifiable(key):
        java().conf().set(key, text)


def _send(path: str, *, is_code: bool = False) -> None:
    """Only a local file is at hand."""
    path, _, name = os.path.abspath(path.removeprefix("file://")).partition("#")
    path = files.to_read(path)
    with suppress(OSError):
        os.symlink(path, os.path.join(_sent(), name or os.path.basename(path)))
    sys.path += [os.path.dirname(path) if path.endswith(".py") else path] * is_code


def _sent() -> str:
    os.makedirs(folder := os.path.join(trial.current().request.scratch, "files"), exist_ok=True)
    return folder


def install() -> None:
    start_context, start_session = SparkContext._do_init, SparkSession.__init__
    get = RuntimeConfig.get

    def context(self: Any, master: Any, name: Any, home: Any, py_files: Any, *others: Any) -> None:
        start_context(self, None, name, None, None, *others)
        self._temp_dir = trial.current().request.scratch  # where made-up rows may be written
        _environment, _batch_size, _serializer, conf, *_ = others
        for key, value in conf.getAll() if conf else ():
            configure(key, value)
        configure("spark.submit.pyFiles", ",".join(py_files or ()))
        self.environment["PYTHONPATH"] = os.pathsep.join(sys.path)

    def session(self: Any, context: Any, jsparkSession: Any = None, options: Any = None) -> None:
        start_session(self, context, java())

    def built(builder: Any) -> Any:
        """Also for a job that asks for Spark Connect."""
        for key, value in builder._options.items():
            configure(key, value)
        return SparkSession._instantiatedSession or SparkSession(SparkContext.getOrCreate())

    def setting(conf: Any, key: str, *default: Any, **named: Any) -> Any:
        return settings[key] if key in settings else get(conf, key, *default, **named)

    replacements: list[tuple[Any, dict[str, Any]]] = [
        (
            SparkContext,
            {"_do_init": context, "_initialize_context": _shared_context, "stop": gate.do_nothing},
        ),
        (SparkContext, {"addFile": lambda _, path, recursive=False: _send(path)}),
        (SparkContext, {"addPyFile": lambda _, path: _send(path, is_code=True)}),
        (SparkFiles, {"getRootDirectory": _sent}),
        (
            SparkContext,
            dict.fromkeys(("setCheckpointDir", "setLogLevel", "addArchive"), gate.do_nothing),
        ),
        (SparkSession, {"__init__": session, "stop": gate.do_nothing, "newSession": lambda self: self}),
        (SparkSession, dict.fromkeys(("addArtifact", "addArtifacts"), gate.do_nothing)),
        (SparkSession.Builder, {"getOrCreate": built, "create": built}),
        (RuntimeConfig, {"set": lambda _, key, value: configure(key, value), "get": setting}),
    ]
    for owner, members in replacements:
        for name, member in members.items():
            setattr(owner, name, member)


def on_connect(module: Any) -> None:
    """For a job that imports Connect's own session."""
    module.SparkSession.Builder.getOrCreate = SparkSession.Builder.getOrCreate
    module.SparkSession.Builder.create = SparkSession.Builder.getOrCreate
    module.SparkSession.__init__ = lambda *_, **__: trial.current().stop("it connects to Spark itself")


def _shared_context(context: Any, conf: Any) -> Any:
    return context._jvm.JavaSparkContext(java().sparkContext())


@stand_in("setDefaultSession", "setSystemProperty", "setProperty", "refreshByPath", "recoverPartitions")
@stand_in("cacheTable", "uncacheTable", "refreshTable", "awaitAnyTermination", "addListener")
def _ignored(method: Any, *arguments: Any) -> bool:
    return True


@stand_in("cache", "persist", "checkpoint", "localCheckpoint")
def _itself(method: Any, *arguments: Any) -> Any:
    return method.container


@stand_in("hadoopConfiguration")
def _no_settings(method: Any) -> gate.Nothing:
    return gate.Nothing()
