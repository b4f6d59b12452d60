"""A cluster runs mixed versions: this one, beside the first release and beside a later one."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

import pytest

import spark_lineage as spl
from spark_lineage.store import codec, packs
from spark_lineage.store.testing import copy, sources
from tests.events import event, store_of, write
from tests.store import golden

ROOT = Path(__file__).parents[2]
FIRST_RELEASE = "4fa5cc9"


def python(version, *arguments):
    """In a process that imports the package in the folder `version`."""
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": ""}
    return subprocess.run(command, cwd=version, env=environment, capture_output=True, text=True)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "spark_lineage"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(version := tmp_path_factory.mktemp("released"), filter="data")
    return version


@pytest.mark.parametrize("form", ["loose", "open", "closed"])
def test_the_first_release_refuses_and_destroys_nothing(released, folder, form, monkeypatch):
    store = store_of(copy("a", "b", 1), store=spl.FileStore(folder))
    if form != "loose":
        monkeypatch.setattr(packs, "_CLOSED", 0 if form == "closed" else 10**9)
        store.compact()
    appends = "import sys, spark_lineage as spl; from spark_lineage.store.testing import copy\n"
    python(released, "-c", appends + "spl.FileStore(sys.argv[1]).append(copy('b', 'c', 2))", folder)
    before = files(folder)
    assert sum(data.startswith(b'{"format":1,') for data in before.values()) == 1
    for command in ("check", "compact"):
        done = python(released, "-m", "spark_lineage", command, "--store", folder)
        (line,) = done.stderr.splitlines()
        assert (done.returncode, line.partition(" has ")[2]) == (
            2,
            "format 2, which needs a newer spark-lineage: upgrade it",
        )
    assert files(folder) == before
    assert sources(store, "c") == ["b", "a"]


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """Each addition is one line of the model."""
    version = tmp_path_factory.mktemp("later")
    model = shutil.copytree(ROOT / "spark_lineage", version / "spark_lineage") / "model.py"
    text = model.read_text().replace('STAMP = ("id",', 'STAMP = ("galaxy", "id",')
    for line, added in {
        "\n    @property\n    def column_subtype": "    weight: int = 0\n",
        "\n    def call(self": '    galaxy: str = ""\n    mood: str = ""\n',
        '    SORT = "SORT"\n': '    GUESS = "GUESS"\n',
    }.items():
        assert text.count(line) == 1
        text = text.replace(line, added + line)
    model.write_text(text)
    return version


LATER_WRITES = """
import sys, spark_lineage as spl
from spark_lineage.model import Subtype
from spark_lineage.store.testing import copy
store, event = spl.FileStore(sys.argv[1]), copy("a", "b", 1)._replace(galaxy="M31", mood="calm")
store.append(event._replace(keys=(event.keys[0]._replace(weight=7, subtype=Subtype.GUESS),)))
sys.argv[2] == "packed" and store.compact()
"""
LATER_READS = """
import sys, spark_lineage as spl
store = spl.FileStore(sys.argv[1])
event = min(store.events(), key=lambda event: event.time)
print(event.galaxy, event.mood, event.keys[0].weight, event.keys[0].subtype, store.index().problems)
"""


@pytest.mark.parametrize("form", ["loose", "packed"])
def test_what_a_later_release_adds_survives_compaction_and_copying(later, folder, tmp_path, form):
    assert python(later, "-c", LATER_WRITES, folder, form).stderr == ""
    store = store_of(copy("b", "c", 2), store=spl.FileStore(folder))
    assert store.compact()[1:] == (2, [])
    assert sources(store, "c") == ["b", "a"]
    assert store.index().problems == ["events hold 'GUESS': upgrade spark-lineage to read them exactly"]
    store_of(*store.events(), store=spl.FileStore(tmp_path / "copy"))
    for each in (folder, tmp_path / "copy"):
        assert python(later, "-c", LATER_READS, each).stdout == "M31 calm 7 GUESS []\n"


def test_a_pack_that_a_later_revision_derived_is_read_and_left_alone(folder, monkeypatch):
    store = store_of(copy("a", "b", 1), store=spl.FileStore(folder))
    with monkeypatch.context() as patch:
        patch.setattr(packs, "DERIVATION", "999x0")
        store.compact()
    before = files(folder)
    store.append(copy("b", "c", 2))
    assert store.compact() == (1, 1, [])
    assert (before.items() < files(folder).items(), sources(store, "c")) == (True, ["b", "a"])


def newer(made, old="", new="", **keys):
    stamp, body = codec.encode(made).decode().splitlines()
    assert old in body
    return codec.decode(f"{stamp}\n{json.dumps(json.loads(body.replace(old, new)) | keys)}".encode())


def warehouse(*more):
    people = write("db.people", {"mail": "/in.mail", "fax": ""})
    tag = event("tag", "db.people", field=("mail",), value="pii")
    return store_of(people, tag, write("db.hashed", {"mail": "db.people.mail!"}), *more)


ALL_CLEARS = {
    "check": lambda store: spl.check_tag(allow=["db.*"], store=store),
    "check of a tag that may be in that part": lambda store: spl.check_tag("other", store=store),
    "unused": lambda store: spl.unused_columns(store=store),
    "impact": lambda store: spl.impact("people.fax", store=store),
    "diff": lambda store: spl.diff(store, store),
}
EXPORT = write("db.out", {"to": "db.people.mail"})


@pytest.mark.parametrize("question", ALL_CLEARS)
@pytest.mark.parametrize("value", ["overwrite", "IDENTITY", "kept", "DML", "TABLE"])
def test_an_unknown_value_allows_no_all_clear(question, value, caplog):
    store = warehouse(newer(EXPORT, f'"{value}"', '"newer"'))
    with pytest.raises(spl.IncompleteError, match=r"cannot tell that .* events hold 'newer': upgrade"):
        ALL_CLEARS[question](store)
    assert "out" in {row.dataset.rpartition(".")[2] for row in spl.impact("people.mail", store=store)}
    assert "'newer'" in caplog.text


@pytest.mark.parametrize("question", ALL_CLEARS)
def test_a_damaged_file_allows_no_all_clear(question, folder):
    store = store_of(*warehouse().events(), store=spl.FileStore(folder))
    (folder / "events/cut.json").touch()
    with pytest.raises(spl.IncompleteError, match=r"cut\.json is damaged"):
        ALL_CLEARS[question](store)


def test_an_event_says_what_a_reader_needs_to_know():
    def problems(made):
        return warehouse(made).index().problems

    assert problems(newer(EXPORT, colour="red")) == []
    assert problems(newer(EXPORT, '"overwrite"', '"start"', needs=[])) == []
    assert problems(newer(EXPORT, colour="red", part=1, needs=["part", "rows"])) == [
        "events hold 'part': upgrade spark-lineage to read them exactly"
    ]


def test_a_record_may_be_an_object_or_have_its_fields_in_any_order():
    drop = event("drop", "db.t")
    assert newer(drop, target={"domain": "TABLE", "name": drop.target.name}) == drop
    assert newer(drop, target=["TABLE", drop.target.name], legend={"Dataset": "domain name"}) == drop


def test_an_event_with_unknown_parts_may_be_stamped_anew_but_not_changed():
    made = newer(EXPORT, colour="red")
    assert b'"colour": "red"' in codec.encode(made._replace(time=5))
    with pytest.raises(spl.ArgumentError, match="can be copied, not changed"):
        codec.encode(made._replace(job="other"))


def test_a_reader_of_format_1_may_need_columns_that_it_did_not_record(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LINEAGE_CACHE", str(tmp_path / "cache"))
    old, new = (
        spl.FileStore(shutil.copytree(golden.FOLDER / format / "packed", tmp_path / format))
        for format in "12"
    )
    for answer in (spl.unused_columns, partial(spl.impact, "/in/people.fax")):
        assert answer(store=old) == answer(store=new)
        assert any("0.1.0" in doubt for doubt in answer(store=old).doubts)
        assert not any("0.1.0" in doubt for doubt in answer(store=new).doubts)
