"""Files as people save them, bad lines, limits, the command and the transport."""

import gzip
import io
import json
import uuid
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from openlineage.client import OpenLineageClient, event_v2

import spark_lineage as spl
from spark_lineage.cli import main
from spark_lineage.importing import files
from tests.fuzzing import NOISE, SECRET, fuzz
from tests.importing.reported import PG, dbt, imported, lake, reported, table

EVENTS = [reported(["orders"], [table(f"é{n}", "a", {"a": "orders.id"})]) for n in range(3)]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
TEXT = "\n".join(LINES)
SAVED = {
    "lines": TEXT.encode(),
    "bom, crlf and blank lines": ("\ufeff" + "\r\n\r\n".join(["", *LINES, " "])).encode(),
    "joined files": "".join(f"\ufeff{line}" for line in LINES).encode(),
    "array": json.dumps(EVENTS).encode(),
    "indented array": json.dumps(EVENTS, indent=2).replace("\n", "\r\n").encode(),
    "indented objects": "\n".join(json.dumps(event, indent=2) for event in EVENTS).encode(),
    "from marquez": json.dumps({"events": EVENTS, "totalCount": 3}).encode(),
    "utf-16": TEXT.encode("utf-16"),
    "gzip": gzip.compress(LINES[0].encode()) + gzip.compress("\n".join(LINES[1:]).encode()),
}


def result(given):
    done = spl.import_openlineage(given, store=(store := spl.MemoryStore()))
    return store.events(), done.problems


def run(*arguments, code=0, **options):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


@pytest.mark.parametrize("chunk", [7, 1 << 16])
@pytest.mark.parametrize("form", SAVED)
def test_every_form_imports_alike(form, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK", chunk)
    (file := tmp_path / "[events]").write_bytes(SAVED[form])
    assert result(file) == result(EVENTS) != ([], [])


def test_events_may_be_given_in_any_way(tmp_path):
    for number, line in enumerate(LINES):
        (tmp_path / f"{number}.json").write_text(line, encoding="utf-8")
    paths = sorted(tmp_path.iterdir())
    ways = [
        TEXT,
        TEXT.encode(),
        LINES,
        iter(EVENTS),
        io.StringIO(TEXT),
        tmp_path,
        paths,
        map(str, paths),
    ]
    assert [result(way) for way in ways] == [result(EVENTS)] * len(ways)
    with paths[0].open(encoding="utf-8") as file:
        assert result(file) == result(EVENTS[0]) == result(str(paths[0]))
    assert result([]) == result("[]") == ([], [])
    with pytest.raises(spl.ArgumentError, match=r"nowhere\.json cannot be read"):
        result("nowhere.json")
    with pytest.raises(spl.ArgumentError, match="not int"):
        result(5)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (LINES[0][:-30], "it is not JSON"),
        ('{"inputs": [', "it is not JSON"),
        (f"2027-01-01 [INFO] {SECRET}", "it is not a JSON object"),
        ("[2027-01-01] started", "it is not a JSON object"),
        ('{"a": ' + "[" * 100_000, "it is nested too deeply"),
        ('{"name": "\udce9"}', "it is not UTF-8"),
        ("{}", "it is no OpenLineage event"),
        (json.dumps(EVENTS[0] | {"eventTime": SECRET}), "its eventTime is not a time"),
        (json.dumps(EVENTS[0] | {"eventType": SECRET}), "its eventType is none of"),
        (json.dumps(EVENTS[0] | {"run": {}}), "its run has no runId"),
        (json.dumps(EVENTS[0] | {"inputs": SECRET}), "its inputs is not an array"),
        (json.dumps(EVENTS[0] | {"outputs": [{"namespace": "a"}]}), "a dataset has no name"),
    ],
    ids=lambda text: ascii(text[-30:]),
)
def test_each_bad_line_is_named_and_the_rest_are_kept(line, why, caplog):
    data = "\n".join([LINES[0], line, LINES[1], line, line, LINES[2]]).encode(errors="surrogateescape")
    events, problems = result(data)
    assert events == result(EVENTS)[0]
    assert [problem.partition(why)[0] for problem in problems] == [
        f"line {n} is left out: " for n in (2, 4, 5)
    ]
    assert caplog.messages == problems and SECRET not in caplog.text


def test_a_bad_event_in_an_indented_array_is_one_problem():
    text = json.dumps(EVENTS, indent=2).replace(f'"{EVENTS[1]["eventTime"]}"', "?")
    line = text[: text.index("?")].count("\n") - 1
    events, (problem,) = result(text)
    assert events == result(EVENTS[::2])[0] and problem.startswith(f"line {line} ")


def test_a_bad_item_of_an_array_on_one_line_is_named():
    events, problems = result(json.dumps([5, EVENTS[0], None, {}, *EVENTS[1:]]))
    assert events == result(EVENTS)[0]
    assert [each.partition(" is ")[0] for each in problems] == [
        "line 1",
        "line 1 (item 3)",
        "line 1 (item 4)",
    ]


def test_a_file_that_was_cut_short_keeps_its_whole_events():
    for data, why in [
        (gzip.compress(TEXT.encode())[:-8], "the rest of the file cannot be read"),
        (json.dumps(EVENTS)[:-1], "the file ends inside an array"),
    ]:
        events, (problem,) = result(data)
        assert events == result(EVENTS)[0] and why in problem


