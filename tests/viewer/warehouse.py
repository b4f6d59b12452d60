"""A seeded warehouse of any size: eight layers of tables, each written by code of its own."""

import random

from spark_lineage.model import Column
from tests.events import dataset, write
from tests.viewer.shop import Job

LAYERS = ["raw", "landing", "clean", "core", "facts", "marts", "metrics", "exports"]
SUBJECTS = ["orders", "customers", "payments", "visits", "stock", "refunds", "tickets", "shipments"]
MEASURES = ["amount", "count", "score", "rate", "total", "days", "weight", "share"]


def warehouse(tables, width=40):
    """Half of a table's columns are copied, and half are computed from two others."""
    rng = random.Random(tables)
    events, earlier = [], []
    for depth, layer in enumerate(LAYERS):
        made = []
        for number in range(depth, tables, len(LAYERS)):
            name = f"{layer}.{rng.choice(SUBJECTS)}_{number}"
            names = [
                f"{rng.choice(SUBJECTS)}_{rng.choice(MEASURES)}_{number}_{at}" for at in range(width)
            ]
            if not earlier:
                made.append(dataset(name, [Column(each, "double") for each in names]))
                continue
            popular = earlier[0] if rng.random() < 0.3 else rng.choice(earlier)
            sources = list(
                {each.name: each for each in (earlier[len(made) % len(earlier)], popular)}.values()
            )
            events.append(_write(name, sources, names, rng))
            made.append(events[-1].target)
        earlier = made
    return events


def hub():
    """A wide table and 60 marts. Its `profit` feeds 7 of them and filters 3, and `day` filters all."""
    sales = dataset("default.sales", [*(f"c{n}" for n in range(20)), "day", "price", "profit"])
    for number in range(60):
        fed = {"margin": "default.sales.profit default.sales.price"} if number % 9 == 5 else {}
        yield write(
            f"marts.m{number}",
            {"key": f"default.sales.c{number % 20}", **fed},
            rows="default.sales.day" + " default.sales.profit" * (number in (19, 39, 58)),
            reads=[sales],
            job=f"mart_{number}",
        )


def _write(name, sources, names, rng):
    known = list(dict.fromkeys(column.name for source in sources for column in source.columns))
    formulas = {column: rng.sample(known, 2) for column in names[len(names) // 2 :]}
    reads = [f'df{at} = spark.table("{source.name}")' for at, source in enumerate(sources)]
    lines = [f'    .withColumn("{c}", F.col("{a}") * F.col("{b}"))' for c, (a, b) in formulas.items()]
    chain = "\n".join(["result = (", f'    df0.join(df1, "{known[0]}")', *lines, ")"])
    job = Job(
        name.replace(".", "_"), "\n\n".join([*reads, chain, f'result.write.saveAsTable("{name}")'])
    )
    for text, source in zip(reads, sources, strict=True):
        job.read("read.table", text, source)
    job.make("join" if sources[1:] else "filter", ".join", "", f"{known[0]} > 0", known[0], "JOIN")
    for column, (a, b) in formulas.items():
        job.make("withColumn", f'("{column}"', column, f"{a} * {b}", f"{a} {b}")
    columns = [*rng.sample(known, len(names) - len(formulas)), *formulas]
    return job.write(
        "write.saveAsTable", "result.write", dataset(name, [Column(c, "double") for c in columns])
    )
