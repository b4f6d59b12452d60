"""Expressions, from the text that Catalyst prints for them.

The text quotes nothing. So what is not recognized as a column, a call or an operator is a literal.
"""

import dataclasses
import re
from collections.abc import Callable, Container

from spark_lineage.capture.connect import functions
from spark_lineage.capture.connect.requests import Unreadable
from spark_lineage.capture.connect.strings import restored
from spark_lineage.capture.schemas import fields_of
from spark_lineage.model import Column
from spark_lineage.plan import formulas
from spark_lineage.plan.tree import Expression, constant
from spark_lineage.sql_text import as_read
from spark_lineage.walk import bottom_up

SLOT = re.compile("\ue020(\\d+)\ue021")
"""Stands in the text for a column, a lambda's variable or a subquery that has been recognized."""

Item = Expression | str

_TOKEN = re.compile(
    rf"(?P<slot>{SLOT.pattern})"
    r"|(?P<variable>variablereference\((?P<of>[^=]*)=(?:'(?:[^'\\]|\\.)*'|[^'()]|\(.*?\))*\))"
    r"|(?P<interval>INTERVAL '[-\d :.]+'(?: (?:YEAR|MONTH|DAY|HOUR|MINUTE|SECOND|TO)\b)*)"
    r"|(?P<open>\bif \(| FILTER \(WHERE | IN \(| ?\bwindowspecdefinition\("
    r"|(?:[A-Za-z_<][\w$<>.:#]*)?\(|\[|\bCASE (?=WHEN ))"
    r"|(?P<close>\)(?P<udf>#\d+L?)?|\]| END\b)|(?P<comma>, |\bWHEN | THEN | ELSE )|(?P<field>\.)"
    r"|(?P<word> else | (?:AND|OR|LIKE|div|[-+*/%&|^<>=]+) |NOT |distinct | (?:ASC|DESC) NULLS \w+"
    r"| ESCAPE '.'|[\w$]+|.)",
    re.DOTALL,
)
_TYPES = {
    "number": r"-?\d+(\.\d+)?(E[+-]?\d+)?",
    "boolean": "true|false",
    "null": "null",
    "date": r"\d{4}-\d\d-\d\d",
    "timestamp": r"\d{4}-\d\d-\d\d \d\d:\d\d(:[\d.]+)?",
    "binary": "0x[0-9A-F]*",
    "interval": r"(-?[\d.]+ (year|month|day|hour|minute|second)s ?)+",
}
_TYPE_SPELLINGS = {"bigint": "long", "int": "integer", "smallint": "short", "tinyint": "byte"}
_TYPE_SPELLINGS |= {"decimal": "numeric dec", "string": "varchar char", "float": "real"}


@dataclasses.dataclass
class _Group:
    """An open bracket."""

    opening: str
    arguments: list[list[Item]] = dataclasses.field(default_factory=lambda: [[]])


