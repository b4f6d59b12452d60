"""The sheet as CSV, JSON and a workbook, which another library reads back."""

import csv
import io
import json
import sys

import openpyxl
import pytest
from click.testing import CliRunner

import spark_lineage as spl
from spark_lineage.cli import main
from spark_lineage.output import workbook
from tests.events import store_of, write

TEXTS = ["=1+1", "-qty", "007", "1e5", "https://example.org", "<r><t>&</r>", "_x0041_", "é\n日"]


@pytest.fixture(autouse=True)
def store(file_store):
    columns = dict.fromkeys(TEXTS, "/raw.a") | {"007": ""}  # a literal has no source
    return store_of(write("/out", columns, formulas={text: text for text in TEXTS}), store=file_store)


def run(*arguments, code=0):
    result = CliRunner().invoke(main, ["mapping", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_json_and_csv_have_the_rows(tmp_path):
    rows = spl.mapping()
    assert json.loads(run("-f", "json").stdout) == [row._asdict() for row in rows]
    sheet = list(csv.DictReader(io.StringIO(run("/out", "-n", "1").stdout)))
    assert [row["formula"] for row in sheet] == ["'=1+1", "'-qty", *TEXTS[2:]]
    run("-o", "sheet.JSON")
    assert (tmp_path / "sheet.JSON").read_text() == run("-f", "json").stdout


def test_every_cell_of_the_workbook_is_its_text():
    run("-o", "sheet.xlsx")
    for file in ("sheet.xlsx", io.BytesIO(run("-f", "xlsx").stdout_bytes)):
        (sheet,) = openpyxl.load_workbook(file)
        rows = spl.mapping()
        texts = [[openpyxl.utils.escape.unescape(c.value or "") for c in row] for row in sheet]
        assert texts == [list(rows[0]._fields), *([str(cell or "") for cell in row] for row in rows)]
        cells = [cell for row in sheet for cell in row if cell.value]
        assert {(c.data_type, c.number_format, c.hyperlink) for c in cells} == {("s", "@", None)}
        assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["A1"].font.b) == ("A2", "A1:O9", True)


def test_what_a_sheet_cannot_hold_is_told(store, monkeypatch):
    store.append(write("/odd\x07", {"a": ("unknown", "")}, formulas={"a": "x" * 40_000}, job="\udc80"))
    monkeypatch.setattr(workbook, "MAX_ROWS", 5)
    assert "not exactly known" in run("-o", "sheet.xlsx").stderr
    first, second, notes = book = openpyxl.load_workbook("sheet.xlsx")
    assert (book.sheetnames, first.max_row, second.max_row) == (["Mapping", "Mapping 2", "Notes"], 6, 5)
    assert (first["A2"].value, first["K2"].value) == (r"/odd\x07", r"\udc80")
    assert first["H2"].value.endswith("x … (cut: CSV and JSON have all of it)")
    assert "not exactly known" in notes["A1"].value


def test_mistakes_take_one_line_and_leave_no_file(monkeypatch, tmp_path):
    assert "nothing is called" in run("nope", "-o", "sheet.xlsx", code=2).stderr
    assert "No such file" in run("-o", "nowhere/sheet.csv", code=2).stderr
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    assert "pip install 'spark-lineage[xlsx]'" in run("-o", "sheet.xlsx", code=2).stderr
    assert not (tmp_path / "sheet.xlsx").exists()
