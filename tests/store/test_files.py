import hashlib
import logging
import os
import pickle
import subprocess
import sys
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import spark_lineage as spl
from spark_lineage.errors import DamagedError, NewerFormatError
from spark_lineage.store import codec, packs
from spark_lineage.store.testing import StoreSuite, copy, sources
from tests.events import store_of, write
from tests.stress import stress


@pytest.fixture
def store(folder):
    return store_of(copy("a", "b", 1), copy("b", "c", 2), store=spl.FileStore(folder))


class TestMemory(StoreSuite):
    @pytest.fixture
    def connect(self):
        store = spl.MemoryStore()
        return lambda: store


class TestLocalFolder(StoreSuite):
    @pytest.fixture
    def connect(self, folder):
        return lambda: spl.FileStore(folder)


class TestAlwaysCompacted(StoreSuite):
    @pytest.fixture
    def connect(self, folder):
        def connect():
            spl.FileStore(folder).compact()
            return spl.FileStore(folder)

        return connect


class TestUrl(StoreSuite):
    @pytest.fixture
    def connect(self):
        url = f"memory://{uuid.uuid4().hex}/lineage/"
        return lambda: spl.FileStore(url)


class TestOwnStore(StoreSuite):
    @pytest.fixture
    def connect(self):
        kept = []

        class ListStore(spl.LineageStore):
            def append(self, event):
                kept.append(codec.encode(event))

            def events(self):
                return map(codec.decode, reversed(kept * 2))

        return ListStore


