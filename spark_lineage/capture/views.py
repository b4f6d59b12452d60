"""The frames behind temporary views, so that SQL over a view continues their steps."""

import re
from typing import Any

from spark_lineage.capture import catalogs, unwritten
from spark_lineage.capture.frames import Frame

_views: dict[str, dict[str, Frame]] = {}  # by lower-case name, then by Spark session


def named_in(text: str) -> tuple[Frame, ...]:
    """The views that SQL may mean. Which of them it does mean is seen in its plan."""
    if not _views:
        return ()
    words = dict.fromkeys(re.findall(r"\w+", text.lower()) + re.findall(r"`([^`]+)`", text.lower()))
    return tuple(frame for word in words for frame in list(_views.get(word, {}).values()))


def called(name: str) -> tuple[Frame, ...]:
    *schema, last = name.lower().replace("`", "").split(".")
    return tuple(_views.get(last.strip(), {}).values()) if schema in ([], ["global_temp"]) else ()


def define(spark: Any, name: str, frame: Frame | None, is_global: bool = False) -> None:
    """With no frame, forget the view: we must not keep alive what Spark has let go."""
    name = name.strip("`").lower()
    if frame:
        unwritten.analyzed(frame, spark)
    if frame or name in _views:
        scope = "" if is_global else catalogs.of(spark).session_id()
        defined = {key: other for key, other in _views.pop(name, {}).items() if key != scope}
        if defined := defined | ({scope: frame} if frame else {}):
            _views[name] = defined


def rename(spark: Any, old: str, new: str, is_global: bool) -> None:
    define(spark, new, find(spark, old, is_global), is_global)
    define(spark, old, None, is_global)


def find(spark: Any, name: str, is_global: bool) -> Frame | None:
    return _views.get(name.lower(), {}).get("" if is_global else catalogs.of(spark).session_id())


def clear(session_id: str | None = None) -> None:
    """Forget the views of one session, or of all."""
    for name, defined in list(_views.items()):
        defined.pop(session_id or "", None)
        if not defined or session_id is None:
            del _views[name]
