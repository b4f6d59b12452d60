"""A warehouse for each seed: its raw data, and the files of its jobs."""

import itertools
import random
import re
from contextlib import suppress
from typing import NamedTuple

from tests.warehouses import detours, sinks, steps  # noqa: F401  Importing detours adds its steps.
from tests.warehouses.script import DOUBLE, LONG, TEXT, WORDS, Dataset, Script, Unfit

HABITS = frozenset(
    {"dated folders", "by position", "scratch", "views", "structs", "helpers", "sql", "variables"}
    | {"udfs", "collect", "pandas", "rdds", "dead frames", "merge"}
)
CANARY = "canary"
"""It is in each value of the tagged columns, and nowhere else."""

COMMON = '''"""What the jobs share."""

from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

VAT = 1.19


def session():
    return SparkSession.builder.getOrCreate()


def statement(name):
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text()


def with_net(df, gross, name):
    return df.withColumn(name, F.round(F.col(gross) / VAT, 2))


def only_known(df, name):
    return df.where(F.coalesce(F.col(name), F.lit("unknown")) != "unknown")


def hashed(name):
    return F.sha2(F.concat(F.lit("pepper"), F.col(name)), 256)


def labelled(name):
    return F.concat(F.lit("no. "), F.lower(F.col(name)))
'''
_JOB = """import os
import sys

from pyspark.sql import Window
from pyspark.sql import functions as F

import common

day, root = {arguments}
spark = common.session()
{functions}

{body}
"""


class Job(NamedTuple):
    name: str  # Its file is `{name}.py`.
    takes_arguments: bool  # the day and the root folder; if not, it reads SHOP_DAY and SHOP_ROOT


class Warehouse(NamedTuple):
    seed: int
    days: list
    jobs: list  # in the order in which they run
    files: dict  # the repository, by path
    datasets: dict  # by name
    raw: list  # the names of those that no job writes
    tagged: list  # each a dataset's name and a path

    def code_of(self, job):
        """Its own file and its SQL files."""
        text = self.files[f"{job.name}.py"]
        named = re.findall(r'statement\("(\w+)"\)', text)
        return "\n".join([text, *(self.files[f"sql/{name}.sql"] for name in named)])

    def rows(self, name, day):
        """Of a raw dataset, as it arrives on a day."""
        rng = random.Random(f"{self.seed} {name} {day}")
        ids = range(1, 7) if name == "customers" else [1, 1, 2, 3, 3, 4, 5, 8]
        return [_row(rng, self.datasets[name].columns, id) for id in ids]


def _row(rng, columns, id):
    def value(name, kind):
        if isinstance(kind, dict):
            return _row(rng, kind, id)
        if "mail" in name:
            return f"{CANARY}{rng.randrange(1000)}@example.com"
        if rng.random() < 0.08:
            return None
        words = ["DE", "FR", "US"] if name == "country" else ["DE", "FR", f"{name} one", f"{name} two"]
        values = {LONG: range(1, 9), DOUBLE: [0.5, 2.0, 3.0, 7.25, 12.5], TEXT: words}
        return rng.sample(words, 2) if kind == WORDS else rng.choice(values[kind])

    return {name: id if name == "id" else value(name, kind) for name, kind in columns.items()}


def generate(seed, habits=HABITS - {"merge"}):
    rng, numbers = random.Random(seed), itertools.count(1)
    datasets, jobs, files = _raw(rng, habits), [], {"common.py": COMMON}
    raw = [dataset.name for dataset in datasets]
    for at in range(rng.choice([3, 3, 4])):
        script = Script(f"job_{'abcd'[at]}", rng, frozenset(habits), datasets, numbers)
        datasets += filter(None, [_write_job(script)])
        jobs.append(Job(script.name, rng.random() < 0.6))
        files |= script.sql_files | {f"{script.name}.py": _text(script, jobs[-1])}
    days = ["2027-03-01", "2027-03-02", "2027-03-03"][: rng.choice([2, 2, 2, 3])]
    tagged = [("customers", path) for path in datasets[0].paths() if "mail" in path[-1]]
    return Warehouse(seed, days, jobs, files, {d.name: d for d in datasets}, raw, tagged)


def _raw(rng, habits):
    people = {"id": LONG, "email": TEXT, "country": TEXT, "fax": TEXT, "age": LONG, "hobbies": WORDS}
    if "structs" in habits:
        people["contact"] = {"city": TEXT, "floor": LONG, rng.choice(["workmail", "street"]): TEXT}
    orders = {"id": LONG, "amount": DOUBLE, "qty": LONG, "status": TEXT, "coupon": TEXT}
    is_dated = "dated folders" in habits
    layout = rng.choice(["table", "table", "parquet", "json"])
    return [
        Dataset("customers", layout, people, is_dated and layout != "table" and rng.random() < 0.6),
        Dataset("orders", rng.choice(["parquet", "json", "csv"]), orders, is_dated),
    ]


def _write_job(s):
    if "views" in s.habits and s.chance(0.12):
        with suppress(Unfit):
            return sinks.view(s)
    while not s.lines:
        with suppress(Unfit):
            code, s.columns = s.reading(s.datasets[0] if s.name == "job_a" else s.source())
            s.add(f"df = {code}")
    for _ in range(s.random.randint(1, 4)):
        _apply(s, steps.STEPS)
    if s.chance(0.75):
        s.keep(s.some(share=0.35) | dict([next(reversed(s.columns.items()))]))
    return _apply(s, sinks.SINKS)


def _apply(s, choices):
    known = [(function, weight) for function, habits, weight in choices if habits <= s.habits]
    while True:
        lines, columns = list(s.lines), dict(s.columns)
        try:
            return s.random.choices(*zip(*known, strict=True))[0](s)
        except Unfit:
            s.lines, s.columns = lines, columns


def _text(s, job):
    lines = [*s.lines, *s.last_lines]
    body = "\n".join(lines)
    if s.chance(0.5):
        body = "\ndef main():\n    " + body.replace("\n", "\n    ") + "\n\n\nmain()"
    arguments = (
        "sys.argv[1:]" if job.takes_arguments else 'os.environ["SHOP_DAY"], os.environ["SHOP_ROOT"]'
    )
    functions = "".join(f"\n\n{function}\n" for function in s.functions)
    return _JOB.format(arguments=arguments, functions=functions, body=body)
