"""Prints an expression as the SQL that a person would have written.

The result is a row of pieces and not yet a string. Literals and names stay pieces of their own until
they enter an event, where each is shown or masked. All other text comes from this file, or is the name
of a function or a type.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from spark_lineage.masking import policy
from spark_lineage.masking.policy import Literal, Use
from spark_lineage.plan.layout import Item, Layout, Operand, Plans, each, listed, unwrapped
from spark_lineage.plan.rules import Rules
from spark_lineage.plan.subqueries import subquery
from spark_lineage.plan.tree import Expression
from spark_lineage.plan.values import Inlined, Name, Piece, Relation, TypeName

OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, ATOM = range(1, 13)
"""How tightly each kind of operator binds. An operand that binds less tightly gets brackets."""

INFIX = {
    **{"OR": OR, "AND": AND, "|": BIT_OR, "^": BIT_XOR, "&": BIT_AND, "+": SUM, "-": SUM},
    **dict.fromkeys(("=", "<=>", "<", "<=", ">", ">=", "LIKE", "ILIKE", "RLIKE"), COMPARISON),
    **dict.fromkeys(("<<", ">>", ">>>"), SHIFT),
    **dict.fromkeys(("*", "/", "%", "DIV"), PRODUCT),
}
_OPERATOR_OF = {
    **{"Like": "LIKE", "ILike": "ILIKE", "RLike": "RLIKE"},
    **dict.fromkeys(("TimeAdd", "TimestampAddInterval", "DateAddInterval"), "+"),
    **dict.fromkeys(("DateAddYMInterval", "TimestampAddYMInterval", "TimeAddInterval"), "+"),
    **dict.fromkeys(("DatetimeSub", "SubtractDates", "SubtractTimestamps", "SubtractTimes"), "-"),
    **dict.fromkeys(("MultiplyInterval", "MultiplyDTInterval", "MultiplyYMInterval"), "*"),
    **dict.fromkeys(("DivideInterval", "DivideDTInterval", "DivideYMInterval"), "/"),
}
# What Spark fills in for the last arguments of a function, by position, where they are left out.
_DEFAULTS = {
    name: defaults
    for names, defaults in (
        ("aes_encrypt aes_decrypt try_aes_decrypt", {2: "GCM", 3: "DEFAULT", 4: "", 5: ""}),
        ("lag lead", {1: "1", 2: "null"}),
        ("locate position percentile", {2: "1"}),
        ("substr substring", {2: "2147483647"}),
        ("percentile_approx approx_percentile", {2: "10000"}),
        ("from_unixtime unix_timestamp to_unix_timestamp", {1: "yyyy-MM-dd HH:mm:ss"}),
        ("mask", {1: "X", 2: "x", 3: "n", 4: "null"}),
        ("split", {2: "-1"}),
        ("regexp_replace", {3: "1"}),
        ("sort_array", {1: "true"}),
        ("lpad rpad", {2: " "}),
        ("round", {1: "0"}),
        ("months_between", {2: "true"}),
    )
    for name in names.split()
}
_DEFAULT_FRAMES = {
    True: ("RANGE", "UnboundedPreceding", "CurrentRow"),
    False: ("ROWS", "UnboundedPreceding", "UnboundedFollowing"),
}
_RANKS = {"Rank", "DenseRank", "PercentRank", "RowNumber", "CumeDist"}
GROUPING_ID = "spark_grouping_id"


_RULES: Rules[Callable[[Expression, Relation], Layout]] = Rules()
_rule = _RULES.add


def formula(expression: Expression, scope: Relation, plans: Plans) -> Inlined:
    """`plans` has the columns in scope within each subquery."""
    pieces: list[Piece] = []
    bindings: list[int] = []
    stack: list[tuple[Iterator[Item], Relation, Use]] = [(iter([Operand(expression)]), scope, Use.VALUE)]
    while stack:
        items, around, outer_use = stack[-1]
        for item in items:
            if not isinstance(item, Operand):
                pieces.append(item)
                continue
            part, inside = unwrapped(item.expression), item.scope or around
            use = outer_use if item.use is Use.VALUE else item.use
            if part.literal:
                bindings.append(ATOM)
                pieces.append(part.literal if use is Use.VALUE else part.literal._replace(use=use))
                continue
            inner: Sequence[Item]
            if part.plan:
                binding, inner = ATOM, subquery(part, part.plan, plans)
            else:
                binding, inner = _RULES.get(part.kind, _call)(part, inside)
            bindings.append(binding)
            stack.append((iter(("(", *inner, ")") if binding < item.binding else inner), inside, use))
            break
        else:
            stack.pop()
    return Inlined(bindings[0], tuple(pieces))


def _text(part: Expression) -> str | None:
    literal = unwrapped(part).literal
    return literal and literal.text


def _call(part: Expression, scope: Relation, prefix: str = "") -> Layout:
    operator = _OPERATOR_OF.get(part.kind) or part.function.upper() * (part.kind != "UDF")
    if part.kind in ("DateAdd", "DateSub") and part.children[1].kind == "ExtractANSIIntervalDays":
        operator = "+" if part.kind == "DateAdd" else "-"
    if operator in INFIX and len(part.children) == 2:
        return _infix(part, operator)
    name, operands = part.function, list(part.children)
    if part.kind != "UDF":
        name = name.lower() if name.istitle() or name.isupper() else name
        defaults = _DEFAULTS.get(name, {})
        while (last := len(operands) - 1) in defaults and _text(operands[last]) == defaults[last]:
            operands.pop()
    otherwise = Use.KEY if policy.takes_keys(name) else Use.VALUE

    def argument(at: int, operand: Expression) -> list[Item]:
        literal = part.kind != "UDF" and unwrapped(operand).literal
        use = policy.use_as_argument(literal, name, at) if literal else Use.VALUE
        return [Operand(operand, 0, otherwise if use is Use.VALUE else use)]

    ordered = [operand for operand in operands if operand.kind == "SortOrder"]
    arguments = listed(argument(at, one) for at, one in enumerate(operands) if one not in ordered)
    within = [" WITHIN GROUP (ORDER BY ", *each(ordered), ")"] if ordered else []
    suffix = [f" {part.name}"] if part.name == "IGNORE NULLS" else []
    return ATOM, [
        name if re.fullmatch(r"[\w.]*", name) else Name(name),
        "(",
        prefix,
        *arguments,
        ")",
        *within,
        *suffix,
    ]


def _infix(part: Expression, operator: str, shown: str = "") -> Layout:
    (left, right), binding = part.children, INFIX[operator]
    if binding == OR:  # People bracket an AND inside an OR, and it reads better.
        first, second = (
            NOT if unwrapped(side).function.upper() == "AND" else OR for side in (left, right)
        )
    else:
        first, second = binding + (binding == COMPARISON), binding + (binding != AND)
    return binding, [Operand(left, first), f" {shown or operator} ", Operand(right, second)]


@_rule("AttributeReference", "OuterReference")
def _column(part: Expression, scope: Relation) -> Layout:
    if (value := scope.values.get(part.id)) and value.inlined:
        return value.inlined
    qualifier = scope.qualifiers.get(part.id) if part.name.lower() in scope.ambiguous else None
    if part.kind == "OuterReference":
        qualifier = part.function or "outer"  # Connect's text has none.
    return ATOM, [Name(qualifier), ".", Name(part.name)] if qualifier else [Name(part.name)]


@_rule("NamedLambdaVariable")
def _variable(part: Expression, scope: Relation) -> Layout:
    return ATOM, [Name(re.sub(r"_\d+$", "", part.name))]  # PySpark numbers them anew in each run.


@_rule("VariableReference")
def _sql_variable(part: Expression, scope: Relation) -> Layout:
    return ATOM, [Name(part.name)]


@_rule("Unreadable")
def _unreadable(part: Expression, scope: Relation) -> Layout:
    return ATOM, ["?"]


@_rule("Words")
def _words(part: Expression, scope: Relation) -> Layout:
    """Syntax that its reader has printed already, or a row of such words and operands."""
    return ATOM, [*map(Operand, part.children)] or [part.name]


@_rule("Type")
def _type(part: Expression, scope: Relation) -> Layout:
    return ATOM, ["'", TypeName(part.name), "'"]


@_rule("Cast", "NoOpCast")
def _cast(part: Expression, scope: Relation) -> Layout:
    type_name = part.name if "<" in part.name else part.name.upper()
    return ATOM, [
        f"{part.function.upper()}(",
        Operand(part.children[0]),
        " AS ",
        TypeName(type_name),
        ")",
    ]


@_rule("UnaryMinus", "BitwiseNot")
def _sign(part: Expression, scope: Relation) -> Layout:
    return SIGN, ["-" if part.kind == "UnaryMinus" else "~", Operand(part.children[0], ATOM)]


@_rule("Not")
def _not(part: Expression, scope: Relation) -> Layout:
    inner = unwrapped(part.children[0])
    if negated := {"=": "!=", "<=>": "IS DISTINCT FROM"}.get(inner.function):
        return _infix(inner, "=", negated)
    if inner.kind in ("In", "InSubquery", "Between", "Like", "ILike", "RLike"):
        binding, (subject, words, *rest) = _RULES.get(inner.kind, _call)(inner, scope)
        return binding, [subject, " NOT", words, *rest]
    return NOT, ["NOT ", Operand(inner, SIGN)]


@_rule("IsNull", "IsNotNull")
def _is_null(part: Expression, scope: Relation) -> Layout:
    words = " IS NULL" if part.kind == "IsNull" else " IS NOT NULL"
    return COMPARISON, [Operand(part.children[0], BIT_OR), words]


@_rule("In", "InSubquery")
def _in(part: Expression, scope: Relation) -> Layout:
    subject, *values = part.children
    if values and values[-1].plan:
        row = Expression("Row", part.children[:-1]) if values[1:] else subject
        return COMPARISON, [Operand(row, BIT_OR), " IN ", Operand(values[-1])]
    return COMPARISON, [Operand(subject, BIT_OR), " IN ", "(", *each(values), ")"]


@_rule("Between")
def _between(part: Expression, scope: Relation) -> Layout:
    subject, low, high = (Operand(child, BIT_OR) for child in part.children)
    return COMPARISON, [subject, " BETWEEN ", low, " AND ", high]


@_rule("LikeAny", "LikeAll", "NotLikeAny", "NotLikeAll")
def _like_several(part: Expression, scope: Relation) -> Layout:
    words = " ".join(re.findall("[A-Z][a-z]+", part.kind)).upper()
    return COMPARISON, [Operand(part.children[0], BIT_OR), f" {words} (", *each(part.children[1:]), ")"]


@_rule("CaseWhen")
def _case(part: Expression, scope: Relation) -> Layout:
    words = [" WHEN ", " THEN "] * (len(part.children) // 2) + [" ELSE "]
    pairs = zip(words, map(Operand, part.children), strict=False)
    return ATOM, ["CASE", *(item for pair in pairs for item in pair), " END"]


@_rule("GetStructField", "GetArrayStructFields")
def _field(part: Expression, scope: Relation) -> Layout:
    return ATOM, [Operand(part.children[0], ATOM), ".", Name(part.name)]


@_rule("GetArrayItem", "GetMapValue")
def _item(part: Expression, scope: Relation) -> Layout:
    if part.children[0].name.startswith("__pivot_"):  # Spark makes an array of a pivot's columns first.
        return ATOM, [Operand(part.children[0])]
    return ATOM, [Operand(part.children[0], ATOM), "[", *each(part.children[1:]), "]"]


@_rule("CreateNamedStruct")
def _struct(part: Expression, scope: Relation) -> Layout:
    def field(name: str, value: Expression) -> list[Item]:
        is_named = unwrapped(value).name == name
        return [Operand(value)] if is_named else [Operand(value), " AS ", Name(name)]

    names = (column.name for column in part.fields)
    return ATOM, ["struct(", *listed(map(field, names, part.children[1::2])), ")"]


@_rule("UpdateFields")
def _updated_fields(part: Expression, scope: Relation) -> Layout:
    items: list[Item] = [Operand(part.children[0], ATOM)]
    for change in part.children[1:]:
        method = ".withField(" if change.children else ".dropFields("
        items += [method, *listed([[Name(change.name)], *([Operand(v)] for v in change.children)]), ")"]
    return ATOM, items


@_rule("LambdaFunction")
def _lambda(part: Expression, scope: Relation) -> Layout:
    body, *parameters = part.children
    head = each(parameters) if len(parameters) == 1 else ["(", *each(parameters), ")"]
    return 0, [*head, " -> ", Operand(body)]


@_rule("ArrayAggregate", "ArraySort")
def _without_default_lambda(part: Expression, scope: Relation) -> Layout:
    *operands, last = part.children
    is_default = [variable.name for variable in last.children[1:]] in (["id"], ["left", "right"])
    return _call(
        Expression("", operands if is_default else part.children, function=part.function), scope
    )


@_rule("Extract")
def _extract(part: Expression, scope: Relation) -> Layout:
    unit = unwrapped(part.children[0]).literal
    if (
        part.function == "extract"
        and unit
        and policy.use_as_argument(unit, "extract", 0) is Use.STRUCTURE
    ):
        return ATOM, [f"extract({unit.text.upper()} FROM ", Operand(part.children[1]), ")"]
    return _call(part, scope)


@_rule("TimestampAdd", "TimestampDiff")
def _by_unit(part: Expression, scope: Relation) -> Layout:
    """The unit is a keyword, and one of a few: Spark's parser has checked it."""
    unit, *operands = part.children
    return ATOM, [f"{part.function}({(_text(unit) or '').upper()}, ", *each(operands), ")"]


