"""The line of the job's code that uses a column."""

import re
from collections.abc import Iterator

from spark_lineage.index.records import Use
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Call, CallSite, Event, Step
from spark_lineage.query.reach import Stop

Site = tuple[CallSite | None, tuple[str, ...]]
"""With the lines that led to it."""


def site_of(index: Index, stop: Stop) -> Site:
    """The first formula that names the column, else a call that does, else the last step."""
    event, link = index.event(stop.entry), stop.link
    word = re.compile(rf"(?i)(?<!\w){re.escape(link.path[-1] if link.path else link.column)}(?!\w)")
    steps = list(_steps(event, stop))
    readers = _readers(event, stop.source)
    for step in steps if link.column else ():
        if step.call in readers and word.search(step.expression):
            return event.site(step), callers_of(event.call(step.call))
    if link.use is Use.NAMED:
        wanted = stop.source, link.column, link.path
        readers = [named.call for named in event.named if named[:3] == wanted]
    for call in (event.calls[at] for at in readers if link.column and event.calls):
        if (site := call.site) and (word.search(" ".join(call.args)) or link.use is Use.NAMED):
            return site._replace(line=_line_naming(event, site, word)), callers_of(call)
    call = event.call(steps[-1].call if steps else -1)
    return event.site(steps[-1]) if steps else call.site, callers_of(call)


def _steps(event: Event, stop: Stop) -> Iterator[Step]:
    """Those behind the column or the conditions that the link feeds, operands first."""
    link = stop.link
    for made in event.columns if link.output else event.rows:
        reads = ((event.sources[i.source].dataset.name, i.column, i.subtype) for i in made.inputs)
        is_fed = link.output or (
            link.use is Use.INPUT and (stop.source, link.column, link.subtype) in reads
        )
        if made.column == link.output and is_fed:
            yield from (event.steps[at] for at in event.behind(made.steps))


def _readers(event: Event, name: str) -> list[int]:
    """The calls that read a dataset, and all that follow from them."""
    found = {source.call for source in event.sources if source.dataset.name == name}
    for at, call in enumerate(event.calls):
        if not found.isdisjoint(call.parents):
            found.add(at)
    return sorted(found)


def _line_naming(event: Event, site: CallSite, word: re.Pattern[str]) -> int:
    """A call may go on for many lines."""
    for file, first, text in event.statements:
        lines = text.split("\n")
        if file == site.file and first <= site.line < first + len(lines):
            later = range(site.line - first, len(lines))
            return next((first + at for at in later if word.search(lines[at])), site.line)
    return site.line


def callers_of(call: Call) -> tuple[str, ...]:
    return tuple(f"{site.file}:{site.line}" for site in call.callers)
