"""The definitions in a JSON report, for a diff."""

from collections.abc import Iterator, Sequence

from spark_lineage.errors import ArgumentError
from spark_lineage.model import Constant, Step
from spark_lineage.output.document import FORMAT_VERSION, Json
from spark_lineage.query.definitions import (
    Code,
    Definition,
    Definitions,
    Formula,
    Place,
    Reading,
    Rename,
    grouped,
    source_text,
)
from spark_lineage.query.names import ColumnName
from spark_lineage.walk import bottom_up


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
        names = ((roots[source["id"]], _caller(source)) for source in target["source_dfs"])
        read = tuple(Reading(name, name, "", place) for name, place in names)
        found.append((dataset, Definition(None, sources=read, place=_caller(target))))
        found += ((dataset, _of_trace(*trace, target, roots)) for trace in _traces(document, target))
    return grouped(found)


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
    formulas = tuple(map(_formula, sorted(steps, key=lambda step: step["column"])))
    place = _caller(steps[-1] if steps else target)
    return Definition(
        column=column,
        origin=(trace["origin"],) if column else (),
        sources=tuple(
            Reading(
                source_text(name, s["col"], s["path"], s["subtype"], s["masking"]), name, s["col"], place
            )
            for s in trace["sources"]
            for name in [roots[s["src_id"]]]
        ),
        formulas=formulas,
        place=place,
        chains=(_without_repeats(formulas),),
    )


def _without_repeats(formulas: Sequence[Formula]) -> tuple[str, ...]:
    """A trace repeats a formula for each run. It is applied twice if one code has it on two lines."""
    places: dict[tuple[str, str], list[Place]] = {}
    found = {}
    for formula in formulas:
        seen = places.setdefault((formula.text, formula.code.digest), [])
        seen += [formula.place] * (formula.place not in seen)
        found[formula.text, seen.index(formula.place)] = formula.text
    return tuple(found.values())


def _formula(step: Json) -> Formula:
    constants = tuple(
        Constant(**{key: one[key] for key in Constant._fields if key in one})
        for one in step.get("constants", ())
    )
    made = Step(0, step["column"], step["expression"], constants=constants)
    return Formula.of(made, _caller(step), Code(step.get("code_digest", ""), step.get("commit", "")))


def _caller(part: Json) -> Place:
    caller = part["caller"]
    return caller.get("file", caller["file_short"]) or None, caller["line"] or None
