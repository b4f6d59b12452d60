"""Tracking a whole process, with no change to the job's code."""

import atexit
import builtins
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from spark_lineage.capture import patches
from spark_lineage.run import default_store
from spark_lineage.store.base import LineageStore
from spark_lineage.tracking import session

log = logging.getLogger("spark_lineage")

_tracking: list[ExitStack] = []


def start(
    store: str | None = None,
    run_id: str | None = None,
    job: str | None = None,
    report: str | None = None,
    openlineage: bool | str = False,
    keep_literals: bool = False,
) -> None:
    """Track until `stop` or the end of the process. What is not given comes from SPARK_LINEAGE_*."""
    # Spark's Python workers import the job's modules to unpickle its functions.
    if _tracking or patches.is_disabled() or "PYTHON_WORKER_FACTORY_SECRET" in os.environ:
        return
    collector = openlineage or _setting("OPENLINEAGE") or "false"
    collector = {"true": True, "1": True, "false": False, "0": False}.get(
        str(collector).lower(), collector
    )
    stack = ExitStack()
    run_id = stack.enter_context(
        session(
            run_id or _setting("RUN_ID"),
            store,
            job=job or _setting("JOB"),
            keep_literals=keep_literals,
            openlineage=collector,
            _ambient=True,
        )
    )
    ending = ExitStack()
    if report := report or _setting("REPORT"):
        # The job may change its working directory.
        ending.callback(
            _save_report,
            default_store(),
            os.path.join(os.getcwd(), os.path.expanduser(report)),
            run_id,
            os.getpid(),
        )
    ending.push(stack)
    _tracking.append(ending)
    atexit.register(stop)


def stop() -> None:
    while _tracking:
        _tracking.pop().close()


def load_ipython_extension(shell: Any) -> None:
    start()


def unload_ipython_extension(shell: Any) -> None:
    stop()


def _setting(name: str) -> str | None:
    return os.environ.get(f"SPARK_LINEAGE_{name}", "").strip() or None


def _save_report(store: LineageStore, path: str, run_id: str, pid: int) -> None:
    if pid != os.getpid():
        return
    try:
        from spark_lineage.output.report import save_store_report

        page = save_store_report(store, path, run_id)[0]
        print(f"spark-lineage: wrote {page}", file=sys.stderr)
    except Exception as error:
        log.warning("spark-lineage: no report was written: %s", error)


def become(script: str, arguments: Sequence[str]) -> ModuleType:
    """Make this process look like `python script arguments`, and return its empty main module."""
    path = os.path.join(os.getcwd(), script)
    main = ModuleType("__main__")
    vars(main).update(__file__=path, __cached__=None, __builtins__=builtins, __annotations__={})
    main.__loader__ = SourceFileLoader("__main__", path)
    sys.modules["__main__"] = main
    sys.argv[:] = [script, *arguments]
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    return main


def execute(main: ModuleType) -> None:
    """Run the main module, and end as Python would. `runpy` would take it away before exit handlers run."""
    try:
        with open(path := vars(main)["__file__"], "rb") as file:
            source = file.read()
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        below = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(below), below)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)
