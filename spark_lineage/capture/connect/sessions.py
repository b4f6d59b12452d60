"""What we know of a job's session on a Connect server."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

MAX_SCHEMAS = 1000


@dataclass
class Session:
    plain_functions: set[str] = field(default_factory=set)  # table functions with no `analyze`
    definitions: dict[str, str] = field(default_factory=dict)  # the SQL of views and functions, by name
    schemas: dict[int, Any] = field(default_factory=dict)  # by plan id; None where we must not ask
    # From the name that a temporary view was made under, to all that it has had.
    renamed_views: dict[str, set[str]] = field(default_factory=dict)
    temporary_functions: set[str] | None = None  # None until we have asked
    function_plans: dict[str, str] = field(default_factory=dict)  # by our query for a function's body
    graphs: dict[str, Any] = field(default_factory=dict)  # its Declarative Pipelines, by id
    keeps_reads: bool | None = None
    # These count the job's requests that may have changed the session, and those that wrote a table.
    changes: int = 0
    table_writes: int = 0

    def remember(self, plan_id: int, schema: Any) -> None:
        self.schemas[plan_id] = schema
        for oldest in list(self.schemas)[:-MAX_SCHEMAS]:
            self.schemas.pop(oldest, None)


_sessions: "WeakKeyDictionary[Any, Session]" = WeakKeyDictionary()


def of(client: Any) -> Session:
    return _sessions.get(client) or _sessions.setdefault(client, Session())
