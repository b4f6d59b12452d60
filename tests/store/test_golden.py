"""What any release has stored keeps its meaning."""

import json
import shutil

import pytest

import spark_lineage as spl
from spark_lineage import codec
from spark_lineage.index import tables
from spark_lineage.index.tables import DERIVATION
from spark_lineage.store import packs
from tests.store import golden

STORES = [f"{number}/{form}" for number in range(1, codec.FORMAT + 1) for form in ("loose", "packed")]
ANSWERS = json.loads((golden.FOLDER / "answers.json").read_text())
LEGEND = json.loads(min((golden.FOLDER / "2/loose/events").iterdir()).read_text().splitlines()[1])[
    "legend"
]


def opened(name, folder):
    return spl.FileStore(shutil.copytree(golden.FOLDER / name, folder, dirs_exist_ok=True))


@pytest.mark.parametrize("name", STORES)
def test_a_store_gives_its_answers_before_and_after_compaction(name, folder, caplog):
    store = opened(name, folder)
    assert golden.answers(store) == ANSWERS
    store.compact()
    assert (store.reindex(), golden.answers(store), caplog.text) == ([], ANSWERS, "")
    (pack,) = (path for path in folder.rglob("*") if path.is_file())
    assert pack.name.startswith(f"open_{DERIVATION}_")


def test_an_event_that_is_there_in_every_format_counts_once(folder):
    *_, store = (opened(name, folder) for name in STORES)
    assert golden.answers(store) == ANSWERS
    assert store.compact().events == len(ANSWERS["events"])


def test_a_packs_derived_tables_are_made_again_from_its_events(folder, monkeypatch):
    monkeypatch.setattr(packs, "DERIVATION", "another")
    monkeypatch.delattr(packs.Tables, "merge")
    assert golden.answers(opened("2/packed", folder)) == ANSWERS


def test_the_stores_hold_every_value_of_format_1():
    text = json.dumps(ANSWERS["events"])
    actions = {event["action"] for event in ANSWERS["events"]}
    assert len(actions) == 16
    values = (
        "TABLE VIEW STAGE MEMORY CTAS DML CREATE_VIEW mixed shell constant row_count opaque unknown "
    )
    values += "TRANSFORMATION AGGREGATION CONDITIONAL WINDOW FILTER JOIN GROUP_BY SORT"
    assert [value for value in values.split() if f'"{value}"' not in text] == []


def test_no_stored_field_has_been_moved_or_renamed():
    today = dict(codec.LEGEND)
    assert {kind: today[kind][: len(names)] for kind, names in LEGEND.items()} == LEGEND


def test_the_same_events_give_the_same_derived_rows():
    expected = json.loads((golden.FOLDER / "derived.json").read_text())
    assert golden.derived() == expected, "raise tables.REVISION, then run python -m tests.store.golden"


@pytest.mark.parametrize("kind", LEGEND)
@pytest.mark.parametrize("name", ["1/loose", "1/packed"])
def test_a_moved_field_is_noticed(kind, name, folder, monkeypatch):
    *others, before_last, last = LEGEND[kind].split()
    monkeypatch.setitem(codec._FORMAT_1_LEGEND, kind, " ".join([*others, last, before_last]))
    monkeypatch.setattr(tables, "_decode_body", codec.decode_body)  # past its cache
    read = sorted(opened(name, folder).events(), key=lambda event: event.time)
    assert golden.named(read) != ANSWERS["events"]