@_rule("Rand", "Randn", "Uuid", "Shuffle")
def _random(part: Expression, scope: Relation) -> Layout:
    """A seed that nobody chose would make the same job differ from run to run."""
    chosen = [child for child in part.children if not policy.has_long_number(_text(child) or "")]
    return ATOM, [f"{part.function}(", *each(chosen), ")"]


@_rule(*_RANKS)
def _rank(part: Expression, scope: Relation) -> Layout:
    return ATOM, [f"{part.function}()"]


@_rule("GeneratorOuter")
def _outer(part: Expression, scope: Relation) -> Layout:
    generator = part.children[0]
    return _call(Expression("", generator.children, function=f"{generator.function}_outer"), scope)


@_rule("AggregateExpression")
def _aggregate(part: Expression, scope: Relation) -> Layout:
    function, *filters = part.children
    if function.kind == "Count" and [_text(child) for child in function.children] == ["1"]:
        call: Sequence[Item] = ["count(*)"]
    else:
        call = _call(function, scope, "DISTINCT ")[1] if part.name == "DISTINCT" else [Operand(function)]
    return ATOM, [*call, " FILTER (WHERE ", *each(filters), ")"] if filters else call


@_rule("PivotFirst")
def _pivot(part: Expression, scope: Relation) -> Layout:
    return ATOM, ["pivot(", *each(part.children[:2]), ")"]


