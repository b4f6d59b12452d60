"""A store in a folder that any number of processes share, with no lock."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from spark_lineage import codec
from spark_lineage.errors import ArgumentError
from spark_lineage.model import Event
from spark_lineage.store.base import LineageStore
from spark_lineage.store.folder import open_folder

if TYPE_CHECKING:
    from spark_lineage.index.tables import Tables
    from spark_lineage.store.packs import Compaction, Progress


class FileStore(LineageStore):
    """A store that keeps each event as a file, and packs them when it is compacted.

    Args:
        path_or_url: A folder, or any fsspec URL. Nothing is touched until the store is used.
        storage_options: Passed to the URL's file system.

    Example:
        >>> spl.FileStore("s3://bucket/lineage", profile="lineage")
        FileStore('s3://bucket/lineage')
    """

    def __init__(self, path_or_url: str | os.PathLike[str], **storage_options: Any) -> None:
        url = os.fspath(path_or_url)
        if not url.strip():
            raise ArgumentError("a FileStore needs a folder or a URL, not an empty string")
        self.folder = open_folder(url, storage_options)

    def __repr__(self) -> str:
        return f"FileStore({self.folder.name!r})"

    def append(self, event: Event) -> None:
        self.folder.publish(f"events/{os.urandom(16).hex()}.json", codec.encode(event))

    def events(self) -> Iterator[Event]:
        return self._tables().events()

    def compact(self, progress: "Progress | None" = None) -> "Compaction":
        """Pack the store's loose files. Safe beside writers, readers and another compaction."""
        from spark_lineage.store.packs import compact

        return compact(self.folder, progress)

    def reindex(self, progress: "Progress | None" = None) -> list[str]:
        """Read every file again into this machine's index. Returns what is wrong with damaged ones."""
        from spark_lineage.store.cache import refreshed

        return refreshed(self.folder, progress, rebuild=True).damaged

    def _tables(self) -> "Tables":
        from spark_lineage.store.cache import refreshed

        return refreshed(self.folder)
