"""`CREATE TABLE copy LIKE t` needs every column of `t`: what fills the copy relies on their order."""

import re
from typing import Any

from spark_lineage import naming, sql_text
from spark_lineage.capture import catalogs
from spark_lineage.capture.recording import Recording
from spark_lineage.model import Action
from spark_lineage.plan import events
from spark_lineage.plan.events import Change
from spark_lineage.plan.named import DOTTED
from spark_lineage.plan.values import Read, Relation, UserCall
from spark_lineage.run import Run

_LIKE = re.compile(rf"(?i)\s*create\s+table\s+(?:if\s+not\s+exists\s+)?{DOTTED}\s+like\s+({DOTTED})")


def record(spark: Any, statement: str, made_by: UserCall, run: Run) -> None:
    if not (found := _LIKE.match(sql_text.bare(statement))):
        return
    call, parts = UserCall("like", site=made_by.site), naming.split(found[1])

    def changes() -> list[Change]:
        if (lookup := catalogs.of(spark)).is_temporary(parts):
            return []
        table = lookup.table(parts)
        call.named = {(table.name, (column.name,)): None for column in table.columns}
        relation = Relation(reads={0: Read(table, call)})
        return [Change(Action.READ, events.in_memory(call, (), call.operation), None, relation)]

    Recording(call, run, spark, changes).succeeded()
