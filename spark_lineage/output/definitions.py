"""What defines each written column, apart from where the code stands: what a diff compares."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from spark_lineage.errors import ArgumentError
from spark_lineage.index.snapshot import Index
from spark_lineage.model import CallSite, Derivation, Event, Path
from spark_lineage.output.document import FORMAT_VERSION, Json
from spark_lineage.query.names import ColumnName, column_name
from spark_lineage.walk import bottom_up


class Definition(NamedTuple):
    column: str | None  # None for the conditions on rows
    type: tuple[str, ...] = ()
    origin: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    formulas: tuple[str, ...] = ()
    site: tuple[str | None, int | None] = (None, None)


Definitions = dict[str, dict[str | None, Definition]]
"""By dataset, then by lower-case column."""

Rename = Callable[[str], str]


def from_events(index: Index, events: Iterable[Event], rename: Rename) -> Definitions:
    """The definitions in some writes. Sources are the nearest, so a change shows where it was made."""
    found: list[tuple[str, Definition]] = []
    for event in events:
        datasets = event.target, *(source.dataset for source in event.sources)
        target, *sources = (rename(index.display_name(dataset, event.time)) for dataset in datasets)
        found += ((target, definition) for definition in _of_event(event, sources))
    return _grouped(found)


def from_report(document: Json, rename: Rename) -> Definitions:
    """The definitions in a JSON report. Sources are the original ones."""
    if (version := document["meta"]["format_version"]) > FORMAT_VERSION:
        raise ArgumentError(f"a report has format {version}, which needs a newer spark-lineage")
    if document["meta"].get("sources_cut"):
        raise ArgumentError("a report is too large to list all its sources: compare the runs or stores")
    roots = {source["id"]: rename(source["dataset"]) for source in document["sources"]}
    found = []
    for target in document["targets"]:
        dataset = rename(target["name"])
        read = tuple(roots[source["id"]] for source in target["source_dfs"])
        found.append((dataset, Definition(None, sources=read, site=_caller(target))))
        found += ((dataset, _of_trace(*trace, target, roots)) for trace in _traces(document, target))
    return _grouped(found)


def downstream_in(document: Json) -> dict[ColumnName, set[ColumnName]]:
    """For each dataset and lower-case column that a report's traces cross, what is made from it."""
    found: dict[ColumnName, set[ColumnName]] = {}
    for target in document["targets"]:
        for column, trace in _traces(document, target):
            for step in (step for step in trace["steps"] if "dataset" in step):
                dataset, crossed = step["dataset"], step["column"].lower()
                found.setdefault((dataset, crossed), set()).add((target["name"], column))
                found.setdefault((dataset, None), set()).add((target["name"], None))
    return found


def _of_event(event: Event, names: list[str]) -> Iterator[Definition]:
    types = {column.name: (column.type,) for column in event.target.columns}
    write = _site(event.call(-1).site)
    yield Definition(None, sources=tuple(names), site=write)
    for made in event.columns + event.rows:
        yield Definition(
            column=made.column or None,
            type=types.get(made.column, ()),
            origin=(str(made.origin),) if made.column else (),
            sources=tuple(
                _source(names[i.source], i.column, i.path, i.subtype, i.masking, i.into)
                for i in made.inputs
            ),
            formulas=_formulas(event, made),
            site=_site(event.calls[event.steps[made.steps[-1]].call].site) if made.steps else write,
        )


def _traces(document: Json, target: Json) -> Iterator[tuple[str | None, Json]]:
    """The trace of a target's rows, then that of each column, with all their steps."""
    yield None, {"sources": target["row_sources"], "steps": target["row_steps"]}
    shared = document.get("shared_steps", [])
    for column, trace in target["traces"].items():
        behind = sorted(bottom_up(trace.get("shared_steps", ()), lambda at: shared[at]["parents"]))
        yield column, trace | {"steps": [shared[at] for at in behind] or trace["steps"]}


def _of_trace(column: str | None, trace: Json, target: Json, roots: dict[str, str]) -> Definition:
    steps = [step for step in trace["steps"] if "dataset" not in step]
    # Only the order of the steps that make one name is sure to matter.
    by_name = sorted(steps, key=lambda step: step["column"])
    return Definition(
        column=column,
        origin=(trace["origin"],) if column else (),
        sources=tuple(
            _source(roots[s["src_id"]], s["col"], s["path"], s["subtype"], s["masking"])
            for s in trace["sources"]
        ),
        formulas=tuple(_formula(step["column"], step["expression"]) for step in by_name),
        site=_caller(steps[-1] if steps else target),
    )


def _formulas(event: Event, derivation: Derivation) -> tuple[str, ...]:
    """A derivation's formulas, operands first, in an order that moving lines does not change."""

    def ordered(steps: Iterable[int]) -> list[int]:
        return sorted(steps, key=lambda at: (event.steps[at].column, event.steps[at].expression))

    steps = bottom_up(ordered(derivation.steps), lambda at: ordered(event.steps[at].parents))
    return tuple(_formula(event.steps[at].column, event.steps[at].expression) for at in steps)


def _formula(column: str, expression: str) -> str:
    return f"{column} = {expression}" if column else expression


def _source(dataset: str, column: str, path: Path, subtype: str, masking: bool, into: Path = ()) -> str:
    how = [subtype.lower(), *["masked"] * masking, *[f"into {'.'.join(into)}"] * bool(into)]
    return f"{column_name(dataset, (column, *path))} ({', '.join(how)})"


def _site(site: CallSite | None) -> tuple[str | None, int | None]:
    return (site.file, site.line) if site else (None, None)


def _caller(part: Json) -> tuple[str | None, int | None]:
    return part["caller"]["file_short"] or None, part["caller"]["line"] or None


def _grouped(found: list[tuple[str, Definition]]) -> Definitions:
    """One definition for each column, merged from all the writes of it, whatever their order."""
    parts: dict[ColumnName, list[Definition]] = {}
    for dataset, definition in found:
        key = definition.column and definition.column.lower()
        parts.setdefault((dataset, key), []).append(definition)
    grouped: Definitions = {}
    for (dataset, key), each in parts.items():
        grouped.setdefault(dataset, {})[key] = each[-1]._replace(
            type=_union(d.type for d in each),
            origin=_union(d.origin for d in each),
            sources=_union(d.sources for d in each),
            formulas=tuple(formula for chain in sorted({d.formulas for d in each}) for formula in chain),
        )
    return grouped


def _union(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(sorted({item for group in groups for item in group}))
