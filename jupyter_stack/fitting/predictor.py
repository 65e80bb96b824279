"""Fitted members wired together: all that predicting needs, with no tie to the cache or the training rows."""

import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from threadpoolctl import ThreadpoolController

from jupyter_stack.data.dataset import check_aligned
from jupyter_stack.data.schema import Schema
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.ensemble.wiring import Wiring
from jupyter_stack.errors import StackError, counted
from jupyter_stack.learners.anatomy import params_of, parts
from jupyter_stack.learners.member import Member

# Chunks never depend on the number of cores, and each runs on one thread, so neither do the results.
_CHUNK_ROWS = 12_500
_MOST_THREADS = 16
_THREAD_SAFE = (
    "sklearn.",
    "xgboost.",
    "lightgbm.",
    "catboost.",
    "jupyter_stack.ensemble.",
    "jupyter_stack.export.boosters",
)


@dataclass(frozen=True, eq=False)
class Predictor:
    schema: Schema
    wiring: Wiring
    # For each learner that is needed, the models to average; none if its predictions are made elsewhere.
    members: Mapping[str, tuple[Member, ...]]
    thresholds: Mapping[str, float]

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @cached_property
    def _quick(self) -> dict[str, list[Member]]:
        return {name: [_quickened(model) for model in models] for name, models in self.members.items()}

    @cached_property
    def _thread_safe(self) -> bool:
        """The user's own code is never called from two threads."""
        estimators = [model.estimator for models in self.members.values() for model in models]
        return all(
            type(part).__module__.startswith(_THREAD_SAFE)
            and type(part).__name__ != "FrozenEstimator"
            and not any(callable(value) and not isinstance(value, type) for value in params_of(part).values())
            for part in (*estimators, *parts(estimators))
        )

    def predictions(self, table: Table, supplied: Mapping[str, Any] | None = None) -> dict[str, Array]:
        """Each member's predictions for a table that `schema` has read."""
        given = {}
        for name in (name for name, models in self.members.items() if not models):
            if name not in (supplied or {}):
                raise StackError(
                    f"{name!r} was added as predictions, so there is no model to ask. Supply its predictions "
                    f"for these rows: predict(X, predictions={{{name!r}: ...}})."
                )
            given[name] = read_predictions((supplied or {})[name], name, self.wiring.target, table.index)
            if np.isnan(given[name]).any():
                raise StackError(f"the predictions of {name!r} have gaps.")
        config = get_config()

        def chunk(rows: slice) -> dict[str, Array]:
            def ask(tables: dict[str, Table]) -> dict[str, Array]:
                return {name: given[name][rows] if name in given else self._ask(name, tables[name]) for name in tables}

            with _one_thread(), config_context(**config):
                return self.wiring.forward(table.take(rows) if len(table) > _CHUNK_ROWS else table, self.members, ask)

        slices = [slice(first, first + _CHUNK_ROWS) for first in range(0, len(table) or 1, _CHUNK_ROWS)]
        chunks = on_threads(chunk, slices) if self._thread_safe else [chunk(rows) for rows in slices]
        return {name: np.concatenate([one[name] for one in chunks]) for name in self.members}

    def _ask(self, name: str, table: Table) -> Array:
        try:
            outputs = [model.output(table) for model in self._quick[name]]
        except Exception as error:
            what = "the metalearner" if name == ENSEMBLE else f"learner {name!r}"
            kind = "" if isinstance(error, StackError) else f"{type(error).__name__}: "
            raise StackError(f"{what} failed on the new rows: {kind}{error}") from error
        return self.wiring.target.reduced(sum(outputs[1:], outputs[0]) / len(outputs))

    def predict(self, X: Any, name: str = ENSEMBLE, supplied: Mapping[str, Any] | None = None) -> Array:
        predictions = self.predictions(self.schema.read(X), supplied)[name]
        return self.wiring.target.answers(predictions, self.thresholds[name])

    def predict_proba(self, X: Any, name: str = ENSEMBLE, supplied: Mapping[str, Any] | None = None) -> Array:
        check_classifies(self.wiring.target, "probabilities")
        return self.wiring.target.probabilities(self.predictions(self.schema.read(X), supplied)[name])


