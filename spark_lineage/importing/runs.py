"""Puts the events of each run together, in whatever order they come."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from typing import NamedTuple

from spark_lineage import urls
from spark_lineage.importing.events import events_of
from spark_lineage.importing.jobs import SPARK
from spark_lineage.importing.reports import COMPLETE, FAILED, STATES, Report, Work, merged
from spark_lineage.model import Event

SAME = 26
"""Two events whose ids agree in this many digits are of the same write. The other digits are larger in
the one that was made from more facts, so that it takes the place of the other."""

_MAKES_A_MODEL = re.compile(r"(?i)\bcreate\b[^(]{,500}\bas\s*\(")


class Run(NamedTuple):
    id: str
    start: float
    end: Report | None  # None unless it completed
    work: Work


class Runs:
    def __init__(self) -> None:
        self.reports: dict[str, list[Report]] = defaultdict(list)
        self._works: dict[Work, Work] = {}  # Every run of a job says the same, which is kept once.
        self._merged, self._bodies = cache(_merged), cache(_bodies)

    def add(self, report: Report) -> str:
        """Returns the run that it tells of."""
        work = report.work
        if work.tool == "dbt" and work.job_type == "SQL" and _MAKES_A_MODEL.search(work.sql):
            # With structured logs, dbt gives a model's SQL in a run of its own, below the model's.
            work = Work(sql=work.sql, dialect=work.dialect)
            report = Report(report.parent, report.time, "OTHER", work)
        elif not work.inputs and not work.outputs and work.job_type == "SQL" and work.tool == "dbt":
            work = work._replace(sql="")
        self.reports[report.run].append(report._replace(work=self._works.setdefault(work, work)))
        return report.run

    def forget(self, keep: int) -> None:
        """All but the newest runs."""
        for id in list(self.reports)[:-keep] if len(self.reports) > 2 * keep else ():
            del self.reports[id]
            self._works.clear()
            self._merged.cache_clear()
            self._bodies.cache_clear()

    def of(self, id: str) -> Iterator[Run]:
        """Some tools give one id to the runs of several jobs."""
        reports = sorted(self.reports[id], key=lambda report: (report.time, STATES.index(report.state)))
        ends = {report.work.job: report for report in reports if report.state == COMPLETE}
        for job in ends or [""]:
            own = [report for report in reports if len(ends) < 2 or report.work.job in (job, "")]
            # Spark's listener sends COMPLETE after FAIL. Only a new START begins another try.
            states = [report.state for report in own if report.state in ("START", COMPLETE, *FAILED)]
            tries = " ".join(states).split("START")
            is_done = any(COMPLETE in one and not any(end in one for end in FAILED) for one in tries)
            work = self._merged(*dict.fromkeys(report.work for report in reversed(own)))
            yield Run(id, own[0].time, ends[job] if is_done else None, work)

    def events(self, run: Run) -> dict[str, tuple[Event, Run]]:
        """By the part of their ids that is the same whenever and wherever the run is imported."""
        if not run.end:
            return {}
        found, time, run_id = {}, run.end.time, urls.public_in(run.end.parent or run.id)
        for body, key, size in self._bodies(run.work):
            id = _digest(run.id, time, *key)
            found[id] = body._replace(id=id + size, time=time, run_id=run_id), run
        return found


def _merged(*newest_first: Work) -> Work:
    return reduce(merged, reversed(newest_first), Work())


def without_repeats(runs: Iterable[Run]) -> list[Run]:
    """Spark's listener reports `saveAsTable` twice: as a write of files, inside a CREATE of the table.

    The inner run knows whether rows were replaced, and the outer one knows the table's name.
    """
    found: list[Run] = []
    last: dict[object, int] = {}
    for run in sorted(runs, key=lambda run: (run.end.time, -run.start) if run.end else (0, 0)):
        if run.end and run.work.tool == SPARK and len(run.work.outputs) == 1:
            (output,) = run.work.outputs
            key = run.end.parent, output.name
            inner = found[last[key]] if key in last else None
            if inner and output.lifecycle == "CREATE" and run.start <= inner.start and inner.work.inputs:
                both = merged(output._replace(lifecycle=""), inner.work.outputs[0])
                found[last.pop(key)] = inner._replace(work=inner.work._replace(outputs=(both,)))
                continue
            last[key] = len(found)
        found.append(run)
    return found


def _bodies(work: Work) -> list[tuple[Event, tuple[str, str, int], str]]:
    found, counts = [], defaultdict[object, int](int)
    for event in events_of(work):
        # Not its name if it has files: a later event of the run may add the table that they are.
        key = event.job, event.target.location or event.target.name
        counts[key] += 1
        found.append((event, (*key, counts[key]), f"{min(_size(event), 0xFFFFFF):06x}"))
    return found


def _size(event: Event) -> int:
    datasets = [event.target, *(source.dataset for source in event.sources)]
    inputs = sum(len(made.inputs) for made in event.columns + event.rows)
    return 100 * (inputs + len(datasets)) + sum(len(d.columns) + bool(d.location) for d in datasets)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:SAME]
