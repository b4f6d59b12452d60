"""The code that the viewer quotes: calls, formulas, their lines, and the statements around them."""

from functools import cache
from typing import Any

from spark_lineage.model import CallSite, Event, Statement, Step
from spark_lineage.output.numbering import Row, Table, trimmed
from spark_lineage.plan.sql_places import SqlPlaces
from spark_lineage.plan.values import Formula

_MOST_ALIKE = 20  # places in one statement that a formula fits equally well


class Quotes:
    """Each statement and each line is listed once, however many writes refer to it."""

    def __init__(self) -> None:
        self._statements = Table[Statement]()
        self._sites = Table[tuple[int, int, str]]()
        self._sql = Table[str]({"": 0})

    def tables(self) -> dict[str, Any]:
        return {"statements": list(self._statements), "sites": list(self._sites), "sql": list(self._sql)}

    def of(self, event: Event) -> dict[str, list[Row]]:
        quoted = {
            (statement.file, statement.line + at): statement
            for statement in event.statements
            for at in range(statement.text.count("\n") + 1)
        }
        places = cache(SqlPlaces)

        def site(place: CallSite | None) -> int:
            """From 1, so that 0 means none."""
            if place is None:
                return 0
            statement = quoted.get((place.file, place.line)) or Statement(place.file, place.line, "")
            return 1 + self._sites[self._statements[statement], place.line, place.function]

        def step(one: Step) -> Row:
            sql = event.call(one.call).sql
            in_sql = [one.sql_line, _offset(places(sql), sql, one), one.part] if one.sql_line else []
            own = site(event.site(one)) if one.file else 0
            return trimmed([one.call, one.column, one.expression, one.parents, own, *in_sql], 3)

        calls = [
            [c.operation, site(c.site), c.parents, c.args, list(map(site, c.callers)), self._sql[c.sql]]
            for c in event.calls
        ]
        return {"calls": [trimmed(c, 1) for c in calls] or [[""]], "steps": list(map(step, event.steps))}


def _offset(places: SqlPlaces, sql: str, step: Step) -> int:
    """Where a formula starts in its statement, from 1 and in JavaScript's units. 0 if it is not found.

    An event has only the line and the part, and a statement may be all on one line.
    """
    formula = Formula(None, step.column, (step.expression,), ())  # type: ignore[arg-type]
    for _ in range(_MOST_ALIKE):  # Of places that fit equally well, each is given in turn.
        if not (place := places.of(formula)):
            break
        if place.part == step.part and 1 + sql.count("\n", 0, place.offset) == step.sql_line:
            return 1 + len(sql[: place.offset].encode("utf-16-le", "surrogatepass")) // 2
    return 0
