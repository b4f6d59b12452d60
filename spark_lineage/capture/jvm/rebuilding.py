"""To insert a struct, Spark takes it apart and puts it together again. We call that a copy."""

from collections.abc import Callable

from spark_lineage.plan.tree import Expression

_CHANGE_NOTHING = ("NoOpCast", "Alias", "CharCheck", "AssertNotNull")


def struct_or_copy(made: Expression, field_count: Callable[[], int]) -> Expression:
    """For `if(s IS NULL, NULL, struct(s.a, s.b))`. `field_count` gives that of `s`."""
    if not _is_read(made):
        return made
    test, if_null, struct = made.children
    is_null = if_null.literal and if_null.literal.type == "null"
    if (test.kind, struct.kind) != ("IsNull", "CreateNamedStruct") or not is_null:
        return made
    (original,), values = test.children, map(_bare, struct.children[1::2])
    is_copy = all(
        (value.kind, value.name) == ("GetStructField", field.name)
        and _are_same(value.children[0], original)
        for field, value in zip(struct.fields, values, strict=True)
    )
    return _copy(original) if is_copy and len(struct.fields) == field_count() else made


def array_or_copy(made: Expression) -> Expression:
    """For `transform(a, x -> x)`."""
    if not _is_read(made):
        return made
    array, function = made.children
    body, element, *_ = function.children
    return _copy(array) if body.kind == "NoOpCast" and _are_same(body, element) else made


def map_or_copy(made: Expression) -> Expression:
    """For `map_from_arrays(map_keys(m), map_values(m))`."""
    if not _is_read(made):
        return made
    keys, values = map(_bare, made.children)
    is_whole = (keys.kind, values.kind) == ("MapKeys", "MapValues")
    return (
        _copy(keys.children[0]) if is_whole and _are_same(keys.children[0], values.children[0]) else made
    )


def _is_read(made: Expression) -> bool:
    """Where a tree is read node by node, the children are still in the JVM."""
    return isinstance(made.children[0], Expression)


def _copy(original: Expression) -> Expression:
    return Expression("NoOpCast", [original])


def _bare(part: Expression) -> Expression:
    while part.kind in _CHANGE_NOTHING:
        part = part.children[0]
    return part


def _are_same(one: Expression, other: Expression) -> bool:
    one, other = _bare(one), _bare(other)
    if one.plan or len(one.children) != len(other.children):
        return False
    said = [(part.kind, part.name, part.id, part.function, part.literal) for part in (one, other)]
    return said[0] == said[1] and all(map(_are_same, one.children, other.children))
