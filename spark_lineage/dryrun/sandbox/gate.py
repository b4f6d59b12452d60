"""Every call from the job to the JVM passes here. So does each that would start another program."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any

from py4j.java_gateway import JavaClass, JavaMember

from spark_lineage.capture import worker
from spark_lineage.dryrun.sandbox import files, trial

StandIn = Callable[..., Any]
"""Is given the JVM's method, ready to be called, and then its arguments."""

STAND_INS: dict[str, StandIn] = {}
"""By the name of the method."""

_REACHES_OUT = re.compile(
    r"(text|object|sequence|(newAPI)?[hH]adoop)(File|RDD)|wholeTextFiles|binary(Files|Records)"
    r"|save\w*|load\w*|add(Jar|Artifacts?)|create(External)?Table|executeCommand|mergeInto"
    r"|run\w*|train\w*|registerJava\w*|pipe"
)
_TRUSTED = "pyspark", "py4j", "spark_lineage"  # the packages that may call the JVM
_ONLY_LOOKS = {"sc", "version", "applicationId", "appName", "toString", "schema", "treeString", "name"}
_MAY_START_SPARK = re.compile(r"(?i)spark|python|java|hadoop|hdfs|beeline|\bdbt\b|\.(py|sh)\b")
_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork"}
_CHANGES_FILES = re.compile(
    r"(?<![\w.-])(rm|rmdir|mv|cp|scp|rsync|tee|truncate|dd|gzip|gunzip|zip|unzip|tar)(?![\w./-])"
    r"|(?<![-=])> *(?!&|/dev/)[\w/.$~]| -delete\b|\bsed\b.*-i"
)
_CHANGES_A_PATH = {"open", "os.remove", "os.rmdir", "os.truncate", "os.rename"}

call_jvm = JavaMember.__call__
_construct = JavaClass.__call__


def stand_in(*methods: str) -> Callable[[StandIn], StandIn]:
    def register(function: StandIn) -> StandIn:
        STAND_INS.update(dict.fromkeys(methods, function))
        return function

    return register


def do_nothing(*arguments: Any, **named: Any) -> None:
    pass


class Nothing:
    """Stands for a logger or Hadoop's settings. Whatever it is told does nothing."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *arguments: None if name == "get" else self


def close() -> None:
    JavaMember.__call__, JavaClass.__call__ = _call, _new
    sys.addaudithook(_audit)


def _caller() -> str:
    return str(sys._getframe(2).f_globals.get("__name__")).partition(".")[0]


def _call(method: JavaMember, *arguments: Any) -> Any:
    caller, name = _caller(), method.name
    trial.current().calls += caller == "pyspark" and not worker.is_current()
    if caller == "pyspark" and name in STAND_INS:
        return STAND_INS[name](method, *arguments)
    if caller == "pyspark" and _REACHES_OUT.fullmatch(name) and not _is_column_function(method):
        trial.current().stop(f"it calls Spark's {name}, which a dry run cannot contain")
    if caller not in _TRUSTED and name not in _ONLY_LOOKS:
        if name == "hadoopConfiguration" or re.search("log4j|slf4j", method.target_id):
            return Nothing()
        trial.current().stop(f"it calls {name} on the JVM itself, which a dry run cannot contain")
    return call_jvm(method, *arguments)


def _is_column_function(method: JavaMember) -> bool:
    return bool(method.target_id.endswith(".functions"))


def _new(kind: JavaClass, *arguments: Any) -> Any:
    if _caller() not in _TRUSTED:
        trial.current().stop(f"it makes a {kind._fqn} on the JVM, which a dry run cannot contain")
    return _construct(kind, *arguments)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str):
        trial.current().coverage.opened.add(os.path.abspath(arguments[0]))
    elif event in _STARTS_A_PROGRAM and (
        event == "os.fork" or _MAY_START_SPARK.search(str(arguments[:2]))
    ):
        trial.current().stop("it starts a process that may use Spark, which a dry run cannot contain")
    if _changes_real_file(event, arguments):
        trial.current().stop("its Python would change a file in a way that a dry run cannot contain")
    if trial.current().request.answers.make_up_rows and _has_effect(event, arguments):
        trial.current().stop("its Python would pass on a row that we made up")


def _changes_real_file(event: str, arguments: tuple[Any, ...]) -> bool:
    """By a route that `files` does not redirect."""
    if event in _CHANGES_A_PATH and not files.is_redirecting():
        writes = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        return bool(writes) and any(map(files.is_real, arguments[: 1 + (event == "os.rename")]))
    return event in _STARTS_A_PROGRAM and bool(_CHANGES_FILES.search(str(arguments[:2])))


def _has_effect(event: str, arguments: tuple[Any, ...]) -> bool:
    """Whether Python, on the job's behalf, is about to reach a server or start a program."""
    if event == "socket.connect":
        return not any(
            f.f_globals.get("__name__", "").startswith(("py4j", "pyspark")) for f in _frames()
        )
    return event in _STARTS_A_PROGRAM


def _frames() -> list[Any]:
    """The few that are nearest to the audited call."""
    frames = [sys._getframe(3)]
    while len(frames) < 4 and frames[-1].f_back:
        frames.append(frames[-1].f_back)
    return frames
