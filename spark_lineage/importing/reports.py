"""What we use of one OpenLineage event, checked and made immutable. Nothing here is masked yet."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

from spark_lineage import codec, urls
from spark_lineage.importing.files import Unreadable
from spark_lineage.index.reported import OURS as OURS
from spark_lineage.model import Column, Dataset, Domain, Origin, Subtype
from spark_lineage.output.openlineage.facets import Json
from spark_lineage.output.openlineage.names import Name

T = TypeVar("T")

COMPLETE, FAILED = "COMPLETE", ("FAIL", "ABORT")
STATES = ("START", "RUNNING", "OTHER", COMPLETE, *FAILED)

_KINDS = {str: "text", list: "an array", dict: "an object", bool: "true or false"}
_SUBTYPES = {subtype.value: subtype for subtype in Subtype}


class Claim(NamedTuple):
    """One input of a column, as the tool states it."""

    dataset: Name
    column: str
    subtype: Subtype | None
    masking: bool = False
    description: str = ""


class Field(NamedTuple):
    name: str  # "" for the conditions on rows
    claims: tuple[Claim, ...]
    description: str = ""


class Described(NamedTuple):
    """A dataset with its facets. One that the event does not have is empty."""

    name: Name
    schema: tuple[Column, ...] = ()
    symlinks: tuple[Name, ...] = ()
    catalog: str = ""
    locations: tuple[str, ...] = ()  # the folders that were read or written, if those are not all of it
    is_part: bool = False
    lifecycle: str = ""
    previous: Name | None = None
    lineage: tuple[Field, ...] = ()
    materialized: str = ""  # dbt's word
    exposures: tuple[str, ...] = ()  # the dashboards that a dbt project says it has
    tested: tuple[str, ...] = ()  # the column of each assertion; "" if it has none
    exact: tuple[Dataset, ...] = ()  # what it is, in an event of ours


class Work(NamedTuple):
    """All that each run of a job repeats."""

    job: str = ""
    tool: str = ""
    job_type: str = ""
    file: str = ""
    sql: str = ""
    dialect: str = ""
    inputs: tuple[Described, ...] = ()
    outputs: tuple[Described, ...] = ()
    gaps: tuple[
        tuple[str, Origin, str], ...
    ] = ()  # in an event of ours: a column, its origin, the cause


class Report(NamedTuple):
    run: str
    time: float
    state: str
    work: Work
    parent: str = ""  # the run around it
    originals: tuple[str, ...] = ()  # the ids of our events that it was made from


def report_of(event: Any) -> Report:
    """A JobEvent or DatasetEvent has no run. It states what is so, and thus counts as completed."""
    if not isinstance(event, dict):
        raise Unreadable("it is not a JSON object")
    if not event.keys() & {"run", "job", "dataset"}:
        raise Unreadable("it is no OpenLineage event: it has no run, job or dataset")
    time, run, job = _time(event), _part(event, "run"), _part(event, "job")
    run_facets, job_facets = _part(run, "facets"), _part(job, "facets")
    ours, sql = _part(run_facets, "sparkLineage_run"), _part(job_facets, "sql")
    kind = _part(job_facets, "jobType")
    is_dataset = event.get("dataset") is not None and not job
    work = Work(
        job="" if is_dataset else _get(ours, "job", "") or _required(job, "name", "its job"),
        tool=OURS if ours else _tool(event, kind, _part(run_facets, "processing_engine")),
        job_type="DATASET" if is_dataset else _get(kind, "jobType", "").upper(),
        file=_get(_part(job_facets, "dbt_node"), "original_file_path", ""),
        sql=_get(sql, "query", ""),
        dialect=_get(sql, "dialect", "").lower(),
        inputs=tuple(map(_described, _each(event, "inputs"))),
        outputs=tuple(
            map(_described, [_part(event, "dataset")] if is_dataset else _each(event, "outputs"))
        ),
        gaps=tuple(map(_gap, _each(ours, "gaps"))),
    )
    if not run and not event.get("eventType"):
        return Report(f"{work.job or work.outputs[0].name.name} at {time}", time, COMPLETE, work)
    if (state := _get(event, "eventType", "OTHER").strip().upper()) not in STATES:
        raise Unreadable(f"its eventType is none of {', '.join(STATES)}")
    parent = _get(ours, "runId", "") if ours else _parent(run_facets)
    originals = tuple(_each(ours, "events", str))
    return Report(_required(run, "runId", "its run"), time, state, work, parent, originals)


def merged(earlier: Any, later: Any) -> Any:
    """Two Works or Describeds of one run. A facet that is sent again replaces the earlier one."""
    found = later._make(new or old for old, new in zip(earlier, later, strict=True))
    if isinstance(later, Described):
        return found
    inputs, outputs = earlier.inputs + later.inputs, earlier.outputs + later.outputs
    return found._replace(inputs=_each_once(inputs), outputs=_each_once(outputs))


def _each_once(datasets: tuple[Described, ...]) -> tuple[Described, ...]:
    found: dict[Name, Described] = {}
    for each in datasets:
        if earlier := found.get(each.name):
            locations = tuple(dict.fromkeys(earlier.locations + each.locations))
            each = merged(earlier, each)._replace(locations=locations)
        found[each.name] = each
    return tuple(found.values())


def _get(holder: Json, key: str, default: T) -> T:
    """A value of the default's type."""
    value = holder.get(key)
    if type(value) is type(default):
        return value  # type: ignore[return-value]
    if value is not None:
        raise Unreadable(f"its {key} is not {_KINDS[type(default)]}")
    return default


