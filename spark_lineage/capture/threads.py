"""Carrying the active session into the threads and pools that a job uses.

Python gives a new thread an empty context, so a context variable alone would not get there.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from spark_lineage import run
from spark_lineage.capture.patching import patch


def patch_threads(module: ModuleType) -> None:
    patch(module.Thread, "start", _noting_session)


def patch_executor(module: ModuleType) -> None:
    patch(module.ThreadPoolExecutor, "submit", _passing_session)


def patch_pool(module: ModuleType) -> None:
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):  # The others call these.
        patch(module.ThreadPool, name, _passing_session)


def _noting_session(start: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(start)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> None:
        run.bequeath(self)
        return start(self, *args, **kwargs)

    return wrapper


def _passing_session(submit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(submit)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if own := run.own_run():
            if args:
                args = (functools.partial(_call_in, own, args[0]), *args[1:])
            elif "func" in kwargs:
                kwargs["func"] = functools.partial(_call_in, own, kwargs["func"])
        return submit(self, *args, **kwargs)

    return wrapper


def _call_in(own: run.Run, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    local, given = run.local_run.set(own), run.submitted_run.set(own)
    try:
        return function(*args, **kwargs)
    finally:
        run.local_run.reset(local)
        run.submitted_run.reset(given)
