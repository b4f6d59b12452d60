"""What one run of a job did to each dataset, in order. Formulas do not show a TRUNCATE, or a swap."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from spark_lineage.index.records import lasting
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Action, Event
from spark_lineage.query.definitions import Place, Rename, is_scratch, place_of
from spark_lineage.query.manner import mode_of

# Without CREATE, which a job's first run has and its later ones lack.
_ALTERING = (Action.OVERWRITE, Action.DROP, Action.RENAME, Action.DROP_COLUMN, Action.RENAME_COLUMN)


class Statements(NamedTuple):
    words: tuple[str, ...] = ()  # such as "truncate" and "append"
    formulas: tuple[frozenset[str], ...] = ()  # of each write
    place: Place = (None, None)

    @property
    def text(self) -> str:
        counts = [(word, len(list(same))) for word, same in groupby(self.words)]
        return ", ".join(word + f" {count} times" * (count > 1) for word, count in counts) or "none"

    def differ(self, other: "Statements") -> bool:
        """Where each has one write, their definitions tell more of it."""
        if max(len(self.formulas), len(other.formulas)) > 1:
            return (self.words, self.formulas) != (other.words, other.formulas)
        is_only_write = all(len(one.words) == len(one.formulas) for one in (self, other))
        return not is_only_write and self.words != other.words


class JobRun(NamedTuple):
    code_digest: str
    statements: dict[str, Statements]  # by dataset


def job_runs(index: Index, events: Iterable[Event], rename: Rename) -> dict[str, JobRun]:
    """By job. `events` are those of one run, in time order."""
    digests: dict[str, str] = {}
    found: dict[str, dict[str, list[Event]]] = {}
    for event in events:
        if (event.kind or event.action in _ALTERING) and not _is_of_scratch(index, event):
            digests[event.job] = digests.get(event.job) or event.code_digest
            name = rename(index.display_name(event.target, event.time))
            found.setdefault(event.job, {}).setdefault(name, []).append(event)
    return {
        job: JobRun(digests[job], {name: _statements(each) for name, each in own.items()})
        for job, own in found.items()
    }


def _is_of_scratch(index: Index, event: Event) -> bool:
    return is_scratch(index, event) or index.at(event.target.name, event.time).is_scratch


def _statements(events: list[Event]) -> Statements:
    formulas: list[frozenset[str]] = []
    for word, same in groupby((event for event in events if event.kind), _word):
        each = [frozenset(map(lasting, event.steps)) for event in same]
        formulas += sorted(each, key=sorted) if word == "append" else each  # Threads have no order.
    return Statements(tuple(map(_word, events)), tuple(formulas), place_of(events[-1].call(-1).site))


def _word(event: Event) -> str:
    if event.kind:
        return mode_of(event) or "write"
    return "truncate" if event.action is Action.OVERWRITE else event.action.replace("_", " ")
