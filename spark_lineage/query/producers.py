"""One step back through what ran: the writes whose rows a source held when it was read."""

from collections.abc import Mapping
from math import inf, nextafter
from typing import NamedTuple

from spark_lineage.index.content import Content, unmasked_names
from spark_lineage.index.snapshot import Index
from spark_lineage.model import ANY_COLUMN, Dataset, Domain, Event, Kind
from spark_lineage.query.repeats import Repeats


class Producer(NamedTuple):
    event: Event
    names: Mapping[str, str]  # of each column as it was read, to its name as it was written
    rounds: int  # as in a `repeats.Visit`


def producers(
    index: Index, repeats: Repeats, event: Event, source: int, rounds: int = 0
) -> list[Producer]:
    """The writes whose rows a source held when `event` ran, in time order and without repeats.

    A view is computed when it is read, so its definition comes with the time of `event`.
    """
    dataset = event.sources[source].dataset
    time = time_read(index, event)
    content = _content_read(index, dataset, time, event.run_id)
    if (own := content.position(event.time, event.id)) is not None:
        visits = repeats.before(content.writes[own], rounds)
    else:
        # A sync may have found a view's definition only after this read.
        late = content.writes[:1] if content.shown.domain is Domain.VIEW else []
        visits = repeats.distinct(content.held(time) or late)
    found = []
    for write, count in sorted(visits, key=lambda visit: visit.write.entry.order):
        if write.object.vacuumed or not index.counts(write):
            continue
        made = index.event(write.entry)
        if made.kind is Kind.CREATE_VIEW and time < inf:
            made = made._replace(time=time)
        found.append(Producer(made, _names_as_written(content, made, write.time, dataset, time), count))
    return found


def time_read(index: Index, event: Event) -> float:
    """When it reads its sources. A view as it is stored, and not as `producers` gives it, reads now."""
    writes = index.history(event.target.name).writes.values() if event.kind is Kind.CREATE_VIEW else ()
    is_stored = any(w.entry.order == (event.time, event.id) for pattern in writes for w in pattern)
    return inf if is_stored else event.time


def _content_read(index: Index, dataset: Dataset, time: float, run_id: str) -> Content:
    object = index.at(dataset.name, time, run_id)
    if dataset.location and not object.location and not object.content.writes:
        return index.at(dataset.location, time).content  # Only this reader ties the two together.
    return object.content


def _names_as_written(
    content: Content, write: Event, written_at: float, read: Dataset, read_at: float
) -> dict[str, str]:
    written, since = {}, nextafter(written_at, inf)
    altered = content.era(since) != content.era(read_at)
    for made in write.columns:
        (name,), same = (
            content.follow((made.column,), since, read_at) if altered else ((made.column,), True)
        )
        if same:
            written[content.key(name)] = made.column
    masked = dict(unmasked_names(write.target.columns, read.columns))
    names = [column.name for column in read.columns] or list(map(content.spelling, written))
    found = ((name, written.get(content.key(masked.get(name, name)))) for name in names)
    return {name: own or ANY_COLUMN for name, own in found if own or ANY_COLUMN in written}
