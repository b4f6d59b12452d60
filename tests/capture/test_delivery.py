"""Nothing is lost: what a store does not take waits on local disk, and is delivered later."""

import errno
import os
import pwd
import stat
import subprocess
import sys
import tempfile
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import spark_lineage as spl
from spark_lineage.capture import catalogs, delivery, recording, worker
from spark_lineage.run import active_run
from spark_lineage.store import spool
from spark_lineage.store.testing import copy
from tests.reports import short, targets, writes


@pytest.fixture(autouse=True)
def roots(tmp_path, monkeypatch):
    """As users run it, but with the spool's two places in the test's folder."""
    monkeypatch.delenv("SPARK_LINEAGE_STRICT")
    monkeypatch.setenv("SPARK_LINEAGE_SPOOL", str(tmp_path))
    places = [spool._roots()[0], str(tmp_path / "second")]
    monkeypatch.setattr(spool, "_roots", lambda: places)
    return [Path(place) for place in places]


def record(*names):
    """As a write does, without Spark."""
    run = active_run()
    run.unsaved += [copy("a", name, 1) for name in names]
    delivery.wait_for(run, delivery.offer(run))


def held(store):
    return sorted(short(event.target.name).rpartition(".")[2] for event in store.events())


def broken(path):
    path.touch()
    return spl.FileStore(path)


class Database(spl.LineageStore):
    tables, is_down = {}, False

    def __init__(self, url, password="hunter2"):
        self.url, self.password, self.lock = url, password, threading.Lock()

    def __repr__(self):
        return f"Database({self.url}, {self.password})"

    def append(self, event):
        if self.is_down:
            raise ConnectionError(f"{self!r} is down")
        self.tables.setdefault(self.url.rpartition("/")[2], []).append(event)

    def events(self):
        return self.tables.get(self.url.rpartition("/")[2], [])


def test_each_session_names_its_store_reason_count_and_place(tmp_path, roots, caplog):
    for name in ("first", "second"):
        with pytest.raises(ZeroDivisionError), spl.session(store=broken(tmp_path / name)):
            record("x")
            record("y", "z")
            raise ZeroDivisionError
        (file, *_) = spool.waiting(spl.FileStore(tmp_path / name))
        assert caplog.messages[-1] == (
            f"spark-lineage: the store at {tmp_path / name} has not taken 3 of its events "
            f"([Errno 20] Not a directory: '{tmp_path / name}/events'). "
            f"They are kept in {Path(file).parents[1]}. "
            "The next job or command on this machine that can use the store will deliver them."
        )
    assert len(caplog.messages) == 4
    assert {path.stat().st_mode & 0o077 for path in roots[:1]} == {0}


def test_the_next_job_delivers_every_event_to_its_own_store(tmp_path):
    names = sorted(f"t{number}" for number in range(1100))
    with spl.session(store=broken(tmp_path / "store")):
        record(*names)
    (tmp_path / "store").unlink()
    for name in ("other", "store"):
        with spl.session(store=tmp_path / name):
            pass
    assert (held(spl.FileStore(tmp_path / "store")), (tmp_path / "other").exists()) == (names, False)
    assert spool.waiting(spl.FileStore(tmp_path / "store")) == []


def test_two_that_deliver_at_once_lose_nothing_and_leave_a_damaged_file(tmp_path, caplog):
    store = spl.FileStore(tmp_path / "store")
    damaged, *_ = [spool.keep(store, copy("a", f"t{number}", 1)) for number in range(51)]
    Path(damaged).write_text("{")
    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(spool.deliver, [store] * 2)) >= 50
    assert held(store) == sorted(f"t{number}" for number in range(1, 51))
    assert (spool.waiting(store), damaged in caplog.text) == ([damaged], True)


