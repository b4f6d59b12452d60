"""Dataset identity: the one spelling of a table, path or URL that reads, writes and queries share."""

import itertools
import posixpath
import re
from collections.abc import Iterable

from spark_lineage import databases, urls
from spark_lineage.model import Dataset, Domain

DEFAULT_CATALOG = "spark_catalog"
VALUE = "{value}"
"""Stands in a path for a value that the job took from its data."""

_SAME_SCHEME = {"s3a": "s3", "s3n": "s3", "abfs": "abfss", "wasb": "wasbs"}
_PART = re.compile(r"\s*(?:`((?:[^`]|``)+)`|([^.`]+?))\s*(?:\.(?!\s*$)|$)")
_PLAIN = re.compile(r"(?:\w|\{date\}|\{uuid\})+")  # `dates` puts those two into names
_GLOB = re.compile(r"[*?\[{]")
_FILE = re.compile(r".*\.(csv|tsv|jsonl?|parquet|orc|avro|txt|xml|gz|bz2|zst)", re.DOTALL)
_PART_FILE = re.compile(r"part-([mr]-)?\d{5}(?!\d)|\d{6}_\d+(_copy_\d+)?$")  # Spark's, Hadoop's, Hive's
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
    return ".".join(p if _PLAIN.fullmatch(p) else f"`{p.replace('`', '``')}`" for p in parts)


def table_name(parts: Iterable[str]) -> str:
    """`catalog.schema.table`, from those three parts or the last two."""
    parts = [part.lower() for part in parts]
    return join([DEFAULT_CATALOG, *parts] if len(parts) == 2 else parts)


def is_path(name: str) -> bool:
    return not name.startswith("`") and "/" in name


def is_in_catalog(dataset: Dataset) -> bool:
    """A table of a database is named by a URL."""
    return dataset.domain in (Domain.TABLE, Domain.VIEW) and not is_path(dataset.name)


def path_name(path: str, *, globs: bool = True, partitions: bool = True) -> str:
    """An absolute local path, or the naming parts of a URL, up to any glob or partition folder."""
    prefix = ""
    if url := urls.parse(path):
        path, scheme = url.path, _SAME_SCHEME.get(url.scheme, url.scheme)
        prefix = "" if scheme == "file" else str(url._replace(scheme=scheme, path=""))
    parts = [part for part in posixpath.abspath(path or "/").split("/") if part]
    if globs:
        parts = list(itertools.takewhile(lambda part: not _GLOB.search(part), parts))
    while partitions and parts and _PARTITION.fullmatch(parts[-1]):
        parts.pop()
    return "/".join([prefix, *parts]) if parts or "//" in prefix else f"{prefix}/"


def files_name(path: str) -> str:
    """`path_name` for a path that exists, which may be one file inside a partition folder."""
    path = path_name(path, globs=False, partitions=False)
    folder, _, file = path.rpartition("/")
    inside = is_partition(folder) and _FILE.fullmatch(file)
    return path_name(folder if inside or _PART_FILE.match(file) else path, globs=False)


def is_partition(path: str) -> bool:
    return bool(_PARTITION.fullmatch(path.rstrip("/").rpartition("/")[2]))


def ends_in_glob(path: str) -> bool:
    """Whether all that a glob matches is part of the one dataset before it: not `/data/*/orders`."""
    rest = list(itertools.dropwhile(lambda part: not _GLOB.search(part), path.rstrip("/").split("/")))
    return bool(rest) and all(re.search(r"[*?=]", part) for part in rest)


def jdbc_name(url: str, table: Iterable[str]) -> str:
    """`scheme://host:port/database.schema.table`. Each part of `table` is as in SQL, quoted or not."""
    return databases.at(url).table(list(table))
