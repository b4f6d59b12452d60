"""Seeded histories of a small warehouse, with a simulation of where its raw values really are.

Every dataset has the columns x and y, and each is a struct of f and g. A few jobs run again and again,
in any order, between drops and renames. They share their tables, and may read what they write.
"""

import random
from itertools import product
from typing import NamedTuple

from spark_lineage.model import Action, Column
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

    def __str__(self):
        way, mixed, shape = self.way.partition("~")
        return f"db.{self.table}.{self.column}{way}:TRANSFORMATION{mixed}{shape}{'!' * self.masking}"


class Warehouse:
    def __init__(self, seed):
        self._choose = choose = random.Random(seed)
        self.events = []
        self.computed = {}  # the values that each run wrote, by its id
        self._rows = {t: {(c, f): {(f"{t}.{c}.{f}", False)} for c, f in FIELDS} for t in RAW}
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
        return self._computed(self._view) if table == VIEW else self._rows[table]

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

    def _computed(self, query):
        found = {field: set() for field in FIELDS}
        for output, uses in query.items():
            for use, (read, fed) in ((u, pair) for u in uses for pair in _WAYS[u.way].split()):
                values = self.values(use.table)[use.column, read]
                found[output, fed] |= {(raw, masked or use.masking) for raw, masked in values}
        return found

    def _record(self, make, target, query, *action):
        columns = {name: " ".join(map(str, uses)) for name, uses in query.items()}
        reads = [dataset(f"db.{table}", _SCHEMA) for table in _sources(query)]
        self.events.append(make(dataset(f"db.{target}", _SCHEMA), columns, *action, reads=reads))

    def _run(self, job):
        target, action, query = job
        if all(map(self._can_read, _sources(query))):
            self._record(write, target, query, action)
            new, old = self._computed(query), self._rows.get(target) if action is Action.APPEND else None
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


def _sources(query):
    return sorted({use.table for uses in query.values() for use in uses})


def fields_of(dataset, column, path):
    """`a.x.f` and `a.x.g`, for a row about all of `a.x`."""
    return {f"{short(dataset)}.{column}.{field}" for field in path or "fg"}


def fields_in(rows):
    return {
        field for row in rows if row.column for field in fields_of(row.dataset, row.column, row.path)
    }
