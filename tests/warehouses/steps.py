"""What jobs do to a frame within Spark's plan. No result depends on the order of rows."""

from tests.warehouses.script import BYTES, DOUBLE, LONG, TEXT, WORDS, Unfit, quoted

STEPS = []
KEY = '"0123456789abcdef"'


def step(*habits, weight=1):
    def register(function):
        STEPS.append((function, frozenset(habits), weight))
        return function

    return register


@step(weight=3)
def arithmetic(s):
    a, b = s.number(), s.number()
    x, y = s.column(a), s.column(b)
    formula = s.one(f"{x} * 1.5 + {y}", f"F.when({x} > 3, {y} * 1.0).otherwise(0.5)", f"{x} / 4")
    s.define(a, formula, DOUBLE)


@step(weight=3)
def wording(s):
    a, b = s.text(), s.text()
    x, y = s.column(a), s.column(b)
    formula = s.one(
        f"F.upper({x})",
        f'F.concat_ws("-", {x}, {y})',
        f'F.coalesce({x}, F.lit("none"))',
        f'F.when({y} == "DE", {x}).otherwise("abroad")',
        f'F.when({x}.isNull(), "missing").otherwise("given")',
        f'F.regexp_replace({x}, "e", "E")',
    )
    s.define(a, formula, TEXT)


@step()
def stamp(s):
    s.define("loaded", s.one("F.lit(day)", 'F.lit(day).cast("date").cast("string")'), TEXT)


@step(weight=2)
def condition(s):
    if s.chance(0.6):
        name = s.number()
        s.then(s.one(f"filter(F.coalesce({s.column(name)}, F.lit(2)) != 3)", f'where("{name} <> 2")'))
    else:
        name = s.text()
        s.then(s.one(f'filter({s.column(name)} != "FR")', f'dropna(subset=["{name}"])'))


@step(weight=3)
def projection(s):
    kept, name = s.some(share=0.7), s.pick()
    new = s.fresh(name)
    match s.one("select", "drop", "rename", "alias", "toDF", "fill"):
        case "select":
            s.keep(kept)
        case "drop" if len(kept) < len(s.columns):
            s.then(f"drop({quoted(c for c in s.columns if c not in kept)})", kept)
        case "rename":
            renamed = {new if c == name else c: kind for c, kind in s.columns.items()}
            s.then(f'withColumnRenamed("{name}", "{new}")', renamed)
        case "toDF" if len(s.columns) < 6:
            renamed = {c if c == "id" else s.fresh(c): kind for c, kind in s.columns.items()}
            s.then(f"toDF({quoted(renamed)})", renamed)
        case "fill":
            s.then(s.one("fillna(0)", f'fillna("none", ["{s.text()}"])'))
        case _:
            s.then(f'selectExpr("*", "{name} AS {new}")', **{new: s.columns[name]})


@step(weight=2)
def steering(s):
    name = s.pick(LONG, DOUBLE, TEXT)
    s.then(
        s.one(
            f'repartition(1, "{name}")',
            f'sortWithinPartitions("{name}")',
            f'hint("repartition", "{name}")',
            f'observe("{s.fresh("metrics")}", F.count("{name}").alias("n"))',
            'withColumn("at", F.timestamp_seconds("id")).withWatermark("at", "1 hour").drop("at")',
        )
    )


@step(weight=4)
def join(s):
    code, columns = s.other()
    how = s.one("inner", "left", "left", "left_semi")
    new = {name: kind for name, kind in columns.items() if name not in s.columns}
    if how == "left_semi":
        s.add(f'other = {code}.where("id > 1")')
        new = {}
    elif s.chance(0.5):
        shared = [name for name in columns if name in s.columns and name != "id"]
        s.add(f"other = {code}" + f".drop({quoted(shared)})" * bool(shared))
    else:
        new = s.some(new)
        s.add(f"other = {code}.select({quoted(['id', *new])})")
    s.then(f'join({s.one("other", "F.broadcast(other)")}, "id", "{how}")', **new)


@step()
def self_join(s):
    name = s.pick()
    new = s.fresh(name)
    s.add('pairs = df.alias("a").join(df.alias("b"), F.col("a.id") + 1 == F.col("b.id"), "left")')
    s.add(f'df = pairs.select("a.*", F.col("b.{name}").alias("{new}"))')
    s.columns |= {new: s.columns[name]}


