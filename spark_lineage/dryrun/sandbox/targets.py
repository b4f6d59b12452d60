"""A write that needs its target not to exist yet."""

import linecache
import re

from spark_lineage import dates, naming
from spark_lineage.dryrun.sandbox import files, trial
from spark_lineage.dryrun.sandbox.failures import Refused

_DELETES = re.compile(r"(?i)(rmtree|rmdir|\brm|remove|unlink|delete\w*)\(|\brm\b|DROP TABLE")


def check_new(name: str, typed: str = "") -> None:
    """`typed` is the path as the job gives it."""
    state = trial.current()
    is_a_part = dates.split(name)[1] or naming.is_partition(typed)
    if is_a_part or (typed and files.is_removed(typed.removeprefix("file:"))):
        return
    if not state.ask("outlasts_runs", name):
        return
    code = (
        line
        for file in {file for file, _ in list(state.coverage.ran)}
        for line in linecache.getlines(file)
    )
    # We see all that it does to Spark's tables, but not to files or to a database.
    if "/" in name and any(map(_DELETES.search, code)):
        state.doubt(f"{name} exists, and the write fails unless the job has deleted it")
        return
    kind = "PATH_ALREADY_EXISTS" if naming.is_path(name) else "TABLE_OR_VIEW_ALREADY_EXISTS"
    raise Refused(kind, f"{name} already exists, and the write neither replaces it nor adds to it.")
