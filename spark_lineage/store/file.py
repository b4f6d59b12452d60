"""A store in a folder that any number of processes share, with no lock."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from spark_lineage import codec
from spark_lineage.errors import ArgumentError
from spark_lineage.masking.notes import Note, Notes
from spark_lineage.model import RUN_MARKS, Dataset, Event
from spark_lineage.store.base import LineageStore, Progress
from spark_lineage.store.folder import open_folder

if TYPE_CHECKING:
    from spark_lineage.index.snapshot import Index
    from spark_lineage.index.tables import Tables
    from spark_lineage.store.packs import Compaction

_LARGEST_NOTE = 1 << 24  # bytes
_MOST_LOOSE = 100  # More events than this, given at once, go straight into a pack.


class FileStore(LineageStore):
    """A store that keeps each event as a file, and packs them when it is compacted.

    Args:
        path_or_url: A folder, or any fsspec URL. Nothing is touched until the store is used.
        storage_options: Passed to the URL's file system.

    Example:
        >>> spl.FileStore("s3://bucket/lineage", profile="lineage")
        FileStore('s3://bucket/lineage')
    """

    keeps_runs = True

    def __init__(self, path_or_url: str | os.PathLike[str], **storage_options: Any) -> None:
        url = os.fspath(path_or_url)
        if not url.strip():
            raise ArgumentError("a FileStore needs a folder or a URL, not an empty string")
        self.folder = open_folder(url, storage_options)
        self._notes, self._note_files = Notes(), set[str]()

    def __repr__(self) -> str:
        return f"FileStore({self.folder.name!r})"

    def append(self, event: Event) -> None:
        self._take_notes(event)
        folder = "runs" if event.action in RUN_MARKS else "events"
        self.folder.publish(f"{folder}/{os.urandom(16).hex()}.json", codec.encode(event))

    def extend(self, events: Sequence[Event], progress: Progress | None = None) -> None:
        from spark_lineage.store.packs import add_packed

        if len(events) <= _MOST_LOOSE:
            return super().extend(events)
        for event in events:
            self._take_notes(event)
        add_packed(self.folder, events, progress)

    def _take_notes(self, event: Event) -> None:
        for note in self._notes.missing(event):
            self.folder.publish(
                f"names/{os.urandom(16).hex()}.json", json.dumps(note._asdict()).encode()
            )
            self._notes.add(note)

    def notes(self, read: list[Dataset]) -> Notes:
        """They are few, and in a folder of their own."""
        new = [
            n for n in self.folder.names("names") if n.endswith(".json") and n not in self._note_files
        ]
        for name, data in self.folder.read(new, _LARGEST_NOTE) if new else ():
            self._note_files.add(name)
            with suppress(ValueError, KeyError, TypeError):  # A damaged one hides none of the others.
                note = json.loads(data or b"")
                self._notes.add(Note(note["place"], tuple(note["columns"])))
        return self._notes

    def events(self) -> Iterator[Event]:
        return (event for event in self._tables().events() if event.action not in RUN_MARKS)

    def run_marks(self) -> Iterator[Event]:
        return (event for event in self._tables().events() if event.action in RUN_MARKS)

    def index(self, as_of: float | None = None) -> "Index":
        index = super().index(as_of)
        if not index.tables.total() and not index.problems:
            index.no_store_at = self.folder.name
        return index

    def compact(self, progress: Progress | None = None) -> "Compaction":
        """Pack the loose files, and note which runs only repeat others. Safe beside any other use."""
        from spark_lineage.store.packs import compact
        from spark_lineage.store.summaries import summarize

        done = compact(self.folder, progress)
        summarize(self.folder, done, progress)
        return done

    def reindex(self, progress: Progress | None = None) -> list[str]:
        """Read every file again into this machine's index. Returns what is wrong with damaged ones."""
        from spark_lineage.store.cache import refreshed

        return refreshed(self.folder, progress, rebuild=True).damaged

    def _tables(self) -> "Tables":
        from spark_lineage.store.cache import refreshed

        return refreshed(self.folder)
