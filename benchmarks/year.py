"""What questions, the report and the daily compaction cost after a week and after a year.

    python -m benchmarks.year [FOLDER [DAYS]]

20 jobs run every hour, in four chains. Each reads that hour's folder and what the job before it wrote,
goes through a staging table that has the hour in its name, and records its start and end. They append,
overwrite, merge, write a dated folder, or read all of that folder. One formula changes on the third day.

A FOLDER is kept and reused. Times are CPU times, and memory is the peak of a new process.
"""

import hashlib
import os
import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import spark_lineage as spl
from benchmarks.store import medians, process
from spark_lineage import model
from spark_lineage.model import Action, Dataset, Domain, Kind
from spark_lineage.query import listing

JOBS, CHAIN, WEEK = 20, 5, 7
START = datetime(2026, 1, 1, tzinfo=UTC)
COLUMNS = tuple(model.Column(f"c{n}", "bigint") for n in range(12))
ENGINE = (("version", "4.0.0"), ("warehouse", "s3://lake/warehouse"))
PARQUET = model.Files("parquet")


def table(name):
    return Dataset(f"spark_catalog.shop.{name}", Domain.TABLE, COLUMNS, f"s3://lake/warehouse/{name}")


def output(job, hour):
    if job % CHAIN == 2:
        return Dataset(f"s3://lake/out{job}/{hour:%Y/%m/%d/%H}", Domain.STAGE, COLUMNS, files=PARQUET)
    return table(f"out{job}")


def write(action, target, sources, job, factor=None):
    """All but the last two columns are made from that column of each source."""
    site = model.CallSite(f"jobs/job{job}.py", 10, "job.main")
    calls = [*(model.Call("read", (s.name,), site) for s in sources), model.Call("write", (), site)]
    how = model.Subtype.TRANSFORMATION if factor else model.Subtype.IDENTITY
    names = [column.name for column in COLUMNS]
    steps = [model.Step(len(sources), name, f"{name} * {factor}") for name in names if factor]
    made = [
        model.Derivation(name, model.Origin.COLUMNS, inputs, (n,) * bool(factor))
        for n, name in enumerate(names)
        for inputs in [tuple(model.Input(at, names[min(n, 9)], (), how) for at in range(len(sources)))]
    ]
    kind = Kind.CTAS if action is Action.CREATE else Kind.DML
    read = tuple(model.Source(source, at) for at, source in enumerate(sources))
    return model.Event("", 0, action, target, "", "", kind, read, (*made,), (), (*calls,), (*steps,))


def run(job, number):
    hour, place = START + timedelta(hours=number), job % CHAIN
    raw = Dataset(f"s3://raw/in{job}/{hour:%Y-%m-%dT%H}/orders", Domain.STAGE, COLUMNS, files=PARQUET)
    before = [output(job - 1, hour)] * bool(place)
    if place == 3 and job % 2:
        before = [
            before[0]._replace(name=f"s3://lake/out{job - 1}", files=PARQUET._replace(globs=("**",)))
        ]
    staging, target = table(f"stg{job}_{hour:%Y%m%d_%H}"), output(job, hour)
    action = Action.OVERWRITE if place in (1, 2, 3) else Action.APPEND
    events = [
        model.Event("", 0, Action.START, model.OF_A_RUN, needs=()),
        write(Action.CREATE, staging, [raw, *before], job, 2 + (job == 0 and number >= 48)),
        write(action, target, [staging, *[target] * (place == 4)], job),
        model.Event("", 0, Action.DROP, staging._replace(columns=())),
        model.Event("", 0, Action.END, model.OF_A_RUN, value="succeeded", needs=()),
    ]
    for at, event in enumerate(events):
        id = hashlib.md5(f"{job} {number} {at}".encode()).hexdigest()
        time = hour.timestamp() + 60 * job + at
        yield event._replace(id=id, time=time, run_id=f"{job}@{number}", job=f"job{job}", engine=ENGINE)


def day(number):
    hours = range(24 * number, 24 * number + 24)
    return [event for hour in hours for job in range(JOBS) for event in run(job, hour)]


