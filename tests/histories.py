"""Seeded histories of a small warehouse, with a simulation of where its raw values really are.

Every dataset has the columns x and y, and each is a struct of f and g. A few jobs run again and again,
in any order, between drops and renames. They share their tables, and may read what they write.
"""

import random
from datetime import date, timedelta
from itertools import product
from typing import NamedTuple

from spark_lineage.model import Action, Column, Files, Version
from tests.events import create, dataset, event, rename, short, store_of, write

RAW, TABLES, VIEW = ("r", "s"), ("a", "b", "c", "d"), "v_"
FIELDS = list(product("xy", "fg"))
_SCHEMA = [Column(name, "struct", (Column("f", "int"), Column("g", "int"))) for name in "xy"]
# How an input is spelled, and each field that it reads with the field that it feeds.
_WAYS = {"": "ff gg", "/f>g": "fg", "/g>g": "gg", "~mixed": "ff fg gf gg", "/f~mixed": "ff fg"}


class Use(NamedTuple):
    table: str
    column: str
    way: str
    masking: bool

    def text(self, name):
        way, mixed, shape = self.way.partition("~")
        return f"{name}.{self.column}{way}:TRANSFORMATION{mixed}{shape}{'!' * self.masking}"


class Warehouse:
    def __init__(self, seed):
        self._choose = choose = random.Random(seed)
        self.events = []
        self.computed = {}  # the values that each run wrote, by its id
        self._rows = {table: _raw(table) for table in RAW}
        self._view = None
        # Few tables and jobs over a long time give loops and repeats, and many give long chains.
        tables, jobs, steps = choose.choice([(4, 7, 18), (4, 7, 50), (2, 4, 40), (1, 3, 25)])
        self._tables = TABLES[:tables]
        jobs = [self._job() for _ in range(jobs)]
        while len(self.events) < steps:
            choose.choice([self._run] * 10 + [self._drop, self._rename, self._define])(
                choose.choice(jobs)
            )
        self.store = store_of(*self.events)

    def tables(self):
        """Those that jobs have written and that can be read now."""
        return [name for name in (*TABLES, VIEW) if self._can_read(name)]

    def values(self, table):
        """For each column and field, the raw fields whose values it holds, and whether masked."""
        return _computed(self._view, self.values) if table == VIEW else self._rows[table]

    def sources(self, table, column, field):
        return {raw for raw, _ in self.values(table)[column, field]}

    def holders(self):
        """For each raw field, the fields of `tables` that hold its values."""
        found = {}
        for table, (column, field) in product(self.tables(), FIELDS):
            for raw in self.sources(table, column, field):
                found.setdefault(raw, set()).add(f"{table}.{column}.{field}")
        return found

    def _job(self):
        choose = self._choose
        sources = choose.sample([*RAW, *RAW, *self._tables * 3, VIEW], choose.choice([1, 1, 2]))

        def use():
            way = choose.choice(["", "", *_WAYS])
            return Use(choose.choice(sources), choose.choice("xy"), way, choose.random() < 0.15)

        action = choose.choice([Action.OVERWRITE, Action.OVERWRITE, Action.APPEND, Action.CREATE])
        return (
            choose.choice(self._tables),
            action,
            {c: [use() for _ in range(choose.choice([1, 1, 2]))] for c in "xy"},
        )

    def _can_read(self, table):
        if table == VIEW:
            return bool(self._view) and all(map(self._can_read, _sources(self._view)))
        return table in self._rows

    def _record(self, make, target, query, *action):
        columns = {name: " ".join(u.text(f"db.{u.table}") for u in uses) for name, uses in query.items()}
        reads = [dataset(f"db.{table}", _SCHEMA) for table in _sources(query)]
        self.events.append(make(dataset(f"db.{target}", _SCHEMA), columns, *action, reads=reads))

    def _run(self, job):
        target, action, query = job
        if all(map(self._can_read, _sources(query))):
            self._record(write, target, query, action)
            new = _computed(query, self.values)
            old = self._rows.get(target) if action is Action.APPEND else None
            self.computed[self.events[-1].run_id] = new
            self._rows[target] = {
                field: new[field] | old[field] if old else new[field] for field in FIELDS
            }
        elif self._choose.random() < 0.3:  # Something has to fill the tables that it waits for.
            table, raw = self._choose.choice(self._tables), self._choose.choice(RAW)
            self._run((table, Action.OVERWRITE, {c: [Use(raw, c, "", False)] for c in "xy"}))

    def _define(self, job):
        sources = _sources(query := job[2])
        if VIEW not in sources and all(map(self._can_read, sources)):
            self._record(create, VIEW, query)
            self._view = query

    def _drop(self, job):
        if self._rows.pop(job[0], None):
            self.events.append(event("drop", f"db.{job[0]}"))

    def _rename(self, job):
        old, new = job[0], self._choose.choice(TABLES)
        if old in self._rows and new not in self._rows:
            self.events.append(rename(f"db.{old}", f"db.{new}"))
            self._rows[new] = self._rows.pop(old)