@pytest.mark.parametrize("size", [4_000, 1_000_000])
def test_an_event_past_the_limit_is_left_out(size, monkeypatch):
    monkeypatch.setattr(files, "MAX_EVENT", 3_000)
    events, (problem,) = result("\n".join([json.dumps(reported(sql="x" * size)), *LINES]))
    assert events == result(EVENTS)[0] and "line 1 is left out: it is larger than the limit" in problem


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


RICH = reported(
    [table("orders", "id", symlinks={"identifiers": [{"namespace": "hive://h:1", "name": "db.t"}]})],
    [
        table(
            "t",
            "a",
            {"a": "orders.id:IDENTITY"},
            rows="orders.id:JOIN",
            lifecycle="CREATE",
            **dbt("view"),
        )
    ],
    sql="select id a from orders",
    parent="p",
)


@fuzz
@given(
    st.sampled_from(list(places(RICH))[1:]), NOISE | st.sampled_from([None, 1, [], {}, [[]], [{}], True])
)
def test_any_value_anywhere_is_refused_with_its_cause_or_gives_a_store_that_answers(place, value):
    holder = event = json.loads(json.dumps(RICH))
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    done = spl.import_openlineage(event, store=(store := lake()))
    assert "not understood" not in str(done.problems)
    assert spl.mapping(store=store) and spl.impact("/raw", store=store)


def test_the_command_makes_the_store_and_tells_what_it_did(file_store, caplog):
    Path("a.jsonl").write_text(
        "\n".join([*LINES, json.dumps(reported(["orders"], state="FAIL"))]), "utf-8"
    )
    assert run("import", "a.jsonl").stdout.splitlines() == [
        "Events read: 4. Changes stored: 3. Already in the store: 0.",
        "Runs with no success: 1. If one ends later, import its start again.",
    ]
    assert "stored: 0. Already in the store: 3" in run("import", "-", input=SAVED["gzip"]).stdout
    Path("b.jsonl").write_text(f"oops\n{json.dumps(reported(['orders'], ['t']))}")
    assert run("import", "b.jsonl", code=2).stderr == "Error: 1 left out, and the rest kept\n"
    assert caplog.text.count("b.jsonl:1 is left out") == 1
    assert "does not exist" in run("import", "c.jsonl", code=2).stderr
    assert len(list(file_store.events())) == 4
    assert "model (dbt)" in run("impact", "orders.id").stdout


def test_many_events_go_into_a_pack(file_store, tmp_path):
    events, stages = [reported(["orders"], [f"t{n % 7}"]) for n in range(1200)], set()
    Path("events").write_text("\n".join(map(json.dumps, events)))
    for stored in (1200, 0):
        assert spl.import_openlineage("events", progress=lambda s, *_: stages.add(s)).stored == stored
        assert [file.suffix for file in (tmp_path / "store").glob("*/*")] == [".pack"]
    assert stages == {"Reading", "Translating", "Storing"}
    file_store.append(lake().events()[0])
    assert file_store.compact().events == 1201
    assert set(file_store.events()) > set(imported(*events).events())


def client(**config):
    transport = {"type": "spark_lineage.transport.StoreTransport", **config}
    return OpenLineageClient(config={"transport": transport})


def official(state, run, inputs=(), outputs=()):
    return event_v2.RunEvent(
        eventType=event_v2.RunState(state),
        eventTime=reported()["eventTime"],
        run=event_v2.Run(str(uuid.UUID(int=run))),
        job=event_v2.Job("jobs", "task"),
        inputs=[event_v2.InputDataset(PG, name) for name in inputs],
        outputs=[event_v2.OutputDataset(PG, name) for name in outputs],
        producer="https://github.com/apache/airflow/tree/providers-openlineage/2.0.0",
    )


def test_the_official_client_writes_into_a_store(file_store, tmp_path):
    events = [official("START", 1, ["a"]), official("START", 2, ["a"], ["c"])]
    events += [official("FAIL", 2), official("COMPLETE", 2), official("COMPLETE", 1, [], ["b"])]
    for store, config in [(file_store, {}), (spl.FileStore("other"), {"store": "other"})]:
        sender = client(**config)
        for event in events + events[-1:]:
            sender.emit(event)
        assert sender.close()
        (stored,) = store.events()
        assert [stored] == result(events)[0]
        assert (stored.sources[0].dataset.name, stored.tool) == (f"{PG}/public.a", "airflow")


def test_the_transport_fails_no_tool_and_loses_nothing(file_store, tmp_path, caplog):
    (tmp_path / "store").write_text("A file is in the way.")
    sender = client()
    sender.transport.emit({"run": 1})
    sender.emit(official("COMPLETE", 1, ["a"], ["b"]))
    assert "has no eventTime" in caplog.text and not sender.close()
    (tmp_path / "store").unlink()
    assert sender.close() and len(list(file_store.events())) == 1


def test_a_transport_needs_a_store():
    with pytest.raises(spl.ArgumentError, match="SPARK_LINEAGE_STORE"):
        client()
