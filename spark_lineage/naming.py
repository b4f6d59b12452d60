"""Dataset identity: the one spelling of a table, path or URL that reads, writes and queries share."""

import itertools
import posixpath
import re
from collections.abc import Iterable

from spark_lineage import redact

DEFAULT_CATALOG = "spark_catalog"

_SAME_SCHEME = {"s3a": "s3", "s3n": "s3", "abfs": "abfss", "wasb": "wasbs"}
_DATABASE_SCHEME = {"postgresql": "postgres", "mariadb": "mysql"}
_DATABASE_PORT = {"postgres": 5432, "mysql": 3306, "oracle": 1521, "sqlserver": 1433, "db2": 50000}
_DEFAULT_SCHEMA = {"postgres": "public", "sqlserver": "dbo"}
_URI = re.compile(r"([A-Za-z][\w+.-]*):(?://([^/]*)|(?=/))(.*)", re.DOTALL)
_PART = re.compile(r"\s*(?:`((?:[^`]|``)+)`|([^.`]+?))\s*(?:\.(?!\s*$)|$)")
_GLOB = re.compile(r"[*?\[{]")
_FILE = re.compile(r".*\.(csv|tsv|jsonl?|parquet|orc|avro|txt|xml|gz|bz2|zst)", re.DOTALL)
_PARTITION = re.compile(rf"(?!{_FILE.pattern}$)[^=]+=.*", re.DOTALL)


def split(name: str) -> list[str]:
    """The parts of a dotted name, with backticks as in Spark SQL."""
    parts: list[str] = []
    at = 0
    while at < len(name) or not parts:
        part = _PART.match(name, at)
        if part is None:
            raise ValueError(f"{name!r} is not a name: it has an empty part or an unclosed backtick")
        parts.append(part[2] or part[1].replace("``", "`"))
        at = part.end()
    return parts


def join(parts: Iterable[str]) -> str:
    """The inverse of `split`."""
    return ".".join(p if re.fullmatch(r"\w+", p) else f"`{p.replace('`', '``')}`" for p in parts)


def table_name(parts: Iterable[str]) -> str:
    """`catalog.schema.table`, from those three parts or the last two."""
    parts = [part.lower() for part in parts]
    return join([DEFAULT_CATALOG, *parts] if len(parts) == 2 else parts)


def is_path(name: str) -> bool:
    return not name.startswith("`") and "/" in name


def path_name(path: str, *, globs: bool = True, partitions: bool = True) -> str:
    """An absolute local path or a URI without credentials, cut before any glob or partition folder."""
    prefix = ""
    if uri := _URI.fullmatch(redact.LOGIN.sub("", path)):
        scheme = _SAME_SCHEME.get(uri[1].lower(), uri[1].lower())
        authority, path = uri[2] or "", uri[3]
        if scheme not in ("abfss", "wasbs"):
            authority = authority.rpartition("@")[2]  # On Azure, what precedes @ is the container.
        if scheme != "file":
            prefix = f"{scheme}://{authority}" if authority else f"{scheme}:"
            path = re.sub(r"\?[^/?=]+=.*", "", path)  # a signed URL's token
    parts = [part for part in posixpath.abspath(path or "/").split("/") if part]
    if globs:
        parts = list(itertools.takewhile(lambda part: not _GLOB.search(part), parts))
    while partitions and parts and _PARTITION.fullmatch(parts[-1]):
        parts.pop()
    return "/".join([prefix, *parts]) if parts or "//" in prefix else f"{prefix}/"


def files_name(path: str) -> str:
    """`path_name` for a path that exists, which may be one file inside a partition folder."""
    folder, _, file = path.rstrip("/").rpartition("/")
    inside = is_partition(folder) and _FILE.fullmatch(file)
    return path_name(folder if inside or re.match(r"part-\d{5}-", file) else path, globs=False)


def is_partition(path: str) -> bool:
    return bool(_PARTITION.fullmatch(path.rstrip("/").rpartition("/")[2]))


def ends_in_glob(path: str) -> bool:
    """Whether all that a glob matches is part of the one dataset before it: not `/data/*/orders`."""
    rest = list(itertools.dropwhile(lambda part: not _GLOB.search(part), path.rstrip("/").split("/")))
    return bool(rest) and all(re.search(r"[*?=]", part) for part in rest)


def jdbc_name(url: str, table: Iterable[str]) -> str:
    """`scheme://host:port/database.schema.table`. Nothing else of the URL is kept."""
    vendor, _, rest = re.sub(r"(?i)^jdbc:", "", url).partition(":")
    scheme = _DATABASE_SCHEME.get(vendor.lower(), vendor.lower())
    rest = re.sub(r"^thin:.*@/*|^//[^/?;]*@", "//", redact.LOGIN.sub("@", rest))
    settings = {key.lower(): value for key, value in re.findall(r"(\w+)=([\w.$-]+)", rest)}
    address = re.match(r"//([\w.-]*)(?::(\d+))?(?:[^/:?;]*[/:]([\w.$-]+)(?![\w.$-]*=))?", rest)
    host, port, database = address.groups("") if address else ("", "", re.split(r"[^\w./:$-]", rest)[0])
    host, port = (host or settings.get("host", "")).lower(), port or settings.get("port", "")
    server = f"{host}:{port}" if host and (port := port or str(_DATABASE_PORT.get(scheme, ""))) else host
    for key in ("databasename", "database", "service_name", "sid"):
        database = database.strip("/") or settings.get(key, "")
    parts = list(table)
    if len(parts) == 1 and scheme in _DEFAULT_SCHEMA:
        parts.insert(0, settings.get("currentschema", _DEFAULT_SCHEMA[scheme]))
    if database and len(parts) < (2 if scheme == "mysql" else 3):
        parts.insert(0, database)
    return f"{scheme}://{server}/{'.'.join(parts)}"