def on_threads(chunk: Callable[[slice], Any], slices: list[slice]) -> list[Any]:
    if len(slices) == 1:
        return [chunk(slices[0])]
    # scikit-learn changes the warning filters and puts them back, which threads can interleave.
    with warnings.catch_warnings(), ThreadPoolExecutor(min(joblib.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(chunk, slices))


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> tuple[Any, Any]:
    """BLAS's and OpenMP's. Finding them is slow, and there are new ones only after an import."""
    found = ThreadpoolController()
    return found.select(user_api="blas"), found.select(user_api="openmp")


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenMP's limit is each thread's own. BLAS's is the process's, so the last thread out restores it."""
    blas, openmp = _thread_pools(len(sys.modules))
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else blas.limit(limits=1))
    try:
        with openmp.limit(limits=1):
            yield
    finally:
        with _blas_lock:
            if (limit := _blas_limits.pop()) is not None:
                limit.restore_original_limits()


def _quickened(member: Member) -> Member:
    """The same predictions, without the checks that cost more than one row does."""
    if member.calibrator is not None:
        return member
    estimator = member.estimator
    if type(estimator) is Pipeline and _is_forest(last := estimator.steps[-1][1]) and len(estimator.steps) > 1:
        return replace(member, estimator=_Forest(last, estimator[:-1]))
    if member.preparation.needs.encoding != "codes":
        return member
    if _is_forest(estimator):
        return replace(member, estimator=_Forest(estimator))
    if type(estimator).__module__ == "xgboost.sklearn":
        return replace(member, estimator=_XGBoost(estimator))
    return member


def _is_forest(estimator: Any) -> bool:
    return type(estimator).__module__ == "sklearn.ensemble._forest" and estimator.n_outputs_ == 1


@dataclass(frozen=True)
class _Forest:
    """Asks the trees directly, in the forest's own order."""

    forest: Any
    ahead: Any = None

    def _mean(self, X: Any, method: str) -> Any:
        X = X if self.ahead is None else self.ahead.transform(X)
        if not isinstance(X, np.ndarray | pd.DataFrame):
            return getattr(self.forest, method)(X)
        with np.errstate(over="ignore"):
            rows = np.ascontiguousarray(X, dtype=np.float32)
        if np.isinf(rows).any() or rows.shape[1] != self.forest.n_features_in_:
            return getattr(self.forest, method)(X)  # which says what is wrong
        first, *rest = self.forest.estimators_
        total = first.tree_.predict(rows)
        for tree in rest:
            total += tree.tree_.predict(rows)
        return total / len(self.forest.estimators_)

    def predict(self, X: Any) -> Any:
        return self._mean(X, "predict")

    def predict_proba(self, X: Any) -> Any:
        return self._mean(X, "predict_proba")


@dataclass(frozen=True)
class _XGBoost:
    """XGBoost is slow to read a frame, and the prepared columns are already in its order."""

    model: Any

    def predict(self, X: Any) -> Any:
        return self.model.predict(X.to_numpy() if isinstance(X, pd.DataFrame) else X, validate_features=False)

    def predict_proba(self, X: Any) -> Any:
        return self.model.predict_proba(X.to_numpy() if isinstance(X, pd.DataFrame) else X, validate_features=False)


def check_classifies(target: Target, wanted: str) -> None:
    if not target.n_classes:
        raise StackError(f"this stack is for regression, so it has no {wanted}. Use `predict`.")


def read_predictions(given: Any, name: str, target: Target, index: Collection[Any]) -> Array:
    """Predictions that were made elsewhere, on the learned scale, for the rows of `index`."""
    what = f"the predictions of {name!r}"
    if target.n_classes > 1 and set(getattr(given, "columns", ())) == set(target.labels):
        given = given[target.labels]
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise StackError(f"{what} are not numbers. For classes, give probabilities.") from None
    if (values.ndim == 2 and values.shape[1] == (2 if target.n_classes == 2 else 1)) or values.shape[1:] == (1,):
        values = values[:, target.positive if values.shape[1] == 2 else 0]
    expected = (len(index), target.n_classes) if target.n_classes > 2 else (len(index),)
    if values.shape != expected:
        raise StackError(f"{what} have the shape {values.shape}, but {counted(len(index), 'row')} need {expected}.")
    if hasattr(given, "iloc"):
        check_aligned(index, given.index, f"{what} and the rows")
    present = values[~np.isnan(values)]
    if np.isinf(present).any() or (target.n_classes and ((present < 0) | (present > 1)).any()):
        raise StackError(f"{what} must be {'probabilities, from 0 to 1' if target.n_classes else 'finite'}.")
    if target.n_classes > 2 and (np.abs(values.sum(axis=1) - 1) > 1e-3).any():
        raise StackError(f"{what} must sum to 1 in each row.")
    return values
