"""A seeded, random pipeline, as the lines of a Python program that leaves its result in `out`."""

import random
from dataclasses import dataclass

from tests.oracle.formulas import Formulas, is_comparable, reachable, renamed
from tests.oracle.tables import INT, STR, TABLES, Array, Struct

NAMES = "abcdeslmn"  # those of the source columns, so that a name says nothing of what it holds
AGGREGATES = [
    *(("sum($int)", INT), ("count($U)", INT), ("count(*)", INT), ("count_if($test)", INT)),
    *(("max($T)", None), ("min($T)", None), ("sort_array(collect_list($T))", Array)),
    *(("sort_array(collect_set($T))", Array), ("bigint(size(collect_list($U)))", INT)),
]
BY_ORDER = [
    *(("first($T)", None), ("last($T, true)", None), ("max_by($T, $int)", None)),
    ("collect_list($T)", Array),
]
RANKS = [("bigint(rank() OVER w)", INT), ("bigint(dense_rank() OVER w)", INT), ("sum($int) OVER w", INT)]
RANKS += [("max($T) OVER w", None), ("count($U) OVER w", INT)]
OFFSETS = [("lag($T) OVER w", None), ("lead($T, 1, $T) OVER w", None), ("nth_value($T, 2) OVER w", None)]
OFFSETS += [("bigint(row_number() OVER w)", INT), ("first($T, true) OVER w", None)]


@dataclass
class Table:
    columns: dict
    variable: str = ""
    sql: str = ""  # a query that gives it
    view: str = ""
    # A window leaves rows in the order of its keys, which are no row inputs: nothing may rely on it.
    reordered: bool = False


class Pipeline:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.formulas = Formulas(self.random)
        self.lines, self.count, self.ctes = [], 0, []
        self.made = [Table(dict(row.fields), name, view=name) for name, row in TABLES.items()]
        self.sql_share = self.random.choice([0, 0.5, 0.5, 1])
        table = self.random.choice([self.made[0], *self.made])
        for step in self.random.choices(list(STEPS), list(STEPS.values()), k=self.random.randint(2, 4)):
            before, table = table, step(self, table)
            table.reordered |= before.reordered
            self.made.append(table)
        newest = dict([*table.columns.items()][-1:])
        picked = [self.random.choice(reachable(scope)) for scope in (newest, table.columns)]
        last = self.select(table, dict(zip("ab", picked, strict=True)))
        self.lines.append(f"out = {self.frame(last)}")

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def chance(self, share):
        return self.random.random() < share

    def frame(self, table):
        if not table.variable:
            ctes = ", ".join(f"{name} AS ({sql})" for name, sql in self.ctes)
            table.variable = self.code(
                f"spark.sql({('WITH ' * bool(ctes) + ctes + ' ' + table.sql).strip()!r})"
            )
        return table.variable

    def source(self, table):
        """What stands for `table` after FROM."""
        if not table.view and table.sql and self.chance(0.6):
            return f"({table.sql})"
        if not table.view:
            table.view = self.fresh("view")
            if table.sql:
                self.ctes.append((table.view, table.sql))
            else:
                self.lines.append(f"{table.variable}.createOrReplaceTempView('{table.view}')")
        return table.view

    def code(self, text):
        self.lines.append(f"{(variable := self.fresh('df'))} = {text}")
        return variable

    def emit(self, columns, code, sql, *inputs):
        """The next table, by one of two spellings, where `@0` and `@1` are the inputs."""
        in_sql = sql and (not code or self.chance(self.sql_share))
        text = sql if in_sql else code
        for at, table in enumerate(inputs):
            text = text.replace(f"@{at}", self.source(table) if in_sql else self.frame(table))
        table = Table(columns, sql=text) if in_sql else Table(columns, self.code(text))
        table.reordered = any(other.reordered for other in inputs)
        return table

    def fill(self, template, scope, type=None):
        return self.formulas.fill(template, scope, self.random.choice([1, 1, 2, 2, 3]), type)

    def formula(self, scope, comparable=False):
        type = self.formulas.type(scope, comparable)
        return self.fill("$T", scope, type), type

    def named(self, values, taken=()):
        free = [name for name in NAMES if name not in taken] + [self.fresh("n") for _ in values]
        free = self.random.sample(free[: max(len(values), len(free) - len(values))], len(values))
        return dict(zip(free, values, strict=True))

    def some(self, scope, count):
        return self.named(self.random.sample(list(scope.items()), min(count, len(scope))))

    def select(self, table, new, code="", sql="", others=()):
        """`code` and `sql` say what the formulas are taken from, if not just from `table`."""
        texts = [f"{text} AS {name}" for name, (text, _) in new.items()]
        return self.emit(
            {name: type for name, (_, type) in new.items()},
            code is not None and f"{code or '@0'}.selectExpr(*{texts})",
            sql is not None and f"SELECT {', '.join(texts)} FROM {sql or '@0'}",
            table,
            *others,
        )

    def kept(self, table):
        """Its newest column and one other."""
        names = [name for name, _ in self.some(table.columns, 1).values()] + [*table.columns][-1:]
        return {name: (name, table.columns[name]) for name in names}

    def other(self):
        """A second input, which is often behind the first one too."""
        table = self.random.choice(self.made)
        return self.random.choice([project, where])(self, table) if self.chance(0.25) else table

    def call(self, choices, scope):
        template, result = self.random.choice(choices)
        type = self.formulas.type(scope, comparable=True)
        return self.fill(template, scope, type), Array(type) if result is Array else result or type


