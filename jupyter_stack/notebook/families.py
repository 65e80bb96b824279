"""A dict silently drops a value whose key comes again. In a `%%stack` cell's body, that must not lose a learner."""

import ast
from collections.abc import Iterable
from typing import Any

from jupyter_stack.errors import StackError
from jupyter_stack.notebook.statements import OWN_SCOPE, is_estimator

HELPER = "__jupyter_stack_family__"  # the name under which the rewritten statements find `with_members`


def with_members(added: dict[tuple[int, Any], Any], family: Any, members: Iterable[tuple[Any, Any]], line: int) -> Any:
    """`added` has what this run of the cell has put into dicts. It may replace what an earlier run did."""
    for key, member in members:
        if isinstance(family, dict) and is_estimator(member):
            was_added = key in family and added.get((id(family), key)) is family[key]
            added[id(family), key] = member
        else:
            was_added = False
        if was_added and family[key] is not member:
            raise StackError(
                f"the family on line {line} has the key {key!r} twice, which would lose a learner. "
                "Give each member a key of its own, such as a tuple of all that varies."
            )
        family[key] = member
    return family


class Checked(ast.NodeTransformer):
    """Rewrites ``name = {...}`` and ``name[key] = value`` to go through `with_members`."""

    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, OWN_SCOPE) else super().visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        target, value = node.targets[0], node.value
        named = target.value if isinstance(target, ast.Subscript) else target
        if len(node.targets) > 1 or not isinstance(named, ast.Name) or named.id.startswith("_"):
            return node
        if isinstance(target, ast.Subscript):
            is_slice = any(isinstance(part, ast.Slice | ast.Starred) for part in ast.walk(target.slice))
            wraps = any(isinstance(part, ast.Name) and part.id == named.id for part in ast.walk(value))
            if is_slice or wraps:  # `family[key] = make_pipeline(scaler, family[key])` loses nothing
                return node
            return _placed(ast.Expr(_call(named, ast.List([_pair(target.slice, value)], ast.Load()), node)), node)
        if isinstance(value, ast.DictComp):
            pairs: ast.expr = ast.ListComp(_pair(value.key, value.value), value.generators)
        elif isinstance(value, ast.Dict) and None not in value.keys:
            pairs = ast.List(
                [_pair(key, one) for key, one in zip(value.keys, value.values, strict=True) if key], ast.Load()
            )
        else:
            return node
        return _placed(ast.Assign([target], _call(ast.Dict([], []), pairs, node)), node)


def _pair(key: ast.expr, value: ast.expr) -> ast.expr:
    return ast.Tuple([key, value], ast.Load())


def _call(family: ast.expr, members: ast.expr, statement: ast.stmt) -> ast.expr:
    return ast.Call(ast.Name(HELPER, ast.Load()), [family, members, ast.Constant(statement.lineno)], [])


def _placed(new: ast.stmt, old: ast.stmt) -> ast.stmt:
    return ast.fix_missing_locations(ast.copy_location(new, old))
