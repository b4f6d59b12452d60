"""The rows of an answer, with what must be said beside them."""

import html
from collections.abc import Iterable
from typing import Any, TypeVar

from spark_lineage.model import MASK

Row = TypeVar("Row")

MASK_NOTE = (
    f"{MASK} is a literal that was not recorded, as it might be a secret or data. "
    'keep_literals="code" keeps those that are typed in the code, but for keys and salts.'
)
_ROWS_SHOWN = 200


class Answer(list[Row]):
    """A list of named tuples. In a notebook it displays as a table."""

    def __init__(self, rows: Iterable[Row] = (), doubts: Iterable[str] = (), notes: Iterable[str] = ()):
        super().__init__(rows)
        self.doubts = list(doubts)
        """What could not be told. With any of these, the answer is no all-clear."""
        self.notes = list(notes)

    def _repr_html_(self) -> str:
        rows: list[Any] = self[:_ROWS_SHOWN]
        titles = [title for title in (rows[0]._fields if rows else ()) if _has_any(rows, title)]
        lines = [_line("th", titles), *(_line("td", (getattr(row, t) for t in titles)) for row in rows)]
        more = [f"… and {len(self) - len(rows):,} more rows."] * (len(self) > len(rows))
        said = [*more, *self.doubts, *self.notes] or ["Nothing found."] * (not rows)
        table = f'<table class="tex2jax_ignore">{"".join(lines)}</table>' if rows else ""
        return table + "".join(f"<p>{html.escape(text)}</p>" for text in said)


def on_masks(texts: Iterable[str | None]) -> list[str]:
    """The note for an answer that shows `***`."""
    return [MASK_NOTE] * any(text and MASK in text for text in texts)


def _has_any(rows: list[Any], title: str) -> bool:
    return any(getattr(row, title) not in (None, "", ()) for row in rows)


def _line(tag: str, values: Iterable[object]) -> str:
    def text(value: object) -> str:
        parts = value if isinstance(value, tuple) else ["" if value is None else value]
        return "<br>".join(html.escape(str(part)) for part in parts)

    return f"<tr>{''.join(f'<{tag} align=left>{text(value)}</{tag}>' for value in values)}</tr>"
