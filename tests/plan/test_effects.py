"""Only a write that is known to leave no earlier row retires lineage."""

import doctest

import pytest

from spark_lineage.model import Domain
from spark_lineage.plan import effects
from spark_lineage.plan.effects import OVERWRITE_MODE, Mode, Storage, WriteFacts

DYNAMIC = {OVERWRITE_MODE: "DYNAMIC"}
TABLE, VIEW = Domain.TABLE, Domain.VIEW


def effect(mode, storage=None, defines=None, settings=None, **options):
    facts = WriteFacts(
        mode, defines, options, lambda: storage, lambda key: (settings or {}).get(key, "")
    )
    return " ".join(effects.of(facts))


@pytest.mark.parametrize(
    ("mode", "defines", "wanted"),
    [
        (Mode.NEW, TABLE, "create CTAS"),
        (Mode.REPLACE, TABLE, "create CTAS"),
        (Mode.APPEND, TABLE, "append DML"),
        (Mode.APPEND, None, "append DML"),
        (Mode.OVERWRITE_SOME, None, "append DML"),
        (Mode.REPLACE, VIEW, "create CREATE_VIEW"),
        (Mode.OVERWRITE, VIEW, "overwrite CREATE_VIEW"),
    ],
)
def test_these_need_no_look_at_the_target(mode, defines, wanted):
    assert effect(mode, None, defines) == wanted


@pytest.mark.parametrize(
    ("format", "mode", "static", "dynamic"),
    [
        ("parquet", Mode.NEW, "overwrite", "overwrite"),
        ("parquet", Mode.OVERWRITE, "overwrite", "append"),
        ("parquet", Mode.TRUNCATE, "overwrite", "overwrite"),
        ("hive", Mode.OVERWRITE, "append", "append"),
        ("delta", Mode.OVERWRITE, "overwrite", "append"),
        ("delta", Mode.OVERWRITE_ALL, "overwrite", "append"),
        ("iceberg", Mode.OVERWRITE, "overwrite", "append"),
        ("iceberg", Mode.OVERWRITE_ALL, "overwrite", "overwrite"),
        ("iceberg", Mode.OVERWRITE_PARTITIONS, "append", "append"),
    ],
)
def test_a_partitioned_target_follows_the_session(format, mode, static, dynamic):
    found = [effect(mode, Storage(format, True), settings=settings) for settings in ({}, DYNAMIC)]
    assert found == [f"{static} DML", f"{dynamic} DML"]
    assert effect(mode, Storage(format), settings=DYNAMIC) == "overwrite DML"


def test_an_option_outranks_the_table_and_the_session():
    table = Storage("parquet", True, {"partitionoverwritemode": "dynamic"})
    assert effect(Mode.OVERWRITE, table) == "append DML"
    assert (
        effect(Mode.OVERWRITE, table, None, DYNAMIC, partitionoverwritemode="static") == "overwrite DML"
    )


def test_a_setting_that_the_server_hides_may_be_dynamic():
    assert effect(Mode.OVERWRITE, Storage("parquet", True), None, {OVERWRITE_MODE: None}) == "append DML"


@pytest.mark.parametrize("option", ["replacewhere", "replaceusing", "replaceon"])
def test_an_option_selects_rows_where_the_format_knows_it(option):
    assert effect(Mode.OVERWRITE, Storage("delta"), **{option: "x"}) == "append DML"
    assert effect(Mode.REPLACE, None, TABLE, **{option: "x"}) == "append DML"
    assert effect(Mode.OVERWRITE, Storage("csv"), **{option: "x"}) == "overwrite DML"


def test_save_as_table_drops_the_table_but_not_deltas_partitions_or_a_chosen_location():
    assert effect(Mode.OVERWRITE, Storage("parquet", True), TABLE, DYNAMIC) == "overwrite CTAS"
    assert effect(Mode.OVERWRITE, Storage("parquet", True), TABLE, DYNAMIC, path="/p") == "append DML"
    assert effect(Mode.OVERWRITE, Storage("delta", True), TABLE, DYNAMIC) == "append DML"


@pytest.mark.parametrize("mode", [Mode.NEW, Mode.OVERWRITE, Mode.OVERWRITE_ALL])
@pytest.mark.parametrize("format", ["hudi", "paimon", "kafka", "mongodb", ""])
def test_a_connector_that_we_do_not_know_may_keep_rows(mode, format):
    assert effect(mode, Storage(format)) == "append DML"


def test_the_example_holds():
    assert doctest.testmod(effects) == (0, 1)
