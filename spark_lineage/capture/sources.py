"""The datasets that a plan's leaves read. Classic Spark's reader and Connect's share this."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from spark_lineage import connectors, naming
from spark_lineage.capture import schemas
from spark_lineage.model import Column, Dataset, Domain, Files
from spark_lineage.plan.tree import Attribute, Node

MAX_PATHS = 20
"""A read of more separate paths than this is named by their folders, and lists them as its globs."""
MAX_GLOBS = 1000
"""In a longer list, each number becomes a wildcard."""

FILE_OPTIONS = {"path", "basepath", "sep", "delimiter", "header", "recursivefilelookup"}
FILE_OPTIONS |= {"mode", "enforceschema", "columnnameofcorruptrecord", "singlevariantcolumn"}
PARSED = ("csv", "json", "xml")
"""The formats whose readers can put a whole record into one column."""
INFERRED = "schema is inferred"
"""A key among a reader's options, if the job is known to have given no schema."""

_CHANGE_COLUMNS = {"_change_type", "_change_ordinal", "_commit_version", "_commit_timestamp"}
_CHANGE_COLUMNS |= {"_commit_snapshot_id"}


def read(
    found: list[Dataset] | connectors.Query, output: list[Attribute], columns: tuple[Column, ...]
) -> Node:
    """The node for a read. Columns that Spark or a change feed adds are left out of the dataset's."""
    added = {column.name for column in columns} & _CHANGE_COLUMNS
    added = added if "_change_type" in added and len(added) > 1 else set()
    columns = tuple(c for c in columns if c.name not in added and schemas.METADATA not in c.tags)
    if isinstance(found, connectors.Query):
        from spark_lineage.plan import jdbc  # sqlglot is slow to import

        return replace(jdbc.plan(found, output, columns), returned=columns)
    nodes = [Node("Read", output=output, dataset=dataset._replace(columns=columns)) for dataset in found]
    return nodes[0] if len(nodes) == 1 else Node("Union" if nodes else "Values", nodes, output=output)


def location(path: str) -> str:
    return naming.path_name(path, globs=False, partitions=False)


def format_of(source: str, options: Mapping[str, str]) -> Files:
    """`options` are those of a reader or a writer, with lower-case keys."""
    format = connectors.short_name(source) if source else ""
    globs = ("**",) * (options.get("recursivefilelookup", "").lower() == "true")
    record = options.get("singlevariantcolumn") or options.get("columnnameofcorruptrecord", "")
    if format != "csv":
        return Files(format, globs=globs, record=record)
    separator = (options.get("sep") or options.get("delimiter") or ",").replace("\\t", "\t")
    by_header = INFERRED in options and options.get("header", "").lower() == "true"
    checks_lines = options.get("mode", "").lower() in ("dropmalformed", "failfast")
    checks_header = options.get("enforceschema", "").lower() == "false"
    is_strict = INFERRED not in options and (checks_lines or checks_header)
    return Files(
        format, separator if len(separator) < 3 else "other", by_header, (), globs, is_strict, record
    )


def in_format(dataset: Dataset, format: str) -> Dataset:
    """For a read whose options are not at hand. A table's format matters only if Spark parses text."""
    is_wanted = not dataset.files and (dataset.domain is Domain.STAGE or format in PARSED)
    return dataset._replace(files=Files(format)) if is_wanted and format.isalpha() else dataset


def files(names: Iterable[str], how: Files | None = None) -> list[Dataset]:
    """For paths that exist, and so are no globs."""
    return _named({name: [""] for name in names}, how)


def matched(paths: Iterable[str], how: Files) -> list[Dataset]:
    """For paths as they were typed. A glob is named by the folder above it."""
    found: dict[str, list[str]] = {}
    for path in paths:
        whole, folder = location(path), naming.path_name(path, partitions=False)
        name = naming.files_name(folder)
        found.setdefault(name, []).append("" if whole == folder else whole[len(name) :].lstrip("/"))
    return _named(found, how)


def _named(found: dict[str, list[str]], how: Files | None) -> list[Dataset]:
    """`found` has the globs that are read below each name, with "" for the name itself."""
    while len(found) > MAX_PATHS and (above := _in_folders(found)) != found:
        found = above
    datasets = []
    for name, globs in found.items():
        kept = how or Files()
        if globs != [""] * len(globs):
            deeper = "/**" * bool(kept.globs)
            globs = globs if len(globs) <= MAX_GLOBS else [re.sub(r"\d+", "*", glob) for glob in globs]
            kept = kept._replace(
                globs=tuple(sorted({_without_values(g or "*") + deeper for g in globs}))
            )
        datasets.append(Dataset(name, Domain.STAGE, files=kept if any(kept) else None))
    return datasets


def _in_folders(found: dict[str, list[str]]) -> dict[str, list[str]]:
    above: dict[str, list[str]] = {}
    for name, globs in found.items():
        is_top = re.fullmatch(r"\w+://[^/]*", name)
        folder = naming.path_name(name if is_top else posixpath.dirname(name), globs=False)
        step = re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", name[len(folder) :].lstrip("/"))
        above.setdefault(folder, []).extend("/".join(filter(None, [step, glob])) for glob in globs)
    return above


def _without_values(glob: str) -> str:
    """The value of a partition is data, unless it is a date."""
    return re.sub(r"=(?!\d{4}-[\d*?-]{1,5}(?:/|$))[^/]*", "=*", glob)
