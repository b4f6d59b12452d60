"""Holds a pipeline's lineage against what Spark computes, and against what its optimizer reads."""

import json
import re
from collections import Counter

from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage.model import Origin, Shape
from tests.oracle import tables

VARIANTS = 20
# Lineage is relative to the analyzed plan, so these may not prove an operand needless.
_SIMPLIFIERS = """ConstantFolding NullPropagation NullDownPropagation SimplifyConditionals PruneFilters
BooleanSimplification SimplifyBinaryComparison PropagateEmptyRelation ReplaceNullWithFalseInPredicate
PushFoldableIntoBranches FoldablePropagation ConstantPropagation InferFiltersFromConstraints
InferFiltersFromGenerate OptimizeIn""".split()  # noqa: SIM905
SETTINGS = {
    "spark.sql.optimizer.excludedRules": ",".join(
        f"org.apache.spark.sql.catalyst.optimizer.{rule}" for rule in _SIMPLIFIERS
    ),
    "spark.sql.ansi.enabled": "false",
    "spark.sql.mapKeyDedupPolicy": "LAST_WIN",
    "spark.sql.maxMetadataStringLength": "10000",
    # The rest saves time on tiny data: each run is one interpreted task.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.maxSinglePartitionBytes": str(2**63 - 1),
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.parquet.enableVectorizedReader": "false",
    "spark.sql.parquet.filterPushdown": "false",
    "spark.sql.optimizer.runtime.bloomFilter.enabled": "false",
}


class Refused(Exception):
    """Spark itself cannot run the pipeline."""


class Oracle:
    def __init__(self, spark, folder):
        self.spark, self.folder, self.sources = spark, folder, {}
        self.prepare = spark._jvm.org.apache.spark.sql.execution.QueryExecution.prepareExecutedPlan
        self.to_text = spark._jvm.scala.runtime.ScalaRunTime.stringOf
        for key, value in SETTINGS.items():  # Spark tells its tasks only when it runs a plan itself.
            spark.sparkContext.setLocalProperty(key, value)
        for name, row in tables.TABLES.items():
            tables.write(folder, name, 0)
            schema = ", ".join(f"{column} {tables.ddl(type)}" for column, type in row.fields)
            df = spl.track_df(spark.read.schema(schema).parquet(str(folder / name)), name)
            self.sources[name] = df.coalesce(1)
            self.sources[name].createOrReplaceTempView(name)

    def faults(self, lines, seed):
        """What is wrong with the lineage of a program's `out`, whose columns are `a` and `b`."""
        variant = seed % VARIANTS
        try:
            # A hop changes no data, so only the tracked run has to make it.
            out = self._build(lines, lambda df, how, name: df)
            rows = out.select(F.expr("to_json(struct(*))"))
            plan = rows._jdf.queryExecution().sparkPlan()
            before, executed = self._run(plan, variant, frozenset())
        except Exception as error:
            raise Refused(str(error)[:300]) from error
        with spl.session(store=spl.MemoryStore()):
            if any("hop(" in line for line in lines):
                out = self._build(lines, self._hop)
            columns, row_inputs = _lineage(out)
        scanned, found = _scanned(executed.toString()), []
        for name, (origin, inputs) in columns.items():
            if origin in (Origin.OPAQUE, Origin.UNKNOWN):
                found.append(f"{name} is {origin}")
            direct = _parts((path, link) for path, link in inputs if link.subtype.type == "DIRECT")
            if pruned := {path for path, _ in direct if (path[0], path[-1]) not in scanned}:
                found.append(f"{name} lists {_names(pruned)}, which Spark does not read")

            def matter(parts, name=name):
                return self._run(plan, variant, frozenset(parts))[0][name] != before[name]

            unlisted = tables.PARTS - _parts([*inputs, *row_inputs])
            if matter(unlisted):
                culprits = [path for path, shell in unlisted if matter([(path, shell)])]
                found.append(f"{name} changes with {_names(culprits) or 'several fields'}, unlisted")
        return found

    def _build(self, lines, hop):
        names = {"spark": self.spark, "F": F, "hop": hop, **self.sources}
        exec("\n".join(lines), names)
        return names["out"]

    def _hop(self, df, how, name):
        if how == "checkpoint":
            return df.localCheckpoint(eager=False)
        if how == "table":
            df.write.saveAsTable(name, mode="overwrite")
            return self.spark.table(name)
        df.write.parquet(str(self.folder / name), mode="overwrite")
        return self.spark.read.schema(df.schema).parquet(str(self.folder / name))

    def _run(self, plan, variant, changed):
        """Each output column as a bag of values. Exchanges and subqueries are planned anew each time."""
        for name in tables.TABLES:
            tables.write(self.folder, name, variant, changed)
        executed = self.prepare(self.spark._jsparkSession, plan)
        rows = json.loads(f"[{self.to_text(executed.executeCollectPublic())[len('Array(') : -1]}]")
        return {name: Counter(repr(row.get(name)) for (row,) in rows) for name in "ab"}, executed


def _lineage(df):
    """From the tracer, since a report does not say where only the size of an input matters."""
    lineage = spl.lineage(df)
    tracer, write = lineage._tracer, lineage._write

    def located(inputs):
        return [((tracer.roots[link.source].name, link.column, *link.path), link) for link in inputs]

    columns = {
        name: (lineage[name].origin, located(tracer.column(write, name).inputs)) for name in lineage
    }
    return columns, located(tracer.rows(write).inputs)


def _parts(inputs):
    """An input stands for all below it, and for the containers that it lies in."""
    return {
        (path, is_shell)
        for listed, link in inputs
        for path, is_shell in tables.PARTS
        if (path == listed[: len(path)] and is_shell)
        or (path if link.shape is Shape.SHELL else path[: len(listed)]) == listed
    }


def _scanned(plan):
    scans = re.findall(r"Location: [^\n]*?/(\w+)\], [^\n]*ReadSchema: (\S*)", plan)
    return {(table, name) for table, schema in scans for name in re.findall(r"(\w+):", schema)}


def _names(paths):
    return " ".join(sorted(map(".".join, paths)))
