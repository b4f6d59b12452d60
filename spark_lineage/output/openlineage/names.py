"""Dataset names as OpenLineage's Spark agent spells them, so that its graph and ours join."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from spark_lineage import naming
from spark_lineage.model import Dataset, Domain

_URI = re.compile(r"(\w[\w+.-]*:(?://[^/]*)?)(.*)", re.DOTALL)
_NO_LEADING_SLASH = {"s3", "gs", "abfss", "wasbs", "kafka"}

_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE = rf"(?:\d{{4}}-{_MONTH}-{_DAY}|{_DAY}\.{_MONTH}\.\d{{4}}|\d{{4}}{_MONTH}{_DAY})"
_TIME = r"[\d\s:.TZ-]*"
_SLICE = re.compile(rf"(?<=.)/(?:{_TIME}{_DATE}{_TIME}|\d{{4}}[-/]?{_MONTH}(?:/{_DAY})?|[^/=]*=[^/=]*)$")


class Name(NamedTuple):
    namespace: str
    name: str


def in_catalog(dataset: Dataset) -> bool:
    return dataset.domain in (Domain.TABLE, Domain.VIEW) and not naming.is_path(dataset.name)


def parts_of(table: Dataset) -> list[str]:
    """The parts of a table's name. A malformed name is one part, so that it stops no replay."""
    try:
        return naming.split(table.name)
    except ValueError:
        return [table.name]


def name_of(dataset: Dataset, engine: Mapping[str, str]) -> Name:
    """A table is named by its files, where it has any."""
    if dataset.domain is Domain.MEMORY:
        return Name("inmemory://", dataset.name.removeprefix("memory:"))
    if dataset.location:
        return _files(dataset.location)
    if dataset.domain is Domain.STAGE:
        return _files(dataset.name)
    if naming.is_path(dataset.name):
        namespace, name = _split(dataset.name)
        return Name(namespace, name.lstrip("/"))
    return catalog_name(dataset, engine)


def symlink_of(dataset: Dataset, engine: Mapping[str, str]) -> Name | None:
    """The other name of a table that is named by its files."""
    if not dataset.location or not in_catalog(dataset):
        return None
    if parts_of(dataset)[0] == naming.DEFAULT_CATALOG and not engine.get("metastore"):
        # A collector would fuse the tables of all the jobs that have a private catalog.
        warehouse = engine.get("warehouse")
        if not warehouse or not dataset.location.startswith(naming.path_name(warehouse) + "/"):
            return None
    return catalog_name(dataset, engine)


def catalog_name(dataset: Dataset, engine: Mapping[str, str]) -> Name:
    catalog, *parts = parts_of(dataset)
    name, folders = ".".join(parts), "".join(f"/{part}" for part in parts)
    if catalog != naming.DEFAULT_CATALOG:
        # Iceberg's Hadoop catalog is known by the folder that holds its schemas.
        if dataset.location and dataset.location.lower().endswith(folders):
            return Name(_as_uri(dataset.location[: -len(folders)]), name)
    elif metastore := engine.get("metastore"):
        return Name("hive://" + metastore.split(",")[0].split("://")[-1].strip(" /"), name)
    elif warehouse := engine.get("warehouse"):
        return Name(_as_uri(naming.path_name(warehouse)), name)
    return Name(catalog, name or catalog)


def _as_uri(path: str) -> str:
    return f"file:{path}" if path.startswith("/") else path


def _split(path: str) -> Name:
    uri = _URI.fullmatch(path)
    return Name(uri[1].removesuffix(":"), uri[2]) if uri else Name("file", path)


def _files(path: str) -> Name:
    namespace, name = _split(path)
    if namespace.partition(":")[0] in _NO_LEADING_SLASH:
        name = name.lstrip("/")
    # The agent takes a folder named by a date for a partition of the one above.
    while ending := _SLICE.search(name):
        name = name[: ending.start()]
    return Name(namespace, name or "/")
