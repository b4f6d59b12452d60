"""Calls of Spark's own functions, from their names and arguments in the text of a plan."""

import re

from spark_lineage.capture.connect.requests import Unreadable
from spark_lineage.capture.connect.strings import restored
from spark_lineage.masking.policy import Literal
from spark_lineage.model import Column
from spark_lineage.plan.tree import Expression

_KINDS = {
    **{"lambdafunction": "LambdaFunction", "case": "CaseWhen"},
    **dict.fromkeys(("struct", "named_struct"), "CreateNamedStruct"),
    **{"try_sum": "Sum", "variant_explode_outer": "VariantExplode"},
    **dict.fromkeys(("sha", "sha1"), "Sha1"),
    **dict.fromkeys(("size", "cardinality"), "Size"),
    **dict.fromkeys(("nvl", "ifnull"), "Nvl"),
    **dict.fromkeys(("first", "first_value"), "First"),
    **dict.fromkeys(("last", "last_value"), "Last"),
    **dict.fromkeys(("collect_list", "array_agg"), "CollectList"),
    **dict.fromkeys(("aggregate", "reduce"), "ArrayAggregate"),
    **{"hash": "Murmur3Hash", "xxhash64": "XxHash64", "approx_count_distinct": "HyperLogLogPlusPlus"},
    **{"array": "CreateArray", "map": "CreateMap"},
    **{"transform": "ArrayTransform", "filter": "ArrayFilter", "exists": "ArrayExists"},
    **{"forall": "ArrayForAll", "unboundedpreceding$": "UnboundedPreceding"},
    **{"unboundedfollowing$": "UnboundedFollowing", "currentrow$": "CurrentRow"},
    **{
        kind.lower(): kind
        for kind in (
            *("NullIf", "NTile", "IsNull", "IsNotNull", "ShiftRight", "PosExplode"),
            *("PivotFirst", "ILike"),
            *("WithField", "DropField", "RLike", "AssertNotNull", "KnownNotNull", "KnownNullable"),
            *("LikeAny", "LikeAll", "NotLikeAny", "NotLikeAll", "TimestampAdd", "TimestampDiff"),
            *("SpecifiedWindowFrame", "ExtractANSIIntervalDays", "PreciseTimestampConversion"),
        )
    },
}
_AGGREGATES = re.compile(
    r"(try_)?(sum|avg)|mean|m(in|ax)(_by)?|count(_if)?|(first|last|any)(_value)?|some|every|bool_\w+"
    r"|collect_\w+|\w+_agg|listagg|std(dev\w*)?|var(iance|_pop|_samp)|co(rr|var_\w+)|skewness|kurtosis"
    r"|median|mode|(approx_)?percentile\w*|approx_count_distinct|regr_\w+|bit_(and|or|xor)|product"
    r"|histogram_numeric|pivotfirst"
)
ROW_BY_ROW = {"Rank", "DenseRank", "PercentRank", "RowNumber", "CumeDist", "NTile", "Lag", "Lead"}
ROW_BY_ROW |= {"NthValue", "AggregateExpression"}
# The text lists a function's flags, seeds and buffer offsets after its arguments. This is how many.
_FLAGS = {
    **dict.fromkeys(("hash", "xxhash64", "ilike", "first", "first_value", "last", "last_value"), 1),
    **dict.fromkeys(("any_value", "nth_value"), 1),
    **dict.fromkeys(("percentile_approx", "approx_percentile", "listagg", "string_agg"), 2),
}
_MOST_ARGUMENTS = {
    **dict.fromkeys(("size", "cardinality", "collect_list", "array_agg", "collect_set", "mode"), 1),
    **dict.fromkeys(("approx_count_distinct", "parse_json", "try_parse_json"), 1),
    **dict.fromkeys(("element_at", "try_element_at", "variant_get", "try_variant_get", "pivotfirst"), 2),
    "percentile": 3,
}
_ENDS_IN_FLAG = re.compile(
    r"(try_)?(to_(date|timestamp\w*|unix_timestamp)|unix_timestamp|make_\w+|next_day|parse_url|reflect|conv)"
)
_CHAR_CHECK = re.compile(r"(CharVarcharCodegenUtils\.)?(readSidePadding|(var)?charTypeWriteSideCheck)")
DATA_TYPES = ("StructField", "StructType", "ArrayType", "MapType")
"""How the text starts a type that is an argument, as in `from_json`."""
_TAKES_OPTIONS = re.compile(r"(from|to|schema_of)_(json|csv|xml)")


def kind_of(name: str) -> str:
    return _KINDS.get(name.lower()) or (
        name.title().replace("_", "") if name.isidentifier() else "Function"
    )


