"""What the lab extension's panel shows, as plain data. This runs after every cell, so it is quick and fits nothing."""

import math
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from jupyter_stack.engine.runtime import shared_runtime, size_in_words
from jupyter_stack.engine.store import Store
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import NeedsFits, StackError, counted
from jupyter_stack.fitting.changes import Changes, declaration_of
from jupyter_stack.fitting.result import Result
from jupyter_stack.sessions import session
from jupyter_stack.stack import Stack

_NEEDS_FITS = "Some learners have not been fitted since a cell above them changed. Run their cells, or use the stack."

_summaries: WeakKeyDictionary[Result, dict[str, Any]] = WeakKeyDictionary()
_obstacles: WeakKeyDictionary[Stack, tuple[Changes, str]] = WeakKeyDictionary()  # what `catch_up` ran into


def snapshot() -> dict[str, Any]:
    """The stacks as the end of the notebook has them, the cells that declare them, and the cache."""
    cells, started = [], set[str]()
    for key, cell in session().cells().items():
        started |= cell.assigned.keys()
        trouble = "failed or was stopped" if cell.failed else "" if cell.names <= started else "has no stack above it"
        if isinstance(key, str) and cell.names:
            cells.append({"id": key, "source": cell.source, "stacks": sorted(cell.names), "trouble": trouble})
    stacks = [_stack(name, stack) for name, stack in session().listed().items()]
    return {"stacks": stacks, "cells": cells, "cache": _cache()}


def catch_up() -> None:
    """Work out the stacks that edits of the notebook have changed, where the cache has all their fits."""
    _usage.cache_clear()
    for stack in session().values():
        try:
            stack._state.current(may_fit=False)
        except (NeedsFits, StackError) as error:
            _obstacles[stack] = stack._state.changes, str(error) or _NEEDS_FITS


def _is_behind(stack: Stack) -> bool:
    built = stack._state.built
    try:
        return built is None or declaration_of(stack._state.changes).digest != built.declaration.digest
    except (NeedsFits, StackError):
        return True


def _stack(name: str, stack: Stack) -> dict[str, Any]:
    view = {"name": name, "summary": None, "isBehind": _is_behind(stack)}
    if view["isBehind"] and stack in _obstacles and _obstacles[stack][0] == stack._state.changes:
        return view | {"isBehind": False, "error": _obstacles[stack][1]}
    result = stack._state.built and stack._state.built.result
    if not result:
        return view
    try:
        if result not in _summaries:
            _summaries[result] = _summary(result)
    except StackError as error:
        return view | {"error": str(error)}
    places = _places(name)
    learners = [one | places.get(one["name"], {"cell": None, "line": None}) for one in _summaries[result]["learners"]]
    return view | {"summary": _summaries[result] | {"learners": learners}}


def _places(name: str) -> dict[str, dict[str, Any]]:
    """The cell and the line that declare each learner."""
    return {
        entry.name: {"cell": key if isinstance(key, str) else None, "line": entry.line}
        for key, cell in session().cells().items()
        for change in cell.declared_for(name)
        for entry in change.learners
    }


def _summary(result: Result) -> dict[str, Any]:
    data, weights = result.problem.data, result.weights()
    return {
        "data": f"{counted(len(data), 'row')}, {counted(data.features.width, 'feature')}",
        "target": str(data.target.name),
        "folds": result.problem.validation,
        "verdict": str(result.verdict),
        "metric": result.metric.name,
        "learners": [_learner(result, learner, weights.get(learner, math.nan)) for learner in result.ranking],
    }


def _learner(result: Result, name: str, weight: float) -> dict[str, Any]:
    ran, score = result.work.last_run(name), result.scores.score(name, result.metric)
    return {
        "name": name,
        "isEnsemble": name == ENSEMBLE,
        "score": "" if math.isnan(score) else f"{score:,.{result.verdict.decimals}f}",
        "weight": "" if math.isnan(weight) else f"{weight:.2f}",
        "origin": "fitted" if ran.fitted else "cached" if ran.cached else "",
    }


def _cache() -> dict[str, Any] | None:
    try:
        store = shared_runtime().store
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
