"""Who read what and when, in short, so that the viewer can follow values forwards.

The answers of `impact` for every column would be far larger than the page. So the page gets the facts
that `query/reach` goes by. A series is the runs of one read that differ only in their times.
"""

from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from spark_lineage import dates
from spark_lineage.index.content import Content, StoredWrite
from spark_lineage.index.folded import Folded
from spark_lineage.index.reads import Read
from spark_lineage.index.records import OF_ROWS, Entry, Link
from spark_lineage.index.snapshot import Index, Reader
from spark_lineage.model import Dataset, Domain, Event, Kind
from spark_lineage.output.numbering import Numbering, Row, Table, trimmed
from spark_lineage.query.flow import LinkedWrite
from spark_lineage.query.impact import _runs_again, kind_of_use
from spark_lineage.query.positions import Positions
from spark_lineage.query.reach import RAW, Stop
from spark_lineage.query.superseded import LastRuns
from spark_lineage.walk import bottom_up


class _Run(NamedTuple):
    """One read by one run of a pattern."""

    reader: Reader
    entry: Entry
    write: StoredWrite | None  # None for rows taken to the driver
    read: Read

    @property
    def is_view(self) -> bool:
        return self.entry.head.kind is Kind.CREATE_VIEW


class _Key(NamedTuple):
    """What the runs of a series share. `contents.js` reads it in this order."""

    target: Content | None
    source: Content
    read: Content  # the source, unless that is something else that has had the name which a view reads
    successor: Content | None  # has the source's name today, so the next run will read it
    name: int  # that was read
    pattern: int
    route: int  # equal for two reads whose links `reach` takes for the same ones
    write: int  # whose formulas and lines stand for the runs
    links: int
    first_links: int  # for the first step from a column, which also breaks readers that count past it
    is_view: bool
    is_dropped: bool
    is_pinned: bool  # to a version
    is_in_doubt: bool
    runs_again: bool  # though nothing current may have come of it
    is_left: bool  # Its job has since written the target in another way.

    @property
    def contents(self) -> tuple[Content | None, ...]:
        return self.target, self.source, self.read, self.successor


