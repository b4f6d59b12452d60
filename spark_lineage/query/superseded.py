"""Telling the code that a job runs now from the code that it once ran, whose rows may still be held."""

from functools import cache

from spark_lineage.index.content import Content, StoredWrite
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Event


def code_of(event: Event) -> str:
    """Equal for two events only if their lines are lines of the same files."""
    checkout = dict(event.checkout)
    return ("dirty" not in checkout and checkout.get("commit")) or event.run_id


class LastRuns:
    """What each job did to a dataset when it last wrote there."""

    def __init__(self, index: Index) -> None:
        self._index, self._patterns = index, cache(self._last_patterns)

    def has_left(self, write: StoredWrite | None) -> bool:
        """Whether its job has since written the dataset in another way."""
        if not write:
            return False
        last = self._patterns(self._index.whole(write.content), write.entry.head.job)
        return bool(last) and self._index.pattern_of(write.entry, write) not in last

    def _last_patterns(self, content: Content, job: str) -> set[object]:
        own = [write for write in content.writes if write.entry.head.job == job]
        last = (write for write in own if write.entry.run_id == own[-1].entry.run_id)
        return {self._index.pattern_of(write.entry, write) for write in last}
