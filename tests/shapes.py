"""Runs whose traces share much, as events. The run id of each is RUN."""

import random

from spark_lineage.model import Step
from tests.events import dataset, write

RUN = "run"


def wide(columns):
    names = [f"c{at}" for at in range(columns)]
    made = {f"n{at}": f"db.raw.c{at} db.raw.c{at // 2}" for at in range(columns)}
    return [write("db.out", made, reads=[dataset("db.raw", names)], run_id=RUN)]


def fan(size):
    """One write: `size` formulas in a row, and then as many columns from the last."""
    event = write("db.out", {f"n{at}": "db.raw.a:TRANSFORMATION" for at in range(size)}, run_id=RUN)
    row = [Step(1, "a", f"a + {at}", (at - 1,) if at else ()) for at in range(size)]
    ends = [step._replace(parents=(size - 1,)) for step in event.steps]
    columns = (made._replace(steps=(size + at,)) for at, made in enumerate(event.columns))
    return [event._replace(steps=(*row, *ends), columns=tuple(columns))]


def chain(tables):
    """Each table adds one more source to the one before, and is filtered by it."""
    return [
        write(f"db.t{n + 1}", {"a": f"db.t{n}.a db.raw{n}.a"}, rows=f"db.raw{n}.b", run_id=RUN)
        for n in range(tables)
    ]


def dense(tables, width=40):
    """After five raw tables, each column is made of three in the five tables before its own."""
    rng = random.Random(0)

    def inputs(table, count):
        return " ".join(f"db.t{table - rng.randint(1, 5)}.c{rng.randrange(width)}" for _ in range(count))

    return [
        write(f"db.t{n}", {f"c{at}": inputs(n, 3) for at in range(width)}, rows=inputs(n, 1), run_id=RUN)
        for n in range(5, tables + 5)
    ]