@_rule("BitwiseAnd")
def _grouping(part: Expression, scope: Relation) -> Layout:
    """`grouping(a)` is analyzed to `shiftright(spark_grouping_id, bit) & 1`."""
    shift = unwrapped(part.children[0])
    if shift.kind == "ShiftRight" and shift.children[0].name == GROUPING_ID:
        keys, bit = scope[shift.children[0].id].keys, int(_text(shift.children[1]) or 0)
        if bit < len(keys) and (key := keys[bit].inlined):
            return ATOM, ["grouping(", *key.text, ")"]
    return _call(part, scope)


@_rule("SortOrder")
def _order(part: Expression, scope: Relation) -> Layout:
    words = {"ASC NULLS FIRST": "", "DESC NULLS LAST": "DESC"}.get(part.name, part.name)
    return ATOM, [Operand(part.children[0]), f" {words}".rstrip()]


@_rule("WindowExpression")
def _window(part: Expression, scope: Relation) -> Layout:
    function, window = part.children
    frames = [one for one in window.children if one.kind == "SpecifiedWindowFrame"]
    order = [one for one in window.children if one.kind == "SortOrder"]
    keys = [one for one in window.children if one not in (*frames, *order)]
    named = (("PARTITION BY ", keys), ("ORDER BY ", order))
    clauses: list[list[Item]] = [[words, *each(parts)] for words, parts in named if parts]
    for frame in frames if function.kind not in (*_RANKS, "Lag", "Lead", "NTile") else ():
        if (frame.name, *(end.kind for end in frame.children)) != _DEFAULT_FRAMES[bool(order)]:
            clauses.append([f"{frame.name} BETWEEN ", *listed(map(_frame_end, frame.children), " AND ")])
    return ATOM, [Operand(function), " OVER (", *listed(clauses, " "), ")"]


def _frame_end(end: Expression) -> list[Item]:
    if end.kind in ("UnboundedPreceding", "UnboundedFollowing", "CurrentRow"):
        return [" ".join(re.findall("[A-Z][a-z]+", end.kind)).upper()]
    end = unwrapped(end)
    if end.literal and end.literal.text.startswith("-"):
        return [Literal(end.literal.text[1:], end.literal.type), " PRECEDING"]
    is_before = end.kind == "UnaryMinus"
    return [Operand(end.children[0]), " PRECEDING"] if is_before else [Operand(end), " FOLLOWING"]
