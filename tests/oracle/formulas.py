"""Random SQL expressions of a wanted type.

In a template, `$T` is an expression of the wanted type (or of its items, in `ARRAYS` and `MAPS`), `$U`
of any type and `$K` of one that can be compared; `$[T]` is an array and `${T}` a map of them. `$test` is
a condition, and `$(U, int -> T)` a lambda.
"""

import re

from tests.oracle.tables import INT, STR, Array, Map, Struct, ddl

ANY = [
    "if($test, $T, $T)",
    "CASE WHEN $test THEN $T WHEN $test THEN $T END",
    "CASE $int WHEN 1 THEN $T ELSE $T END",
    "coalesce($T, $T)",
    "ifnull($T, $T)",
    "nvl2($U, $T, $T)",
    "element_at($[T], 1)",
    "get($[T], $int)",
    "try_element_at(${T}, $str)",
    "${T}[$str]",
    "aggregate($[U], $T, $(T, U -> T))",
    "aggregate($[U], $int, $(int, U -> int), $(int -> T))",
]
COMPARABLE = ["nullif($T, $T)", "greatest($T, $T)", "array_max($[T])"]
INTS = [
    *("($int + $int)", "($int * 2 - $int)", "abs($int)", "bigint(length($str))", "bigint($test)"),
    *(
        "try_add($int, $int)",
        "decode($int, 1, $int, $int)",
        "from_json(to_json(map('f', $int)), 'f long').f",
    ),
    *(
        "bigint(size($[U]))",
        "bigint(size($[U]))",
        "bigint(size(${U}))",
        "pmod(xxhash64($K), 5)",
        "array_position($[K], $K)",
    ),
]
STRINGS = [
    *("concat($str, $str)", "upper($str)", "string($U)", "md5($str)", "concat_ws('-', $[str], $str)"),
    *("to_json(array($U))", "element_at(map_keys(${U}), 1)", "substr($str, 1, int($int))"),
]
TESTS = [
    *("($int < $int)", "($int > 0)", "($str <> 'a')", "($K <=> $K)", "($U IS NULL)", "($U IS NOT NULL)"),
    *("($test OR $test)", "(NOT $test)", "($int IN (1, $int))", "($int BETWEEN 1 AND $int)"),
    *("exists($[U], $(U -> test))", "forall($[U], $(U -> test))", "array_contains($[K], $K)"),
    "map_contains_key(${U}, $str)",
]
ARRAYS = [
    *("array($T, $T)", "concat($[T], $[T])", "reverse($[T])", "slice($[T], 1, 2)", "map_values(${T})"),
    *("array_repeat($T, int($int % 3))", "flatten(array($[T], $[T]))", "array_compact($[T])"),
    *("array_append($[T], $T)", "array_insert($[T], 2, $T)", "filter($[T], $(T -> test))"),
    *("filter($[T], $(T, int -> test))", "transform($[U], $(U -> T))", "transform($[U], $(U -> T))"),
    *("transform($[U], $(U, int -> T))", "zip_with($[U], $[K], $(U, K -> T))"),
    "arrays_zip(reverse($[T]), reverse($[U])).`0`",
    *("map_entries(${T}).value", "flatten(transform($[U], $(U -> [T])))"),
]
COMPARABLE_ARRAYS = [
    "sort_array($[T])",
    "array_distinct($[T])",
    "array_except($[T], $[T])",
    "array_sort($[T])",
]
MAPS = [
    *(
        "map('a', $T, nvl($str, 'b'), $T)",
        "map_concat(${T}, ${T})",
        "map_filter(${T}, $(str, T -> test))",
    ),
    *(
        "transform_values(${U}, $(str, U -> T))",
        "transform_keys(${T}, (k, v) -> concat(k, nvl($str, '')))",
    ),
    *("map_zip_with(${U}, ${K}, $(str, U, K -> T))", "map_from_arrays(array('a', 'b'), array($T, $T))"),
    "map_from_entries(array(struct('a', $T)))",
]
_HOLE = re.compile(r"\$(?:\(([\w, ]+) -> ([\w\[\]]+)\)|(\[\w+\]|\{\w+\}|\w+))")


def is_comparable(type):
    return "map<" not in ddl(type)


def reachable(scope):
    """Each column of `scope`, and all that lies inside it, as (SQL, type)."""
    found = list(scope.items())
    for sql, type in found:
        if isinstance(type, Struct):
            found += [(f"{sql}.{name}", field) for name, field in type.fields]
        elif isinstance(type, Array):
            found.append((f"element_at({sql}, {1 if type.kind == 'array' else repr('b')})", type.item))
            if type.kind == "array" and isinstance(type.item, Struct):
                found += [(f"{sql}.{name}", Array(field)) for name, field in type.item.fields]
    return found


