"""The datasets of an OpenLineage event, with their schemas and column lineage."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from spark_lineage import naming
from spark_lineage.model import Action, Column, Dataset, Derivation, Event, Origin, Subtype
from spark_lineage.output.openlineage.names import (
    Name,
    catalog_name,
    dataset_of,
    name_of,
    symlink_of,
)
from spark_lineage.version import __version__

Json = dict[str, Any]

PRODUCER = f"urn:spark-lineage:{__version__}"
SPEC = "https://openlineage.io/spec"

_SCHEMAS = {
    "columnLineage": ("ColumnLineageDatasetFacet", "1-2-0"),
    "errorMessage": ("ErrorMessageRunFacet", "1-0-1"),
    "jobType": ("JobTypeJobFacet", "2-0-3"),
    "lifecycleStateChange": ("LifecycleStateChangeDatasetFacet", "1-0-1"),
    "parent": ("ParentRunFacet", "1-1-0"),
    "processing_engine": ("ProcessingEngineRunFacet", "1-1-1"),
    "schema": ("SchemaDatasetFacet", "1-2-0"),
    "symlinks": ("SymlinksDatasetFacet", "1-0-1"),
}


def facets(**contents: Json | None) -> Json:
    """The facets that have content, each with its producer and schema."""
    return {
        key: {"_producer": PRODUCER, "_schemaURL": _schema_url(key), **content}
        for key, content in contents.items()
        if content
    }


def _schema_url(key: str) -> str:
    if key not in _SCHEMAS:
        kind = "Dataset" if key == "sparkLineage_dataset" else "Run"
        return f"{SPEC}/2-0-2/OpenLineage.json#/$defs/{kind}Facet"
    name, version = _SCHEMAS[key]
    return f"{SPEC}/facets/{version}/{name}.json#/$defs/{name}"


def by_target(events: Iterable[Event]) -> dict[Name, list[Event]]:
    groups = defaultdict(list)
    for event in events:
        groups[name_of(_target(event), dict(event.engine))].append(event)
    return groups


def inputs(events: Sequence[Event]) -> list[Json]:
    engine, groups = dict(events[-1].engine), defaultdict(list)
    for event in events:
        for source in event.sources:
            groups[name_of(source.dataset, engine)].append(source.dataset)
    return [_dataset(name, datasets, engine) for name, datasets in groups.items()]


def outputs(events: Sequence[Event], succeeded: bool) -> list[Json]:
    """The targets. They claim lineage only on success, as collectors store what any event says."""
    found = []
    for name, writes in by_target(events).items():
        target = writes[-1].target
        if not succeeded and naming.is_in_catalog(target) and not target.location:
            continue  # Its name will be its location, which a new table does not have yet.
        output = _dataset(name, [_target(write) for write in writes], dict(writes[-1].engine))
        if succeeded:
            output["facets"] |= facets(
                lifecycleStateChange=_lifecycle(writes[-1]), columnLineage=_column_lineage(writes)
            )
        found.append(output)
    return found


def _target(event: Event) -> Dataset:
    return event.target._replace(name=event.value) if event.action is Action.RENAME else event.target


def _dataset(name: Name, datasets: list[Dataset], engine: dict[str, str]) -> Json:
    columns = {column.name: column for dataset in datasets for column in dataset.columns}
    links = dict.fromkeys(filter(None, (symlink_of(dataset, engine) for dataset in datasets)))
    schema = {"fields": [_field(column) for column in columns.values()]}
    symlinks = {"identifiers": [{**link._asdict(), "type": "TABLE"} for link in links]}
    described = facets(schema=schema if columns else None, symlinks=symlinks if links else None)
    # OpenLineage's name may lack a date, a catalog, or that it is a view. An import needs those.
    exact = dict.fromkeys(Dataset(each.name, each.domain, location=each.location) for each in datasets)
    if list(exact) != [dataset_of(name, links)]:
        listed = [
            {"name": e.name, "domain": e.domain.value, "location": e.location or ""} for e in exact
        ]
        described |= facets(sparkLineage_dataset={"datasets": listed})
    return {**name._asdict(), "facets": described}


def _field(column: Column) -> Json:
    field: Json = {"name": column.name, "type": column.type or "unknown"}
    return field | {"fields": list(map(_field, column.fields))} if column.fields else field


def _lifecycle(event: Event) -> Json | None:
    if event.action is Action.RENAME:
        previous = catalog_name(event.target._replace(location=None), dict(event.engine))
        return {"lifecycleStateChange": "RENAME", "previousIdentifier": previous._asdict()}
    changes = event.action in (Action.CREATE, Action.OVERWRITE, Action.DROP)
    return {"lifecycleStateChange": event.action.name} if changes else None


def _column_lineage(writes: list[Event]) -> Json | None:
    columns: dict[str, _Inputs] = defaultdict(_Inputs)
    rows = _Inputs()
    for event in writes:
        engine = dict(event.engine)
        sources = [name_of(source.dataset, engine) for source in event.sources]
        for derivation in event.columns:
            columns[derivation.column].add(derivation, sources)
            columns[derivation.column].describe(derivation, event)
        for derivation in event.rows:
            rows.add(derivation, sources)
    if not columns and not rows.ways:
        return None
    return {
        "fields": {name: column.field() for name, column in columns.items()},
        "dataset": rows.inputs(),
    }


class _Inputs:
    """The inputs of one column, or of the rows.

    Collectors link top-level columns only. So a struct field is its column, transformed, and the
    transformation's description names the field.
    """

    def __init__(self) -> None:
        self.ways: dict[tuple[Name, str], dict[tuple[Subtype, str], bool]] = defaultdict(dict)
        self.descriptions: dict[str, None] = {}

    def add(self, derivation: Derivation, sources: list[Name]) -> None:
        opaque = derivation.origin is Origin.OPAQUE
        for link in derivation.inputs:
            subtype = link.column_subtype
            if link.path or opaque:
                subtype = subtype.then(Subtype.TRANSFORMATION)
            field = naming.join([link.column, *link.path]) if link.path else ""
            way = (subtype, "opaque" if opaque else field)
            ways = self.ways[sources[link.source], link.column]
            ways[way] = ways.get(way, True) and link.masking

    def describe(self, derivation: Derivation, event: Event) -> None:
        if derivation.origin is not Origin.COLUMNS:
            self.descriptions[": ".join(filter(None, [derivation.origin.value, derivation.note]))] = None
        else:
            self.descriptions |= dict.fromkeys(event.steps[step].expression for step in derivation.steps)

    def inputs(self) -> list[Json]:
        return [
            {**source._asdict(), "field": column, "transformations": _transformations(ways)}
            for (source, column), ways in self.ways.items()
        ]

    def field(self) -> Json:
        """The column's entry in the facet, also with the two older keys, which Marquez keeps."""
        field: Json = {"inputFields": self.inputs()}
        if self.descriptions:
            field["transformationDescription"] = "; ".join(self.descriptions)
        ways = [(kind, masking) for ways in self.ways.values() for (kind, _), masking in ways.items()]
        if ways and all(masking for _, masking in ways):
            field["transformationType"] = "MASKED"
        elif ways and all(subtype is Subtype.IDENTITY for subtype, _ in ways):
            field["transformationType"] = "IDENTITY"
        return field


def _transformations(ways: dict[tuple[Subtype, str], bool]) -> list[Json]:
    return [
        {"type": subtype.type, "subtype": subtype.value, "description": text, "masking": masking}
        for (subtype, text), masking in ways.items()
    ]
