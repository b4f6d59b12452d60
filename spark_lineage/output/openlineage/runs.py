"""Our events as OpenLineage runs: one run for each write, below a run for the job."""

import json
import os
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from spark_lineage import naming
from spark_lineage.model import WRITES, Action, Dataset, Event, Origin
from spark_lineage.output.openlineage import facets
from spark_lineage.output.openlineage.facets import Json
from spark_lineage.output.openlineage.names import parts_of

REPORTED = WRITES | {Action.DROP, Action.RENAME}
DEFAULT_NAMESPACE = "default"

_SETTING = "spark.openlineage."


def run_event(
    events: Sequence[Event],
    state: str,
    *,
    namespace: str | None = None,
    job_name: str | None = None,
    run_id: str | None = None,
    error: type[BaseException] | None = None,
) -> Json:
    """One RunEvent. The same arguments give the same run, so that sending it twice adds nothing."""
    last, targets = events[-1], facets.by_target(events)
    engine = dict(last.engine)
    namespace = namespace or _namespace(engine)
    shorts = [_short(name.name, writes[-1].target) for name, writes in targets.items()]
    job = job_name or ".".join([last.job or "spark", *shorts])
    parent = _outside_parent(engine)
    if not parent and not job_name:
        parent = _run(namespace, last.job or "spark", run_id or last.run_id)
    identity = [run_id, *targets] if run_id else [event.id for event in events]
    version = engine.get("version")
    run_facets = facets.facets(
        parent=parent,
        processing_engine={"name": "spark", "version": version} if version else None,
        errorMessage=_error(error) if error else None,
        sparkLineage_run={
            "runId": run_id or last.run_id,
            "job": last.job,
            "gaps": _gaps(events),
            "events": [event.id for event in events],
        },
    )
    return {
        "eventType": state,
        "eventTime": datetime.fromtimestamp(last.time, UTC).isoformat(timespec="microseconds"),
        "producer": facets.PRODUCER,
        "schemaURL": f"{facets.SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": _as_uuid(run_id) or _uuid(namespace, job, *identity), "facets": run_facets},
        "job": {"namespace": namespace, "name": job, "facets": facets.facets(jobType=_job_type(last))},
        "inputs": facets.inputs(events),
        "outputs": facets.outputs(events, succeeded=state == "COMPLETE"),
    }


def _namespace(engine: dict[str, str]) -> str:
    chosen = engine.get(_SETTING + "namespace") or os.environ.get("OPENLINEAGE_NAMESPACE")
    return chosen or DEFAULT_NAMESPACE


def _job_type(event: Event) -> Json:
    streams = bool(event.calls) and event.calls[-1].operation.startswith("writeStream")
    processing = "STREAMING" if streams else "BATCH"
    # Marquez rejects an event without the optional `jobType`.
    return {
        "processingType": processing,
        "integration": (event.tool or "spark").upper(),
        "jobType": "SQL_JOB",
    }


def _short(name: str, target: Dataset) -> str:
    parts = parts_of(target) if naming.is_in_catalog(target) else name.split("/")
    return re.sub(r"\W+", "_", "_".join(parts[-2:])).strip("_") or "root"


def _uuid(*parts: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(parts)))


def _as_uuid(text: str | None) -> str | None:
    try:
        return str(uuid.UUID(text or ""))
    except ValueError:
        return None


def _run(namespace: str, job: str, run_id: str, *, given: bool = False) -> Json:
    """A run and its job. Each job gets its own run id, as a collector fuses jobs that share one."""
    run = (given and _as_uuid(run_id)) or _uuid(namespace, job, run_id)
    return {"run": {"runId": run}, "job": {"namespace": namespace, "name": job}}


def _outside_parent(engine: dict[str, str]) -> Json | None:
    """The scheduler's run, from the Spark settings that Airflow's provider sets, or the environment."""

    def setting(prefix: str) -> Json | None:
        keys = ("JobNamespace", "JobName", "RunId")
        namespace, job, run = (engine.get(_SETTING + prefix + key) for key in keys)
        return _run(namespace, job, run, given=True) if namespace and job and run else None

    def in_context(given: Json) -> Json:
        return _run(given["job"]["namespace"], given["job"]["name"], given["run"]["runId"], given=True)

    with suppress(ValueError, LookupError, TypeError):  # It is not set, or is no such JSON.
        given = json.loads(engine.get(_SETTING + "context", ""))["parent"]
        return in_context(given) | ({"root": in_context(given["root"])} if given.get("root") else {})
    if parent := setting("parent"):
        root = setting("rootParent")
        return parent | {"root": root} if root else parent
    found = re.fullmatch(r"(.+)/([^/]+)/([^/]+)", os.environ.get("OPENLINEAGE_PARENT_ID", "").strip())
    return _run(*found.groups(), given=True) if found else None


def _error(error: type[BaseException]) -> Json:
    # Spark's messages quote literals and rows.
    return {"message": error.__name__, "programmingLanguage": "PYTHON"}


def _gaps(events: Sequence[Event]) -> list[Json]:
    return [
        {"column": derivation.column, "origin": derivation.origin.value, "note": derivation.note or ""}
        for event in events
        for derivation in (*event.columns, *event.rows)
        if derivation.origin in (Origin.OPAQUE, Origin.UNKNOWN)
    ]
