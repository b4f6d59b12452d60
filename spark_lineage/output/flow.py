"""The writes that a report shows, and the earlier writes that their reads continue into."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from math import inf, nextafter

from spark_lineage.model import Call, Dataset, Derivation, Domain, Event
from spark_lineage.store.index import Index
from spark_lineage.walk import bottom_up


class Write:
    """An event, linked to the writes before it."""

    def __init__(self, event: Event, index: Index) -> None:
        self.event = event
        self.target = _as_shown(event.target, event.time, index)
        before = nextafter(event.time, -inf)  # The event may replace the very dataset that it read.
        self.sources = [_as_shown(source.dataset, before, index) for source in event.sources]
        # For each source: the writes that it held, with the names that they gave to its columns.
        self.producers: list[dict[Write, Mapping[str, str]]] = []
        self.depth = 0

    @property
    def name(self) -> str:
        target = self.target
        return (target.label or target.name) if target.domain is Domain.MEMORY else target.name

    @cached_property
    def columns(self) -> dict[str, Derivation]:
        """A frame may repeat a column's name: the second `id` is `id#2`."""
        found: dict[str, Derivation] = {}
        for derivation in self.event.columns:
            key, count = derivation.column, 1
            while key in found:
                count += 1
                key = f"{derivation.column}#{count}"
            found[key] = derivation
        return found

    def earlier(self) -> Iterator["Write"]:
        return (write for writes in self.producers for write in writes)

    def makers(self, source: int, column: str) -> list[tuple["Write", str]]:
        """The earlier writes of a column that this one read, each with its own key for that column."""
        producers = self.producers[source].items()
        return [(write, names[column]) for write, names in producers if column in names]

    def call(self, at: int) -> Call:
        return self.event.calls[at] if self.event.calls else Call("")

    def place(self) -> tuple[int, str, int, str, float]:
        """Orders writes the same way in every run, even those that a thread pool made."""
        site = self.call(-1).site
        file, line = site[:2] if site else ("", 0)
        return self.depth, file, line, self.name, self.event.time


class Flow:
    def __init__(self, targets: Iterable[Event], index: Index) -> None:
        self.index = index
        known: dict[tuple[str, float], Write] = {}  # A view's definition holds anew for each reader.

        def write_of(event: Event) -> Write:
            if event[:2] not in known:
                known[event[:2]] = Write(event, index)
            return known[event[:2]]

        def link(write: Write) -> Iterable[Write]:
            for at in range(len(write.sources)):
                found = index.producers(write.event, at)
                write.producers.append({write_of(event): names for event, names in found})
            return write.earlier()

        chosen = [write_of(event) for event in targets]
        done: set[Write] = set()
        for write in (writes := bottom_up(chosen, link)):
            # Views that name one another are the only way to a cycle. It is cut here.
            write.producers = [{w: found[w] for w in found if w in done} for found in write.producers]
            write.depth = max((earlier.depth + 1 for earlier in write.earlier()), default=0)
            done.add(write)
        _share_names(writes)
        self.writes = sorted(writes, key=Write.place)  # each comes after those that it read
        self.targets = sorted(chosen, key=Write.place)


def _as_shown(dataset: Dataset, time: float, index: Index) -> Dataset:
    """Under its current name, and as a table if it is a table's files."""
    name = dataset.name if dataset.domain is Domain.MEMORY else index.display_name(dataset, time)
    if name == dataset.name:
        return dataset
    domain = Domain.TABLE if dataset.domain is Domain.STAGE else dataset.domain
    return dataset._replace(name=name, domain=domain)


def _share_names(writes: list[Write]) -> None:
    """Files that only a reader or only a writer knew as a table are shown as that table by both."""
    tables: dict[str, Dataset] = {}
    for write in writes:
        for source, producers in zip(write.sources, write.producers, strict=True):
            for target in (each.target for each in producers if each.target.name != source.name):
                files, table = (target, source) if target.domain is Domain.STAGE else (source, target)
                tables[files.name] = table

    def shown(dataset: Dataset) -> Dataset:
        table = tables.get(dataset.name, dataset)
        return dataset._replace(name=table.name, domain=table.domain, location=table.location)

    for write in writes if tables else ():
        write.target, write.sources = shown(write.target), list(map(shown, write.sources))
