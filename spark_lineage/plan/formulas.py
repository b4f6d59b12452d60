"""Spark's SQL for an expression, made readable, with its literals marked."""

import re

from spark_lineage import naming, redact, sql_text
from spark_lineage.plan.tree import Expression
from spark_lineage.plan.values import Relation
from spark_lineage.walk import bottom_up

MAX_LENGTH = 2000

_PART = rf"(?:\w+|{sql_text.QUOTED_NAME})"
_TOKEN = re.compile(
    r"(?P<string>'(?:[^'\\]|\\.)*'?)|(?P<variable>namedlambdavariable\(\))"
    rf"|(?P<name>{_PART}(?:\.{_PART})*)(?P<call>\()?|.",
    re.DOTALL,
)
NUMBER_CAST = re.compile(r"CAST\((-?[\d.]+)[A-Z]* AS (?:\w*INT|DOUBLE|FLOAT|DECIMAL\([\d,]+\))\)")
# A seed that nobody chose would make the same job differ from run to run.
_SEED = re.compile(r"(?<=\brand)(n?)\(-?\d{7,}L?\)")
_FRAME_ENDS = {
    "unboundedpreceding$()": "UNBOUNDED PRECEDING",
    "unboundedfollowing$()": "UNBOUNDED FOLLOWING",
    "currentrow$()": "CURRENT ROW",
}
_DEFAULTS = re.compile(
    r" RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW| ASC NULLS FIRST|(?<= DESC) NULLS LAST"
)


def formula(expression: Expression, scope: Relation) -> str:
    parts = bottom_up([expression], lambda part: part.children)
    columns: dict[str, set[int]] = {}
    for part in parts:
        if part.kind in ("AttributeReference", "OuterReference"):
            columns.setdefault(part.name, set()).add(part.id)
    variables = (re.sub(r"_\d+$", "", p.name) for p in parts if p.kind == "NamedLambdaVariable")
    casts = [part.name == "implicit" for part in parts if part.kind in ("Cast", "NoOpCast")]
    implicit = iter(casts if len(casts) == len(re.findall(r"\bCAST\(", expression.sql)) else ())
    open_calls: list[list[str]] = [[""]]  # each: the function's name, then its arguments so far
    for token in _TOKEN.finditer(expression.sql):
        text = token[0]
        if token["call"] or text == "(":
            open_calls.append([text, ""])
            continue
        if text == "," and len(open_calls) > 1:
            open_calls[-1].append("")
            continue
        if text == ")" and len(open_calls) > 1:
            opening, *arguments = open_calls.pop()
            text = _call(opening, arguments, opening == "CAST(" and next(implicit, False))
        elif token["string"]:
            text = f"'{redact.mark(text[1:].removesuffix(chr(39)))}'"
        elif token["variable"]:
            text = next(variables, "x")
        elif token["name"]:
            text = _column(text, columns, scope)
        open_calls[-1][-1] += text
    text = "".join(piece for call in open_calls for piece in call)
    text = _DEFAULTS.sub("", _SEED.sub(r"\1()", text))
    return text if len(text) <= MAX_LENGTH else text[:MAX_LENGTH] + "…"


def _call(opening: str, arguments: list[str], is_implicit_cast: bool) -> str:
    if number := NUMBER_CAST.fullmatch(f"{opening}{','.join(arguments)})"):
        return number[1]
    if is_implicit_cast:
        return re.sub(r" AS (?!.* AS ).*", "", ",".join(arguments), flags=re.DOTALL)
    if opening == "lambdafunction(":
        body, *parameters = (argument.strip() for argument in arguments)
        listed = parameters[0] if len(parameters) == 1 else f"({', '.join(parameters)})"
        return f"{listed} -> {body}"
    if opening == "specifiedwindowframe(":
        unit, *ends = (argument.strip() for argument in arguments)
        return (
            f"{'ROWS' if unit == 'RowFrame' else 'RANGE'} BETWEEN {' AND '.join(map(_frame_end, ends))}"
        )
    if opening == "windowspecdefinition(":
        return _window(*(argument.strip() for argument in arguments))
    return arguments[0] if opening == "outer(" else f"{opening}{','.join(arguments)})"


def _window(*parts: str) -> str:
    """A Connect server prints a window as a call of its keys, its order and its frame."""
    order = [part for part in parts[:-1] if re.search(r" NULLS (FIRST|LAST)$", part)]
    clauses = {"PARTITION BY": parts[: len(parts) - len(order) - 1], "ORDER BY": order}
    listed = (f"{word} {', '.join(keys)} " for word, keys in clauses.items() if keys)
    return f"OVER ({''.join(listed)}{parts[-1]})"


def _frame_end(text: str) -> str:
    return _FRAME_ENDS.get(text) or (f"{text[1:]} PRECEDING" if text[0] == "-" else f"{text} FOLLOWING")


def _column(dotted: str, columns: dict[str, set[int]], scope: Relation) -> str:
    """A column without the qualifiers that it does not need."""
    quoted = re.findall(_PART, dotted)
    parts = [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in quoted]
    matches = [at for at, part in enumerate(parts) if part in columns]
    if not matches:
        return dotted
    # Spark always quotes a struct's field, and the rest only where it must.
    at = max((at for at in matches if quoted[at][0] != "`"), default=matches[0])
    ids = columns[parts[at]]
    shown = next((scope.values[id].shown for id in sorted(ids) if id in scope.values), None)
    qualifier = parts[at - 1 : at] if len(ids) > 1 else []
    fields = [naming.join([part]) for part in parts[at + 1 :]]
    return ".".join([shown or naming.join([*qualifier, parts[at]]), *fields])


def column_name(name: str, text: str) -> str:
    """`name` with its literals marked, if Spark made it from the formula `text`."""
    literals = {re.sub(r"\\(.)", r"\1", literal) for literal in redact.marked_in(text)}
    if name in literals and re.fullmatch(r"(\w+ ?)?'[^']*'", text):
        return redact.mark(name)
    called = set(re.findall(r"([a-z]+)\(", name.lower()))
    generated = re.search(r"^(\(|CASE |[A-Z_]+ ?')|\[.*\]| [RI]?LIKE ", name, re.DOTALL)
    # Separators are no secret, and cannot be told from the name's own commas and spaces.
    literals = {literal for literal in literals if literal.strip(" ,()")}
    if not literals or not (generated or called & set(re.findall(r"([a-z]+)\(", text.lower()))):
        return name
    alternatives = "|".join(map(re.escape, sorted(literals, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{alternatives})(?![\w(])", lambda found: redact.mark(found[0]), name)