def _qualified(alias, table):
    return {f"{alias}.{name}": type for name, type in table.columns.items()}


def project(p, table):
    kept = p.kept(table)
    return p.select(table, kept | p.named([p.formula(table.columns) for _ in range(3)], kept))


def with_column(p, table):
    name, (text, type) = p.random.choice(NAMES), p.formula(table.columns)
    table = p.emit(table.columns | {name: type}, f"@0.withColumn('{name}', F.expr({text!r}))", "", table)
    return p.select(table, p.kept(table) | {name: (name, type)})


def with_field(p, table):
    structs = [(sql, type) for sql, type in reachable(table.columns) if isinstance(type, Struct)]
    if not structs:
        return project(p, table)
    sql, type = p.random.choice(structs)
    # A field that is set is followed on its own, although in a null struct it would be null too.
    table = p.emit(table.columns, f"@0.filter({f'{sql} IS NOT NULL'!r})", "", table)
    code, fields = f"F.expr({sql!r})", dict(type.fields)
    for _ in range(p.random.randint(1, 2)):
        name = p.random.choice([*fields, "f"])
        if name in fields and len(fields) > 1 and p.chance(0.3):
            code += f".dropFields('{name}')"
            del fields[name]
        else:
            text, fields[name] = p.formula(table.columns)
            code += f".withField('{name}', F.expr({text!r}))"
    kept = {name: type for name, (_, type) in p.kept(table).items() if name != "s"}
    columns = kept | {"s": Struct(tuple(fields.items()))}
    return p.emit(columns, f"@0.select(*{list(kept)}, {code}.alias('s'))", "", table)


def tidy(p, table):
    """Calls that name columns, where other steps have formulas."""
    names, columns = list(table.columns), table.columns
    one, moved = p.random.choice(names), [*names[1:], names[0]]
    code, columns = p.random.choice(
        [
            (f"toDF(*{moved})", dict(zip(moved, columns.values(), strict=True))),
            (
                f"withColumnRenamed('{one}', 'o')",
                {"o" if n == one else n: t for n, t in columns.items()},
            ),
            (f"na.drop(subset=['{one}'])", columns),
            ("fillna(1).fillna('c')", columns),
            ("replace(1, 2)", columns),
        ]
    )
    return p.emit(columns, f"@0.{code}", "", table) if "o" not in names else table


def lateral_alias(p, table):
    (text, type), name = p.formula(table.columns), p.fresh("n")
    kept = p.kept(table) | {name: (text, type)}
    return p.select(table, kept | p.named([p.formula({name: type})], kept), None)


def measure(p, table):
    """What only the size, or a null, of the newest column decides."""
    name, type = p.random.choice([*reachable(dict([*table.columns.items()][-1:]))][:4])
    text = f"bigint(size({name}))" if isinstance(type, Array) else f"bigint({name} IS NULL)"
    return p.select(table, (kept := p.kept(table)) | p.named([(text, INT)], kept))


def where(p, table):
    test = p.fill("$test", table.columns)
    return p.emit(table.columns, f"@0.filter({test!r})", f"SELECT * FROM @0 WHERE {test}", table)


