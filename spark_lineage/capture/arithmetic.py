"""Arithmetic that the job does in Python on what it took to the driver, as in `df.id / (rows + 1)`.

Its result is often a small number, which the job's code has typed somewhere too.
"""

import ast
from collections.abc import Iterator, Mapping

from spark_lineage.capture.sites import UserSite


def variables(site: UserSite) -> dict[str, bool]:
    """Those that get the result of the running call, each with whether arithmetic is done on the way."""
    if not isinstance(site.node, ast.Assign) or site.call not in list(_operands(site.node.value)):
        return {}
    return dict.fromkeys(assigned(site), isinstance(site.node.value, ast.BinOp))


def assigned(site: UserSite) -> list[str]:
    return [target.id for target in getattr(site.node, "targets", ()) if isinstance(target, ast.Name)]


def may_give(site: UserSite, number: object, taken: Mapping[str, bool]) -> bool:
    """Whether the statement does arithmetic on these `variables`, and types the number nowhere else."""
    queue: list[ast.AST] = [site.node] if site.node and taken else []
    has_arithmetic = False
    for node in queue:
        if _is_arithmetic(node, taken):
            has_arithmetic = True
        elif isinstance(node, ast.Constant) and node.value == number:
            return False
        else:
            queue += ast.iter_child_nodes(node)
    return has_arithmetic


def _is_arithmetic(node: ast.AST, taken: Mapping[str, bool]) -> bool:
    if not isinstance(node, ast.BinOp):
        return isinstance(node, ast.Name) and taken.get(node.id, False)
    varying = [one for one in _operands(node) if not isinstance(one, ast.Constant)]
    return bool(varying) and all(isinstance(one, ast.Name) and one.id in taken for one in varying)


def _operands(value: ast.expr) -> Iterator[ast.expr]:
    """What is left without operators, items, attributes and built-in functions such as `int`."""
    queue = [value]
    for node in queue:
        match node:
            case ast.BinOp(left, _, right):
                queue += [left, right]
            case ast.Subscript(inner) | ast.Attribute(inner) | ast.UnaryOp(_, inner):
                queue.append(inner)
            case ast.BoolOp(_, parts) | ast.Call(
                ast.Name("int" | "float" | "len" | "max" | "min"), parts
            ):
                queue += parts
            case _:
                yield node
