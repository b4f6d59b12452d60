"""The public call that imports OpenLineage events."""

import io
import json
import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from spark_lineage import urls
from spark_lineage.api.arguments import StoreLike, store_of
from spark_lineage.errors import ArgumentError
from spark_lineage.importing.files import Unreadable, objects
from spark_lineage.importing.reports import OURS, report_of
from spark_lineage.importing.runs import SAME, Run, Runs, without_repeats
from spark_lineage.model import Domain, Event
from spark_lineage.query.namesakes import unjoined_sources
from spark_lineage.store.base import LineageStore, Progress

log = logging.getLogger("spark_lineage")

_WARNINGS = 100


class Imported(NamedTuple):
    events: int  # that were read
    stored: int  # writes, reads and other changes that are new to the store
    known: int  # those that it already had
    incomplete: int  # runs that failed, or whose COMPLETE was not among the events
    problems: list[str]  # each line that was left out, and why


def import_openlineage(
    events: Any, *, store: StoreLike = None, progress: Progress | None = None
) -> Imported:
    """Store what other tools have reported in OpenLineage events. Importing them again adds nothing.

    A bad event is left out, and is named in a warning and in the result's `problems`.

    Args:
        events: An event, a file or folder of JSON or JSON Lines, an open file, JSON text; or a list.
        store: A store, or its folder or URL. By default, the active one.
        progress: Is told the name of a stage, how much of it is done, and how much it has.

    Example:
        >>> event = {
        ...     "eventType": "COMPLETE",
        ...     "eventTime": "2026-01-31T09:30:00Z",
        ...     "run": {"runId": "0194bbb4-4c00-7000-8000-000000000001"},
        ...     "job": {"namespace": "reports", "name": "monthly"},
        ...     "inputs": [{"namespace": "hive://metastore:9083", "name": "shop.sales"}],
        ...     "outputs": [{"namespace": "s3://reports", "name": "monthly"}],
        ... }
        >>> spl.import_openlineage([event, event]).stored
        1
    """
    found, runs, count, problems = store_of(store), Runs(), 0, list[str]()

    def leave_out(where: str, why: object) -> None:
        problems.append(f"{where} is left out: {why}")
        if len(problems) <= _WARNINGS:
            log.warning("%s", problems[-1])

    for where, event in _each_event(events, progress):
        try:
            if isinstance(event, Unreadable):
                raise event
            runs.add(report_of(event))
            count += 1
        except Unreadable as error:
            leave_out(where, error)
    ended = without_repeats(run for id in runs.reports for run in runs.of(id))
    made: dict[str, tuple[Event, Run]] = {}
    for done, run in enumerate(ended, 1):
        try:
            made |= runs.events(run)
        except Exception as error:  # Our bug must not lose the other runs. Its message may quote SQL.
            leave_out(
                f"run {urls.public_in(run.id)!r}", f"it was not understood ({type(error).__name__})"
            )
        if progress and done % 100 == 0:
            progress("Translating", done, len(ended))
    new = unknown_to(found, made)
    found.extend(new, progress)
    _warn_of_namesakes(found, new)
    incomplete = sum(not run.end and bool(run.work.inputs or run.work.outputs) for run in ended)
    return Imported(count, len(new), len(made) - len(new), incomplete, problems)


def _warn_of_namesakes(store: LineageStore, new: list[Event]) -> None:
    read = (source.dataset for event in new for source in event.sources)
    if names := {each.name for each in read if each.domain is not Domain.STAGE}:
        index = store.index()
        # To look at a table that the import writes would replay all its events.
        for doubt in unjoined_sources(index, index.contents(names - {e.target.name for e in new})):
            log.warning("%s", doubt)