@dataclasses.dataclass
class Formulas:
    """The formulas of one operator."""

    types: dict[int, str]  # by ExprId, where known
    literals: re.Pattern[str] | None  # the strings of the request
    words: Container[str] = ()  # the lower-case words of the request's SQL and casts
    called: Callable[[str, list[Expression]], Expression] = functions.built_in
    may_hide_columns: bool = False  # Then `f(x)#1` may be a column's name, and no UDF.
    slots: list[Expression] = dataclasses.field(default_factory=list)
    _printed: list[str] = dataclasses.field(default_factory=list)

    def slot(self, found: Expression, printed: str = "") -> str:
        self.slots.append(found)
        self._printed.append(printed)
        return f"\ue020{len(self.slots) - 1}\ue021"

    def as_printed(self, text: str) -> str:
        return restored(SLOT.sub(lambda slot: self._printed[int(slot[1])], text))

    def parse(self, text: str) -> Expression:
        """`requests` has made the strings in the text harmless."""
        groups, at = [_Group("")], 0
        while at < len(text):
            group, items = groups[-1], groups[-1].arguments[-1]
            if self.literals and _is_operand(items) and (literal := self.literals.match(text, at)):
                items.append(constant(restored(literal[0])))
                at = literal.end()
                continue
            token = _TOKEN.match(text, at)
            assert token
            kind, piece, at = token.lastgroup, token[0], token.end()
            if kind == "slot":
                items.append(self.slots[int(token[2])])
            elif kind == "variable":
                items.append(Expression("VariableReference", name=token["of"].rpartition(".")[2]))
            elif kind == "interval":
                items.append(constant(piece, "interval"))
            elif kind == "field" and items and isinstance(struct := items[-1], Expression):
                name = _field_at(text, at, struct.fields)
                items[-1], at = functions.field(struct, name), at + len(name)
            elif kind == "open":
                groups.append(_Group(piece))
            elif kind == "close" and len(groups) > 1:
                self._close(groups.pop(), groups[-1].arguments[-1], bool(token["udf"]))
            elif kind == "close":
                raise Unreadable("its text has brackets that do not match")
            elif kind == "comma" or (piece == "," and group.opening == " IN ("):
                group.arguments.append([])
            elif group.opening in _CASTS and text.startswith(" as ", token.start()):
                end = _type_end(text, at)
                items.append(text[token.start() : end])
                at = end
            else:
                items.append(piece)
        if len(groups) > 1:
            raise Unreadable("its text has brackets that do not match")
        whole = _operand([item for one in groups[0].arguments for item in one])
        return Expression("Alias", [whole], fields=whole.fields)

    def _close(self, group: _Group, items: list[Item], is_udf: bool) -> None:
        name, arguments = group.opening.strip(" ("), group.arguments
        if group.opening in _CASTS and not is_udf:
            *operand, type_text = arguments[0]
            items.append(self._cast(name, _operand(operand), str(type_text).removeprefix(" as ")))
            return
        if name in functions.DATA_TYPES:
            items.append(functions.data_type(name, [item for one in arguments for item in one]))
            return
        operands = [] if arguments == [[]] else list(map(_operand, arguments[name == "CASE" :]))
        previous = items[-1] if items and isinstance(items[-1], Expression) else None
        if is_udf and self.may_hide_columns and not any(map(_has_columns, operands)):
            raise Unreadable("it uses a column that its input does not have")
        if is_udf:
            while items and isinstance(items[-1], str) and not re.fullmatch("(?s).+ ", items[-1]):
                name = f"{items.pop()}{name}"  # Its name may hold any character.
            items.append(Expression("UDF", operands, function=name))
        elif name == "if":
            items += ["if", operands[0]]
        elif name == "IN":
            items += [" IN ", Expression("Row", operands)]
        elif previous and name == "[":
            items[-1] = Expression("GetArrayItem", [previous, *operands], fields=previous.fields)
        elif previous and name == "FILTER (WHERE":
            items[-1] = functions.aggregated(previous, *operands)
        elif previous and name == "windowspecdefinition":
            items[-1] = functions.over(previous, operands)
        elif name == "outer" and len(operands) == 1:
            items.append(dataclasses.replace(operands[0], kind="OuterReference"))
        elif name == "" and len(operands) == 1:
            items.append(operands[0])
        elif name in ("", "[") and not any(map(_has_columns, operands)):
            listed = ", ".join(map(_spelled, operands))  # an array, a struct or an option
            items.append(constant(f"[{listed}]" if name else f"({listed})", "other"))
        else:
            items.append(self.called(name, operands))

    def type_of(self, part: Expression) -> str:
        """Empty if it is not known. It matters only for what is a plain copy of a column or field."""
        if part.kind in ("AttributeReference", "OuterReference"):
            return self.types.get(part.id, "")
        if part.kind == "GetStructField" and self.type_of(struct := part.children[0]).startswith(
            "struct"
        ):
            return next((field.type for field in struct.fields if field.name == part.name), "")
        if part.kind == "CharCheck":
            return "string"
        return part.name if part.kind in ("Cast", "NoOpCast") else ""

    def _cast(self, name: str, operand: Expression, type_text: str) -> Expression:
        """A cast to a type that the job never names is one that Spark added."""
        base = re.split(r"\W", type_text)[0]
        is_typed = any(word in self.words for word in (base, *_TYPE_SPELLINGS.get(base, "").split()))
        is_number = operand.literal and operand.literal.type in ("number", "null")
        function = name if name == "try_cast" else "cast" * (is_typed and not is_number)
        if as_read(self.type_of(operand)) == as_read(type_text):
            return Expression("NoOpCast", [operand], type_text, function=function, fields=operand.fields)
        fields = fields_of(type_text)
        if fields and not operand.fields and _has_columns(operand):
            operand = Expression("Function", [operand], written=operand)  # Which field becomes which?
        return Expression("Cast", [operand], type_text, function=function, fields=fields)


_CASTS = ("cast(", "try_cast(", "ansi_cast(")


