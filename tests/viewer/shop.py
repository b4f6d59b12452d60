"""A small pipeline of three jobs, as the events that tracking it would give."""

import re

from spark_lineage.model import (
    Call,
    CallSite,
    Column,
    Derivation,
    Input,
    Kind,
    Origin,
    Source,
    Statement,
    Step,
    Subtype,
)
from tests.events import dataset, event

RUN = "nightly"

INGEST = """\
orders = spark.read.json("/data/raw/orders")

clean = (
    orders.filter(F.col("status") != "***")
    .withColumn("gross", F.col("price") * F.col("quantity"))
    .withColumn("revenue", F.col("gross") - F.col("discount"))  # ***
    .withColumn("city", F.col("address.city"))
    .drop("gross", "address", "coupon")
    .repartition(8)
)

clean.write.saveAsTable("silver.orders")

people = spark.read.csv("/data/raw/customers.csv")

people.withColumn("email", F.sha2("email", 256)).write.saveAsTable("silver.customers")"""

MARTS = """\
orders = spark.table("silver.orders")

customers = spark.table("silver.customers")

sales = (
    orders.join(customers, "customer_id")
    .groupBy("country")
    .agg(
        F.sum("revenue").alias("total"),
        F.count("*").alias("orders"),
    )
    .withColumn("average", F.col("total") / F.col("orders"))
    .withColumn("version", F.lit(2))
    .coalesce(1)
)

sales.write.saveAsTable("gold.sales")"""

SCORE = """\
customers = spark.table("silver.customers")

scored = customers.mapInPandas(churn, schema).transform(enrich)

scored.write.parquet("/data/export/churn")"""


class Job:
    """Records calls by a piece of their line. A value is what one column is made of so far."""

    def __init__(self, name, text):
        self.name, self.file, self.lines = name, f"jobs/{name}.py", text.split("\n")
        starts = [0, *(gap.end() for gap in re.finditer("\n\n", text))]
        blocks = zip(starts, text.split("\n\n"), strict=True)
        self.statements = tuple(Statement(self.file, text.count("\n", 0, at) + 1, s) for at, s in blocks)
        self.start()

    def start(self):
        self.calls, self.steps, self.sources, self.rows, self.values = [], [], [], [], {}

    def call(self, operation, needle):
        line = next(n for n, text in enumerate(self.lines, 1) if needle in text)
        site = CallSite(self.file, line, f"{self.name}.main")
        parents = () if operation.startswith("read") else (len(self.calls) - 1,)
        if operation == "join":
            parents = (len(self.calls) - 2, *parents)
        if not self.calls or self.calls[-1].site != site or self.calls[-1].operation != operation:
            self.calls.append(Call(operation, (), site, parents))
        return len(self.calls) - 1

    def read(self, operation, needle, source):
        for column in source.columns:
            link = Input(len(self.sources), column.name)
            self.values.setdefault(column.name, Derivation(column.name, Origin.COLUMNS, (link,)))
        self.sources.append(Source(source, self.call(operation, needle)))

    def make(self, operation, needle, column, expression, uses, kind="TRANSFORMATION", **more):
        operands = [self.values[name] for name in uses.split()]
        changes = {key: more.pop(key) for key in ("path", "masking") if key in more}
        inputs = tuple(
            link._replace(subtype=link.subtype.then(Subtype(kind)), **changes)
            for operand in operands
            for link in operand.inputs
        )
        parents = tuple(step for operand in operands for step in operand.steps)
        self.steps.append(Step(self.call(operation, needle), column, expression, parents))
        origin = Origin(more.pop("origin", "columns"))
        value = Derivation(column, origin, inputs, (len(self.steps) - 1,), **more)
        if column:
            self.values[column] = value
        else:
            self.rows.append(value)

    def write(self, operation, needle, target):
        self.call(operation, needle)
        made = event("overwrite", target, run_id=RUN, job=self.name, kind=Kind.DML)._replace(
            sources=tuple(self.sources),
            columns=tuple(self.values[column.name] for column in target.columns),
            rows=tuple(self.rows),
            calls=tuple(self.calls),
            steps=tuple(self.steps),
            statements=self.statements,
        )
        self.start()
        return made


def table(name, schema, *more):
    return dataset(name, [*(Column(*field.split()) for field in schema.split(", ")), *more])


ADDRESS = Column(
    "address", "struct<city:string,zip:string>", (Column("city", "string"), Column("zip", "string"))
)
RAW_ORDERS = table(
    "/data/raw/orders",
    "order_id bigint, customer_id bigint, status string, price double, quantity int, discount double, "
    "coupon string",
    ADDRESS,
)
RAW_CUSTOMERS = table("/data/raw/customers.csv", "customer_id bigint, email string, country string")
ORDERS = table("silver.orders", "order_id bigint, customer_id bigint, revenue double, city string")
CUSTOMERS = table("silver.customers", "customer_id bigint, email string, country string")
SALES = table("gold.sales", "country string, total double, orders bigint, average double, version int")
CHURN = table("/data/export/churn", "risk double, segment string")


def ingest():
    job = Job("ingest", INGEST)
    job.read("read.json", "read.json", RAW_ORDERS._replace(label="raw_orders"))
    job.make("filter", "filter", "", "status != '***'", "status", "FILTER")
    job.make("withColumn", '"gross", F', "gross", "price * quantity", "price quantity")
    job.make("withColumn", '"revenue"', "revenue", "gross - discount", "gross discount")
    job.make("withColumn", '"city"', "city", "address.city", "address", "IDENTITY", path=("city",))
    job.call("drop", ".drop")
    job.call("repartition", ".repartition")
    yield job.write("write.saveAsTable", "silver.orders", ORDERS)
    job.read("read.csv", "read.csv", RAW_CUSTOMERS)
    job.make("withColumn", "sha2", "email", "sha2(email, 256)", "email", masking=True)
    yield job.write("write.saveAsTable", "silver.customers", CUSTOMERS)


def marts():
    job = Job("marts", MARTS)
    job.read("read.table", "silver.orders", ORDERS)
    job.read("read.table", "silver.customers", CUSTOMERS)
    job.values["other_id"] = Derivation("", Origin.COLUMNS, (Input(1, "customer_id"),))
    job.make("join", ".join", "", "customer_id = customer_id", "customer_id other_id", "JOIN")
    job.make("groupBy.agg", ".agg", "", "country", "country", "GROUP_BY")
    job.make("groupBy.agg", ".agg", "total", "sum(revenue)", "revenue", "AGGREGATION")
    job.make("groupBy.agg", ".agg", "orders", "count(1)", "", origin="row_count")
    job.make("withColumn", '"average"', "average", "total / orders", "total orders")
    job.make("withColumn", '"version"', "version", "2", "", origin="constant")
    job.call("coalesce", ".coalesce")
    yield job.write("write.saveAsTable", "gold.sales", SALES)


def score():
    job = Job("score", SCORE)
    job.read("read.table", "silver.customers", CUSTOMERS)
    cause = {"origin": "opaque", "note": "made by mapInPandas(churn)"}
    job.make("mapInPandas", "churn,", "risk", "churn(...)", "customer_id email country", **cause)
    cause = {"origin": "unknown", "note": "the operator Enrich has no rule"}
    job.make("transform", "enrich", "segment", "Enrich(...)", "", **cause)
    yield job.write("write.parquet", "export/churn", CHURN)


def shop():
    return [*ingest(), *marts(), *score()]
