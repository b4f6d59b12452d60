"""What each kind of operator does to columns and rows. A kind without a rule is a marked gap."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from spark_lineage import naming
from spark_lineage.model import Input, Origin, Shape, Subtype
from spark_lineage.plan import expressions, formulas
from spark_lineage.plan.rules import Rules
from spark_lineage.plan.tree import Attribute, Expression, Node
from spark_lineage.plan.values import (
    Formula,
    Read,
    Relation,
    UserCall,
    Value,
    combine,
    merge,
    serial,
    unknown,
    variable,
)
from spark_lineage.walk import bottom_up

TRANSPARENT = {
    *("SubqueryAlias", "View", "WithCTE", "Subquery", "ResolvedHint", "UnresolvedHint", "PipeOperator"),
    *("GlobalLimit", "LocalLimit", "LimitAll", "Offset", "Tail", "Sample", "Repartition"),
    *("SQLFunctionNode", "UpdateEventTimeWatermarkColumn"),
}
STEERING = {"RepartitionByExpression", "RebalancePartitions", "CollectMetrics", "EventTimeWatermark"}
OPAQUE = re.compile(
    r"Opaque|\w+In(Pandas|Arrow|PySpark)\w*|ScriptTransformation|\w*(To|From)Object"
    r"|Map(Partitions|Elements|Groups)|CoGroup|FlatMapGroupsWithState|TransformWithState"
)
_ROW_RULES = {
    "Filter": (Subtype.FILTER, "WHERE"),
    "TypedFilter": (Subtype.FILTER, "WHERE"),
    "Sort": (Subtype.SORT, "ORDER BY"),
    "Deduplicate": (Subtype.GROUP_BY, "DISTINCT ON"),
    "DeduplicateWithinWatermark": (Subtype.GROUP_BY, "DISTINCT ON"),
}
_SPARKS_OWN = re.compile(
    r"_we?\d+|__pivot_.*|_gen_(alias|input)_\d+|_nondeterministic|_extract_.*", re.S
)


@dataclass
class Evaluation:
    """One bottom-up pass over the part of a plan that `call` added."""

    call: UserCall
    # Spark sometimes copies an earlier call's operators. Their formulas stay that call's.
    earlier: dict[tuple[str, str], UserCall] = field(default_factory=dict)
    earlier_reads: dict[str, UserCall] = field(default_factory=dict)
    plans: dict[Node, Relation] = field(default_factory=dict)

    def run(self, root: Node) -> Relation:
        for node in bottom_up([root], Node.inputs):
            self.call = node.call or self.call
            inputs = [self.plans[child] for child in node.children]
            rule = _RULES.get(node.kind, _opaque if OPAQUE.fullmatch(node.kind) else _unknown)
            self.plans[node] = node.relation or rule(self, node, inputs)
        return self.plans[root]

    def value(self, expression: Expression, scope: Relation) -> Value:
        return expressions.evaluate(expression, scope, self.plans)

    def made(self, value: Value, name: str, text: str) -> Value:
        """`value` as the column `name`, made by the formula `text`."""
        if _SPARKS_OWN.fullmatch(name):
            return replace(value, shown=text)
        marked = formulas.column_name(name, text)
        call = self.earlier.get((marked, text), self.call)
        formula = Formula(call, marked, text, value.formulas)
        shown = None if marked == name else f"`{marked}`"
        return Value(value.inputs, (formula,), value.gap, value.note, shown, value.tags, value.keys)

    def define(self, scope: Relation, aliases: Iterable[Expression]) -> None:
        new = {}
        for alias in aliases:
            if alias.kind == "Alias":
                self.call = alias.call or self.call
                value, text = self.value(alias, scope), formulas.formula(alias, scope)
                value = scope.tagged(value, alias.tags) if alias.tags else value
                new[alias.id] = value if _only_copies(alias) else self.made(value, alias.name, text)
        scope.values |= new

    def restrict(self, scope: Relation, value: Value, subtype: Subtype, text: str) -> None:
        if value.origin is not Origin.CONSTANT:
            scope.rows[self.made(value.used(subtype), "", text)] = None

    def restrict_by(self, scope: Relation, keys: list[Expression], subtype: Subtype, word: str) -> None:
        value = merge(self.value(key, scope) for key in keys)
        self.restrict(scope, value, subtype, _clause(word, (formulas.formula(k, scope) for k in keys)))


def _only_copies(alias: Expression) -> bool:
    """Views and unions wrap each column as `CAST(a AS its own type) AS a`."""
    inner = alias.children[0]
    while inner.kind in ("NoOpCast", "CharCheck"):
        inner = inner.children[0]
    return inner.kind == "AttributeReference" and inner.name == alias.name


def _clause(word: str, texts: Iterable[str]) -> str:
    listed = [text for text in texts if text != "spark_grouping_id"]
    return f"{word} {', '.join(listed[:50])}{', …' * (len(listed) > 50)}"


def _columns(node: Node, relation: Relation) -> list[Value]:
    return [relation[column.id] for column in node.output]


def _named(columns: Sequence[Attribute], values: Iterable[Value]) -> dict[int, Value]:
    return {column.id: value for column, value in zip(columns, values, strict=True)}


def _extended(inputs: list[Relation]) -> Relation:
    return combine(inputs, dict(inputs[0].values))


_RULES: Rules[Callable[[Evaluation, Node, list[Relation]], Relation]] = Rules()
_rule = _RULES.add


@_rule(*TRANSPARENT)
def _transparent(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    return inputs[0]


@_rule(*STEERING)
def _steering(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _extended(inputs)
    scope.keys[merge(run.value(key, scope) for key in node.keys)] = None
    return scope


@_rule("Read")
def _read(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    """Columns that the dataset lacks, such as `_metadata` and `_change_type`, have no inputs."""
    assert node.dataset
    source, names = serial(), {column.name for column in node.dataset.columns}
    call = run.earlier_reads.get(node.dataset.name, run.call)
    values = {
        column.id: Value(frozenset([Input(source, column.name)] if column.name in names else []))
        for column in node.output
    }
    return Relation(values, reads={source: Read(node.dataset, call)})


@_rule("Values", "OneRowRelation")
def _constants(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    return Relation({column.id: Value() for column in node.output})


@_rule("Renumber", "CTERelationRef")
def _by_position(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    return combine(inputs, _named(node.output, _columns(node.children[0], inputs[0])))


@_rule("Project", "Window")
def _project(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _extended(inputs)
    run.define(scope, node.expressions)
    return scope


@_rule("AttachDistributedSequence")
def _number_rows(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _extended(inputs)
    scope.values[node.output[0].id] = Value(gap=Origin.ROW_COUNT)
    return scope


@_rule(*_ROW_RULES)
def _select_rows(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _extended(inputs)
    run.restrict_by(scope, node.keys, *_ROW_RULES[node.kind])
    return scope


@_rule("Distinct")
def _distinct(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _extended(inputs)
    run.restrict(scope, merge(_columns(node.children[0], scope)), Subtype.GROUP_BY, "DISTINCT")
    return scope


@_rule("Aggregate")
def _aggregate(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _extended(inputs)
    for at, key in enumerate(node.keys):
        if key.name == "spark_grouping_id":
            keys = tuple(run.value(key, scope) for key in reversed(node.keys[:at]))
            scope.values[key.id] = replace(merge(keys).used(Subtype.TRANSFORMATION), keys=keys)
    run.restrict_by(scope, node.keys, Subtype.GROUP_BY, "GROUP BY")
    run.define(scope, node.expressions)
    return scope


@_rule("Expand")
def _expand(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    """Rollup, unpivot and time windows: `expressions` holds one projection after another."""
    scope, new = _extended(inputs), {}
    for at, column in enumerate(node.output):
        cells = node.expressions[at :: len(node.output)]
        value = merge(dict.fromkeys(run.value(cell, scope) for cell in cells if cell.kind != "Literal"))
        filled = (cell for cell in cells if not re.fullmatch(r"NULL|CAST\(NULL AS .*", cell.sql))
        texts = dict.fromkeys(formulas.formula(cell, scope) for cell in filled)
        copied = list(texts) == [naming.join([column.name])] or column.name == "spark_grouping_id"
        new[column.id] = value if copied else run.made(value, column.name, _clause("ONE OF", texts))
    scope.values |= new
    return scope


@_rule("Generate")
def _generate(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _extended(inputs)
    generator, *outputs = node.expressions
    text = formulas.formula(generator, scope)
    while generator.kind == "GeneratorOuter":
        generator = generator.children[0]
    operands = [run.value(child, scope) for child in generator.children]
    whole = merge(operands).used(Subtype.TRANSFORMATION)
    shell = merge(operands).used(Subtype.TRANSFORMATION, Shape.SHELL)
    if generator.kind in ("Explode", "PosExplode"):
        made = [*[shell] * (len(outputs) - 1), operands[0]]  # a position or a map's key comes first
    elif generator.kind == "Inline":
        made = [operands[0].field(column.name) for column in generator.fields]
    elif generator.kind == "Stack":
        made, shell = [merge(operands[1 + at :: len(outputs)]) for at in range(len(outputs))], Value()
    elif generator.kind == "JsonTuple":
        made, shell = [merge([operands[0], key]).used(Subtype.IDENTITY) for key in operands[1:]], Value()
    else:
        shell = whole.marked(Origin.OPAQUE, f"made by a table function ({generator.kind})")
        made = [shell] * len(outputs)
    for column, value in zip(outputs, made, strict=True):
        value = value.used(Subtype.TRANSFORMATION, Shape.KEPT)
        scope.values[column.id] = run.made(value, column.name, text)
    run.restrict(scope, shell, Subtype.FILTER, text)
    return scope


def _side_by_side(node: Node, inputs: list[Relation]) -> Relation:
    """Only outputs count: a column that one side dropped may share its id with one of the other's."""
    values: dict[int, Value] = {}
    for child, relation in zip(node.children, inputs, strict=True):
        values = _named(child.output, _columns(child, relation)) | values
    return combine(inputs, values)


