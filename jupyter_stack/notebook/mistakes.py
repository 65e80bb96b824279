"""Lines that Python runs without complaint, but that were meant to declare something and don't."""

import ast
import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from sklearn.pipeline import Pipeline

from jupyter_stack.errors import StackError
from jupyter_stack.notebook.statements import (
    SETTINGS,
    assigned,
    bare_name,
    filled,
    is_estimator,
    looked_up,
    outside_functions,
    read,
)
from jupyter_stack.options import CELL_OPTIONS, HABITS, OPTIONS, flag

_HOW = (
    "A learner is `name = estimator` at the top level of the cell, and a family is a dict or list of nothing but "
    "estimators, such as `{depth: Tree(max_depth=depth) for depth in (2, 3)}`."
)


def check_not_replaced(statement: ast.stmt, unread: Mapping[str, int]) -> None:
    """`unread` are the learners above that nothing has used, with their lines."""
    names = [name for node in outside_functions(statement) for name in _bound(node)]
    for name in (name for name in names if name in unread):
        raise StackError(
            f"`{name}` is a learner on line {unread[name]}, and line {statement.lineno} gives the name to something "
            "else, so that learner would be lost. Rename one of them, or delete a line."
        )


def _bound(node: ast.AST) -> Iterator[str]:
    yield from assigned(node)
    if isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
        yield node.target.id


def check_statement(statement: ast.stmt, value: Any, namespace: Mapping[str, Any]) -> None:
    """For a statement that has just run. `value` is an expression's."""
    line = statement.lineno
    if isinstance(statement, ast.AnnAssign) and statement.value is None and _is_a_call_or_learner(statement, namespace):
        name, right = ast.unparse(statement.target), ast.unparse(statement.annotation)
        raise StackError(
            f"line {line} has a colon in place of `=`, so it declares nothing. Write `{name} = {right:.60}`."
        )
    for name in assigned(statement):
        if not name.startswith("_"):
            _check_pipelines(namespace.get(name), f"`{name}` (line {line})")
    for inner in (
        node for node in outside_functions(statement) if isinstance(node, ast.Expr) and node is not statement
    ):
        if isinstance(inner.value, ast.Call) and is_estimator(looked_up(inner.value.func, namespace)):
            raise StackError(f"`{ast.unparse(inner):.60}` (line {inner.lineno}) declares no learner. {_HOW}")
    if isinstance(statement, ast.Expr):
        _check_pipelines(value, f"line {line}")
        if not isinstance(statement.value, ast.Name):
            _check_named(statement, value, namespace)


def _is_a_call_or_learner(statement: ast.AnnAssign, namespace: Mapping[str, Any]) -> bool:
    if isinstance(statement.annotation, ast.Call | ast.Dict | ast.DictComp | ast.List | ast.ListComp | ast.Constant):
        return True
    return is_estimator(looked_up(statement.annotation, namespace))


def _check_named(statement: ast.Expr, value: Any, namespace: Mapping[str, Any]) -> None:
    expression = statement.value
    method = getattr(getattr(expression, "func", None), "attr", "")
    if method.startswith("set_") or method in ("pop", "setdefault") or isinstance(expression, ast.NamedExpr):
        return  # it changed a family, or a step of a Pipeline
    if _holds_estimator(value) and not any(value is known for known in namespace.values()):
        raise StackError(
            f"the {type(value).__name__} on line {statement.lineno} has no name, so it would be ignored. "
            f"Write `name = {ast.unparse(expression):.60}`."
        )


def _members(value: Any, depth: int = 2) -> Iterator[Any]:
    if not isinstance(value, dict | list | tuple | set | type({}.values())):
        yield value
    elif depth:
        for item in islice(value.values() if isinstance(value, dict) else value, 100):
            yield from _members(item, depth - 1)


def _holds_estimator(value: Any) -> bool:
    return any(map(is_estimator, _members(value)))


def _check_pipelines(value: Any, where: str) -> None:
    """scikit-learn doesn't look at a Pipeline's steps until it is fitted."""
    for pipeline in (one for one in _members(value) if isinstance(one, Pipeline)):
        if fault := _fault_of(pipeline.steps):
            raise StackError(f"the Pipeline of {where} can't be fitted: {fault}")


