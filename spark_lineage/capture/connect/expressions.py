"""Expressions, from the text that Catalyst prints for them."""

import dataclasses
import re

from spark_lineage import naming
from spark_lineage.capture.connect.requests import Unreadable, restored
from spark_lineage.capture.schemas import fields_of
from spark_lineage.model import Column
from spark_lineage.plan.tree import Attribute, Expression
from spark_lineage.walk import bottom_up

SLOT = re.compile("\ue020(\\d+)\ue021")
"""Stands in the text for a column, a lambda's variable or a subquery that has been recognized."""

_KINDS = {
    **{"lambdafunction": "LambdaFunction", "case": "CaseWhen"},
    **dict.fromkeys(("struct", "named_struct"), "CreateNamedStruct"),
    **dict.fromkeys(("sha", "sha1"), "Sha1"),
    **dict.fromkeys(("size", "cardinality"), "Size"),
    **dict.fromkeys(("nvl", "ifnull"), "Nvl"),
    **dict.fromkeys(("first", "first_value"), "First"),
    **dict.fromkeys(("last", "last_value"), "Last"),
    **dict.fromkeys(("collect_list", "array_agg"), "CollectList"),
    **dict.fromkeys(("aggregate", "reduce"), "ArrayAggregate"),
    **{"hash": "Murmur3Hash", "xxhash64": "XxHash64", "approx_count_distinct": "HyperLogLogPlusPlus"},
    **{"array": "CreateArray", "map": "CreateMap", "nullif": "NullIf", "ntile": "NTile"},
    **{"transform": "ArrayTransform", "filter": "ArrayFilter", "exists": "ArrayExists"},
    **{"forall": "ArrayForAll", "isnull": "IsNull", "isnotnull": "IsNotNull"},
    **{"shiftright": "ShiftRight", "posexplode": "PosExplode", "pivotfirst": "PivotFirst"},
    **{"withfield": "WithField", "dropfield": "DropField", "assertnotnull": "AssertNotNull"},
    **{"knownnotnull": "KnownNotNull", "knownnullable": "KnownNullable"},
}
_AGGREGATES = re.compile(
    r"(try_)?(sum|avg)|mean|m(in|ax)(_by)?|count(_if)?|(first|last|any)(_value)?|some|every|bool_\w+"
    r"|collect_\w+|\w+_agg|listagg|std(dev\w*)?|var(iance|_pop|_samp)|co(rr|var_\w+)|skewness|kurtosis"
    r"|median|mode|(approx_)?percentile\w*|approx_count_distinct|regr_\w+|bit_(and|or|xor)|product"
    r"|histogram_numeric|pivotfirst"
)
_ROW_BY_ROW = {"Rank", "DenseRank", "PercentRank", "RowNumber", "CumeDist", "NTile", "Lag", "Lead"}
_ROW_BY_ROW |= {"NthValue", "AggregateExpression"}
_TOKEN = re.compile(
    rf"(?P<slot>{SLOT.pattern})|(?P<field>\.)"
    r"|(?P<open>\bif \(| FILTER \(WHERE |(?: ?\bwindowspecdefinition|[\w$<>.]*)\(|\[|\bCASE (?=WHEN ))"
    r"|(?P<close>[)\]]| END\b)|(?P<comma>, |\bWHEN | THEN | ELSE )|(?P<else> else )|(?P<word>[\w$]+|.)",
    re.DOTALL,
)
_UDF_ID_OR_TIME_ZONE = re.compile(r"(?<=\))#\d+L?|, (Some\([\w/+:-]+\)|None)(?=[,)])")
_SPARKS_WORDS = re.compile(
    r"\d[\d.E]*|[^\w\ue100-\ue17f]|AND|OR|NOT|IN|R?I?LIKE|null|true|false|distinct|ASC|DESC|NULLS|FIRST|LAST"
    r"|R(ow|ange)Frame|None"
)


@dataclasses.dataclass
class _Group:
    """An open bracket."""

    opening: str
    start: int
    arguments: list[list[Expression | str]] = dataclasses.field(default_factory=lambda: [[]])