def build(folder, days):
    """The last week is compacted day by day. To save time, the rest is packed at once."""
    store = spl.FileStore(folder)
    raw = Dataset(f"s3://raw/in0/{START:%Y-%m-%dT%H}/orders", Domain.STAGE)
    store.append(
        model.Event("0" * 32, START.timestamp() + 9, Action.TAG, raw, field=("c0",), value="pii")
    )
    early = range(days - WEEK)
    for first in early[::WEEK]:
        store.extend([event for number in early[first : first + WEEK] for event in day(number)])
        print(f"day {first} of {days}", file=sys.stderr)
    for number in range(days - WEEK, days):
        store.extend(day(number))
        store.compact()


def questions(store, days):
    """By name: the call, and the arguments of the command."""
    last, middle, report = (
        f"4@{24 * days - 1}",
        f"4@{12 * days}",
        f"{tempfile.gettempdir()}/year-{os.getpid()}",
    )
    return {
        "why": (lambda: spl.why("out4.c0", store=store), "why out4.c0"),
        "impact": (
            lambda: spl.impact("in0/{date}/orders.c0", store=store),
            "impact in0/{date}/orders.c0",
        ),
        "blame": (lambda: spl.blame("out4.c0", store=store), "blame out4.c0"),
        "tags": (lambda: spl.tagged(store=store), "tags"),
        "check": (lambda: spl.check_tag(allow=["shop.*"], store=store), "check -a shop.*"),
        "unused": (lambda: spl.unused_columns(store=store), "unused"),
        "diff, last two runs": (
            lambda: spl.diff(f"4@{24 * days - 2}", last, store=store),
            f"diff 4@{24 * days - 2} {last}",
        ),
        "diff, with an old run": (lambda: spl.diff(middle, last, store=store), f"diff {middle} {last}"),
        "get_lineage up": (
            lambda: spl.get_lineage("out4.c0", "COLUMN", "UPSTREAM", store=store),
            "lineage out4.c0",
        ),
        "get_lineage down": (
            lambda: spl.get_lineage("out0.c0", "COLUMN", "DOWNSTREAM", store=store),
            "lineage out0.c0 -d",
        ),
        "list": (lambda: list(listing.datasets(store.index())), "list"),
        "runs, the newest 100": (lambda: store.index().runs(100), "runs"),
        "report": (lambda: spl.save_store_report(store, report), f"report {report}"),
    }


def command(folder, arguments):
    program = (
        "from spark_lineage.cli import main\ntry: main()\nexcept SystemExit as end: assert end.code < 2"
    )
    return process(program, *arguments.split(), "-s", folder)


def compactions(folder, days):
    """The mean time and the peak memory over a further week, which is then taken back."""
    spare, found = shutil.copytree(folder, f"{folder}-spare"), []
    for number in range(days, days + WEEK):
        store = spl.FileStore(spare)
        store.index()
        for event in day(number):
            store.append(event)
        found.append(command(spare, "compact"))
    shutil.rmtree(spare)
    return sum(each[0] for each in found) / WEEK, max(each[1] for each in found)


def main(root, days):
    folders = {WEEK: root / "week", days: root / f"days{days}"}
    for length, folder in folders.items():
        if not folder.exists():
            build(folder, length)
    os.environ["SPARK_LINEAGE_CACHE"] = cache = tempfile.mkdtemp(dir=root)

    def show(name, week, year, rows=""):
        cells = (f"{a:9.{n}f}{b:9.{n}f}{b / a:7.2f}" for a, b, n in zip(week, year, (3, 0), strict=True))
        print(f"{name:24}{rows:>5}", *cells, flush=True)

    print(f"{'':24} rows {'seconds: week, year, ratio':>25} {'MB: week, year, ratio':>25}")
    show("a new machine's first", *(command(folder, "why out4.c0")[:2] for folder in folders.values()))
    asked = [questions(spl.FileStore(folder), length) for length, folder in folders.items()]
    for name in asked[0]:
        calls = [each[name][0] for each in asked]
        (rows,) = {len(call()) for call in calls}
        memory = [command(f, each[name][1])[1] for f, each in zip(folders.values(), asked, strict=True)]
        show(name, *zip(medians(*calls, rounds=5), memory, strict=True), rows)
    show("daily compaction", *(compactions(folder, length) for length, folder in folders.items()))
    for folder in folders.values():
        print(
            f"{folder.name}: {sum(pack.stat().st_size for pack in folder.glob('packs/*')) / 1e6:.0f} MB"
        )
    shutil.rmtree(cache)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch), int(sys.argv[2]) if sys.argv[2:] else 365)