def unknown_to(store: LineageStore, made: dict[str, tuple[Event, Run]]) -> list[Event]:
    """An event that was exported from the store must not take the place of its exact original."""
    new = {key: event for key, (event, _) in made.items()}
    originals: dict[object, list[str]] = {}
    for key, (event, run) in made.items():
        if run.end and run.work.tool == OURS:
            for original in run.end.originals or [
                (event.run_id, round(event.time, 6))
            ]:  # 0.1.0 sent no ids.
                originals.setdefault(original, []).append(key)
    for id, time, run_id in store.index().stamps() if made else ():
        if id[:SAME] in new and id >= new[id[:SAME]].id:
            del new[id[:SAME]]
        elif originals and id[:SAME] not in made:
            for key in (*originals.get(id, ()), *originals.get((run_id, round(time, 6)), ())):
                new.pop(key, None)
    return list(new.values())


def as_json(event: Any) -> Any:
    """An event of the official client's, as a dict."""
    if not hasattr(event, "__attrs_attrs__"):
        return event
    from openlineage.client.serde import Serde

    return json.loads(Serde.to_json(event))


def _each_event(given: Any, progress: Progress | None) -> Iterator[tuple[str, Any]]:
    """With a name for its place."""
    is_one = isinstance(given, str | bytes | os.PathLike | Mapping) or hasattr(given, "read")
    if not is_one and not hasattr(given, "__iter__") and not hasattr(given, "__attrs_attrs__"):
        raise ArgumentError(
            f"events must be a path, an event or many of those, not {type(given).__name__}"
        )
    items = given if hasattr(given, "__iter__") and not is_one else [given]
    for number, item in enumerate(items, 1):
        if (
            isinstance(item, str)
            and item.lstrip("\ufeff \t\r\n")[:1] in ("{", "[", "")
            and not os.path.exists(item)
        ):
            item = item.encode(errors="surrogatepass")
        if isinstance(item, io.TextIOBase):
            item = getattr(item, "buffer", None) or item.read().encode(errors="surrogatepass")
        if isinstance(item, os.PathLike) or (isinstance(item, str) and (is_one or os.path.exists(item))):
            yield from _in_files(Path(item).expanduser(), progress)
        elif isinstance(item, bytes | str) or hasattr(item, "read"):
            data = item.encode(errors="surrogatepass") if isinstance(item, str) else item
            file = io.BytesIO(data) if isinstance(data, bytes) else data
            yield from _in_file(
                file, "line " if is_one or hasattr(item, "read") else f"item {number}, line "
            )
        else:
            yield f"event {number}", dict(item) if isinstance(item, Mapping) else as_json(item)


def _in_files(path: Path, progress: Progress | None) -> Iterator[tuple[str, Any]]:
    """The client's file transport makes a file for each event."""
    inside = (each for each in path.rglob("*") if each.is_file() and not each.name.startswith("."))
    try:
        sizes = {each: each.stat().st_size for each in (sorted(inside) if path.is_dir() else [path])}
        done, total = 0, sum(sizes.values())
        for each, size in sizes.items():
            with each.open("rb") as file:
                for number, found in enumerate(_in_file(file, f"{each}:")):
                    if progress and size and number % 100 == 0:
                        progress("Reading", done + file.tell(), total)
                    yield found
            done += size
    except OSError as error:
        raise ArgumentError(f"{error.filename} cannot be read: {error.strerror}") from None


def _in_file(file: Any, name: str) -> Iterator[tuple[str, Any]]:
    buffered = file if hasattr(file, "peek") else io.BufferedReader(file)
    last, nth = 0, 0
    for line, found in objects(buffered):
        # Marquez gives its events back inside an object.
        is_list = (
            isinstance(found, dict)
            and isinstance(found.get("events"), list)
            and "eventTime" not in found
        )
        for each in found["events"] if is_list else [found]:
            last, nth = line, nth + 1 if line == last else 1
            yield f"{name}{line}{f' (item {nth})' * (nth > 1)}", each
    if buffered is not file:
        buffered.detach()  # Or it would close the caller's file.
