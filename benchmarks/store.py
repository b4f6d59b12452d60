"""Appends and questions on a store of 10,000 tables, 1,000,000 column edges and 100,000 events.

    python benchmarks/store.py [FOLDER]

The store is 100 pipelines of 100 tables in 10 layers, each run 10 times. A store of one such
pipeline gives the same answers, and so shows what size alone costs. A FOLDER is kept and reused.
Times are CPU times.
"""

import csv
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import spark_lineage as spl
from spark_lineage import model
from spark_lineage.store import codec

LAYERS, WIDTH, COLUMNS, RUNS = 10, 10, 50, 10
ASKED = "p0.t7_0.c7_0_0"
SOURCE = "p0.t4_0.c4_0_0"

NETWORKX = """
import csv, sys, networkx
graph = networkx.DiGraph(map(tuple, csv.reader(open(sys.argv[1]))))
near = networkx.single_source_shortest_path_length(graph.reverse(copy=False), sys.argv[2], cutoff=4)
print(len(graph.in_edges(near)))
"""


def dataset(pipeline, layer, at):
    columns = tuple(model.Column(f"c{layer}_{at}_{n}", "bigint") for n in range(COLUMNS))
    if layer < 0:
        return model.Dataset(f"s3://raw/p{pipeline}/{at}", model.Domain.STAGE, columns)
    name = f"p{pipeline}.t{layer}_{at}"
    return model.Dataset(f"spark_catalog.{name}", model.Domain.TABLE, columns, f"s3://lake/{name}")


def write(pipeline, layer, at):
    """50 columns, each computed in a call of its own from two columns of two tables."""
    choose = random.Random(layer * WIDTH + at)
    sources = [dataset(pipeline, layer - 1, n) for n in (at, (at + choose.randrange(1, WIDTH)) % WIDTH)]
    target, file = dataset(pipeline, layer, at), f"jobs/p{pipeline}/t{layer}_{at}.py"
    calls = [model.Call("table", (s.name,), model.CallSite(file, 5, "job.main")) for s in sources]
    steps, columns = [], []
    for n, column in enumerate(target.columns):
        names = [choose.choice(source.columns).name for source in sources]
        inputs = tuple(model.Input(i, c, (), model.Subtype.TRANSFORMATION) for i, c in enumerate(names))
        formula, site = " + ".join(names), model.CallSite(file, 10 + n, "job.main")
        calls.append(model.Call("withColumn", (column.name, formula), site, (len(calls) - 1,)))
        steps.append(model.Step(len(calls) - 1, column.name, formula))
        columns.append(model.Derivation(column.name, model.Origin.COLUMNS, inputs, (n,)))
    calls.append(model.Call("write.insertInto", (), model.CallSite(file, 99, "job.main")))
    read = tuple(model.Source(source, n) for n, source in enumerate(sources))
    what = model.Action.OVERWRITE, target, "", f"p{pipeline}", model.Kind.DML, read
    return model.Event("", 0, *what, tuple(columns), (), tuple(calls), tuple(steps))


def fill(folder, pipelines):
    """As `append` would, but encoding each body once."""
    (folder / "events").mkdir(parents=True)
    with open(f"{folder}.csv", "w") as edges:
        for pipeline in range(pipelines):
            for n in range(LAYERS * WIDTH):
                event = write(pipeline, *divmod(n, WIDTH))
                names = [source.dataset.name for source in event.sources]
                csv.writer(edges).writerows(
                    (f"{names[i.source]}.{i.column}", f"{event.target.name}.{made.column}")
                    for made in event.columns
                    for i in made.inputs
                )
                body = codec.encode(event).partition(b"\n")[2]
                for run in range(RUNS):
                    id, when = os.urandom(16).hex(), 1.7e9 + run * 86400 + n
                    bare = model.Event(id, when, event.action, event.target[:2], f"p{pipeline}-{run}")
                    stamp = codec.encode(bare).partition(b"\n")[0]
                    (folder / "events" / f"{id}.json").write_bytes(stamp + b"\n" + body)


def cpu_time():
    """Of this process and those that it has waited for. Other work on the machine hardly changes it."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def medians(*jobs, rounds):
    """Seconds for each job. They take turns, so that a busy machine slows them alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, spent in zip(jobs, times, strict=True):
            start = cpu_time()
            job()
            spent.append(cpu_time() - start)
    return [statistics.median(spent) for spent in times]


