"""Times as users give them, and as answers show them."""

import time
from datetime import UTC, date, datetime, timedelta

from spark_lineage.errors import ArgumentError

Moment = datetime | date | str | float
"""A time: ISO 8601 text, or seconds since the epoch. With no zone it is local, as in `datetime`."""


def seconds(moment: Moment) -> float:
    if isinstance(moment, int | float):
        return float(moment)
    if isinstance(moment, datetime):
        return moment.timestamp()
    try:
        return datetime.fromisoformat(str(moment).strip().upper()).timestamp()
    except ValueError:
        raise ArgumentError(
            f"{moment!r} is not a time such as 2026-01-31 or 2026-01-31T09:30Z"
        ) from None


def iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds")


def time_of(when: Moment | timedelta) -> float:
    """A time, or an age, in seconds since the epoch."""
    return time.time() - when.total_seconds() if isinstance(when, timedelta) else seconds(when)
