"""Small helpers for Scala objects behind py4j. Every method call is one round trip to the JVM."""

import json
import re
from functools import cache, lru_cache
from typing import Any

from spark_lineage.capture import schemas
from spark_lineage.capture.jvm.handles import AnalyzedPlan, Gateway, borrowed
from spark_lineage.model import Column
from spark_lineage.plan.tree import Attribute

SEPARATOR = "\ue003"
_ATTRIBUTE = re.compile(r"(.*)#(\d+)L?(?:-T\d+ms)?", re.DOTALL)


def items(sequence: Any) -> list[Any]:
    return [sequence.apply(at) for at in range(sequence.size())]


def texts(sequence: Any) -> list[str]:
    """The text of every item, in one round trip."""
    joined = sequence.mkString(SEPARATOR)
    return joined.split(SEPARATOR) if joined else []


def optional(option: Any) -> Any:
    return option.get() if option.isDefined() else None


def class_name(thing: Any) -> str:
    """Of an anonymous class, such as the relation that Delta makes, the name of its parent."""
    kind = thing.getClass()
    return str((kind.getSuperclass() if "$$anon" in kind.getName() else kind).getSimpleName())


def session(spark: Any) -> Any:
    return borrowed(spark._jsparkSession)


def plan_of(df: Any) -> Any:
    return AnalyzedPlan(df._jdf)


def call(near: Any, owner: str, method: str, *args: Any) -> Any:
    """A static method, in the JVM that holds `near`."""
    return near._gateway.static(owner, method, *args)


def new(near: Any, owner: str, *args: Any) -> Any:
    return near._gateway.new(owner, *args)


def constant(near: Any, owner: str, name: str) -> Any:
    """A `val` of a Scala object."""
    return _constant(near._gateway, owner, name)


@cache
def _constant(gateway: Gateway, owner: str, name: str) -> Any:
    return gateway.static(owner, name)


def is_a(thing: Any, owner: str) -> bool:
    kind = call(thing, "py4j.reflection.ReflectionUtil", "classForName", owner)
    return bool(kind.isInstance(thing))


def identity(thing: Any) -> int:
    thing._identity = thing._identity or call(thing, "java.lang.System", "identityHashCode", thing)
    return int(thing._identity)


def methods(thing: Any, kind: str, known: dict[str, frozenset[str]] = {}) -> frozenset[str]:  # noqa: B006
    """The methods of a class, which differ from one Spark version to the next."""
    if kind not in known:
        known[kind] = frozenset(thing._gateway.send(f"d\nm\n{thing._id}\n").split())
    return known[kind]


@lru_cache(maxsize=4096)  # Each join lists the columns of all the joins below it.
def attribute(text: str) -> Attribute:
    """From `name#12L`. The id comes last, so no name can be mistaken for it."""
    found = _ATTRIBUTE.fullmatch(text)
    if found is None:
        raise ValueError("not an attribute")
    return Attribute(int(found[2]), found[1])


def output(plan: Any) -> list[Attribute]:
    return [attribute(text) for text in texts(plan.output())]


def typed_output(plan: Any) -> tuple[list[Attribute], tuple[Column, ...]]:
    columns = schema(plan.schema())
    return [a._replace(fields=c.fields) for a, c in zip(output(plan), columns, strict=True)], columns


def schema(data_type: Any) -> tuple[Column, ...]:
    """The fields of a struct type, or of the struct that an array or a map's values hold."""
    try:
        return schemas.parse_type(json.loads(data_type.json()))[1]
    except Exception:  # A string that mixes two collations has no JSON.
        return schemas.fields_of(data_type.catalogString())


def string_array(near: Any, strings: list[str]) -> Any:
    joined = SEPARATOR.join(strings)
    return call(near, "org.apache.commons.lang3.StringUtils", "split", joined, SEPARATOR)