def _part(holder: Json, key: str) -> Json:
    return _get(holder, key, {})


def _each(holder: Json, key: str, kind: type = dict) -> list[Any]:
    items: list[Any] = _get(holder, key, [])
    if any(type(item) is not kind for item in items):
        raise Unreadable(f"an item of its {key} is not {_KINDS[kind]}")
    return items


def _required(holder: Json, key: str, what: str) -> str:
    if not (value := _get(holder, key, "")).strip():
        raise Unreadable(f"{what} has no {key}")
    return value


def _time(event: Json) -> float:
    text = _required(event, "eventTime", "it")
    try:
        time = datetime.fromisoformat(text.strip().upper())
        seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except ValueError:
        seconds = -1
    if not 0 <= seconds <= codec.LAST_TIME:
        raise Unreadable("its eventTime is not a time such as 2026-01-31T09:30Z")
    return seconds


def _parent(facets: Json) -> str:
    parent = _part(facets, "parent") or _part(facets, "parentRun")
    return _get(_part(parent, "run"), "runId", "")


def _tool(event: Json, kind: Json, engine: Json) -> str:
    if name := _get(kind, "integration", "") or _get(engine, "name", ""):
        return urls.public_in(name).lower()
    # A producer tends to be the URL of a repository, or of one integration in OpenLineage's.
    producer = re.sub(
        r"/(tree|blob)/(?!.*/integration/).*", "", urls.public(_get(event, "producer", ""))
    )
    words = [word for word in re.split("[/:@]", producer) if re.search("[A-Za-z]{2}", word)]
    return words[-1].lower() if words else "openlineage"


def _gap(gap: Json) -> tuple[str, Origin, str]:
    origin = Origin.OPAQUE if gap.get("origin") == Origin.OPAQUE else Origin.UNKNOWN
    return _get(gap, "column", ""), origin, _get(gap, "note", "")


def _name(dataset: Json) -> Name:
    return Name(_get(dataset, "namespace", "").strip(), _required(dataset, "name", "a dataset").strip())


def _described(dataset: Json) -> Described:
    facets: Json = {}
    for key in ("facets", "inputFacets", "outputFacets"):
        facets |= _part(dataset, key)
    subset, change = _part(facets, "subset"), _part(facets, "lifecycleStateChange")
    condition = _part(subset, "inputCondition") or _part(subset, "outputCondition")
    previous = _part(change, "previousIdentifier")
    assertions = _each(_part(facets, "dataQualityAssertions"), "assertions")
    exposures = _each(_part(facets, "dbt_exposures"), "exposures")
    return Described(
        name=_name(dataset),
        schema=_columns(_part(facets, "schema")),
        symlinks=tuple(map(_name, _each(_part(facets, "symlinks"), "identifiers"))),
        catalog=_get(_part(facets, "catalog"), "name", ""),
        locations=tuple(_each(condition, "locations", str)),
        is_part=bool(condition),
        lifecycle=_get(change, "lifecycleStateChange", "").upper(),
        previous=_name(previous) if previous else None,
        lineage=tuple(_fields(_part(facets, "columnLineage"))),
        materialized=_get(_part(_part(facets, "dbt_model"), "config"), "materialized", ""),
        exposures=tuple(filter(None, (_get(exposure, "name", "") for exposure in exposures))),
        tested=tuple(_get(assertion, "column", "") for assertion in assertions),
        exact=tuple(map(_exact, _each(_part(facets, "sparkLineage_dataset"), "datasets"))),
    )


def _columns(holder: Json, depth: int = 0) -> tuple[Column, ...]:
    if depth > 64:
        raise Unreadable("its schema is nested more than 64 deep")
    return tuple(
        Column(
            field["name"],
            _get(field, "type", ""),
            _columns(field, depth + 1) if "fields" in field else (),
        )
        for field in _each(holder, "fields")
        if _get(field, "name", "")
    )


def _exact(dataset: Json) -> Dataset:
    domain = Domain.__members__.get(_get(dataset, "domain", ""), Domain.STAGE)
    return Dataset(_name(dataset).name, domain, location=_get(dataset, "location", "") or None)


def _fields(lineage: Json) -> Iterator[Field]:
    for name in filter(None, fields := _part(lineage, "fields")):
        field = _part(fields, name)
        claims = tuple(_claims(_each(field, "inputFields"), _get(field, "transformationType", "")))
        yield Field(name, claims, _get(field, "transformationDescription", ""))
    if claims := tuple(_claims(_each(lineage, "dataset"), "")):
        yield Field("", claims)


def _claims(inputs: list[Json], kind: str) -> Iterator[Claim]:
    """`kind` is what older tools say of a whole column."""
    for each in inputs:
        dataset, column = _name(each), _required(each, "field", "an input")
        if not (ways := _each(each, "transformations")):
            yield Claim(
                dataset, column, Subtype.IDENTITY if kind == "IDENTITY" else None, kind == "MASKED"
            )
        for way in ways:
            other = Subtype.CONDITIONAL if way.get("type") == "INDIRECT" else Subtype.TRANSFORMATION
            subtype = _SUBTYPES.get(_get(way, "subtype", "").upper(), other)
            yield Claim(
                dataset, column, subtype, _get(way, "masking", False), _get(way, "description", "")
            )
