"""A store's whole life under the rules of Windows, and of a SQLite that lacks what came after 3.26."""

import os
import re
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import spark_lineage as spl
from spark_lineage.store.testing import copy, sources
from tests.events import store_of


def is_open(path):
    targets = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.add(os.readlink(descriptor))
    return os.path.abspath(path) in targets


@pytest.fixture
def windows(monkeypatch):
    def only_if_closed(function):
        def checked(*paths, **options):
            if any(map(is_open, paths)):
                raise PermissionError(13, "The file is being used by another process")
            return function(*paths, **options)

        return checked

    monkeypatch.setitem(sys.modules, "fcntl", None)
    monkeypatch.delattr(os, "getuid")
    for name in ("remove", "unlink", "rename", "replace"):
        monkeypatch.setattr(os, name, only_if_closed(getattr(os, name)))


@pytest.fixture
def old_sqlite(monkeypatch):
    newer = re.compile(r"CONFLICT\s+DO|RETURNING|json_|->|MATERIALIZED|STRICT|iif\(|DROP COLUMN", re.I)
    statements, connect = [], sqlite3.connect

    class Old(sqlite3.Connection):
        serialize = deserialize = None

    def traced(*arguments, **options):
        connection = connect(*arguments, **options, factory=Old)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    yield
    assert statements and not list(filter(newer.search, statements))


@pytest.mark.parametrize("system", ["windows", "old_sqlite"])
def test_questions_and_upkeep_work(system, request, folder, caplog):
    request.getfixturevalue(system)
    store = store_of(copy("a", "b", 1), copy("b", "c", 2), store=spl.FileStore(folder))
    snapshot = store.index()
    assert store.compact().events == 2
    store.append(copy("x", "c", 3))
    assert store.reindex() == []
    assert (sources(store, "c"), sources(snapshot, "c")) == (["b", "x", "a"], ["b", "a"])
    assert [(run.jobs, run.events) for run in store.runs()] == [(("job",), 3)]
    assert caplog.text == ""
