"""The first `%%stack` cell for a frame, which the lab extension inserts."""

import ast
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np

from jupyter_stack.data.columns import read_column
from jupyter_stack.data.table import container
from jupyter_stack.data.target import looks_like_classes, read_target
from jupyter_stack.errors import StackError, unknown
from jupyter_stack.notebook.header import variable
from jupyter_stack.notebook.statements import filled, outside_functions
from jupyter_stack.options import Options, quoted

_STARTER = """\
%%stack {header}
from sklearn.ensemble import RandomForest{kind}
from sklearn.linear_model import {linear}
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGB{kind}

linear = make_pipeline(StandardScaler(), {linear}())
forest = RandomForest{kind}(200, min_samples_leaf=3)
xgb = XGB{kind}(max_depth=4, learning_rate=0.1)"""
_USUAL_TARGETS = ("target", "label", "class", "outcome", "y")
_SAMPLE, _MOST_TRIED = 5_000, 30
_STARTS_A_STACK = re.compile(r"^\s*(?:%%stack|%stack[ \t]+auto)[ \t]+[^-#\s].*", re.MULTILINE)


def frames(namespace: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The pandas and Polars frames that a header can name."""
    kinds = tuple(sys.modules[library].DataFrame for library in ("pandas", "polars") if library in sys.modules)
    return [
        {"name": name, "rows": len(value), "columns": list(map(str, value.columns)), "target": _likely_target(value)}
        for name, value in namespace.items()
        if issubclass(type(value), kinds) and name.isidentifier() and name[0] != "_" and len(value.columns) > 1
    ]


def _likely_target(frame: Any) -> int:
    """The place of a column that is named like a target, or else of the last one that can be predicted."""
    columns, sample = list(frame.columns), frame[:: len(frame) // _SAMPLE + 1]
    places = sorted(range(len(columns)), key=lambda at: (str(columns[at]).lower() not in _USUAL_TARGETS, -at))
    for place in places[:_MOST_TRIED]:
        with suppress(StackError):
            _task_of(sample, columns[place])
            return place
    return len(columns) - 1


def _task_of(frame: Any, target: Any) -> str:
    labels = container(frame[target], "the target")
    if labels.ndim > 1:
        raise StackError(f"the frame has several columns named {target!r}. Rename them.")
    column = read_column(target, labels)
    if column.fault or column.kind in ("date", "duration"):
        raise StackError(
            f"{target!r} {column.fault or f'holds {column.kind}s'}. Choose a column of numbers or classes."
        )
    if column.missing().all():
        raise StackError(f"{target!r} is empty. Choose a column of numbers or classes.")
    task = "classification" if looks_like_classes(column) else "regression"
    read_target(column.take(np.flatnonzero(~column.missing())), task, Options())
    return task


def starter_cell(namespace: Mapping[str, Any], frame: str, target: str, sources: Sequence[str]) -> str:
    """A cell that runs as it is, and replaces no variable, nor a stack of the notebook's cells, run or not."""
    data = variable(frame, namespace)
    columns = {str(column): column for column in data.columns}
    if target not in columns:
        raise unknown("column", target, columns)
    headers = [header for source in sources for header in _STARTS_A_STACK.findall(source)]
    taken = {next(iter(re.findall(r"--name[ =]\s*[\"']?(\w+)", header)), "stack") for header in headers}
    names = chain(["stack", f"{frame}_stack"], (f"{frame}_stack_{number}" for number in count(2)))
    name = next(one for one in names if one not in namespace and one not in taken)
    # A header is one line, and finds a column whatever its spacing.
    header = f"{frame} --target {quoted(' '.join(target.splitlines()))}"
    if name != "stack":
        header += f" --name {name}"
    if _task_of(data, columns[target]) == "classification":
        return _STARTER.format(header=header, kind="Classifier", linear="LogisticRegression")
    return _STARTER.format(header=header, kind="Regressor", linear="RidgeCV")


def last_needed(frame: str, sources: Sequence[str], as_python: Callable[[str], str]) -> int:
    """The place of the last cell that makes or changes the frame, or of the one that loads the magics; else -1."""
    makes = [at for at, source in enumerate(sources) if frame in source and _changes(frame, as_python(source))]
    loads = [at for at, source in enumerate(sources) if re.search(r"load_ext\s+jupyter_stack", source)]
    return max([-1, *makes, *loads[:1]])


def _changes(frame: str, code: str) -> bool:
    try:
        nodes = list(outside_functions(ast.parse(code)))
    except SyntaxError:
        return False
    stored = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    imported = [node.asname or node.name for node in nodes if isinstance(node, ast.alias)]
    return frame in [*(name.id for name in [*stored, *map(filled, nodes)] if name), *imported]
