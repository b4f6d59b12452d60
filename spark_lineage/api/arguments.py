"""The `store` and `as_of` arguments that the public calls take."""

import os

from spark_lineage.errors import StoreError
from spark_lineage.index.snapshot import Index
from spark_lineage.run import default_store
from spark_lineage.store import spool
from spark_lineage.store.base import LineageStore
from spark_lineage.store.file import FileStore
from spark_lineage.times import Moment, seconds

StoreLike = LineageStore | str | os.PathLike[str] | None
"""A store, the folder or URL of one, or None for the default store."""


def store_of(store: StoreLike) -> LineageStore:
    """A FileStore is first given the events that jobs on this machine could not deliver to it."""
    if not isinstance(store, LineageStore):
        store = default_store() if store is None else FileStore(store)
    if isinstance(store, FileStore):
        spool.deliver(store)
    return store


def index_of(store: StoreLike | Index, as_of: Moment | None = None) -> Index:
    """An Index may stand for a store, so that several questions see the same state."""
    time = None if as_of is None else seconds(as_of)
    index = store if isinstance(store, Index) else store_of(store).index(time)
    if index.no_store_at:  # A wrong or unmounted folder would pass for a store in which all is well.
        raise StoreError(f"there is no store at {index.no_store_at}: nothing has been recorded there")
    return index.until(time) if index is store and time is not None else index
