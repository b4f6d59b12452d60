"""Connect against classic Spark, on the SQL inputs of Spark's own tests.

python -m benchmarks.spark_inputs FOLDER [--url URL] [--again] [--most N] [FILE ...]

The inputs come from the spark-sql tests jar. Queries are only analyzed, and other statements are run, in
strict mode. Each file's answers are kept in FOLDER, and a file that has them is not run: delete
FOLDER/connect or FOLDER/classic to start over. It exits with 1 on an exception or a silent difference.
"""

import argparse
import json
import logging
import os
import random
import re
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

import spark_lineage as spl
from benchmarks.tpcds import spark_tests
from spark_lineage import sql_text
from spark_lineage.plan.sql_statements import is_query
from tests import reports, sparks

# These need functions that only Spark's test runner registers, or loop over data.
LEFT_OUT = re.compile(r"udf/|udaf/|udtf/|scripting/")
# These reach outside the warehouse, or only print.
NOT_RUN = re.compile(
    r"(?is)\b(location|directory)\s+'|\bpath\W+['\"]|^(add|show|desc|explain)|\$\{|\w\.`\W"
)
VALUES_VIEW = re.compile(r"(?is)create (?:or replace )?temp\w* view (\w+)\b.*\bvalues\b")
MOST_INSERTS = 3  # of VALUES, for each file: they are all alike, and each takes a Spark job


def inputs():
    for path in sorted(spark_tests().namelist()):
        name = path.removeprefix("sql-tests/inputs/")
        if name != path and name.endswith(".sql") and not LEFT_OUT.match(name):
            yield name, spark_tests().read(path).decode()


def statements(text, most):
    """A file's commands, and a seeded sample of `most` of its queries."""
    found = [f"SET {setting}" for setting in re.findall(r"(?m)^--SET (.*)", text)]
    text = re.sub(r"(?ms)^--QUERY-DELIMITER-START.*?^--QUERY-DELIMITER-END", "", text)
    found += [
        part.strip() for part in re.split(r"(?m);\s*(?:--.*)?$", re.sub(r"(?m)^\s*--.*", "", text))
    ]
    found = [one for one in found if one and not NOT_RUN.search(one)]
    queries = [at for at, one in enumerate(found) if is_query(one)]
    inserts = [
        at for at, one in enumerate(found) if re.match(r"(?is)insert\b.*values", sql_text.bare(one))
    ]
    random.Random(0).shuffle(queries)
    skipped = {*queries[most:], *inserts[MOST_INSERTS:]}
    return {str(at): one for at, one in enumerate(found) if at not in skipped}


def described(event):
    one_by_one = (reports.edges(event._replace(columns=(made,)))[0] for made in event.columns)
    made = (*event.columns, *event.rows)
    return {
        "what": f"{event.action} {reports.short(event.target.name)}"
        * bool(event.target.domain != "MEMORY"),
        "columns": [sorted(*column.values()) for column in one_by_one],
        "names": [made.column for made in event.columns],
        "rows": sorted(
            reports.edges(event)[1] | {"@unknown" for r in event.rows if r.origin == "unknown"}
        ),
        "notes": sorted({one.note for one in made if one.origin == "unknown"}),
    }


def answer(spark, text):
    """None if Spark refuses the statement."""
    store = spl.MemoryStore()
    try:
        with spl.session(store=store):
            df = spark.sql(text)
            events = spl.tracking.describe(df) if is_query(text) else None
        return {"events": list(map(described, events or reports.changes(store)))}
    except Exception as error:
        places = [
            f"{Path(f.filename).name}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)
        ]
        if any(place.startswith(("worker.py", "tracking.py")) for place in places):
            return {"exception": f"{type(error).__name__} at {places[-1]}: {str(error)[:200]}"}
        return None


def over_a_table(spark, view):
    """Columns of VALUES have no sources to compare, so such a view gets an empty table under it."""
    with suppress(pyspark.errors.PySparkException), spl.session(store=spl.MemoryStore()):
        spark.sql(f"DROP TABLE IF EXISTS {view}_rows")
        spark.catalog.createTable(f"{view}_rows", source="parquet", schema=spark.table(view).schema)
        spark.sql(f"CREATE OR REPLACE TEMP VIEW {view} AS TABLE {view}_rows")


