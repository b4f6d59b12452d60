"""Canaries, planted wherever a job can put a literal, are in nothing that we record or log."""

import json
import logging
import random
import re
from collections.abc import Iterator
from contextlib import suppress

import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_lineage as spl
from spark_lineage import sql_text, tracking
from spark_lineage.masking import policy
from tests.documents import page_text
from tests.sparks import VERSION

pytestmark = pytest.mark.both


class Canaries:
    """Each has a core that no masking may leave, between odd characters."""

    def __init__(self, seed):
        self.random, self.cores = random.Random(seed), []

    def word(self):
        self.cores.append("".join(self.random.choices("bcdfgjpqrtvw", k=12)))
        return self.cores[-1]

    def string(self):
        around = ["", "", "a, ", "(", ") ", "[", " AND ", "1", "#1", "'", "\\", "\n", "`", "é", "$."]
        return self.random.choice(around) + self.word() + self.random.choice(around)

    def bytes(self):
        self.cores.append((data := self.word().encode()).hex())
        return data

    def number(self):
        self.cores.append(str(self.random.randrange(10**8, 2 * 10**9) | 1))
        return int(self.cores[-1])

    def sql_string(self):
        return "'" + self.string().replace("\\", "\\\\").replace("'", "\\'") + "'"

    def found_in(self, text):
        text = text.lower()
        return [text[max(at - 150, 0) : at + 20] for core in self.cores if (at := text.find(core)) >= 0]


@pytest.fixture
def plant(shop, tmp_path, caplog, monkeypatch):
    """Runs a job, which yields frames, and gives the canaries that were recorded."""
    monkeypatch.delenv("SPARK_LINEAGE_STRICT")  # A fault must not leak either, and may be logged.

    def run(job, seed=0, **options):
        canaries, folder, sent = Canaries(seed), tmp_path / f"lineage{seed}", []
        store = spl.FileStore(folder / "store")
        with (
            caplog.at_level(logging.DEBUG, "spark_lineage"),
            spl.session(store=store, openlineage=sent.append, **options),
        ):
            for at, df in enumerate(job(shop, canaries)):
                # As if it were written: few of these could run.
                event = tracking.describe(df)[-1]
                store.append(
                    event._replace(
                        action=spl.model.Action.OVERWRITE,
                        kind=spl.model.Kind.DML,
                        target=event.target._replace(name=f"/out{at}", domain=spl.model.Domain.STAGE),
                    )
                )
        spl.replay_openlineage(store, sent.append)
        spl.save_store_report(store, folder / "report.json")
        assert len(canaries.cores) > 5 and sent
        texts = [file.read_text() for file in folder.rglob("*") if file.is_file()]
        texts.append(page_text(folder / "report.html"))
        logged = [record.getMessage() for record in caplog.records if record.name == "spark_lineage"]
        return canaries.found_in("\n".join([*texts, *logged, json.dumps(sent)]))

    return run


def with_canaries(example, canaries, only=None):
    """One of Spark's examples of a function, with its literals replaced: all of them, or one."""
    pieces, at, count = [], 0, 0
    for kind, typed, start in sql_text.tokens(example):
        is_number = (
            typed.isdigit() and example[start - 1] != "." and example[start + len(typed) :][:1] != "."
        )
        if (kind == "string" or is_number) and only in (None, count := count + 1):
            new = str(canaries.number()) if is_number else canaries.sql_string()
            is_hex = example[start - 1] in "xX"
            pieces += [example[at:start], f"'{canaries.bytes().hex()}'" if is_hex else new]
            at = start + len(typed)
    return "".join(pieces) + example[at:]


def every_function(spark, canaries):
    """Unaliased, so that each canary is in a column's name too."""
    planted = 0
    for function in spark.sql("SHOW SYSTEM FUNCTIONS").collect():
        described = spark.sql(f"DESCRIBE FUNCTION EXTENDED `{function[0]}`").collect()
        examples = re.findall(r"> (SELECT .*?);\n", "\n".join(row[0] for row in described), re.DOTALL)
        # The strings of these are the names of struct fields.
        examples = [
            example for example in examples if not re.search("named_struct|from_(json|csv|xml)", example)
        ]
        for example in canaries.random.sample(examples, min(len(examples), 1)):
            for only in (None, 1, 2, 3):
                df = None
                with suppress(Exception):  # Spark checks some arguments, and refuses canaries there.
                    df = spark.sql(with_canaries(example, canaries, only))
                    assert df.columns
                    planted += 1
                    yield (
                        df
                        if canaries.random.random() < 0.7
                        else df.toDF(*(f"c{n}" for n in range(len(df.columns))))
                    )
                    break
    assert planted > 300


def udfs():
    @F.pandas_udf("string")
    def scalar(value: pd.Series, key: pd.Series) -> pd.Series: ...

    @F.pandas_udf("string")
    def batches(pairs: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.Series]: ...

    @F.pandas_udf("string")
    def grouped(value: pd.Series, key: pd.Series) -> str: ...

    return [F.udf(lambda value, key: value), scalar, batches, grouped]


