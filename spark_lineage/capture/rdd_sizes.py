"""`df.rdd.getNumPartitions()` and `df.rdd.isEmpty()` are uses of `rdd` that give the job no values."""

import dis
import functools
import os
import sys
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

_QUESTIONS = ("getNumPartitions", "isEmpty")
_ON_THE_WAY = (os.path.dirname(os.path.dirname(__file__)) + os.sep, functools.__file__)


def asked() -> str | None:
    """While `df.rdd` is computed: the question about its size that the caller asks at once, if any."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_ON_THE_WAY):
        frame = frame.f_back
    return _question_after(frame.f_code, frame.f_lasti) if frame else None


@functools.lru_cache(maxsize=64)
def _question_after(code: CodeType, offset: int) -> str | None:
    if not set(_QUESTIONS).isdisjoint(code.co_names):
        instructions = (one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG")
        for now, then in pairwise(instructions):
            if then.offset > offset:
                is_chained = now.argval == "rdd" and then.opname in ("LOAD_ATTR", "LOAD_METHOD")
                return str(then.argval) if is_chained and then.argval in _QUESTIONS else None
    return None


class _KeptUnlessAsked(functools.cached_property[Any]):
    """Spark 4 keeps a frame's RDD. Kept after such a question, it would hide a later use of its rows."""

    def __get__(self, df: Any, owner: Any = None) -> Any:
        return self.func(df) if df is not None and asked() else super().__get__(df, owner)


def watch(dataframe: type) -> None:
    """Call it once `rdd` has been patched."""
    if isinstance(ours := vars(dataframe).get("rdd"), functools.cached_property):
        ours.__class__ = _KeptUnlessAsked