def run(spark, texts):
    spark.sql("CREATE DATABASE inputs")
    spark.sql("USE inputs")
    answers = {}
    try:
        for at, text in texts.items():
            answers[at] = answer(spark, re.sub(r"(?i)^use default$", "USE inputs", text))
            if answers[at] and (view := VALUES_VIEW.match(text)):
                over_a_table(spark, view[1])
    finally:
        spark.sql("RESET")
        words = set(re.findall(r"\w+", " ".join(["inputs", *texts.values()]).lower())) - {"default"}
        for (name,) in spark.sql("SHOW DATABASES").collect():
            if name in words:
                spark.sql(f"DROP DATABASE {name} CASCADE")
    return answers


def verdicts(classic, connect):
    """One for each column, and for the rows of each event. A gap must not have an input too many."""
    for side, found in (("classic", classic), ("Connect", connect)):
        if found and "exception" in found:
            return [f"exception on {side}"]
    if not classic or not connect:
        return []
    if [(e["what"], len(e["columns"])) for e in classic["events"]] != [
        (e["what"], len(e["columns"])) for e in connect["events"]
    ]:
        return ["unknown events" if any(e["notes"] for e in connect["events"]) else "different events"]
    found = []
    for right, ours in zip(classic["events"], connect["events"], strict=True):
        pairs = [("columns", *pair) for pair in zip(right["columns"], ours["columns"], strict=True)]
        is_blank = all("@unknown" in column for column in ours["columns"]) and ours["notes"]
        if right["names"] != ours["names"] and not ours["notes"] and not right["notes"]:
            found.append("different names")
        for what, a, b in [*pairs, ("rows", right["rows"], ours["rows"])]:
            if "@unknown" in b or (is_blank and a != b):
                found.append(f"unknown {what}" + " on both" * ("@unknown" in a))
            else:
                found.append(f"same {what}" if a == b or "@unknown" in a else f"different {what}")
    return found


def is_fine(found):
    return all(verdict.startswith("same") or verdict.endswith("on both") for verdict in found)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", nargs="*", help="parts of their names; all by default")
    parser.add_argument("--url", help="of a running Connect server that holds nothing of value")
    parser.add_argument("--again", action="store_true", help="repeat on Connect what fell short")
    parser.add_argument("--most", type=int, default=10**6, help="queries of each file")
    options = parser.parse_intermixed_args()
    os.environ |= {"SPARK_LINEAGE_STRICT": "1", "PYSPARK_PYTHON": sys.executable}
    logging.disable()
    files = {
        name: statements(text, options.most)
        for name, text in inputs()
        if any(part in name for part in options.files or [""])
    }

    def kept(side, name):
        return options.folder / side / f"{name.replace('/', '-')}.json"

    def load(side, name):
        return json.loads(kept(side, name).read_text()) if kept(side, name).exists() else {}

    for side in ("classic", "connect"):
        (options.folder / side).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            classic = cache(lambda: stack.enter_context(sparks.session(Path(folder), False)))
            url = cache(lambda: options.url or stack.enter_context(sparks.connect_server(Path(folder))))
            for name, texts in files.items():
                answers, right = load(side, name), load("classic", name)
                due = texts.keys() - answers.keys()
                if side == "connect":
                    answers |= {at: None for at in due if right[at] is None and is_query(texts[at])}
                    due -= answers.keys()
                    short = (at for at in texts if not is_fine(verdicts(right[at], answers.get(at))))
                    due.update(short if options.again else ())
                if due:
                    is_classic = side == "classic"
                    spark = (
                        classic().newSession()
                        if is_classic
                        else SparkSession.builder.remote(url()).create()
                    )
                    last = max(map(int, due))
                    needed = (
                        at for at in texts if at in due or (int(at) < last and not is_query(texts[at]))
                    )
                    answers |= run(spark, {at: texts[at] for at in needed})
                    if not is_classic:
                        spark.stop()
                kept(side, name).write_text(json.dumps(answers))

    counts = Counter()
    for name, texts in files.items():
        right, ours = load("classic", name), load("connect", name)
        for at, text in texts.items():
            counts.update(found := verdicts(right[at], ours[at]))
            counts["statements"] += bool(found)
            if not is_fine(found):
                print(json.dumps([name, sorted(set(found)), text, right[at], ours[at]]))
    print(*(f"{count:7,} {what}" for what, count in sorted(counts.items())), sep="\n", file=sys.stderr)
    return any(what.startswith(("exception", "different")) for what in counts)


if __name__ == "__main__":
    sys.exit(main())