def frames_and_udfs(spark, canaries):
    pick, orders = canaries.random.choice, spark.table("o")

    def literal():
        return F.lit(pick([canaries.string, canaries.string, canaries.bytes, canaries.number])())

    def text():
        return literal().cast("string")

    makers = [
        literal,
        lambda: F.concat("status", text()),
        lambda: F.xxhash64("status", literal()),
        lambda: F.col("status").isin([canaries.string() for _ in range(200)]),
        lambda: F.when(F.col("id") > canaries.number(), text()).otherwise(text()),
        lambda: F.create_map(text(), "id")[canaries.string()],
        lambda: F.col("status").like(canaries.word()),
        lambda: F.transform(F.array("status"), lambda x: F.concat(x, text())),
        lambda: F.date_format(F.current_date(), f"'{canaries.word()}'"),
        lambda: F.get_json_object("status", f"$.{canaries.word()}"),
        lambda: F.expr(f"concat(status, {canaries.sql_string()}) /* {canaries.word()} */"),
        *(lambda udf=udf: udf("status", literal()) for udf in (udfs() if VERSION > (3, 3) else ())),
    ]
    after = [
        lambda df: df.toDF("x"),
        lambda df: df.select(F.struct("*").alias("s")),
        lambda df: df.select(F.struct("*").alias("s")).select("s.*"),
        lambda df: df.union(df).distinct(),
        lambda df: df.groupBy(df[0]).count(),
        lambda df: df.agg(F.first(df[0])),
        lambda df: df.alias("a").crossJoin(df.alias("b")),
    ]
    for make in makers:
        yield orders.select(make())
        for then in canaries.random.sample(after, 3):
            with suppress(Exception):  # Spark cannot refer to every name that it generates.
                df = then(orders.select(make()))
                assert df.columns
                yield df
    yield (
        orders.na.fill(canaries.string())
        .na.fill(canaries.number())
        .replace(canaries.string(), canaries.string())
    )
    yield orders.filter(f"status = {canaries.sql_string()} AND id = {canaries.number()}")
    yield orders.hint("note", canaries.string()).sample(0.5, canaries.number()).limit(canaries.number())
    if VERSION >= (3, 5):
        yield spark.createDataFrame([(canaries.string(), canaries.number())], "a string, b long")

        @F.udtf(returnType="a string")
        class Rows:
            def eval(self, key): ...

        yield Rows(literal())


def sql_options_and_urls(spark, canaries):
    word, string = canaries.word, canaries.sql_string
    spark.sql(f"SET spark.hadoop.fs.s3a.secret.key={word()}")
    spark.sql("RESET spark.hadoop.fs.s3a.secret.key")
    spark.sql(
        f"CREATE TABLE t USING parquet OPTIONS (pwd {string()}, pin {canaries.number()})"
        f" COMMENT {string()} TBLPROPERTIES (k = {string()}) AS -- {word()}\n"
        f" SELECT {string()} a, X'{canaries.bytes().hex()}' b FROM o"
    )
    spark.sql(f"INSERT INTO t VALUES ({string()}, NULL)")
    yield spark.read.option("password", word()).options(token=word()).table("t")
    if VERSION >= (3, 5):
        given = {"a": canaries.string(), "b": canaries.number(), "c": bytearray(canaries.bytes())}
        yield spark.sql("SELECT concat(status, :a), :b, :c FROM o", given)
    if VERSION >= (4, 0):
        spark.sql(f"DECLARE OR REPLACE salt STRING DEFAULT {string()}")
        spark.sql(f"SET VAR salt = {string()}")
        yield spark.sql("SELECT concat(status, salt), salt FROM o")
    yield spark.sql("SELECT concat(status, {key}) FROM o", key=canaries.word())
    for url in (
        f"jdbc:oracle:oci:me/{word()}@db hr.pay",
        f"jdbc:postgresql://db/shop?user={word()}&password={word()} pay",
        f"s3a://{word()}:{word()}/x@bucket/in?X-Amz-Signature={word()}",
    ):
        yield spl.declare(spark.range(1), {"id": "amount"}, source=url)


def test_in_every_function_of_sparks(plant):
    assert "\n".join(plant(every_function)) == ""


@pytest.mark.parametrize("keep_literals", [False, "code"])
@pytest.mark.parametrize("job", [frames_and_udfs, sql_options_and_urls])
def test_wherever_else_a_job_puts_them(plant, job, keep_literals):
    assert "\n".join(plant(job, seed=bool(keep_literals), keep_literals=keep_literals)) == ""


def test_they_are_found_if_masking_is_off(plant, monkeypatch):
    monkeypatch.setattr(policy, "is_shown", lambda *_: True)
    assert len(plant(frames_and_udfs)) > 50