def renamed(type):
    """The same shape, with each struct's field names moved on by one."""
    if isinstance(type, Struct):
        names, fields = zip(*type.fields, strict=True)
        return Struct(tuple(zip((*names[1:], names[0]), map(renamed, fields), strict=True)))
    return type._replace(item=renamed(type.item)) if isinstance(type, Array) else type


class Formulas:
    def __init__(self, random):
        self.random, self.variables = random, 0

    def type(self, scope, comparable=False):
        """Mostly one that is at hand, and containers more often than their share."""
        found = [type for _, type in reachable(scope) if not comparable or is_comparable(type)]
        type = self.random.choice([INT, *dict.fromkeys(found)])
        wrap = self.random.random()
        if wrap < 0.15:
            type = Struct((("f", type), ("h", self.random.choice([INT, STR]))))
        return Array(type) if 0.1 < wrap < 0.2 else type

    def item_type(self, scope, kind, comparable=False):
        held = [t.item for _, t in reachable(scope) if isinstance(t, Array) and t.kind == kind]
        held = [type for type in held if not comparable or is_comparable(type)]
        return self.random.choice(held) if held else self.type(scope, comparable)

    def of(self, type, scope, depth):
        choose = self.random.choice
        if type == "test":
            return self.fill(choose(TESTS if depth > 0 else TESTS[:6]), scope, depth)
        if depth <= 0 or self.random.random() < 0.2:
            return self._plain(type, scope, depth)
        roll = self.random.random()
        if roll < 0.1:
            holder = Struct((("h", self.type(scope)), ("f", type)))
            return f"({self.of(holder, scope, depth)}).f"
        if roll < 0.45:
            return self.fill(choose(ANY + COMPARABLE * is_comparable(type)), scope, depth, type)
        if roll < 0.6 and renamed(type) != type:
            return f"CAST({self.of(renamed(type), scope, depth - 1)} AS {ddl(type)})"
        if isinstance(type, Struct):
            return self._built(type, scope, depth - 1)
        if isinstance(type, Array):
            arrays = ARRAYS + COMPARABLE_ARRAYS * is_comparable(type)
            return self.fill(choose(arrays if type.kind == "array" else MAPS), scope, depth, type.item)
        return self.fill(choose(INTS if type == INT else STRINGS), scope, depth)

    def _plain(self, type, scope, depth):
        fitting = [sql for sql, other in reachable(scope) if other == type]
        if bound := [
            sql for sql in fitting if f"v{self.variables}" in sql and self.random.random() < 0.8
        ]:
            return self.random.choice(bound)
        return self.random.choice(fitting) if fitting else self._built(type, scope, depth - 1)

    def _built(self, type, scope, depth):
        if isinstance(type, Struct):
            fields = (f"'{name}', {self.of(field, scope, depth)}" for name, field in type.fields)
            return f"named_struct({', '.join(fields)})"
        if isinstance(type, Array):
            opening = "array(" if type.kind == "array" else "map('b', "
            return f"{opening}{self.of(type.item, scope, depth)})"
        return "2L" if type == INT else "'b'"

    def fill(self, template, scope, depth, wanted=None):
        types = {"T": wanted, "int": INT, "str": STR, "test": "test"}
        for free in "UK":
            kind = "array" if f"[{free}]" in template else "map" if f"{{{free}}}" in template else None
            if re.search(rf"\b{free}\b", template):
                comparable = free == "K"
                types[free] = (
                    self.item_type(scope, kind, comparable) if kind else self.type(scope, comparable)
                )

        def type_of(text):
            return {"[": Array, "{": Map}.get(text[0], lambda type: type)(types[text.strip("[]{}")])

        def hole(found):
            if found[3]:
                return self.of(type_of(found[3]), scope, depth - 1)
            self.variables += 1
            parameters = found[1].split(", ")
            names = [f"v{self.variables}{letter}" for letter in "abc"[: len(parameters)]]
            # An index is a 32-bit number.
            texts = [f"bigint({n})" if p == "int" else n for n, p in zip(names, parameters, strict=True)]
            inner = scope | dict(zip(texts, map(type_of, parameters), strict=True))
            head = f"({', '.join(names)})" if names[1:] else names[0]
            return f"{head} -> {self.of(type_of(found[2]), inner, depth - 1)}"

        return _HOLE.sub(hole, template)
