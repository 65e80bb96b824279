"""Running a `%%stack` cell's body, and finding what it declares."""

import ast
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from jupyter_stack.errors import StackError
from jupyter_stack.options import HABITS

SETTINGS = ("meta", "folds", "metric")
_ABSENT = object()


@dataclass(frozen=True)
class Body:
    learners: dict[str, Any]
    lines: dict[str, int]
    settings: dict[str, Any]
    notes: list[str]  # on lines that look like declarations, and are none


def _is_estimator(value: Any) -> bool:
    """Also those that are plainly meant as learners but can't be, so that they get an error."""
    # scikit-learn's own stacks have no `predict` until they have a final estimator.
    return hasattr(value, "fit") and any(hasattr(value, name) for name in ("predict", "fit_predict", "final_estimator"))


def _holds_estimator(value: Any, depth: int = 2) -> bool:
    if isinstance(value, dict | list | tuple):
        items = islice(value.values() if isinstance(value, dict) else value, 100)
        return depth > 0 and any(_holds_estimator(item, depth - 1) for item in items)
    return _is_estimator(value)


def _idle_lines(statements: list[ast.stmt], namespace: Mapping[str, Any], declared: Collection[str]) -> Iterator[str]:
    """Notes on variables that nothing in the cell reads, if they seem meant for the stack."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    inner = [
        node for one in statements if not isinstance(one, ast.FunctionDef | ast.ClassDef) for node in ast.walk(one)
    ]
    for name in dict.fromkeys(name for node in inner if isinstance(node, ast.stmt) for name in _assigned(node)):
        if name in read or name in declared or name.startswith("_"):
            continue
        if HABITS.get(name) in ("folds", "metric"):
            yield f"`{name}` is an ordinary variable here. To set the stack's, write `{HABITS[name]} = ...`."
        elif _holds_estimator(namespace.get(name)):
            yield (
                f"`{name}` declares no learner. A learner is a top-level `name = estimator`, and a family is a dict "
                "or list of nothing but estimators, such as `{depth: Tree(max_depth=depth) for depth in (2, 3)}`."
            )


def _declares(value: Any) -> bool:
    members = list(value.values()) if isinstance(value, dict) else value
    if isinstance(members, list | tuple):
        return bool(members) and all(map(_is_estimator, members))
    return _is_estimator(value)


def _assigned(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            names = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
            yield from (name.id for name in names if isinstance(name, ast.Name))


@contextmanager
def running(shell: Any, text: str) -> Iterator[Body]:
    """Run the body in the notebook's namespace. Learners' and settings' names leave it with the context."""
    namespace = shell.user_ns
    source = shell.transform_cell(text)
    # The header is line 1, and IPython drops blank lines at the top: tracebacks must still point right.
    source = "\n" * (1 + text[: len(text) - len(text.lstrip())].count("\n")) + source.lstrip("\n")
    file = shell.compile.cache(source, shell.execution_count)
    statements = ast.parse(source, file).body
    before = {name: namespace.get(name, _ABSENT) for statement in statements for name in _assigned(statement)}
    lines: dict[str, int] = {}

    def restore(names: Mapping[str, Any]) -> None:
        for name, value in names.items():
            if value is _ABSENT:
                namespace.pop(name, None)
            else:
                namespace[name] = value

    def local() -> dict[str, Any]:
        return {
            name: value
            for name, value in before.items()
            if name in lines and (name in SETTINGS or _declares(namespace.get(name)))
        }

    try:
        for statement in statements:
            if not isinstance(statement, ast.Expr):
                exec(shell.compile(ast.Module([statement], []), file, "exec"), shell.user_global_ns, namespace)
                lines |= {name: statement.lineno for name in _assigned(statement) if not name.startswith("_")}
                continue
            value = eval(shell.compile(ast.Expression(statement.value), file, "eval"), shell.user_global_ns, namespace)
            if isinstance(statement.value, ast.Name):
                if not statement.value.id.startswith("_"):
                    lines.setdefault(statement.value.id, statement.lineno)
            elif _is_estimator(value) and not any(value is known for known in namespace.values()):
                _refuse_unnamed(statement, value)
        values = {name: namespace[name] for name in lines if name in namespace}
        learners = {name: value for name, value in values.items() if name not in SETTINGS and _declares(value)}
        notes = list(_idle_lines(statements, namespace, [*learners, *SETTINGS]))
        # A class that uses the module `xgb` must not find the learner `xgb` among its globals.
        shadowed = {name: value for name, value in local().items() if value is not _ABSENT and not _declares(value)}
        hidden = {name: value for name, value in local().items() if name not in shadowed}
        restore(shadowed)
        before = hidden
        yield Body(learners, lines, {name: values[name] for name in SETTINGS if name in values}, notes)
    finally:
        restore(local())


def _refuse_unnamed(statement: ast.Expr, value: Any) -> None:
    call = statement.value
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr.startswith("set_"):
        return  # it changed a member of a family, or a step of a Pipeline
    raise StackError(
        f"the {type(value).__name__} on line {statement.lineno} has no name, so it would be ignored. "
        f"Write `name = {ast.unparse(call):.60}`."
    )
