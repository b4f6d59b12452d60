"""Times as users give them, and as answers show them."""

import re
import time
from datetime import UTC, date, datetime, timedelta

from spark_lineage.errors import ArgumentError

Moment = datetime | date | str | float
"""A time: ISO 8601 text, or seconds since the epoch. With no zone it is local, as in `datetime`."""

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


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


def moment(text: str) -> float:
    """A time, or an age such as 90d."""
    if age := re.fullmatch(r"(\d{1,6}) *([hdw])[a-z]*", text.strip().lower()):
        return time.time() - timedelta(**{_UNITS[age[2]]: int(age[1])}).total_seconds()
    return seconds(text)


def iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds")


def time_of(when: Moment | timedelta) -> float:
    """A time, or an age, in seconds since the epoch."""
    return time.time() - when.total_seconds() if isinstance(when, timedelta) else seconds(when)
