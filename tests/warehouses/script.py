"""A job while it is being written: its lines so far, and the columns of its frame `df`."""

from dataclasses import dataclass, field

LONG, DOUBLE, TEXT, BYTES, WORDS = "bigint", "double", "string", "binary", "array<string>"
"""The types of columns. That of a struct is a dict of them."""

IN_CATALOG = ("table", "view")
LAKES = ("iceberg", "delta")


class Unfit(Exception):
    """The frame lacks what a step needs. The step has written nothing yet."""


def ddl(columns):
    return ", ".join(f"{name} {_type(kind)}" for name, kind in columns.items())


def _type(kind):
    return f"struct<{ddl(kind)}>" if isinstance(kind, dict) else kind


def quoted(names):
    return ", ".join(f'"{name}"' for name in names)


@dataclass
class Dataset:
    """Its files are below `{root}/data/{name}`. Any two can be joined by their column `id`."""

    name: str
    layout: str  # table, view, parquet, json, csv, headless (CSV), export (by Python), iceberg or delta
    columns: dict
    dated: bool = False  # It has a folder for each day.
    partitioned: bool = False  # by the column `day`
    appended: bool = False

    @property
    def path(self):
        """As Python code."""
        return f'f"{{root}}/data/{self.name}{"/{day}" * self.dated}"'

    def table(self, root="{root}"):
        names = {"iceberg": f"ice.data.{self.name}", "delta": f"delta.`{root}/data/{self.name}`"}
        return names.get(self.layout, f"shop.{self.name}")

    def paths(self):
        """Its columns and struct fields."""
        inner = (
            (name, field)
            for name, kind in self.columns.items()
            for field in (kind if isinstance(kind, dict) and len(kind) > 1 else ())
        )
        return [*((name,) for name in self.columns), *inner]


@dataclass
class Script:
    name: str
    random: object
    habits: frozenset
    datasets: list  # all that exist so far
    numbers: object  # counts through the warehouse, so that no two names are equal
    columns: dict = field(default_factory=dict)
    functions: list = field(default_factory=list)  # at the top of its file
    lines: list = field(default_factory=list)
    last_lines: list = field(default_factory=list)
    sql_files: dict = field(default_factory=dict)

    def add(self, *lines):
        self.lines += lines

    def then(self, call, columns=None, **more):
        """Adds `df = df.call`, which leaves these `columns`, or adds `more` to the earlier ones."""
        self.add(f"df = df.{call}")
        self.columns = (self.columns if columns is None else columns) | more

    def define(self, base, formula, kind):
        name = self.fresh(base)
        self.then(f'withColumn("{name}", {formula})', **{name: kind})
        return name

    def fresh(self, base):
        return f"{base.rpartition('.')[2].partition('_')[0]}_{next(self.numbers)}"

    def one(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def need(self, *habits):
        if not self.habits.issuperset(habits):
            raise Unfit

    def pick(self, *kinds, of=None):
        """A column other than `id`. Addresses are preferred, so that they get about."""
        columns = self.columns if of is None else of
        names = [
            name
            for name, kind in columns.items()
            if name != "id" and (not kinds or (dict if isinstance(kind, dict) else kind) in kinds)
        ]
        if not names:
            raise Unfit
        return self.random.choices(names, [3 if "mail" in name else 1 for name in names])[0]

    def number(self, of=None):
        return self.pick(LONG, DOUBLE, of=of)

    def text(self, of=None):
        return self.pick(TEXT, of=of)

    def column(self, name):
        return self.one(f'F.col("{name}")', f'F.col("{name}")', f'df["{name}"]', f"df.{name}")

    def some(self, of=None, share=0.5):
        """`id` and at least one other column."""
        columns = self.columns if of is None else of
        kept = {"id", self.pick(of=columns)}
        return {name: kind for name, kind in columns.items() if name in kept or self.chance(share)}

    def flat(self, of=None):
        columns = self.columns if of is None else of
        return {name: kind for name, kind in columns.items() if kind in (LONG, DOUBLE, TEXT)}

    def keep(self, columns):
        if list(columns) != list(self.columns):
            self.then(f"select({quoted(columns)})", columns)

    def source(self, *layouts):
        """A dataset to read. The newest are preferred, so that jobs form chains."""
        found = [
            d for d in self.datasets if d.layout in layouts or (not layouts and d.layout != "export")
        ]
        if not found:
            raise Unfit
        return self.random.choices(found, [1 + 2 * (d is found[-1]) for d in found])[0]

    def reading(self, dataset):
        """The code that reads it, and the columns that come of that."""
        columns, layout, path = dict(dataset.columns), dataset.layout, dataset.path
        if layout in IN_CATALOG + LAKES:
            name = f'{"f" * (layout == "delta")}"{dataset.table()}"'
            return self.one(f"spark.table({name})", f"spark.read.table({name})"), columns
        if dataset.dated and self.chance(0.2):
            path = path.replace("{day}", "*")
        if layout == "parquet":
            return f"spark.read.parquet({path})", columns
        if layout == "json":  # Inference would lose a column that is null all day.
            columns = self.some(columns, 0.8)
            return f'spark.read.schema("{ddl(columns)}").json({path})', columns
        if layout == "csv" and self.chance(0.7):
            code = f'spark.read.csv({path}, header=True).withColumn("id", F.col("id").cast("long"))'
            return code, dict.fromkeys(columns, TEXT) | {"id": LONG}
        self.need("by position")
        if self.chance(0.5):
            columns = {name if name == "id" else self.fresh(name): k for name, k in columns.items()}
        return f'spark.read.schema("{ddl(columns)}").csv({path}, header={layout == "csv"})', columns

    def other(self):
        """As `reading`, of any dataset."""
        return self.reading(self.source())
