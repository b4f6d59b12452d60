"""Importing OpenLineage events, and the mapping sheet, at two sizes: python -m benchmarks.border

Each figure is that of the whole command in a new process. Times are CPU times.
"""

import json
import os
import tempfile
from pathlib import Path

import spark_lineage as spl
from benchmarks import store
from tests.importing.reported import dbt, reported, table

COMMAND = "from spark_lineage.cli import main; main()"
COLUMNS = [f"c{n}" for n in range(20)]


def runs(count, models):
    """dbt's START and COMPLETE for models of 20 columns, each made from the one before it."""
    for run in range(count // 2):
        read, name = f"m{run % models}", f"m{run % models + 1}"
        lineage = {column: f"{read}.{column} {read}.c0" for column in COLUMNS}
        selected = ", ".join(f"{column} + c0 as {column}" for column in COLUMNS)
        sql = f"select {selected} from shop.public.{read} where c1 = 'paid'"
        source, model = (
            table(read, " ".join(COLUMNS)),
            table(name, " ".join(COLUMNS), lineage, **dbt("table")),
        )
        for state in ("START", "COMPLETE"):
            yield reported([source], [model], state, run=str(run), job=name, sql=sql)


def measure(title, *arguments):
    seconds, memory, _ = store.process(COMMAND, *arguments)
    print(f"{title:58}{seconds:7.1f} s{memory:7.0f} MB", flush=True)


def imports(root):
    for count, models, is_array in [(10_000, 50, False), (100_000, 500, False), (100_000, 500, True)]:
        folder, file = root / f"imported{count}{is_array}", root / "events.json"
        with file.open("w") as out:
            out.write("[" * is_array)
            for number, event in enumerate(runs(count, models)):
                out.write(("," if is_array else "\n") * bool(number) + json.dumps(event))
            out.write("]" * is_array)
        form = f"{'one array' if is_array else 'lines'}, {file.stat().st_size / 1e6:.0f} MB"
        measure(f"import {count:,} events of {models} models ({form})", "import", file, "-s", folder)
        assert spl.FileStore(folder).index().count() == count // 2
        files = [each.stat().st_size for each in folder.glob("*/*")]
        print(f"  stored in {len(files)} files, {sum(files) / 1e6:.1f} MB")
    measure("import them again", "import", file, "-s", folder)
    with file.open("w") as out:
        for n in range(100_000):
            made = table(f"t{n + 1}", "a b c", {column: f"t{n}.{column}" for column in "abc"})
            print(json.dumps(reported([table(f"t{n}", "a b c")], [made], job=f"j{n}")), file=out)
    measure("import 100,000 events, each of another table", "import", file, "-s", root / "distinct")


def mappings(root):
    """Pipelines of 4 layers, in which each column is made from two of the layer before."""
    for pipelines in (1, 10):
        folder = root / f"mapped{pipelines}"
        writes = [store.write(p, *divmod(n, store.WIDTH)) for p in range(pipelines) for n in range(40)]
        spl.FileStore(folder).extend([w._replace(id=f"{n:032x}", time=n) for n, w in enumerate(writes)])
        rows = len(spl.mapping(store=folder))
        title = f"mapping of {len(writes) * store.COLUMNS:,} columns"
        for format in ("csv", "xlsx"):
            measure(
                f"{title}, {rows:,} rows, {format}", "mapping", "-s", folder, "-o", root / f"m.{format}"
            )
        measure(f"{title}, -n 1, csv", "mapping", "-n", 1, "-s", folder, "-o", root / "m.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SPARK_LINEAGE_CACHE"] = scratch
        mappings(Path(scratch))
        imports(Path(scratch))
