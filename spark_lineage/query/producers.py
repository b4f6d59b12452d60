"""One step back through what ran: the writes whose rows a source held when it was read."""

from collections.abc import Mapping
from math import inf, nextafter

from spark_lineage.index.content import Content, StoredWrite, unmasked_names
from spark_lineage.index.snapshot import Index, first_of_each_pattern
from spark_lineage.model import Dataset, Domain, Event, Kind


def producers(index: Index, event: Event, source: int) -> list[tuple[Event, Mapping[str, str]]]:
    """The writes whose rows a source held when `event` ran: one of each pattern, in time order.

    Each comes with a map from a column's name as it was read to its name as it was written.
    A view is computed when it is read, so its definition comes with the time of `event`.
    """
    dataset = event.sources[source].dataset
    time = inf if _defines_view(index, event) else event.time
    content = _content_read(index, dataset, time, event.run_id)
    found: list[tuple[Event, Mapping[str, str]]] = []
    for write in _held(index, content, time, event):
        made = index.event(write.entry)
        if made.kind is Kind.CREATE_VIEW and time < inf:
            made = made._replace(time=time)
        found.append((made, _names_as_written(content, made, write.time, dataset, time)))
    return found


def _defines_view(index: Index, event: Event) -> bool:
    """Whether this is a definition as it is stored, rather than as `producers` passes it on."""
    if event.kind is not Kind.CREATE_VIEW:
        return False
    writes = index.history(event.target.name).writes.values()
    return any(w.entry.order == (event.time, event.id) for pattern in writes for w in pattern)


def _content_read(index: Index, dataset: Dataset, time: float, run_id: str) -> Content:
    object = index.at(dataset.name, time, run_id)
    if dataset.location and not object.location and not object.content.writes:
        return index.at(dataset.location, time).content  # Only this reader ties the two together.
    return object.content


def _held(index: Index, content: Content, time: float, reader: Event) -> list[StoredWrite]:
    held = content.held(time)
    if not held and content.shown.domain is Domain.VIEW:
        held = content.writes[:1]  # A sync found the definition after this read.
    held = [w for w in held if w.entry.head.kind and not w.object.vacuumed]
    if own := next((w for w in content.writes if w.entry.id == reader.id), None):
        held = _past_earlier_runs(content, held, own)
    return sorted(first_of_each_pattern(filter(index.counts, held)), key=lambda w: w.entry.order)


def _past_earlier_runs(content: Content, held: list[StoredWrite], own: StoredWrite) -> list[StoredWrite]:
    """A job that rewrites its own input daily would lead back through each of its runs."""
    if not own.replaces:
        return [w for w in held if not w.reads_itself] + [w for w in held[::-1] if w.reads_itself]
    while len(held) == 1 and held[0].pattern == own.pattern:
        earlier = content.held(held[0].time)
        if len(earlier) != 1 or earlier[0].pattern != own.pattern:
            break
        held = earlier
    return held


def _names_as_written(
    content: Content, write: Event, written_at: float, read: Dataset, read_at: float
) -> dict[str, str]:
    written = {}
    for derivation in write.columns:
        (name,), same = content.follow((derivation.column,), nextafter(written_at, inf), read_at)
        if same:
            written[content.key(name)] = derivation.column
    masked = dict(unmasked_names(write.target.columns, read.columns))
    names = [column.name for column in read.columns] or list(map(content.spelling, written))
    keys = {name: content.key(masked.get(name, name)) for name in names}
    return {name: written[key] for name, key in keys.items() if key in written}