@_rule("Join", "LateralJoin", "AsOfJoin", "NearestByJoin")
def _join(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _side_by_side(node, inputs)
    for lateral in (key for key in node.keys if key.kind == "LateralSubquery"):
        run.value(lateral, scope)  # brings its columns into scope
    conditions = [key for key in node.keys if key.kind != "LateralSubquery"]
    run.restrict_by(scope, conditions, Subtype.JOIN, "JOIN ON")
    return scope


def _stacked(node: Node, inputs: list[Relation]) -> list[Value]:
    """Each column of a set operation, from the same position of every side."""
    sides = [
        [
            relation[column.id].realigned(column.fields, first.fields)
            for column, first in zip(child.output, node.children[0].output, strict=True)
        ]
        for child, relation in zip(node.children, inputs, strict=True)
    ]
    return [replace(merge(values), shown=values[0].shown) for values in zip(*sides, strict=True)]


@_rule("Union", "SequentialStreamingUnion")
def _union(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    return combine(inputs, _named(node.output, _stacked(node, inputs)))


@_rule("Intersect", "Except")
def _compare_rows(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    both, intersect = _stacked(node, inputs), node.kind == "Intersect"
    values = both if intersect else _columns(node.children[0], inputs[0])
    scope = combine(inputs, _named(node.output, values))
    run.restrict(scope, merge(both), Subtype.JOIN if intersect else Subtype.FILTER, node.kind.upper())
    return scope


@_rule("MergeRows")
def _merge_rows(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _extended(inputs)
    run.restrict_by(scope, node.keys, Subtype.FILTER, "WHEN")
    return _expand(run, node, [scope])


@_rule("Describe")
def _describe(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    """`describe` and `summary` name each column of statistics after the column that they are of."""
    described = {column.name.lower(): inputs[0][column.id] for column in node.children[0].output}
    values = {node.output[0].id: Value()}
    for id, name, _ in node.output[1:]:
        value = described.get(name.lower()) or unknown("a statistic of something other than a column")
        values[id] = run.made(value.used(Subtype.AGGREGATION), name, f"{run.call.operation}({name})")
    return combine(inputs, values)


def _loop_variables(node: Node) -> range:
    start = (node.id + 1) << 40  # far above any ExprId
    return range(start, start + len(node.output))


@_rule("UnionLoopRef")
def _earlier_rows(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    return Relation(_named(node.output, map(variable, _loop_variables(node))))


@_rule("UnionLoop")
def _recursion(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    rounds = dict(zip(_loop_variables(node), _stacked(node, inputs), strict=True))
    known = dict.fromkeys(rounds, Value())
    for _ in range(4 * len(rounds) + 16):  # A path can grow forever: `SELECT struct(s) FROM r`.
        before, known = known, {id: value.bound(known) for id, value in rounds.items()}
        if all((known[id].inputs, known[id].gap) == (before[id].inputs, before[id].gap) for id in known):
            break
    return combine(inputs, _named(node.output, known.values())).bound(known)


def _opaque(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    scope = _side_by_side(node, inputs)
    run.restrict_by(scope, node.keys, Subtype.GROUP_BY, "GROUP BY")
    pairs = zip(node.children, inputs, strict=True)
    every = merge(value for child, relation in pairs for value in _columns(child, relation))
    what = node.note or run.call.operation
    note = f"made by code outside the plan: {what}"
    every = every.used(Subtype.TRANSFORMATION).marked(Origin.OPAQUE, note)
    scope.values = {column.id: run.made(every, column.name, f"{what}(…)") for column in node.output}
    run.restrict(scope, every, Subtype.FILTER, f"{what}(…)")
    return scope


def _unknown(run: Evaluation, node: Node, inputs: list[Relation]) -> Relation:
    gap = unknown(node.note or f"Spark's {node.kind} operator has no lineage rule")
    # With several children an id proves nothing: a union gives its first child's to its own columns.
    passed = inputs[0].values if len(inputs) == 1 else {}
    scope = combine(inputs, {c.id: passed.get(c.id) or run.made(gap, c.name, "?") for c in node.output})
    run.restrict(scope, gap, Subtype.FILTER, "?")
    return scope
