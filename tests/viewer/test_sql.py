"""The pages of columns that Spark has made from real SQL."""

import pytest
from playwright.sync_api import expect

from spark_lineage.output import page as page_module
from tests.viewer.browser import attributes, find, press, texts, visit


@pytest.fixture
def open_at(page, marts_file):
    def open_at(table, column, view="details"):
        visit(page, marts_file, f"view={view}&dataset=retail.{table}&column={column}")
        return page

    return open_at


def condition(page, start):
    return page.locator(".condition", has=page.locator(".step-line", has_text=start)).last


def test_the_statement_is_whole_with_the_columns_own_lines_lit(open_at):
    page = open_at("trend", "psum")
    assert texts(page, ".trace .formula") == ["sum_sales = sum(price)", "psum = m_lag.sum_sales"]
    assert texts(page, ".sql-box .own") == [
        "sum(price) sum_sales,",
        "select m.item, m_lag.sum_sales psum, m_lead.sum_sales nsum",
    ]
    whole = " ".join(texts(page, ".sql-box .code-line"))
    assert whole.startswith("with monthly as ( select item,")
    assert whole.endswith("and m.rn = m_lead.rn - 1")
    assert "nsum = m_lead.sum_sales" in texts(open_at("trend", "nsum"), ".trace .formula")


def test_a_condition_has_a_term_to_a_line_and_defines_its_names(open_at):
    page = open_at("growth", "growth")
    found = condition(page, "earlier.customer = later.customer")
    terms = texts(found, ".step-line .sql-line")
    assert [term.split()[0] for term in terms] == ["WHERE", "AND", "AND", "AND"]
    assert terms[3] == "AND (earlier.year_total > 0 OR later.customer = '***')"
    assert sorted(texts(found, ".definitions li")) == [
        "customer = buyer yearly, branches 1, 2",
        "sale_year = year(day) yearly, branches 1, 2",
        "year_total = sum(price * (1 - rebate)) yearly, branch 2",
        "year_total = sum(price - cost) yearly, branch 1",
    ]
    defined = texts(condition(open_at("trend", "psum"), "m.rn"), ".definitions .formula")
    assert "rn = rank() OVER (PARTITION BY item ORDER BY month(day))" in defined


def test_the_branches_of_a_union_are_named_and_one_formula_is_told_once(open_at):
    page = open_at("growth", "customer")
    assert texts(page, ".trace .formula") == ["customer = buyer", "customer = later.customer"]
    assert texts(page, ".trace .part") == ["yearly, branches 1, 2"]
    assert len(texts(page, ".sql-box .own")) == 3


def test_a_formula_that_is_made_from_one_like_it_is_told_again(open_at):
    page = open_at("channels", "price")
    assert texts(page, ".trace .formula") == ["price = sum(price)"] * 2
    assert texts(page, ".trace .part") == ["sold, branches 1, 2"]
    assert "WHERE CAST(item AS STRING) IN ('***' … 11 values)" in texts(page, ".condition .formula")


def test_the_constants_of_a_union_have_their_branches(open_at):
    assert texts(open_at("channels", "channel"), ".trace .part") == ["sold, branches 1, 2"]


def test_a_column_shows_its_own_subqueries_and_not_those_of_others(open_at):
    page = open_at("buckets", "bucket1")
    (formula,) = texts(page, ".trace .formula")
    assert "SELECT avg(cost) FROM in_store WHERE price BETWEEN 1 AND 20" in formula
    assert texts(page, ".condition .formula") == ["WHERE id = 1"]
    lit = " ".join(texts(page, ".sql-box .own"))
    assert lit.endswith("end bucket1,")
    assert "21" not in lit


def test_what_shaped_the_rows_has_the_kind_of_join_grouping_and_limit(open_at):
    page = open_at("by_brand", "sales")
    assert sorted(texts(page, ".condition .step-line .formula")) == [
        "GROUP BY ROLLUP (brand, label)",
        "LATERAL VIEW explode(labels)",
        "LEFT JOIN ON item = id",
        "LIMIT 10",
    ]
    assert texts(condition(page, "LEFT JOIN"), ".column-link") == [
        "retail.in_store.item",
        "retail.items.id",
    ]
    assert texts(page, ".condition .step-line .indirect") == []  # so an explode is not called a filter
    assert "A count for each group of ROLLUP (brand, label)" in texts(page, ".note p")


def test_a_sql_file_is_shown_at_its_own_lines(open_at):
    page = open_at("by_brand", "markup")
    assert texts(page, ".sql-box .own") == ["5 sum(price) / sum(cost) as markup"]
    press(page, "by_brand.sql:5", ".trace")
    assert texts(page, "#page h2") == ["tests/viewer/by_brand.sql"]
    assert texts(page, ".current") == ["5 sum(price) / sum(cost) as markup markup"]
    assert "left join → retail.by_brand" in texts(page, ".listing .chip")
    find(page, "marts.py")
    assert "explode → retail.by_brand" in texts(page, ".listing .chip")


def test_of_many_statements_from_one_line_the_code_view_opens_the_selections(open_at):
    page = open_at("trend", "nsum", "code")
    assert texts(page, ".query[open] > summary") == ["SQL of retail.trend"]
    expect(page.locator(".sql .own", has_text="nsum")).to_be_in_viewport()
    page = open_at("in_store", "cost", "impact")
    page.locator("tr", has_text="bucket2").locator(".site").click()
    assert texts(page, ".query[open] > summary") == ["SQL of retail.buckets"]
    assert texts(page, ".current .chip") == ["bucket2"]


def test_each_line_of_inline_sql_has_the_columns_that_it_makes(open_at):
    page = open_at("takings", "gross", "code")
    lines = page.locator(".statement", has_text="takings USING").locator(".code-line:has(.made)")
    assert [text.split(maxsplit=1)[1] for text in texts(lines, ":scope")] == [
        "sum(price) AS gross, gross",
        "max(rebate) AS best_rebate best_rebate",
    ]
    assert attributes(lines, ":scope", "class") == ["code-line marked own", "code-line marked"]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("WHERE a BETWEEN 1 AND 2 AND b = ' AND '", ["WHERE a BETWEEN 1 AND 2", "  AND b = ' AND '"]),
        (
            "WHERE CASE WHEN a AND b THEN 1 END = 1 OR t.and",
            ["WHERE CASE WHEN a AND b THEN 1 END = 1", "  OR t.and"],
        ),
        (
            "LEFT JOIN ON left(a, 1) = b AND `x and y` IS DISTINCT FROM c",
            ["LEFT JOIN ON left(a, 1) = b", "  AND `x and y` IS DISTINCT FROM c"],
        ),
        ("WHERE (a AND ) ) END (", ["WHERE (a AND ) ) END ("]),
        ("", []),
    ],
)
def test_only_the_white_space_of_a_condition_changes(context, text, lines):
    page = context.new_page()
    script = f"""(text) => {{ {page_module._bundle("sql.js")}
        const typed = ({{ tokens }}) => tokens.map((token) => token.space + token.text).join("");
        return formulaLines(text, true).map(typed);
    }}"""
    assert page.evaluate(script, text) == lines
    page.close()
