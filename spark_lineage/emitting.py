"""OpenLineage on request: for one frame, or for a whole store. Failures are raised."""

import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from spark_lineage.api.arguments import StoreLike, store_of
from spark_lineage.errors import NotFoundError
from spark_lineage.model import Action, Dataset, Domain, Event
from spark_lineage.output.openlineage.facets import Json, by_target
from spark_lineage.output.openlineage.runs import DEFAULT_NAMESPACE, REPORTED, run_event
from spark_lineage.output.openlineage.transport import Rejected, disabled, sender
from spark_lineage.times import Moment, seconds


def build_ol_event(
    df: Any,
    run_id: str | None = None,
    job_name: str | None = None,
    job_namespace: str = DEFAULT_NAMESPACE,
) -> Json:
    """A COMPLETE RunEvent whose outputs are the frame's writes or, if it has none, the frame itself.

    Args:
        df: A tracked DataFrame.
        run_id: The run's id. One that is no UUID is turned into one.
        job_name: By default, the job's name and that of each target.
        job_namespace: The namespace of the job.

    Example:
        >>> spl.build_ol_event(df, job_name="nightly")["eventType"]  # doctest: +SKIP
        'COMPLETE'
    """
    naming = _naming(run_id, job_name, job_namespace)
    if writes := _describe(df):
        return run_event(writes, "COMPLETE", **naming)
    nothing = Event(uuid.uuid4().hex, time.time(), Action.READ, Dataset("untracked", Domain.MEMORY))
    return run_event([nothing], "COMPLETE", **naming) | {"outputs": []}


def emit_openlineage(
    df: Any,
    url: Any = None,
    job_name: str | None = None,
    *,
    run_id: str | None = None,
    job_namespace: str = DEFAULT_NAMESPACE,
    **http: Any,
) -> list[Json]:
    """Send START and COMPLETE for each dataset that the frame was written to; return what was sent.

    Args:
        df: A tracked DataFrame.
        url: A collector's URL, a client or a function. By default, OPENLINEAGE_URL.
        job_name: By default, the job's name and that of the target.
        run_id: The run's id. One that is no UUID is turned into one.
        job_namespace: The namespace of the job.
        http: `endpoint`, `api_key`, `timeout` and `retries`.

    Example:
        >>> events = spl.emit_openlineage(df, "http://localhost:5000")  # doctest: +SKIP
    """
    if disabled():
        return []
    send, targets = sender(url, **http), list(by_target(_describe(df)).values())
    if len(targets) > 1:
        # Collectors take every input of a run to feed every output, so the names go to a parent.
        parent: Json = {key: name for key, name in (("job", job_name), ("run_id", run_id)) if name}
        targets = [[write._replace(**parent) for write in writes] for writes in targets]
        job_name = run_id = None
    events = list(_runs(targets, **_naming(run_id, job_name, job_namespace)))
    for event in events:
        send(event)
    return events


def replay_openlineage(
    store: StoreLike = None,
    url: Any = None,
    *,
    run_id: str | None = None,
    since: Moment = 0,
    job_namespace: str = DEFAULT_NAMESPACE,
    **http: Any,
) -> int:
    """Send a store's writes, drops and renames, oldest first; return the number of events sent.

    Args:
        store: A store, or its folder or URL. By default, the active one.
        url: A collector's URL, a client or a function. By default, OPENLINEAGE_URL.
        run_id: Only this run's.
        since: Only those since this time.
        job_namespace: The namespace of the jobs.
        http: `endpoint`, `api_key`, `timeout` and `retries`.

    Example:
        >>> spl.replay_openlineage(store, lambda event: print(event["eventType"]), run_id="monday")
        START
        COMPLETE
        2
    """
    if disabled():
        return 0
    send = sender(url, **http)
    ordered = _stored(store, run_id, seconds(since))
    rejections = []
    for event in _runs(([event] for event in ordered), **_naming(None, None, job_namespace)):
        try:
            send(event)
        except Rejected as rejection:  # One event that is too large must not hold back the rest.
            rejections.append(f"{event['job']['name']}: {rejection}")
    if rejections:
        raise Rejected(f"{len(rejections)} of {2 * len(ordered)} events were rejected; {rejections[0]}")
    return 2 * len(ordered)


def _stored(store: StoreLike, run_id: str | None, since: float) -> list[Event]:
    """Each once, oldest first."""
    found = {
        event.id: event
        for event in store_of(store).events()
        if event.action in REPORTED and event.time >= since and run_id in (None, event.run_id)
    }
    if run_id is not None and not found:
        raise NotFoundError(f"the store has no write of run {run_id!r}")
    return sorted(found.values(), key=lambda event: (event.time, event.id))


def _describe(df: Any) -> list[Event]:
    """Nothing if SPARK_LINEAGE_DISABLED is set, which must not break a job that asks for events."""
    from spark_lineage.capture.patches import is_disabled
    from spark_lineage.tracking import describe

    return [] if is_disabled() else describe(df)


def _naming(run_id: str | None, job_name: str | None, namespace: str) -> dict[str, Any]:
    chosen = None if namespace == DEFAULT_NAMESPACE else namespace
    return {"run_id": run_id and str(run_id), "job_name": job_name, "namespace": chosen}


def _runs(runs: Iterable[list[Event]], **naming: Any) -> Iterator[Json]:
    return (run_event(events, state, **naming) for events in runs for state in ("START", "COMPLETE"))
