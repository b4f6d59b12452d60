"""How jobs write their frame. Each gives the dataset that it has made, if it is a new one."""

from tests.warehouses.script import IN_CATALOG, LAKES, LONG, TEXT, Dataset, Unfit, ddl
from tests.warehouses.steps import sql

SINKS = []


def sink(*habits, weight=1):
    def register(function):
        SINKS.append((function, frozenset(habits), weight))
        return function

    return register


@sink(weight=4)
def table(s):
    mode = s.one("overwrite", "overwrite", "append")
    made = Dataset(s.fresh("table"), "table", s.columns, appended=mode == "append")
    s.add(f'df.write.mode("{mode}").saveAsTable("{made.table()}")')
    return made


@sink("sql", weight=2)
def insert(s):
    """By position, into a table whose columns have other names."""
    made = Dataset(s.fresh("facts"), "table", {}, partitioned=s.chance(0.5))
    made.columns = {name if name == "id" else s.fresh(name): kind for name, kind in s.columns.items()}
    made.columns |= {"day": TEXT} if made.partitioned else {}
    layout = " PARTITIONED BY (day)" * made.partitioned
    s.add(f'spark.sql("CREATE TABLE IF NOT EXISTS {made.table()} ({ddl(made.columns)}) USING parquet{layout}")')  # noqa: E501  # fmt: skip
    view = s.fresh("ready")
    if made.partitioned:
        s.add(f'df.createOrReplaceTempView("{view}")')
        s.add(f"spark.sql(f\"INSERT OVERWRITE {made.table()} PARTITION (day = '{{day}}') SELECT * FROM {view}\")")  # noqa: E501  # fmt: skip
    elif s.chance(0.5):
        s.add(f'df.write.insertInto("{made.table()}", overwrite={s.one(True, False)})')
    else:
        s.add(f'df.createOrReplaceTempView("{view}")')
        if s.chance(0.5):
            s.add(f'spark.sql("TRUNCATE TABLE {made.table()}")')
        s.add(sql(s, f"INSERT INTO {made.table()}\nSELECT {', '.join(s.columns)}\nFROM {view}"))
    return made


@sink(weight=6)
def files(s):
    layout = s.one("parquet", "parquet", "json", "csv", *["headless"] * ("by position" in s.habits))
    if layout != "parquet":
        kept = s.flat() if layout != "json" else {n: k for n, k in s.columns.items() if k != "binary"}
        s.pick(of=kept)
        s.keep(kept)
    dated = "dated folders" in s.habits and s.chance(0.5)
    made = Dataset(s.fresh("files"), layout, s.columns, dated)
    mode = "append" if not dated and s.chance(0.3) else "overwrite"
    call = {"csv": f"csv({made.path}, header=True)", "headless": f"csv({made.path})"}
    s.add(f'df.write.mode("{mode}").{call.get(layout, f"{layout}({made.path})")}')
    return made


@sink(weight=6)
def more_rows(s):
    """A second job appends to the table that the job before it has written."""
    last = s.datasets[-1]
    if not last.appended or len(s.flat(last.columns)) < len(last.columns):
        raise Unfit
    picks = [f'F.col("{s.pick(kind) if name != "id" else name}").alias("{name}")' for name, kind in last.columns.items()]  # noqa: E501  # fmt: skip
    s.add(f'df.select({", ".join(picks)}).write.mode("append").saveAsTable("{last.table()}")')


@sink()
def spread(s):
    """The values of a column become the names of columns, or of folders. No job reads it."""
    made, text = Dataset(s.fresh("spread"), "export", {}), s.text()
    shape = s.one(f'groupBy("id").pivot("{text}").count().write', f'write.partitionBy("{text}")')
    s.add(f'df.select("id", "{text}").{shape}.mode("overwrite").parquet({made.path})')
    return made


@sink("pandas")
def export(s):
    made = Dataset(s.fresh("export"), "export", {})
    s.keep(s.some(s.flat()))
    s.add(f"os.makedirs({made.path}, exist_ok=True)")
    s.add(f'df.toPandas().round(2).to_csv({made.path} + "/rows.csv", index=False)')
    return made


@sink("merge", weight=15)
def merge(s):
    text, number = s.text(), s.number()
    columns = {"id": LONG, s.fresh(text): TEXT, s.fresh(number): s.columns[number]}
    made, view = Dataset(s.fresh("merged"), s.one(*LAKES, "iceberg"), columns), s.fresh("changes")
    _, first, second = columns
    s.then(f'groupBy("id").agg(F.max("{text}").alias("{first}"), F.sum("{number}").alias("{second}"))')
    s.add(f'df.where("id IS NOT NULL").createOrReplaceTempView("{view}")')
    s.add(
        f'spark.sql(f"CREATE TABLE IF NOT EXISTS {made.table()} ({ddl(columns)}) USING {made.layout}")'
    )
    update = s.one("*", f"{second} = t.{second} + s.{second}", f"{first} = upper(s.{first})")
    insert = s.one("*", f"(id, {second}) VALUES (s.id, s.{second} * 2)")
    delete = s.one("", "", "WHEN MATCHED AND s.id = 3 THEN DELETE\n")
    s.add(
        f'spark.sql(f"""\nMERGE INTO {made.table()} t USING {view} s ON t.id = s.id\n{delete}'
        f'WHEN MATCHED THEN UPDATE SET {update}\nWHEN NOT MATCHED THEN INSERT {insert}\n""")'
    )
    return made


def view(s):
    """A whole job."""
    source = s.source(*IN_CATALOG)
    kept, text = s.some(source.columns), s.text(source.columns)
    listed, columns = s.one((", ".join(kept), kept), (", ".join(kept), kept), ("*", source.columns))
    new, formula = s.fresh(text), s.one(f"lower({text})", f"sha1({text})")
    made = Dataset(s.fresh("view"), "view", columns | {new: TEXT})
    query = f"SELECT {listed}, {formula} AS {new}\nFROM {source.table()}\nWHERE id < 6"
    s.add(sql(s, f"CREATE OR REPLACE VIEW {made.table()} AS\n{query}"))
    return made
