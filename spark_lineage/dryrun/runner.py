"""The processes of a dry run: one that holds the JVM, and a new one for each try of a job."""

import multiprocessing
import os
import shutil
import tempfile
import threading
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Self

from spark_lineage.dryrun.messages import Answers, Gateway, Problem, Report, Request
from spark_lineage.dryrun.side import Side
from spark_lineage.dryrun.trees import HEAD, Trees
from spark_lineage.errors import IncompleteError

PATIENCE = 120
"""Seconds that a job may go without reading or writing anything."""

_SANDBOX = "spark_lineage.dryrun.sandbox"
# PySpark imports the last two when it makes a session.
_PRELOADED = [f"{_SANDBOX}.process", "pandas", "pyspark.testing.utils"]
_FORKS = "forkserver" in multiprocessing.get_all_start_methods()


class _Child(NamedTuple):
    process: Any
    connection: Connection


def _in_sandbox(module: str, function: str, *arguments: Any) -> None:
    """The command itself never imports PySpark."""
    getattr(import_module(f"{_SANDBOX}.{module}"), function)(*arguments)


def _start(method: str, module: str, function: str, *arguments: Any) -> _Child:
    processes: Any = multiprocessing.get_context(method)
    ours, theirs = processes.Pipe()
    process = processes.Process(target=_in_sandbox, args=(module, function, theirs, *arguments))
    process.start()
    theirs.close()
    return _Child(process, ours)


class Runner:
    def __init__(self, is_verbose: bool = False) -> None:
        self.scratch = os.path.realpath(tempfile.mkdtemp(prefix="dry-run-"))
        self._is_verbose = is_verbose
        self._jvm: _Child | None = None
        self.lock = threading.RLock()
        """Is held while an Index is in use."""

    @cached_property
    def _gateway(self) -> Gateway:
        if not find_spec("pyspark"):
            raise IncompleteError("plan needs PySpark: install the version that your jobs run on")
        self._jvm = _start("spawn", "shared_jvm", "serve", self.scratch, self._is_verbose)
        if _FORKS:  # A fork of a process that has imported PySpark starts in milliseconds.
            multiprocessing.set_forkserver_preload(_PRELOADED)
            import_module("multiprocessing.forkserver").ensure_running()
        try:
            gateway: Gateway = self._jvm.connection.recv()
        except EOFError:
            raise IncompleteError("Spark did not start. It needs Java: see --verbose.") from None
        return gateway

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._jvm:
            self._jvm.connection.close()
            self._jvm.process.join(10)
        shutil.rmtree(self.scratch, ignore_errors=True)

    def free_memory(self) -> int:
        """While no try runs. Returns how many objects the JVM had kept for earlier ones."""
        assert self._jvm
        try:
            self._jvm.connection.send(True)
            return int(self._jvm.connection.recv())
        except (EOFError, ConnectionError):
            raise IncompleteError("Spark has ended unexpectedly: see --verbose.") from None

    def attempt(self, trees: Trees, name: str, side: Side, answers: Answers) -> Report:
        """Try the job of `side` once."""
        with self.lock:
            job, gateway = side.job, self._gateway
        request = Request(
            job=job.recorded_as,
            side=name,
            command=job.commands[name],
            tree=str(trees.folders[name]),
            repository=str(trees.folders[HEAD]),
            scratch=tempfile.mkdtemp(dir=self.scratch),
            gateway=gateway,
            habits=job.habits,
            answers=answers,
            is_verbose=self._is_verbose,
            edited_files=trees.edited_files,
        )
        process, connection = _start("forkserver" if _FORKS else "spawn", "process", "try_job", request)
        try:
            while connection.poll(PATIENCE):
                if isinstance(message := connection.recv(), Report):
                    return message
                with self.lock:
                    connection.send(getattr(side, message[0])(*message[1]))
            return Report(Problem(f"it did nothing with Spark for {PATIENCE} seconds"))
        except (EOFError, ConnectionError):
            return Report(Problem("its process ended without a word"))
        finally:
            process.kill()
            connection.close()
