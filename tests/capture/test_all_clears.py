"""What must be recorded of a job for `check`, `impact` and `unused` to be right about it."""

import pytest

import spark_lineage as spl
from spark_lineage.capture import worker
from tests.sparks import sends_python


def leaks(store):
    worker.flush()
    return sorted(f"{row.dataset.split('/')[-1]}.{row.column}" for row in spl.check_tag(store=store))


def unused(name, store):
    worker.flush()
    return [row.column for row in spl.unused_columns(name, store=store)]


@pytest.mark.both
def test_only_an_external_table_leaves_its_files(shop, store, tmp_path):
    shop.sql(f"CREATE TABLE ext (amt double) USING parquet OPTIONS (path '{tmp_path}/left')")
    shop.table("o").select("amt").write.insertInto("ext")
    shop.table("o").select("amt").write.saveAsTable("own")
    shop.sql("DROP TABLE ext")
    shop.sql("DROP TABLE own")
    spl.tag("o.amt", store=store)
    assert leaks(store) == ["left.amt"]


@pytest.mark.both
def test_a_table_like_another_needs_its_columns(shop, store):
    shop.sql("CREATE TABLE twin LIKE r")
    shop.sql("INSERT INTO twin SELECT id, 0 FROM r")
    assert unused("r", store) == []
    assert [row.why for row in spl.impact("r.amt", store=store)] == ["NAMED"]
    assert "must stop writing it" in spl.impact("twin.amt", store=store).notes[0]


@pytest.mark.both
@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, ["b"]),
        ({"mode": "failFast"}, []),
        ({"mode": "DROPMALFORMED"}, []),
        ({"enforceSchema": False}, []),
    ],
)
def test_a_strict_csv_reader_needs_every_position(shop, store, tmp_path, options, wanted):
    (path := tmp_path / "in.csv").write_text("a,b\n1,2\n")
    read = shop.read.schema("a int, b int").options(header=True, **options).csv(str(path))
    read.select("a").write.parquet(str(tmp_path / "out"))
    assert unused("in.csv", store) == wanted


def test_a_corrupt_record_that_the_session_or_a_table_names(shop, store, tmp_path):
    (path := tmp_path / "in.json").write_text('{"id": "x", "mail": "a@b"}\n')
    schema, key = "id int, mail string, bad string", "spark.sql.columnNameOfCorruptRecord"
    shop.conf.set(key, "bad")
    try:
        shop.read.json(str(path), schema).select("id", "bad").write.parquet(str(tmp_path / "one"))
    finally:
        shop.conf.unset(key)
    options = f"path '{path}', columnNameOfCorruptRecord 'bad'"
    shop.sql(f"CREATE TABLE parsed ({schema}) USING json OPTIONS ({options})")
    shop.table("parsed").select("id", "bad").write.parquet(str(tmp_path / "two"))
    spl.tag("parsed.mail", store=store)
    assert leaks(store) == ["one.bad", "two.bad"]


@pytest.mark.both
def test_a_corrupt_record_under_another_name(shop, store, tmp_path):
    (path := tmp_path / "in.json").write_text('{"id": "x", "mail": "a@b"}\n')
    read = shop.read.json(str(path), "id int, mail string, bad string", columnNameOfCorruptRecord="bad")
    read.select("id", "bad").write.parquet(str(tmp_path / "out"))
    spl.tag("in.json.mail", store=store)
    assert leaks(store) == ["out.bad"]


@sends_python
def test_the_size_of_an_rdd_takes_no_values(shop, store):
    df = shop.table("r")
    size, is_empty = df.rdd.getNumPartitions(), df.rdd.isEmpty()
    assert size and not is_empty
    assert unused("r", store) == ["id", "amt"]
    df.rdd.first()
    assert unused("r", store) == []
