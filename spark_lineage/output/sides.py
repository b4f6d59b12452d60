"""The two kinds of side that a diff compares."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from spark_lineage import dates
from spark_lineage.codec import to_json
from spark_lineage.errors import ArgumentError
from spark_lineage.index.records import Use
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Event, Outcome
from spark_lineage.output.definitions import downstream_in, from_report
from spark_lineage.output.document import Json, document
from spark_lineage.query.definitions import Definitions, Rename, from_events
from spark_lineage.query.flow import Flow
from spark_lineage.query.names import ColumnName
from spark_lineage.query.reach import reach
from spark_lineage.query.statements import JobRun, job_runs

Names = Iterable[str] | None
"""The datasets that may differ. None stands for all."""


class Stored(NamedTuple):
    """A store, or one of its runs."""

    snapshot: Index
    run_id: str | None

    def definitions(self, names: Names, rename: Rename, latest: bool = False) -> Definitions:
        """With `latest`, only those by the newest code of each job."""
        writes = self._writes(names)
        return from_events(self.snapshot, _by_latest_code(writes) if latest else writes, rename)

    def taken(self, names: Names, rename: Rename) -> Definitions:
        """Those of the rows that jobs have taken to the driver, and may have exported from there."""
        index = self.snapshot
        if self.run_id is not None:
            reads = index.run_reads(self.run_id)
        else:
            targets = {reader.target for reader in index.all_readers()} if names is None else names
            histories = {history for name in targets for history in index.histories(name)}
            runs = (each for history in histories for each in history.reads.values())
            last = sorted(
                (each[-1] for each in runs if not index.forgotten(each[-1])), key=lambda e: e.order
            )
            reads = _by_latest_code([index.event(entry) for entry in last])
        kept = (
            one for one in reads if one.columns and one.call(-1).operation not in ("show", "SET VAR")
        )
        return from_events(index, kept, rename)

    def job_runs(self, jobs: set[str], rename: Rename) -> dict[str, JobRun]:
        """Those of the run or, of a store, the last of each of these jobs."""
        index, found = self.snapshot, dict[str, JobRun]()
        runs = [self.run_id] if self.run_id else [run.run_id for run in index.last_runs(jobs)]
        for run_id in runs:
            found |= job_runs(index, index.all_of_run(run_id), rename)
        return found

    def has_failed(self) -> bool:
        runs = self.snapshot.tables.runs(self.snapshot.as_of, [to_json(self.run_id)])
        return any(run.outcome == Outcome.FAILED for run in runs)

    def as_report(self) -> "Saved":
        writes = None if self.run_id is None else self._writes(None)
        return Saved(document(Flow(writes, self.snapshot), "", self.run_id, whole=True))

    def _writes(self, names: Names) -> list[Event]:
        index = self.snapshot
        return index.writes(names) if self.run_id is None else index.run_events(self.run_id)

    def downstream(self, dataset: str, column: str | None) -> Iterable[ColumnName]:
        index = self.snapshot
        for stop in reach(index, index.last(dataset).content, (column,) if column else ()):
            if stop.current and (column or stop.link.use is Use.ROWS):
                yield stop.dataset, stop.path[0] if stop.path else None


def _by_latest_code(events: list[Event]) -> list[Event]:
    keys = [(event.job, dates.fold(event.target.name)) for event in events]
    digests = {key: event.code_digest for key, event in zip(keys, events, strict=True)}
    return [event for key, event in zip(keys, events, strict=True) if event.code_digest == digests[key]]


class Saved:
    """A JSON report."""

    def __init__(self, document: Json) -> None:
        self._document = document

    def definitions(self, names: Names, rename: Rename, latest: bool = False) -> Definitions:
        try:
            return from_report(self._document, rename)
        except (LookupError, TypeError, AttributeError) as error:
            raise ArgumentError(f"this is not a spark-lineage report: {error!r}") from None

    def taken(self, names: Names, rename: Rename) -> Definitions:
        return {}

    def as_report(self) -> "Saved":
        return self

    def downstream(self, dataset: str, column: str | None) -> Iterable[ColumnName]:
        return self._downstream.get((dataset, column and column.lower()), ())

    @cached_property
    def _downstream(self) -> dict[ColumnName, set[ColumnName]]:
        return downstream_in(self._document)


Side = Stored | Saved
