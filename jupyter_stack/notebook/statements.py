"""What a `%%stack` cell's statements assign and read, and which values declare learners."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

SETTINGS = ("meta", "folds", "metric")

_OWN_SCOPE = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
_FILLS = ("append", "extend", "insert", "update", "add")


def is_estimator(value: Any) -> bool:
    """Also those that are plainly meant as learners but can't be, so that they get an error."""
    # scikit-learn's own stacks have no `predict` until they have a final estimator.
    return hasattr(value, "fit") and any(hasattr(value, name) for name in ("predict", "fit_predict", "final_estimator"))


def declares(value: Any) -> bool:
    members = list(value.values()) if isinstance(value, dict) else value
    if isinstance(members, list | tuple):
        return bool(members) and all(map(is_estimator, members))
    return is_estimator(value)


def assigned(statement: ast.AST) -> Iterator[str]:
    """The names that this very statement assigns."""
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.AnnAssign) and statement.value:
        targets = [statement.target]
    else:
        return
    for target in targets:
        names = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
        yield from (name.id for name in names if isinstance(name, ast.Name))


def bare_name(statement: ast.AST) -> str:
    """The name, if that is all that the statement consists of."""
    return statement.value.id if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Name) else ""


def outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, _OWN_SCOPE):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from outside_functions(child)


def filled(node: ast.AST) -> ast.Name | None:
    """The variable of ``name[key] = ...`` or ``name.append(...)``."""
    is_item = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
    is_method = isinstance(node, ast.Attribute) and node.attr in _FILLS
    holder = getattr(node, "value", None)
    return holder if (is_item or is_method) and isinstance(holder, ast.Name) else None


def read(statement: ast.stmt) -> set[str]:
    """The names whose values the statement uses or deletes. Putting something into a dict or list is no use of it."""
    nodes = list(ast.walk(statement))
    holders = {filled(node) for node in nodes}
    names = {
        one.id for one in nodes if isinstance(one, ast.Name) and type(one.ctx) is not ast.Store and one not in holders
    }
    if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
        names.add(statement.target.id)
    return names


def looked_up(node: ast.AST, namespace: Mapping[str, Any]) -> Any:
    """The value of ``name`` or ``module.name``; None for anything else."""
    if isinstance(node, ast.Attribute):
        return getattr(looked_up(node.value, namespace), node.attr, None)
    return namespace.get(node.id) if isinstance(node, ast.Name) else None
