"""A store in a folder that any number of processes share, with no lock."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from spark_lineage.model import Event
from spark_lineage.store import codec
from spark_lineage.store.base import LineageStore
from spark_lineage.store.folder import open_folder

if TYPE_CHECKING:
    from spark_lineage.store.packs import Compaction, Progress
    from spark_lineage.store.tables import Tables


class FileStore(LineageStore):
    """`path_or_url` is a folder or any fsspec URL; `storage_options` go to its file system."""

    def __init__(self, path_or_url: str | os.PathLike[str], **storage_options: Any) -> None:
        url = os.fspath(path_or_url)
        if not url.strip():
            raise ValueError("a FileStore needs a folder or a URL, not an empty string")
        self.folder = open_folder(url, storage_options)

    def __repr__(self) -> str:
        return f"FileStore({self.folder.name!r})"

    def append(self, event: Event) -> None:
        self.folder.publish(f"events/{os.urandom(16).hex()}.json", codec.encode(event))

    def events(self) -> Iterator[Event]:
        return self._tables().events()

    def compact(self, progress: "Progress | None" = None) -> "Compaction":
        """Pack the store's files into one. Safe beside writers, readers and another compaction."""
        from spark_lineage.store.packs import compact

        return compact(self.folder, progress)

    def reindex(self, progress: "Progress | None" = None) -> list[str]:
        """Read every file again into this machine's index. Returns what is wrong with damaged ones."""
        from spark_lineage.store.cache import refreshed

        return refreshed(self.folder, progress, rebuild=True)[1]

    def _tables(self) -> "Tables":
        from spark_lineage.store.cache import refreshed

        return refreshed(self.folder)[0]
