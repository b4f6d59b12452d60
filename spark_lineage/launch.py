"""Tracking a whole process, with no change to the job's code."""

import atexit
import builtins
import logging
import os
import sys
import sysconfig
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from spark_lineage.capture import delivery, patches, sites, worker
from spark_lineage.errors import NotFoundError
from spark_lineage.model import Event
from spark_lineage.run import Run, active_run, open_runs
from spark_lineage.tracking import session

log = logging.getLogger("spark_lineage")

_tracking: list[ExitStack] = []


def start(
    store: str | None = None,
    run_id: str | None = None,
    job: str | None = None,
    report: str | None = None,
    openlineage: str | None = None,
    keep_literals: bool | str | None = None,
) -> None:
    """Track until `stop` or the end of the process. What is not given comes from SPARK_LINEAGE_*."""
    # Spark's Python workers import the job's modules to unpickle its functions.
    if _tracking or patches.is_disabled() or "PYTHON_WORKER_FACTORY_SECRET" in os.environ:
        return
    url = openlineage or setting("openlineage") or "false"
    collector = {"true": True, "1": True, "false": False, "0": False}.get(url.lower(), url)
    run_id, job = run_id or setting("run_id"), job or setting("job")
    options: dict[str, Any] = {"job": job, "keep_literals": keep_literals, "openlineage": collector}
    ending = ExitStack()
    ending.enter_context(session(run_id, store, **options, _ambient=True))
    run = active_run()
    if run and (path := report or setting("report")):
        writer = _Report(run, path)
        run.observers.append(writer)
        ending.callback(writer.close)
    if run:  # `stop` needs these threads, which Python 3.12 would not start at exit.
        worker.submit(lambda: None)
        delivery.lane(run.store).submit(lambda: None)
    _tracking.append(ending)
    atexit.register(stop)


def stop() -> None:
    # Python has noted the exception that ended the job. In a shell, that is just the last mistake.
    if not hasattr(sys, "ps1"):
        _note_exit(getattr(sys, "last_value", None))
    while _tracking:
        _tracking.pop().close()


def _note_exit(how: BaseException | None) -> None:
    for run in open_runs:
        run.exit = run.exit or how


def load_ipython_extension(shell: Any) -> None:
    start()


def unload_ipython_extension(shell: Any) -> None:
    stop()


def setting(name: str) -> str | None:
    return os.environ.get(f"SPARK_LINEAGE_{name.upper()}", "").strip() or None


class _Report:
    """Written when the main module ends, and again at exit if a thread or handler has written since."""

    def __init__(self, run: Run, path: str) -> None:
        self._run, self._pid = run, os.getpid()
        self._path = _absolute(os.path.expanduser(path))  # The job may move elsewhere.
        self._stale = self._tried = False
        # Reading a remote store takes a thread pool, and `atexit` comes too late for one. These hooks
        # run last to first, so the pool's own is registered before ours.
        import_module("concurrent.futures.thread")
        threading._register_atexit(self._save)  # type: ignore[attr-defined]

    def started(self, event: Event) -> None:
        pass

    def finished(self, event: Event, error: BaseException | None) -> None:
        self._stale = True

    def close(self) -> None:
        self._stale |= not self._tried  # The run's other jobs may have written.
        self._save()

    def _save(self) -> None:
        if not self._stale or self._pid != os.getpid():
            return
        self._stale, self._tried = False, True
        try:
            invalidate_caches()  # `spark.stop()` deletes the copy of --py-files that is on the path.
            from spark_lineage.api.reports import save_store_report

            # A store that hangs must not keep the process from ending.
            worker.catch_up()
            lane = delivery.lane(self._run.store)
            read = lane.submit(lambda: delivery.readable(self._run).index())
            if not lane.wait(read):
                raise TimeoutError("the store did not answer in time")
            page = save_store_report(read.result(), self._path, self._run.id)[0]
            print(f"spark-lineage: wrote {page}", file=sys.stderr)
        except Exception as error:
            log.warning("spark-lineage: no report was written: %s", error)


def _absolute(path: str) -> str:
    """As typed, where `abspath` would drop `..`. The working directory may have been deleted."""
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def become(target: str, arguments: Sequence[str], *, is_module: bool = False) -> Callable[[], object]:
    """Make this process look like `python target arguments`. Returns what runs the job.

    `target` is a script, a module, or the name of an installed command.
    """
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    if is_module:
        main.__spec__, folder = ModuleSpec(target, None), os.getcwd()
        sites.job_packages.add(target.partition(".")[0])
        job = partial(import_module("runpy")._run_module_as_main, target)  # as `python -m` does
    elif os.path.isfile(target):
        main.__file__, folder = (path := _absolute(target)), os.path.dirname(os.path.realpath(target))
        vars(main).update(__cached__=None, __loader__=SourceFileLoader("__main__", path))
        job = partial(_run_script, main)
    else:
        from importlib.metadata import entry_points

        if not (found := tuple(entry_points(group="console_scripts", name=target))):
            raise NotFoundError(f"{target!r} does not exist, as a file or as an installed command")
        folder = sysconfig.get_path("scripts")
        main.__file__ = os.path.join(folder, target)
        sites.job_packages.add(found[0].module.partition(".")[0])
        job = partial(_run_command, found[0])
    sys.modules["__main__"], sys.argv[:] = main, [target, *arguments]
    if not sys.flags.safe_path:
        sys.path[0] = folder
    return job


def _run_script(main: ModuleType) -> None:
    """`runpy` would remove the module before exit handlers run."""
    with open(path := vars(main)["__file__"], "rb") as file:
        source = file.read()
    exec(compile(source, path, "exec", dont_inherit=True), vars(main))


def _run_command(entry_point: Any) -> None:
    sys.exit(entry_point.load()())


def execute(job: Callable[[], object]) -> None:
    """Run what `become` gave, and end as Python would."""
    try:
        job()
        _note_exit(SystemExit(0))
    except SystemExit as leaving:
        _note_exit(leaving)
        raise
    except BaseException as error:
        _note_exit(error)
        below = error.__traceback__
        while below and below.tb_frame.f_globals is globals():
            below = below.tb_next
        sys.excepthook(type(error), error.with_traceback(below), below)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)
