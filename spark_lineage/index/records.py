"""What the index derives from a single event. A change to it raises `tables.REVISION`."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from spark_lineage import dates
from spark_lineage.model import (
    MASK,
    RUN_MARKS,
    Action,
    Column,
    Dataset,
    Domain,
    Event,
    Files,
    Input,
    Kind,
    Origin,
    Outcome,
    Path,
    Shape,
    Step,
    Subtype,
)

EVERYTHING = ""
"""The target of an event that concerns the whole store."""


REPORTED = "\0"
"""Comes before the type of a column that another tool has read."""


class Use(StrEnum):
    INPUT = "INPUT"  # of a column, or of a condition on rows
    KEY = "KEY"  # It only steers execution: the job needs it, but it is no lineage.
    NAMED = "NAMED"  # The code names it, and so needs it, but nothing depends on its values.
    ROWS = "ROWS"  # The write reads the source's rows, whatever their columns.


class Link(NamedTuple):
    """One input of one derivation. With no `column`, anything in the source may have been used."""

    output: str  # "" for a condition on rows
    origin: Origin
    column: str = ""
    path: Path = ()
    subtype: Subtype = Subtype.TRANSFORMATION
    masking: bool = False
    into: Path = ()
    shape: Shape = Shape.MIXED
    use: Use = Use.INPUT
    unmasking: bool = False
    possible: bool = False
    naming: bool = False

    @classmethod
    def of(cls, output: str, origin: Origin, i: Input, use: Use = Use.INPUT) -> "Link":
        how = i.subtype, i.masking, i.into, i.shape, use, i.unmasking, i.possible, i.naming
        return cls(output, origin, i.column, i.path, *how)

    def as_input(self) -> Input:
        how = (
            self.subtype,
            self.masking,
            self.into,
            self.shape,
            self.unmasking,
            self.possible,
            self.naming,
        )
        return Input(0, self.column, self.path, *how)


OF_ROWS = Link("", Origin.COLUMNS, use=Use.ROWS)
OF_VIEW = Link("", Origin.COLUMNS, use=Use.NAMED)
"""A view that has lost a column cannot be read at all, whichever of its columns a job uses."""


class Head(NamedTuple):
    """What the history of a dataset needs of an event. All the runs of a job's write share one.

    So it holds no date: `name` and `sources` are folded, and any other name is a `dates` template.
    """

    action: Action | None  # None for a sighting: the dataset was read, and had these columns
    name: str
    domain: Domain
    location: str
    columns: tuple[Column, ...] = ()
    pattern: str = ""
    kind: Kind | None = None
    job: str = ""
    field: Path = ()
    value: str = ""
    sources: tuple[str, ...] = ()
    operation: str = ""
    reason: str = ""
    definition: str = ""  # equal for two writes whose formulas and code are
    tool: str = ""
    template: str = ""  # of the target's name
    branch: str = ""
    files: Files | None = None
    read: tuple[Dataset, ...] = ()  # its sources, each with its columns only if their order matters
    named: tuple[Dataset, ...] = ()  # those that its code only names
    schemas: str = ""  # a digest of the columns of its sources
    form: str = ""  # like `pattern`, but whatever its datasets are called
    is_external: bool = False  # Its target is a table whose files stay when it is dropped.
    key: str = ""  # the digest by which the tables know it


class Entry(NamedTuple):
    """One event or sighting in the history of a dataset, with the true names that its head lacks."""

    time: float
    id: str  # "" for a sighting, which thus comes before the write that made it
    run_id: str
    head: Head
    stamp: str = ""  # the digests of the event's two parts
    body: str = ""
    name: str = ""
    location: str = ""
    value: str = ""
    branch: str = ""
    sources: tuple[Dataset, ...] = ()
    named: tuple[Dataset, ...] = ()
    version: str = ""
    committed: float = 0
    like: "Entry | None" = None  # if a summary has left it out: an earlier run that read the same

    @property
    def order(self) -> tuple[float, str]:
        return self.time, self.id


class RunSummary(NamedTuple):
    run_id: str
    jobs: tuple[str, ...]
    started: float
    ended: float  # or, if it has not, the time of its last event
    events: int
    commit: str | None = None  # several, parted by spaces, if its jobs differ
    dirty: bool = False  # It ran with changes that were not committed.
    outcome: str | None = None  # an Outcome, if its jobs recorded their start or end
    error: str | None = None  # the class of the exception that a job failed with


def summary_of(run_id: str, events: list[tuple[float, Head, dict[str, str]]]) -> RunSummary:
    """`events` are in time order, each with its checkout. Of a retried job, the last try counts."""
    marks = {head.job: head for _, head, _ in events if head.action in RUN_MARKS}.values()
    outcomes = [head.value or Outcome.UNFINISHED for head in marks]
    return RunSummary(
        run_id=run_id,
        jobs=tuple(sorted({head.job for _, head, _ in events})),
        started=events[0][0],
        ended=events[-1][0],
        events=sum(head.action not in RUN_MARKS for _, head, _ in events),
        commit=" ".join(dict.fromkeys(facts["commit"] for *_, facts in events if "commit" in facts))
        or None,
        dirty=any("dirty" in facts for *_, facts in events),
        outcome=next((str(outcome) for outcome in reversed(Outcome) if outcome in outcomes), None),
        error=next((head.reason for head in marks if head.reason), None),
    )


def links_of(event: Event) -> dict[str, list[Link]]:
    """By the folded name of each source."""
    names = [dates.fold(source.dataset.name) for source in event.sources]
    found: dict[str, set[Link]] = {name: set() for name in names}
    for made in event.columns + event.rows:
        # In `day > collected_value`, we know how `day` is used, though the whole is opaque.
        is_fed_back = made.origin is Origin.OPAQUE and any(input.possible for input in made.inputs)
        for input in made.inputs:
            origin = Origin.COLUMNS if is_fed_back and not input.possible else made.origin
            found[names[input.source]].add(Link.of(made.column, origin, input))
        if made.is_lost:
            for links in found.values():
                links.add(Link(made.column, Origin.UNKNOWN))
    for input in event.keys:
        found[names[input.source]].add(Link.of("", Origin.COLUMNS, input, Use.KEY))
    for name, column, path, _ in event.named:
        link = Link("", Origin.COLUMNS, column, path, shape=Shape.SHELL, use=Use.NAMED)
        found.setdefault(dates.fold(name), set()).add(link)
    return {name: sorted(found[name]) for name in sorted(found)}


def lasting(step: Step) -> str:
    """Its formula without the values that are expected to differ from one run to the next."""
    text = dates.fold_names_in(step.expression)
    for constant in step.constants:
        if constant.source in ("date", "data") and MASK not in constant.text:
            pattern = rf"(?<![\w.']){re.escape(constant.text)}(?![\w.'])"
            text = re.sub(pattern, MASK if constant.text[-1] != "'" else f"'{MASK}'", text)
    return text


def datasets_seen(event: Event) -> Iterator[Dataset]:
    """Its sources. Those of another tool's event lack the columns that may be another table's."""
    inputs = (
        [input for made in event.columns + event.rows for input in made.inputs] if event.tool else []
    )
    doubted = {i[:2] for i in inputs if i.possible} - {i[:2] for i in inputs if not i.possible}
    for at, (dataset, _) in enumerate(event.sources):
        sure = (column for column in dataset.columns if column.type or (at, column.name) not in doubted)
        marked = (column._replace(type=REPORTED + column.type) for column in sure)
        yield dataset._replace(columns=tuple(marked)) if event.tool else dataset


def has_unknown_sources(event: Event) -> bool:
    """Whether it may have read any dataset at all."""
    return not event.sources and any(d.origin is Origin.UNKNOWN for d in event.columns + event.rows)


def tail(name: str) -> str:
    """The last word of a name, in lower case: every short form of the name ends with it."""
    return name.lower().rstrip("`/").replace("/", ".").replace("`", ".").rpartition(".")[2]


def fields(columns: Iterable[Column], above: Path = ()) -> Iterator[tuple[Path, Column]]:
    """Each column and each struct field below it, with its path."""
    for column in columns:
        yield (*above, column.name), column
        if column.fields:
            yield from fields(column.fields, (*above, column.name))
