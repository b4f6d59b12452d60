import os
import threading
import traceback

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.transport.http import HttpConfig, HttpTransport

import spark_lineage as spl
from spark_lineage.output.openlineage import Emitter, emitter
from tests.collector import collecting, edges
from tests.events import collect, event, store_of, write

SECRET = "hunter2"


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPENLINEAGE")]:
        monkeypatch.delenv(name)


@pytest.fixture
def collector():
    with collecting() as server:
        yield server


@pytest.fixture
def dead_url():
    with collecting() as server:
        return server.url


def one_write():
    return write("/out", {"a": "/raw.a"})


def replay(url=None, **options):
    return spl.replay_openlineage(store_of(one_write()), url, **options)


def emit(to, *writes, error=None):
    observer = Emitter(to)
    for each in writes or [one_write()]:
        observer.started(each)
        observer.finished(each, error)
    observer.close()


@pytest.mark.parametrize(
    ("ending", "options", "path"),
    [
        ("", {}, "/api/v1/lineage"),
        ("/\n", {}, "/api/v1/lineage"),
        ("/api/v1/lineage", {}, "/api/v1/lineage"),
        ("/openapi/openlineage", {}, "/openapi/openlineage/api/v1/lineage"),
        ("/gms/?code=1", {"endpoint": "/api/v2/lineage"}, "/gms/api/v2/lineage?code=1"),
    ],
)
def test_the_endpoint_is_added_to_the_url(collector, ending, options, path):
    assert replay(collector.url + ending, **options) == 2
    found = [(sent, headers["Authorization"]) for sent, headers in collector.requests]
    assert found == [(path, None)] * 2


@pytest.mark.parametrize(
    "names",
    [
        ("OPENLINEAGE_URL", "OPENLINEAGE_ENDPOINT", "OPENLINEAGE_API_KEY"),
        tuple(f"OPENLINEAGE__TRANSPORT__{name}" for name in ("URL", "ENDPOINT", "AUTH__APIKEY")),
    ],
)
def test_settings_come_from_the_environment(collector, monkeypatch, names):
    for name, value in zip(names, [collector.url, "in", f"{SECRET}\r\n"], strict=True):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("OPENLINEAGE__TRANSPORT__COMPRESSION", "gzip")
    replay()
    path, headers = collector.requests[0]
    assert path == "/in"
    assert (headers["Authorization"], headers["Content-Encoding"]) == (f"Bearer {SECRET}", "gzip")
    assert collector.states() == ["START", "COMPLETE"]


def test_the_key_of_one_collector_does_not_go_to_another(collector, dead_url, monkeypatch):
    monkeypatch.setenv("OPENLINEAGE_URL", dead_url)
    monkeypatch.setenv("OPENLINEAGE_API_KEY", SECRET)
    replay(collector.url)
    assert collector.requests[0][1]["Authorization"] is None


def test_disabled_sends_nothing(collector, monkeypatch):
    monkeypatch.setenv("OPENLINEAGE_DISABLED", "True")
    emit(collector.url)
    assert (replay(collector.url), collector.requests) == (0, [])


@pytest.mark.parametrize("statuses", [[503, 201, 429], [None, 201, None]])
def test_a_collector_that_is_busy_or_hangs_up_is_tried_again(collector, statuses):
    collector.statuses = statuses
    replay(collector.url)
    assert (len(collector.requests), collector.states()) == (4, ["START", "COMPLETE"])


@pytest.mark.parametrize("status", [302, 401, 500])
def test_a_refusal_is_raised_without_credentials(collector, status):
    collector.statuses = [status]
    with pytest.raises(spl.OpenLineageError, match=f"/api/v1/lineage answered {status}") as raised:
        replay(f"{collector.url}?code=x{SECRET}", api_key=SECRET, retries=0)
    assert SECRET not in str(raised.value)


def test_a_dead_collector_is_raised_without_credentials(dead_url, caplog):
    with pytest.raises(spl.OpenLineageError, match=r"could not reach .* refused") as raised:
        replay(dead_url.replace("//", f"//me:{SECRET}@") + f"?code={SECRET}", retries=1)
    assert "hunter" not in "".join(traceback.format_exception(raised.value)) + caplog.text


def test_a_silent_collector_times_out(collector):
    collector.awake.clear()
    with pytest.raises(spl.OpenLineageError, match="timed out"):
        replay(collector.url, timeout=0.05, retries=0)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (None, "OPENLINEAGE_URL"),
        ("127.0.0.1:5000", "must start with http"),
        (f"http://127.0.0.1:{SECRET}/x@127.0.0.1", "percent-encode"),
        (f"http://me:[{SECRET}]@127.0.0.1", "percent-encode"),
        (f"http://me:{SECRET}\N{ACCOUNT OF}@127.0.0.1", "percent-encode"),
        (5000, "not int"),
    ],
)
def test_a_bad_address_fails_a_call_but_only_warns_a_job(url, message, caplog):
    with pytest.raises((TypeError, ValueError), match=message):
        replay(url)
    emit(url or True)
    (warning,) = caplog.messages
    assert message in warning and SECRET not in warning