def test_an_append_makes_one_file_and_imports_little(folder):
    script = f"""
import sys, spark_lineage as spl
from spark_lineage.model import *
spl.FileStore({str(folder)!r}).append(Event("0", 1, Action.DROP, Dataset("t", Domain.TABLE)))
print(*{{"sqlite3", "fsspec", "pyspark", "click"}} & set(sys.modules))
spl.FileStore({str(folder)!r}).graph()
print(*{{"fsspec", "pyspark"}} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n\n"
    assert [path.suffix for path in folder.rglob("*") if path.is_file()] == [".json"]


def test_a_folder_is_named_in_any_way(store, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setenv("HOME", str(folder.parent))
    names = "store", "~/store", f"{folder}/", f"file://{folder}", f"file:{folder}"
    stores = [*map(spl.FileStore, names), pickle.loads(pickle.dumps(store))]
    monkeypatch.chdir("/")
    assert [sources(each, "c") for each in stores] == [["b", "a"]] * 6


def test_a_folder_that_is_gone_is_made_again(store, folder):
    assert sources(store, "c") == ["b", "a"]
    folder.rename(folder.with_name("elsewhere"))
    store.append(copy("x", "c", 3))
    assert sources(store, "c") == ["x"]


def test_only_using_an_impossible_store_fails(tmp_path):
    (tmp_path / "file").touch()
    for store in (spl.FileStore(tmp_path / "file/below"), spl.FileStore("nothing://known")):
        with pytest.raises(spl.StoreError, match="cannot be used"):
            store.append(copy("a", "b", 1))


def test_a_failed_append_leaves_no_file(store, folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "rename", full)
    with pytest.raises(spl.StoreError, match="No space left"):
        store.append(copy("c", "d", 3))
    assert len(os.listdir(folder / "events")) == 2


@pytest.mark.parametrize("password", ["hunter/2", "12/hunter"])
def test_no_credential_shows(caplog, password):
    class Leaky(MemoryFileSystem):
        protocol = "leaky"

        def pipe_file(self, path, *_, **__):
            raise PermissionError(f"{path} refused {self.storage_options}")

        ls = pipe_file

    fsspec.register_implementation("leaky", Leaky, clobber=True)
    url = f"leaky://me:{password}@host/lineage?sig=hunter3"
    store = spl.FileStore(url, secret="hunter4", client_kwargs={"session_token": "hunter5"})
    for use in (store.index, store.compact, lambda: store.append(copy("a", "b", 1))):
        with pytest.raises(spl.StoreError, match=r"leaky://host/lineage .* refused") as raised:
            use()
        shown = "".join(traceback.format_exception(raised.value)) + repr(store) + caplog.text
        assert "hunter" not in shown


def test_an_at_sign_in_a_path_is_no_login():
    url = "memory://node/user/me@corp/lineage"
    assert spl.FileStore(url).folder.name == url


@pytest.mark.parametrize("step", ["ls", "cat_file", "_open", "pipe_file", "mv", "rm_file"])
def test_a_connection_lost_at_any_step_is_an_error_that_loses_nothing(step, monkeypatch):
    def lost(*_, **__):
        raise ConnectionResetError("reset by peer")

    store = store_of(copy("a", "b", 1), store=spl.FileStore(f"memory://{uuid.uuid4().hex}"))
    store.compact()
    store.append(copy("b", "c", 2))
    with monkeypatch.context() as patch:
        patch.setattr(MemoryFileSystem, step, lost)
        with pytest.raises(spl.StoreError, match="cannot be used: ConnectionResetError"):
            store.compact()
    assert sources(store, "c") == ["b", "a"]
    assert store.compact().events == 2


@pytest.mark.parametrize("data", [b"", b"\xff", b"[]", b'{"format":1}', b"[" * 100_000, "half"])
def test_a_damaged_file_is_named_skipped_and_kept(store, folder, caplog, data):
    whole = codec.encode(copy("x", "c", 3))
    data = whole[:300] if data == "half" else data
    (file := folder / "events/bad.json").write_bytes(data)
    assert sources(store, "c") == ["b", "a"]
    assert [(r.levelno, str(file) in r.message) for r in caplog.records] == [(logging.WARNING, True)]
    assert store.compact()[:2] == (2, 2)
    assert (file.read_bytes(), len(store.reindex())) == (data, 1)
    file.write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"))  # mended in an editor
    assert sources(store, "c") == ["b", "x", "a"]


def test_a_damaged_pack_is_named_skipped_and_kept(store, folder):
    store.compact()
    (pack,) = (folder / "packs").iterdir()
    whole = pack.read_bytes()
    pack.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    store.append(copy("x", "c", 3))
    files, events, (problem,) = store.compact()
    assert (files, events, pack.name in problem, sources(store, "c")) == (1, 1, True, ["x"])
    pack.write_bytes(whole)
    assert sources(store, "c") == ["b", "x", "a"]


@pytest.mark.parametrize("name", ["events/new.json", f"packs/0-{'0' * 64}.v3.pack"])
def test_a_newer_format_is_refused(store, folder, name):
    (folder / "packs").mkdir()
    (folder / name).write_text('{"format": 3, "all": "else differs"}')
    for use in (store.index, store.compact):
        with pytest.raises(NewerFormatError, match=f"{name} has format 3.*upgrade"):
            use()
    assert len([path for path in folder.rglob("*") if path.is_file()]) == 3


@pytest.mark.parametrize("name", ["events/huge.json", f"packs/0-{'0' * 64}.v1.pack"])
def test_a_huge_file_is_refused_by_its_size(store, folder, caplog, name):
    (folder / "packs").mkdir()
    with open(folder / name, "wb") as file:
        file.truncate(2**40)  # sparse, and too large for any test to read
    assert sources(store, "c") == ["b", "a"]
    (line,) = caplog.messages
    assert f"{folder / name} is larger than the limit of" in line
    assert (store.compact().files, (folder / name).exists()) == (2, True)


def test_the_documented_event_file_is_valid():
    page = (Path(__file__).parents[2] / "docs/stores.md").read_text()
    event = codec.decode(page.split("```json")[1].split("```")[0].encode())
    assert (event.action, event.run_id, event.target.domain) == ("rename", "nightly", "TABLE")


def test_other_files_are_ignored(store, folder, caplog):
    for name in (".DS_Store", "._a.json", "unfinished.json.tmp"):
        (folder / "events" / name).write_text("?")
    assert (store.compact(), caplog.text) == ((2, 2, []), "")


def test_compaction_changes_no_answer(store, folder):
    store.append(next(store.events()))
    before, stages = (set(store.events()), list(store.edges())), []
    assert store.compact(lambda *stage: stages.append(stage)) == (3, 2, [])
    assert stages == [(stage, done, 3) for stage in ("Reading", "Deleting") for done in (1, 2, 3)]
    assert store.compact() == (0, 2, [])
    assert (set(store.events()), list(store.edges())) == before
    assert [path.parent.name for path in folder.rglob("*") if path.is_file()] == ["packs"]


@pytest.mark.parametrize("moment", ["names", "read", "open", "publish", "remove"])
@pytest.mark.parametrize("use", ["compact", "index"])
def test_another_compaction_may_run_at_any_moment(store, folder, monkeypatch, moment, use):
    store.compact()
    store.append(copy("c", "d", 3))
    original = getattr(store.folder, moment)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(store.folder, moment, original)
        spl.FileStore(folder).compact()
        return original(*arguments, **options)

    monkeypatch.setattr(store.folder, moment, interrupted)
    assert (store.compact().events if use == "compact" else store.index().count()) == 3
    assert sources(store, "d") == ["c", "b", "a"]


def test_nothing_is_deleted_unless_the_pack_reads_back(store, folder, monkeypatch):
    publish = store.folder.publish
    monkeypatch.setattr(store.folder, "publish", lambda name, data, durable: publish(name, data[:-1]))
    with pytest.raises(DamagedError, match="checksum"):
        store.compact()
    assert sources(store, "c") == ["b", "a"]


def test_a_file_that_never_opens_is_an_error(store, folder, monkeypatch):
    monkeypatch.setattr(packs, "_LISTINGS", 2)
    (folder / "events/link.json").symlink_to("nowhere")
    with pytest.raises(spl.StoreError, match=r"link\.json is listed, but cannot be opened"):
        store.index()


def test_a_known_file_is_not_read_again(store, monkeypatch):
    store.index()
    store.append(copy("c", "d", 3))
    read, asked = store.folder.read, []
    monkeypatch.setattr(store.folder, "read", lambda new, limit: asked.extend(new) or read(new, limit))
    assert (sources(store, "d"), len(asked)) == (["c", "b", "a"], 1)


def test_a_closed_pack_is_neither_packed_nor_read_again(store, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(packs, "_CLOSED", 0)
        patch.setattr(packs, "_FULL", 0)
        assert store.compact().files == len(os.listdir(folder / "packs")) == 2
    store.append(copy("c", "d", 3))
    store.index()
    opened, original = [], store.folder.open
    monkeypatch.setattr(store.folder, "open", lambda name: opened.append(name[:10]) or original(name))
    assert store.compact() == (1, 1, [])
    assert (sources(store, "d"), "packs/clos" in opened) == (["c", "b", "a"], False)


def test_a_compaction_reads_no_closed_pack_and_costs_the_index_no_rebuild(store, cache, monkeypatch):
    monkeypatch.setattr(packs, "_CLOSED", 0)
    opened, original = [], store.folder.open
    monkeypatch.setattr(store.folder, "open", lambda name: opened.append(name) or original(name))
    for day in range(3, 6):
        store.append(copy(f"s{day}", "c", day))
        store.index()
        old, opened[:] = set(store.folder.names("packs")), []
        store.compact()
        assert (store.index().count(), old & set(opened)) == (day, set())
    assert [file.name for file in cache.rglob("*.sqlite")] == ["1.sqlite"]


def test_bodies_that_differ_by_a_date_take_little_room(folder):
    wide = {f"c{n}": f"/in/DATE.{uuid.uuid4().hex}" for n in range(50)}
    text = codec.encode(write("db.t", wide))
    store = spl.FileStore(folder)
    for day in range(200):
        store.append(
            codec.decode(
                text.replace(b"DATE", b"%d-01-%02d" % (2000 + day // 20, 1 + day % 20))
            )._replace(id=str(day), time=day)
        )
        if day % 70 == 69:
            store.compact()
    store.compact()
    assert len({event.sources[0].dataset.name for event in store.events()}) == 200
    assert sum(pack.stat().st_size for pack in (folder / "packs").iterdir()) < 200 * 1200


@pytest.mark.parametrize("prefix", ["open_0", f"open_{packs.DERIVATION}_0"])
def test_a_pack_that_is_no_database_is_damaged(store, folder, prefix):
    data = b"?" * 5000
    store.folder.publish(f"packs/{prefix}-{hashlib.sha256(data).hexdigest()}.v2.pack", data)
    assert sources(store, "c") == ["b", "a"]
    assert [len(found) for found in (store.index().problems, store.compact().damaged)] == [1, 1]


def test_a_snapshot_outlives_a_compaction_and_a_rebuild(store):
    snapshot = store.index()
    store.append(copy("x", "c", 3))
    store.index()
    store.compact()
    store.reindex()
    assert (sources(store, "c"), sources(snapshot, "c")) == (["b", "x", "a"], ["b", "a"])
    del snapshot
    store.append(copy("y", "c", 4))
    assert sources(store, "c") == ["b", "x", "y", "a"]


@pytest.mark.parametrize("harm", ["overwritten", "cut", "zeroed"])
def test_a_damaged_index_is_rebuilt(store, cache, harm):
    store.index()
    (file,) = cache.rglob("*.sqlite")
    data = file.read_bytes()
    harmed = {
        "overwritten": b"?" * 5000,
        "cut": data[:9000],
        "zeroed": data[:4096].ljust(len(data), b"\0"),
    }
    file.write_bytes(harmed[harm])
    assert sources(store, "c") == ["b", "a"]


def test_questions_work_with_nowhere_to_keep_an_index(store, cache, caplog):
    Path(cache).write_text("a file, not a folder")
    assert sources(store, "c") == ["b", "a"]
    assert "SPARK_LINEAGE_CACHE" in caplog.text


def test_threads_may_ask_while_others_append_and_compact(store):
    def work(n):
        store.append(copy(f"s{n}", "c", 3 + n))
        if n % 4 == 0:
            store.compact()
        return f"s{n}" in sources(store, "c")

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(24)))


def test_killed_writers_and_compactions_lose_nothing(folder, tmp_path):
    stress(str(folder), {}, tmp_path, kills=24)