def test_a_store_of_ones_own_is_recognized_without_its_credentials(roots, monkeypatch, caplog):
    monkeypatch.setattr(Database, "tables", {})
    with monkeypatch.context() as patch:
        patch.setattr(Database, "is_down", True)
        with spl.session(store=Database("pg://me:hunter1@host/prod")):
            record("x")
    assert "the store Database has not taken 1 of its events (ConnectionError)" in caplog.text
    assert "hunter" not in caplog.text + "".join(f.read_text() for f in roots[0].rglob("*.json"))
    test, prod = (Database(f"pg://me:new@host/{name}", "new") for name in ("test", "prod"))
    assert (spool.deliver(test), spool.deliver(prod), held(prod)) == (0, 1, ["x"])


def test_events_go_to_no_store_that_only_looks_the_same(monkeypatch, caplog):
    store = spl.MemoryStore()
    monkeypatch.setattr(store, "append", lambda event: 1 / 0)
    with spl.session(store=store):
        record("x")
    assert spool.deliver(spl.MemoryStore()) == 0
    place = caplog.messages[-1].partition("kept in ")[2].partition(". No other process")[0]
    assert held(spl.FileStore(place)) == ["x"]


def test_a_bucket_is_known_by_its_url_and_server_and_not_by_its_keys():
    def address(url, **options):
        return spool.address(spl.FileStore(url, **options))

    usual = address("s3://b/x", endpoint_url="http://one", secret="old")
    assert address("s3a://key:new@b/x/", client_kwargs={"endpoint_url": "http://one/"}) == usual
    assert usual not in (address("s3://b/x", endpoint_url="http://two"), address("s3://b/x"))


@pytest.mark.parametrize("fault", ["file", "open to all"])
def test_a_place_that_cannot_be_used_is_passed_over(tmp_path, roots, fault):
    if fault == "file":
        roots[0].touch(0o600)
    else:
        roots[0].mkdir()
        roots[0].chmod(0o777)
    file = spool.keep(spl.FileStore(tmp_path / "store"), copy("a", "x", 1))
    assert Path(file).is_relative_to(roots[1])
    assert spool.deliver(spl.FileStore(tmp_path / "store")) == 1