def process(*arguments):
    """The seconds, peak megabytes and output of a new Python process."""
    # ru_maxrss would include the memory of this process at the fork.
    peak = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"
    start = cpu_time()
    command = [sys.executable, "-c", peak + arguments[0], *map(str, arguments[1:])]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    answer, _, status = output.partition("Name:\t")
    return cpu_time() - start, int(status.split("VmHWM:")[1].split()[0]) / 1024, answer


def ask(folder):
    program = "from spark_lineage.cli import main; main()"
    return process(program, "lineage", ASKED, "-s", folder, "-f", "csv")


def build(root):
    fill(root / "small", 1)
    fill(root / "big", 100)
    event, before = write(0, 0, 0), set(os.listdir(root / "big/events"))
    stores = spl.FileStore(root / "empty"), spl.FileStore(root / "big")
    empty, full = medians(*(lambda s=s: s.append(event) for s in stores), rounds=300)
    print(f"append: {empty * 1e3:.2f} ms when empty, {full * 1e3:.2f} ms beside 100,000 files")
    for name in set(os.listdir(root / "big/events")) - before:
        os.remove(root / "big/events" / name)
    spl.FileStore(root / "small").compact()
    (seconds,) = medians(stores[1].compact, rounds=1)
    size = sum(pack.stat().st_size for pack in (root / "big/packs").iterdir())
    print(f"compaction of 100,000 files: {seconds:.0f} s, into {size / 1e6:.0f} MB")


def measure_processes(root):
    seconds, memory, _ = ask(root / "big")
    print(f"first query on a new machine: {seconds:.2f} s, {memory:.0f} MB")
    seconds, memory, answer = sorted(ask(root / "big") for _ in range(7))[3]
    theirs, their_memory, count = process(NETWORKX, root / "big.csv", f"spark_catalog.{ASKED}")
    assert len(answer.splitlines()) - 1 == int(count)
    print(f"new process, {int(count)} edges: {seconds:.2f} s, {memory:.0f} MB")
    print(f"  networkx: {theirs:.2f} s, {their_memory:.0f} MB ({theirs / seconds:.0f} times as long)")


def measure_questions(root):
    small, big = spl.FileStore(root / "small"), spl.FileStore(root / "big")
    for store in (small, big):
        spl.tag(SOURCE, store=store)
    questions = {
        "get_lineage, 5 hops up": lambda s: spl.get_lineage(ASKED, "COLUMN", "UPSTREAM", store=s),
        "get_lineage, 5 hops down": lambda s: spl.get_lineage(SOURCE, "COLUMN", "DOWNSTREAM", store=s),
        "why": lambda s: spl.why(ASKED, store=s),
        "impact": lambda s: spl.impact(SOURCE, store=s),
        "blame": lambda s: spl.blame(ASKED, store=s),
        "check_tag": lambda s: spl.check_tag(store=s),
        "unused_columns of a table": lambda s: spl.unused_columns("p0.t4_0", store=s),
        "diff of two runs": lambda s: spl.diff("p0-0", "p0-1", store=s),
    }
    print(f"{'':28}{'rows':>8}{'10,000 edges':>15}{'1,000,000':>12}{'ratio':>7}")
    for name, question in questions.items():
        rows = len(question(big))
        assert rows == len(question(small))
        a, b = medians(*(lambda s=s, q=question: q(s) for s in (small, big)), rounds=15)
        print(f"{name:28}{rows:8,}{a * 1e3:12.1f} ms{b * 1e3:9.1f} ms{b / a:7.2f}")


def measure_whole_store(root):
    big = spl.FileStore(root / "big")
    copy = shutil.copytree(root / "big", Path(os.environ["SPARK_LINEAGE_CACHE"]) / "copy")
    changed = spl.FileStore(copy)
    event = write(0, 4, 0)
    changed.append(event._replace(id="0" * 32, time=time.time(), columns=event.columns[1:]))
    changed.index()
    for name, question in {
        "diff of two stores": lambda: spl.diff(big, changed),
        "unused_columns of all": lambda: spl.unused_columns(store=big),
    }.items():
        start = cpu_time()
        print(f"{name:28}{len(question()):8,}{'':15}{(cpu_time() - start) * 1e3:9.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(sys.argv[1] if sys.argv[1:] else scratch)
        if not (root / "big").exists():
            build(root)
        os.environ["SPARK_LINEAGE_CACHE"] = tempfile.mkdtemp(dir=root)
        for measure in (measure_processes, measure_questions, measure_whole_store):
            measure(root)
