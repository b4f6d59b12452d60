"""A pytest suite for any LineageStore.

class TestMyStore(StoreSuite):
    @pytest.fixture
    def connect(self, tmp_path):
        return lambda: MyStore(tmp_path)  # each call opens the same store, empty at first
"""

import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from spark_lineage import codec, model
from spark_lineage.index.snapshot import Index
from spark_lineage.model import Action, Column, Dataset, Domain, Event
from spark_lineage.query.lineage import lineage_of
from spark_lineage.store.base import LineageStore

Connect = Callable[[], LineageStore]


def copy(source: str, target: str, time: float, run_id: str = "run") -> Event:
    """An append of the column `c`, with every field of the model in use."""
    columns = (Column("c", "struct<f:int>", (Column("f", "int", tags=("pii",)),)),)
    read, written = (Dataset(f"c.db.{n}", Domain.TABLE, columns, f"/w/{n}", n) for n in (source, target))
    link = model.Input(0, "c", ("f",), model.Subtype.AGGREGATION, True, ("f",), model.Shape.MIXED)
    return Event(
        id=uuid.uuid4().hex,
        time=time,
        action=Action.APPEND,
        target=written,
        run_id=run_id,
        job="job",
        kind=model.Kind.DML,
        sources=(model.Source(read, 0),),
        columns=(model.Derivation("c", model.Origin.COLUMNS, (link,), (0,)),),
        rows=(model.Derivation("", model.Origin.UNKNOWN, note="größe"),),
        calls=(model.Call("sql", ("…",), model.CallSite("job.py", 3, "job.main")),),
        steps=(model.Step(0, "c", "count(c.f)"),),
        statements=(model.Statement("job.py", 3, "spark.sql(***)\n"),),
        engine=(("version", "4.0.0"),),
        keys=(link,),
    )


def sources(store: LineageStore | Index, table: str) -> list[str]:
    index = store if isinstance(store, Index) else store.index()
    rows = lineage_of(index, f"{table}.c", "COLUMN", "UPSTREAM", None)
    return [row.source_object_name.removeprefix("c.db.") for row in rows]


class StoreSuite:
    """Subclass it under a name that starts with Test, and give it the fixture `connect`."""

    def test_a_new_store_is_empty(self, connect: Connect) -> None:
        assert list(connect().events()) == []
        assert list(connect().edges()) == []

    def test_an_event_comes_back_whole(self, connect: Connect) -> None:
        event = copy("a", "b", 1_700_000_000.123456)
        connect().append(event)
        assert set(map(repr, connect().events())) == {repr(event)}  # Enums must not come back as text.

    def test_what_a_later_release_adds_is_kept(self, connect: Connect) -> None:
        data = codec.encode(copy("a", "b", 1)).replace(b"AGGREGATION", b"NEWER")
        data = data.replace(b'"run_id":"run"', b'"run_id":"run","newer":1')
        connect().append(event := codec.decode(data))
        assert set(map(codec.encode, connect().events())) == {codec.encode(event)}

    def test_any_string_is_a_run_id(self, connect: Connect) -> None:
        ids = ["", "../..", "a/b", "manual__2026-01-01T00:00:00+00:00", "A", "a", "'\"\n\0", "é" * 5000]
        store = connect()
        events = [copy("a", "b", at, run_id) for at, run_id in enumerate([*ids, "\udcff"])]
        for event in events:
            store.append(event)
        index = connect().index()
        assert [index.run_events(event.run_id) for event in events] == [[event] for event in events]

    def test_a_replay_changes_nothing(self, connect: Connect) -> None:
        store, event = connect(), copy("a", "b", 1)
        store.append(event)
        before = list(store.edges())
        store.append(event)
        assert list(store.edges()) == before != []

    def test_a_late_event_takes_its_place_in_time(self, connect: Connect) -> None:
        store = connect()
        store.append(copy("new", "b", 3))
        store.append(copy("old", "b", 1))
        assert sources(store, "b") == ["new", "old"]
        store.append(Event(uuid.uuid4().hex, 2, Action.OVERWRITE, Dataset("c.db.b", Domain.TABLE)))
        assert sources(store, "b") == ["new"]

    def test_a_reader_sees_what_others_append_later(self, connect: Connect) -> None:
        reader = connect()
        connect().append(copy("b", "c", 2))
        snapshot = reader.index()
        connect().append(copy("a", "b", 1))
        assert sources(reader, "c") == ["b", "a"]
        assert sources(snapshot, "c") == ["b"]

    def test_threads_lose_nothing(self, connect: Connect) -> None:
        events = [copy("a", f"t{at}", at) for at in range(40)]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(connect().append, events))
        assert set(connect().events()) == set(events)
