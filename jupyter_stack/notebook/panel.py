"""What the lab extension's panel and commands show, as plain data."""

import math
import sys
from collections.abc import Mapping
from functools import lru_cache
from itertools import chain, count
from typing import Any

from jupyter_stack.data.columns import read_column
from jupyter_stack.data.table import container
from jupyter_stack.data.target import looks_like_classes
from jupyter_stack.engine.runtime import size_in_words
from jupyter_stack.engine.store import Store
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError, counted, unknown
from jupyter_stack.fitting.result import Result
from jupyter_stack.notebook.header import variable
from jupyter_stack.options import quoted
from jupyter_stack.sessions import session
from jupyter_stack.views import report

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


def snapshot() -> dict[str, Any]:
    """The session's stacks and its cache."""
    return {"stacks": [_stack(name, stack._latest) for name, stack in session().items()], "cache": _cache()}


def _stack(name: str, result: Result | None) -> dict[str, Any]:
    if result is None:
        return {"name": name, "summary": None}
    data = result.problem.data
    try:
        verdict = str(result.verdict)
    except StackError as error:  # this runs after every cell, and must not fail any
        return {"name": name, "summary": None, "error": str(error)}
    weights = result.weights()
    summary = {
        "data": f"{counted(len(data), 'row')}, {counted(data.features.width, 'feature')}",
        "target": str(data.target.name),
        "folds": result.problem.validation,
        "verdict": verdict,
        "metric": result.metric.name,
        "learners": [_learner(name, result, learner, weights.get(learner, math.nan)) for learner in result.ranking],
    }
    return {"name": name, "summary": summary}


def _learner(stack: str, result: Result, name: str, weight: float) -> dict[str, Any]:
    entry, ran = result.member(name).entry, result.work.last_run(name)
    score = result.scores.score(name, result.metric)
    return {
        "name": name,
        "isEnsemble": name == ENSEMBLE,
        "score": "" if math.isnan(score) else f"{score:,.{result.verdict.decimals}f}",
        "weight": "" if math.isnan(weight) else f"{weight:.2f}",
        "origin": "fitted" if ran.fitted else "cached" if ran.cached else "",
        "cell": session().cell_of(stack, entry),
        "line": entry.line,
    }


def _cache() -> dict[str, Any] | None:
    try:
        store = session().runtime.store
    except StackError:  # a bad setting, which the next fit reports
        return None
    try:
        entries, size = _usage(store, store.folder.stat().st_mtime_ns)
    except OSError:
        entries, size = 0, 0
    sizes = {"size": size_in_words(size), "limit": size_in_words(store.limit)}
    return {"folder": str(store.home), "entries": entries, **sizes}


@lru_cache(1)
def _usage(store: Store, modified: int) -> tuple[int, int]:
    """Listing a large cache after every cell would slow the notebook down."""
    return store.usage()


def frames(namespace: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The pandas and Polars frames that a header can name."""
    kinds = tuple(sys.modules[library].DataFrame for library in ("pandas", "polars") if library in sys.modules)
    return [
        {"name": name, "rows": len(value), "columns": [str(column) for column in value.columns]}
        for name, value in namespace.items()
        if issubclass(type(value), kinds) and name.isidentifier() and name[0] != "_" and len(value.columns) > 1
    ]


def starter_cell(namespace: Mapping[str, Any], frame: str, target: str) -> str:
    """A cell that runs as it is, and replaces no stack or variable."""
    data = variable(frame, namespace)
    columns = {str(column): column for column in data.columns}
    if target not in columns:
        raise unknown("column", target, columns)
    labels = container(data[columns[target]], "the target")
    if labels.ndim > 1:
        raise StackError(f"{frame} has several columns named {target!r}. Rename them.")
    names = chain(["stack", f"{frame}_stack"], (f"{frame}_stack_{number}" for number in count(2)))
    name = next(one for one in names if one not in namespace and one not in session())
    # A header is one line, and finds a column whatever its spacing.
    header = f"{frame} --target {quoted(' '.join(target.splitlines()))}" + (f" --name {name}" * (name != "stack"))
    if looks_like_classes(read_column(target, labels)):
        return _STARTER.format(header=header, kind="Classifier", linear="LogisticRegression")
    return _STARTER.format(header=header, kind="Regressor", linear="RidgeCV")


def report_html(name: str) -> str:
    """The report's text. The browser saves it, since the kernel may not be where the notebook is."""
    return report.report_html(session().named(name)._result, name)
