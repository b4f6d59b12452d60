"""The numbers that the job's Python works out from its named constants alone, such as `1 + VAT`.

Spark gets only the result, which is typed nowhere, and so would pass for a value from the job's data.
"""

import ast
import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from spark_lineage.capture.source import Source
from spark_lineage.constants import ARITHMETIC, Typed

Place = tuple[Source, Typed]
_Result = tuple[float, Place | None]
"""With the first named constant that it is made from."""

_MOST_RESULTS = 20  # of one expression, where a name has a value for each environment


def by_result(sources: Iterable[Source]) -> dict[float, list[Place]]:
    """The results have no sign, like `Literal.value`."""
    sources = sorted(sources, key=lambda source: source.file)
    named: dict[str, list[_Result]] = {}
    for source in sources:
        for value, places in source.constants.items():
            for typed in places if isinstance(value, float) else ():
                if typed.name and not typed.is_secret:
                    name = typed.name.rpartition(".")[2]
                    named.setdefault(name, []).append((float(value), (source, typed)))
    found: dict[float, list[Place]] = {}
    for node in (node for source in sources for node in source.arithmetic):
        with suppress(ArithmeticError, RecursionError):
            for value, place in itertools.islice(_results(node, named), _MOST_RESULTS):
                found.setdefault(abs(value), []).extend(filter(None, [place]))
    return found


def _results(node: ast.expr, named: Mapping[str, list[_Result]]) -> Iterator[_Result]:
    match node:
        case ast.Constant(int() | float() as value):
            yield value, None
        case ast.BinOp(left, operator, right) if type(operator) in ARITHMETIC:
            for a, first in _results(left, named):
                for b, second in _results(right, named):
                    yield ARITHMETIC[type(operator)](a, b), first or second
        case ast.Call(ast.Name("float"), [inner]):
            yield from _results(inner, named)
        case (
            ast.Name(name)
            | ast.Attribute(_, name)
            | ast.Subscript(_, ast.Constant(str() as name))
            | ast.Call(
                ast.Attribute(_, "get" | "getfloat" | "getint"), [ast.Constant(str() as name), *_]
            )
        ):
            yield from named.get(name, ())