def top(p, table):
    if table.reordered:
        return where(p, table)
    key = p.fill("$K", table.columns)
    code, sql = f"@0.orderBy(F.expr({key!r})).limit(5)", f"SELECT * FROM @0 ORDER BY ({key}, 0) LIMIT 5"
    return p.emit(table.columns, code, sql, table)


def distinct(p, table):
    table = p.select(table, p.named([p.formula(table.columns, comparable=True) for _ in range(3)]))
    if not table.reordered and p.chance(0.4):
        return p.emit(table.columns, f"@0.dropDuplicates({list(table.columns)[:1]})", "", table)
    return p.emit(table.columns, "@0.distinct()", "SELECT DISTINCT * FROM @0", table)


def join(p, table):
    other, how = p.other(), p.random.choice(["inner", "inner", "left", "right", "full", "semi", "anti"])
    left, right = _qualified("one", table), _qualified("two", other)
    shared = [
        name for name, type in table.columns.items() if other.columns.get(name) == type in (INT, STR)
    ]
    scope = left if how in ("semi", "anti") else left | right
    if shared and p.chance(0.4):
        key = p.random.choice(shared)
        code, sql, scope = repr(key), f"USING ({key})", scope | {key: table.columns[key]}
    else:
        test = f"{p.fill('$int', left)} % 3 = {p.fill('$int', right)} % 3"
        code, sql = f"F.expr({test!r})", f"ON {test}"
    kept = p.some(scope, 4)
    code = f"@0.alias('one').join(@1.alias('two'), {code}, '{how}')"
    return p.select(
        table, kept | p.named([p.formula(scope)], kept), code, f"@0 one {how} JOIN @1 two {sql}", [other]
    )


def set_operation(p, table):
    method, word = p.random.choice(
        [
            *[("union", "UNION ALL"), ("unionByName", "")] * 2,
            *[("", "UNION"), ("intersect", "INTERSECT"), ("intersectAll", "INTERSECT ALL")],
            *[("subtract", "EXCEPT"), ("exceptAll", "EXCEPT ALL")],
        ]
    )
    stacks, other = method.startswith("union"), p.other()
    fitting = {sql: type for sql, type in reachable(table.columns) if stacks or is_comparable(type)}
    table = p.select(table, p.some(fitting, 3 if stacks else 2) or {"a": ("1L", INT)})
    types = [renamed(t) if method == "union" and p.chance(0.5) else t for t in table.columns.values()]
    values = [(p.fill("$T", other.columns, type), type) for type in types]
    by_name = dict(reversed(list(zip(table.columns, values, strict=True))))
    other = p.select(other, p.named(values) if word else by_name)
    sql = word and f"SELECT * FROM @0 {word} SELECT * FROM @1"
    return p.emit(table.columns, method and f"@0.{method}(@1)", sql, table, other)


def window(p, table):
    text, type = p.call(RANKS + OFFSETS * (not table.reordered), table.columns)
    over = p.fill("OVER (PARTITION BY $int % 2 ORDER BY ($K, 0))", table.columns)
    kept = p.kept(table)
    table = p.select(table, kept | p.named([(text.replace("OVER w", over), type)], kept))
    table.reordered = True
    return table


def aggregate(p, table):
    keys = [p.formula(table.columns, comparable=True) for _ in range(p.random.randint(0, 2))]
    keys = p.named([key for key in keys if "->" not in key[0]])  # Spark cannot group by a lambda.
    calls = [p.call(AGGREGATES + BY_ORDER * (not table.reordered), table.columns) for _ in range(2)]
    if p.chance(0.3):
        calls.append((p.fill("sum(DISTINCT $int) FILTER (WHERE $test)", table.columns), INT))
    how = p.random.choice(["groupBy"] * 3 + ["rollup", "cube"]) if keys else "groupBy"
    if how != "groupBy" and p.chance(0.3):
        calls.append(("bigint(grouping_id())", INT))
    new = p.named(calls, keys)
    grouped = ", ".join(f"F.expr({text!r}).alias('{name}')" for name, (text, _) in keys.items())
    made = ", ".join(f"F.expr({text!r}).alias('{name}')" for name, (text, _) in new.items())
    sql = f"SELECT {', '.join(f'{text} AS {name}' for name, (text, _) in (keys | new).items())} FROM @0"
    if keys:
        listed = ", ".join(text for text, _ in keys.values())
        sql += f" GROUP BY {listed}" if how == "groupBy" else f" GROUP BY {how}({listed})"
    sql += p.fill(" HAVING max($int) > 0", table.columns) if p.chance(0.2) else ""
    columns = {name: type for name, (_, type) in (keys | new).items()}
    return p.emit(columns, f"@0.{how}({grouped}).agg({made})", sql, table)