@dataclasses.dataclass
class Formulas:
    """The formulas of one operator."""

    types: dict[int, str]  # by ExprId, where known
    literals: re.Pattern[str] | None
    slots: list[Expression] = dataclasses.field(default_factory=list)
    _printed: list[str] = dataclasses.field(default_factory=list)

    def slot(self, found: Expression, printed: str = "") -> str:
        self.slots.append(found)
        self._printed.append(printed)
        return f"\ue020{len(self.slots) - 1}\ue021"

    def as_printed(self, text: str) -> str:
        return restored(SLOT.sub(lambda slot: self._printed[int(slot[1])], text))

    def parse(self, text: str) -> Expression:
        """Like all of Catalyst's text it has no quotes, but `requests` has made its strings harmless."""
        groups, shown, at = [_Group("", 0)], [], 0
        text = _UDF_ID_OR_TIME_ZONE.sub("", text)
        while at < len(text):
            items = groups[-1].arguments[-1]
            if self.literals and (literal := self.literals.match(text, at)) and _is_operand(items):
                items.append(literal[0])
                shown.append(_quoted(literal[0]))
                at = literal.end()
                continue
            token = _TOKEN.match(text, at)
            assert token
            kind, piece, at = token.lastgroup, token[0], token.end()
            if kind == "slot":
                items.append(slot := self.slots[int(token[2])])
                piece = slot.sql
            elif kind == "field" and items and isinstance(items[-1], Expression):
                name = _field_at(text, at, items[-1].fields)
                items.append(_field(items.pop(), name))  # type: ignore[arg-type]
                piece, at = f".`{name.replace('`', '``')}`", at + len(name)
            elif kind == "open":
                groups.append(_Group(piece, at))
            elif kind == "close" and len(groups) > 1:
                self._close(groups.pop(), groups[-1].arguments[-1], text[: token.start()])
            elif kind == "close":
                raise Unreadable("its text has brackets that do not match")
            elif kind == "comma":
                groups[-1].arguments.append([])
            elif groups[-1].opening.endswith("cast(") and text.startswith(" as ", token.start()):
                end = _type_end(text, at)
                piece, at = text[token.start() : end], end
                items.append(piece)
            else:
                items.append(piece)
                piece = piece if kind == "else" or _SPARKS_WORDS.fullmatch(piece) else _quoted(piece)
            shown.append(piece)
        if len(groups) > 1:
            raise Unreadable("its text has brackets that do not match")
        whole = Expression("Alias", [_operand([item for one in groups[0].arguments for item in one])])
        whole.sql, whole.fields = "".join(shown).replace("''", ""), whole.children[0].fields
        return whole

    def _close(self, group: _Group, items: list[Expression | str], before: str) -> None:
        name, arguments = group.opening.strip(" ("), group.arguments
        operands = [_operand(argument) for argument in arguments if argument]
        previous = items[-1] if items and isinstance(items[-1], Expression) else None
        if name == "if":
            items += ["if", operands[0]]
        elif previous and name == "[":
            items[-1] = Expression("GetArrayItem", [previous, *operands], fields=previous.fields)
        elif previous and name == "FILTER (WHERE":
            items[-1] = _aggregated(previous, *operands)
        elif previous and name == "windowspecdefinition":
            function = previous if previous.kind in _ROW_BY_ROW else _aggregated(previous)
            parts = [function, Expression("Keys", operands)]
            items[-1] = Expression("WindowExpression", parts, fields=previous.fields)
        elif name.endswith("cast"):
            *operand, type_text = arguments[0]
            items.append(self._cast(_operand(operand), str(type_text).removeprefix(" as ")))
        elif name == "outer" and len(operands) == 1:
            items.append(dataclasses.replace(operands[0], kind="OuterReference"))
        elif name == "" and len(operands) == 1:
            items.append(operands[0])
        else:
            items.append(_function(name, operands))

    def _cast(self, operand: Expression, type_text: str) -> Expression:
        is_column = operand.kind in ("AttributeReference", "OuterReference")
        if is_column and self.types.get(operand.id) == type_text:
            return Expression("NoOpCast", [operand], name=type_text, fields=operand.fields)
        fields = fields_of(type_text)
        if fields and not operand.fields and _has_columns(operand):
            operand = Expression("Function", [operand])  # We cannot tell which field becomes which.
        return Expression("Cast", [operand], name=type_text, fields=fields)


def _is_operand(items: list[Expression | str]) -> bool:
    return not items or (isinstance(items[-1], str) and items[-1] in (" ", " else ", ","))


