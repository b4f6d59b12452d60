"""A diff or a plan, for the viewer. Neither brings a literal from a checkout into the page."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from spark_lineage.errors import ArgumentError
from spark_lineage.masking import policy, sql
from spark_lineage.model import Path
from spark_lineage.naming import DEFAULT_CATALOG
from spark_lineage.output.diff import Difference
from spark_lineage.output.marks import Json, tag_facts
from spark_lineage.output.numbering import Numbering
from spark_lineage.query.answer import Answer
from spark_lineage.query.names import column_name
from spark_lineage.query.tags import Tagged

PlanLike = Mapping[str, Any] | tuple[Any, ...] | str | os.PathLike[str]

_STATUSES = {"ok", "fails", "not_checked"}
_OF_A_JOB = ("status", "file", "line", "reason")


class Compared(Answer[Difference]):
    """The rows of a diff."""

    sides: tuple[str, str] = ("before", "after")
    """What was compared, in words."""


def of_diff(rows: Sequence[Difference]) -> Json:
    changes = [
        row._asdict() | {side: _as_recorded(getattr(row, side)) for side in ("before", "after")}
        for row in rows
    ]
    sides, doubts = getattr(rows, "sides", Compared.sides), getattr(rows, "doubts", [])
    return {"sides": sides, "changes": changes, "leaks": [], "doubts": doubts}


def of_plan(plan: PlanLike) -> Json:
    """From what `spark-lineage plan -f json` prints, its file, or the named tuple behind it."""
    what = repr(os.fspath(plan)) if isinstance(plan, str | os.PathLike) else "this"
    try:
        if isinstance(plan, str | os.PathLike):
            with open(os.path.expanduser(plan), "rb") as file:
                plan = json.load(file)
        found = _fields(plan)
        jobs, changes, leaks = (list(map(_fields, found[key])) for key in ("jobs", "changes", "leaks"))
        if unknown := {job["status"] for job in jobs} - _STATUSES:
            raise ValueError(f"a job has the status {unknown.pop()!r}")
        return {
            "sides": (f"base {found.get('base', '')[:12]}".strip(), "working tree"),
            "jobs": [{"job": job["job"]} | {key: job.get(key) for key in _OF_A_JOB} for job in jobs],
            "changes": list(map(_planned, changes)),
            "leaks": [Tagged(**{k: v for k, v in row.items() if k in Tagged._fields}) for row in leaks],
            "doubts": list(found.get("doubts", ())),
        }
    except OSError as error:
        raise ArgumentError(f"cannot read the plan {what}: {error.strerror}") from None
    except (LookupError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ArgumentError(f"{what} is not the JSON of `spark-lineage plan`: {cause}") from None


def placed(comparison: Json, numbering: Numbering) -> Json:
    """With the page's numbers. What was removed or is new has none, so each place has its name too."""
    numbers: dict[str, list[int]] = {}
    for name, numbered in numbering.items():
        numbers[name] = [numbered.at]
        for at, column in enumerate(numbered.columns):
            numbers[column_name(name, (column.name,))] = [numbered.at, at]

    def place(dataset: str, column: str | None = None, path: Path = ()) -> Json:
        name = column_name(dataset, (column,) if column else ())
        found = dict(
            zip(("dataset", "column"), numbers.get(name) or numbers.get(dataset, []), strict=False)
        )
        short = ".".join((name.removeprefix(f"{DEFAULT_CATALOG}."), *path))
        return {"name": short, "own": column, "path": path, **found}

    def change(row: Json) -> Json:
        where = place(row["dataset"], row["column"])
        return row | {"place": where, "downstream": list(map(place, row["downstream"]))}

    leaks = [
        tag_facts(row) | {"place": place(row.dataset, row.column, row.path)}
        for row in comparison["leaks"]
    ]
    return comparison | {"changes": list(map(change, comparison["changes"])), "leaks": leaks}


def _fields(row: Any) -> Json:
    return dict(row._asdict() if hasattr(row, "_asdict") else row)


def _as_recorded(texts: Iterable[str]) -> list[str]:
    return [getattr(text, "masked", text) for text in texts]


def _planned(change: Json) -> Json:
    """JSON does not say which literals came from the checkout, so all that may have are masked."""

    def shown(literal: policy.Literal, typed: str) -> str:
        is_plain = literal.type in policy.PLAIN_TYPES and not policy.has_long_number(literal.text)
        return typed if is_plain else literal.sql(shown=False)

    row = {key: change[key] for key in Difference._fields}
    for side in ("before", "after") if row["what"] in ("formulas", "column") else ():
        row[side] = [sql.masked(text, shown, str) for text in row[side]]
    return row | {"severity": change["severity"], "needed_by": change.get("needed_by", ())}
