"""Dataset names as OpenLineage's Spark agent spells them, and back, so that its graph and ours join."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from spark_lineage import databases, naming, urls
from spark_lineage.model import Dataset, Domain

_URI = re.compile(r"(\w[\w+.-]*:(?://[^/]*)?)(.*)", re.DOTALL)
_NO_LEADING_SLASH = {"s3", "gs", "abfss", "wasbs", "kafka"}
_FILE_SYSTEMS = {"file", "dbfs", "hdfs", "viewfs", "s3", "s3a", "s3n", "gs", "oss", "adl"}
_FILE_SYSTEMS |= {"abfs", "abfss", "wasb", "wasbs", "ftp", "sftp", "http", "https"}
# The namespaces of tables that Spark reads through its own catalogs. Glue's is an ARN.
_ONE_CATALOG = {"hive", "arn", "awsathena"}
_CATALOGS = {*_ONE_CATALOG, "spark", "unity-catalog", "unitycatalog", naming.DEFAULT_CATALOG}
_VENDORS = {"mssql": "sqlserver"}
# OpenLineage spells out the region and cloud of an account, which the hosts of these leave out.
_IMPLIED_BY_SNOWFLAKE = (
    r"\.us-west-[12]\.aws$|(\.(?:us-east-1|eu-(?:west|central)-1|ap-southeast-[12]))\.aws$"
)

_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE = rf"(?:\d{{4}}-{_MONTH}-{_DAY}|{_DAY}\.{_MONTH}\.\d{{4}}|\d{{4}}{_MONTH}{_DAY})"
_TIME = r"[\d\s:.TZ-]*"
_SLICE = re.compile(rf"(?<=.)/(?:{_TIME}{_DATE}{_TIME}|\d{{4}}[-/]?{_MONTH}(?:/{_DAY})?|[^/=]*=[^/=]*)$")


class Name(NamedTuple):
    namespace: str
    name: str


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
    if not dataset.location or not naming.is_in_catalog(dataset):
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


def dataset_of(name: Name, symlinks: Iterable[Name] = (), catalog: str = "") -> Dataset:
    """The inverse of `name_of` and `symlink_of`, also for the spellings of dbt, Trino and Airflow.

    `catalog` is Spark's name for the table's catalog, if the event has it.
    """
    found = [_dataset(each, catalog) for each in (name, *symlinks)]
    table = next(filter(naming.is_in_catalog, found), None) or next(
        (each for each in found if each.domain is Domain.TABLE), found[0]
    )
    files = next((each.name for each in found if each.domain is Domain.STAGE), None)
    return table._replace(location=files) if table.domain is Domain.TABLE else table


def engine_of(names: Iterable[Name]) -> dict[str, str]:
    """The inverse of `catalog_name`: the metastore or warehouse that these names are of."""
    engine: dict[str, str] = {}
    for name in names:
        url = _url(name.namespace)
        if url.scheme == "hive" and url.host:
            engine.setdefault("metastore", f"thrift://{url.authority}")
        elif _is_warehouse(url, name.name):
            engine.setdefault("warehouse", _as_uri(naming.path_name(str(url))))
    return engine


def _url(namespace: str) -> urls.Url:
    """Some namespaces are a bare word, such as `file` or `bigquery`."""
    namespace = re.sub(r"(?i)^jdbc:", "", namespace)
    word = re.sub(r"[^\w+.-]", "_", namespace.partition(":")[0].lower()) or "file"
    return urls.parse(namespace) or urls.Url(word)


def _is_warehouse(url: urls.Url, name: str) -> bool:
    is_folder = url.scheme in _FILE_SYSTEMS and url.path.strip("/")
    return bool(is_folder and re.fullmatch(r"[^/.]+(\.[^/.]+)+", name))


def _dataset(name: Name, catalog: str) -> Dataset:
    url, text = _url(name.namespace), name.name
    if url.scheme == "inmemory":
        return Dataset(f"memory:{urls.public_in(text)}", Domain.MEMORY)
    if re.match(r"[\w+.:-]+:/", text):  # The name is a URL by itself.
        return Dataset(naming.files_name(text), Domain.STAGE)
    parts = re.findall(r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^.]+', text) or [text]
    # A Databricks workspace with a port is one that is reached through JDBC.
    is_catalog = url.scheme in _CATALOGS or (url.scheme == "databricks" and not url.port)
    if is_catalog or _is_warehouse(url, text):
        parts = text.split("/")[1:] if text.startswith("table/") else parts  # Glue's form
        parts = parts[-2:] if url.scheme in _ONE_CATALOG else parts
        return _table(
            [catalog] * bool(catalog and len(parts) == 2) + ["default"] * (len(parts) == 1) + parts
        )
    if vendor := databases.BY_NAME.get(_VENDORS.get(url.scheme, url.scheme)):
        return Dataset(_in_database(vendor, url, parts), Domain.TABLE)
    if url.scheme in _FILE_SYSTEMS or url.scheme == "kafka" or "/" in text:
        server = url._replace(host=url.host.lower()) if url.scheme == "kafka" else url
        path = str(server._replace(path=f"{url.path}/{text.lstrip('/')}"))
        return Dataset(naming.files_name(path), Domain.STAGE)
    if not url.host:
        return _table([url.scheme, *parts])
    return Dataset(urls.public(f"{url.scheme}://{url.authority.lower()}/{text}"), Domain.TABLE)


def _table(parts: list[str]) -> Dataset:
    return Dataset(naming.table_name(part.strip('`"') or part for part in parts), Domain.TABLE)


def _in_database(vendor: databases.Vendor, url: urls.Url, parts: list[str]) -> str:
    server = url.authority
    if vendor.scheme == "snowflake" and "snowflakecomputing" not in server.lower():
        server = re.sub(_IMPLIED_BY_SNOWFLAKE, r"\1", url.host.lower()) + ".snowflakecomputing.com"
    database = databases.at(f"jdbc:{vendor.scheme}://{server}{url.path}")
    if vendor.case is databases.Case.LOWER and parts[2:] and parts[0][0] not in '"`':
        parts = [f'"{parts[0]}"', *parts[1:]]  # PostgreSQL does not fold the name of a database.
    return database.table(parts)
