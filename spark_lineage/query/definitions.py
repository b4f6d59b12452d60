"""What defines each written column, apart from where the code stands: what a diff compares."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from spark_lineage.model import CallSite, Derivation, Event, Path
from spark_lineage.output.document import FORMAT_VERSION
from spark_lineage.query.names import column_name
from spark_lineage.store.index import Index
from spark_lineage.walk import bottom_up


class Definition(NamedTuple):
    column: str | None  # None for the conditions on rows
    type: tuple[str, ...] = ()
    origin: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    formulas: tuple[str, ...] = ()
    site: tuple[str | None, int | None] = (None, None)


NOTHING = Definition(None)

Definitions = dict[str, dict[str | None, Definition]]
"""By dataset, then by lower-case column."""

Cell = tuple[str, str | None]


def from_events(index: Index, events: Iterable[Event], rename: Callable[[str], str]) -> Definitions:
    """Sources are those that each write read, so a change shows once, where it was made."""
    found = []
    for event in events:
        dataset = rename(index.display_name(event.target, event.time))
        names = [rename(index.display_name(source.dataset, event.time)) for source in event.sources]
        types = {column.name: (column.type,) for column in event.target.columns}
        write = _site(event.calls[-1].site if event.calls else None)
        found.append((dataset, Definition(None, sources=tuple(names), site=write)))
        for derivation in event.columns + event.rows:
            column, origin, inputs, steps, _ = derivation
            sources = (
                _source(names[i.source], i.column, i.path, i.subtype, i.masking, i.into) for i in inputs
            )
            site = _site(event.calls[event.steps[steps[-1]].call].site) if steps else write
            described = types.get(column, ()), (str(origin),) if column else (), tuple(sources)
            found.append(
                (dataset, Definition(column or None, *described, _formulas(event, derivation), site))
            )
    return _grouped(found)


def from_report(
    document: dict[str, Any], rename: Callable[[str], str]
) -> tuple[Definitions, dict[Cell, set[Cell]]]:
    """Also what lies downstream of each column. A report's traces reach back to the raw data."""
    if (version := document["meta"]["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"a report has format {version}, which needs a newer spark-lineage")
    roots = {source["id"]: rename(source["dataset"]) for source in document["sources"]}
    found = []
    downstream: dict[Cell, set[Cell]] = {}
    for target in document["targets"]:
        dataset = rename(target["name"])
        rows = {"sources": target["row_sources"], "steps": target.get("row_steps", [])}
        read = tuple(roots[source["id"]] for source in target["source_dfs"])
        found.append((dataset, Definition(None, sources=read, site=_caller(target))))
        for column, trace in [(None, rows), *target["traces"].items()]:
            sources = (
                _source(roots[s["src_id"]], s["col"], s["path"], s["subtype"], s["masking"])
                for s in trace["sources"]
            )
            steps = [step for step in trace["steps"] if "dataset" not in step]
            # Only the order of the steps that make one name is sure to matter.
            formulas = (
                _formula(s["column"], s["expression"]) for s in sorted(steps, key=lambda s: s["column"])
            )
            origin = (trace["origin"],) if column else ()
            site = _caller(steps[-1] if steps else target)
            found.append(
                (dataset, Definition(column, (), origin, tuple(sources), tuple(formulas), site))
            )
            for step in (step for step in trace["steps"] if "dataset" in step):
                downstream.setdefault((step["dataset"], step["column"].lower()), set()).add(
                    (target["name"], column)
                )
                downstream.setdefault((step["dataset"], None), set()).add((target["name"], None))
    return _grouped(found), downstream


def _formulas(event: Event, derivation: Derivation) -> tuple[str, ...]:
    """In the order of their operands, which does not depend on the order of the lines."""

    def ordered(steps: Iterable[int]) -> list[int]:
        return sorted(steps, key=lambda at: event.steps[at][1:3])

    steps = bottom_up(ordered(derivation.steps), lambda at: ordered(event.steps[at].parents))
    return tuple(_formula(*event.steps[at][1:3]) for at in steps)


def _formula(column: str, expression: str) -> str:
    return f"{column} = {expression}" if column else expression


def _source(dataset: str, column: str, path: Path, subtype: str, masking: bool, into: Path = ()) -> str:
    how = [subtype.lower(), *["masked"] * masking, *[f"into {'.'.join(into)}"] * bool(into)]
    return f"{column_name(dataset, (column, *path))} ({', '.join(how)})"


def _site(site: CallSite | None) -> tuple[str | None, int | None]:
    return (site.file, site.line) if site else (None, None)


def _caller(part: dict[str, Any]) -> tuple[str | None, int | None]:
    return part["caller"]["file_short"] or None, part["caller"]["line"] or None


def _grouped(found: list[tuple[str, Definition]]) -> Definitions:
    """Several writes may define one column. Their order is no part of it."""
    parts: dict[tuple[str, str | None], list[Definition]] = {}
    for dataset, definition in found:
        parts.setdefault((dataset, definition.column and definition.column.lower()), []).append(
            definition
        )
    grouped: Definitions = {}
    for (dataset, key), each in parts.items():
        types, origins, sources = (
            tuple(sorted({item for d in each for item in getattr(d, aspect)}))
            for aspect in ("type", "origin", "sources")
        )
        formulas = tuple(formula for chain in sorted({d.formulas for d in each}) for formula in chain)
        merged = Definition(each[-1].column, types, origins, sources, formulas, each[-1].site)
        grouped.setdefault(dataset, {})[key] = merged
    return grouped