def built_in(name: str, given: list[Expression]) -> Expression:
    if name == "Some":  # an optional argument or, if the job did not give it, a time zone or seed
        return Expression("Some", given)
    if _CHAR_CHECK.fullmatch(name):  # Spark's padding of a CHAR column
        return Expression("CharCheck", given[:1])
    if name == "static_invoke" and len(given) == 1:
        return given[0]
    if name == "staticinvoke" and len(given) > 3 and _CHAR_CHECK.fullmatch(_text(given[2])):  # Spark 3's
        return Expression("CharCheck", given[3:4])
    kind, name = kind_of(name), name.lower()
    operands = _arguments(name, given)
    fields = next((operand.fields for operand in operands if operand.fields), ())
    made = Expression(kind, operands, function=name if name.isidentifier() else "", fields=fields)
    lambdas = [operand for operand in operands if operand.kind == "LambdaFunction"]
    if name.startswith("from_") and _TAKES_OPTIONS.fullmatch(name):
        made.fields = tuple(field for part in given if part.literal for field in part.fields)
    elif lambdas or kind == "LambdaFunction":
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
        made.name, made.children = _text(operands[0]), operands[1:]
    elif kind == "UpdateFields":
        made.fields = _updated(operands)
    elif kind == "SpecifiedWindowFrame":
        made.name, made.children = "ROWS" if _text(operands[0]) == "RowFrame" else "RANGE", operands[1:]
    elif kind in ("First", "Last", "AnyValue", "NthValue") and _text(given[-1]) == "true":
        made.name = "IGNORE NULLS"
    elif kind == "Lag" and (offset := operands[1].literal):  # It shows how far ahead the row is.
        operands[1] = Expression("Literal", literal=offset._replace(text=offset.text.removeprefix("-")))
    return aggregated(made) if _AGGREGATES.fullmatch(name) else made


def data_type(name: str, items: list[Expression | str]) -> Expression:
    """A literal that has the struct fields of the type."""
    inner = tuple(field for item in items if isinstance(item, Expression) for field in item.fields)
    if name == "StructField":
        text = "".join(item for item in items if isinstance(item, str))
        inner = (Column(restored(text.partition(",")[0]), "", inner),)
    return Expression("Literal", literal=Literal("", "other"), fields=inner)


def field(struct: Expression, name: str) -> Expression:
    fields = next((field.fields for field in struct.fields if field.name == name), ())
    return Expression("GetStructField", [struct], name, fields=fields)


def aggregated(function: Expression, *filters: Expression) -> Expression:
    if function.kind == "AggregateExpression":
        function = function.children[0]
    is_distinct = any(
        operand.name == "DISTINCT" and operand.kind == "With" for operand in function.children
    )
    return Expression(
        "AggregateExpression", [function, *filters], "DISTINCT" * is_distinct, fields=function.fields
    )


def over(function: Expression, window: list[Expression]) -> Expression:
    parts = [function if function.kind in ROW_BY_ROW else aggregated(function)]
    return Expression("WindowExpression", [*parts, Expression("Keys", window)], fields=function.fields)


def _arguments(name: str, given: list[Expression]) -> list[Expression]:
    """Without what Spark prints beside them. Only literals are ever left out."""
    operands = [
        each.children[0] if each.kind == "Some" else each for each in given if not _is_sparks(each)
    ]
    if _TAKES_OPTIONS.fullmatch(name):
        strings = [each for each in operands if each.literal and each.literal.type == "string"]
        return [each for each in operands if not each.literal] or strings[-1:] or operands[:1]
    count = _MOST_ARGUMENTS.get(name, len(operands) - _FLAGS.get(name, 0))
    if _ENDS_IN_FLAG.fullmatch(name) and _text(operands[-1]) in ("true", "false"):
        count = len(operands) - 1
    if name in ("lpad", "rpad") and not _text(operands[-1]):  # The space that Spark fills in is lost.
        count = 2
    return [each for at, each in enumerate(operands) if at < max(count, 1) or not each.literal]


def _is_sparks(operand: Expression) -> bool:
    """A type, or an optional argument that is missing or that holds no string of the job's."""
    literal = (operand.children[0] if operand.kind == "Some" else operand).literal
    is_optional = operand.kind == "Some" or _text(operand) in (
        "None",
        "TimestampType",
        "TimestampNTZType",
    )
    return bool(is_optional and literal and literal.type != "string")


def _text(operand: Expression) -> str:
    return operand.literal.text if operand.literal else ""


def _named_fields(names: list[Expression], values: list[Expression]) -> tuple[Column, ...]:
    return tuple(
        Column(_text(name), "", value.fields) for name, value in zip(names, values, strict=False)
    )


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