@step(weight=2)
def union(s):
    if s.chance(0.3):
        s.add('other = df.where("id > 4")')
        s.then(s.one("union(other)", "unionByName(other)", "exceptAll(other)"))
        return
    code, columns = s.other()
    if columns == s.columns:
        s.then(f"unionByName({code})")
        return
    alike = {
        name: s.pick(kind, of=columns)
        for name, kind in s.flat(s.some()).items()
        if name != "id" and kind in [k for c, k in columns.items() if c != "id"]
    }
    if not alike:
        raise Unfit
    s.keep({"id": LONG} | {name: s.columns[name] for name in alike})
    s.add(f"other = {code}.select({quoted(['id', *alike.values()])})")
    s.then("union(other)")


@step(weight=2)
def aggregate(s):
    number, text = s.number(), s.text()
    total, top, count = s.fresh(number), s.fresh(text), s.fresh("rows")
    measures = f'F.sum("{number}").alias("{total}"), F.max("{text}").alias("{top}")'
    measures += f', F.countDistinct("{s.text()}").alias("{count}")'
    columns = {"id": LONG, total: s.columns[number], top: TEXT, count: LONG}
    s.then(f'{s.one("groupBy", "groupBy", "rollup")}("id").agg({measures})', columns)


@step()
def window(s):
    key, order = s.text(), s.number()
    over = f'over(Window.partitionBy("{key}").orderBy(F.desc("{order}")))'
    name = s.define("rank", f'F.rank().{over}.cast("long")', LONG)
    if s.chance(0.5):
        s.then(f'where("{name} <= 2")')


@step()
def some_rows(s):
    name = s.pick(LONG, DOUBLE, TEXT)
    ids = s.one(
        f'dropDuplicates(["id", "{name}"]).select("id")',
        'select("id").distinct().orderBy("id").limit(4)',
        'select("id").orderBy("id").sample(0.8, 7)',
    )
    s.then(s.one(f'join(df.{ids}, "id", "left_semi")', f'join(df.{ids}, "id")'))


@step()
def distinct(s):
    s.keep(s.some())
    s.then("distinct()")


@step()
def pivot(s):
    """Without a list of values, the names of its columns are data: nothing can name them later."""
    key, number = s.text(), s.number()
    first, second = s.fresh("german"), s.fresh("french")
    columns = {"id": LONG, first: s.columns[number], second: s.columns[number]}
    s.then(
        f'groupBy("id").pivot("{key}", ["DE", "FR"]).max("{number}").toDF({quoted(columns)})', columns
    )


@step()
def explode(s):
    name = s.pick(WORDS)
    s.define(name, f'F.explode_outer("{name}")', TEXT)


@step(weight=3)
def hide(s):
    name = s.text()
    formula, kind = s.one(
        (f'F.sha2("{name}", 256)', TEXT),
        (f'F.md5("{name}")', TEXT),
        (f'F.expr("mask({name})")', TEXT),
        (f'F.expr("mask({name}, NULL, NULL, NULL)")', TEXT),
        (f'F.aes_encrypt("{name}", F.lit({KEY}), F.lit("ECB"))', BYTES),
    )
    s.then(f'withColumn("{name}", {formula})', **{name: kind})


@step(weight=3)
def decrypt(s):
    name = s.pick(BYTES)
    s.define(name, f'F.aes_decrypt("{name}", F.lit({KEY}), F.lit("ECB")).cast("string")', TEXT)


@step()
def harmless(s):
    name = s.text()
    if s.chance(0.5):
        s.define("domain", f"F.regexp_extract({s.column(name)}, '@(.*)', 1)", TEXT)
    else:
        s.define("length", f'F.length("{name}").cast("long")', LONG)


@step("structs", weight=4)
def unpack(s):
    name = s.pick(dict)
    fields = s.columns[name]
    field = s.pick(of=fields)
    match s.one("field", "field", "json", "with", "without"):
        case "json":
            s.define(name, f'F.to_json("{name}")', TEXT)
        case "with":
            new, text = s.fresh("extra"), s.text()
            formula = f'F.col("{name}").withField("{new}", F.col("{text}"))'
            s.then(f'withColumn("{name}", {formula})', **{name: fields | {new: TEXT}})
        case "without" if len(fields) > 1:
            rest = {key: kind for key, kind in fields.items() if key != field}
            s.then(f'withColumn("{name}", F.col("{name}").dropFields("{field}"))', **{name: rest})
        case _:
            s.define(field, s.one(f'F.col("{name}.{field}")', f'df["{name}"]["{field}"]'), fields[field])


