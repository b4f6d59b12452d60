"""Names for what is read or written through a connector, from a few of its options."""

import json
import re
from typing import NamedTuple

from spark_lineage import naming
from spark_lineage.model import Dataset, Domain
from spark_lineage.run import script_name

_SERVERS = ("kafka.bootstrap.servers", "url", "uri", "connection.uri", "sfurl", "es.nodes", "host")
_CONTAINERS = ("project", "database", "sfdatabase", "keyspace", "dataset", "sfschema")
_OBJECTS = ["dbtable", "table", "tablename", "collection", "resource", "es.resource", "index"]
_OBJECTS += ["streamname"]
_TOPICS = ("topic", "subscribe", "subscribepattern", "assign")
NAMING_OPTIONS = frozenset({*_SERVERS, *_CONTAINERS, *_OBJECTS, *_TOPICS, "path", "query"})
"""The only options that a name is made from. Of a server's address, only host and port are recorded."""

_FILE_FORMATS = {"", "parquet", "csv", "json", "orc", "text", "avro", "xml", "delta", "hudi", "libsvm"}
_IDENTIFIER = r"""(?:[\w$#]+|"[^"]+"|`[^`]+`|\[[^]]+\])"""


class Query(NamedTuple):
    """SQL that a database runs for Spark."""

    url: str
    text: str


def naming_options(options: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in options.items() if key in NAMING_OPTIONS or key == "format"}


def is_files(source: str, path: object) -> bool:
    """Some connectors take a table's name as their path: `load("db.t")`."""
    return bool(path) and ("/" in str(path) or source.lower() in _FILE_FORMATS)


def datasets(options: dict[str, str], role: str) -> list[Dataset] | Query:
    """`options` has lower-case keys, and the format under `format`."""
    source = _short_name(options.get("format", "unknown"))
    if source == "jdbc" or options.get("url", "").lower().startswith("jdbc:"):
        return _jdbc(options["url"], options.get("dbtable") or f"({options.get('query', '')})")
    server = _host(next((options[key] for key in _SERVERS if key in options), ""))
    if source == "kafka" and (topics := next((options[key] for key in _TOPICS if key in options), "")):
        names = json.loads(topics) if "assign" in options else topics.split(",")
        return [Dataset(f"kafka://{server}/{name.strip()}", Domain.STAGE) for name in names]
    name = next((options[key] for key in (*_OBJECTS, "path") if key in options), "")
    if re.fullmatch(r"""[\w$.:/"`-]+""", name):
        parts = [*(options[key] for key in _CONTAINERS if key in options), name]
        return [Dataset(f"{source}://{server}/{'.'.join(parts)}", Domain.TABLE)]
    # Nothing says which object this is, so no other job's read or write may be taken for it.
    return [Dataset(f"{source}://{server}/unnamed/{script_name()}/{role}", Domain.STAGE)]


def _short_name(source: str) -> str:
    words = [word for word in source.lower().split(".") if word not in ("spark", "sql", "defaultsource")]
    return "kafka" if "kafka" in source.lower() else re.sub(r"\W", "", words[-1]) if words else "spark"


def _host(address: str) -> str:
    found = re.match(r"[\w.-]*(:\d+)?", address.rpartition("@")[2].rpartition("://")[2].strip())
    return found[0].lower() if found else ""


def _jdbc(url: str, table: str) -> list[Dataset] | Query:
    if not re.fullmatch(rf"\s*{_IDENTIFIER}(\s*\.\s*{_IDENTIFIER})*\s*", table):
        return Query(url, table)
    parts = [part[1:-1] if part[0] in '"`[' else part.lower() for part in re.findall(_IDENTIFIER, table)]
    return [Dataset(naming.jdbc_name(url, parts), Domain.TABLE)]
