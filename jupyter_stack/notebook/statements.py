"""What a `%%stack` cell's statements assign and read, and which values declare learners."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from jupyter_stack.learners.anatomy import tags_of

SETTINGS = ("meta", "folds", "metric")

OWN_SCOPE = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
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


def can_be_learners(value: Any) -> bool:
    """For a value that `declares`: classes and clusterers can only be what learners are built from."""
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    kinds = [getattr(tags_of(one), "estimator_type", None) if not isinstance(one, type) else type for one in members]
    return all(kind in (None, "classifier", "regressor") for kind in kinds)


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
    if not isinstance(node, OWN_SCOPE):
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
    """The names whose values the statement builds on, or deletes.

    Filling a dict or a list is no use of it, nor is naming, printing or changing an estimator.
    """
    nodes = list(ast.walk(statement))
    idle = {part for node in nodes for part in _only_mentioned(node)}
    names = (one for one in nodes if isinstance(one, ast.Name) and not isinstance(one.ctx, ast.Store))
    changed = (one.target for one in nodes if isinstance(one, ast.AugAssign) and isinstance(one.target, ast.Name))
    return {name.id for name in (*names, *changed) if name not in idle}


def _only_mentioned(node: ast.AST) -> list[Any]:
    if not isinstance(node, ast.Expr):
        return [filled(node)]
    if not isinstance(call := node.value, ast.Call):
        return [node.value]
    if isinstance(call.func, ast.Attribute) and call.func.attr.startswith("set_"):
        return [call.func.value]
    return list(call.args) if ast.unparse(call.func) in ("print", "display") else []


def looked_up(node: ast.AST, namespace: Mapping[str, Any]) -> Any:
    """The value of ``name`` or ``module.name``; None for anything else."""
    if isinstance(node, ast.Attribute):
        return getattr(looked_up(node.value, namespace), node.attr, None)
    return namespace.get(node.id) if isinstance(node, ast.Name) else None
