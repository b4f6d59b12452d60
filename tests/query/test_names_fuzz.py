"""Seeded properties of the code that parses names, paths, URLs and SQL."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_lineage import naming, sql_text, urls
from tests.fuzzing import FOLDERS, NOISE, PASSWORD, ROOT, SECRET, WORD, fuzz, secrets


@fuzz
@given(st.lists(NOISE.filter(bool), min_size=1, max_size=4))
def test_split_undoes_join(parts):
    assert naming.split(naming.join(parts)) == parts


@fuzz
@given(NOISE)
def test_any_text_is_a_name_or_is_refused(text):
    try:
        parts = naming.split(text)
    except ValueError as error:
        assert "is not a name" in str(error)
    else:
        assert naming.split(naming.join(parts)) == parts


@fuzz
@given(st.lists(WORD, min_size=2, max_size=3))
def test_a_table_has_one_name(parts):
    typed = " . ".join(f"`{part.swapcase()}`" for part in parts)
    assert naming.table_name(naming.split(typed)) == naming.table_name(parts)


@fuzz
@given(ROOT, NOISE)
def test_naming_a_path_again_changes_nothing(root, rest):
    name = naming.path_name(root + rest)
    assert naming.path_name(name) == name


@fuzz
@given(
    ROOT, FOLDERS, st.sampled_from(["", "/", "//", "/.", "/*", "/*.csv", "/day=1/", "/a=1/b=*/x.csv"])
)
def test_an_ending_is_no_part_of_a_dataset(root, folders, ending):
    assert naming.path_name(root + folders + ending) == root + folders


@fuzz
@given(WORD, PASSWORD, FOLDERS)
def test_a_path_loses_its_login(user, password, folders):
    assert naming.path_name(f"s3a://{user}:{password}@bucket/{folders}") == f"s3://bucket/{folders}"


JDBC_URLS = [
    "jdbc:postgresql://me:{}@host/db",
    "jdbc:postgresql://host:5432/db?user=me&password={}",
    "jdbc:mysql://host/db?password={}&user=me",
    "jdbc:sqlserver://host;databaseName=db;password={{{}}}",
    "jdbc:db2://host:50000/db:user=me;password={};",
    "jdbc:oracle:thin:me/{}@host:1521/db",
]


@pytest.mark.parametrize("url", JDBC_URLS)
@fuzz
@given(PASSWORD)
def test_a_password_changes_no_jdbc_name(url, password):
    assert naming.jdbc_name(url.format(password), ["t"]) == naming.jdbc_name(url.format("x"), ["t"])


@pytest.mark.parametrize("url", JDBC_URLS)
@fuzz
@given(st.data())
def test_a_url_loses_its_password(url, data):
    # Unless it is in braces, a setting's value ends where the next setting starts.
    password = data.draw(secrets("a1/?:@#=%!$+,()") if "password={}" in url else PASSWORD)
    assert SECRET not in urls.public_in(url.format(password))


@fuzz
@given(NOISE)
def test_no_text_breaks_a_parser(text):
    for name in (naming.path_name(text), naming.files_name(text), naming.jdbc_name(text, ["t"])):
        assert name
    assert "".join("".join(token.text for token in sql_text.tokens(text)).split()) == "".join(
        text.split()
    )