def pivot(p, table):
    key, pivoted = (p.fill("$int", table.columns) for _ in range(2))
    value, type = p.formula(table.columns, comparable=True)
    table = p.select(table, {"a": (key, INT), "b": (pivoted, INT), "c": (value, type)})
    code = "@0.groupBy('a').pivot('b', [1, 2]).agg(F.max('c')).toDF('a', 'd', 'e')"
    sql = "SELECT * FROM @0 PIVOT (max(c) FOR b IN (1 AS d, 2 AS e))"
    return p.emit({"a": INT, "d": type, "e": type}, code, sql, table)


def unpivot(p, table):
    first, type = p.formula(table.columns)
    new = {
        "a": p.formula(table.columns),
        "b": (first, type),
        "c": (p.fill("$T", table.columns, type), type),
    }
    code = "@0.unpivot('a', ['b', 'c'], 'd', 'e')"
    sql = p.random.choice(
        [
            "SELECT * FROM @0 UNPIVOT (e FOR d IN (b, c))",
            "SELECT a, stack(2, 'b', b, 'c', c) AS (d, e) FROM @0",
        ]
    )
    return p.emit({"a": new["a"][1], "d": STR, "e": type}, code, sql, p.select(table, new))


def generate(p, table):
    kind = p.random.choice(["array", "array", "map"])
    item, kept = p.formulas.item_type(table.columns, kind), p.kept(table)
    function, types = p.random.choice([("explode", []), ("posexplode", [INT])])
    types = [*types, *[STR] * (kind == "map"), item]
    if kind == "array" and isinstance(item, Struct) and p.chance(0.4):
        function, types = "inline", [type for _, type in item.fields]
    call = f"{function}{'_outer' * p.chance(0.3)}({p.fill('$T', table.columns, Array(item, kind))})"
    made = {p.fresh("g"): type for type in types}
    new = p.named([(f"bigint({n})" if type == INT else n, type) for n, type in made.items()], kept)
    code = f"@0.select('*', F.expr({call!r}).alias(*{list(made)}))"
    return p.select(table, kept | new, code, f"@0 LATERAL VIEW {call} AS {', '.join(made)}")


def subquery(p, table):
    other = p.other()
    outer, inner = _qualified("one", table), _qualified("two", other)
    plain = [[name for name, type in scope.items() if type == INT] for scope in (outer, inner)]
    rest = "FROM @1 two"
    if all(plain) and p.chance(0.7):
        rest += f" WHERE {' = '.join(map(p.random.choice, plain))}"
    elif p.chance(0.5):
        rest += p.fill(" WHERE $test", inner)
    value, type = p.call(AGGREGATES, inner)
    member = f"{p.fill('$int', outer)} IN (SELECT {p.fill('$int', inner)} {rest})"
    test, kept = p.random.choice([member, f"EXISTS (SELECT 1 {rest})"]), p.kept(table)
    new, source = p.random.choice(
        [
            ([(f"(SELECT {value} {rest})", type)], "@0 one"),
            ([(f"bigint({test})", INT)], "@0 one"),
            ([p.formula(outer)], f"@0 one WHERE {'NOT ' * p.chance(0.3)}{test}"),
            ([("side.lat", type)], f"@0 one, LATERAL (SELECT {value} AS lat {rest}) side"),
            (
                [("side.lat", INT)],
                f"@0 one, LATERAL (SELECT {p.fill('$int', inner)} AS lat {rest}) side",
            ),
        ]
    )
    return p.select(table, kept | p.named(new, kept), None, source, [other])


def hop(p, table):
    how = p.random.choice(["checkpoint", "checkpoint", "files", "files", "table"])
    return p.emit(table.columns, f"hop(@0, '{how}', '{p.fresh('hop')}')", "", table)


STEPS = {project: 5, with_column: 2, with_field: 2, where: 2, top: 1, distinct: 1, join: 3, window: 2}
STEPS |= {set_operation: 3, aggregate: 3, pivot: 0.5, unpivot: 1, generate: 3, subquery: 2, hop: 2}
STEPS |= {tidy: 1, lateral_alias: 1, measure: 2}