def test_with_no_room_anywhere_it_says_so_and_tries_again_at_exit(tmp_path, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", full)
        with spl.session(store=tmp_path / "store"):
            record("x", "y")
    assert "not taken 2 of its events" in caplog.messages[-1]
    assert "nor has the local disk ([Errno 28] No space left on device)" in caplog.messages[-1]
    delivery._at_exit()
    assert held(spl.FileStore(tmp_path / "store")) == ["x", "y"]


@pytest.mark.parametrize(
    ("ending", "code", "warnings"),
    [
        ("pass", 0, 2),
        ("1 / 0", 1, 2),
        ("os._exit(9)", 9, 1),
        ("os.fork() or sys.exit(); os.wait()", 0, 2),
    ],
)
def test_events_behind_a_hung_append_outlive_the_process(tmp_path, ending, code, warnings):
    script = f"""
        import os, sys, threading
        import spark_lineage as spl
        from spark_lineage.capture import delivery, worker
        from spark_lineage.run import process_run
        from spark_lineage.store.testing import copy

        worker.PATIENCE, run = 0.1, process_run()
        run.store.append = lambda event: threading.Event().wait()
        for name in "xyz":
            run.unsaved.append(copy("a", name, 1))
            delivery.wait_for(run, delivery.offer(run))
        {ending}
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    settings = os.environ | {"SPARK_LINEAGE_STORE": str(tmp_path / "store")}
    ran = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=60)
    assert (ran.returncode, ran.stderr.count("(it does not answer)")) == (code, warnings), ran.stderr
    assert ("not taken 3 of" in ran.stderr) == (warnings == 2)
    store = spl.FileStore(tmp_path / "store")
    assert (spool.deliver(store), held(store)) == (3, ["x", "y", "z"])


@pytest.mark.both
def test_a_hung_store_holds_up_neither_plans_nor_another_store(shop, tmp_path, monkeypatch, caplog):
    released, hung, other = threading.Event(), spl.FileStore(tmp_path / "hung"), spl.MemoryStore()
    monkeypatch.setattr(
        hung, "append", lambda event, append=hung.append: released.wait() and append(event)
    )
    monkeypatch.setattr(worker, "PATIENCE", 0.1)
    try:
        with spl.session(store=hung):
            record("x")
            monkeypatch.setattr(worker, "PATIENCE", 600)
            (df := shop.table("r")).write.json(str(tmp_path / "y"))
            assert [short(target["name"]) for target in targets(df, tmp_path)] == ["y"]
        with spl.session(store=other):
            shop.table("r").write.json(str(tmp_path / "z"))
        assert (held(hung), held(other), len(spool.waiting(hung))) == ([], ["z"], 2)
        assert "not taken 2 of its events (it does not answer)" in caplog.messages[-1]
    finally:
        released.set()
    delivery.lane(hung).submit(lambda: None).result()
    assert (held(hung), spool.waiting(hung)) == (["x", "y"], [])


def test_a_store_that_recovers_gets_its_events_with_the_next(tmp_path, caplog):
    with spl.session(store=(store := broken(tmp_path / "store"))):
        record("x")
        (tmp_path / "store").unlink()
        record("y")
        assert (held(store), spool.waiting(store)) == (["x", "y"], [])
    assert len(caplog.messages) == 1


@pytest.mark.both
def test_a_setting_that_is_refused_costs_no_event_and_a_url_keeps_no_secret(shop, store, monkeypatch):
    def settings(catalog, keys):
        if "spark.openlineage.namespace" in keys:
            raise RuntimeError("CONFIG_NOT_AVAILABLE")
        given = {
            "spark.sql.warehouse.dir": "s3a://key:se/cret@bucket/wh?X-Amz-Signature=1",
            "spark.hadoop.hive.metastore.uris": "thrift://me:pw@one:9083,thrift://two:9083;other=2",
        }
        return [given.get(key) for key in keys]

    monkeypatch.setattr(type(catalogs.of(shop)), "settings", settings)
    monkeypatch.setattr(recording, "_engines", {})
    shop.table("r").write.saveAsTable("copy")
    assert dict(writes(store)[0].engine) == {
        "version": shop.version,
        "warehouse": "s3a://bucket/wh",
        "metastore": "thrift://one:9083,thrift://two:9083",
    }


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("dbfs:/lineage", "dbfs:/lineage"),
        ("hdfs:/lineage/", "hdfs:/lineage"),
        ("s3:/bucket/lineage", "s3://bucket/lineage"),
        ("abfss://box@account.example/x", "abfss://box@account.example/x"),
        ("C:/lineage", os.path.abspath("C:/lineage")),
        ("file:///C:/lineage", os.path.abspath("C:/lineage")),
        ("./a:/b", os.path.abspath("a:/b")),
    ],
)
def test_a_scheme_makes_a_url_and_a_drive_does_not(url, name):
    assert spl.FileStore(url).folder.name == name


def as_user(uid, gid, work):
    """In a process of that user's, whose umask lets nobody else in. Gives whether `work` succeeded."""
    if (child := os.fork()) == 0:
        try:
            if os.geteuid() == 0:
                os.setgroups([gid])
                os.setgid(uid)
                os.setuid(uid)
            os.umask(0o077)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(("mode", "below"), [(0o770, ""), (0o2770, ""), (0o2775, "new/store")])
def test_two_users_share_a_folder_whatever_their_umask(mode, below):
    """Only root can become other users. For anyone else, the modes alone are checked."""
    first = max(user.pw_uid for user in pwd.getpwall() if user.pw_uid < 60_000) + 1
    group = first + 2 if os.geteuid() == 0 else os.getgid()
    with tempfile.TemporaryDirectory() as shared:
        os.chown(shared, -1, group)
        os.chmod(shared, mode)
        store = spl.FileStore(Path(shared, below))

        def write_and_read():
            store.append(copy("b", "c", 2))
            assert len(list(store.folder.read(store.folder.names("events")))) == 2

        assert as_user(first, group, lambda: store.append(copy("a", "b", 1)))
        assert as_user(first + 1, group, write_and_read)
        found = {
            (p.is_dir(), stat.S_IMODE(p.stat().st_mode), p.stat().st_gid)
            for p in Path(shared).rglob("*")
        }
        assert found == {(True, mode, group), (False, mode & 0o666, group)}
