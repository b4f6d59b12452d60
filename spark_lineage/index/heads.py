"""An event is parted into its head, which every run shares, and the details of one run.

The details are the dates in its names, the versions that it read or made, and globs that hold a date.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from spark_lineage import dates
from spark_lineage.codec import to_json
from spark_lineage.index.layouts import layout_of
from spark_lineage.index.records import Entry, Head, Link, lasting
from spark_lineage.index.sqlite import digest_of
from spark_lineage.model import Action, Column, Dataset, Domain, Event, Kind, Step, Version

Details = dict[str, Any]

_PLACED = re.compile(r"(?is)\s*create\b(?:(?!\bselect\b).)*\blocation\s+['\"]")


def head_of(event: Event, links: dict[str, list[Link]]) -> tuple[Head, Details]:
    """The head is without its columns, which many heads share."""
    target, outputs = event.target, sorted(made.column for made in event.columns)
    name, details = dates.fold(target.name), Details()

    def template(text: str) -> str:
        text, stamps = dates.split(text)
        if stamps:
            details.setdefault("dates", []).extend(stamps)
        return text

    def source(at: int, dataset: Dataset) -> Dataset:
        files, version = dataset.files, dataset.version
        if files and (globs := tuple(sorted(set(map(dates.generic, files.globs))))) != files.globs:
            details[f"globs {at}"], files = files.globs, files._replace(globs=globs)
        if version:
            details[f"version {at}"], version = (
                version,
                Version("?", branch=dates.generic(version.branch)),
            )
        is_ordered = layout_of(dataset.domain, dataset.columns, files, is_read=True).format
        columns = tuple(Column(column.name) for column in dataset.columns) if is_ordered else ()
        name, location = template(dataset.name), template(dataset.location or "")
        return Dataset(name, dataset.domain, columns, location or None, None, files, version)

    read = [each.dataset for each in event.sources]
    named = sorted({each.dataset for each in event.named} - {dataset.name for dataset in read})
    head = Head(
        action=event.action,
        name=name,
        domain=target.domain,
        pattern=digest_of(to_json([name, event.kind, outputs, links])),
        kind=event.kind,
        job=event.job,
        field=event.field,
        sources=tuple(sorted({dates.fold(dataset.name) for dataset in read})),
        operation=event.call(-1).operation,
        reason=event.reason,
        tool=event.tool,
        definition=digest_of(to_json([event.code_digest, sorted(map(_definition, event.steps))])),
        files=target.files,
        schemas=digest_of(to_json([dataset.columns for dataset in read])),
        form=digest_of(to_json([event.kind, outputs, sorted(links.values())])),
        is_external=target.is_external or _is_placed(event),
        # `entry_of` fills these in the same order.
        template=template(target.name),
        location=template(target.location or ""),
        value=template(event.value) if event.action is Action.RENAME else event.value,
        branch=template(target.version.branch if target.version else ""),
        read=tuple(source(at, dataset) for at, dataset in enumerate(read)),
        named=tuple(Dataset(template(each), Domain.TABLE) for each in named),
    )
    return head, details


def _is_placed(event: Event) -> bool:
    """Whether it makes a table at a path that the job chose. Older events tell it in no other way."""
    call, is_made = event.call(-1), event.action is Action.CREATE or event.kind is Kind.CTAS
    has_path = call.operation == "write.saveAsTable" and any("/" in arg for arg in call.args)
    return bool(is_made and event.target.location and (has_path or _PLACED.match(call.sql)))


def _definition(step: Step) -> tuple[str, str, list[int]]:
    return step.column, lasting(step), [one.rank for one in step.constants if one.source == "code"]


def entry_of(head: Head, time: float, id: str, run: str, stamp: str, body: str, text: str) -> Entry:
    """From a row of the events table. `text` holds its details."""
    start = time, id, json.loads(run), head, stamp, body
    if not text:
        return Entry(
            *start, head.template, head.location, head.value, head.branch, head.read, head.named
        )
    details = json.loads(text)
    stamps = iter(details.get("dates", ()))
    name, location = dates.filled(head.template, stamps), dates.filled(head.location, stamps)
    value = dates.filled(head.value, stamps) if head.action is Action.RENAME else head.value
    branch = dates.filled(head.branch, stamps)
    sources = tuple(_source(dataset, at, details, stamps) for at, dataset in enumerate(head.read))
    named = tuple(each._replace(name=dates.filled(each.name, stamps)) for each in head.named)
    made = details.get("version", ""), details.get("committed", 0)
    return Entry(*start, name, location, value, branch, sources, named, *made)


def _source(dataset: Dataset, at: int, details: Details, stamps: Iterator[str]) -> Dataset:
    name, location = dates.filled(dataset.name, stamps), dates.filled(dataset.location or "", stamps)
    files, version = dataset.files, dataset.version and Version(*details[f"version {at}"])
    if files and f"globs {at}" in details:
        files = files._replace(globs=tuple(details[f"globs {at}"]))
    return Dataset(name, dataset.domain, dataset.columns, location or None, None, files, version)
