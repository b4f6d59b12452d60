"""Names for what is read or written through a connector, from a few of its options."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from spark_lineage import databases, job_names, urls
from spark_lineage.model import Dataset, Domain

_SERVERS = ("kafka.bootstrap.servers", "url", "uri", "connection.uri", "sfurl", "es.nodes", "host")
_CONTAINERS = ("project", "database", "keyspace", "dataset")
_OBJECTS = ["dbtable", "table", "tablename", "collection", "resource", "es.resource", "index"]
_OBJECTS += ["streamname", "path"]
_TOPICS = ("topic", "subscribe", "subscribepattern", "assign")
NAMING_OPTIONS = databases.SETTINGS.union(_SERVERS, _CONTAINERS, _OBJECTS, _TOPICS, ["port", "query"])
"""The only options that a name is made from. Of a server's address, only host and port are recorded."""

FILE_FORMATS = {"", "parquet", "csv", "json", "orc", "text", "avro", "xml", "delta", "hudi", "libsvm"}
_PART = r"""[\w$#:-]+|"(?:[^"]|"")+"|`(?:[^`]|``)+`|\[(?:[^]]|\]\])+\]"""
_TABLE = re.compile(rf"\s*(?:{_PART})(?:\s*\.\.?\s*(?:{_PART}))*\s*")
_SELECT = re.compile(r"(?is)(?:[\s(]|--[^\n]*\n|/\*.*?\*/)*+(select|with)\s")


class Query(NamedTuple):
    """SQL that a database runs for Spark. `text` can follow FROM."""

    url: str
    text: str

    @property
    def dialect(self) -> str | None:
        """The name that sqlglot has for the database's SQL."""
        return databases.vendor_of(self.url).dialect


def naming_options(options: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in options.items() if key in NAMING_OPTIONS or key == "format"}


def is_files(source: str, path: object) -> bool:
    """Some connectors take a table's name or a query as their path: `load("db.t")`."""
    if not path or source.lower() in FILE_FORMATS:
        return bool(path)
    is_database = short_name(source) in (*databases.BY_NAME, "jdbc", "es", "elasticsearch")
    return "/" in str(path) and not is_database and not _SELECT.match(str(path))


def datasets(options: dict[str, str], role: str) -> list[Dataset] | Query:
    """What a connector reads or writes, as `role` says. Only a read can be a query.

    `options` has lower-case keys, and the format under `format`.
    """
    source, name = short_name(options.get("format", "unknown")), _first(options, _OBJECTS)
    address = _first(options, _SERVERS).strip()
    listed = urls.public(address if "://" in address else f"tcp://{address}")
    url = urls.parse(listed.partition(",")[0]) or urls.Url("")
    server = url._replace(port=url.port or _digits(options.get("port", ""))).authority.lower()
    if source == "kafka" and (topics := _first(options, _TOPICS)):
        names = json.loads(topics) if "assign" in options else topics.split(",")
        return [Dataset(f"kafka://{server}/{name.strip()}", Domain.STAGE) for name in names]
    query = _query(name, options.get("query", "")) if role == "read" else ""
    containers = [options[key] for key in _CONTAINERS if options.get(key)]
    if source == "mongodb" and not containers:
        containers = re.findall(r"^/([\w-]+)", url.path)
    if jdbc_url := _jdbc_url(source, address, server, options):
        database = databases.at(jdbc_url, options)
        if _TABLE.fullmatch(name):
            parts = [part.strip(".") for part in re.findall(rf"{_PART}|\.\.", name)]
            return [Dataset(database.table(parts), Domain.TABLE)]
        if role == "read" and (query := query or name):  # which may be a join, or have a hint
            return Query(jdbc_url if database == databases.at(jdbc_url) else database.url, query)
        source, server = database.vendor.scheme, database.server
    elif re.fullmatch(r"""[\w$.:/"`-]+""", name) and "://" not in name:
        above = containers[: max(len(containers) - name.count("."), 0)]
        is_qualified = name.startswith(".".join([*containers[len(above) :], ""]))
        parts = [*(above if is_qualified else containers), name]
        return [Dataset(f"{source}://{server}/{'.'.join(parts)}", Domain.TABLE)]
    elif _SELECT.match(query):
        return Query(f"jdbc:{source}://{server or 'localhost'}/{'.'.join(containers)}", query)
    # Nothing says which object this is, so no other job's read or write may be taken for it.
    return [Dataset(f"{source}://{server}/unnamed/{job_names.current()}/{role}", Domain.STAGE)]


def short_name(source: str) -> str:
    """`snowflake`, also for `net.snowflake.spark.snowflake.DefaultSource`."""
    words = [word for word in source.lower().split(".") if word not in ("spark", "sql", "defaultsource")]
    known = next((name for name in ("kafka", "bigquery") if name in source.lower()), None)
    return known or (re.sub(r"\W", "", words[-1]) if words else "spark")


def _first(options: dict[str, str], keys: Iterable[str]) -> str:
    return next((options[key] for key in keys if options.get(key)), "")


def _digits(text: str) -> str:
    return text if text.isdigit() else ""


def _query(table: str, query: str) -> str:
    text = table or query
    is_whole = text and (not table or (_SELECT.match(table) and not table.lstrip().startswith("(")))
    return f"({text.strip().rstrip(';')}\n)" if is_whole else text


def _jdbc_url(source: str, address: str, server: str, options: dict[str, str]) -> str:
    """A vendor's own connector reaches the same tables as its JDBC driver."""
    if source == "jdbc" or address.lower().startswith("jdbc:"):
        return address or "jdbc:"
    if source in databases.BY_NAME and source != "spark":
        database = options.get("database", "") if source != "snowflake" else ""
        return f"jdbc:{source}://{server}/{database if re.fullmatch(r'[^/?;@]+', database) else ''}"
    return ""
