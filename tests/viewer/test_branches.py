"""A column of a union shows each of its branches."""

import pytest

from tests.query.test_branches import unions
from tests.viewer.browser import click_edge, texts


@pytest.mark.parametrize(
    ("dataset", "column", "lines"),
    [
        ("shared", "km", ["copied from db.rides.km", "km = null"]),
        ("shared", "id", ["copied from db.new.id", "id = no + 1 union at line 4, branch 2"]),
        ("rides", "day", ["copied from db.old.day", "day = to_date(started) both, branch 1"]),
        ("rides", "km", ["km = route.km both, branch 1", "km = CAST(null AS DOUBLE) both, branch 2"]),
        ("merged", "n", ["n = a + 1", "n = b * 2"]),
    ],
)
def test_the_strip_and_the_headline_have_every_branch(show, dataset, column, lines):
    page = show(*unions(), fragment=f"dataset=db.{dataset}&column={column}")
    assert texts(page, "#peek .branch") == lines
    page.keyboard.press("e")
    assert texts(page, ".page-head .branch") == lines


def test_an_edge_that_copies_does_not_show_the_constant_branch(show):
    page = show(*unions(), fragment="dataset=db.shared&column=km")
    click_edge(page, "db.rides.km → db.shared.km")
    assert "Copied unchanged" in page.inner_text("#peek")
    page.keyboard.press("e")
    assert texts(page, "#page .formula") == []