@step("structs")
def pack(s):
    fields = {name: s.columns[name] for name in (s.text(), s.number())}
    s.define("packed", f"F.struct({quoted(fields)})", fields)


@step("helpers", weight=4)
def helper(s):
    match s.one("net", "known", "hashed", "labelled"):
        case "net":
            name = s.number()
            new = s.fresh(name)
            s.then(f'transform(common.with_net, "{name}", "{new}")', **{new: DOUBLE})
        case "known":
            s.add(f'df = common.only_known(df, "{s.text()}")')
        case function:
            name = s.text()
            s.define(name, f'common.{function}("{name}")', TEXT)


@step("dead frames", weight=4)
def dead_frame(s):
    """The job fails without the column, though it never runs a plan that has it."""
    name, view = s.pick(), s.fresh("unread")
    s.add(
        s.one(
            f'width = len(df.select("id", "{name}").columns)',
            f'kinds = df.select(F.col("{name}").isNull()).schema',
            f'df.select("{name}").createOrReplaceTempView("{view}")',
            f'spare = df.select("{name}").cache()',
            f'spare = df.where(F.col("{name}").isNull())\nif day.endswith("-31"):\n    spare.show()',
            f"spare = {s.one(f'df.{name}', f'df[{name!r}]')}",
            f'for name in ("id", "{name}"):\n    df.select(name).count()',
        )
    )


@step("sql", weight=4)
def query(s):
    view, number, kept = s.fresh("stage"), s.number(), s.some(share=0.7)
    new, listed = s.fresh(number), ", ".join(kept)
    text, columns = s.one(
        (f"SELECT {listed}, {number} * 2.5D AS {new}\nFROM {view}\nWHERE id <> 4", kept),
        (
            f"WITH base AS (\n  SELECT *, {number} + 0.5D AS {new} FROM {view}\n)\n"
            f"SELECT {listed}, {new} FROM base\nWHERE :day > '2020'",
            kept,
        ),
        (
            f"SELECT a.*, (SELECT max({number}) * 1D FROM {view}) AS {new}\nFROM {view} a\n"
            f"LEFT ANTI JOIN (SELECT id, {s.pick()} FROM {view} WHERE id = 2) b ON a.id = b.id",
            s.columns,
        ),
        (
            f"SELECT id, {number} * 1D AS {new} FROM {view}\nUNION ALL\nSELECT id, 1D FROM {view}",
            {"id": LONG},
        ),
    )
    s.add(f'df.createOrReplaceTempView("{view}")')
    s.add(f"df = {sql(s, text)}")
    s.columns = columns | {new: DOUBLE}


def sql(s, text):
    """The call that runs a statement, which may be in a file of its own."""
    parameters = ', {"day": day}' * (":day" in text)
    if s.chance(0.5):
        return f'spark.sql("""\n{text}\n"""{parameters})'
    name = s.fresh("query")
    s.sql_files[f"sql/{name}.sql"] = f"{text}\n"
    return f'spark.sql(common.statement("{name}"){parameters})'


@step("scratch", weight=4)
def scratch(s):
    name = s.fresh("scratch")
    suffix = s.one("", "_{day.replace('-', '')}")
    s.add(f'{name} = f"shop.{name}{suffix}"', f'spark.sql(f"DROP TABLE IF EXISTS {{{name}}}")')
    if s.chance(0.3):
        s.add(f'df.createOrReplaceTempView("{name}_rows")')
        s.add(f'spark.sql(f"CREATE TABLE {{{name}}} USING parquet AS SELECT * FROM {name}_rows")')
    else:
        key = s.pick(LONG, DOUBLE, TEXT)
        layout = s.one("", "", f'.bucketBy(1, "id").sortBy("{key}")', f'.bucketBy(1, "{key}")')
        s.add(f"df.write{layout}.saveAsTable({name})")
    s.add(f"df = spark.table({name})")
    s.last_lines.append(f'spark.sql(f"DROP TABLE {{{name}}}")')
