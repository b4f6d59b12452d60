"""Rows as a formatted workbook, in which every cell is text."""

import re
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, BinaryIO

from spark_lineage.errors import needs_extra
from spark_lineage.query.answer import Answer

MAX_ROWS, MAX_CELL = 1_048_575, 32_767  # Excel's, for one sheet below its header
_CUT = " … (cut: CSV and JSON have all of it)"
_WIDEST, _MOST_LINES, _LINE_HEIGHT = 60, 8, 15
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def write_workbook(
    file: BinaryIO,
    title: str,
    titles: Sequence[str],
    rows: Answer[Any],
    progress: Callable[[str, int, int], None] | None = None,
) -> None:
    """A line parts rows that differ in their first two cells. Doubts and notes get a sheet too."""
    with needs_extra("xlsx"):
        import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        text = {"num_format": "@", "valign": "top", "text_wrap": True}
        plain = book.add_format(text)
        ruled = book.add_format(text | {"top": 1, "top_color": "#C8CED6"})
        header = book.add_format(text | {"bold": True, "font_color": "white", "bg_color": "#24364B"})
        widths = [_width(name, (row[at] for row in rows)) for at, name in enumerate(titles)]
        for start in range(0, len(rows) or 1, MAX_ROWS):
            part = rows[start : start + MAX_ROWS]
            sheet = book.add_worksheet(f"{title} {start // MAX_ROWS + 1}" if start else title)
            _lay_out(sheet, len(part), widths)
            for at, name in enumerate(titles):
                sheet.write_string(0, at, name, header)
            for number, row in enumerate(part, 1):
                cells = list(map(_cell, row))
                lines = max(ceil(1.1 * len(c) / width) for c, width in zip(cells, widths, strict=True))
                sheet.set_row(number, _LINE_HEIGHT * min(lines, _MOST_LINES))
                style = plain if number > 1 and part[number - 2][:2] == row[:2] else ruled
                for at, cell in enumerate(cells):
                    _write(sheet, number, at, cell, style)
                if progress and number % 1000 == 0:
                    progress("Writing", start + number, len(rows))
        if said := [*rows.doubts, *rows.notes]:
            sheet = book.add_worksheet("Notes")
            sheet.set_column(0, 0, 2 * _WIDEST)
            for number, line in enumerate(said):
                _write(sheet, number, 0, _cell(line), plain)


def _lay_out(sheet: Any, rows: int, widths: list[int]) -> None:
    for at, width in enumerate(widths):
        sheet.set_column(at, at, width)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, rows, len(widths) - 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _write(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if not text:
        sheet.write_blank(row, column, None, style)
    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def _width(title: str, values: Any) -> int:
    longest = max((len(str(value)) for value in values if value), default=0)
    return min(max(ceil(1.1 * longest) + 1, len(title) + 4), _WIDEST)  # 4 for the filter's button


def _cell(value: object) -> str:
    text = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], "" if value is None else str(value))
    return text if len(text) <= MAX_CELL else text[: MAX_CELL - len(_CUT)] + _CUT
