"""The `store` and `as_of` arguments that every question takes."""

import os
from datetime import UTC, date, datetime

from spark_lineage.store.base import LineageStore
from spark_lineage.store.file import FileStore
from spark_lineage.store.index import Index

StoreLike = LineageStore | str | os.PathLike[str] | None
"""A store, the folder or URL of one, or None for the default store."""

Moment = datetime | date | str | float
"""A time: ISO 8601 text, or seconds since the epoch. With no zone it is local, as in `datetime`."""


def store_of(store: StoreLike) -> LineageStore:
    if store is None:
        from spark_lineage.run import default_store

        return default_store()
    return store if isinstance(store, LineageStore) else FileStore(store)


def snapshot(store: StoreLike | Index, as_of: Moment | None = None) -> Index:
    """An Index may stand for a store, so that several questions see the same state."""
    time = None if as_of is None else seconds(as_of)
    if isinstance(store, Index):
        return store if time is None else Index(store.tables, min(time, store.as_of))
    return store_of(store).index(time)


def seconds(moment: Moment) -> float:
    if isinstance(moment, int | float):
        return float(moment)
    if isinstance(moment, datetime):
        return moment.timestamp()
    try:
        return datetime.fromisoformat(str(moment).strip().upper()).timestamp()
    except ValueError:
        raise ValueError(f"{moment!r} is not a time such as 2026-01-31 or 2026-01-31T09:30Z") from None


def iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds")
