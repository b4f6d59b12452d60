"""Our events for one completed run of another tool."""

from collections.abc import Iterator

from spark_lineage import consumers, naming, urls
from spark_lineage.importing.jobs import Job
from spark_lineage.importing.lineage import Lineage
from spark_lineage.importing.reports import OURS, Described, Work
from spark_lineage.model import (
    ANY_COLUMN,
    Action,
    Call,
    CallSite,
    Dataset,
    Derivation,
    Domain,
    Event,
    Kind,
    Named,
    Origin,
    Source,
)
from spark_lineage.output.openlineage.names import Name, dataset_of, engine_of, parts_of

_ACTIONS = {"CREATE": Action.CREATE, "OVERWRITE": Action.OVERWRITE, "TRUNCATE": Action.OVERWRITE}
_REBUILT = {
    "table": Kind.CTAS,
    "view": Kind.CREATE_VIEW,
    "materialized_view": Kind.CTAS,
    "seed": None,
}
"""What dbt makes anew at each run. It adds rows to the others."""


def events_of(work: Work) -> list[Event]:
    """Without an id, a time or a run."""
    job, name = Job(work), urls.public_in(work.job)
    described = (*work.outputs, *work.inputs)
    engine = engine_of(one for each in described for one in (each.name, *each.symlinks))
    site = CallSite(urls.public_in(work.file), 1, name) if work.file else None
    call = Call(urls.public_in(work.job_type).lower() or "run", site=site, sql=job.sql)
    blank = Event("", 0, Action.READ, Dataset(f"memory:{name}", Domain.MEMORY), job=name, calls=(call,))
    blank = blank._replace(tool=work.tool, engine=tuple(engine.items()))
    outputs = () if work.job_type == "TEST" else work.outputs  # dbt names a table that it does not make
    events = [
        e
        for each in outputs
        for target in job.datasets(each)
        for e in _changes(job, each, blank._replace(target=target))
    ]
    if not outputs and work.inputs:
        events.append(_read(job, blank))
    for each in described:
        for target in job.datasets(each) if each.exposures else ():
            read = target._replace(columns=job.columns(each))
            events += (
                consumers.event_of(one, [(read, (ANY_COLUMN,))], work.tool)._replace(engine=blank.engine)
                for one in each.exposures
            )
    for each in (each for each in job.inputs.values() if each.materialized == "ephemeral"):
        lost = Derivation("", Origin.UNKNOWN, note="dbt did not report what this ephemeral model reads")
        events.append(
            blank._replace(
                action=Action.OVERWRITE, target=job.datasets(each)[0], kind=Kind.DML, rows=(lost,)
            )
        )
    return events


def _changes(job: Job, output: Described, event: Event) -> Iterator[Event]:
    work, target = job.work, event.target._replace(columns=job.columns(output))
    if output.materialized == "ephemeral":
        return
    if output.lifecycle == "DROP":
        yield event._replace(action=Action.DROP)
        return
    if output.lifecycle == "RENAME" and (old := _before_rename(output, target)):
        yield event._replace(
            action=Action.RENAME, target=event.target._replace(name=old), value=target.name
        )
        return
    # With no word on what it did, a write may have left the earlier rows.
    action = _ACTIONS.get(
        output.lifecycle, Action.OVERWRITE if output.materialized in _REBUILT else Action.APPEND
    )
    is_partition = (
        not output.locations or target.location or any(map(naming.is_partition, output.locations))
    )
    if output.is_part and is_partition and action is Action.OVERWRITE:
        action = Action.APPEND
    kind = _REBUILT.get(output.materialized, Kind.CTAS if action is Action.CREATE else Kind.DML)
    kind = Kind.CREATE_VIEW if target.domain is Domain.VIEW else kind
    is_ddl = output.lifecycle in ("CREATE", "TRUNCATE", "ALTER", "RENAME") or work.tool == OURS
    if (
        not kind
        or work.job_type == "DATASET"
        or (is_ddl and not job.inputs and not output.lineage and not work.gaps)
    ):
        yield event._replace(action=action, target=target)
    else:
        yield Lineage(job, output).of(event._replace(action=action, kind=kind))


def _before_rename(output: Described, target: Dataset) -> str | None:
    """Spark's listener gives a table's earlier folder, which is named after the table."""
    if not output.previous:
        return None
    old = dataset_of(output.previous, catalog=output.catalog)
    if old.domain is Domain.STAGE and naming.is_in_catalog(target):
        *above, table = parts_of(target)
        folder, _, last = (target.location or "").rpartition("/")
        old_folder, _, old_table = old.name.rpartition("/")
        is_managed = last.lower() == table and folder == old_folder
        return naming.table_name([*above, old_table]) if is_managed else None
    return old.name


def _read(job: Job, event: Event) -> Event:
    """A test needs the columns that it checks, and takes no values away. Any other reader may."""
    inputs = job.work.inputs
    if job.work.job_type != "TEST" and not all(each.tested for each in inputs):
        return Lineage(job, Described(Name("", ""))).of(event)
    read = [
        (d._replace(columns=job.columns(each)), each.tested)
        for each in inputs
        for d in job.datasets(each)
    ]
    is_told = all(tested and all(tested) for _, tested in read)
    unsure = Derivation(
        "", Origin.OPAQUE, note=f"{event.tool} did not report which columns a test reads"
    )
    return event._replace(
        sources=tuple(Source(dataset, 0) for dataset, _ in read),
        named=tuple(
            Named(d.name, c.strip('"`')) for d, tested in read for c in sorted(set(tested)) if c
        ),
        rows=() if is_told else (unsure,),
    )