def _fault_of(steps: Any) -> str:
    def is_pair(step: Any) -> bool:
        return isinstance(step, list | tuple) and len(step) == 2 and isinstance(step[0], str)

    if not isinstance(steps, list | tuple) or not steps or not all(map(is_pair, steps)):
        return (
            "`Pipeline` takes a list of (name, step) pairs. Write `make_pipeline(first, second)` to do without names."
        )
    parts = [part for _, part in steps if part is not None and not isinstance(part, str)]
    for part in parts:
        if isinstance(part, list | tuple):
            return "`make_pipeline` takes the steps one by one, not in a list. Write `make_pipeline(first, second)`."
        if isinstance(part, type):
            return f"{part.__name__} is a class. Make an instance: {part.__name__}()."
    for part in parts[:-1]:
        if is_estimator(part) and not any(hasattr(part, one) for one in ("transform", "fit_transform", "fit_resample")):
            return f"{type(part).__name__} predicts, so it must be the last step."
    return ""


def check_idle_names(
    statements: list[ast.stmt], namespace: Mapping[str, Any], declared: Collection[str], changed: Collection[str]
) -> list[str]:
    """Of variables that nothing in the cell uses: an error if one holds learners, and notes for options' names.

    `changed` are the variables that differ from before the cell.
    """
    used = {name for one in statements for name in read(one)}
    idle: dict[str, ast.AST] = {}
    for node in (node for statement in statements for node in outside_functions(statement)):
        for name in _given_values(node, changed):
            if name not in used and name not in declared and not name.startswith("_"):
                idle.setdefault(name, node)
    notes = []
    for name, node in idle.items():
        value, where = namespace.get(name), f"`{name}` (line {getattr(node, 'lineno', '?')})"
        if value is None and inspect.isfunction(maker := looked_up(_called(node), namespace)):
            raise StackError(f"{where} is None, so it declares no learner. Does `{maker.__name__}` lack a `return`?")
        if _holds_estimator(value) or (_hides_its_contents(value) and _builds_estimator(node, namespace)):
            raise StackError(f"{where} declares no learner. {_HOW} If it is not meant to, start its name with `_`.")
        if hasattr(value, "fit"):
            notes.append(f"{where} is a {type(value).__name__} that doesn't predict, so it declares no learner.")
        elif (option := HABITS.get(name, name)) in SETTINGS:
            notes.append(f"{where} is an ordinary variable. To set the stack's, write `{option} = ...`.")
        elif option in OPTIONS | CELL_OPTIONS and name != "y":
            notes.append(f"{where} is an ordinary variable. To set the option, put `{flag(option)}` on the first line.")
    return notes


def _called(node: ast.AST) -> ast.AST:
    call = getattr(node, "value", None)
    return call.func if isinstance(call, ast.Call) else node


def _hides_its_contents(value: Any) -> bool:
    """A generator, an empty family, an array of objects, or a method that wasn't called."""
    is_empty = isinstance(value, dict | list) and not value
    return (
        is_empty
        or isinstance(value, Iterator)
        or inspect.ismethod(value)
        or str(getattr(value, "dtype", "")) == "object"
    )


def _given_values(node: ast.AST, changed: Collection[str]) -> list[str]:
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("run_line_magic", "exec")):
        return [name for name in changed if re.search(rf"\b{name}\s*=", ast.unparse(node))]
    if isinstance(node, ast.NamedExpr):
        return [node.target.id]
    if holder := filled(node):
        return [holder.id]
    return [bare_name(node)] if bare_name(node) else list(assigned(node))


def _builds_estimator(node: ast.AST, namespace: Mapping[str, Any]) -> bool:
    """By the looks of its calls, for code that has not run."""
    for call in (one for one in ast.walk(node) if isinstance(one, ast.Call)):
        name, called = ast.unparse(call.func).rpartition(".")[2], looked_up(call.func, namespace)
        if name == "make_pipeline" or (hasattr(called, "fit") if called is not None else name[:1].isupper()):
            return True
    return False


def check_no_learners_follow(source: str, namespace: Mapping[str, Any]) -> None:
    """For a cell with a `%stack` that has no command, which may be `%%stack` with a percent sign too few."""
    if not (found := re.search(r"^%stack(?:[ \t]+[-#].*|[ \t]*)\n", source, re.MULTILINE)):
        return
    try:
        statements = ast.parse(re.sub(r"(?m)^\s*[%!].*", "", source[found.end() :])).body
    except SyntaxError:
        return
    used = {name for statement in statements for name in read(statement)}
    for statement in statements:
        named = is_estimator(namespace.get(bare_name(statement)))
        if named or (set(assigned(statement)) - used and _builds_estimator(statement, namespace)):
            raise StackError(
                f"`{ast.unparse(statement):.60}` would not join the stack: a cell of learners starts with two percent "
                "signs, `%%stack`, on its first line. To show the report and go on in Python, write `%stack show`."
            )