def test_replay_sends_what_the_session_sent(collector):
    writes = [one_write(), write("/next", {"b": "/out.a"}), event("drop", "db.t")]
    others = [collect({"a": "/out.a"}), event("tag", "db.t", field=("a",), value="pii")]
    emit(collector.url, *writes, *others)
    replayed = []
    assert spl.replay_openlineage(store_of(*others, *writes[::-1], *writes), replayed.append) == 6
    assert replayed == collector.events


def test_replay_of_one_run_or_since_a_time():
    store = store_of(write("/a", {"a": ""}, run_id="old"), new := write("/b", {"a": ""}))
    for options, name in [({"run_id": "old"}, "/a"), ({"since": new.time}, "/b")]:
        sent = []
        spl.replay_openlineage(store, sent.append, **options)
        assert [each["outputs"][0]["name"] for each in sent] == [name, name]
    with pytest.raises(LookupError, match="'odl'"):
        spl.replay_openlineage(store, sent.append, run_id="odl")


def test_replay_goes_on_past_an_event_that_is_too_large(collector):
    collector.statuses = [201, 413]
    with pytest.raises(spl.OpenLineageError, match=r"1 of 4 events were rejected; job\.out: .* 413"):
        spl.replay_openlineage(store_of(one_write(), one_write()), collector.url)
    assert collector.states() == ["START", "START", "COMPLETE"]


def test_the_official_client_carries_events(collector):
    emit(OpenLineageClient(transport=HttpTransport(HttpConfig(url=collector.url))))
    assert collector.states() == ["START", "COMPLETE"]
    assert edges(collector.events[1]) == {("a", "/raw", "a", "IDENTITY")}


@pytest.mark.parametrize(
    ("error", "state"), [(ValueError(SECRET), "FAIL"), (KeyboardInterrupt(), "ABORT")]
)
def test_a_failure_is_reported_without_its_message(collector, error, state):
    emit(collector.url, error=error)
    assert collector.states() == ["START", state]
    assert collector.events[1]["run"]["facets"]["errorMessage"]["message"] == type(error).__name__


def test_writes_do_not_wait_and_closing_delivers_the_backlog(collector, caplog):
    collector.awake.clear()
    observer = Emitter(collector.url)
    for each in [one_write() for _ in range(50)]:
        observer.started(each)
        observer.finished(each, None)
    assert collector.events == []
    collector.awake.set()
    observer.close()
    assert (collector.states(), caplog.messages) == (["START", "COMPLETE"] * 50, [])


def test_closing_gives_up_on_a_silent_collector(collector, monkeypatch, caplog):
    monkeypatch.setattr(emitter, "PATIENCE", 0.05)
    collector.awake.clear()
    emit(collector.url)
    (warning,) = caplog.messages
    assert "did not take them in time" in warning


def test_closing_gives_up_on_a_collector_that_is_only_slow(monkeypatch, caplog):
    monkeypatch.setattr(emitter, "LONGEST_WAIT", 0.05)
    emit(lambda event: threading.Event().wait(0.01), *[one_write()] * 1000)
    (warning,) = caplog.messages
    assert "did not take them in time" in warning


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_neither_waits_for_the_backlog_nor_sends_it(collector, monkeypatch, caplog):
    collector.awake.clear()
    observer = Emitter(collector.url)
    observer.started(each := one_write())
    observer.finished(each, None)
    if (child := os.fork()) == 0:
        try:
            monkeypatch.setattr(emitter, "PATIENCE", 0)
            observer.close()
        finally:
            os._exit(len(caplog.messages))
    assert os.waitpid(child, 0)[1] == 0
    collector.awake.set()
    observer.close()
    assert collector.states() == ["START", "COMPLETE"]


def test_a_dead_collector_costs_one_warning(dead_url, caplog):
    emit(dead_url, *[one_write() for _ in range(100)])
    (warning,) = caplog.messages
    assert "refused" in warning


def test_a_client_that_raises_costs_one_warning(caplog):
    def client(event):
        raise OSError(SECRET)

    emit(client)
    (warning,) = caplog.messages
    assert "OSError" in warning and SECRET not in warning


def test_the_backlog_is_bounded(collector, monkeypatch, caplog):
    monkeypatch.setattr(emitter, "BACKLOG", 3)
    collector.awake.clear()
    observer = Emitter(collector.url)
    for _ in range(10):
        observer.started(one_write())
    collector.awake.set()
    observer.close()
    assert len(collector.events) in (3, 4)  # One may have been on its way.
    assert len(caplog.messages) == 1
