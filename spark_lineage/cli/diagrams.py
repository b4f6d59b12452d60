"""The rows of `get_lineage` as a table, a tree or a Mermaid chart."""

import re
from collections.abc import Iterator

from spark_lineage.cli.render import table
from spark_lineage.query.lineage import LineageRow
from spark_lineage.query.names import ColumnName, column_name


def listing(rows: list[LineageRow]) -> Iterator[str]:
    about = ("lineage_kind", "job", "event_time")
    cells = (
        (r.distance, *(_label(end, r) for end in _ends(r)), r.target_status, *map(r.process.get, about))
        for r in rows
    )
    return table(("distance", "source", "target", "status", *about), cells)


def tree(root: ColumnName, upstream: bool, rows: list[LineageRow]) -> Iterator[str]:
    """Draws each edge once: a node that is met twice is unfolded where it is nearest."""
    waiting: dict[tuple[str, int], list[tuple[str | None, ColumnName, LineageRow]]] = {}
    for row in rows:
        far, (dataset, column) = _ends(row) if upstream else _ends(row)[::-1]
        waiting.setdefault((dataset, row.distance), []).append((column, far, row))

    def below(
        node: ColumnName, distance: int, indent: str
    ) -> list[tuple[ColumnName, LineageRow, str, str]]:
        dataset, column = node
        edges = waiting.get((dataset, distance), [])
        # The rows of a dataset go with each of its columns.
        found = [
            (near, far, row) for near, far, row in edges if column is None or near in (column, None)
        ]
        waiting[dataset, distance] = [edge for edge in edges if edge not in found]
        return [(far, row, indent, "├─" if at else "└─") for at, (_, far, row) in enumerate(found[::-1])]

    dataset, column = root
    yield column_name(dataset, (column,) if column else ())
    stack = below(root, 1, "")
    while stack:
        node, row, indent, branch = stack.pop()
        notes = [row.process["job"] or row.process["lineage_kind"]]
        notes += [row.process["tool"]] if "tool" in row.process else []
        if upstream and row.source_column_name and not row.target_column_name:
            notes.append("shapes the rows")
        if row.target_status == "MASKED":
            notes.append("target MASKED")
        yield f"{indent}{branch} {_label(node, row)}  [{', '.join(notes)}]"
        stack += below(node, row.distance + 1, indent + ("│  " if branch == "├─" else "   "))


def mermaid(rows: list[LineageRow]) -> Iterator[str]:
    yield "flowchart LR"
    ids: dict[ColumnName, str] = {}
    for row in rows:
        for node in _ends(row):
            if node not in ids:
                ids[node] = f"n{len(ids)}"
                label = re.sub(r"[^\w ./:()-]", lambda found: f"#{ord(found[0])};", _label(node, row))
                yield f'  {ids[node]}["{label}"]'
        yield "  {} --> {}".format(*map(ids.get, _ends(row)))


def _ends(row: LineageRow) -> tuple[ColumnName, ColumnName]:
    source = row.source_object_name, row.source_column_name
    return source, (row.target_object_name, row.target_column_name)


def _label(node: ColumnName, row: LineageRow) -> str:
    dataset, column = node
    label = column_name(dataset, (column,) if column else ())
    return f"{label} (rows)" if row.source_column_name and not column else label
