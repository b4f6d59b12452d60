"""mypy checks this file, and fails if an ignored mistake is not found."""
# mypy: warn-unused-ignores

from typing import assert_type

import spark_lineage as spl


def use(store: spl.FileStore) -> None:
    assert_type(spl.impact("sales.total", store=store)[0].line, int | None)
    spl.impcat("sales.total")  # type: ignore[attr-defined]
    spl.why("sales.total", store=3)  # type: ignore[arg-type]
