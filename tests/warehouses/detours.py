"""The steps by which values leave Spark's plan, and come back."""

from tests.warehouses.script import DOUBLE, IN_CATALOG, LONG, TEXT, ddl, quoted
from tests.warehouses.steps import step


@step("variables", weight=3)
def variable(s):
    table = s.source(*IN_CATALOG)
    column = s.pick(LONG, DOUBLE, TEXT, of=table.columns)
    name, kind = s.fresh("setting"), table.columns[column]
    s.add(
        f'spark.sql("DECLARE OR REPLACE VARIABLE {name} {kind}")',
        f'spark.sql("SET VAR {name} = (SELECT max({column}) FROM {table.table()} WHERE id < 5)")',
    )
    s.define(column, f'F.expr("{name}")', kind)


@step("udfs", weight=2)
def udf(s):
    column, name = s.text(), s.fresh("tidy")
    body = s.one('value and value.strip() + "!"', "value and value[:40]", 'value or "none"')
    as_lambda = f'{name} = F.udf(lambda value: {body}, "string")'
    s.functions.append(s.one(f'@F.udf("string")\ndef {name}(value):\n    return {body}', as_lambda))
    s.define(column, f'{name}("{column}")', TEXT)


@step("udfs", "collect")
def looked_up(s):
    code, columns = s.other()
    column, name = s.text(columns), s.fresh("known")
    rows = f'{code}.groupBy("id").agg(F.max("{column}")).collect()'
    if "rdds" in s.habits and s.chance(0.5):
        s.add(f"{name} = spark.sparkContext.broadcast(dict({rows}))")
        s.define(column, f'F.udf(lambda id: {name}.value.get(id))("id")', TEXT)
    else:
        s.add(f"{name} = dict({rows})")
        s.define(column, f'F.udf(lambda id: {name}.get(id))("id")', TEXT)


@step("udfs", "pandas")
def in_batches(s):
    number, name = s.number(), s.fresh("scale")
    s.keep({"id": LONG, number: s.columns[number], s.text(): TEXT})
    s.functions.append(
        f"def {name}(batches):\n    for batch in batches:\n"
        f'        yield batch.assign({number}=batch["{number}"] * 3)'
    )
    s.then(f'mapInPandas({name}, "{ddl(s.columns)}")')


@step("collect", weight=4)
def literal(s):
    code, columns = s.other()
    column, name = s.pick(LONG, DOUBLE, TEXT, of=columns), s.fresh("top")
    is_text = columns[column] == TEXT
    match s.one("value", "value", "changed", "list", "count", "quantile"):
        case "list":
            rows = s.one("collect()", "toLocalIterator()", "take(50)")
            s.add(f'{name} = sorted(row.id for row in {code}.where("id > 1").select("id").{rows} )')
            s.then(f'where(F.col("id").isin({name}))')
        case "count":
            s.add(f'{name} = {code}.where("{column} IS NOT NULL").count()')
            s.define("share", f'F.col("id") / ({name} + 1)', DOUBLE)
        case "quantile" if not is_text:
            s.add(f'{name} = {code}.approxQuantile("{column}", [0.5], 0.0)')
            s.define(column, f"F.lit(sum({name}) + 0.25)", DOUBLE)
        case "changed":
            s.add(f'{name} = {code}.agg(F.max("{column}")).first()[0]')
            changed = f"str({name}).upper()" if is_text else f"({name} or 1) * 1.25"
            s.define(column, f"F.lit({changed})", TEXT if is_text else DOUBLE)
        case _:
            s.add(f'{name} = {code}.agg(F.max("{column}")).first()[0]')
            s.define(column, f'F.lit({name}).cast("{columns[column]}")', columns[column])


@step("collect")
def rows_again(s):
    s.keep(s.some(s.flat()))
    s.add("rows = df.collect()", f'df = spark.createDataFrame(rows, "{ddl(s.columns)}")')


@step(weight=2)
def typed_rows(s):
    rate, label = s.fresh("rate"), s.fresh("label")
    if s.chance(0.6):
        rows = '[(1, 1.25, "gold"), (2, 0.75, "silver"), (3, 2.5, "bronze")]'
        s.add(f'rates = spark.createDataFrame({rows}, "id long, {rate} double, {label} string")')
    else:
        rows = "(1L, 1.25D, 'gold'), (2L, 0.75D, 'silver')"
        s.add(f'rates = spark.sql("SELECT * FROM VALUES {rows} AS t(id, {rate}, {label})")')
    s.then('join(rates, "id", "left")', **{rate: DOUBLE, label: TEXT})


@step("pandas", weight=2)
def through_pandas(s):
    text, new = s.text(), s.fresh("worked")
    code, columns = s.other()
    second = s.text(columns)
    s.add(f'table = df.select("id", "{text}").dropna().toPandas()')
    if s.chance(0.5):
        s.add(f'table["{new}"] = table["{text}"].str.lower() + "x"')
    else:
        s.add(f'table["{new}"] = str({code}.select("{second}").toPandas()["{second}"].dropna().max())')
    s.columns = {"id": LONG, text: TEXT, new: TEXT}
    s.add(f'df = spark.createDataFrame(table, "{ddl(s.columns)}")')


@step("rdds")
def through_an_rdd(s):
    text = s.text()
    s.columns = {"id": LONG, s.fresh(text): TEXT}
    s.add(f'pairs = df.select({quoted(["id", text])}).rdd.map(lambda row: (row[0], f"<{{row[1]}}>"))')
    s.add(f'df = spark.createDataFrame(pairs, "{ddl(s.columns)}")')