def _is_operand(items: list[Item]) -> bool:
    """Whether one may start here."""
    return not items or (isinstance(items[-1], str) and items[-1].endswith(" "))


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
    if plain := re.compile(r"\w+(?=[.\[,)]| [^\w ]| [A-Z]| as | else | div |$)").match(text, at):
        return plain[0]
    raise Unreadable("a struct field's name cannot be told from the text around it")


def _has_columns(expression: Expression) -> bool:
    parts = bottom_up([expression], lambda part: part.children)
    return any(part.id or part.plan or part.kind == "VariableReference" for part in parts)


def _operand(items: list[Item]) -> Expression:
    """What stands between two commas. Only some operators come in brackets of their own."""
    if len(items) == 1 and isinstance(items[0], Expression):
        return items[0]
    if isinstance(last := items[-1] if items else None, str) and re.fullmatch(
        " (ASC|DESC) NULLS .*", last
    ):
        return Expression("SortOrder", [_operand(items[:-1])], last.strip())
    if items[:1] == ["distinct "]:
        return Expression("With", [inner := _operand(items[1:])], "DISTINCT", fields=inner.fields)
    while "if" in items:
        items = _without_last_if(items)
    operators = [
        (_binding(item), -at)
        for at, item in enumerate(items)
        if isinstance(item, str) and item[0] == " " and _binding(item) and 0 < at < len(items) - 1
    ]
    _, at = min(operators, default=(0, 0))
    if items[:1] == ["NOT "] and items[1:] and items[-at] not in _BRACKETED_OVER_NOT:
        return Expression("Not", [_operand(items[1:])])
    if operators:
        return _binary(_operand(items[:-at]), str(items[-at]).strip(), items[1 - at :])
    parts = [item for item in items if isinstance(item, Expression)]
    words = "".join(item for item in items if isinstance(item, str)).strip()
    if not parts:
        types = (name for name, form in _TYPES.items() if re.fullmatch(form, words))
        return constant(restored(words), next(types, "other" if words else "string"))
    if len(parts) == 1 and words in ("", "-", "~"):
        sign = {"-": "UnaryMinus", "~": "BitwiseNot"}.get(words)
        return Expression(sign, parts) if sign else parts[0]
    if any(map(_has_columns, parts)):
        return Expression("Function", parts, function="expression")
    return constant("".join(map(_spelled, items)).strip(), "other")


def _spelled(item: Item) -> str:
    """A piece of a constant. Masking must know all its words, as a column may be named after them."""
    return item if isinstance(item, str) else item.literal.text if item.literal else ""


_BRACKETED_OVER_NOT = (" AND ", " OR ", " = ", " <=> ", " < ", " <= ", " > ", " >= ")


def _binding(word: str) -> int:
    operator = word.strip().upper()
    return formulas.BIT_OR if operator in ("IN", "LIKE") else formulas.INFIX.get(operator, 0)


def _binary(left: Expression, operator: str, right: list[Item]) -> Expression:
    if operator == "IN" and isinstance(listed := right[0], Expression):
        return Expression("In", [left, *listed.children])
    operand = _operand(
        [item for item in right if not (isinstance(item, str) and item.startswith(" ESCAPE"))]
    )
    kind = {"LIKE": "Like", ">>": "ShiftRight", "&": "BitwiseAnd"}.get(operator, "Function")
    return Expression(kind, [left, operand], function=operator.upper())


def _without_last_if(items: list[Item]) -> list[Item]:
    at = len(items) - 1 - items[::-1].index("if")
    if " else " not in items[at:]:
        raise Unreadable("its text has an `if` without an `else`")
    middle = items.index(" else ", at)
    end = items.index(" else ", middle + 1) if " else " in items[middle + 1 :] else len(items)
    first = at + 2 + (items[at + 2] == " ")
    test, yes, no = map(_operand, ([items[at + 1]], items[first:middle], items[middle + 1 : end]))
    return [*items[:at], _choice(test, yes, no), *items[end:]]


def _choice(test: Expression, yes: Expression, no: Expression) -> Expression:
    """In `if (c) a else b.x`, the field is one of the whole if `a` is a struct that `b.x` is not."""
    names, outer = [field.name for field in yes.fields], []
    while names and no.kind == "GetStructField" and [field.name for field in no.fields] != names:
        outer.append(no.name)
        no = no.children[0]
    whole = Expression("If", [test, yes, no], function="if", fields=yes.fields or no.fields)
    for name in reversed(outer):
        whole = functions.field(whole, name)
    return whole