class Lake:
    """Jobs that run every day, with the habits that give one dataset many names, and a few mishaps.

    `i` is a raw dated folder, `p` a written one, and `q` a dated table. `h` is CSV with no header, and
    the tables `a` and `b` have versions. A job may go through a scratch table.
    """

    SOURCES = "r s i i a a b b a-1 b-3 p p p-1 p-4 p* q q-1 h h~"

    def __init__(self, seed, days):
        self._choose = choose = random.Random(seed)
        self.events, self.computed = [], {}
        self._rows = {f"db.{t}": _raw(t) for t in RAW}  # by true name
        self._versions = {"db.a": [], "db.b": []}
        jobs = [self._job(f"job{n}") for n in range(choose.randint(3, 6))]
        keeps = choose.choice([None, 3, 9])
        for self._day in range(days):
            self._rows[self._name("i")] = _raw("i")
            today = list(jobs)
            if self._day < 2:  # Something has to fill what the jobs wait for.
                plain = {c: [Use(choose.choice(RAW), c, "", False)] for c in "xy"}
                today = [("fill", target, Action.OVERWRITE, plain, False) for target in "abpqh"] + today
            if choose.random() < 0.12:
                mishap = choose.choice(["shuffle", "skip", "extra", "edit", "restore", "drop"])
                today = self._mishap(mishap, today, jobs)
            for job in today:
                self._run(*job)
            if keeps:
                self._drop(self._name("q", keeps), "retention")

    def tables(self):
        """Each written dataset by its folded name, with the values in all its parts."""
        folded = {
            "db.a": "db.a",
            "db.b": "db.b",
            "/lake/h": "/lake/h",
            "/lake/p": "/lake/p",
            "db.q_{date}": "db.q_",
        }
        found = {name: self._union(start) for name, start in folded.items()}
        return {name: rows for name, rows in found.items() if rows}

    def _union(self, start):
        parts = [rows for name, rows in self._rows.items() if name.startswith(start)]
        return parts and {field: set().union(*(rows[field] for rows in parts)) for field in FIELDS}

    def _job(self, name):
        choose = self._choose
        sources = list({source[0]: source for source in choose.sample(self.SOURCES.split(), 2)}.values())

        def use(column):
            way, column = choose.choice(["", "", "", *_WAYS]), choose.choice([column] * 3 + ["x", "y"])
            return Use(choose.choice(sources), column, way, choose.random() < 0.15)

        action = choose.choice([Action.OVERWRITE, Action.OVERWRITE, Action.APPEND])
        query = {c: [use(c) for _ in range(choose.choice([1, 1, 2]))] for c in "xy"}
        return name, choose.choice("abpqh"), action, query, choose.random() < 0.4

    def _mishap(self, mishap, today, jobs):
        choose = self._choose
        if mishap == "edit":
            at = choose.randrange(len(jobs))
            jobs[at] = self._job(jobs[at][0])
        if mishap == "drop":
            self._drop(self._name("q", choose.randint(1, 12)), "cleaner")
        restore = "restore", "a", Action.OVERWRITE, {c: [Use("a-3", c, "", False)] for c in "xy"}, False
        return {
            "shuffle": choose.sample(today, len(today)),
            "skip": today[1:],
            "extra": [*today, self._job("extra")],
            "restore": [restore, *today],
        }.get(mishap, today)

    def _name(self, letter, ago=0):
        day = date(2027, 1, 1) + timedelta(self._day - ago)
        dated = {"i": f"/lake/i/{day}", "p": f"/lake/p/{day:%Y/%m/%d}", "q": f"db.q_{day:%Y%m%d}"}
        return dated.get(letter) or ("/lake/h" if letter == "h" else f"db.{letter}")

    def _read(self, source):
        """The dataset as the job reads it, and its values if there are any."""
        letter, how = source[0], source[1:]
        ago = -int(how) if how.startswith("-") else 0
        name = self._name(letter, ago)
        if how == "*":
            return dataset("/lake/p", _SCHEMA, files=Files("parquet", globs=("*/*/*",))), self._union(
                "/lake/p/"
            )
        if ago and name in self._versions:
            number = len(self._versions[name]) - 1 - ago
            return dataset(name, _SCHEMA, version=Version(str(number))), number >= 0 and self._versions[
                name
            ][number]
        rows = self._rows.get(name)
        if how == "~":  # Its schema has the names in the other order.
            swapped = rows and {(c, f): rows["xy".replace(c, ""), f] for c, f in FIELDS}
            return dataset(name, _SCHEMA[::-1], files=Files("csv")), swapped
        return dataset(name, _SCHEMA, files=Files("csv") if letter == "h" else None), rows

    def _run(self, job, target, action, query, has_scratch):
        reads = {source: self._read(source) for source in _sources(query)}
        if not all(rows for _, rows in reads.values()):
            return
        new = _computed(query, lambda source: reads[source][1])
        read, run = [one for one, _ in reads.values()], f"{job} {self._day} {len(self.events)}"
        names = {source: one.name.removeprefix("spark_catalog.") for source, (one, _) in reads.items()}
        columns = {c: " ".join(use.text(names[use.table]) for use in uses) for c, uses in query.items()}
        if has_scratch:
            suffix = self._name("q")[5:] if job < "job3" else f"r{len(self.events)}"
            scratch = dataset(f"db.stg_{job}_{suffix}", _SCHEMA)
            self._add(create(scratch, columns, reads=read), job, run)
            columns, read = {c: f"{scratch.name}.{c}" for c in "xy"}, [scratch]
        name = self._name(target)
        made = write(
            dataset(name, _SCHEMA, files=Files("csv") if target == "h" else None),
            columns,
            action,
            reads=read,
        )
        old = self._rows.get(name) if action is Action.APPEND else None
        self._rows[name] = {field: new[field] | old[field] if old else new[field] for field in FIELDS}
        if name in self._versions:
            made = made._replace(version=str(len(self._versions[name])))
            self._versions[name].append(self._rows[name])
        self._add(made, job, run)
        self.computed[run] = new
        if has_scratch:
            self._add(event("drop", scratch.name), job, run)

    def _drop(self, name, job):
        if self._rows.pop(name, None):
            self._add(event("drop", name), job, f"{job} {self._day}")

    def _add(self, made, job, run):
        time = 1.7e9 + 86_400 * self._day + len(self.events)
        self.events.append(made._replace(id=f"{len(self.events):032x}", job=job, run_id=run, time=time))


def _raw(table):
    return {(c, f): {(f"{table}.{c}.{f}", False)} for c, f in FIELDS}


def _computed(query, values_of):
    found = {field: set() for field in FIELDS}
    for output, uses in query.items():
        for use, (read, fed) in ((u, pair) for u in uses for pair in _WAYS[u.way].split()):
            values = values_of(use.table)[use.column, read]
            found[output, fed] |= {(raw, masked or use.masking) for raw, masked in values}
    return found


def _sources(query):
    return sorted({use.table for uses in query.values() for use in uses})


def fields_of(dataset, column, path):
    """`a.x.f` and `a.x.g`, for a row about all of `a.x`."""
    return {f"{short(dataset).removeprefix('/lake/')}.{column}.{field}" for field in path or "fg"}


def fields_in(rows):
    return {
        field for row in rows if row.column for field in fields_of(row.dataset, row.column, row.path)
    }