class Series:
    """The runs of the patterns that some writes have or, with `whole`, of all that `impact` may name."""

    def __init__(self, index: Index, writes: Mapping[LinkedWrite, int], whole: bool) -> None:
        """`writes` are those of the page, with their numbers."""
        self.words = Table[str]()  # the names of datasets and columns
        self.others: list[Event] = []  # the writes that the page needs besides, numbered from there on
        self.has_format_1 = False
        self._index, self._whole = index, whole
        self._numbers = {write.event.id: number for write, number in writes.items()}
        self._count = len(set(writes.values()))
        self._patterns, self._routes = Table[str](), Table[object]()
        self._links, self._uses = Table[tuple[int, ...]](), Table[tuple[object, ...]]()
        self._numbered_links: dict[int, tuple[object, int]] = {}
        # When each run was, when its rows were overwritten, and as of when it read.
        self._times: dict[_Key, list[tuple[float, float, float]]] = {}
        runs = self._runs(writes)
        stored = {run.entry.id for each in runs.values() for run in each}
        frames = (write.event for write in writes if write.target.domain is Domain.MEMORY)
        if unwritten := [frame for frame in frames if frame.sources and frame.id not in stored]:
            self._index = index.including(unwritten)
            runs = self._runs(writes)
        self._positions, self._last_runs = Positions(self._index), LastRuns(self._index)
        self._due = {run.entry.id for each in runs.values() for run in self._due_again(each)}
        wanted = {p for p, each in runs.items() if any(run.entry.id in self._numbers for run in each)}
        wanted |= self._leading_somewhere(runs) if whole else set()
        for pattern in filter(wanted.__contains__, runs):
            self._add(runs[pattern])

    def _runs(self, writes: Iterable[LinkedWrite]) -> dict[str, list[_Run]]:
        """By pattern, oldest first."""
        index, found = self._index, dict[str, list[_Run]]()
        readers = index.all_readers() if self._whole else index.readers(_names_read(writes))
        for reader in sorted(set(readers), key=lambda one: (one.target, one.pattern, one.source)):
            for entry, write in index.runs_of(reader):
                if not (write and write.object.vacuumed) and not index.forgotten(entry):
                    runs = (_Run(reader, entry, write, r) for r in index.reads(entry, reader.source))
                    found.setdefault(reader.pattern, []).extend(runs)
        return {p: sorted(each, key=lambda run: run.entry.order) for p, each in found.items()}

    def _sources(self, run: _Run) -> list[Content]:
        """A view shows whatever has a name, for as long as that is there."""
        name = run.read.dataset.name
        if run.is_view:
            named = (object.content for object in self._index.history(name).objects(name))
            return list(dict.fromkeys([run.read.content, *named]))
        return [] if run.read.object.vacuumed else [run.read.content]

    def _successor(self, run: _Run) -> Content | None:
        read = run.read
        if run.is_view or read.dataset.version or read.is_below:
            return None
        today = self._index.at(read.dataset.name).content
        return today if today.exists and today is not read.content else None

    def _until(self, write: StoredWrite | None) -> float:
        if not write:
            return inf
        content = write.content
        until = content.replaced(write.time, through_itself=True)
        is_lasting = until < inf and content.exists and write.entry.id in self._index.lasting(content)
        return inf if is_lasting else until

    def _due_again(self, runs: list[_Run]) -> Iterator[_Run]:
        """Those that `impact` lists even if their rows are gone. Only a job's last run can be one."""
        last = {run.entry.head.job: run.entry.run_id for run in runs}
        for run in runs:
            _, entry, write, read = run
            if write and entry.run_id == last[entry.head.job]:
                target = self._index.whole(write.content)
                stop = Stop(1, RAW, False, OF_ROWS, read, entry, target, (), current=False)
                yield from [run] * _runs_again(self._index, stop)

    def _leading_somewhere(self, runs: Mapping[str, list[_Run]]) -> set[str]:
        """The patterns with a run that is current, and those that wrote what these read."""

        def writers(pattern: str) -> Iterator[str]:
            read = {c for run in runs[pattern] for c in (*self._sources(run), self._successor(run)) if c}
            for content in read | set(map(self._index.whole, read)):
                yield from (write.pattern for write in content.writes if write.pattern in runs)

        def is_current(run: _Run) -> bool:
            return run.entry.id in self._due or self._until(run.write) == inf

        return set(bottom_up((p for p in runs if any(map(is_current, reversed(runs[p])))), writers))

    def _add(self, runs: list[_Run]) -> None:
        """A run is shown as a write with its body or, failing that, as the last one of its job."""
        entries = [run.entry for run in runs]
        numbers = {e.body: self._numbers[e.id] for e in entries if e.id in self._numbers}
        last = {e.head.job: e for e in entries if self._whole or e.body in numbers}
        self.has_format_1 |= any(map(self._index.tables.is_format_1, last.values()))
        for entry in (entry for entry in last.values() if entry.body not in numbers):
            numbers[entry.body] = self._count + len(self.others)
            self.others.append(self._index.event(entry))
        for run in (run for run in runs if run.entry.head.job in last):
            reader, entry, write, read = run
            number = numbers.get(entry.body, numbers[last[entry.head.job].body])
            name, version = dates.fold(read.dataset.name), read.dataset.version
            origin = "" if read.object.is_scratch else read.content.name if read.is_below else name
            for source in self._sources(run):
                key = _Key(
                    write.content if write else None,
                    source,
                    read.content,
                    self._successor(run),
                    self.words[name],
                    self._patterns[reader.pattern],
                    self._routes[self._index.pattern_of(entry, write), origin],
                    self._numbers.get(entry.id, number),
                    self._links_of(run, shifts=False),
                    self._links_of(run, shifts=True),
                    run.is_view,
                    bool(write and write.object.is_erased),
                    bool(version and (version.id or version.time)),
                    bool(read.doubt),
                    entry.id in self._due,
                    self._last_runs.has_left(write),
                )
                times = entry.time, self._until(write), entry.time if run.is_view else read.time
                self._times.setdefault(key, []).append(times)

    def _links_of(self, run: _Run, shifts: bool) -> int:
        """The number of its list of links."""

        def numbers(link: Link) -> tuple[int, int, int]:
            use = link.use, kind_of_use(link), link.subtype, link.masking, link.path, link.into
            return self.words[link.output], self.words[link.column], self._uses[*use, link.shape]

        links = self._positions.links(run.reader.pattern, run.reader.source, run.read, shifts=shifts)
        if id(links) not in self._numbered_links:  # They are kept too, so that the id stays theirs.
            flat = tuple(number for link in links for number in numbers(link))
            self._numbered_links[id(links)] = links, self._links[flat]
        return self._numbered_links[id(links)][1]

    def tables(self, numbering: Numbering) -> dict[str, Any]:
        """Times are given as their places in the order of all of them, from 1. 0 means never."""
        index, numbers = self._index, Table[Content | None]({None: 0})
        own = [index.last(name).content for name in numbering]
        met = (content for key in self._times for content in key.contents if content)
        contents = bottom_up([*own, *met], lambda content: [index.whole(content), *_starts(content)])
        numbers.update((content, at) for at, content in enumerate(contents, 1))
        times = {time for each in self._times.values() for run in each for time in run}
        times.update(time for content in contents for time, *_ in content.changes)
        times.update(map(_dropped_at, contents))
        order = {time: at for at, time in enumerate(sorted(times), 1)} | {inf: 0}
        return {
            "words": list(self.words),
            "uses": list(self._uses),
            "links": list(self._links),
            "contents": [self._content(content, numbering, order, numbers) for content in contents],
            "contentOf": [numbers[content] for content in own],
            "series": [
                [
                    [order[time] for run in runs for time in run],
                    *(numbers[content] for content in key.contents),
                    *trimmed(list(map(int, key[4:])), 6),
                ]
                for key, runs in self._times.items()
            ],
        }

    def _content(
        self,
        content: Content,
        numbering: Numbering,
        order: Mapping[float, int],
        numbers: Mapping[Content | None, int],
    ) -> Row:
        names = (content.name, *map(dates.fold, content.names))
        name = next((name for name in names if name in numbering), content.name)
        readers = () if self._whole else self._index.readers(content.names)
        row = [
            content.name,
            numbering.numbered(Dataset(name, content.shown.domain)).at,
            numbers[self._index.whole(content)],
            int(content.exists),
            order[_dropped_at(content)],
            int(any(reader.pattern not in self._patterns for reader in readers)),
            int(isinstance(content, Folded)),
            numbers.get(content.newest, 0) if isinstance(content, Folded) else 0,
            [numbers[start] for start in _starts(content)],
            [[order[time], path, new_name] for time, path, new_name in content.changes],
            sorted(content.twins),
            list(content.unmasked.items()),
        ]
        return trimmed(row, 4)


def _starts(content: Content) -> list[Content]:
    """Where else its values start from: its branches, or its parts that have other names or columns."""
    if isinstance(content, Folded):
        return [one for one in content.members if one.changes or one.name != content.name]
    return list(content.branches.values())


def _names_read(writes: Iterable[LinkedWrite]) -> set[str]:
    events = [write.event for write in writes]
    named = {named.dataset for event in events for named in event.named}
    return named | {source.dataset.name for event in events for source in event.sources}


def _dropped_at(content: Content) -> float:
    return drop.time if (drop := content.shown.dropped) else inf
