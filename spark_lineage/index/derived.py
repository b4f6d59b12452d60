"""The rows that one event adds to the derived tables. A change to them raises `tables.REVISION`."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from spark_lineage import dates, globs, naming, urls
from spark_lineage.codec import to_json
from spark_lineage.index.heads import Details, head_of
from spark_lineage.index.records import (
    EVERYTHING,
    datasets_seen,
    fields,
    has_unknown_sources,
    links_of,
    tail,
)
from spark_lineage.index.sqlite import Sqlite, digest_of
from spark_lineage.model import RUN_MARKS, WRITES, Action, Dataset, Event, Kind

_FILLS = {*WRITES, Action.UNDROP}
_ENDS = {Action.DROP, Action.RENAME}


class Derived(NamedTuple):
    """What every event with one body adds, given its time."""

    head: str
    part: str
    details: Details
    sightings: list[tuple[Dataset, str]]  # without columns, but with the digest of those
    parts: list[tuple[str, bool, bool]]  # each dated name, and whether the event fills or ends it
    mentions: list[tuple[str, str, str]]  # its head, readers and names, each under a kind and a key
    tables: list[tuple[str, str, bool]]  # a folded name and location, and whether it is made there


class Facts(NamedTuple):
    """What the index needs of a stamp."""

    catalog: str  # the hosts of the metastore, a space, and the warehouse
    details: Details


@lru_cache(maxsize=256)
def facts_of(stamp: str) -> Facts:
    found = json.loads(stamp)
    details = {key: found[key] for key in ("version", "committed") if found.get(key)}
    return Facts(catalog_of(tuple(map(tuple, found.get("engine", ())))), details)


@lru_cache(maxsize=64)
def catalog_of(engine: tuple[tuple[str, str], ...]) -> str:
    metastores, warehouse = (dict(engine).get(key, "") for key in ("metastore", "warehouse"))
    hosts = (url.authority.lower() for url in map(urls.parse, metastores.split(",")) if url)
    return f"{','.join(sorted(hosts))} {warehouse and dates.fold(naming.path_name(warehouse))}"


def part_of(name: str) -> str:
    """What the events of a dated name are found by. Empty for any other name."""
    return digest_of(to_json(name))[:12] if dates.split(name)[1] else ""


def derive(db: Sqlite, event: Event) -> Derived:
    """Adds the rows that do not depend on the event's time."""
    action, target, links = event.action, event.target, links_of(event)
    head, details = head_of(event, links)
    schema, facts = db.put(to_json(target.columns)), to_json(head)
    key = digest_of(schema + facts)
    read = [dataset for source in datasets_seen(event) for dataset in _seen_in(source)]
    sightings = [(dataset._replace(columns=()), db.put(to_json(dataset.columns))) for dataset in read]
    changed = [target] * (action not in (Action.READ, *RUN_MARKS) and target.name != EVERYTHING)
    renamed = [Dataset(event.value, target.domain, location=target.location)] * (action is Action.RENAME)
    if db.insert("heads", name=head.name, head=key, schema=schema, facts=facts):
        for source, found in links.items():
            data = db.put(to_json(found))
            db.insert("links", pattern=head.pattern, source=source, data=data)
        for kind, word, name in _lookups(event, [*changed, *renamed, *read]):
            db.insert("lookups", kind=kind, key=word, name=dates.fold(name))
        for dataset, digest in sightings:
            db.insert("lookups", kind="schema", key=digest, name=dates.fold(dataset.name))
        for word in event.newer_body.missed if event.newer_body else ():
            db.insert("lookups", kind="missed", key=word, name=word)
    ties = [(each.name, each.location) for each in (*changed, *renamed, *read) if each.location]
    for one, other in [*ties, *((target.name, each.name) for each in renamed)]:
        _tie(db, one, other)
        _tie(db, other, one)
    parts = [(each.name, action in _FILLS, action in _ENDS) for each in changed]
    parts += [(each.name, bool(renamed), False) for each in (*renamed, *read)]
    parts += [(location, False, False) for _, location in ties]
    tables = [
        (dates.fold(each.name), dates.fold(each.location or ""), each is target and _is_managed(event))
        for each in (*changed, *renamed, *read)
        if naming.is_in_catalog(each)
    ]
    dated = [part for part in parts if part_of(part[0])]
    names = {dates.fold(name) for name, *_ in parts}
    mentions = [("head", head.name, key), *(("name", "", name) for name in sorted(names))]
    mentions += (("reader", source, to_json([head.name, head.pattern])) for source in links)
    return Derived(key, part_of(target.name), details, sightings, dated, mentions, tables)


def _seen_in(read: Dataset) -> Iterator[Dataset]:
    """What a read shows of the present. A list of dated files shows the dataset that they are of."""
    files, listed = read.files, list(map(globs.literal, read.files.globs)) if read.files else []
    seen = Dataset(read.name, read.domain, () if read.version else read.columns, read.location)
    yield (seen := seen._replace(files=files and files._replace(globs=())))
    names = sorted(f"{read.name.rstrip('/')}/{name}" for name in listed) if all(listed) else []
    if len(set(map(dates.fold, names))) == 1 and part_of(names[-1]):
        yield seen._replace(name=names[-1])


def _lookups(event: Event, datasets: list[Dataset]) -> Iterator[tuple[str, str, str]]:
    for dataset in datasets:
        for name in filter(None, (dataset.name, dataset.location)):
            yield "tail", tail(dates.fold(name)), name
            if naming.is_path(name):
                yield "path", dates.fold(name), name
        for tag in {tag for _, field in fields(dataset.columns) for tag in field.tags}:
            yield "tag", tag.lower(), dataset.name
    if event.action is Action.TAG:
        yield "tag", event.value.lower(), event.target.name
    if has_unknown_sources(event):
        yield "gap", "", event.target.name


def _tie(db: Sqlite, one: str, other: str) -> None:
    """A table may be tied to a new dated name every hour, so it lists only their dataset."""
    if part_of(other) and not part_of(one):
        db.insert("lookups", kind="tie to parts", key=one, name=dates.fold(other))
    else:
        db.insert("lookups", kind="tie", key=one, name=other)


def _is_managed(event: Event) -> bool:
    """Whether it makes a table in the folder that the table's schema has for it."""
    call, location = event.call(-1), event.target.location or ""
    is_made = event.action is Action.CREATE or event.kind is Kind.CTAS
    is_placed = any("/" in arg for arg in call.args) or re.search(r"(?i)\b(location|path)\b", call.sql)
    return is_made and not is_placed and tail(location) == tail(event.target.name)