def _quoted(text: str) -> str:
    return "'" + restored(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


def _type_end(text: str, at: int) -> int:
    depth = 0
    for bracket in re.compile(r"[()]").finditer(text, at):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            return bracket.start()
    return len(text)


def _field_at(text: str, at: int, fields: tuple[Column, ...]) -> str:
    for name in sorted((field.name for field in fields), key=len, reverse=True):
        if re.compile(rf"{re.escape(name)}(?!\w)", re.IGNORECASE).match(text, at):
            return name
    if plain := re.compile(r"\w+(?=[.\[,)]| [^\w ]| [A-Z]| as | else |$)").match(text, at):
        return plain[0]
    raise Unreadable("a struct field's name cannot be told from the text around it")


def _field(struct: Expression, name: str) -> Expression:
    fields = next((field.fields for field in struct.fields if field.name == name), ())
    return Expression("GetStructField", [struct], name, fields=fields)


def _has_columns(expression: Expression) -> bool:
    return any(
        part.kind != "Literal" and not part.children
        for part in bottom_up([expression], lambda e: e.children)
    )


def _operand(items: list[Expression | str]) -> Expression:
    """What stands between two commas. Every operator but `if` only transforms its operands."""
    while "if" in items:
        at = len(items) - 1 - items[::-1].index("if")
        if " else " not in items[at:]:
            raise Unreadable("its text has an `if` without an `else`")
        middle = items.index(" else ", at)
        end = items.index(" else ", middle + 1) if " else " in items[middle + 1 :] else len(items)
        test, yes, no = map(_operand, ([items[at + 1]], items[at + 2 : middle], items[middle + 1 : end]))
        items = [*items[:at], _choice(test, yes, no), *items[end:]]
    parts = [item for item in items if isinstance(item, Expression)]
    words = "".join(item for item in items if isinstance(item, str))
    if not parts:
        return Expression("Literal", name=restored(words))
    if len(parts) == 1 and re.fullmatch(r"(distinct)? *((ASC|DESC) NULLS \w+)?", words):
        return parts[0]
    return Expression("Function", parts)


def _choice(test: Expression, yes: Expression, no: Expression) -> Expression:
    """In `if (c) a else b.x`, the field is one of the whole if `a` is a struct that `b.x` is not."""
    names, outer = [field.name for field in yes.fields], []
    while names and no.kind == "GetStructField" and [field.name for field in no.fields] != names:
        outer.append(no.name)
        no = no.children[0]
    whole = Expression("If", [test, yes, no], fields=yes.fields or no.fields)
    for name in reversed(outer):
        whole = _field(whole, name)
    return whole


def _aggregated(function: Expression, *filters: Expression) -> Expression:
    function = function.children[0] if function.kind == "AggregateExpression" else function
    return Expression("AggregateExpression", [function, *filters], fields=function.fields)


def _function(name: str, operands: list[Expression]) -> Expression:
    kind = _KINDS.get(name.lower()) or name.title().replace("_", "")
    kind = kind if name.isidentifier() else "Function"
    fields = next((operand.fields for operand in operands if operand.fields), ())
    made = Expression(kind, operands, fields=fields)
    lambdas = [operand for operand in operands if operand.kind == "LambdaFunction"]
    if lambdas or kind == "LambdaFunction":
        while operands[-1].kind == "Literal" and len(operands) > 1:  # flags
            operands.pop()
        if lambdas and kind not in ("ArrayFilter", "ArraySort", "MapFilter", "TransformKeys"):
            made.fields = lambdas[-1].fields
    elif kind == "CreateNamedStruct":
        if len(operands) % 2 or any(key.kind != "Literal" for key in operands[::2]):
            raise Unreadable("a struct field's name cannot be told from the text around it")
        made.fields = _named_fields(operands[::2], operands[1::2])
    elif kind == "ArraysZip":
        made.children = operands[: len(operands) // 2]
        made.fields = _named_fields(operands[len(operands) // 2 :], made.children)
    elif kind in ("WithField", "DropField"):
        made.name, made.children = operands[0].name, operands[1:]
    elif kind == "UpdateFields":
        made.fields = _updated(operands)
    elif kind == "ShiftRight":
        made.name = operands[1].name * operands[1].name.isdigit()
    return _aggregated(made) if _AGGREGATES.fullmatch(name) else made


def _named_fields(names: list[Expression], values: list[Expression]) -> tuple[Column, ...]:
    return tuple(Column(name.name, "", value.fields) for name, value in zip(names, values, strict=False))


def _updated(operands: list[Expression]) -> tuple[Column, ...]:
    if not operands[0].fields:
        raise Unreadable("the server does not say which fields a struct has")
    fields = {field.name.lower(): field for field in operands[0].fields}
    for change in operands[1:]:
        if change.kind == "DropField":
            fields.pop(change.name.lower(), None)
        else:
            fields[change.name.lower()] = Column(change.name, "", change.fields)
    return tuple(fields.values())


def reference(column: Attribute) -> Expression:
    sql = column.name if column.name.isidentifier() else naming.join([column.name])
    return Expression("AttributeReference", [], column.name, column.id, sql, column.fields)
